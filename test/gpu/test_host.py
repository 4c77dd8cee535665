"""The host's side of a model for a GPU: its outputs, handles, graphs and bindings."""

import ctypes
import gc
import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
from harness import (
    ROOT,
    assert_close,
    build_program,
    check,
    compile_model,
    emulation,
    gpu,
    onnxruntime,
    parse,
    random_inputs,
    run_onnxc,
    run_program,
)
from harness.driver import Driver
from harness.programs import BUILD

TABLE = np.outer(range(5), range(4)).astype(np.float32) / 8
LOOKUP = parse(
    "(int64[n] ids) => (float[n,4] y) { rows = Gather(table, ids)  y = Softmax(rows) }", table=TABLE
)
SHIM = BUILD / "lib/libonnxc-shim.a"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds net.onnx, and its kernels for the emulation."""
    path = tmp_path_factory.mktemp("host")
    onnx.save(LOOKUP, path / "net.onnx")
    if not gpu.ON_DEVICE:
        onnxc.build(LOOKUP, path / "net.o", gpu="sm_90")
        emulation.build_ptx(path / "net.o", path / "kernels.so")
    return path


def environment(folder):
    return None if gpu.ON_DEVICE else {**os.environ, "LD_PRELOAD": str(folder / "kernels.so")}


@gpu.emulated_only
@pytest.mark.parametrize("form", ["o", "so", "c"])
def test_c_interface(folder, form):
    code = folder / f"net.{form}"
    onnxc.build(LOOKUP, code, gpu="sm_90")
    source = emulation.SOURCES.parent / "programs/handles.c"
    libraries = [emulation.DRIVER, *([] if form == "so" else [SHIM])]
    flags = [f"-I{emulation.SOURCES}", f"-Wl,-rpath,{emulation.DRIVER.parent}"]
    run_program(build_program(folder, *flags, source, code, *libraries), env=environment(folder))


def test_library_exports_only_the_model(folder):
    onnxc.build(LOOKUP, folder / "net.so", gpu="sm_80")
    listed = run_program(emulation.llvm_tool("llvm-nm"), "-Dj", "--defined-only", folder / "net.so")
    assert {"net_open", "net_run_host"} <= set(listed.stdout.split())
    assert all(name.startswith("net_") for name in listed.stdout.split())


def test_source_is_complete_for_nvcc(folder):
    onnxc.build(LOOKUP, folder / "net.cu", gpu="sm_90")
    (folder / "main.c").write_text('#include "net.h"\nint main(void) { return !net_model()->gpu; }')
    flags = ("-arch=sm_90", "--Werror=all-warnings")
    run_program(gpu.toolkit("nvcc"), *flags, "main.c", "net.cu", "-o", "main", cwd=folder)
    run_program(folder / "main")


@gpu.emulated_only
def test_source_for_hopper_must_be_built_for_it(tmp_path):
    onnxc.build(LOOKUP, tmp_path / "net.cu", gpu="sm_90a")
    library = emulation.build(tmp_path / "net.cu", tmp_path / "net.so", has_wgmma=False)
    emulation.driver().emulation_set_capability(90)
    with pytest.raises(onnxc.RunError, match="compile the .cu file with -arch=sm_90a"):
        onnxc.load(library)


# CUDA 11.4 takes PTX 7.4. Later cards need the first release that knows them.
@pytest.mark.parametrize(
    ("kind", "version"),
    [
        *[("sm_60", "6.0"), ("sm_61", "6.0"), ("sm_70", "6.0"), ("sm_72", "6.1"), ("sm_75", "6.5")],
        *[("sm_80", "7.0"), ("sm_86", "7.1"), ("sm_87", "7.4")],
        *[("sm_89", "7.8"), ("sm_90", "7.8"), ("sm_90a", "8.0")],
    ],
)
def test_ptx_is_no_newer_than_the_promised_driver(kind, version, tmp_path):
    model = parse("(float[4096,64] x, float[64,512] w) => (y) { z = MatMul(x, w)  y = Softmax(z) }")
    onnxc.build(model, tmp_path / "net.ptx", gpu=kind, precision="f16")
    text = (tmp_path / "net.ptx").read_text()
    assert re.search(r"\.version (\S+)", text)[1] == version
    assert ("cp.async" in text) == (gpu.capability(kind) >= 80)
    if kind == "sm_80":  # ptxas refuses an instruction that is newer than the stated version.
        run_program(gpu.toolkit("ptxas"), f"-arch={kind}", "net.ptx", cwd=tmp_path)


def test_the_shim_agrees_with_cuda_h():
    include = Path(gpu.toolkit("nvcc")).resolve().parents[1] / "include"
    source = Path(__file__).parent / "programs/driver_abi.cu"
    flags = ("-std=c++20", "-fsyntax-only", "-w", f"-I{include}", f"-I{ROOT}/runtime-support")
    run_program(emulation.llvm_tool("clang++"), *flags, "-x", "c++", source)


@gpu.emulated_only
def test_a_later_gpu_with_less_shared_memory(tmp_path):
    model = parse("(float[4096,1024] x, float[1024,4096] w) => (y) { y = MatMul(x, w) }")
    onnxc.build(model, tmp_path / "net.so", gpu="sm_80", precision="f16")
    ctypes.CDLL(str(emulation.build_ptx(tmp_path / "net.so", tmp_path / "kernels.so")))
    emulation.driver().emulation_set_capability(86)
    with pytest.raises(onnxc.Error, match=r"\d+ KiB of shared memory, so compile for its own kind"):
        onnxc.load(tmp_path / "net.so")


@gpu.emulated_only
def test_missing_driver(folder):
    (folder / "libcuda.so.1").write_text("not a library")
    without = {**os.environ, "LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": ""}
    for name in ("sm_80", "native"):
        done = run_onnxc("bench", folder / "net.onnx", "--gpu", name, env=without, status=1)
        assert "E410" in done.stderr and "cannot load the CUDA driver" in done.stderr


def test_commands(folder):
    options = (folder / "net.onnx", "--gpu", "sm_90", "--name", "net")
    ids = np.array([4, 0, -1])
    np.save(folder / "ids.npy", ids)
    run_onnxc("run", *options, folder / "ids.npy", "-o", folder / "y.npy", env=environment(folder))
    assert_close([np.load(folder / "y.npy")], onnxruntime(LOOKUP)({"ids": ids}))
    done = run_onnxc("bench", *options, "--runs", 4, "--json", env=environment(folder))
    assert json.loads(done.stdout)["back_to_back_ms"] > 0
    done = run_onnxc("bench", *options, "--runs", 1, "--json", "--profile", env=environment(folder))
    assert "softmax" in {kernel["kind"] for kernel in json.loads(done.stdout)["kernels"]}


@gpu.emulated_only
def test_native(folder):
    run_onnxc("net.onnx", "--gpu=native", "-o", "own.ptx", cwd=folder, env=environment(folder))
    assert json.loads((folder / "own.json").read_text())["gpu"] == "sm_90a"


@pytest.mark.parametrize(
    ("kind", "output", "cause"),
    [
        ("string[2]", "net.o", "the input 'x' holds strings"),
        ("seq(string[2])", "net.o", "the output 'y' holds strings"),
        ("seq(float[2])", "net.ptx", "'x' is a sequence"),
    ],
)
def test_refusals(kind, output, cause, tmp_path):
    model = parse(f"({kind} x) => ({kind} y) {{ y = Identity(x) }}")
    with pytest.raises(onnxc.CompileError, match=f"E310.*{cause}"):
        onnxc.build(model, tmp_path / output, gpu="sm_80")


def test_external_operators_are_refused(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 18, "my": 1]>
        g (float[2] x) => (float[2] y) { y = my.Own(x) }"""
    with pytest.raises(onnxc.CompileError, match=r"E310.*external operator my\.Own"):
        onnxc.build(onnx.parser.parse_model(text), tmp_path / "net.cu", extern_op="my.Own")


