"""`onnxc pack`: other weights for code that exists. Its files are right, or it refuses."""

import copy
import json
import struct

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxc
from harness import (
    Graph,
    assert_close,
    assert_same_bits,
    networks,
    onnxruntime,
    parse,
    random_inputs,
    run_onnxc,
)

WRONG_WEIGHTS = 6
BATCH = {"batch": 2}
RNG = np.random.default_rng(0)


def normal(*shape):
    return np.asarray(RNG.standard_normal(shape), np.float32)


def retrained(model, change=lambda array: array + np.float32(0.05) * normal(*array.shape)):
    """Changes every float constant that has an axis."""
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and tensor.dims:
            array = change(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return model


class Code:
    """A library with external weights."""

    def __init__(self, folder, model, **options):
        self.library, self.weights = folder / "net.so", folder / "net.safetensors"
        self.packed = folder / "tuned.safetensors"
        onnxc.build(model, self.library, **{"weights": "external", "cpu": "native"} | options)

    def load(self, model, **options):
        onnxc.pack(model, self.packed, like=self.weights, **options)
        return onnxc.load(self.library, weights=self.packed, threads=1)

    def check(self, model, inputs=None, rtol=None):
        inputs = inputs or random_inputs(model, BATCH)
        assert_close(self.load(model).run(inputs), onnxruntime(model)(inputs), rtol=rtol)

    def refuses(self, model, *texts, code="E140", **options):
        self.packed.unlink(missing_ok=True)
        with pytest.raises(onnxc.CompileError) as caught:
            self.load(model, **options)
        assert all(text in str(caught.value) for text in (code, *texts)), caught.value
        assert not self.packed.exists()


def test_a_fine_tune(tmp_path):
    code = Code(tmp_path, networks.cnn(), cpu=None)
    code.check(networks.cnn())
    assert code.packed.read_bytes() == code.weights.read_bytes()
    code.check(retrained(networks.cnn()))
    code.weights = code.packed.rename(tmp_path / "again.safetensors")
    code.check(retrained(networks.cnn()))


def test_options_are_repeated(tmp_path):
    model, options = networks.transformer(width=32), {"quantize": "w8", "io_type": "f16"}
    code, tuned = Code(tmp_path, model, **options), retrained(model)
    inputs = networks.tokens(2, 5)
    expected = onnxc.compile(tuned, weights="external", **options).run(inputs)
    assert_same_bits(code.load(tuned).run(inputs), expected)
    code.load(tuned, quantize="w8")
    code.refuses(tuned, "--quantize", code="E403", quantize="w4")


def test_another_calibration(tmp_path):
    model, inputs = networks.cnn(), random_inputs(networks.cnn(), BATCH)
    tuned = retrained(model, lambda array: array * np.float32(1.1) + np.float32(0.002))
    for name, each in {"old": model, "new": tuned}.items():
        onnxc.calibrate(each, [inputs], tmp_path / name)
    code = Code(tmp_path, model, quantize="int8", calibration=tmp_path / "old", cpu=None)
    expected = onnxc.compile(tuned, quantize="int8", calibration=tmp_path / "new").run(inputs)
    assert_close(code.load(tuned, calibration=tmp_path / "new").run(inputs), expected)
    code.refuses(tuned, "--calibration", code="E403")


@pytest.mark.parametrize("options", [{"target": "aarch64-linux-gnu"}, {"gpu": "sm_80"}], ids=str)
@pytest.mark.parametrize("output", ["net.o", "net.c"])
def test_other_machines(options, output, tmp_path):
    """The data are those that the new model's own compile writes."""
    model = layers(normal(4), normal(4), normal(4), normal(1))
    tuned = retrained(model)
    onnxc.build(model, tmp_path / output, weights="external", **options)
    onnxc.pack(tuned, tmp_path / "tuned", like=tmp_path / "net.safetensors")
    onnxc.build(tuned, tmp_path / output, weights="external", **options)
    packed, own = (split_file(tmp_path / name) for name in ("tuned", "net.safetensors"))
    assert packed[1] == own[1] and packed[0]["build"] != own[0]["build"]


def split_file(path):
    data = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", data)[0]
    return json.loads(data[8:end])["__metadata__"], data[end:]


# What is concluded from values


def layers(gain, bias, other, last, factor=0.0371):
    return parse(
        """(float[3,4] x) => (float[3,1] y) {
            [scale] a = Mul(x, gain)  [shift] b = Add(a, bias)  [bend] c = Tanh(b)
            [again] d = Add(c, other)  [damp] e = Mul(d, factor)  [head] y = Gemm(e, w, last) }""",
        **{"gain": gain, "bias": bias, "other": other, "last": last, "factor": factor},
        w=np.arange(4, dtype=np.float32).reshape(4, 1),
    )


def test_splats_and_equal_constants_may_come_and_go(tmp_path):
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)
    untrained = layers(ones, zeros, zeros, zeros[:1])
    trained = layers(normal(4), normal(4), normal(4), normal(1), factor=0.77)
    Code(tmp_path, untrained).check(trained)
    Code(tmp_path, trained).check(untrained)


