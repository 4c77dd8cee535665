"""w4's table and search, where it keeps 8 bits, and embeddings that are stored once."""

import numpy as np
import pytest

import onnxc
from harness import Graph, assert_close, check, compile_model, onnxruntime, parse
from harness.export import export
from harness.quantized import random_codes

TABLE = np.array([q * (8 + abs(q)) for q in range(-8, 8)])
ROWS, WIDTH = 1000, 96
TOKENS = {"ids": np.int64([[0, 17, ROWS - 1, -2, 513]])}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def product(weights):
    rows, columns = weights.shape
    text = f"(float[N, {rows}] x) => (float[N, {columns}] y) {{ y = MatMul(x, w) }}"
    return parse(text, w=weights)


def rounded(weights, **options):
    model = compile_model(product(weights), quantize="w4", **options)
    return model.run({"x": np.eye(len(weights), dtype=np.float32)})[0]


def weight_bytes(model, folder, **options):
    onnxc.build(model, folder / "net.so", weights="external", cpu="native", **options)
    data = (folder / "net.safetensors").read_bytes()
    return len(data) - 8 - int.from_bytes(data[:8], "little")  # The header's length varies.


@pytest.mark.parametrize("options", [{}, {"O0": True}, {"gpu": "sm_80"}], ids=str)
def test_what_the_table_holds_is_kept(options):
    """70 inputs leave a last block that is not full."""
    rng = np.random.default_rng(0)
    values = TABLE[rng.integers(0, 16, (70, 45))]
    values[::32] = TABLE[0]
    weights = np.float32(values * np.repeat(normal(3, 45), 32, axis=0)[:70])
    assert_close([rounded(weights, **options)], [weights])


def test_normal_weights_take_four_and_a_half_bits(tmp_path):
    """Even steps with the best scales leave 0.65% of their energy as error."""
    weights = normal(256, 200)
    assert np.square(rounded(weights) - weights).mean() < 0.0061
    assert weight_bytes(product(weights), tmp_path, quantize="w4") < weights.size * 5 / 8


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_scales_that_halves_cannot_hold(size):
    weights = normal(64, 20)
    assert np.square(rounded(weights * np.float32(size)) / size - weights).mean() < 0.007


def test_a_profile_favours_the_weights_of_large_inputs(tmp_path):
    weights, x = normal(128, 50), normal(40, 128, seed=1)
    x[:, ::32] *= 30
    onnxc.calibrate(product(weights), x, tmp_path / "profile")
    plain, weighted = rounded(weights), rounded(weights, calibration=tmp_path / "profile")
    errors = [np.square(x @ (w - weights)).mean() for w in (plain, weighted)]
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3"])
def test_w4a8_has_the_weights_of_w4(cpu):
    """Integers up to 127 are exact as bytes, if each run of them has a 127."""
    weights, x = normal(96, 45), np.random.default_rng(0).integers(-127, 128, (7, 96))
    x[:, ::16] = 127
    model = compile_model(product(weights), quantize="w4a8", cpu=cpu)
    assert_close(model.run({"x": np.float32(x)}), [np.float32(x @ rounded(weights))])


@pytest.mark.parametrize("options", [{}, {"gpu": "sm_80"}], ids=str)
def test_any_table_of_bytes(options):
    graph = Graph()
    codes = graph.Cast(graph.constant(random_codes(graph.rng, [64, 40]) % 16), to=21)
    values = graph.Gather(random_codes(graph.rng, [16], np.int8), graph.Cast(codes, to=6))
    weights = graph.DequantizeLinear(values, normal(2, 40), axis=0, block_size=32)
    graph.output(graph.MatMul(graph.input(["N", 64]), weights))
    check(graph.model(), dims=[{"N": 1}, {"N": 9}], **options)


def decoder(form, dtype=np.float32):
    """Its outputs are the embeddings and the logits."""
    graph, table = Graph(), normal(ROWS, WIDTH).astype(dtype)
    stored = graph.constant(table.T.copy() if form == "transposed table" else table)
    head = {
        "transposed head": lambda: graph.Transpose(stored),
        "transposed table": lambda: stored,
        "two copies": lambda: table.T.copy(),
        "untied": lambda: np.where(table == table.max(), 0, table).T.copy(),
    }[form]()
    rows = graph.Transpose(stored) if form == "transposed table" else stored
    embedded = graph.Gather(rows, graph.input([1, "N"], np.int64, name="ids"))
    graph.output(embedded, graph.MatMul(graph.Tanh(embedded), head))
    return graph.model()


@pytest.mark.parametrize(
    ("form", "dtype", "copies"),
    [
        ("transposed head", np.float32, 1),
        ("transposed table", np.float32, 1),
        ("two copies", np.float32, 1),
        ("transposed head", np.float16, 1),
        ("untied", np.float32, 2),
    ],
)
def test_a_tied_embedding_is_stored_once(form, dtype, copies, tmp_path):
    model = decoder(form, dtype)
    check(model, TOKENS)
    table_bytes = ROWS * WIDTH * np.dtype(dtype).itemsize
    assert weight_bytes(model, tmp_path) // table_bytes == copies


@pytest.mark.parametrize(
    ("form", "scheme", "bits"),
    [("two copies", "w4a8", 8), ("two copies", "w8", 8), ("untied", "w4", 12.5)],
)
def test_the_head_keeps_eight_bits(form, scheme, bits, tmp_path):
    """An untied table takes four, which pays for that."""
    model = decoder(form)
    embedded, logits = compile_model(model, quantize=scheme).run(TOKENS)
    exported = export(model, quantize=scheme)
    assert_close([embedded], onnxruntime(exported)(TOKENS)[:1])
    exact = np.tanh(embedded) @ normal(ROWS, WIDTH).T
    assert np.linalg.norm(logits - exact) < 0.02 * np.linalg.norm(exact)
    for size in weight_bytes(model, tmp_path, quantize=scheme), exported.ByteSize():
        assert 1 < size / (ROWS * WIDTH * bits / 8) < 1.15


@pytest.mark.parametrize(("bits", "level"), [(4, 0), (4, 4), (8, 4)])
def test_a_tied_embedding_in_blocks_is_stored_once(bits, level, tmp_path):
    graph, blocks = Graph(), WIDTH // 32
    codes = graph.constant(random_codes(graph.rng, [ROWS, blocks, 4 * bits]))
    scales = graph.constant(normal(ROWS, blocks) / 100)
    zeros = graph.constant(random_codes(graph.rng, [ROWS, -(-blocks * bits // 8)]))
    form = {"bits": bits, "block_size": 32, "domain": "com.microsoft"}
    table = graph.Reshape(codes, np.int64([ROWS, -1]))
    ids = graph.input([1, "N"], np.int64, name="ids")
    embedded = graph.node("GatherBlockQuantized", table, ids, scales, zeros, **form)
    sizes = {"K": WIDTH, "N": ROWS, "accuracy_level": level}
    graph.output(
        embedded, graph.node("MatMulNBits", embedded, codes, scales, zeros, **sizes, **form)
    )
    model = graph.model()
    actual, expected = compile_model(model).run(TOKENS), onnxruntime(model)(TOKENS)
    assert_close(actual[:1], expected[:1])
    assert np.linalg.norm(actual[1] - expected[1]) < 0.02 * np.linalg.norm(expected[1])
    assert weight_bytes(model, tmp_path) < 1.3 * ROWS * (WIDTH * bits / 8 + 5 * blocks)
