"""Products of bytes, and of weights that stay packed, in every form that a CPU gives them."""

import re

import ml_dtypes
import numpy as np
import pytest

import onnxc
from harness import Graph, assert_same_bits, check, compile_model, parse, reference
from harness.quantized import (
    dequantize,
    full_range_inputs,
    random_codes,
    residual_network,
    round_trip,
    weights,
)
from harness.replay import replay, require

# The last two have the tiles and layouts of VNNI, with this machine's instructions.
CPUS = [{}, {"cpu": "x86-64"}, {"cpu": "x86-64-v2,x86-64-v3,x86-64-v4"}]
CPUS += [{"tile_for": "cascadelake"}, {"tile_for": "alderlake"}]
FORMS = [*CPUS, {"cc": "gcc -O1 -Wall -Wextra -Werror"}, {"cc": "gcc -O1", "portable": True}]


def check_exactly(graph, **options):
    """ONNX Runtime's own products of bytes saturate on some CPUs, so it is not the oracle."""
    model = graph.model()
    feeds = [full_range_inputs(model, dims) for dims in getattr(graph, "dims", [{}])]
    check(model, *feeds, oracle=reference, threads=(1, 3), **options)


def add_products(graph, sizes):
    for rows, depth, columns, spread in sizes:
        x = graph.input([rows, depth], np.uint8)
        w = weights(graph.rng, [depth, columns], spread)
        graph.output(graph.MatMulInteger(x, w, np.uint8(graph.rng.integers(256))))


def test_products(graph):
    sizes = [((1, 9), 67, 130, "wide"), ((7, 1), 13, 3, "wide"), ((13, 0), 5, 17, "narrow")]
    sizes += [((31, 2), 129, 65, "outliers"), ((290, 3), 300, 79, "wide")]
    add_products(graph, sizes)
    check_exactly(graph)


@pytest.mark.parametrize("options", FORMS[1:], ids=str)
def test_every_form(options):
    graph = Graph()
    add_products(graph, [(23, 131, 37, spread) for spread in ("narrow", "outliers", "wide")])
    add_products(graph, [(1, 70, 90, "wide")])
    x, w = graph.input([1, 6, 7, 9], np.uint8), weights(graph.rng, [20, 6, 3, 2], "outliers")
    graph.output(graph.ConvInteger(x, w, np.uint8(7), pads=[1, 0, 2, 1]))
    check_exactly(graph, **options)


def test_product_in_a_loop():
    """Every other trip takes its items backwards, and must still stage its own rows."""
    text = """(uint8[4, 20, 64] xs) => (int32[4, 20, 70] ys) {
        ys = Scan(xs) <num_scan_inputs = 1, body = step (uint8[20, 64] x) => (int32[20, 70] y) {
            y = MatMulInteger(x, w)
        }>
    }"""
    w = weights(np.random.default_rng(0), [64, 70], "wide")
    model = parse(text, w=w)
    inputs = full_range_inputs(model)
    (got,) = compile_model(model, threads=(1, 3), tile_for="haswell").run(inputs)
    np.testing.assert_array_equal(got, inputs["xs"].astype(np.int32) @ w)


def test_extremes_do_not_saturate():
    graph = Graph()
    x = graph.input([12, 512], np.uint8)
    for count in 1, 512:
        for pair in (127, 127), (-128, -128), (127, 2), (-128, -1), (127, 1), (-128, 0):
            w = np.zeros([512, 16], np.int8)
            w[: 2 * count : 2, 3], w[1 : 2 * count : 2, 3] = pair
            graph.output(graph.MatMulInteger(x, w))
    check(graph.model(), {x: np.full([12, 512], 255, np.uint8)}, oracle=reference)


def test_a_bias_does_not_wrap_codes_of_32_bits():
    graph = Graph()
    x = graph.input([2], np.int32)
    graph.output(graph.Add(*(graph.DequantizeLinear(v, 0.5) for v in (x, np.int32([1000, 7])))))
    check(graph.model(), {x: np.int32([2**31 - 1, 1])})


def test_signs_and_zero_points(graph):
    for left in np.uint8, np.int8:
        for right in np.uint8, np.int8:
            a, b = graph.input([2, (7, 12), (19, 8)], left), graph.input([(19, 8), 21], right)
            zero = graph.input([], left)
            graph.output(graph.MatMulInteger(a, b, zero, random_codes(graph.rng, [21], right)))
    check_exactly(graph)


def test_nibbles_are_multiplied_as_bytes():
    graph = Graph()
    for left, right in (ml_dtypes.int4, ml_dtypes.uint4), (ml_dtypes.uint4, ml_dtypes.int4):
        x = round_trip(graph, graph.input([9, 40]), 0.25, np.array(3, left))
        w = graph.rng.integers(0, 16, [40, 30]).astype(right)
        graph.output(graph.MatMul(x, dequantize(graph, w, 0.5, np.array(2, right))))
    check(graph.model(), oracle=reference, rtol=0, atol=0)


