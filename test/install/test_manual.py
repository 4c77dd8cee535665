"""Runs the manual's shell and Python blocks, page by page, on stand-ins for the files they name."""

import os
import re
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxc
from harness import ROOT, onnxruntime, parse, run_program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES.remove(ROOT / "docs/development.md")

# These build, install or test onnxc itself.
FOR_THE_CHECKOUT = re.compile(r"(\w+=|make |ninja |pip |git |\.venv|build-fuzz|python3 tools)")
FOR_A_DEVICE = re.compile(r"gpu[ =]\"?native|torch\.")

IMAGE = np.random.default_rng(0).standard_normal((1, 3, 32, 32), np.float32)
APP = """#include "net.h"
int main(void) { return !net_model(); }
"""


def classifier(batch):
    return parse(
        f"""(float[{batch},3,32,32] image) => (float[{batch},10] logits) {{
            maps = Conv(image, filters)  active = Relu(maps)  pooled = GlobalAveragePool(active)
            features = Flatten(pooled)  logits = MatMul(features, classes) }}""",
        filters=IMAGE.ravel()[: 16 * 27].reshape(16, 3, 3, 3),
        classes=IMAGE.ravel()[:160].reshape(16, 10),
    )


def write_stand_ins(folder):
    net = classifier("batch")
    encoder = parse("(float[batch,seq] x) => (float[batch,seq] y) { y = Softmax(x) }")
    decoder = parse(
        """(float[1] token, float[length] past) => (float logits, float[?] present) {
            present = Concat<axis=0>(past, token)  logits = ReduceSum<keepdims=0>(present) }"""
    )
    models = {"net": net, "model": net, "mobilenet": classifier(1)}
    for name, model in (models | {"bert": encoder, "decoder": decoder}).items():
        onnx.save(model, folder / f"{name}.onnx")

    data = folder / "tests/test_data_set_0"
    data.mkdir(parents=True)
    for name, array in (("input", IMAGE), ("output", onnxruntime(net)({"image": IMAGE})[0])):
        onnx.save_tensor(numpy_helper.from_array(array), data / f"{name}_0.pb")
    for name in ("cat.npy", "samples/cat.npy", "held-out/cat.npy"):
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / name, IMAGE)
    (folder / "app.c").write_text(APP)
    (folder / "examples").symlink_to(ROOT / "examples")


def blocks(page, language):
    found = re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    return [block.replace("\\\n", " ") for block in found]


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [line for line in lines if line and not FOR_THE_CHECKOUT.match(line)]


def can_run(text):
    return not FOR_A_DEVICE.search(text)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem
)
def test_commands(page, prefix, tmp_path):
    write_stand_ins(tmp_path)
    (tmp_path / "build").symlink_to(prefix)
    shutil.copy(prefix / "lib/libonnxc-shim.a", tmp_path)
    environment = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    for line in filter(can_run, commands(page)):
        print("$", line)
        run_program("sh", "-c", line, cwd=tmp_path, env=environment)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_python(page, tmp_path, monkeypatch):
    write_stand_ins(tmp_path)
    monkeypatch.chdir(tmp_path)
    onnxc.build("net.onnx", "net.so", cpu="native")
    names = {"onnxc": onnxc, "image": IMAGE, "array": IMAGE, "proto": classifier("batch")}
    names |= {"tokens": np.ones((3, 1), np.float32), "cache": np.ones(0, np.float32)}
    names |= {"images": [IMAGE], "held_out": [{"image": IMAGE}]}
    for block in filter(can_run, blocks(page, "python")):
        exec(compile(block, page, "exec"), names)
