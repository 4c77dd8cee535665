"""The doctor names the products whose weights are copied at run time, and no others."""

import json

import numpy as np
import onnx
import pytest

from harness import parse, random_array, run_onnxc

RNG = np.random.default_rng(0)
W, EXPERTS = random_array(RNG, [256, 256]), random_array(RNG, [4, 256, 256])


def loop(body):
    return f"""(float[32,256] x, int64 n, int64 e) => (float[32,256] y) {{
        y = Loop(n, "", x) <body = step (int64 i, bool go, float[32,256] h)
            => (bool on, float[32,256] next) {{ on = Identity(go)  {body} }}> }}"""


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
            loop("m = Gather(experts, i)  next = MatMul(h, m)"),
            [],
            "next",
            "on each trip of a loop",
            "a product of its own",
        ),
        (
            loop("m = Gather(experts, e)  next = MatMul(h, m)"),
            [],
            "next",
            "on each trip of a loop",
            "before the loop",
        ),
        (
            """(float[32,256] x, float[256] s) => (float[32,256] y) {
                m = Mul(w, s)  y = MatMul(x, m) }""",
            [],
            "y",
            "because they are scaled",
            "input or result",
        ),
        (
            """(float[9,4,64] x, float[1,256,64] a, float[1,256,64] b) => (float[9,1,4,64] y) {
                y = LSTM<hidden_size=64>(x, a, b) }""",
            [],
            "y",
            "on each run, because they are not constant",
            "initializers",
        ),
        (
            "(float[512,256] x) => (float[512,256] y) { y = MatMul(x, w) }",
            ["--quantize", "w4"],
            "y",
            "expands compressed weights",
            "float32",
        ),
    ],
    ids=[
        "input",
        "gathered",
        "gathered in a loop",
        "invariant",
        "scaled",
        "recurrent",
        "compressed",
    ],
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
        loop("next = MatMul(h, w)"),
    ],
    ids=["folded", "attention's keys", "embedding", "packed outside the loop"],
)
def test_it_keeps_quiet_about_the_rest(copies, text):
    assert copies(text) == []
