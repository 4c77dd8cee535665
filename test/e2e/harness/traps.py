"""Reads the traps: small models of kinds that compilers are known to get wrong.

A trap is a model in ONNX text, followed by sections. `--- data set` lists inputs and expected
outputs as initializers are written, and `--- file NAME` has a side file in hexadecimal.
"""

from pathlib import Path

import onnx
from onnx import numpy_helper

TRAPS = sorted((Path(__file__).parents[1] / "traps").glob("*.txt"))


def unpack_trap(trap, folder):
    """Writes model.onnx and its side files into `folder`.

    Returns the model's path, and for each data set a dict of inputs and a list of outputs.
    """
    text, *sections = trap.read_text(encoding="utf-8").split("\n--- ")
    model = onnx.parser.parse_model(text)
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())

    data_sets = []
    for title, body in (section.split("\n", 1) for section in sections):
        if title.startswith("file "):
            (folder / title.removeprefix("file ")).write_bytes(bytes.fromhex(body))
            continue
        tensors = onnx.parser.parse_graph(f"g () => () <{body}> {{}}").initializer
        values = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
        outputs = [values.pop(output.name) for output in model.graph.output]
        data_sets.append((values, outputs))
    return path, data_sets
