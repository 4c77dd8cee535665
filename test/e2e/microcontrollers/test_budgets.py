"""--ram, --flash, linker sections, and what `inspect` says of memory."""

import json
import re

import numpy as np
import onnx
import pytest

import onnxc
from benchmarks.mcu.networks import Network, make_model
from harness import Graph, check, parse, run_onnxc, run_program
from harness.boards import check_same_bits

M4 = {"target": "thumbv7em-none-eabihf", "cpu": "cortex-m4"}


def network():
    """Its first images have 23 x 20 x 8 = 3680 bytes, and two of them are needed at once."""
    net = Network()
    x = net.conv(net.input([1, 23, 20, 3]), 8, [3, 3])
    x = net.add(x, net.conv(net.separable(x, 8), 8, [3, 3], relu=False))
    x = net.conv(x, 12, [3, 3], strides=[2, 2])
    return net.model(x := net.separable(x, 12, stride=2), net.classify(x, 3))


def stated(model, folder, **options):
    onnxc.build(model, folder / "net.o", **M4, **options)
    found = re.findall(r"NET_([A-Z]+)_BYTES (\d+)", (folder / "net.h").read_text())
    return {name: int(size) for name, size in found}


def test_results_overwrite_inputs_by_default(tmp_path):
    """Each of the keyword spotter's images has 8000 bytes."""
    assert stated(make_model("keywords"), tmp_path)["WORKSPACE"] < 13000


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_patches_meet_a_budget(core, tmp_path):
    assert check_same_bits(core, network(), tmp_path, ram=5500).stated["RAM"] <= 5500


def test_patches_of_floats_on_any_cpu(tmp_path):
    graph = Graph()
    x = graph.Conv(graph.input([2, 3, 61, 20]), graph.weight([16, 3, 5, 3], 45), pads=[4, 1, 0, 1])
    x = graph.AveragePool(graph.Relu(x), kernel_shape=[3, 3], pads=[1] * 4)
    x = graph.Conv(x, graph.weight([16, 1, 3, 3], 9), group=16, dilations=[2, 1], pads=[2] * 4)
    x = graph.MaxPool(graph.Mul(x, graph.weight([61, 1])), kernel_shape=[4, 4], strides=[4, 4])
    graph.output(graph.Conv(x, graph.weight([4, 16, 1, 1], 16)))
    check(graph.model(), ram="100K")
    onnxc.build(graph.model(), tmp_path / "net.o", ram="100K", cpu="native")
    assert int(re.search(r"WORKSPACE_BYTES (\d+)", (tmp_path / "net.h").read_text())[1]) <= 102400


def test_small_kernels_meet_a_budget(tmp_path):
    flash = stated(network(), tmp_path)["FLASH"] - 1500
    assert check_same_bits("cortex-m4", network(), tmp_path, flash=flash).stated["FLASH"] <= flash


@pytest.mark.parametrize(("memory", "output"), [("ram", "net.o"), ("flash", "net.c")])
def test_what_stands_in_the_way(memory, output, tmp_path):
    net = Network()
    model = net.model(net.dense(net.dense(net.input([1, 9], channels_last=False), 999), 30))
    with pytest.raises(onnxc.CompileError, match="E420") as refusal:
        onnxc.build(model, tmp_path / output, **M4, **{memory: "1k"})
    pattern = r"takes (\d+) bytes of \w+, (\d+) more than .* largest layer is 'gemm"
    needed, excess = map(int, re.search(pattern, str(refusal.value)).groups())
    assert needed - excess == 1024 and not list(tmp_path.iterdir())
    assert stated(model, tmp_path, **{memory: needed})[memory.upper()] == needed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({**M4, "ram": "1M"}, "E307.*no bound"),
        ({**M4, "workspace_section": ".sram"}, "E307.*has a bound"),
        ({"flash": "1M"}, "E403.*bare-metal"),
        ({"weights_section": ".qspi"}, "E403.*bare-metal"),
        ({"ram": "1M", "gpu": "sm_80"}, "E403.*not for --gpu"),
        ({**M4, "ram": "lots"}, "--ram"),
        ({**M4, "weights_section": 'a"b'}, "--weights-section"),
    ],
)
def test_refusals(options, message, tmp_path):
    model = parse("(float[n, 3] x) => (float[n, 3] y) { z = Softmax(x) y = Softmax<axis = 0>(z) }")
    with pytest.raises(onnxc.CompileError, match=message):
        onnxc.build(model, tmp_path / "net.o", **options)


@pytest.mark.parametrize("source", [None, "gcc"])
def test_sections(source, tmp_path):
    net = Network()
    model = net.model(net.dense(net.dense(net.input([1, 90], channels_last=False), 70), 3))
    sections = {"weights_section": ".weights", "workspace_section": ".workspace"}
    sizes = check_same_bits("cortex-m4", model, tmp_path, source=source, **sections).stated
    listed = run_program("arm-none-eabi-size", "-A", tmp_path / "net.o").stdout
    found = {name: int(size) for name, size in re.findall(r"(?m)^\.(w\w+) +(\d+)", listed)}
    assert found["workspace"] == sizes["WORKSPACE"] and found["weights"] >= sizes["WEIGHTS"]


def test_inspect_agrees_with_the_header(tmp_path):
    onnx.save(network(), tmp_path / "net.onnx")
    command = ("inspect", tmp_path / "net.onnx", "--target", M4["target"], "--cpu", M4["cpu"])
    memory = json.loads(run_onnxc(*command, "--json").stdout)["memory"]
    sizes = stated(network(), tmp_path)
    # The model's name is in flash too, and with no output that is `model`.
    assert memory["flash_bytes"] == sizes["FLASH"] + len("model") - len("net")
    assert memory["ram_bytes"] == sizes["RAM"]
    totals = np.array(
        [[x[f"{k}_bytes"] for k in ("weights", "code", "ram")] for x in memory["layers"]]
    )
    assert 0.5 * sizes["WEIGHTS"] < totals[:, 0].sum() <= sizes["WEIGHTS"]
    assert 0 < totals[:, 1].sum() < sizes["FLASH"] - sizes["WEIGHTS"]
    assert 2 * 3680 <= totals[:, 2].max() < sizes["WORKSPACE"]
    assert re.search(r"\d+ +\d+ +\d+  conv\d+ \(Conv\)", run_onnxc(*command).stdout)
