"""Operators mean what they meant at the model's opset."""

import numpy as np
import pytest

from harness import check, onnxruntime, parse

X = "float[N,4,3,5] x"
RNG = np.random.default_rng(0)
CONSTANTS = {
    "c4": RNG.uniform(0.5, 2, 4).astype(np.float32),
    "c43": RNG.uniform(0.5, 2, (4, 3)).astype(np.float32),
    "c435": RNG.uniform(0.5, 2, (4, 3, 5)).astype(np.float32),
    "c2": np.float32([0.5, 3]),
    "up": np.float32([1, 1, 2, 1.5]),
    "mixed": np.float32([1, 1, 2.5, 0.6]),
    "nothing": np.float32([]),
    "sizes": np.int64([2, 4, 5, 3]),
    "last": np.int64([-1]),
    "one": np.float32(1),
    "two": np.float32(2),
}


def model_of(body, opset):
    used = {name: value for name, value in CONSTANTS.items() if name in body}
    return parse(f"({X}) => (float[] y) {{ {body} }}", opset, **used)


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Clip<min = -0.5>(x)"),
        (7, "y = Clip<max = 0.5>(x)"),
        (7, "y = Dropout<ratio = 0.3>(x)"),
        (7, "y = Pad<pads = [0,0,1,2,0,1,0,1], value = 1.5>(x)"),
        (7, 'y = Pad<pads = [0,0,1,2,0,0,0,1], mode = "reflect">(x)'),
        (7, "y = Slice<starts = [1, -3], ends = [9, -1], axes = [1, 3]>(x)"),
        (7, "a, y = Split<axis = 1>(x)"),
        (7, "a, y = Split<axis = 3, split = [2, 3]>(x)"),
        (7, "y, i = TopK<k = 2>(x)"),
        (7, "a = Unsqueeze<axes = [0, 3]>(x)  y = Squeeze<axes = [3]>(a)"),
        (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)"),
        (7, "y = BatchNormalization<spatial = 0>(x, c435, c435, c435, c435)"),
        (7, "y = MeanVarianceNormalization<across_channels = 1>(x)"),
        (7, "y = MeanVarianceNormalization<normalize_variance = 0>(x)"),
        (7, "y = ImageScaler<scale = 2.0, bias = [1.0, 2.0, 3.0, 4.0]>(x)"),
        (7, "y = Affine<alpha = 2.0, beta = 1.0>(x)"),
        (7, "y = ScaledTanh<alpha = 2.0, beta = 0.5>(x)"),
        (7, "y = ParametricSoftplus<alpha = 2.0, beta = 0.5>(x)"),
        (9, "y = BatchNormalization(x, c4, c4, c4, c4)"),
        (9, "y = Upsample(x, up)"),
        (9, 'y = Upsample<mode = "linear">(x, up)'),
        (
            9,
            "i = ArgMax<axis = 1>(x)  u = ReduceMin<axes = [1]>(x)  y = Scatter<axis = 1>(x, i, u)",
        ),
        (10, "y = Resize(x, mixed)"),
        (10, 'y = Resize<mode = "linear">(x, mixed)'),
        (11, "y = Resize(x, nothing, nothing, sizes)"),
        (11, 'y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, nothing, up)'),
        (11, "y = Softmax(x)"),
        (11, "y = Softmax<axis = 0>(x)"),
        (11, "y = LogSoftmax<axis = -2>(x)"),
        (11, "y = Hardmax<axis = 3>(x)"),
        (11, "y = ReduceSum<axes = [1, -1], keepdims = 0>(x)"),
        (13, "y = ReduceL2<axes = [2]>(x)"),
        (13, "y = ReduceMean(x)"),
        (
            16,
            "g = Tanh(x)  a, b = Split<axis = 1>(g)  t = Transpose<perm = [0,2,3,1]>(a)"
            '  y = GridSample<mode = "bicubic">(x, t)',
        ),
        (17, "n = Size(x)  y = HammingWindow(n)"),
        (17, "r = Unsqueeze(x, last)  y = DFT(r)"),
    ],
)
def test_against_onnxruntime(opset, body):
    check(model_of(body, opset), dims=[{"N": 2}])


