"""Writes resnet18.onnx and labels.txt beside this file, from torchvision's pretrained weights."""

from pathlib import Path

import torch
from torchvision.models import ResNet18_Weights, resnet18

here, weights = Path(__file__).parent, ResNet18_Weights.DEFAULT
(here / "labels.txt").write_text("\n".join(weights.meta["categories"]) + "\n")
torch.onnx.export(
    resnet18(weights=weights).eval(),
    (torch.zeros(1, 3, 224, 224),),
    here / "resnet18.onnx",
    input_names=["image"],
    output_names=["logits"],
    dynamic_axes={"image": {0: "batch"}},
    dynamo=False,
)
