"""Every candidate configuration is correct, and the host picks a good one for its extents."""

import itertools
import re

import numpy as np
import pytest

import onnxc
from harness import onnxruntime, reference, run_program
from harness.compare import assert_close, check, compile_model
from harness.exact import SETUPS, ExactGraph, attention, conv, tolerance
from harness.programs import BUILD


def configure(graph, saved, setup, **options):
    onnxc.build(graph.model(), saved, stop_after="configure", **SETUPS[setup], **options)
    return saved.read_text()


def reconfigure(saved, options):
    return run_program(BUILD / "bin/onnxc-opt", saved, f"--gpu-configure={options}")


def copies_of(build, count):
    graph = ExactGraph()
    graph.output(*(build(graph) for _ in range(count)))
    return graph


def check_every_candidate(build, algorithm, setup, folder):
    """`build` adds one kernel of `algorithm` to a graph. Returns its candidates, as one text.

    To save on compilations, a single model has a copy of the kernel for each of them.
    """
    saved = folder / "configured.mlir"
    pattern = re.compile(rf"#gpu.config<algorithm = (?:{algorithm})\b[^\]]*")
    configure(copies_of(build, 1), saved, setup)
    candidates = []
    for number in itertools.count():
        [config] = pattern.findall(reconfigure(saved, f"candidate={number}").stdout)
        if config in candidates:
            break
        candidates.append(config)

    graph, unused = copies_of(build, len(candidates)), list(candidates)
    saved.write_text(pattern.sub(lambda _: unused.pop(), configure(graph, saved, setup)))
    assert not unused
    [inputs] = graph.feeds()
    outputs = compile_model(saved, guard=False, gpu=SETUPS[setup]["gpu"]).run(inputs)
    assert_close(outputs, onnxruntime(graph.model())(inputs), rtol=tolerance(setup))
    return "\n".join(candidates)


def matmul(graph, rows, depth, columns):
    product = graph.MatMul(graph.input([rows, depth]), graph.weight([depth, columns], depth))
    return graph.Relu(graph.Add(product, graph.weight([columns])))


@pytest.mark.parametrize(
    ("setup", "depth", "columns", "largest"),
    [
        ("fma_async", 164, 70, "rows = 128, columns = 128"),
        ("f16", 584, 72, "mma, rows = 128, columns = 128"),
        ("wgmma", 328, 136, "wgmma, rows = 128, columns = 256"),
    ],
)
def test_every_tile(setup, depth, columns, largest, tmp_path):
    """The cost model would choose the large ones only for work too long to emulate."""
    tried = check_every_candidate(lambda g: matmul(g, 67, depth, columns), "tiles", setup, tmp_path)
    assert largest in tried


def scatter(graph):
    indices = graph.constant(graph.rng.integers(0, 37, [9, 19]))
    return graph.ScatterElements(
        graph.input([37, 21]), indices, graph.input([9, 19]), reduction="add"
    )