def test_biases_that_an_exporter_has_merged(tmp_path):
    text = """(float[3,4] x) => (float[3,4] y) {{
        {} a = Add(x, bias)  b = Tanh(a)  y = Add(b, other) }}"""
    merged = parse(text.format("other = Identity(bias)"), bias=np.zeros(4, np.float32))
    Code(tmp_path, merged).check(parse(text.format(""), bias=normal(4), other=normal(4)))


@pytest.mark.parametrize("factor", [1.0, 0.5])
def test_a_round_number_is_built_in(factor, tmp_path):
    weights = [normal(4), normal(4), normal(4), normal(1)]
    Code(tmp_path, layers(*weights, factor)).refuses(layers(*weights, 0.25), "node '", "built in")


def test_a_power_that_was_spelled_out(tmp_path):
    def power(exponent):
        return parse("(float[5] x) => (float[5] y) { [power] y = Pow(x, e) }", e=[exponent])

    Code(tmp_path, power(2.0)).refuses(power(3.0), "'power'")


@pytest.mark.parametrize("size", [8, 128])
def test_equal_matrices(size, tmp_path):
    """Large ones are stored once, and so must stay equal."""

    def products(first, second):
        return parse(
            f"""(float[2,{size}] x) => (float[2,{size}] y) {{
                [one] a = MatMul(x, first)  b = Tanh(a)  [two] y = MatMul(b, second) }}""",
            first=first / size,
            second=second / size,
        )

    a, b = normal(size, size), normal(size, size)
    Code(tmp_path, products(a, b)).check(products(b, b))
    code = Code(tmp_path, products(a, a))
    code.check(products(b, b))
    if size == 8:
        code.check(products(a, b))
    else:
        code.refuses(products(a, b), "'two'", "from one place")


def convolution(filters):
    text = "(float[1,32,18,18] x) => (float[1,32,16,16] y) { [conv] y = Conv(x, w) }"
    return parse(text, w=filters)


def test_winograd(tmp_path):
    dense = normal(32, 32, 3, 3)
    sparse, infinite = dense * (np.arange(32) != 5)[:, None, None], dense.copy()
    infinite[0, 0, 0, 0] = np.inf
    sparse[0] = dense[0]
    code = Code(tmp_path, convolution(dense))
    assert code.weights.stat().st_size > 2 * dense.nbytes
    # The check of each patch weighs the channels by these filters, and not by the old ones.
    faint = normal(32, 32, 3, 3) * np.float32(10.0 ** -(np.arange(32) % 7))[:, None, None]
    code.check(convolution(faint))
    for unsuited in (sparse, np.round(dense), infinite):
        code.refuses(convolution(unsuited), "'conv'", "Winograd")
    Code(tmp_path, convolution(sparse)).check(convolution(dense))
    Code(tmp_path, convolution(dense), no_winograd=True).check(convolution(sparse))


def test_saturation(tmp_path):
    def product(weights):
        text = "(uint8[5,64] x) => (int32[5,32] y) { [product] y = MatMulInteger(x, w) }"
        return parse(text, w=weights.astype(np.int8))

    small, large = RNG.integers(-60, 60, (2, 64, 32)), RNG.integers(-128, 128, (64, 32))
    x = RNG.integers(200, 256, (5, 64)).astype(np.uint8)
    code = Code(tmp_path, product(small[0]), cpu="x86-64-v3")
    assert_same_bits(code.load(product(small[1])).run({"x": x}), [np.int32(x @ small[1])])
    code.refuses(product(large), "'product'", "saturate")
    few = small[0].copy()
    few[:2, 0] = 127
    for old, new in [(large, small[0]), (few, large)]:
        model = Code(tmp_path, product(old), cpu="x86-64-v3").load(product(new))
        assert_same_bits(model.run({"x": x}), [np.int32(x @ new)])


