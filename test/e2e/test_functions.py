"""A model's own functions are inlined."""

import numpy as np
import onnx.inliner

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
