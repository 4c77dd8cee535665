"""MatMulNBits with accuracy_level 4, against NumPy on an input that is rounded in the same way."""

import numpy as np
import pytest

import onnxc
from harness import Graph, assert_close, compile_model
from harness.replay import replay, require

# bits, block size, depth, columns, whether there are zero points
LAYERS = [
    (4, 32, 96, 83, False),
    (4, 16, 200, 23, True),
    (4, 128, 200, 48, True),
    (8, 32, 170, 33, False),
    (8, 64, 320, 16, True),
]


def pack(codes, bits):
    if bits == 8:
        return codes
    codes = np.pad(codes, [(0, 0), (0, codes.shape[1] % 2)])
    return codes[:, 0::2] | codes[:, 1::2] << 4


def as_bytes(x, run):
    """`x`, rounded to multiples of the largest magnitude of each run over 127."""
    runs = np.pad(x, [(0, 0), (0, -x.shape[1] % run)]).reshape(len(x), -1, run)
    largest = np.abs(runs).max(-1, keepdims=True)
    codes = np.rint(runs * (np.float32(127) / np.where(largest == 0, 1, largest)))
    return (codes * largest.astype(np.float64) / 127).reshape(len(x), -1)[:, : x.shape[1]]


def products(rows, layers=LAYERS, level=4, codes=None):
    """The model, and a function from its inputs to its outputs."""
    graph, matrices = Graph(), []
    for bits, block, depth, columns, has_zeros in layers:
        blocks, top = -(-depth // block), 1 << bits
        stored = graph.rng.integers(0, top, [columns, blocks * block]).astype(np.uint8)
        stored = stored if codes is None else np.full_like(stored, codes)
        zeros = graph.rng.integers(0, top, [columns, blocks]).astype(np.uint8)
        scales = graph.rng.normal(size=[columns, blocks]).astype(np.float32)
        if block == 32:  # These are stored as bf16, which holds them exactly.
            scales = (scales.view(np.uint32) & 0xFFFF0000).view(np.float32)
        operands = [pack(stored, bits).reshape(columns, blocks, -1), scales]
        operands += [pack(zeros, bits)] * has_zeros
        settings = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        x = graph.input([rows, depth])
        settings |= {"accuracy_level": level, "domain": "com.microsoft"}
        graph.output(graph.Neg(graph.MatMulNBits(x, *operands, **settings)))
        centered = stored - (zeros.repeat(block, 1) if has_zeros else top / 2) * 1.0
        matrices.append((centered * scales.repeat(block, 1))[:, :depth].T)

    def expect(inputs):
        return [
            -((as_bytes(x, min(layer[1], 32)) if level == 4 else x) @ w).astype(np.float32)
            for x, w, layer in zip(inputs.values(), matrices, layers, strict=True)
        ]

    return graph.model(), expect


def inputs_for(rows):
    rng = np.random.default_rng(rows)
    return {f"x{i}": rng.standard_normal([rows, each[2]], "f") for i, each in enumerate(LAYERS)}


@pytest.mark.parametrize(
    "options",
    [{}, {"cpu": "x86-64-v3"}, {"cpu": "x86-64"}, {"cpu": "x86-64-v3", "cc": "cc"}],
    ids=["native", "avx2", "sse2", "C"],
)
def test_any_number_of_rows(options):
    model, expect = products("N")
    compiled = compile_model(model, threads=(1, 3), **options)
    for inputs in map(inputs_for, [1, 2, 7, 150]):
        assert_close(compiled.run(inputs), expect(inputs))


@pytest.mark.parametrize("candidate", range(0, 12, 3))
def test_each_tile(candidate):
    model, expect = products(3, LAYERS[:2])
    inputs = dict(list(inputs_for(3).items())[:2])
    assert_close(compile_model(model, candidate=candidate).run(inputs), expect(inputs))


def test_other_levels_keep_the_floats():
    model, expect = products(5, level=0)
    assert_close(compile_model(model).run(inputs_for(5)), expect(inputs_for(5)))
    on_request = compile_model(products(5)[0], precision="f32")
    assert_close(on_request.run(inputs_for(5)), expect(inputs_for(5)))


def test_the_largest_sums_do_not_wrap():
    for layer in (4, 32, 64, 80, False), (8, 32, 64, 80, False):
        model, expect = products(2, [layer], codes=(1 << layer[0]) - 1)
        inputs = {"x0": np.float32([[1], [-1]]).repeat(64, 1)}
        assert_close(compile_model(model, cpu="x86-64-v3").run(inputs), expect(inputs))


def test_a_row_keeps_its_zeros_and_nans_to_itself():
    model, expect = products(4, LAYERS[:1])
    x = inputs_for(4)["x0"]
    x[0], x[1, 40], x[2, 3] = 0, np.nan, np.inf
    (y,) = compile_model(model).run({"x0": x})
    assert (y[0] == 0).all() and np.isnan(y[1]).all() and not np.isfinite(y[2]).any()
    assert_close(y[3:], expect({"x0": x[3:]})[0])


def test_with_arms_dot_products(tmp_path):
    require("clang-22", "qemu-aarch64")
    model, expect = products(5)
    target = "aarch64-linux-gnu"
    onnxc.build(model, tmp_path / "arm.s", target=target, cpu="cortex-a76")
    assert "sdot" in (tmp_path / "arm.s").read_text()
    replay(
        model,
        [(inputs_for(5), expect(inputs_for(5)))],
        tmp_path,
        suffix=".o",
        compiler=("clang-22", f"--target={target}", "-fuse-ld=lld", "-static"),
        runner=["qemu-aarch64"],
        atol=None,
        target=target,
        cpu="cortex-a76",
    )
