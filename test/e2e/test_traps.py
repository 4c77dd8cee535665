"""One compiled model must serve all of a trap's data sets."""

import pytest

from harness import assert_close, compile_model
from harness.traps import TRAPS, unpack_trap


@pytest.mark.parametrize("unoptimized", [False, True], ids=["optimized", "O0"])
@pytest.mark.parametrize("trap", TRAPS, ids=lambda path: path.stem)
def test_trap(trap, unoptimized, tmp_path):
    path, data_sets = unpack_trap(trap, tmp_path)
    model = compile_model(path, O0=unoptimized)
    assert data_sets
    for index, (inputs, outputs) in enumerate(data_sets):
        assert_close(model.run(inputs), outputs, f"data set {index}, output", atol=5e-6)


@pytest.mark.parametrize("trap", TRAPS, ids=lambda path: path.stem)
def test_trap_on_gpu(trap, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXC_TEST_OPTIONS", "gpu=sm_80")
    test_trap(trap, False, tmp_path)
