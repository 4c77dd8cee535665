"""ONNX's own backend tests, at their own tolerances, and between guard pages.

Select cases with `-k`. Those that are expected to fail are in backend_failures.txt.
"""

import os
import pickle
import tempfile
from pathlib import Path
from unittest import mock

import onnx
import pytest
from onnx.backend.test import loader, runner

import onnxc.backend
from harness import compile_model
from harness.compare import default_options
from harness.replay import sample


class GuardedRep(onnxc.backend.BackendRep):
    def _compile(self, model):
        return compile_model(model, **self._options)


class GuardedBackend(onnxc.backend.Backend):
    representation = GuardedRep


def node_cases():
    """ONNX computes these on import, which takes long enough to be worth a cache."""
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "onnxc")
    path = cache / f"node-cases-{onnx.__version__}.pickle"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cache, delete=False) as file:
            pickle.dump(loader.load_model_tests(kind="node"), file)
        Path(file.name).replace(path)
    return pickle.loads(path.read_bytes())


def load_cases(kind):
    if kind == "real":  # whole networks, some of them downloaded
        return []
    return node_cases() if kind == "node" else loader.load_model_tests(kind=kind)


def known_failures():
    lines = Path(__file__).with_name("backend_failures.txt").read_text().splitlines()
    return dict(line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))


with mock.patch.object(runner, "load_model_tests", load_cases):
    SUITE = runner.Runner(GuardedBackend).tests

CASES = [name.removesuffix("_cpu") for name in vars(SUITE) if name.endswith("_cpu")]
FAILURES = known_failures()
if "gpu" in default_options():
    FAILURES["test_attention_4d_causal_fp16_expanded"] = "Each of its kernels rounds to f16"


def parameter(name):
    marks = [pytest.mark.xfail(reason=FAILURES[name])] if name in FAILURES else []
    return pytest.param(name, marks=marks, id=name.removeprefix("test_"))


@pytest.mark.parametrize("name", [parameter(name) for name in CASES])
def test_case(name):
    getattr(SUITE, f"{name}_cpu")(None)


@pytest.mark.parametrize("name", sample([c for c in CASES if c not in FAILURES], 60, seed=0))
def test_case_through_c(name, monkeypatch):
    monkeypatch.setenv("ONNXC_TEST_OPTIONS", "cc='gcc -O1 -Wall -Wextra -Werror'")
    test_case(name)


@pytest.mark.parametrize("name", sample([c for c in CASES if c not in FAILURES], 80, seed=1))
def test_case_on_gpu(name, monkeypatch):
    monkeypatch.setenv("ONNXC_TEST_OPTIONS", "gpu=sm_80")
    test_case(name)


def test_listed_failures_exist_and_are_few():
    assert set(FAILURES) <= set(CASES)
    assert len(FAILURES) <= 0.02 * len(CASES)


SUITE.__test__ = False
