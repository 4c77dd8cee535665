"""The networks' names and files, without the seconds that importing PyTorch takes."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

NETWORKS = (
    *("mlp", "resnet50", "mobilenet_v2", "efficientnet_b0", "unet"),
    *("chess", "lstm", "minilm", "bert_base", "vit_b_16"),
)
# Other families, which are timed only when named. They are torchvision's or timm's.
OTHER_NETWORKS = (
    *("convnext_tiny", "densenet121", "googlenet", "regnet_y_400mf", "shufflenet_v2_x1_0"),
    *("swin_t", "ghostnet_100", "mobilevit_xs", "poolformer_s12", "res2net50_26w_4s"),
    *("regnet_y_800mf", "resnext50_32x4d", "squeezenet1_1", "mobilenet_v3_large"),
)


def export_missing(zoo: Path, names: Iterable[str]) -> None:
    if missing := [name for name in dict.fromkeys(names) if not (zoo / f"{name}.onnx").exists()]:
        command = [sys.executable, "-m", "benchmarks.zoo", str(zoo), *missing]
        subprocess.run(command, stdout=sys.stderr, check=True)
