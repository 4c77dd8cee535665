"""Lets `python3 tools/gpu_check` run from a checkout in which nothing is installed."""

import importlib
import sys
from pathlib import Path

tools = Path(__file__).resolve().parents[1]
sys.path[:1] = [str(tools), str(tools / "python")]
sys.exit(importlib.import_module("benchmarks.gpu.steps").main())
