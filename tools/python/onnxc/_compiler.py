"""Runs the compiler."""

from __future__ import annotations

import copy
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onnxc._errors import CompileError, CompileWarning
from onnxc._model import Model, StrPath, open_model
from onnxc._paths import compiler_path
from onnxc._samples import sample_paths

if TYPE_CHECKING:
    from onnx import ModelProto


def command_line(options: Mapping[str, Any]) -> Iterator[str]:
    """Spells keyword arguments as flags."""
    for key, value in options.items():
        flag = "-O0" if key == "O0" else "--" + key.replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            yield flag
            continue
        if isinstance(value, Mapping):
            texts = [f"{name}={_setting(key, item)}" for name, item in value.items()]
        elif isinstance(value, list | tuple):
            texts = [",".join(value)] if key == "cpu" else list(value)
        else:
            texts = [value]
        for text in texts:
            yield from (flag, str(text))


def _setting(key: str, value: Any) -> str:
    if not isinstance(value, list | tuple):
        return str(value)
    return "..".join(map(str, value)) if key == "dim" else f"[{','.join(map(str, value))}]"


def _source_file(model: StrPath | bytes | ModelProto, folder: Path) -> Path:
    if isinstance(model, str | os.PathLike):
        # A bare name that starts with a dash would read as a flag.
        return Path(model).absolute() if os.fspath(model).startswith("-") else Path(model)
    path = folder / "model.onnx"
    if isinstance(model, bytes):
        path.write_bytes(model)
    elif hasattr(model, "graph") and hasattr(model, "SerializeToString"):
        _save_proto(model, path)
    else:
        raise TypeError(f"the model must be a path, bytes or a ModelProto, not {type(model)}")
    return path


def _save_proto(model: ModelProto, path: Path) -> None:
    import onnx
    from google.protobuf.message import EncodeError

    try:
        serialized = model.SerializeToString()
    except (EncodeError, ValueError):
        serialized = None
    if serialized is not None and len(serialized) <= onnx.checker.MAXIMUM_PROTOBUF:
        path.write_bytes(serialized)
    else:  # Saving with external data strips the proto of its tensors.
        onnx.save_model(copy.deepcopy(model), path, save_as_external_data=True, location="data")


def compiler_command(
    command: str,
    model: StrPath | bytes | ModelProto,
    options: Mapping[str, Any],
    scratch: Path,
    *flags: StrPath,
) -> list[StrPath]:
    """A model or samples that are in memory are written to `scratch`."""
    source = _source_file(model, scratch)
    if options.get("samples") is not None:
        options = {**options, "samples": sample_paths(options["samples"], scratch)}
    return [compiler_path(), command, source, *flags, *command_line(options)]


def check_exit(status: int, stderr: bytes, stacklevel: int) -> None:
    """Raises the compiler's errors, or warns of what else it said."""
    diagnostics = stderr.decode(errors="replace").strip()
    if status < 0:
        diagnostics = f"the compiler was ended by signal {-status}\n{diagnostics}"
    if status != 0:
        raise CompileError(diagnostics, status)
    if diagnostics:
        warnings.warn(diagnostics, CompileWarning, stacklevel=stacklevel + 1)


def run_compiler(
    command: str, model: StrPath | bytes | ModelProto, options: Mapping[str, Any], *flags: StrPath
) -> str:
    """Returns what the command prints. Warnings point at the caller's caller."""
    with tempfile.TemporaryDirectory(prefix="onnxc-") as folder:
        words = compiler_command(command, model, options, Path(folder), *flags)
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    check_exit(done.returncode, done.stderr, stacklevel=3)
    return done.stdout.decode(errors="replace")


def version() -> str:
    return subprocess.check_output([compiler_path(), "--version"], text=True).split()[-1]


def build(model: StrPath | bytes | ModelProto, output: StrPath, **options: Any) -> None:
    """Does what `onnxc MODEL -o OUTPUT` does, with the options as keyword arguments."""
    run_compiler("compile", model, options, "-o", output)


def pack(
    model: StrPath | bytes | ModelProto, output: StrPath, *, like: StrPath, **options: Any
) -> None:
    """Writes the model's weights for the code that the weights file `like` was written with."""
    run_compiler("pack", model, options, "--like", like, "-o", output)


def compile(
    model: StrPath | bytes | ModelProto, *, threads: int | None = None, **options: Any
) -> Model:
    """Compiles a model for this machine and loads it. `threads` defaults to all CPUs.

    Options are those of the command line: `dim={"batch": 1, "seq": (1, 512)}`,
    `shape={"image": (1, 3, 224, 224)}`, `io_layout="nhwc"`, `outputs=["a", "b"]`, `O0=True`,
    `gpu="sm_90"`.
    """
    options["cpu"] = options.get("cpu") or "native"
    with tempfile.TemporaryDirectory(prefix="onnxc-") as folder:
        library = Path(folder, "model.so")
        run_compiler("compile", model, options, "-o", library)
        return open_model(library, library, None, threads, options.get("weights_file"))
