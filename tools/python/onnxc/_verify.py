"""Compares a compiled model with ONNX Runtime, and finds the node at which they part."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxc._compiler import compile
from onnxc._errors import CompileError
from onnxc._interface import Dim, TensorInfo
from onnxc._model import StrPath

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto

_USUAL_EXTENT = 5
_UNBOUNDED = 2**31 - 1
_MASK_SIZE = 1e8  # A mask's huge values would excuse any error in the rest of its tensor.


@dataclass(frozen=True)
class Divergence:
    """A node whose result `tensor` differs from ONNX Runtime's, although its operands do not."""

    node: str
    op_type: str
    tensor: str
    difference: str

    def __str__(self) -> str:
        return f"node {self.node!r} ({self.op_type}) diverges in {self.tensor!r}: {self.difference}"


def verify(
    model: StrPath | ModelProto,
    inputs: Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float = 1e-5,
    **options: Any,
) -> Divergence | None:
    """Returns None if the outputs agree with ONNX Runtime's. `options` are those of `compile`.

    Inputs that are not given are seeded samples. `rtol` is 1e-3, or more if the options narrow the
    types. Needs the onnx and onnxruntime packages.
    """
    import onnx

    if changed := [key for key in ("state", "io_layout", "io_type") if options.get(key)]:
        raise ValueError(f"ONNX Runtime cannot run the model as {changed[0]}= changes it")
    proto = model if isinstance(model, onnx.ModelProto) else onnx.load(os.fspath(model))
    compiled = compile(model, **options)
    share = _usual_rtol(options) if rtol is None else rtol
    feeds = _complete(compiled.inputs, inputs or {})

    def differences(names: Sequence[str], results: Sequence[Any]) -> dict[str, str]:
        pairs = zip(names, results, _expected(proto, names, feeds), strict=True)
        return {name: text for name, x, y in pairs if (text := _difference(x, y, share, atol))}

    wrong = differences([info.name for info in compiled.outputs], compiled.run(feeds))
    if not wrong:
        return None
    tensor, text = next(iter(wrong.items()))
    # Making every tensor an output would undo the fusion that may be at fault, so this bisects.
    suspects = _ancestry(proto.graph, tensor)
    if not suspects:
        return Divergence("", "", tensor, text)
    culprit = suspects.pop()
    while suspects:
        node = suspects.pop(len(suspects) // 2)
        names = list(filter(None, node.output))
        try:
            part = compile(model, **{**options, "outputs": names})
        except CompileError:  # The model cannot be cut there.
            continue
        if wrong := differences(names, part.run(feeds)):
            culprit, (tensor, text) = node, next(iter(wrong.items()))
        before = {name for other in _ancestry(proto.graph, names[0]) for name in other.output}
        suspects = [x for x in suspects if before.issuperset(x.output) == bool(wrong)]
    return Divergence(culprit.name or tensor, culprit.op_type, tensor, text)


def _usual_rtol(options: Mapping[str, Any]) -> float:
    if options.get("quantize") or options.get("precision") == "bf16":
        return 1e-1
    return 2e-2 if options.get("precision") in ("f16", "tf32") else 1e-3


def _complete(infos: Sequence[TensorInfo], given: Mapping[str, Any]) -> dict[str, Any]:
    """Floats from -1 to 1. Other numbers are 1, which suits a mask and a token. Maps are empty."""
    feeds: dict[str, Any] = {info.name: {} for info in infos if info.is_map} | dict(given)
    feeds |= {i.name: i.coerce(given[i.name]) for i in infos if i.name in given and not i.is_map}
    extents: dict[object, int] = {}
    for info in infos:
        for shape in info.shapes_in(feeds.get(info.name)):
            extents.update(zip(info.shape or (), shape, strict=False))

    def size_of(extent: int | Dim | None) -> int:
        if not isinstance(extent, Dim):
            return 1 if extent is None else extent
        usual = extent.max if extent.max < _UNBOUNDED else max(extent.min, _USUAL_EXTENT)
        return extents.get(extent, usual)

    random = np.random.default_rng(0)
    for info in (info for info in infos if info.name not in feeds):
        shape = tuple(map(size_of, info.shape or ()))
        fill = "" if info.dtype == object else 1
        values = random.uniform(-1, 1, shape) if "float" in info.dtype.name else fill
        sample = np.full(shape, values, info.dtype)
        feeds[info.name] = [sample] if info.is_sequence else sample
    return feeds


def _expected(proto: ModelProto, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
    import onnx
    import onnxruntime

    probed = onnx.ModelProto()
    probed.CopyFrom(proto)
    others = set(names) - {output.name for output in proto.graph.output}
    probed.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, sorted(others)))
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        probed.SerializeToString(), settings, providers=["CPUExecutionProvider"]
    )
    return list(session.run(list(names), dict(feeds)))


def _difference(actual: Any, expected: Any, rtol: float, atol: float) -> str:
    """Empty if there is none. The absolute tolerance is at least `rtol` of the tensor's RMS."""
    if isinstance(expected, list) and expected and isinstance(expected[0], dict):
        expected = np.array([list(row.values()) for row in expected], np.float32)  # ZipMap
    if isinstance(actual, list) and isinstance(expected, list):
        if len(actual) != len(expected):
            return f"it has {len(actual)} elements, not {len(expected)}"
        texts = (_difference(x, y, rtol, atol) for x, y in zip(actual, expected, strict=True))
        return next(filter(None, texts), "")
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        return f"its shape is {list(actual.shape)}, not {list(expected.shape)}"
    if "float" in expected.dtype.name:
        x, y = actual.astype(np.float64), expected.astype(np.float64)
        rms = np.sqrt(np.sum(y[np.abs(y) < _MASK_SIZE] ** 2) / max(y.size, 1))
        wrong = ~np.isclose(x, y, rtol, max(atol, rtol * rms), equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return ""
    at = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"{np.count_nonzero(wrong)} of {wrong.size} elements differ; "
        f"at {list(at)} it is {actual[at]}, not {expected[at]}"
    )


def _uses(node: NodeProto) -> list[str]:
    inner = (x for attribute in node.attribute for x in attribute.g.node)
    passed = (x.name for attribute in node.attribute for x in attribute.g.output)
    return [*node.input, *passed, *(name for x in inner for name in _uses(x))]


def _ancestry(graph: GraphProto, tensor: str) -> list[NodeProto]:
    """The nodes that `tensor` depends on, each after its producers, so its own is the last."""
    producers = {name: node for node in graph.node for name in node.output if name}
    order: list[NodeProto] = []
    pending: list[str | NodeProto] = [tensor]
    while pending:
        item = pending.pop()
        if not isinstance(item, str):
            order.append(item)
        elif (node := producers.get(item)) is not None:
            for name in node.output:
                producers.pop(name, None)
            pending += [node, *reversed(_uses(node))]
    return order
