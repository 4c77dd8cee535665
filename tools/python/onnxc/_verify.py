"""Compares a compiled model with ONNX Runtime, and finds the node at which they part.

`onnxc verify` makes up inputs, compares and searches. This module answers its requests for the
right values of tensors, as tools/onnxc/verify/Reference.h describes.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxc._compiler import check_exit, compiler_command
from onnxc._elements import element_of
from onnxc._errors import CompileError, InputError, RunError
from onnxc._model import StrPath

if TYPE_CHECKING:
    from onnx import ModelProto, OptionalProto, TypeProto

_BAD_INPUT_CODE = "error[E110]"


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
    with tempfile.TemporaryDirectory(prefix="onnxc-") as name, tempfile.TemporaryFile() as log:
        folder = Path(name)
        given = list(_write_inputs(proto, inputs or {}, folder))
        options |= {"rtol": rtol, "atol": atol, "reference": folder, "input": given}
        command = compiler_command("verify", model, options, folder)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log) as compiler:
            verdict = _answer_requests(compiler, proto, folder)
        log.seek(0)
        diagnostics = log.read()
    try:
        check_exit(compiler.returncode, diagnostics, stacklevel=2)
    except CompileError as error:
        if "status" in verdict:
            raise RunError(str(error), verdict["status"]) from None
        if _BAD_INPUT_CODE in str(error):
            raise InputError(str(error)) from None
        raise
    return Divergence(**verdict["divergence"]) if verdict else None


def _answer_requests(compiler: subprocess.Popen[bytes], proto: ModelProto, folder: Path) -> Any:
    """Returns the compiler's last message, which is no request; {} if there is none."""
    assert compiler.stdin and compiler.stdout
    for number, message in enumerate(map(json.loads, compiler.stdout)):
        if "wanted" not in message:
            return message
        feeds = {
            given["name"]: _read_input(folder / f"input_{index}.pb", given["kind"])
            for index, given in enumerate(message["inputs"])
        }
        try:
            for index, value in enumerate(_expected(proto, message["wanted"], feeds)):
                (folder / f"output_{index}.pb").write_bytes(_optional(value).SerializeToString())
            compiler.stdin.write(b"ok\n")
        except Exception:  # ONNX Runtime's have no common base.
            if number == 0:  # It must run the model, but need not give every inner tensor.
                raise
            compiler.stdin.write(b"no\n")
        compiler.stdin.flush()
    return {}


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


def _write_inputs(proto: ModelProto, inputs: Mapping[str, Any], folder: Path) -> Iterator[str]:
    """Yields NAME=FILE for each."""
    types = {declared.name: declared.type for declared in proto.graph.input}
    for index, (name, value) in enumerate(inputs.items()):
        if name not in types:
            raise InputError(f"there is no input {name!r}; the model takes {', '.join(types)}")
        try:
            message = _message(value, types[name])
        except InputError as error:
            raise InputError(f"input {name!r} {error}") from None
        path = folder / f"given_{index}.pb"
        path.write_bytes(message.SerializeToString())
        yield f"{name}={path}"


def _message(value: Any, declared: TypeProto) -> Any:
    """The protobuf message that holds a value of this type."""
    import onnx

    if declared.HasField("optional_type"):
        inner = declared.optional_type.elem_type
        return _optional(None if value is None else _coerce(value, inner))
    if not declared.HasField("map_type"):
        wrapped = _optional(_coerce(value, declared))
        return (
            wrapped.sequence_value if wrapped.HasField("sequence_value") else wrapped.tensor_value
        )
    if not isinstance(value, Mapping):
        raise InputError("is a map: pass a dict")
    keys = element_of(declared.map_type.key_type).coerce(list(value)).tolist()
    keys = [key.encode() if isinstance(key, str) else key for key in keys]
    values = [_coerce(item, declared.map_type.value_type) for item in value.values()]
    return onnx.helper.make_map(
        "", declared.map_type.key_type, keys, _optional(values).sequence_value
    )


def _coerce(value: Any, declared: TypeProto) -> Any:
    """An array, or a list of them."""
    if not declared.HasField("sequence_type"):
        return element_of(declared.tensor_type.elem_type).coerce(value)
    if not isinstance(value, list | tuple):
        raise InputError("is a sequence: pass a list of arrays")
    return [_coerce(item, declared.sequence_type.elem_type) for item in value]


def _optional(value: Any) -> OptionalProto:
    """Holds None, an array or a list of arrays."""
    import onnx
    from onnx.numpy_helper import from_array

    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = np.array([list(row.values()) for row in value], np.float32)  # As onnxc's ZipMap.
    if isinstance(value, list):
        sequence = onnx.SequenceProto(tensor_values=map(from_array, value))
        return onnx.OptionalProto(sequence_value=sequence)
    return onnx.OptionalProto(tensor_value=None if value is None else from_array(value))


def _read_input(path: Path, kind: str) -> Any:
    import onnx
    from onnx.numpy_helper import to_array

    if kind == "none":
        return None
    if kind == "tensor":
        return to_array(onnx.TensorProto.FromString(path.read_bytes()))
    arrays = list(map(to_array, onnx.SequenceProto.FromString(path.read_bytes()).tensor_values))
    if kind == "sequence":
        return arrays
    keys, values = arrays
    return dict(zip(keys.tolist(), values.tolist(), strict=True))