# For each: what builds it, its algorithms, and a candidate that it must have.
KERNELS = {
    "few_rows": (lambda g: matmul(g, 3, 1048, 21), "tiles|dot_products", "team = 256"),
    "convolution": (
        lambda g: conv(g, [5, 3], 24, 20, [3, 3], pads=[1, 1, 1, 1]),
        "tiles",
        "rows = 32, columns = 32",
    ),
    "attention": (
        lambda g: attention(g, 19, 75, 24, 40),
        "attention",
        "slices = 4, stages = 2, split = 4",
    ),
    "softmax": (lambda g: g.Softmax(g.input([3, 515])), "rows", "team = 512"),
    "norm": (
        lambda g: g.LayerNormalization(g.input([5, 264]), g.weight([264])),
        "rows",
        "team = 64",
    ),
    "row_sums": (lambda g: g.ReduceSum(g.input([3, 515]), [1]), "reduce", "team = 512"),
    "column_maxima": (lambda g: g.ReduceMax(g.input([37, 40]), [0]), "reduce", "interleave = 4"),
    "scatter": (scatter, "scatter", "algorithm = scatter"),
    "depthwise": (
        lambda g: conv(g, [5, 7], 24, 24, [3, 3], group=24, pads=[1, 1, 1, 1]),
        "window",
        "run = 4",
    ),
    "pool": (
        lambda g: g.MaxPool(g.input([1, 6, 9, 15]), kernel_shape=[5, 5], strides=[2, 2]),
        "window",
        "window_loops = 1",
    ),
    "transpose": (
        lambda g: g.Transpose(g.input([3, 12, 9]), perm=[0, 2, 1]),
        "elementwise",
        "thread_axis = 1",
    ),
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_candidate(kernel, tmp_path):
    build, algorithm, expected = KERNELS[kernel]
    assert expected in check_every_candidate(build, algorithm, "f16", tmp_path)


def test_every_split_of_the_depth(tmp_path):
    """No number of parts divides this depth, and the last of six has nothing to add."""
    tried = check_every_candidate(lambda g: matmul(g, 5, 1540, 9), "tiles", "fma_async", tmp_path)
    assert set(re.findall(r"split = (\d)", tried)) == {"2", "3", "4", "6"}


def test_a_split_is_a_variant(tmp_path):
    graph = copies_of(lambda g: matmul(g, "rows", 16384, 24), 1)
    text = configure(graph, tmp_path / "configured.mlir", "f16")
    limit = int(re.search(r"<-rows \+ (\d+)>\[#gpu.config<[^>]*split", text)[1])
    assert limit >= 11
    feeds = graph.feeds([{"rows": 1}, {"rows": 11}])
    check(graph.model(), *feeds, rtol=tolerance("f16"), **SETUPS["f16"])


def limits_of_variants(graph, saved, **options):
    """The most rows that each variant but the last serves. The first must be dot products."""
    onnxc.build(graph.model(), saved, stop_after="configure", **options)
    found = re.findall(r"<-rows \+ (\d+)>\[#gpu.config<algorithm = (\w+)", saved.read_text())
    limits = {int(limit): algorithm for limit, algorithm in found}
    assert limits[min(limits)] == "dot_products"
    return sorted(limits)


def test_variants_on_both_sides_of_each_limit(tmp_path):
    """This GPU is so small that few rows fill it."""
    options = {"gpu": "sm_87", "precision": "f16"}
    graph = copies_of(lambda g: matmul(g, "rows", 1024, 136), 1)
    limits = limits_of_variants(graph, tmp_path / "configured.mlir", **options)
    assert len(limits) >= 3
    feeds = graph.feeds([{"rows": limit + more} for limit in limits for more in (0, 1)])
    check(graph.model(), *feeds, rtol=tolerance("f16"), guard=False, **options)


def test_dot_products_of_bytes_are_exact(tmp_path):
    graph = ExactGraph()
    weights = graph.rng.integers(-128, 128, [4096, 40]).astype(np.int8)
    graph.output(graph.MatMulInteger(graph.input(["rows", 4096], np.int8), weights))
    rows = limits_of_variants(graph, tmp_path / "configured.mlir", gpu="sm_80")[0]
    inputs = {"x0": graph.rng.integers(-128, 128, [rows, 4096]).astype(np.int8)}
    check(graph.model(), inputs, oracle=reference, gpu="sm_80")


def network():
    graph = ExactGraph()
    x = graph.input(["batch", 64, 28, 28])
    x = graph.Relu(graph.Conv(x, graph.weight([128, 64, 3, 3]), pads=[1, 1, 1, 1]))
    x = graph.Conv(x, graph.weight([128, 1, 3, 3]), group=128, strides=[2, 2])
    x = graph.Relu(graph.Conv(x, graph.weight([512, 128, 1, 1])))
    x = graph.Flatten(graph.GlobalAveragePool(x))
    graph.output(graph.Softmax(graph.MatMul(x, graph.weight([512, 1000]))))
    return graph


@pytest.mark.parametrize("setup", ["fma_async", "f16", "wgmma"])
def test_a_dynamic_batch_launches_the_kernels_of_pinned_builds(setup, tmp_path):
    def launched(saved, batch):
        remarks = reconfigure(saved, f"estimate-at={batch}").stderr
        return re.findall(r"remark: .*?cycles with (#gpu.config<.*>)", remarks)

    model = network().model()
    dynamic, pinned = tmp_path / "dynamic.mlirbc", tmp_path / "pinned.mlirbc"
    onnxc.build(model, dynamic, stop_after="configure", **SETUPS[setup])
    for batch in (1, 8, 64):
        onnxc.build(model, pinned, stop_after="configure", dim={"batch": batch}, **SETUPS[setup])
        assert launched(dynamic, batch) == launched(pinned, batch) != []
