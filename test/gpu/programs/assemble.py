"""assemble.py [OLD NEW] PTX LIBRARY builds a PTX text for the emulation: see Modules.cpp."""

import sys
import types
from pathlib import Path

# The harness's own __init__ would take a second to import ONNX and pytest.
ROOT = Path(__file__).resolve().parents[3]
sys.modules["harness"] = types.ModuleType("harness")
sys.modules["harness"].__path__ = [str(ROOT / "test/e2e/harness")]
sys.path.insert(0, str(ROOT / "tools/python"))

from harness import emulation  # noqa: E402

*edit, ptx, library = sys.argv[1:]
if edit:
    Path(ptx).write_text(Path(ptx).read_text().replace(*edit))
emulation.build_ptx(ptx, library)
