"""Products in pairs, which any CPU runs when it is given the tiles of one that has adders."""

import numpy as np
import pytest

import onnxc
from harness import Graph, check, compile_model

ZEN3 = {"tile_for": "znver3"}
ROWS, DEPTH, COLUMNS = 150, 136, 200


def count_paired(model, folder):
    onnxc.build(model, folder / "model.mlir", stop_after="configure", **ZEN3)
    return (folder / "model.mlir").read_text().count("paired, ")


def product_with(weights):
    graph = Graph()
    graph.output(graph.MatMul(graph.input([ROWS, DEPTH], name="x"), weights))
    return graph.model()


def assert_errs_like_plain_sums(x, weights):
    """The bound of a plain sum: one rounding for each term, at the size of all its terms."""
    (got,) = compile_model(product_with(weights), threads=(1, 3), **ZEN3).run({"x": x})
    x, weights = x.astype(np.float64), weights.astype(np.float64)
    with np.errstate(invalid="ignore"):
        want = (x[:, :, None] * weights).sum(axis=1)
        terms = (abs(x)[:, :, None] * abs(weights)).sum(axis=1)
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    assert (abs(got[finite] - want[finite]) <= DEPTH * 2.0**-24 * terms[finite]).all()


@pytest.fixture
def operands():
    rng = np.random.default_rng(5)
    return [rng.standard_normal(shape, np.float32) for shape in [(ROWS, DEPTH), (DEPTH, COLUMNS)]]


@pytest.mark.parametrize(
    "options",
    [ZEN3, {"tile_for": "znver5"}, {"cpu": "x86-64-v2,x86-64-v3"}],
    ids=str,
)
def test_odd_shapes(graph, options, tmp_path):
    x = graph.input([2, (133, 7), 552])
    graph.output(graph.Add(graph.MatMul(x, graph.weight([552, 197], 552)), graph.weight([197])))
    turned = graph.Transpose(graph.input([104, (33, 61)]))
    graph.output(graph.Relu(graph.MatMul(turned, graph.weight([104, 216], 104))))
    image = graph.input([1, 12, (15, 9), (14, 21)])
    graph.output(graph.Conv(image, graph.weight([193, 12, 2, 4], 96), strides=[2, 1], pads=[1] * 4))
    graph.check(**options)
    assert count_paired(graph.model(), tmp_path) == 3


def test_shared_weights(tmp_path):
    graph = Graph()
    weights = graph.weight([192, 192], 192)
    x = graph.MatMul(graph.Tanh(graph.MatMul(graph.input([40, 192]), weights)), weights)
    graph.output(x)
    graph.output(graph.MatMul(graph.input([20, 192]), weights))
    check(graph.model(), **ZEN3)
    assert count_paired(graph.model(), tmp_path) == 2


def test_in_a_loop():
    """Every other trip takes its items backwards."""
    graph = Graph()
    x = graph.input([4, 140, 5])
    graph.output(
        graph.RNN(
            x, graph.weight([1, 192, 5], 5), graph.weight([1, 192, 192], 192), hidden_size=192
        )
    )
    check(graph.model(), threads=(1, 3), **ZEN3)


def test_rows_and_columns_of_any_scale(operands, tmp_path):
    x, weights = operands
    x = np.maximum(x, 0) * np.logspace(-10, 10, ROWS, dtype=np.float32)[:, None]
    weights *= np.logspace(8, -8, COLUMNS, dtype=np.float32)
    weights[:, 3] = 0
    assert_errs_like_plain_sums(x, weights)
    assert count_paired(product_with(weights), tmp_path) == 1


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30, np.inf, np.nan])
def test_an_extreme_row_harms_no_other(operands, scale):
    x, weights = operands
    x[70] *= 0 if scale == 0 else 1e-30
    x[70, 9] = scale
    assert_errs_like_plain_sums(x, weights)


@pytest.mark.parametrize(
    ("place", "scale"), [(np.s_[7], 1e-6), (np.s_[7, :20], 0), (np.s_[:20, 5], 0)], ids=str
)
def test_weights_that_hide_a_huge_input(operands, place, scale):
    x, weights = operands
    x[:, 7] *= 1e6
    weights[place] *= scale
    assert_errs_like_plain_sums(x, weights)
