"""Int8 networks in the shapes of MLPerf Tiny's, with seeded weights.

They are written as converters from TensorFlow Lite write them: QuantizeLinear and DequantizeLinear
around float operators, and int8 inputs and outputs with their channels last.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass(frozen=True)
class Codes:
    """A quantized tensor. `channels` is the extent of its second axis."""

    name: str
    scale: np.float32
    zero: np.int8
    channels: int


class Network:
    """Builds a model layer by layer. Scales are chosen so that codes fill their range."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.graph = helper.make_graph([], "network", [], [])

    def node(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """An operand that is not a name becomes a constant."""
        name = f"{operator.lower()}{len(self.graph.node)}"
        inputs = [x if isinstance(x, str) else f"{name}_{i}" for i, x in enumerate(operands)]
        for text, operand in zip(inputs, operands, strict=True):
            if text is not operand:
                self.graph.initializer.append(numpy_helper.from_array(np.asarray(operand), text))
        self.graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def input(self, shape: Sequence[int], *, channels_last: bool = True) -> Codes:
        name = f"input{len(self.graph.input)}"
        self.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.INT8, shape))
        if channels_last:
            name = self.node("Transpose", name, perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])
        return Codes(name, np.float32(0.031), np.int8(3), shape[-1 if channels_last else 1])

    def real(self, x: Codes) -> str:
        return self.node("DequantizeLinear", x.name, x.scale, x.zero)

    def quantize(self, real: str, scale: float, channels: int, *, relu: bool) -> Codes:
        step, zero = np.float32(scale), np.int8(-128 if relu else self.rng.integers(-20, 20))
        real = self.node("Relu", real) if relu else real
        return Codes(self.node("QuantizeLinear", real, step, zero), step, zero, channels)

    def _product(
        self, operator: str, x: Codes, shape: Sequence[int], relu: bool, **attributes: Any
    ) -> Codes:
        filters, depth = shape[0], math.prod(shape[1:])
        codes = np.clip(self.rng.normal(0, 40, shape), -127, 127).astype(np.int8)
        scales = self.rng.uniform(0.002, 0.004, filters).astype(np.float32)
        bias = self.rng.integers(-2000, 2000, filters).astype(np.int32)
        sums = self.node(
            operator,
            self.real(x),
            self.node("DequantizeLinear", codes, scales, axis=0),
            self.node("DequantizeLinear", bias, x.scale * scales, axis=0),
            **attributes,
        )
        return self.quantize(sums, float(x.scale) * 0.1 * math.sqrt(depth), filters, relu=relu)

    def conv(
        self,
        x: Codes,
        filters: int,
        window: Sequence[int],
        *,
        group: int = 1,
        relu: bool = True,
        **attributes: Any,
    ) -> Codes:
        if "pads" not in attributes:
            attributes["auto_pad"] = "SAME_UPPER"
        shape = [filters, x.channels // group, *window]
        return self._product("Conv", x, shape, relu, group=group, **attributes)

    def separable(self, x: Codes, filters: int, stride: int = 1) -> Codes:
        x = self.conv(x, x.channels, [3, 3], group=x.channels, strides=[stride] * 2)
        return self.conv(x, filters, [1, 1])

    def dense(self, x: Codes, units: int, *, relu: bool = True) -> Codes:
        return self._product("Gemm", x, [units, x.channels], relu, transB=1)

    def add(self, x: Codes, y: Codes) -> Codes:
        total = self.node("Add", self.real(x), self.real(y))
        scale = self.rng.uniform(0.7, 0.9) * float(x.scale + y.scale)
        return self.quantize(total, scale, x.channels, relu=True)

    def pool(self, operator: str, x: Codes, **attributes: Any) -> Codes:
        pooled = self.node(operator, self.real(x), **attributes)
        return replace(x, name=self.node("QuantizeLinear", pooled, x.scale, x.zero))

    def classify(self, x: Codes, classes: int) -> Codes:
        x = self.pool("GlobalAveragePool", x)
        return self.dense(replace(x, name=self.node("Flatten", x.name)), classes, relu=False)

    def model(self, *outputs: Codes) -> onnx.ModelProto:
        self.graph.output.extend(helper.make_empty_tensor_value_info(y.name) for y in outputs)
        opsets = [helper.make_opsetid("", 21)]
        model = helper.make_model(self.graph, opset_imports=opsets, ir_version=10)
        return onnx.shape_inference.infer_shapes(model)


def keywords(net: Network) -> Codes:
    """A DS-CNN over 49 frames of 10 cepstral coefficients."""
    x = net.conv(net.input([1, 49, 10, 1]), 64, [10, 4], strides=[2, 2])
    for _ in range(4):
        x = net.separable(x, 64)
    return net.classify(x, 12)


def resnet8(net: Network) -> Codes:
    x = net.conv(net.input([1, 32, 32, 3]), 16, [3, 3])
    for filters, stride in (16, 1), (32, 2), (64, 2):
        y = net.conv(x, filters, [3, 3], strides=[stride] * 2)
        y = net.conv(y, filters, [3, 3], relu=False)
        if stride > 1:
            x = net.conv(x, filters, [1, 1], strides=[stride] * 2, relu=False)
        x = net.add(x, y)
    return net.classify(x, 10)


def mobilenet(net: Network) -> Codes:
    """MobileNetV1 at a quarter of its width."""
    x = net.conv(net.input([1, 96, 96, 3]), 8, [3, 3], strides=[2, 2])
    x = net.separable(x, 16)
    for filters, layers in (32, 2), (64, 2), (128, 6), (256, 2):
        for layer in range(layers):
            x = net.separable(x, filters, 1 if layer else 2)
    return net.classify(x, 2)


def anomaly(net: Network) -> Codes:
    """An autoencoder of ten dense layers."""
    x = net.input([1, 640], channels_last=False)
    for units in [128] * 4 + [8] + [128] * 4:
        x = net.dense(x, units)
    return net.dense(x, 640, relu=False)


NETWORKS: dict[str, Callable[[Network], Codes]] = {
    build.__name__: build for build in (keywords, resnet8, mobilenet, anomaly)
}


def make_model(name: str) -> onnx.ModelProto:
    net = Network()
    return net.model(NETWORKS[name](net))