# Structure


def small(activation="LeakyRelu<alpha=0.1>", width=4, left="a", axis=1, name="x", batch="n"):
    return parse(
        f"""(float[{batch},3] {name}) => (float[?,?] y) {{
            [layer] a = MatMul({name}, w)  [bend] b = {activation}(a)
            [join] c = Add({left}, b)  [total] y = ReduceSum(c, axes) }}""",
        w=normal(3, width),
        axes=[axis],
    )


def test_another_structure(tmp_path):
    code = Code(tmp_path, small())
    code.refuses(small(activation="Sigmoid"), "'bend' (Sigmoid)", "LeakyRelu")
    code.refuses(small(activation="LeakyRelu<alpha=0.2>"), "'bend'", "attributes")
    code.refuses(small(width=5), "'layer'", "shape")
    code.refuses(small(left="b"), "'join'")
    code.refuses(small(axis=0), "'total'")
    code.refuses(small(name="z"), "input 'z'", "input 'x'")
    code.refuses(small(batch=2), "float[2, 3]", "float[n, 3]")
    longer = small()
    longer.graph.node[-1].output[0] = "sum"
    longer.graph.node.append(onnx.helper.make_node("Neg", ["sum"], ["y"], "extra"))
    code.refuses(longer, "'extra'")
    Code(tmp_path, longer).refuses(small(), "'total'", "Neg")


def test_names_and_metadata_may_differ(tmp_path):
    code, renamed = Code(tmp_path, small()), small()
    for node in renamed.graph.node:
        node.name += "_tuned"
    onnx.helper.set_model_props(renamed, {"classes": "cat dog"})
    with pytest.warns(onnxc.CompileWarning, match="W140"):
        code.check(renamed, random_inputs(renamed, {"n": 2}))


# Files


def test_a_packed_file_is_for_one_build(tmp_path):
    graph = Graph()
    graph.output(graph.MatMul(graph.input([2, 8]), graph.weight([8, 8])))
    tuned = retrained(graph.model())
    code = Code(tmp_path, graph.model())
    code.check(tuned)
    damaged = bytearray(code.packed.read_bytes())
    damaged[-1] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    with pytest.raises(onnxc.LoadError, match="damaged"):
        onnxc.load(code.library, weights=tmp_path / "damaged")

    Code(tmp_path, tuned)
    with pytest.raises(onnxc.RunError) as caught:
        onnxc.load(code.library, weights=code.packed).run(random_inputs(tuned))
    assert caught.value.status == WRONG_WEIGHTS


def test_files_that_cannot_be_packed_for(tmp_path):
    code = Code(tmp_path, small())
    good = code.weights.read_bytes()
    onnxc.build(small(), tmp_path / "plain.ptx")  # Its weights have no recipe, like 0.4.0's.
    cases = [
        ((tmp_path / "plain.safetensors").read_bytes(), "E109"),
        (good[:-8], "E103"),
        (good[:300], "E103"),
        (good.replace(b"portable = false", b"portable = true "), "E103"),
        (b"\xff" * 8 + good[8:], "E103"),
        (struct.pack("<Q", 8) + b"{}      ", "E403"),
        (b"", "E403"),
    ]
    for contents, expected in cases:
        code.weights.write_bytes(contents)
        code.refuses(small(), "net.safetensors", code=expected)
    code.weights.unlink()
    code.refuses(small(), code="E101")


def test_command_line(tmp_path):
    Code(tmp_path, small())
    onnx.save(small(), tmp_path / "tuned.onnx")

    def error(arguments, status):
        return run_onnxc("pack", *arguments.split(), cwd=tmp_path, status=status).stderr

    assert error("tuned.onnx --like net.safetensors -o tuned.safetensors", 0) == ""
    assert "E108" in error("tuned.onnx --like net.safetensors -o net.safetensors", 1)
    assert "--like" in error("tuned.onnx -o tuned.safetensors", 2)
    assert "no output" in error("tuned.onnx --like net.safetensors", 2)
    assert "ONNX file" in error("net.so --like net.safetensors -o out", 2)
