"""The benchmark's networks, for any batch size: as ONNX files and as PyTorch modules."""

import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from benchmarks import zoo
from benchmarks.processes import deadline
from benchmarks.gpu.settings import Settings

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
    warnings.simplefilter("ignore")
    torch.set_num_threads(max(1, 2 * settings.jobs // len(settings.networks)))
    with deadline(settings.timeout):
        torch.manual_seed(0)
        model, examples = zoo.NETWORKS[name]()
        zoo.settle(model, examples)
        torch.save((model, examples), settings.network_file(name, ".pt"))
        partial = settings.network_file(name, ".partial")
        torch.onnx.export(
            model,
            tuple(inputs_for(examples, 2).values()),  # A trace may treat an extent of 1 specially.
            partial,
            input_names=list(examples),
            dynamic_axes={key: {_BATCH_AXES.get(key, 0): "batch"} for key in examples},
            opset_version=17,
            dynamo=False,
        )
        partial.replace(settings.network_file(name, ".onnx"))
    yield None


def load(settings: Settings, name: str) -> tuple[nn.Module, dict[str, Tensor]]:
    """With the fused attention that users get by default, which the export spells out."""
    model, examples = torch.load(settings.network_file(name, ".pt"), weights_only=False)
    if isinstance(model, zoo.FirstOutput):
        model.model.set_attn_implementation("sdpa")
    return model, examples
