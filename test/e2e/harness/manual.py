"""The manual's code blocks, and stand-ins for the files that they name."""

import re

import numpy as np
import onnx
from onnx import numpy_helper

from harness.compare import onnxruntime
from harness.models import parse
from harness.programs import ROOT

# These build, install or test onnxc itself.
FOR_THE_CHECKOUT = re.compile(r"(\w+=|make |ninja |pip |git |\.venv|build-fuzz|python3 tools)")
IMAGE = np.random.default_rng(0).standard_normal((1, 3, 32, 32), np.float32)


def classifier(batch, size=32):
    return parse(
        f"""(float[{batch},3,{size},{size}] image) => (float[{batch},10] logits) {{
            maps = Conv(image, filters)  active = Sigmoid(maps)  pooled = GlobalAveragePool(active)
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
    tuned = classifier("batch")
    tuned.graph.initializer[1].CopyFrom(numpy_helper.from_array(IMAGE[0, 0, :16, :10], "classes"))
    models = {"net": net, "model": net, "tuned": tuned}
    for name, model in (models | {"bert": encoder, "decoder": decoder}).items():
        onnx.save(model, folder / f"{name}.onnx")

    data = folder / "tests/test_data_set_0"
    data.mkdir(parents=True)
    for name, array in (("input", IMAGE), ("output", onnxruntime(net)({"image": IMAGE})[0])):
        onnx.save_tensor(numpy_helper.from_array(array), data / f"{name}_0.pb")
    for name in ("cat.npy", "samples/cat.npy", "held-out/cat.npy"):
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / name, IMAGE)
    (folder / "app.c").write_text('#include "net.h"\nint main(void) { return !net_model(); }\n')
    (folder / "examples").symlink_to(ROOT / "examples")


def blocks(page, language):
    found = re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    return [block.replace("\\\n", " ") for block in found]


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [line for line in lines if line and not FOR_THE_CHECKOUT.match(line)]