@gpu.emulated_only
def test_graphs_are_bounded():
    """Each number of trips is another sequence of kernels, and the last is too long for a graph."""
    model = parse(
        """(int64 trips, int32 x) => (int32 y) {
            y = Loop(trips, "", x) <body = step (int64 i, bool c, int32 v)
                => (bool more, int32 next) { more = Identity(c)  next = Add(v, one) }> }""",
        one=np.int32(1),
    )
    compiled = compile_model(model, gpu="sm_90", guard=False)
    before = emulation.count("cuGraphExecDestroy")
    for trips in (*range(260), 8200, 3):
        assert compiled.run([trips, 7]) == [7 + trips]
    assert emulation.count("cuGraphExecDestroy") > before


def test_sequences_and_optionals():
    model = parse(
        """(seq(int16[?,3]) s, optional(double[?]) o)
        => (seq(int16[?,3]) t, optional(double[?]) p, bool has) {
            first = SequenceAt(s, zero)  t = SequenceInsert(s, first)
            p = Identity(o)  has = OptionalHasElement(o) }""",
        zero=0,
    )
    compiled = compile_model(model, gpu="sm_80", form="cu")
    parts = [np.arange(3 * n, dtype=np.int16).reshape(n, 3) + n for n in (1, 0, 50)]
    for s, o in ((parts[:1], np.arange(5.0)), (parts, None)):
        assert_close(compiled.run([s, o]), [[*s, s[0]], o, o is not None])
    with pytest.raises(onnxc.RunError, match="index"):
        compiled.run([[], None])


