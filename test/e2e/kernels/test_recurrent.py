"""Recurrent layers, whose steps are loops around small matrix products."""

import pytest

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
