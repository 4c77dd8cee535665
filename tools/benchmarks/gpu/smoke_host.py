"""A small use of each thing that the host does for a GPU. Each function takes the kind of GPU."""

import ctypes
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import onnxc
from benchmarks import Failure, Skipped
from benchmarks.gpu.settings import toolkit_program
from benchmarks.gpu.smoke_kernels import compare, model_of, random
from benchmarks.processes import run

_LOOKUP = model_of(
    "(int64[n] ids) => (y) { rows = Gather(table, ids)  y = Softmax(rows) }", table=random(20, 8)
)
_IDS = random(5, dtype=np.int64)


def _run_lookup(model: onnxc.Model, ids: Any = _IDS) -> None:
    compare(model.run([ids]), onnxc.compile(_LOOKUP).run([ids]))


def _agree(graph: str, inputs: list[Any], gpu: str) -> None:
    on_gpu, on_cpu = (onnxc.compile(model_of(graph), gpu=kind) for kind in (gpu, None))
    compare(on_gpu.run(inputs, seed=7), on_cpu.run(inputs, seed=7))


def graph_updates(gpu: str) -> None:
    model = onnxc.compile(_LOOKUP, gpu=gpu)
    for length in (5, 5, 6, 900, 5):
        _run_lookup(model, random(length, dtype=np.int64))


def device_tensors(gpu: str) -> None:
    model = onnxc.compile(_LOOKUP, gpu=gpu)
    first = model.bind([_IDS])
    second = model.bind(first.inputs, first.outputs)
    second.enqueue()
    second.wait()
    compare([first.outputs[0].numpy()], model.run([_IDS]))
    del model, first, second
    onnxc.free_device_memory()


def capture(gpu: str) -> None:
    """Also opens a handle that shares the weights, since the stream is another."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, stream, graph, executable = (ctypes.c_void_p() for _ in range(4))

    def call(name: str, *arguments: object) -> None:
        if error := getattr(driver, name)(*arguments):
            raise Failure(f"{name} gave {error}")

    model = onnxc.compile(_LOOKUP, gpu=gpu)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    call("cuStreamCreate", ctypes.byref(stream), 1)
    warm, captured = (model.bind([ids], stream=stream.value) for ids in (_IDS * 0, _IDS))
    warm.enqueue()
    warm.wait()
    call("cuStreamBeginCapture_v2", stream, 0)
    captured.enqueue()
    del warm
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    call("cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, ctypes.c_uint64(0))
    call("cuGraphLaunch", executable, stream)
    compare([captured.outputs[0].numpy()], model.run([_IDS]))


def index_checks(gpu: str) -> None:
    model = onnxc.compile(_LOOKUP, gpu=gpu)
    try:
        model.run([_IDS + 20])
    except onnxc.RunError as error:
        if "index" not in str(error):
            raise
        return _run_lookup(model)
    raise Failure("an index out of range passes")


def values_read_back(gpu: str) -> None:
    _agree("(int32[999] x) => (y) { y = NonZero(x) }", [random(999, dtype=np.int32)], gpu)


def seeds(gpu: str) -> None:
    _agree("(float[64] x) => (y) { y = RandomUniformLike(x) }", [random(64)], gpu)


def sequences(gpu: str) -> None:
    graph = "(seq(float[?]) x) => (seq(float[?]) y) { y = SequenceErase(x) }"
    parts = [random(3), random(50), random(1)]
    compare(onnxc.compile(model_of(graph), gpu=gpu).run([parts])[0], parts[:2])


def state(gpu: str) -> None:
    graph = "(float[2,n] past, float[2,1] x) => (now) { now = Concat<axis=1>(past, x) }"
    model = onnxc.compile(model_of(graph), gpu=gpu, state={"past": "now"}, dim={"n": (0, 3)})
    columns, cache = random(3, 2, 1), np.zeros((2, 3), np.float32)
    for filled, x in enumerate(columns):
        step = model.bind([cache, x], dims={"n": filled})
        step.enqueue()
        cache = step.outputs[0]
    compare([step.outputs[0].numpy()], [np.hstack(list(columns))])


def external_weights(gpu: str) -> None:
    _run_lookup(onnxc.compile(_LOOKUP, gpu=gpu, weights="external"))


def source_through_nvcc(gpu: str) -> None:
    nvcc = toolkit_program("nvcc")
    if not shutil.which(nvcc):
        raise Skipped("nvcc is not installed")
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "net.cu"), Path(folder, "net.so")
        onnxc.build(_LOOKUP, source, gpu=gpu)
        run([nvcc, f"-arch={gpu}", "-shared", "-Xcompiler", "-fPIC", source, "-o", library])
        _run_lookup(onnxc.load(library))


HOST_CALLS = {
    function.__name__.replace("_", " "): function
    for function in (
        *(graph_updates, device_tensors, capture, index_checks, values_read_back, seeds),
        *(sequences, state, external_weights, source_through_nvcc),
    )
}
