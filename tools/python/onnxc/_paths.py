"""Finds the compiler and the shim."""

import os
from pathlib import Path

from onnxc._errors import LoadError


def _prefix() -> Path:
    """A build folder, or the prefix into which pip has put the wheel's files."""
    if build := os.environ.get("ONNXC_BUILD_DIR"):
        return Path(build).absolute()
    folders = Path(__file__).resolve().parents
    if folders[1].parts[-2:] == ("tools", "python"):
        return folders[3] / "build"
    # An installer may have linked this file to its cache.
    folders = Path(__file__).absolute().parents
    return next((f for f in folders if (f / "lib/cmake/onnxc").is_dir()), folders[1])


def _built(relative: str) -> Path:
    path = _prefix() / relative
    if not path.is_file():
        raise LoadError(
            f"{path} does not exist: install the wheel again; in a checkout, run `make build` or "
            "set ONNXC_BUILD_DIR to the build folder"
        )
    return path


def compiler_path() -> Path:
    return _built("bin/onnxc")


def shim_path() -> Path:
    return _built("lib/libonnxc-shim.so")
