"""Writes models back as ONNX."""

import tempfile
from pathlib import Path

import onnx

import onnxc
from harness.compare import assert_close, onnxruntime
from harness.models import random_inputs


def export(model, **options):
    """The model as onnxc writes it, once it has passed ONNX's checker in full."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exported.onnx")
        onnxc.build(model, path, **options)
        exported = onnx.load(path)
    onnx.checker.check_model(exported, full_check=True)
    return exported


def check_export(model, *feeds, dims=({},), rtol=None, atol=None, **options):
    """Like `check`, but ONNX Runtime runs the model's export. Returns that."""
    exported = export(model, **options)
    assert {entry.domain for entry in exported.opset_import} <= {"", "ai.onnx.ml"}
    expect, run = onnxruntime(model), onnxruntime(exported)
    for inputs in feeds or [random_inputs(model, extents) for extents in dims]:
        assert_close(run(inputs), expect(inputs), rtol=rtol, atol=atol)
    return exported


def operators(model):
    return [node.op_type for node in model.graph.node]
