"""Writes a pretrained ResNet-18 as resnet18.onnx, and labels.txt, into the current folder.

Needs torch, timm and onnx.
"""

from pathlib import Path

import timm
import torch
from timm.data import ImageNetInfo

Path("labels.txt").write_text("".join(f"{text}\n" for text in ImageNetInfo().label_descriptions()))
torch.onnx.export(
    timm.create_model("resnet18.a1_in1k", pretrained=True).eval(),
    (torch.zeros(1, 3, 224, 224),),
    "resnet18.onnx",
    input_names=["image"],
    output_names=["logits"],
    dynamic_axes={"image": {0: "batch"}},
    dynamo=False,
)
