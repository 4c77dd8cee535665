"""The benchmark's networks, for any batch size: as ONNX files and as PyTorch modules."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from benchmarks import zoo
from benchmarks.gpu.settings import Settings
from benchmarks.processes import deadline

_BATCH_AXES = {"frames": 1}


def inputs_for(examples: dict[str, Tensor], batch: int) -> dict[str, Tensor]:
    generator, inputs = torch.Generator().manual_seed(batch), {}
    for name, example in examples.items():
        shape = list(example.shape)
        shape[_BATCH_AXES.get(name, 0)] = batch
        if example.is_floating_point():
            inputs[name] = torch.randn(shape, generator=generator)
        elif "mask" in name:
            inputs[name] = torch.ones(shape, dtype=example.dtype)
        else:
            inputs[name] = torch.randint(0, 1000, shape, generator=generator)
    return inputs


def export(settings: Settings, name: str) -> Iterator[None]:
    """Writes NAME.pt and NAME.onnx, whose extent `batch` is dynamic."""
    torch.set_num_threads(max(1, 2 * settings.jobs // len(settings.networks)))
    with deadline(settings.timeout):
        model, examples = zoo.build(name)
        torch.save((model, examples), settings.network_file(name, ".pt"))
        inputs = inputs_for(examples, 2)  # A trace may treat an extent of 1 specially.
        axes = {key: {_BATCH_AXES.get(key, 0): "batch"} for key in examples}
        zoo.export(model, inputs, settings.network_file(name, ".onnx"), dynamic_axes=axes)
    yield None


def load(settings: Settings, name: str) -> tuple[nn.Module, dict[str, Tensor]]:
    """With the fused attention that users get by default, which the export spells out."""
    model, examples = torch.load(settings.network_file(name, ".pt"), weights_only=False)
    if isinstance(model, zoo.FirstOutput):
        model.model.set_attn_implementation("sdpa")
    return model, examples
