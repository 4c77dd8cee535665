"""A .ptx file, run by its launch plan."""

import ctypes
import json
from pathlib import Path

import numpy as np
import pytest

import onnxc
from harness import assert_close, emulation, gpu, onnxruntime, parse, run_onnxc
from harness.plan import PlanError, Runner

FIXTURE = Path(__file__).with_name("plan_v1.json")
MODEL = parse(
    """(float[n,3] x, int64[2] ids, bool flip)
    => (float[?,3] y, int64[2,?] where, float[3,n,3] all) {
        product = MatMul(x, w)
        both = Concat<axis=0>(product, x)
        y = Gather(both, ids)
        chosen = If(flip) <then_branch = a () => (float[n,3] t) { t = Neg(x) },
                           else_branch = b () => (float[n,3] e) { e = Identity(x) }>
        positive = Relu(chosen)
        where = NonZero(positive)
        last, all = Loop(trips, "", x) <body = step (int64 i, bool c, float[n,3] v)
            => (bool more, float[n,3] next, float[n,3] kept) {
                more = Identity(c)  next = Tanh(v)  kept = Neg(next) }> }""",
    w=np.arange(9, dtype=np.float32).reshape(3, 3),
    trips=np.array(3),
)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    onnxc.build(MODEL, folder / "net.ptx")
    assert {path.name for path in folder.iterdir()} == {"net.ptx", "net.json", "net.safetensors"}
    if not gpu.ON_DEVICE:
        ctypes.CDLL(str(emulation.build_ptx(folder / "net.ptx", folder / "kernels.so")))
        emulation.driver().emulation_set_capability(80)
    return folder / "net.json"


def test_plan_runs_the_model(driver, plan):
    runner, expect = Runner(driver, plan), onnxruntime(MODEL)
    for n, flip in ((5, True), (2, False)):
        x = np.random.default_rng(n).standard_normal((n, 3), np.float32)
        inputs = {"x": x, "ids": np.array([-1, 1]), "flip": np.array(flip)}
        assert_close(runner.run(inputs, {"n": n}), expect(inputs))
    with pytest.raises(PlanError, match="2"):
        runner.run({**inputs, "ids": np.array([0, 4])}, {"n": 2})
    runner.close()


def keys_in(value, path=""):
    """Each key with its place, and with the kind of step that has it."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, path)}
    if not isinstance(value, dict):
        return set()
    path = value.get("op", path)
    return {key for name, item in value.items() for key in {(path, name), *keys_in(item, name)}}


def test_version_1_keeps_its_keys(plan):
    old, new = (json.loads(path.read_text()) for path in (FIXTURE, plan))
    assert new["version"] == old["version"] and keys_in(old) <= keys_in(new)


def test_a_users_json_is_spared(tmp_path):
    (tmp_path / "net.onnx").write_bytes(MODEL.SerializeToString())
    (tmp_path / "net.json").write_text("{}")
    assert "E108" in run_onnxc("net.onnx", "-o", "net.ptx", cwd=tmp_path, status=1).stderr
