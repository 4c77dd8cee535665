"""Runs models on onnxc and on the oracles, and compares the results."""

import os
import shlex
import tempfile
from pathlib import Path

import numpy as np
import onnx

import onnxc
from benchmarks.web.node import NodeModel
from harness import gpu
from harness.guard import GuardedMemory
from harness.models import random_inputs
from harness.programs import run_program

# A float may be off by this share of its own size plus the same share of the tensor's RMS: the
# error of a sum follows the size of its terms, not of its result.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 2e-2}


def onnxruntime(model):
    """An oracle: a function from the inputs, by name, to the list of outputs."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def reference(model):
    """The other oracle: ONNX's reference evaluator."""
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(model if isinstance(model, onnx.ModelProto) else str(model))
    return lambda inputs: evaluator.run(None, inputs)


def default_options():
    """Options for every compilation, such as ONNXC_TEST_OPTIONS="cpu=x86-64-v3 O0"."""
    settings = [item.partition("=") for item in shlex.split(os.getenv("ONNXC_TEST_OPTIONS", ""))]
    return {key: value or True for key, _, value in settings}


class CheckedModel:
    """Runs several times over, and insists on the same bits each time.

    Each of `models` runs once with guard pages after the buffers and once with them before.
    """

    def __init__(self, models, guard=True):
        self.models, self.guard = models, guard

    def __getattr__(self, name):
        return getattr(self.models[0], name)

    def run(self, inputs, seed=1, **arguments):
        results = []
        for model in self.models:
            for memory in [GuardedMemory(True), GuardedMemory(False)] if self.guard else [None]:
                model.memory = memory or model.memory
                results.append(model.run(inputs, seed=seed, **arguments))
        for other in results[1:]:
            assert_same_bits(other, results[0], "another placement or thread count")
        return results[0]


def build_library(model, library, cc=None, **options):
    """Goes through C source if `cc` is a compiler's command line."""
    if not cc:
        onnxc.build(model, library, **options)
        return
    os.environ.pop("LD_PRELOAD", None)  # A sanitizer is for this process, and slows the compilers.
    source = library.with_suffix(".c")
    onnxc.build(model, source, **options)
    run_program(*shlex.split(cc), "-shared", "-fPIC", source, "-lm", "-o", library)


def compile_for_node(model, node=True, **options):
    """Goes through an ES module. `node` may be flags for Node."""
    with tempfile.TemporaryDirectory() as folder:
        onnxc.build(model, Path(folder, "model.mjs"), **options)
        return NodeModel(Path(folder, "model.mjs"), [] if node is True else shlex.split(node))


def compile_model(model, *, threads=1, guard=True, **options):
    """Like `onnxc.compile`, but returns a CheckedModel. `threads` may be several counts."""
    if "node" in default_options() | options:
        return compile_for_node(model, **default_options() | options)
    options = {"cpu": "native", **default_options(), **options}
    if options.get("gpu") and not options.get("cc"):
        return CheckedModel([gpu.compile_for_gpu(model, **options)], guard)
    options.pop("gpu", None)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "model.so")
        build_library(model, library, **options)
        counts = [threads] if isinstance(threads, int) else threads
        weights = options.get("weights_file")
        return CheckedModel(
            [onnxc.load(library, threads=n, weights=weights) for n in counts], guard
        )


def check(model, *feeds, dims=({},), oracle=onnxruntime, rtol=None, atol=None, **options):
    """Compiles once and compares with the oracle on each of `feeds`, which are dicts of inputs.

    Without feeds, there are random inputs for each of `dims`. `options` go to `compile_model`.
    Returns the compiled model.
    """
    feeds = feeds or [random_inputs(model, extents, seed) for seed, extents in enumerate(dims)]
    expect = oracle(model)
    expected = [expect(inputs) for inputs in feeds]
    compiled = compile_model(model, **options)
    for inputs, outputs in zip(feeds, expected, strict=True):
        shapes = {name: getattr(value, "shape", None) for name, value in inputs.items()}
        for info, got, want in zip(compiled.outputs, compiled.run(inputs), outputs, strict=True):
            assert_close(got, want, f"output {info.name!r} for {shapes}", rtol, atol)
    return compiled


def _array_pairs(actual, expected, label):
    """Checks structure, types and shapes, and yields the arrays to compare."""
    if expected is None:
        assert actual is None, label
    elif isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple) and len(actual) == len(expected), label
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            yield from _array_pairs(*pair, f"{label}[{index}]")
    else:
        expected = np.asarray(expected)
        if expected.dtype.kind == "U":
            expected = expected.astype(object)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
        yield actual, expected, label


def assert_close(actual, expected, label="", rtol=None, atol=None):
    """Compares arrays or lists of them. Only the types in TOLERANCES may differ at all."""
    for got, want, where in _array_pairs(actual, expected, label):
        if "float" not in want.dtype.name:
            np.testing.assert_array_equal(got, want, where)
            continue
        share = TOLERANCES.get(want.dtype.name, 0) if rtol is None else rtol
        got, want = got.astype(np.float64), want.astype(np.float64)
        floor = share * _typical_size(want) if atol is None else atol
        np.testing.assert_allclose(got, want, share, floor, err_msg=where)


def _typical_size(array):
    """The RMS, unless a few huge values would have it excuse errors in the rest."""
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    if not sizes.size:
        return 0
    return np.sqrt(np.mean(np.minimum(sizes, 100 * np.quantile(sizes, 0.5, method="lower")) ** 2))


def assert_same_bits(actual, expected, label=""):
    for got, want, where in _array_pairs(actual, expected, label):
        if want.dtype.hasobject:
            np.testing.assert_array_equal(got, want, where)
        else:
            bits = f"u{want.itemsize}"
            np.testing.assert_array_equal(got.view(bits), want.view(bits), where)
