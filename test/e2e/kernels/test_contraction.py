"""Matrix products, at sizes that leave a tail on every tile."""

import numpy as np
import pytest

from harness import Graph, check, reference


def test_constant_weights(graph):
    for rows, depth, columns in [
        ((1, 2), 1, 1),
        ((1, 9), 67, 130),
        ((7, 1), 13, 3),
        ((13, 6), 5, 17),
        ((31, 0), 129, 65),
        ((50, 97), 300, 79),
    ]:
        x = graph.input([rows, depth])
        graph.output(graph.MatMul(x, graph.weight([depth, columns], depth)))
    graph.check()


def test_larger_than_the_caches(graph):
    graph.output(graph.MatMul(graph.input([(131, 5), 2111]), graph.weight([2111, 529], 2111)))
    graph.check()


def test_one_row_larger_than_the_caches():
    graph = Graph()
    graph.output(graph.MatMul(graph.input([1, 2111]), graph.weight([2111, 529], 2111)))
    check(graph.model(), threads=(1, 3))


def test_run_time_operands(graph):
    m, k, n = (7, 20), (33, 2), (19, 67)
    for left, right in [
        ([m, k], [k, n]),
        ([k], [k, n]),
        ([m, k], [k]),
        ([k], [k]),
        ([(3, 1), m, k], [(3, 1), k, n]),
        ([2, 1, m, k], [3, k, n]),
    ]:
        graph.output(graph.MatMul(graph.input(left), graph.input(right)))
    graph.check()


def test_constant_on_the_left_or_batched(graph):
    graph.output(graph.MatMul(graph.weight([21, 11], 11), graph.input([2, 11, (35, 3)])))
    graph.output(graph.MatMul(graph.input([3, (5, 14), 11]), graph.weight([3, 11, 18], 11)))
    graph.check()


def test_empty_sum_is_zero(graph):
    graph.output(graph.MatMul(graph.input([3, (0, 2)]), graph.input([(0, 2), 5])))
    graph.check(oracle=reference)


@pytest.mark.parametrize("constant", [True, False], ids=["constant", "run_time"])
def test_gemm(graph, constant):
    m, k, n = (9, 4), 21, 37
    operand = graph.weight if constant else graph.input
    for trans_a, trans_b, bias in [(0, 0, [n]), (0, 1, [1]), (1, 0, [1, n]), (1, 1, [])]:
        a = graph.input([k, m] if trans_a else [m, k])
        b, c = operand([n, k] if trans_b else [k, n]), operand(bias)
        graph.output(graph.Gemm(a, b, c, alpha=0.5, beta=-2.0, transA=trans_a, transB=trans_b))
    graph.output(graph.Gemm(graph.input([m, k]), operand([k, n]), graph.input([m, 1])))
    graph.check()


def test_epilogues(graph):
    rows = (11, 26)
    x = graph.input([(2, 1), rows, 45])

    def dense():
        return graph.Add(graph.MatMul(x, graph.weight([45, 45], 45)), graph.weight([45]))

    shared = dense()
    graph.output(graph.Relu(shared), shared, graph.Gelu(dense()))
    graph.output(graph.Mul(graph.Add(dense(), x), graph.input([rows, 1])))
    graph.output(graph.Transpose(dense(), perm=[2, 0, 1]))
    graph.output(graph.LayerNormalization(graph.Add(dense(), x), graph.weight([45])))
    graph.check()


def test_attention(graph):
    batch, length, heads, width = (2, 1), (13, 70), 3, 12
    x = graph.input([batch, length, heads * width])

    def project(perm):
        product = graph.MatMul(x, graph.weight([heads * width] * 2, heads * width))
        return graph.Transpose(graph.Reshape(product, [0, 0, heads, width]), perm=perm)

    scores = graph.Div(graph.MatMul(project([0, 2, 1, 3]), project([0, 2, 3, 1])), width**0.5)
    weights = graph.Softmax(graph.Add(scores, graph.input([batch, 1, 1, length])))
    mixed = graph.Transpose(graph.MatMul(weights, project([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    graph.output(graph.Reshape(mixed, [0, 0, -1]))
    graph.check()


def test_other_types(graph):
    for dtype in [np.float64, np.float16, np.int32, np.int64]:
        graph.output(graph.MatMul(graph.input([(7, 3), 9], dtype), graph.input([9, 21], dtype)))
    graph.check(oracle=reference)
