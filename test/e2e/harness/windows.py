"""Builds programs for Windows with MinGW, and runs them under Wine."""

import platform
import shutil

import pytest

from harness.programs import C99, ROOT

MINGW = ("x86_64-w64-mingw32-gcc", *C99[1:])
WINE = ROOT / "test/e2e/bin/wine"

HAS_WINE = platform.machine() == "x86_64" and all(
    map(shutil.which, (MINGW[0], "/usr/lib/wine/wine64"))
)
needs_wine = pytest.mark.skipif(not HAS_WINE, reason="needs MinGW and Wine on an x86 machine")
