"""A model's own functions are inlined."""

import numpy as np
import onnx.inliner
import pytest

from harness import check, onnxruntime, parse

HEADER = '<ir_version: 10, opset_import: ["": 18, "my": 1]>'
FUNCTION = '<domain: "my", opset_import: ["": 18, "my": 1]>'


def test_attribute_references_defaults_and_nesting():
    model = parse(f"""{HEADER}
        g (float[N] x) => (float[N] y) {{
            t = my.Outer<slope = 0.5>(x)
            y = my.Inner(t) }}
        {FUNCTION} Inner <a: float = 0.25> (x) => (y) {{ y = LeakyRelu<alpha: float = @a>(x) }}
        {FUNCTION} Outer <slope> (t) => (x) {{
            y = my.Inner<a: float = @slope>(t)
            x = Add(y, t) }}""")
    x = np.float32([-8, 3])
    check(model, {"x": x}, oracle=lambda _: lambda _: [np.float32([-3, 6])])


def test_absent_inputs_and_outputs():
    model = parse(f"""{HEADER}
        g (float[N] x) => (float[N] y) {{
            top = Constant<value_float = 0.3>()
            "", y = my.Both(x, "", top) }}
        {FUNCTION} Both (x, low, high) => (a, b) {{ a = Neg(x)  b = Clip(x, low, high) }}""")
    check(
        model, dims=[{"N": 9}], oracle=lambda m: onnxruntime(onnx.inliner.inline_local_functions(m))
    )


def test_a_function_has_its_own_opset():
    model = parse(f"""{HEADER}
        g (float[2,3,4] x) => (float[2,3,4] y) {{ y = my.Old(x) }}
        <domain: "my", opset_import: ["": 11]> Old (x) => (y) {{ y = Softmax(x) }}""")
    plain = parse("(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax(x) }", opset=11)
    check(model, oracle=lambda _: onnxruntime(plain))


def test_overloads():
    model = parse(f"""{HEADER}
        g (float[2] x) => (float[2] a, float[2] b) {{ a = my.F:neg(x)  b = my.F:abs(x) }}
        <domain: "my", overload: "neg", opset_import: ["": 18]> F (x) => (y) {{ y = Neg(x) }}
        <domain: "my", overload: "abs", opset_import: ["": 18]> F (x) => (y) {{ y = Abs(x) }}""")
    x = np.float32([-8, 3])
    check(model, {"x": x}, oracle=lambda _: lambda _: [-x, abs(x)])


@pytest.mark.parametrize("O0", [False, True])
def test_two_calls_share_a_large_constant(O0):
    weights = np.random.default_rng(0).standard_normal((40, 40)).astype(np.float32)
    model = parse(f"""{HEADER}
        g (float[3,40] x) => (float[3,40] y) {{ t = my.Layer(x)  y = my.Layer(t) }}
        {FUNCTION} Layer (x) => (y) {{ w = Constant<value = float {{0}}>()  y = MatMul(x, w) }}""")
    model.functions[0].node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(weights))
    check(model, O0=O0)


def test_a_graph_as_an_attribute_reads_the_callers_names():
    model = parse(f"""{HEADER}
        g (bool c, float[2] x) => (float[2] y) {{
            y = my.Unless<other = negated () => (float[2] n) {{ n = Neg(v) }}>(c, x)
            v = Abs(x) }}
        {FUNCTION} Unless <other> (c, v) => (y) {{
            y = If<then_branch = same () => (float[2] s) {{ s = Identity(v) }},
                   else_branch: graph = @other>(c) }}""")
    x = np.float32([-8, 3])
    feeds = [{"c": np.array(c), "x": x} for c in (True, False)]
    check(model, *feeds, oracle=lambda _: lambda inputs: [x if inputs["c"] else -abs(x)])
