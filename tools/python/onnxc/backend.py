"""onnxc as an `onnx.backend.base.Backend`. The module itself serves as one too."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from onnxc._compiler import compile
from onnxc._errors import InputError
from onnxc._model import Model
from onnxc._native import has_gpu

# ONNX's test runner passes these to `prepare`, although they are meant for itself.
_RUNNER_OPTIONS = ("rtol", "atol")


class BackendRep(base.BackendRep):
    """A prepared model.

    ONNX lets an input leave out its rank, which the compiler needs. Such a model is compiled when
    it is run, once for each combination of ranks.
    """

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        constants = {tensor.name for tensor in model.graph.initializer}
        constants |= {tensor.values.name for tensor in model.graph.sparse_initializer}
        inputs = [value for value in model.graph.input if value.name not in constants]
        self._names = [value.name for value in inputs]
        self._unranked = [
            value.name
            for value in inputs
            if _is_unranked(value) and value.name not in options.get("shape", ())
        ]
        self._source = model
        self._options = options
        self._models: dict[tuple[int, ...], Model] = {}
        if not self._unranked:
            self._models[()] = self._compile(model)

    def _compile(self, model: onnx.ModelProto) -> Model:
        return compile(model, **self._options)

    def _model_for(self, inputs: Any) -> Model:
        named = inputs if isinstance(inputs, Mapping) else dict(zip(self._names, inputs))  # noqa: B905
        if missing := [name for name in self._unranked if name not in named]:
            raise InputError(f"input {missing[0]!r} is missing")
        ranks = {name: np.ndim(named[name]) for name in self._unranked}
        key = tuple(ranks.values())
        if key not in self._models:
            self._models[key] = self._compile(_with_ranks(self._source, ranks))
        return self._models[key]

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list or one array. The result is indexed by position or by name."""
        if isinstance(inputs, np.ndarray | np.generic):
            inputs = [inputs]
        model = self._model_for(inputs)
        outputs = _Outputs(model.run(inputs, **kwargs))
        outputs.names = [info.name for info in model.outputs]
        return outputs


class _Outputs(tuple[Any, ...]):
    """Unlike ONNX's `namedtupledict`, this takes any names, repeated ones too."""

    names: list[str]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.names:
            raise KeyError(key)
        return super().__getitem__(self.names.index(key) if isinstance(key, str) else key)


class Backend(base.Backend):
    """Keyword arguments are those of `onnxc.compile`."""

    representation = BackendRep

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU" or (device in ("CUDA", "CUDA:0") and has_gpu())

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise ValueError(
                f"onnxc.backend runs on the CPU or the first GPU, and finds no {device}"
            )
        options = {key: value for key, value in kwargs.items() if key not in _RUNNER_OPTIONS}
        if device.startswith("CUDA"):
            options.setdefault("gpu", "native")
        return cls.representation(model, options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_describe(name, value) for name, value in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        versions = {node.domain: _newest_opset(node.domain)}
        versions[""] = kwargs.pop("opset_version", _newest_opset(""))
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        return cls.run_model(
            helper.make_model(graph, opset_imports=opsets), inputs, device, **kwargs
        )


def _is_unranked(value: onnx.ValueInfoProto) -> bool:
    return value.type.HasField("tensor_type") and not value.type.tensor_type.HasField("shape")


def _with_ranks(model: onnx.ModelProto, ranks: Mapping[str, int]) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    for value in model.graph.input:
        if value.name in ranks:
            tensor = value.type.tensor_type
            shape = [None] * ranks[value.name]
            value.type.CopyFrom(helper.make_tensor_type_proto(tensor.elem_type, shape))
    return model


def _newest_opset(domain: str) -> int:
    versions = [s.since_version for s in onnx.defs.get_all_schemas() if s.domain == domain]
    return max(versions, default=1)


def _describe(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, Mapping) and value:
        key, item = (_describe(name, x).type for x in next(iter(value.items())))
        return helper.make_value_info(
            name, helper.make_map_type_proto(key.tensor_type.elem_type, item)
        )
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_tensor_sequence_value_info(name, element, [None] * value[0].ndim)
    array = np.asarray(value)
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


supports_device = Backend.supports_device
is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
