"""`onnxc inspect`."""

import json
import re
import shutil
from xml.etree import ElementTree

import onnx
import pytest

from harness import Graph, parse, run_onnxc


@pytest.fixture
def path(tmp_path):
    graph = Graph()
    y = graph.Conv(graph.input(["batch", 3, 8, 8], name="image"), graph.weight([16, 3, 3, 3]))
    graph.output(graph.MatMul(graph.Flatten(graph.Relu(y)), graph.weight([576, 10])))
    model = graph.model()
    model.graph.node[1].name = 'say "hi" \\N & <b>\n'
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def facts(*arguments, **options):
    return json.loads(run_onnxc("inspect", *arguments, "--json", **options).stdout)


def test_text(path):
    text = re.sub(" +", " ", run_onnxc("inspect", path, "--dim", "batch=2").stdout)
    for line in ["Opsets ai.onnx 21", "Parameters 6.2 k, in 24.8 kB", "Arithmetic 85.2 kFLOP"]:
        assert line in text
    assert "Inputs\n image float[2, 3, 8, 8]\n" in text and " Conv 1\n" in text


def test_text_has_numbers_for_dynamic_extents(path):
    assert "42.6 kFLOP at batch=1\n" in run_onnxc("inspect", path).stdout
    assert "85.2 kFLOP at batch=2\n" in run_onnxc("inspect", path, "--dim=batch=1..2").stdout


def test_json(path):
    found = facts(path)
    assert found["inputs"] == [{"name": "image", "type": "float", "shape": ["batch", 3, 8, 8]}]
    assert found["operators"] == {"Conv": 1, "Relu": 1, "Flatten": 1, "MatMul": 1}
    assert found["parameters"] == 16 * 27 + 5760
    assert [node["flops"] for node in found["nodes"]] == ["31104*batch", 0, 0, "11520*batch"]
    ends = [(edge["from"], edge["to"]) for edge in found["edges"]]
    assert ends == [(None, 0), (None, 0), (0, 1), (1, 2), (2, 3), (None, 3), (3, None)]
    assert found["edges"][2]["shape"] == ["batch", 16, 6, 6]
    conv, relu = (node["name"] for node in found["nodes"][:2])
    assert any({conv, relu} <= set(kernel) for kernel in found["kernels"])
    assert len(facts(path, "--outputs", "Relu_1")["nodes"]) == 2


def test_workspace_is_the_headers(path):
    options = ("--dim", "batch=2", "--cpu", "native")
    run_onnxc(path, "-o", path.with_suffix(".o"), *options)
    stated = re.search(r"MODEL_WORKSPACE_BYTES\D+(\d+)", path.with_suffix(".h").read_text())
    assert facts(path, *options)["workspace_bytes"] == int(stated[1])


def test_each_step_of_a_recurrence_counts(tmp_path):
    graph = Graph()
    weights = graph.weight([1, 8, 3]), graph.weight([1, 8, 8])
    graph.output(graph.RNN(graph.input([10, 1, 3]), *weights, hidden_size=8))
    onnx.save(graph.model(), tmp_path / "rnn.onnx")
    assert facts(tmp_path / "rnn.onnx")["flops"] == 2 * 10 * 8 * (3 + 8)


def test_subgraphs(tmp_path):
    model = parse("""(bool c, float[2] x) => (float[2] y) {
      a = Exp(x)
      y = If(c) <then_branch = p () => (t) { t = Neg(a) }, else_branch = q () => (t) { t = Sin(a) }>
    }""")
    onnx.save(model, tmp_path / "if.onnx")
    found = facts(tmp_path / "if.onnx")
    assert [node["parent"] for node in found["nodes"]] == [None, None, 1, 1]
    assert [edge["to"] for edge in found["edges"] if edge["from"] == 0] == [2, 3]
    run_onnxc("inspect", "if.onnx", "-o", "if.dot", cwd=tmp_path)
    assert "subgraph cluster" in (tmp_path / "if.dot").read_text()


def test_a_model_that_does_not_compile(tmp_path):
    onnx.save(parse("(float[2] x) => (float[2] y) { y = my.Op(x) }"), tmp_path / "bad.onnx")
    found = facts(tmp_path / "bad.onnx", status=1)
    assert found["operators"] == {"my.Op": 1} and found["flops"] is None


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_picture(path):
    picture = path.with_suffix(".svg")
    run_onnxc("inspect", path, "-o", picture, "--gpu", "sm_80", "--precision", "f16")
    texts = [" ".join(text.split()) for text in ElementTree.parse(picture).getroot().itertext()]
    assert 'Relu say "hi" \\N & <b>\\x0a' in texts
    assert any("of float16" in text for text in texts)


def test_picture_without_graphviz(path):
    done = run_onnxc(
        "inspect", path, "-o", path.with_suffix(".svg"), env={"PATH": "/none"}, status=1
    )
    assert "Graphviz" in done.stderr
    run_onnxc("inspect", path, "-o", path.with_suffix(".dot"), env={"PATH": "/none"})
    assert "conv of float, channels last" in path.with_suffix(".dot").read_text()
