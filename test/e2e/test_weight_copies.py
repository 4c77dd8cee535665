"""The doctor names the products whose weights are copied at run time, and no others."""

import json

import numpy as np
import onnx
import pytest

from harness import parse, random_array, run_onnxc

RNG = np.random.default_rng(0)
W, EXPERTS = random_array(RNG, [256, 256]), random_array(RNG, [4, 256, 256])


def loop(operands, results, parameters, yields, product):
    return f"""(float[32,256] x, int64 n) => (float[32,256] y) {{
        y{results} = Loop(n, "", x{operands}) <body = step (int64 i, bool go, float[32,256] h
            {parameters}) => (bool on, float[32,256] next {yields}) {{
                on = Identity(go)  {product} }}> }}"""


@pytest.fixture
def copies(tmp_path):
    def examine(text, *flags):
        onnx.save(parse(text, w=W, experts=EXPERTS), tmp_path / "m.onnx")
        report = json.loads(run_onnxc("doctor", tmp_path / "m.onnx", "--json", *flags).stdout)
        return [
            (node["name"], finding["message"], finding["remedy"])
            for finding in report["findings"]
            for node in finding["nodes"]
            if "weights" in finding["message"]
        ]

    return examine


@pytest.mark.parametrize(
    ("text", "flags", "node", "cause", "remedy"),
    [
        (
            "(float[32,256] x, float[256,256] m) => (float[32,256] y) { y = MatMul(x, m) }",
            [],
            "y",
            "on each run, because they are not constant",
            "initializers",
        ),
        (
            """(float[32,256] x, int64 e) => (float[32,256] y) {
                m = Gather(experts, e)  y = MatMul(x, m) }""",
            [],
            "y",
            "on each run, because they are selected",
            "a product of its own",
        ),
        (
            loop("", "", "", "", "m = Gather(experts, i)  next = MatMul(h, m)"),
            [],
            "next",
            "on each trip of a loop",
            "a product of its own",
        ),
        (
            "(float[512,256] x) => (float[512,256] y) { y = MatMul(x, w) }",
            ["--quantize", "w4"],
            "y",
            "expands compressed weights",
            "float32",
        ),
    ],
    ids=["input", "gathered", "gathered in a loop", "compressed"],
)
def test_it_names_the_node_and_a_remedy(copies, text, flags, node, cause, remedy):
    ((name, message, advice),) = copies(text, *flags)
    assert name.startswith(node)
    assert cause in message
    assert remedy in advice


@pytest.mark.parametrize(
    "text",
    [
        "(float[N,256] x) => (float[N,256] y) { t = Transpose(w)  y = MatMul(x, t) }",
        """(float[N,256] x) => (float[N,N] y) {
            k = MatMul(x, w)  t = Transpose(k)  y = MatMul(x, t) }""",
        "(int64[N] ids) => (float[N,256] y) { x = Gather(w, ids)  y = MatMul(x, w) }",
        loop("", "", "", "", "next = MatMul(h, w)"),
    ],
    ids=["folded", "attention's keys", "embedding", "packed outside the loop"],
)
def test_it_keeps_quiet_about_the_rest(copies, text):
    assert copies(text) == []
