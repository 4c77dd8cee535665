"""Recurrent layers, whose steps are loops around small matrix products."""

import numpy as np
import pytest

from harness import compile_model, parse, random_array

STEPS, BATCH = (7, 1), (1, 3)
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def layer(graph, operator, x, width, hidden, direction, *initial, **attributes):
    directions, rows = 1 + (direction == "bidirectional"), GATES[operator] * hidden
    return graph.node(
        operator,
        x,
        graph.weight([directions, rows, width], width),
        graph.weight([directions, rows, hidden], hidden),
        graph.weight([directions, 2 * rows], 4),
        None,
        *initial,
        hidden_size=hidden,
        direction=direction,
        **attributes,
    )


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_lstm(graph, direction):
    state = [1 + (direction == "bidirectional"), BATCH, 19]
    x, initial = graph.input([STEPS, BATCH, 11]), [graph.input(state), graph.input(state)]
    graph.output(*layer(graph, "LSTM", x, 11, 19, direction, *initial, outputs=3))
    graph.check()


def test_stacked_lstm(graph):
    y = layer(graph, "LSTM", graph.input([STEPS, BATCH, 5]), 5, 67, "bidirectional")
    y = graph.Reshape(graph.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])
    graph.output(layer(graph, "LSTM", y, 134, 33, "bidirectional"))
    graph.check()


def test_gru_and_rnn(graph):
    x = graph.input([STEPS, BATCH, 11])
    graph.output(layer(graph, "GRU", x, 11, 21, "forward"))
    graph.output(layer(graph, "GRU", x, 11, 5, "bidirectional", linear_before_reset=1))
    graph.output(layer(graph, "RNN", x, 11, 18, "reverse"))
    graph.check()


@pytest.mark.parametrize("trips", [0, 3, 7])
def test_cell_written_as_a_loop(trips):
    """The products of the input are made before the loop, though it may not need them all."""
    text = """(float[T, N, 9] xs, float[N, 13] h0, int64 trips)
        => (float[N, 13] h, float[?, ?, 13] a) {
        zero = Constant<value = int32 {0}>()
        h, last, a = Loop(trips, , h0, zero) <body = step (
            int64 trip, bool on, float[N, 13] h1, int32 t) => (bool on, float[N, 13] h2, int32 next,
                                                               float[N, 13] ahead) {
            one = Constant<value = int32 {1}>()
            next = Add(t, one)
            x = Gather(xs, t)
            xw = MatMul(x, w)
            hr = MatMul(h1, r)
            sums = Add(xw, hr)
            h2 = Tanh(sums)
            same = Gather(xs, trip)
            ahead = MatMul(same, v)
        }>
    }"""
    rng = np.random.default_rng(0)
    shapes = {"w": [9, 13], "v": [9, 13], "r": [13, 13], "xs": [7, 2, 9], "h0": [2, 13]}
    w, v, r, xs, h = (random_array(rng, shape) / 3 for shape in shapes.values())
    got = compile_model(parse(text, w=w, v=v, r=r)).run(
        {"xs": xs, "h0": h, "trips": np.array(trips)}
    )
    for x in xs[:trips]:
        h = np.tanh(x @ w + h @ r)
    np.testing.assert_allclose(got[0], h, atol=1e-5)
    np.testing.assert_allclose(got[1].ravel(), (xs[:trips] @ v).ravel(), atol=1e-5)