def test_saved_ir_keeps_its_gpu(folder):
    options = ("--name", "net", "--gpu", "sm_86")
    run_onnxc("net.onnx", *options, "-o", "direct.o", cwd=folder)
    run_onnxc("net.onnx", *options, "-o", "saved.mlirbc", "--stop-after=configure", cwd=folder)
    run_onnxc("saved.mlirbc", "--name", "net", "-o", "resumed.o", cwd=folder)
    assert (folder / "resumed.o").read_bytes() == (folder / "direct.o").read_bytes()
    done = run_onnxc("saved.mlirbc", "--gpu=sm_80", "-o", "other.o", cwd=folder, status=1)
    assert "already configured for sm_86" in done.stderr


def test_values_are_read_back():
    """The loop's end, the size of what it stacks and that of an output all depend on values."""
    model = parse(
        """(float[n] x, float limit) => (float[?,n] all, int64[1,?] where) {
            go = Constant<value=bool {1}>()
            last, all = Loop("", go, x) <body = step (int64 i, bool c, float[n] v)
                => (bool more, float[n] next, float[n] kept) {
                    next = Add(v, v)  kept = Neg(v)
                    top = ReduceMax<keepdims=0>(next)  more = Less(top, limit) }>
            where = NonZero(last) }"""
    )
    x = np.array([0, 1, 0.5, 0, 1], np.float32)
    feeds = [{"x": x[:n], "limit": np.array(top, np.float32)} for n, top in ((5, 3), (2, 900))]
    check(model, *feeds, gpu="sm_90", weights="external")


def test_seed_reaches_the_device():
    model = parse("(float[64] x) => (float[64] y) { y = RandomUniformLike(x) }")
    on_gpu, on_cpu = compile_model(model, gpu="sm_80"), onnxc.compile(model)
    for seed in (0, 1 << 40, 7, 7):
        inputs = random_inputs(model)
        assert_close(on_gpu.run(inputs, seed=seed), on_cpu.run(inputs, seed=seed))


@pytest.fixture(scope="module")
def lookup():
    return compile_model(LOOKUP, gpu="sm_90")


class Foreign:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = {**array.__cuda_array_interface__, **changes}


