"""What the header, Python and the commands say of extents that a model cannot take."""

import json
import re

import numpy as np
import onnx
import pytest

import onnxc
from harness import Graph, parse, run_onnxc


def unet(join, depth=4):
    graph = Graph()
    y, skips = graph.input(["batch", 2, "H", "W"], name="image"), []
    for _ in range(depth):
        skips.append(y)
        y = graph.MaxPool(y, kernel_shape=[2, 2], strides=[2, 2])
    for skip in reversed(skips):
        y = graph.Resize(y, None, np.float32([1, 1, 2, 2]))
        y = graph.Concat(y, skip, axis=1) if join == "concat" else graph.Add(y, skip)
    graph.output(y)
    return graph.model()


def decoder(layers=4):
    """Each cache has its own name for the one length, and a mask covers it and the new tokens."""
    graph = Graph()
    x, mask = graph.input(["seq", 4], name="x"), graph.input(["total"], name="mask")
    for layer in range(layers):
        keys, values = (
            graph.Concat(graph.input([f"{name}_len", 4], name=name), x, axis=0)
            for name in (f"k{layer}", f"v{layer}")
        )
        scores = graph.Add(graph.MatMul(x, graph.Transpose(keys)), mask)
        x = graph.MatMul(graph.Softmax(scores), values)
    graph.output(x)
    return graph.model()


def header_of(model, folder, **options):
    onnxc.build(model, folder / "net.so", cpu="native", O0=True, **options)
    return (folder / "net.h").read_text()


def rules_in(header):
    return re.findall(r"Required: (.*)\. \*/", header)


def zeros(**shapes):
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def refusal(model, **shapes):
    with pytest.raises(onnxc.InputError) as error:
        model.run(zeros(**shapes))
    return str(error.value)


@pytest.mark.parametrize("join", ["concat", "add"])
def test_unet(tmp_path, join):
    rules = [
        f"axis {axis} of input 'image' ({name}) must be a multiple of 16"
        for axis, name in [(2, "H"), (3, "W")]
    ]
    assert rules_in(header_of(unet(join), tmp_path)) == rules
    text = refusal(onnxc.load(tmp_path / "net.so"), image=(1, 2, 32, 40))
    assert text == f"the model cannot take W=40: {rules[1]}"
    np.savez(tmp_path / "x.npz", **zeros(image=(1, 2, 50, 32)))
    text = run_onnxc("run", tmp_path / "net.so", tmp_path / "x.npz", status=1).stderr
    assert f"H=50: {rules[0]}" in text


def test_strides_that_round_up_and_a_computed_extent(tmp_path):
    model = parse(
        """(float[1,1,n] x, float[batch,h,w] z) => (float[] y, float[] rows) {
        pooled = MaxPool<kernel_shape=[1], strides=[8]>(x)
        halved = MaxPool<kernel_shape=[1], strides=[2]>(x)
        grown = Resize(pooled, "", scales)
        y = Concat<axis=1>(halved, grown)
        width = Shape<start=2>(z)  split = Concat<axis=0>(front, width)  rows = Reshape(z, split)
        }""",
        scales=[1.0, 1.0, 4.0],
        front=[0, -1, 4],
    )
    assert rules_in(header_of(model, tmp_path)) == [
        "axis 2 of input 'x' (n) must be a multiple of 8, or up to 1 less",
        "axis 1 of input 'z' (h) must be a multiple of 4",
    ]


def test_decoder(tmp_path):
    header = header_of(decoder(), tmp_path)
    assert len(rules_in(header)) == 8 and header.count("--shape") == 1
    assert max(map(len, header.splitlines())) < 180

    model = onnxc.load(tmp_path / "net.so")
    fitting = {"x": (2, 4), "mask": (5,)} | {info.name: (3, 4) for info in model.inputs[2:]}
    model.run(zeros(**fitting))
    text = refusal(model, **fitting | {"v2": (4, 4)})
    assert "k0_len=3, v2_len=4: axis 0 of input 'v2' (v2_len) must equal" in text
    assert "--shape" in text
    text = refusal(model, **fitting | {"mask": (4,)})
    assert "axis 0 of input 'mask' (total) must equal, or broadcast with, k0_len + seq" in text

    onnx.save(decoder(), tmp_path / "net.onnx")
    text = run_onnxc("doctor", tmp_path / "net.onnx", "-O0", "--cpu=native").stdout
    assert "[N110]: input 'k0': 8 extents must agree: k0_len, v0_len" in text
    assert "[N111]: input 'mask': axis 0 of input 'mask' (total) must equal" in text

    shapes = {info.name: ("past", 4) for info in model.inputs[2:]}
    assert len(rules_in(header_of(decoder(), tmp_path, shape=shapes))) == 1