def test_convolutions(graph):
    for channels, shape, spread, attributes in [
        (3, [16, 3, 7, 7], "wide", {"strides": [2, 2], "pads": [3] * 4}),
        (32, [24, 32, 3, 3], "outliers", {"pads": [1] * 4}),
        (4, [9, 4, 2, 3], "wide", {"dilations": [2, 3], "pads": [0, 2, 1, 2]}),
        (18, [30, 6, 3, 1], "narrow", {"group": 3, "strides": [1, 2]}),
        (19, [19, 1, 3, 3], "wide", {"group": 19, "pads": [1] * 4}),
        (5, [10, 1, 3, 3], "wide", {"group": 5}),
    ]:
        x = graph.input([1, channels, (9, 4), (11, 20)], np.uint8)
        w = weights(graph.rng, shape, spread)
        graph.output(graph.ConvInteger(x, w, np.uint8(113), **attributes))
    x, w = graph.input([2, 6, (9, 4)], np.int8), random_codes(graph.rng, [8, 3, 3])
    graph.output(graph.ConvInteger(x, w, np.int8(-5), np.uint8(77), pads=[1, 2], group=2))
    check_exactly(graph)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_network_is_exact_where_floats_are(dtype):
    """With powers of two as scales, the standard's float arithmetic has no error, and many ties."""
    graph = Graph()
    graph.output(*residual_network(graph, dtype, float))
    check(graph.model(), threads=(1, 3))


def inexact_network():
    graph = Graph()
    graph.output(*residual_network(graph, np.uint8, lambda scale: scale * 1.0371)[-7:])
    return graph.model()


def test_network_has_the_same_bits_everywhere():
    model = inexact_network()
    inputs = full_range_inputs(model)
    expected = compile_model(model, O0=True).run(inputs)
    for options in {}, {"cpu": "x86-64"}, {"cc": "gcc -O2 -ffp-contract=fast"}, {"gpu": "sm_80"}:
        assert_same_bits(compile_model(model, **options).run(inputs), expected, str(options))


