"""`-o model.onnx`: ONNX's checker passes the result, and ONNX Runtime runs it."""

import numpy as np
import onnx
import pytest

from harness import (
    Graph,
    assert_close,
    networks,
    onnxruntime,
    parse,
    random_inputs,
    reference,
    run_onnxc,
)
from harness.export import check_export, export, operators
from harness.replay import sample
from harness.traps import TRAPS, unpack_trap

NEWEST = onnx.defs.onnx_opset_version()
NEWEST_IN_ONNXRUNTIME = 28


def opset_of(model):
    return next(entry.version for entry in model.opset_import if entry.domain == "")


def shape_of(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.mark.parametrize("opset", [13, None, NEWEST_IN_ONNXRUNTIME])
def test_networks(opset):
    options = {"opset": opset} if opset else {}
    cnn = networks.cnn()
    exported = check_export(cnn, dims=[{"batch": 2}], **options)
    assert opset_of(exported) == (opset or opset_of(cnn))
    check_export(networks.transformer(), networks.tokens(1, 5), networks.tokens(2, 9), **options)


def test_newest_opset():
    model = networks.transformer(width=16)
    inputs = networks.tokens(2, 5)
    assert_close(reference(export(model, opset=NEWEST))(inputs), onnxruntime(model)(inputs))


# These rely on ONNX Runtime's reading, and must come out as any consumer reads them.
LENIENT = ("loop_counter_", "loop_sum_", "squeeze_with_empty_", "unbind_")
EXPORTED = {*sample(TRAPS, 12, seed=0), *(t for t in TRAPS if t.stem.startswith(LENIENT))}


@pytest.mark.parametrize("trap", sorted(EXPORTED), ids=lambda path: path.stem)
def test_trap(trap, tmp_path):
    path, data_sets = unpack_trap(trap, tmp_path)
    run = onnxruntime(export(path))
    for inputs, outputs in data_sets:
        assert_close(run(inputs), outputs, atol=5e-6)


def test_batch_norm_folds_and_the_window_is_written_out():
    graph = Graph()
    y = graph.Conv(graph.input(["N", 3, 6, 6]), graph.weight([4, 3, 3, 3]))
    y = graph.BatchNormalization(y, *(graph.weight([4]) for _ in range(3)), [1.0, 2, 3, 4])
    graph.output(graph.Add(graph.Mul(y, graph.weight([4, 1, 1])), graph.weight([1, 4, 1, 1])))
    (conv,) = check_export(graph.model(), dims=[{"N": 2}]).graph.node
    assert {"kernel_shape", "strides", "pads", "dilations"} <= {a.name for a in conv.attribute}


HEADS = """
(float[batch, seq, 8] x) => (float[batch, seq, 2, 4] y) {
  leading = Shape<end = 2>(x)
  target = Concat<axis = 0>(leading, heads)
  y = Reshape(x, target)
}"""


def test_shapes_fold_and_extents_stay_dynamic():
    model = parse(HEADS, heads=[2, 4])
    model.metadata_props.add(key="labels", value="cat,dog")
    exported = check_export(model, dims=[{"batch": 1, "seq": 3}, {"batch": 2, "seq": 0}])
    assert operators(exported) == ["Reshape"]
    assert shape_of(exported.graph.output[0]) == ["batch", "seq", 2, 4]
    assert exported.metadata_props == model.metadata_props
    assert shape_of(export(model, dim={"batch": 5}).graph.output[0]) == [5, "seq", 2, 4]


def test_a_known_branch_is_inlined():
    model = parse(
        """(float[N] x) => (float[N] y) {
          size = Size(x)
          many = Greater(size, four)
          y = If(many) <then_branch = a () => (t) { t = Neg(x) },
                        else_branch = b () => (e) { half = Reciprocal(two) e = Mul(x, half) }>
        }""",
        four=4,
        two=2.0,
    )
    assert "If" in operators(check_export(model, dims=[{"N": 2}, {"N": 9}]))
    assert operators(check_export(model, dims=[{"N": 2}], dim={"N": 2})) == ["Mul"]
    assert operators(check_export(model, dims=[{"N": 9}], dim={"N": (5, 99)})) == ["Neg"]


def test_shapes_can_be_inferred_in_a_loop():
    model = parse(
        """(float[1, 1, 3] x, int64 n) => (float[N, 1, 1, 5] y, float[N] sums) {
          y, sums = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[1, 1, 5] r, float s)
                                <int64[1] axes = {0}, int64[2] ones = {1, 1}, int64 two = {2}> {
            d = Identity(c)
            length = Add(i, two)
            last = Unsqueeze(length, axes)
            sizes = Concat<axis = 0>(ones, last)
            resized = Resize(x, "", "", sizes)
            s = ReduceSum<keepdims = 0>(resized)
            r = Mul(s, row)
          }>
        }""",
        row=np.ones([1, 1, 5], np.float32),
    )
    check_export(model, *({"x": np.float32([[[1, 2, 4]]]), "n": np.array(n)} for n in (0, 3)))


def test_a_layer_does_not_move_into_a_loop():
    model = parse(
        """(float[2, 2] x, int64 n) => (float[N, 2, 2] y) {
          product = MatMul(x, w)
          y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[2, 2] s) {
            d = Identity(c)  s = Add(product, w)
          }>
        }""",
        w=[[1.0, 2], [3, 4]],
    )
    assert operators(export(model)) == ["MatMul", "Loop"]


def test_a_guess_at_a_rank_is_not_written_down():
    model = parse(
        """(float[N, 2] x) => (int64[R] shape, int64[1] rank) {
          squeezed = Squeeze(x)
          row = Gather<axis = 1>(squeezed, zero)
          shape = Shape(squeezed)
          rank = Shape(shape)
        }""",
        zero=0,
    )
    model.graph.output.append(onnx.helper.make_tensor_value_info("row", 1, ["N"]))
    assert operators(check_export(model, dims=[{"N": 3}])).count("Shape") == 2


def test_what_opset_13_lacks_is_spelled_out():
    graph = Graph(opset=23)
    x, scale = graph.input(["N", 5, 7]), graph.weight([7])
    graph.output(graph.Mish(x), graph.HardSwish(x), graph.Trilu(x, 1, upper=0))
    graph.output(graph.Gelu(x), graph.Gelu(x, approximate="tanh"), graph.Shape(x, start=-3, end=1))
    graph.output(*graph.LayerNormalization(x, scale, graph.weight([7]), outputs=3))
    graph.output(graph.RMSNormalization(x, scale), graph.ReduceMax(x, [1], keepdims=0))
    graph.output(*graph.Split(x, axis=2, num_outputs=2, outputs=2))
    graph.output(graph.Pad(x, [1, 2], None, [-1]), graph.Resize(x, None, [2.0], axes=[2]))
    graph.output(graph.GroupNormalization(x, graph.weight([5]), graph.weight([5]), num_groups=5))
    graph.output(graph.MaxPool(x, kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1))
    check_export(graph.model(), dims=[{"N": 2}], opset=13)


def test_what_is_spelled_out_becomes_one_node_where_the_opset_has_it():
    graph = Graph(opset=13)
    x = graph.input(["N", 8])
    centred = graph.Sub(x, graph.ReduceMean(x, axes=[-1]))
    variance = graph.ReduceMean(graph.Pow(centred, 2.0), axes=[-1])
    y = graph.Div(centred, graph.Sqrt(graph.Add(variance, 1e-5)))
    y = graph.Add(graph.Mul(y, graph.weight([8])), graph.weight([8]))
    y = graph.Add(graph.MatMul(y, graph.weight([8, 3])), graph.weight([3]))
    graph.output(graph.Mul(graph.Mul(y, graph.Add(graph.Erf(graph.Div(y, 2**0.5)), 1.0)), 0.5))
    exported = check_export(graph.model(), dims=[{"N": 4}], opset=20)
    assert operators(exported) == ["LayerNormalization", "Gemm", "Gelu"]


def test_outputs_that_are_inputs_constants_or_each_other():
    model = parse(
        """(float[2] x) => (float[2] x, float[2] a, float[2] b, float[2] c, float[2] d) {
          a = Identity(x)  b = Neg(x)  c = Neg(x)  d = Neg(pair)
        }""",
        pair=[1.0, 2.0],
    )
    assert [value.name for value in check_export(model).graph.output] == list("xabcd")


def test_part_of_a_model():
    model = parse("(float[N] x) => (float[N] c) { a = Neg(x) b = Exp(a) c = Sin(b) }")
    graph = export(model, inputs=["a"], outputs=["b"]).graph
    assert [(n.input, n.op_type, n.output) for n in graph.node] == [(["a"], "Exp", ["b"])]


def test_half_precision():
    exported = check_export(networks.cnn(), dims=[{"batch": 2}], precision="f16", rtol=2e-2)
    large = [tensor for tensor in exported.graph.initializer if np.prod(tensor.dims) > 500]
    assert large and all(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in large)


@pytest.mark.parametrize("scheme", ["int8", "dynamic", "w8", "w4"])
def test_quantized_weights_stay_small(scheme, tmp_path):
    graph = Graph(opset=17)
    graph.output(graph.Relu(graph.MatMul(graph.input([4, 256]), graph.weight([256, 64], 256))))
    model, options = graph.model(), {"quantize": scheme}
    inputs = random_inputs(model)
    if scheme == "int8":
        onnx.save(model, tmp_path / "model.onnx")
        np.savez(tmp_path / "sample.npz", **inputs)
        run_onnxc("calibrate", "model.onnx", "sample.npz", "-o", "model.profile", cwd=tmp_path)
        options["calibration"] = tmp_path / "model.profile"
    exported = check_export(model, inputs, rtol=0.5 if scheme == "w4" else 0.08, **options)
    assert exported.ByteSize() < model.ByteSize() / (5 if scheme == "w4" else 3)
    assert opset_of(exported) == (21 if scheme == "w4" else 17)


def test_external_data(tmp_path):
    model = networks.cnn()
    onnx.save(model, tmp_path / "in.onnx")
    for _ in range(2):  # The second run replaces the first one's data.
        run_onnxc("in.onnx", "-o", "out.onnx", "--weights", "external", cwd=tmp_path)
    assert (tmp_path / "out.onnx").stat().st_size < (tmp_path / "out.onnx.data").stat().st_size
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    inputs = random_inputs(model, {"batch": 1})
    assert_close(onnxruntime(str(tmp_path / "out.onnx"))(inputs), onnxruntime(model)(inputs))


@pytest.mark.parametrize(
    ("node", "flags", "status", "message"),
    [
        ("BitwiseNot(x)", ["--opset", "13"], 1, "opset 13 lacks the operator; --opset 18 would do"),
        ("Relu(x)", ["--opset", "13"], 1, "lacks the type tensor(int32) for X; --opset 14"),
        ("Unknown(x)", [], 1, "the operator Unknown is not supported"),
        ("Neg(x)", ["--opset", "12"], 2, f"--opset takes 13 to {NEWEST}"),
        ("Neg(x)", ["--weights", "external", "--weights-file", "../w"], 1, "must be in its folder"),
        ("Neg(x)", ["-o", "in.onnx"], 1, "would overwrite the input"),
    ],
)
def test_refusals(node, flags, status, message, tmp_path):
    onnx.save(parse(f"(int32[2] x) => (int32[2] y) {{ y = {node} }}"), tmp_path / "in.onnx")
    done = run_onnxc("in.onnx", "-o", "out.onnx", *flags, cwd=tmp_path, status=status)
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.onnx"]
