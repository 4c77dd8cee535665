"""Runs an ES module of onnxc's in Node, on NumPy arrays."""

import base64
import json
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from onnxc import InputError, RunError
from onnxc._elements import Element, element_of

Inputs = Mapping[str, Any] | Sequence[Any]


class Port(NamedTuple):
    name: str
    element: Element


def _port(info: Mapping[str, Any]) -> Port:
    name = {"float32": "float", "float64": "double"}.get(info["type"], info["type"])
    return Port(info["name"], element_of(TensorProto.DataType.Value(name.upper())))


def _array_name(dtype: np.dtype[Any]) -> str:
    """Such as `BigInt64Array`. The floats that JavaScript lacks go as their bits."""
    if dtype in (np.float32, np.float64):
        return f"Float{8 * dtype.itemsize}Array"
    kind = "Int" if dtype.kind == "i" else "Uint"
    return f"{'Big' * (dtype.itemsize == 8)}{kind}{8 * dtype.itemsize}Array"


def _encode(value: Any, element: Element) -> Any:
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {"entries": list(value.items())}
    if isinstance(value, list):
        return [_encode(item, element) for item in value]
    array = element.coerce(value)
    if array.dtype.hasobject:
        return {"data": array.ravel().tolist(), "dims": array.shape}
    stored = element.encode(array, [])
    data = {
        "array": _array_name(stored.dtype),
        "bytes": base64.b64encode(stored.tobytes()).decode(),
    }
    return {"data": data, "dims": array.shape}


def _decode(value: Any, element: Element) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return [_decode(item, element) for item in value]
    if element.dtype.hasobject:
        return np.array(value["data"], object).reshape(value["dims"])
    shape, dtype = element.storage(tuple(value["dims"]))
    stored = np.frombuffer(base64.b64decode(value["data"]["bytes"]), dtype).reshape(shape)
    return element.decode(stored, tuple(value["dims"]))


class NodeModel:
    """Like `onnxc.Model`. Its files may be deleted once it is made."""

    def __init__(self, module: Path, flags: Sequence[str] = ()) -> None:
        command = ["node", *flags, str(Path(__file__).with_name("serve.mjs")), str(module)]
        self._node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.close = weakref.finalize(self, self._node.communicate)
        model = self._receive()
        self.inputs = list(map(_port, model["inputs"]))
        self.outputs = list(map(_port, model["outputs"]))
        self.metadata: dict[str, str] = model["metadata"]
        self.has_relaxed_simd: bool = model["relaxedSimd"]

    def run(self, inputs: Inputs, seed: int | None = None) -> list[Any]:
        outputs = self._request(inputs, seed=seed)
        return [_decode(outputs[name], element) for name, element in self.outputs]

    def time(self, inputs: Inputs, seconds: float) -> list[float]:
        """Runs for about so long, and returns the seconds of each run."""
        return list(self._request(inputs, seconds=seconds))

    def _request(self, inputs: Inputs, **settings: object) -> Any:
        elements = dict(self.inputs)
        pairs = (
            inputs.items() if isinstance(inputs, Mapping) else zip(elements, inputs, strict=True)
        )
        encoded = [(name, _encode(value, elements[name])) for name, value in pairs]
        assert self._node.stdin
        self._node.stdin.write(json.dumps({"inputs": encoded, **settings}).encode() + b"\n")
        self._node.stdin.flush()
        reply = self._receive()
        if "status" in reply:
            raise RunError(reply["message"], reply["status"])
        if "message" in reply:
            raise InputError(reply["message"])
        return reply["result"]

    def _receive(self) -> Any:
        assert self._node.stdout
        line = self._node.stdout.readline()
        if not line:
            raise RuntimeError(f"Node has ended with status {self._node.wait()}")
        return json.loads(line)