@pytest.mark.parametrize(
    ("opset", "body", "definition"),
    [
        (6, "y = Add<broadcast = 1, axis = 1>(x, c43)", lambda x, c43, **_: x + c43[:, :, None]),
        (6, "y = Mul<broadcast = 1>(x, c435)", lambda x, c435, **_: x * c435),
        (6, "y = PRelu(x, c4)", lambda x, c4, **_: np.where(x > 0, x, x * c4[:, None, None])),
        (1, "y = Concat(x, x)", lambda x, **_: np.concatenate([x, x], 1)),
        (1, "y = Reshape<shape = [0, -1]>(x)", lambda x, **_: x.reshape(len(x), -1)),
        (1, "y = Tile(x, two, one)", lambda x, **_: np.tile(x, (1, 2, 1, 1))),
        (1, "y = Relu<consumed_inputs = [0]>(x)", lambda x, **_: np.maximum(x, 0)),
        (1, 'i = Cast<to = "INT32">(x)  y = Cast<to = "FLOAT">(i)', lambda x, **_: np.trunc(x)),
        (
            1,
            "y = Pad<paddings = [0,0,0,1,0,0,0,0]>(x)",
            lambda x, **_: np.pad(x, [(0, 0)] * 3 + [(1, 0)]),
        ),
        (
            1,
            "y = Upsample<height_scale = 2.0, width_scale = 1.0>(x)",
            lambda x, **_: x.repeat(2, 2),
        ),
        (1, "y = GlobalLpPool<p = 1.0>(x)", lambda x, **_: abs(x).sum((2, 3), keepdims=True)),
        (18, "y = ReduceMax<axes = [1]>(x)", lambda x, **_: x.max(1, keepdims=True)),
        (13, "y = LeakyRelu<alpha = 2>(x)", lambda x, **_: np.where(x > 0, x, 2 * x)),
    ],
)
def test_against_the_specification(opset, body, definition):
    """These forms are ones that ONNX Runtime refuses."""
    oracle = lambda _: lambda inputs: [definition(**inputs, **CONSTANTS)]  # noqa: E731
    check(model_of(body, opset), dims=[{"N": 2}], oracle=oracle)


def test_group_normalization_had_a_scale_for_each_group():
    signature = f"({X}) => (float[] y) {{ y = GroupNormalization<num_groups = 2>(x, s, s) }}"
    new = parse(signature, 21, s=[0.5, 0.5, 3.0, 3.0])
    check(parse(signature, 18, s=[0.5, 3.0]), dims=[{"N": 2}], oracle=lambda _: onnxruntime(new))


def test_roi_align_had_no_half_pixel_shift():
    model = parse(
        "(float[1,2,8,8] x) => (float[] y) { y = RoiAlign<output_height = 2>(x, rois, batch) }",
        10,
        rois=[[1.0, 1.5, 6.0, 5.0]],
        batch=[0],
    )
    check(model)


def test_one_hot_had_no_negative_indices():
    model = parse("(int64[2] i) => (float[] y) { y = OneHot(i, n, v) }", 9, n=3, v=[0.0, 1.0])
    expected = np.float32([[0, 1, 0], [0, 0, 0]])
    check(model, {"i": np.int64([1, -1])}, oracle=lambda _: lambda _: [expected])


@pytest.mark.parametrize("lengths", ['""', "lengths"])
def test_scan_had_a_batch_axis(lengths):
    model = parse(
        f"""(float[2,3] start, float[2,4,3] x) => (float[2,3] end, float[2,4,3] y) {{
            end, y = Scan<num_scan_inputs = 1, directions = [1],
                body = step (float[3] sum, float[3] row) => (float[3] next, float[3] out) {{
                    next = Add(sum, row)  out = Neg(next) }}>({lengths}, start, x) }}""",
        8,
        lengths=[4, 2],
    )
    check(model)


def test_label_encoder_had_one_list():
    model = parse("""<ir_version: 7, opset_import: ["": 13, "ai.onnx.ml": 1]>
        g (string[3] x) => (int64[3] y) {
            y = ai.onnx.ml.LabelEncoder<classes_strings = ["a", "b"], default_int64 = 9>(x) }""")
    check(model, {"x": np.array(["b", "c", "a"], object)})


def test_unnamed_outputs_do_not_mean_training():
    body = "= BatchNormalization(x, c4, c4, c4, c4)"
    plain = model_of(f"y {body}", 9)
    check(model_of(f'y, "", "" {body}', 9), dims=[{"N": 2}], oracle=lambda _: onnxruntime(plain))


def test_softmax_of_empty_rows():
    check(parse("(float[N,0] x) => (float[] y) { y = Softmax(x) }", 11), dims=[{"N": 2}])
