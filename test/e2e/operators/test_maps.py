"""Map inputs, and the two operators that take them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxc
from harness import (
    assert_close,
    build_program,
    check,
    onnxruntime,
    parse,
    run_onnxc,
    run_program,
)

# skl2onnx gives a map's values the shape [1].
WORDS = parse("""(map(string, float[1]) x) => (float[1,3] y) {
    y = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b", "c"]>(x) }""")
VOCABULARIES = {
    "string": ('string_vocabulary=["größe", "", "b", "größe", "a"]', ["a", "größe", "other", ""]),
    "int64": ("int64_vocabulary=[7, -3, 0, 7, 1099511627776]", [1 << 40, 7, 8, -3]),
}
VALUES = {
    "float": [0.5, -2.0, 9.0, np.inf],
    "double": [0.1, -2.0, 9.0, 1e300],
    "int64": [1 << 60, -2, 9, 4],
    "string": ["déjà", "", "x", "vu"],
}


def vectorizers(pairs):
    """A model with an input and a DictVectorizer for each pair of types, and some feeds."""
    inputs = [f"map({key}, {value}) {key}_{value}" for key, value in pairs]
    outputs = [f"{value}[1,5] y_{key}_{value}" for key, value in pairs]
    nodes = [
        f"y_{key}_{value} = ai.onnx.ml.DictVectorizer<{VOCABULARIES[key][0]}>({key}_{value})"
        for key, value in pairs
    ]
    model = parse(f"({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {' '.join(nodes)} }}")
    feeds = [
        {
            f"{key}_{value}": dict(zip(VOCABULARIES[key][1][:count], VALUES[value], strict=False))
            for key, value in pairs
        }
        for count in (4, 1, 0)
    ]
    return model, feeds


@pytest.mark.parametrize("options", [{}, {"cc": "gcc -O1 -Wall -Wextra -Werror"}], ids=["o", "c"])
def test_dict_vectorizer(options):
    """The oracle is the definition, as ONNX Runtime's Python takes only some of these maps."""
    pairs = [("string", value) for value in ("float", "double", "int64")]
    pairs += [("int64", value) for value in ("float", "double", "string")]
    vocabularies = {"string": ["größe", "", "b", "größe", "a"], "int64": [7, -3, 0, 7, 1 << 40]}
    types = {"float": np.float32, "double": np.float64, "int64": np.int64, "string": object}

    def look_up(inputs):
        for (key, value), entries in zip(pairs, inputs.values(), strict=True):
            row = [entries.get(word, "" if value == "string" else 0) for word in vocabularies[key]]
            yield np.array([row], types[value])

    model, feeds = vectorizers(pairs)
    check(model, *feeds, oracle=lambda _: lambda inputs: list(look_up(inputs)), **options)


def test_dict_vectorizer_agrees_with_onnxruntime():
    model, feeds = vectorizers([("string", "float"), ("int64", "float")])
    check(model, *feeds[:2])


def cast_maps(value):
    forms = [
        (f"{to}_{form}", to, form)
        for to in ("float", "int64", "string")
        for form in ("DENSE", "SPARSE")
    ]
    outputs = ", ".join(f"{to}[1,?] {name}" for name, to, _ in forms)
    nodes = " ".join(
        f'{name} = ai.onnx.ml.CastMap<cast_to="TO_{to.upper()}", map_form="{form}", max_map=5>(x)'
        for name, to, form in forms
    )
    return parse(f"(map(int64, {value}) x) => ({outputs}) {{ {nodes} }}")


def test_cast_map_of_floats():
    entries = {9: 2.5, 0: -1.75, 3: 1e-7, 4: 123456.789, 1 << 35: 0.9999999, 5: -0.0}
    compiled = check(cast_maps("float"), {"x": entries}, {"x": {2: 1.0}})
    assert [y.shape for y in compiled.run([{}])] == [(1, 0), (1, 5)] * 3
    with pytest.raises(onnxc.RunError, match="out of range"):
        compiled.run([{-1: 1.0}])

    bits = np.random.default_rng(0).integers(0, 0x7F800000, 3000, np.uint32)
    values = [*bits.view(np.float32).tolist(), 0.5**7, 1.5 / 64, 2.0**40, 2.0**127, -np.inf, np.nan]
    texts = compiled.run([dict(enumerate(values))])[4]
    assert texts.tolist() == [[f"{value:f}" for value in values]]


def test_cast_map_of_strings():
    compiled = onnxc.compile(cast_maps("string"))
    expected = [
        np.float32([[-1.5, 12, 7]]),
        np.float32([[0, -1.5, 0, 12, 0]]),
        np.int64([[-1, 12, 7]]),
        np.int64([[0, -1, 0, 12, 0]]),
        np.array([["-1.5", "12", "7"]], object),
        np.array([["0.f", "-1.5", "0.f", "12", "0.f"]], object),
    ]
    assert_close(compiled.run([{8: "7", 3: "12", 1: "-1.5"}]), expected)


def test_python_values():
    model = onnxc.compile(WORDS)
    assert repr(model.inputs[0]) == "<'x': map from str to float32>"
    for entries in [{"b": 2}, {"b": np.float64(2)}, {b"b": np.float32([2])}]:
        assert model.run({"x": entries})[0].tolist() == [[0, 2, 0]]
    for wrong in [[{"a": 1}], {1: 1.0}, {"a": "Paris"}, {"a": [1, 2]}, {"a": None}]:
        with pytest.raises(onnxc.InputError, match="'x' .* pass a dict from str to float32"):
            model.run({"x": wrong})
    assert onnxc.verify(WORDS, {"x": {"c": 1.5}}) is None


def test_from_c(tmp_path):
    onnxc.build(WORDS, tmp_path / "net.o", cpu="native")
    assert "map from string to float" in (tmp_path / "net.h").read_text()
    # A header from a release without maps has the same guard.
    abi = (tmp_path / "net.h").read_text().partition("#ifndef ONNXC_ABI_H")
    (tmp_path / "old.h").write_text(abi[1] + abi[2].partition("/* Maps.")[0])
    source = Path(__file__).parents[1] / "programs/map.c"
    run_program(build_program(tmp_path, "-include", "old.h", source, "net.o"))


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(WORDS, "net.onnx")
    for name, entries in [("x", {"c": np.float32(3)}), ("wrong", {np.int64(1): np.float32(3)})]:
        Path(f"{name}.pb").write_bytes(numpy_helper.from_dict(entries).SerializeToString())
    assert "y: float[1, 3] = 0 0 3" in run_onnxc("run", "net.onnx", "x.pb").stdout
    refusal = run_onnxc("run", "net.onnx", "wrong.pb", status=1).stderr
    assert "the model takes a map from string to float" in refusal
    assert "map(string, float)" in run_onnxc("inspect", "net.onnx").stdout
    assert "'x' is a map" in run_onnxc("net.onnx", "-o", "n.o", "--gpu=sm_80", status=1).stderr
    run_onnxc("verify", "net.onnx")

    run_onnxc("net.onnx", "-o", "out.onnx")
    assert onnxruntime(onnx.load("out.onnx"))({"x": {"a": 4.0}})[0].tolist() == [[4, 0, 0]]
    run_onnxc("net.onnx", "-o", "saved.mlir", "--stop-after=import")
    assert "= 0 0 3" in run_onnxc("run", "saved.mlir", "x.pb").stdout