def add_packed_weights(graph, sizes):
    for rows, depth, columns, dtype, block in sizes:
        limits = ml_dtypes.iinfo(dtype)
        count = [-(-depth // block), columns] if block else [columns]
        w, zero = (
            graph.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)
            for shape in ([depth, columns], count)
        )
        scale = graph.rng.uniform(0.5, 2, count) / limits.max
        zero = zero if limits.min == 0 else None
        w = dequantize(graph, w, scale, zero, axis=0 if block else 1, block_size=block)
        graph.output(graph.MatMul(graph.input([rows, depth]), w))


def test_packed_weights(graph):
    int4, uint4 = ml_dtypes.int4, ml_dtypes.uint4
    sizes = [((1, 20), 128, 100, int4, 32), ((17, 1), 101, 37, uint4, 16), (9, 45, 50, int4, 15)]
    sizes += [((30, 2), 67, 33, np.int8, 0), (3, 64, 40, np.uint8, 32), (1, 66, 21, int4, 0)]
    add_packed_weights(graph, sizes)
    scale = graph.rng.uniform(0.005, 0.01, 24)
    w = dequantize(graph, weights(graph.rng, [24, 8, 3, 3], "wide"), scale, axis=0)
    graph.output(graph.Conv(graph.input([1, 16, (9, 4), 8]), w, group=2, pads=[1] * 4))
    graph.check(oracle=reference)


@pytest.mark.parametrize("options", [*CPUS[:3], {"tile_for": "cooperlake"}, FORMS[-2]], ids=str)
def test_narrow_weights_in_every_form(options):
    graph = Graph()
    add_packed_weights(graph, [(14, 64, 40, ml_dtypes.int4, 32)])

    def widened(x):
        return graph.Cast(x, to=1)

    for dtype in np.float16, ml_dtypes.bfloat16:
        for rows in 1, 15:
            w = graph.rng.standard_normal([67, 35]).astype(dtype)
            graph.output(graph.MatMul(widened(graph.input([rows, 67], dtype)), widened(w)))
        w = graph.rng.standard_normal([20, 7, 3, 3]).astype(dtype)
        x = graph.input([1, 7, 6, 5], dtype)
        graph.output(graph.Conv(widened(x), widened(w), pads=[1] * 4))
    check(graph.model(), oracle=reference, **options)


@pytest.mark.parametrize("options", [*CPUS[:1], {"cpu": "x86-64-v2"}, FORMS[-2]], ids=str)
def test_small_inputs_with_large_ones_among_them(options):
    """x86 sets pairs aside that are far from the zero point, or gives that up if they are many."""
    graph = Graph()
    real = graph.input([1, 44, 19, "width"])
    for zero in np.uint8(0), np.uint8(131):
        x, w = graph.QuantizeLinear(real, 1.0, zero), weights(graph.rng, [35, 44, 3, 2], "wide")
        w[:3] = np.int8([127, -128, -127]).reshape(3, 1, 1, 1)
        graph.output(graph.ConvInteger(x, w, zero, pads=[1] * 4))
    feeds = []
    for share, width in (0, 5), (0.03, 17), (0.3, 9), (1, 1):
        shape = [1, 44, 19, width]
        reach = np.where(graph.rng.random(shape) < share, 400, 66)
        feeds.append({real: graph.rng.integers(-reach, reach).astype(np.float32)})
    check(graph.model(), *feeds, oracle=reference, threads=(1, 3), **options)


def test_functions_of_a_byte(graph):
    for dtype in np.int8, np.uint8:
        x = dequantize(graph, graph.input([3, (1501, 2)], dtype), 1 / 16, dtype(93))
        gate = round_trip(graph, graph.Sigmoid(x), 1 / 256, np.uint8(0))
        graph.output(graph.QuantizeLinear(graph.Mul(x, gate), 0.037, dtype(11)))
    check_exactly(graph)


def test_tables_and_weights_stay_narrow(tmp_path):
    graph = Graph()
    ids, shape = graph.input([3], np.int64), [256, 128]
    nibbles = graph.rng.integers(-8, 8, shape).astype(ml_dtypes.int4)
    scale = graph.rng.uniform(1, 2, [256, 4])
    x = graph.Gather(dequantize(graph, nibbles, scale, axis=1, block_size=32), ids)
    x = graph.MatMul(x, dequantize(graph, nibbles.T, scale.T, axis=0, block_size=32))
    graph.output(graph.MatMul(x, graph.Cast(nibbles.astype(np.float16), to=1)))
    check(graph.model(), oracle=reference)
    onnxc.build(graph.model(), tmp_path / "net.o", cpu="x86-64-v3", target="x86_64-linux-gnu")
    size = re.search(r"WEIGHTS_BYTES (\d+)", (tmp_path / "net.h").read_text())
    assert int(size[1]) < 256 * 128 * (0.625 + 0.625 + 2) * 1.15  # Panels add some padding.


@pytest.mark.parametrize(
    ("target", "emulator", "cpu"),
    [
        ("aarch64-linux-gnu", "qemu-aarch64", "cortex-a76"),
        ("aarch64-linux-gnu", "qemu-aarch64", "cortex-a53"),
        ("aarch64-linux-gnu", "qemu-aarch64", "cortex-a710"),
        ("armv7-linux-gnueabihf", "qemu-arm", "cortex-a15"),
        ("riscv64-linux-gnu", "qemu-riscv64", "generic-rv64"),
    ],
)
def test_other_architectures_give_the_same_bits(target, emulator, cpu, tmp_path):
    require("clang-22", emulator)
    model = inexact_network()
    inputs = full_range_inputs(model)
    replay(
        model,
        [(inputs, compile_model(model, O0=True).run(inputs))],
        tmp_path,
        suffix=".o",
        compiler=("clang-22", f"--target={target}", "-fuse-ld=lld", "-static"),
        runner=[emulator],
        target=target,
        cpu=cpu,
    )


@pytest.mark.parametrize("suffix", [".o", ".c"])
def test_arm_matrix_multiplication(suffix, tmp_path):
    """Odd rows, columns and depths leave each side of smmla's 2x8 by 8x2 partly empty."""
    require("clang-22", "qemu-aarch64")
    graph = Graph()
    add_products(graph, [(23, 131, 37, "wide"), (8, 64, 12, "wide"), ("N", 45, 3, "wide")])
    x, w = graph.input([1, 14, 7, 9], np.uint8), weights(graph.rng, [21, 14, 3, 2], "wide")
    graph.output(graph.ConvInteger(x, w, np.uint8(7), pads=[1, 0, 2, 1]))
    model, target = graph.model(), {"target": "aarch64-linux-gnu", "cpu": "cortex-a710"}
    onnxc.build(model, tmp_path / "model.mlir", stop_after="codegen", **target)
    assert "llvm.aarch64.neon.smmla" in (tmp_path / "model.mlir").read_text()

    feeds = [full_range_inputs(model, {"N": rows}) for rows in (1, 6, 19)]
    replay(
        model,
        [(inputs, reference(model)(inputs)) for inputs in feeds],
        tmp_path,
        suffix=suffix,
        compiler=("clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static"),
        runner=["qemu-aarch64"],
        **target,
    )
