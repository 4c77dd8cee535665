"""Reductions, softmax and normalization, along inner, outer and scattered axes."""

import numpy as np
import pytest

from harness import Graph, check, random_array, reference

SHAPE = [(3, 1), 5, (7, 18), (37, 3)]
AXES = [[3], [0], [1], [2, 3], [0, 2], [1, 3], [0, 1, 2, 3]]


def in_double(model):
    """An oracle for sums of float32 inputs: the order of a float32 sum shows when terms cancel."""
    evaluate = reference(model)
    return lambda inputs: [
        output.astype(np.float32)
        for output in evaluate({name: x.astype(np.float64) for name, x in inputs.items()})
    ]


@pytest.mark.parametrize("kind", ["Sum", "Mean", "Max", "Min", "L2", "LogSumExp"])
def test_reduce(graph, kind):
    x = graph.Add(graph.input(SHAPE), 0.5)
    for index, axes in enumerate(AXES):
        graph.output(graph.node(f"Reduce{kind}", x, axes, keepdims=index % 2))
    graph.check()


def test_long_sums(graph):
    x = graph.Abs(graph.input([(3, 1), (100_003, 17)]))
    graph.output(graph.ReduceSum(x, [1]), graph.ReduceMean(x), graph.ReduceMax(x, [0]))
    graph.check(oracle=in_double)


def test_integers_and_first_index_of_ties(graph):
    x = graph.input(SHAPE, np.int32)
    graph.output(graph.ReduceSum(x, [1, 3]), graph.ReduceMin(x, [3]))
    graph.output(graph.ArgMax(x, axis=3), graph.ArgMin(x, axis=1, select_last_index=1))
    graph.check()


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax"])
def test_softmax(graph, operator):
    x = graph.input(SHAPE)
    graph.output(*(graph.node(operator, x, axis=axis) for axis in [0, 2, 3]))
    graph.output(graph.node(operator, graph.Mul(graph.input([2, (1001, 1)]), 100.0)))
    graph.check()


def test_softmax_of_masked_scores():
    graph = Graph()
    graph.output(graph.Softmax(graph.input([3, 21], name="x")))
    x = random_array(graph.rng, [3, 21])
    x[0, 1:], x[1, ::2], x[2] = -np.inf, np.finfo(np.float32).min, x[2] - 1000
    check(graph.model(), {"x": x})


def test_layer_normalization(graph):
    for width in [1, 7, 70, 771]:
        x = graph.input([(2, 1), (5, 9), width])
        graph.output(graph.LayerNormalization(x, graph.weight([width]), graph.weight([width])))
    x, scale = graph.input([(3, 2), 5, 9]), graph.weight([5, 9])
    graph.output(*graph.LayerNormalization(x, scale, axis=1, epsilon=0.1, outputs=3))
    graph.check(oracle=reference)


def test_variance_survives_a_large_mean():
    graph = Graph()
    graph.output(graph.LayerNormalization(graph.input([4, 100], name="x"), np.ones(100, "f")))
    x = random_array(graph.rng, [4, 100]) + 1000
    # The mean's own rounding is about 1e-4. E[x²] - E[x]² would be off by about 0.1.
    check(graph.model(), {"x": x}, oracle=in_double, atol=1e-3)


def test_normalization_of_channels(graph):
    x = graph.input([(2, 1), 6, (5, 9), (11, 4)])
    scale, bias, mean = (graph.weight([6]) for _ in range(3))
    graph.output(graph.InstanceNormalization(x, scale, bias))
    graph.output(graph.GroupNormalization(x, scale, bias, num_groups=2))
    graph.output(graph.BatchNormalization(x, scale, bias, mean, graph.Exp(scale)))
    graph.check()


def test_rows_of_several_dynamic_axes():
    """The bound on such a row's length is past what an int64 holds."""
    graph = Graph()
    x = graph.input(["A", "B", "C"])
    graph.output(graph.LayerNormalization(x, graph.weight([2, 3, 5]), axis=0))
    check(graph.model(), dims=[{"A": 2, "B": 3, "C": 5}])
