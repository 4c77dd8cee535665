"""Finds the compiler and the shim."""

import os
from pathlib import Path

from onnxc._errors import LoadError


def _built(relative: str) -> Path:
    checkout = Path(__file__).resolve().parents[3]
    path = Path(os.environ.get("ONNXC_BUILD_DIR") or checkout / "build").absolute() / relative
    if not path.is_file():
        raise LoadError(
            f"{path} does not exist: run `make build`, or set ONNXC_BUILD_DIR to the build folder"
        )
    return path


def compiler_path() -> Path:
    return _built("bin/onnxc")


def shim_path() -> Path:
    return _built("lib/libonnxc-shim.so")
