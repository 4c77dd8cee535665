"""Calibration, and the report of what quantization costs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from onnxc._compiler import run_compiler

if TYPE_CHECKING:
    from onnx import ModelProto

    from onnxc._model import StrPath
    from onnxc._samples import Samples


@dataclass(frozen=True)
class LayerAccuracy:
    node: str
    operator: str
    output_error: float
    """Of the worst output, if this layer alone is quantized."""
    own_error: float | None
    """Of the layer's own result, given exact inputs. None in a subgraph."""
    kept_float: bool
    """Whether `max_error` leaves it in float."""


@dataclass(frozen=True)
class Accuracy:
    """Relative L2 errors against the float model."""

    outputs: dict[str, float]
    layers: list[LayerAccuracy]
    """Worst first."""


def calibrate(
    model: StrPath | bytes | ModelProto, samples: Samples, output: StrPath, **options: Any
) -> None:
    """Runs the model on `samples`, and writes the profile that `calibration=` takes.

    `samples` is a folder or an archive, a dict of inputs, an array for a model with one input, or
    an iterable of those. Each may hold many samples along its first axis.
    """
    run_compiler("calibrate", model, {**options, "samples": samples}, "-o", output)


def accuracy(model: StrPath | bytes | ModelProto, samples: Samples, **options: Any) -> Accuracy:
    """Measures on `samples` what options such as `quantize="w4"` do to the model's results."""
    report = json.loads(run_compiler("accuracy", model, {**options, "samples": samples}, "--json"))
    return Accuracy(
        {output["name"]: float(output["error"]) for output in report["outputs"]},
        [LayerAccuracy(**layer) for layer in report["layers"]],
    )