def test_kinds_of_rules(tmp_path):
    model = parse(
        """(float[a] even, float[1,1,b] odd, float[1,1,c] audio, float[d] text, float[h,w] image,
            float[past] cache, float[seq] new, float[n] twice)
            => (float[] y1, float[] y2, float[] y3, float[] y4, float[] y5, float[] y6,
                float[] y7) {
        y1 = Reshape(even, pairs)

        pooled = MaxPool<kernel_shape=[5], strides=[4]>(odd)
        grown = ConvTranspose<strides=[4]>(pooled, taps)
        y2 = Concat<axis=1>(odd, grown)

        frames = MaxPool<kernel_shape=[160], strides=[160]>(audio)
        y3 = Add(frames, table)

        length = Shape(text)  places = Slice(table, zero, length)  y4 = Add(text, places)

        sides = Shape(image)  tiles = Div(sides, eight)
        split = Concat<axis=0>(tiles, eight, eight)  y5 = Reshape(image, split)

        start = Shape(cache)  more = Shape(new)  end = Add(start, more)
        next = Slice(table, start, end)  y6 = Add(new, next)

        joined = Concat<axis=0>(twice, twice)  y7 = MatMul(joined, twice) }""",
        pairs=[-1, 2],
        taps=np.ones((1, 1, 5), np.float32),
        table=np.ones(3000, np.float32),
        zero=[0],
        eight=[8],
    )
    header = header_of(model, tmp_path)
    assert rules_in(header) == [
        "axis 0 of input 'even' (a) must be a multiple of 2",
        "axis 2 of input 'odd' (b) must be 1 more than a multiple of 4",
        "axis 2 of input 'audio' (c) must be from 480000 to 480159",
        "axis 0 of input 'text' (d) must be at most 3000",
        "axis 0 of input 'image' (h) must be a multiple of 8",
        "axis 1 of input 'image' (w) must be a multiple of 8",
        "past + seq must be at most 3000, "
        "where past is axis 0 of input 'cache' and seq is axis 0 of input 'new'",
        "axis 0 of input 'twice' (n) must be 0",
    ]
    assert "give them two names with --shape" in header


def test_one_name_for_two_sizes():
    model = parse("(float[n] a, float[n] b) => (float[?] y) { y = Concat<axis=0>(a, b) }")
    text = refusal(onnxc.compile(model), a=2, b=3)
    assert "its axis 0 (n) must be 2, as axis 0 of input 'a' has the same name" in text
    assert "--shape" in text
    split = onnxc.compile(model, shape={"b": ("m",), "a": ("n",)})
    assert split.run(zeros(a=2, b=3))[0].shape == (5,)


def test_no_symbol_of_the_compiler_and_no_long_formula(tmp_path):
    path = tmp_path / "net.onnx"
    found = parse("(float[n] x) => (int64[7] y) { y = NonZero(x) }")
    onnx.save(found, path)
    assert "int64[1, ?]" in run_onnxc("inspect", path).stdout
    assert json.loads(run_onnxc("inspect", path, "--json").stdout)["outputs"][0]["shape"] == [
        1,
        "?",
    ]
    assert "works out as int64[1, ?]" in run_onnxc("doctor", path).stdout

    graph = Graph()
    graph.output(graph.Sum(*(graph.input([f"n{i}"]) for i in range(9))))
    onnx.save(graph.model(), path)
    assert "float[f(n0, n1, n2, ...)]" in run_onnxc("inspect", path).stdout
