"""Fixed point gives the codes that f32 arithmetic defines, for every integer that can occur."""

import numpy as np
import pytest

import onnxc
from harness import Graph, assert_same_bits, run_program
from harness.quantized import dequantize, quantize

CORES = {
    "without an FPU": {"target": "thumbv6m-none-eabi"},
    "with an FPU": {"target": "thumbv7em-none-eabihf", "cpu": "cortex-m4"},
}


def run_here(model, feeds, folder, options):
    """A core's C source builds on this machine too, where millions of elements take no time."""
    onnxc.build(model, folder / "net.c", **options)
    run_program("cc", "-O1", "-shared", "-fPIC", "net.c", "-o", "net.so", cwd=folder)
    return onnxc.load(folder / "net.so").run(feeds)


def uses_floats(folder):
    return "float v" in (folder / "net.c").read_text()


def codes(steps, zero):
    return np.clip(np.rint(steps) + zero, -128, 127).astype(np.int8)


@pytest.mark.parametrize("core", CORES)
def test_every_sum(core, tmp_path):
    """Each channel's sums are its bias plus 127 x + y, which is every integer within 16000."""
    graph = Graph()
    scales = np.float32([*graph.rng.uniform(1e-3, 2e-2, 45), 2**-6, 0.3, 1e-9])
    bias = np.int32([*(graph.rng.uniform(0, 3, 47) / scales[:47] * 37), 2**30])
    w = dequantize(graph, np.int8([[127] * 48, [1] * 48]), scales, axis=1)
    sums = graph.Gemm(
        dequantize(graph, graph.input([65536, 2], np.int8), 1),
        w,
        dequantize(graph, bias, scales, axis=0),
    )
    graph.output(quantize(graph, graph.Relu(sums), 0.4, np.int8(-128)))
    graph.output(quantize(graph, graph.Min(sums, 90.0), 1.7, np.int8(9)))
    x = np.arange(65536, dtype=np.uint16).view(np.int8).reshape(-1, 2)
    real = (x @ np.int32([[127], [1]]) + bias).astype(np.float32) * scales
    expected = [
        codes(np.maximum(real, 0) * (1 / np.float32(0.4)), -128),
        codes(np.minimum(real, 90) * (1 / np.float32(1.7)), 9),
    ]
    assert_same_bits(run_here(graph.model(), {"x0": x}, tmp_path, CORES[core]), expected)
    assert uses_floats(tmp_path) == (core == "with an FPU")


@pytest.mark.parametrize("core", CORES)
def test_every_pair_of_bytes(core, tmp_path):
    graph = Graph()
    x, y = graph.input([256, 1], np.int8), graph.input([1, 256], np.int8)
    every = np.arange(-128, 128).astype(np.int8)
    expected = []
    # The last scales give exact ties, which round to even.
    for a, b, c in np.float32([*graph.rng.uniform(0.02, 0.09, (5, 3)), [0.25, 0.5, 0.5]]):
        total = graph.Add(
            dequantize(graph, x, a, np.int8(-128)), dequantize(graph, y, b, np.int8(4))
        )
        graph.output(quantize(graph, graph.Relu(total), c, np.int8(-100)))
        real = (np.float32(every)[:, None] + 128) * a + (np.float32(every) - 4) * b
        expected.append(codes(np.maximum(real, 0) / c, -100))
    feeds = {"x0": every[:, None], "x1": every[None]}
    assert_same_bits(run_here(graph.model(), feeds, tmp_path, CORES[core]), expected)
    assert core == "with an FPU" or not uses_floats(tmp_path)
