"""Export the benchmark networks to ONNX with seeded weights; nothing is downloaded.

    python -m benchmarks.zoo OUT_DIR [NAME ...]

Each network becomes OUT_DIR/NAME.onnx.
Batch-norm statistics come from a few random batches and biases are non-zero, so that
activations keep a realistic scale and a dropped bias or scale shows in the output.
"""

import functools
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from benchmarks.networks import OTHER_NETWORKS

Network = tuple[nn.Module, dict[str, Tensor]]


def image_net(name: str, batch: int = 1, size: int = 224, **options: object) -> Network:
    if name in torchvision.models.list_models():
        model = torchvision.models.get_model(name, weights=None, **options)
    else:
        model = timm.create_model(name, **options)
    return model, {"image": torch.randn(batch, 3, size, size)}


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *values: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, values, strict=True)), return_dict=False)[0]


def text_net(model: nn.Module, tokens: int) -> Network:
    inputs = {
        "input_ids": torch.randint(0, 1000, (1, tokens)),
        "attention_mask": torch.ones(1, tokens, dtype=torch.int64),
    }
    return FirstOutput(model, list(inputs)), inputs


def bert(tokens: int, **config: int) -> Network:
    settings = transformers.BertConfig(attn_implementation="eager", **config)
    return text_net(transformers.BertModel(settings, add_pooling_layer=False), tokens)


class ChessBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1), nn.Mish(), nn.Conv2d(width, width, 3, padding=1)
        )
        self.excite = nn.Sequential(nn.Linear(width, 32), nn.Mish(), nn.Linear(32, 2 * width))

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        scale, shift = self.excite(y.mean((2, 3)))[:, :, None, None].chunk(2, dim=1)
        return nn.functional.mish(x + y * scale.sigmoid() + shift)


class ChessNet(nn.Module):
    """Shaped like a Leela Chess Zero tower: 112 planes of 8x8, policy and value heads."""

    def __init__(self, width: int = 128, blocks: int = 10) -> None:
        super().__init__()
        stem = [nn.Conv2d(112, width, 3, padding=1), nn.Mish()]
        self.tower = nn.Sequential(*stem, *(ChessBlock(width) for _ in range(blocks)))
        self.policy = nn.Sequential(nn.Conv2d(width, 80, 3, padding=1), nn.Flatten())
        self.value = nn.Sequential(
            nn.Conv2d(width, 32, 1), nn.Mish(), nn.Flatten(), nn.Linear(2048, 3), nn.Softmax(1)
        )

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        features = self.tower(planes)
        return self.policy(features), self.value(features)


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(80, 256, num_layers=2, bidirectional=True)
        self.head = nn.Linear(512, 32)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.lstm(frames)[0])


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [16, 32, 64, 128]
        self.down = nn.ModuleList(
            self.stage(a, b) for a, b in zip([3, *widths], widths, strict=False)
        )
        self.grow = nn.ModuleList(nn.ConvTranspose2d(w, w // 2, 2, 2) for w in widths[:0:-1])
        self.up = nn.ModuleList(self.stage(w, w // 2) for w in widths[:0:-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def stage(inputs: int, outputs: int) -> nn.Module:
        def unit(width: int) -> list[nn.Module]:
            return [nn.Conv2d(width, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]

        return nn.Sequential(*unit(inputs), *unit(outputs))

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for stage in self.down:
            x = stage(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for grow, stage, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = stage(torch.cat([grow(x), skip], 1))
        return nn.functional.interpolate(self.head(x), scale_factor=2, mode="bilinear")


class DecodingStep(nn.Module):
    """One token of a GPT-2, after those whose keys and values are in `past`."""

    def __init__(self, layers: int, width: int = 768, vocabulary: int = 50257) -> None:
        super().__init__()

        def sublayer(*steps: nn.Module) -> nn.Sequential:
            return nn.Sequential(nn.LayerNorm(width), *steps)

        def feed_forward() -> nn.Sequential:
            return sublayer(
                nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
            )

        self.embed = nn.Embedding(vocabulary, width)
        self.project = nn.ModuleList(sublayer(nn.Linear(width, 3 * width)) for _ in range(layers))
        self.merge = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.feed = nn.ModuleList(feed_forward() for _ in range(layers))
        self.head = sublayer(nn.Linear(width, vocabulary, bias=False))

    def forward(self, token: Tensor, *past: Tensor) -> Tensor:
        x = self.embed(token)
        layers = zip(self.project, self.merge, self.feed, past[::2], past[1::2], strict=True)
        for project, merge, feed, keys, values in layers:
            query, key, value = project(x).reshape(3, 1, keys.shape[1], 1, -1)
            keys, values = torch.cat([keys, key], 2), torch.cat([values, value], 2)
            x = x + merge(
                nn.functional.scaled_dot_product_attention(query, keys, values).view_as(x)
            )
            x = x + feed(x)
        return self.head(x)


def distilgpt2() -> Network:
    past = {f"past_{i}": torch.randn(1, 12, 63, 64) for i in range(12)}
    return DecodingStep(layers=6), {"token": torch.zeros(1, 1, dtype=torch.long), **past}


def policy_mlp() -> Network:
    layers = [nn.Linear(48, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 12)]
    return nn.Sequential(*layers), {"observation": torch.randn(1, 48)}


NETWORKS: dict[str, Callable[[], Network]] = {
    "mlp": policy_mlp,
    "resnet50": lambda: image_net("resnet50"),
    "mobilenet_v2": lambda: image_net("mobilenet_v2"),
    "efficientnet_b0": lambda: image_net("efficientnet_b0"),
    "unet": lambda: (UNet(), {"image": torch.randn(1, 3, 256, 256)}),
    "chess": lambda: (ChessNet(), {"planes": torch.randn(16, 112, 8, 8)}),
    "lstm": lambda: (Tagger(), {"frames": torch.randn(100, 1, 80)}),
    "minilm": lambda: bert(128, hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "bert_base": lambda: bert(128),
    "vit_b_16": lambda: image_net("vit_b_16"),
    "distilgpt2": distilgpt2,
    **{name: functools.partial(image_net, name) for name in OTHER_NETWORKS},
}


def settle(model: nn.Module, inputs: dict[str, Tensor]) -> None:
    """Replace the zeros and ones of a fresh initialisation by values that matter."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.min() == parameter.max():
                parameter.add_(0.05 * torch.randn_like(parameter))
        norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d)]
        model.eval()
        for norm in norms:
            norm.momentum = None
            norm.train()
        for _ in range(2 if norms else 0):
            model(*(torch.randn(4, *x.shape[1:]) for x in inputs.values()))
    model.eval()


def build(name: str) -> Network:
    torch.manual_seed(0)
    model, inputs = NETWORKS[name]()
    settle(model, inputs)
    return model, inputs


def export(model: nn.Module, inputs: dict[str, Tensor], path: Path, **options: Any) -> None:
    """Writes the file whole or not at all."""
    partial = path.with_suffix(".partial")
    values, names = tuple(inputs.values()), list(inputs)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model, values, partial, input_names=names, opset_version=17, dynamo=False, **options
        )
    partial.replace(path)


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or NETWORKS:
        path = folder / f"{name}.onnx"
        export(*build(name), path)
        print(f"{path}: {path.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