def test_bind(lookup):
    ids = np.array([3, 1, 2])
    expected = lookup.run([ids])[0]
    first = lookup.bind([ids])
    second = lookup.bind({"ids": Foreign(first.inputs[0])}, [Foreign(first.outputs[0])])
    second.enqueue()
    second.wait()
    assert_close(first.outputs[0].numpy(), expected)
    with pytest.raises(onnxc.InputError, match="not contiguous"):
        lookup.bind([Foreign(first.inputs[0], strides=(16,))])
    with pytest.raises(onnxc.InputError, match="has type int32"):
        lookup.bind([Foreign(first.inputs[0], typestr="<i4")])
    with pytest.raises(onnxc.InputError, match=r"shape \[2, 4\]"):
        lookup.bind([ids[:2]], first.outputs)
    faulty = lookup.bind([np.array([5])])
    faulty.enqueue()
    with pytest.raises(onnxc.RunError, match="index"):
        faulty.wait()
    restored = pickle.loads(pickle.dumps(lookup.models[0]._model))
    assert_close(restored.run([ids])[0], expected)


@gpu.emulated_only
def test_a_tensor_on_another_gpu_is_refused(lookup):
    run = lookup.bind([np.array([3])])
    emulation.driver().emulation_set_foreign_memory(ctypes.c_void_p(run.outputs[0].pointer))
    with pytest.raises(
        onnxc.InputError, match="'y' is on GPU 1, but the model was loaded on GPU 0"
    ):
        lookup.bind(run.inputs, [Foreign(run.outputs[0])])


@gpu.emulated_only
def test_the_collector_frees_nothing_during_a_capture(lookup):
    model = pickle.loads(pickle.dumps(lookup.models[0]._model))
    garbage = [model, model.bind([np.array([1])]), lookup.bind([np.array([2])])]
    del model
    with Driver() as driver:
        stream, graph = driver.make("cuStreamCreate", 1), ctypes.c_void_p()
        before = emulation.count("objects")
        driver.cuStreamBeginCapture_v2(stream, 0)
        garbage.clear()
        gc.collect()
        driver.cuStreamEndCapture(stream, ctypes.byref(graph))
        driver.cuGraphDestroy(graph)
        assert emulation.count("objects") == before
        unloads = emulation.count("cuModuleUnload")
        onnxc.free_device_memory()
        assert emulation.count("objects") < before - 4
        assert emulation.count("cuModuleUnload") > unloads


def test_capture(lookup):
    expected = lookup.run([np.array([3, 1])])[0]
    with Driver() as driver:
        stream = driver.make("cuStreamCreate", 1)
        warm, run = (lookup.bind([np.array(x)], stream=stream.value) for x in ([0, 0], [3, 1]))
        warm.enqueue()
        warm.wait()
        graph = ctypes.c_void_p()
        driver.cuStreamBeginCapture_v2(stream, 0)
        run.enqueue()
        driver.cuStreamEndCapture(stream, ctypes.byref(graph))
        executable = driver.make("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
        driver.cuGraphLaunch(executable, stream)
        assert_close(run.outputs[0].numpy(), expected)
        driver.cuGraphExecDestroy(executable)
        driver.cuGraphDestroy(graph)


def test_state_stays_on_the_device():
    model = parse(
        """(float[2,n] past, float[2,1] x) => (float[2,?] now, float total) {
            now = Concat<axis=1>(past, x)  total = ReduceSum<keepdims=0>(now) }"""
    )
    compiled = compile_model(model, gpu="sm_80", state={"past": "now"}, dim={"n": (0, 3)})
    steps = np.arange(6, dtype=np.float32).reshape(3, 2, 1)
    assert_close(compiled.run([steps[0], steps[1]])[0], np.hstack(steps[:2]))
    cache = np.zeros((2, 3), np.float32)
    for filled, x in enumerate(steps):
        run = compiled.bind([cache, x], dims={"n": filled})
        run.enqueue()
        cache = run.outputs[0]
    assert_close(cache.numpy(), np.hstack(steps))
    assert run.outputs[1].numpy() == 15
