"""Models and arrays that come from, or go to, other libraries, threads and processes."""

import multiprocessing
import operator
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import onnxc
from harness import assert_close, parse
from onnxc._model import Memory

W = np.arange(12, dtype=np.float32).reshape(3, 4)
MODEL = parse("(float[n,3] rows) => (float[n,4] y) { y = MatMul(rows, w) }", w=W)
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def model():
    return onnxc.compile(MODEL, threads=2)


class Foreign:
    """A tensor that offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Watcher(Memory):
    def input(self, array):
        self.seen = array
        return array


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_inputs_are_not_copied(model, wrap, monkeypatch):
    monkeypatch.setattr(model, "memory", Watcher())
    assert_close(model.run([wrap(X)]), [X @ W])
    assert np.shares_memory(model.memory.seen, X)
    assert_close(model.run([wrap(np.asfortranarray(X))]), [X @ W])


def test_a_mistyped_input_gets_a_suggestion(model):
    with pytest.raises(onnxc.InputError, match="did you mean 'rows'"):
        model.run({"row": X})


def test_spawned_workers_run_a_model_without_the_compiler(model, monkeypatch, tmp_path):
    external = onnxc.compile(MODEL, weights="external")
    build = onnxc._paths.shim_path().parents[1]
    (tmp_path / "lib").symlink_to(build / "lib")
    monkeypatch.setenv("ONNXC_BUILD_DIR", str(tmp_path))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results = pool.map(operator.methodcaller("run", [X]), [model, external])
        assert_close(list(results), [[X @ W], [X @ W]])
        with pytest.raises(onnxc.InputError, match="has shape"):
            pool.submit(model.run, [W]).result()


def test_a_copy_pickles_again(model):
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert copy.threads == 2
    assert_close(copy.run([X]), [X @ W])
