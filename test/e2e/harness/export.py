"""Writes models back as ONNX."""

import tempfile
from pathlib import Path

import onnx

import onnxc


def export(model, **options):
    """The model as onnxc writes it, once it has passed ONNX's checker in full."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exported.onnx")
        onnxc.build(model, path, **options)
        exported = onnx.load(path)
    onnx.checker.check_model(exported, full_check=True)
    return exported


def operators(model):
    return [node.op_type for node in model.graph.node]
