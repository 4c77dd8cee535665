"""Each engine enqueues one run on the current stream, from and to memory on the device."""

import copy
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import onnxc
from benchmarks.processes import JobError

DEVICE = "cuda"
TYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

Engine = Callable[[], Sequence[Tensor]]


class Onnxc:
    def __init__(self, path: Path, inputs: dict[str, Tensor]) -> None:
        model = onnxc.load(path, threads=1, weights=f"{path}.safetensors")
        given = [inputs[x.name].to(getattr(torch, x.dtype.name)) for x in model.inputs]
        self._outputs = [
            torch.full(y.shape, torch.nan, dtype=getattr(torch, y.dtype.name), device=DEVICE)
            for y in model.outputs
        ]
        self.binding = model.bind(given, self._outputs, stream=torch.cuda.current_stream())

    def __call__(self) -> Sequence[Tensor]:
        self.binding.enqueue()
        return self._outputs


def eager(model: nn.Module, inputs: dict[str, Tensor], precision: str) -> Engine:
    """Weights and inputs have the type, and images and filters have their channels last."""

    def convert(tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point():
            return tensor
        layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
        return tensor.to(TYPES[precision]).contiguous(memory_format=layout)

    model = copy.deepcopy(model).to(DEVICE, TYPES[precision], memory_format=torch.channels_last)
    values = [convert(tensor) for tensor in inputs.values()]

    def run() -> Sequence[Tensor]:
        with torch.inference_mode():
            outputs = model(*values)
        return [outputs] if isinstance(outputs, Tensor) else list(outputs)

    return run


def graphs(model: nn.Module, inputs: dict[str, Tensor], precision: str) -> Engine:
    """A mask comes ready for the attention: looking into it would end the capture."""
    ready = {k: x[:, None, None].bool() if "mask" in k else x for k, x in inputs.items()}
    return _Captured(eager(model, ready, precision))


class _Captured:
    def __init__(self, engine: Engine) -> None:
        for _ in range(3):
            engine()
        self._engine, self._graph = engine, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=torch.cuda.current_stream()):
            self._outputs = engine()

    def __call__(self) -> Sequence[Tensor]:
        self._graph.replay()
        return self._outputs


def tensorrt(path: Path, inputs: dict[str, Tensor]) -> Engine:
    """Built for f16 and for these shapes alone, and replayed as a graph."""
    trt: Any = importlib.import_module("tensorrt")
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network, config = builder.create_network(0), builder.create_builder_config()
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(path)):
        raise JobError(str(parser.get_error(0)))
    profile = builder.create_optimization_profile()
    for name, tensor in inputs.items():
        profile.set_shape(name, *[tuple(tensor.shape)] * 3)
    config.add_optimization_profile(profile)
    config.set_flag(trt.BuilderFlag.FP16)
    runtime = trt.Runtime(logger)
    engine = runtime.deserialize_cuda_engine(builder.build_serialized_network(network, config))

    context, outputs = engine.create_execution_context(), []
    for name, tensor in inputs.items():
        context.set_input_shape(name, tuple(tensor.shape))
        context.set_tensor_address(name, tensor.data_ptr())
    for name in (network.get_output(i).name for i in range(network.num_outputs)):
        outputs.append(torch.empty(tuple(context.get_tensor_shape(name)), device=DEVICE))
        context.set_tensor_address(name, outputs[-1].data_ptr())

    def run(owners: object = (runtime, engine, inputs)) -> Sequence[Tensor]:
        context.execute_async_v3(torch.cuda.current_stream().cuda_stream)
        return outputs

    return _Captured(run)
