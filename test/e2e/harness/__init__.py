"""Helpers for end-to-end tests: build a model, run it between guard pages, compare with an oracle.

def test_relu():
    check(parse("(float[N] x) => (float[N] y) { y = Relu(x) }"), dims=[{"N": 3}, {"N": 70}])

def test_matmul():
    graph = Graph()
    graph.output(graph.MatMul(graph.input([5, 7]), graph.weight([7, 3])))
    check(graph.model(), threads=(1, 3))
"""

import pytest

pytest.register_assert_rewrite("harness.compare")

from harness.compare import (  # noqa: E402
    assert_close,
    assert_same_bits,
    check,
    compile_model,
    onnxruntime,
    reference,
)
from harness.models import Graph, parse, random_array, random_inputs  # noqa: E402
from harness.programs import ROOT, build_program, run_onnxc, run_program  # noqa: E402

__all__ = [
    "ROOT",
    "Graph",
    "assert_close",
    "assert_same_bits",
    "build_program",
    "check",
    "compile_model",
    "onnxruntime",
    "parse",
    "random_array",
    "random_inputs",
    "reference",
    "run_onnxc",
    "run_program",
]
