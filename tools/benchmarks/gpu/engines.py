"""The engines on a GPU. Their inputs and outputs stay on the device."""

import copy
import importlib
import json
import tempfile
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import onnxc
from benchmarks import Failure
from benchmarks.measure import Engine, Outputs, Round

DEVICE = "cuda"
TYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

SECONDS_PER_ROUND, PROFILED_RUNS = 0.02, 5


class DeviceEngine(Engine):
    _runs_per_round = 0

    @abstractmethod
    def enqueue(self) -> Sequence[Tensor]:
        """Starts one run on the current stream, and returns where its outputs will be."""

    def outputs(self) -> Outputs:
        return [output.float().cpu().numpy() for output in self.enqueue()]

    def time_round(self) -> Round:
        """Runs are enqueued back to back and then awaited, so a round gives only their mean."""
        if not self._runs_per_round:
            runs = 3
            for _ in range(3):  # These also let the clocks rise.
                runs = max(3, round(SECONDS_PER_ROUND / self._seconds_each(runs)))
            self._runs_per_round = runs
        return Round([self._seconds_each(self._runs_per_round)])

    def _seconds_each(self, runs: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(runs):
            self.enqueue()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / runs

    def trace(self) -> list[list[dict[str, Any]]]:
        """The profiler's record of each kernel, for each of several runs."""
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
            for _ in range(PROFILED_RUNS):
                self.enqueue()
            torch.cuda.synchronize()
        with tempfile.TemporaryDirectory() as folder:
            profiler.export_chrome_trace(f"{folder}/trace.json")
            events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
        kernels = sorted((e for e in events if e.get("cat") == "kernel"), key=lambda e: e["ts"])
        length, rest = divmod(len(kernels), PROFILED_RUNS)
        if rest or not length:
            raise Failure(f"the profiler saw {len(kernels)} kernels in {PROFILED_RUNS} runs")
        return [kernels[start : start + length] for start in range(0, len(kernels), length)]


class Onnxc(DeviceEngine):
    def __init__(self, path: Path, inputs: dict[str, Tensor]) -> None:
        model = onnxc.load(path, threads=1, weights=f"{path}.safetensors")
        given = [inputs[x.name].to(getattr(torch, x.dtype.name)) for x in model.inputs]
        self._outputs = [
            torch.full(y.shape, torch.nan, dtype=getattr(torch, y.dtype.name), device=DEVICE)
            for y in model.outputs
        ]
        self.binding = model.bind(given, self._outputs, stream=torch.cuda.current_stream())

    def enqueue(self) -> Sequence[Tensor]:
        self.binding.enqueue()
        return self._outputs

    def outputs(self) -> Outputs:
        """The first run records a graph and later ones replay it. All must give the same bits."""
        runs = []
        for _ in range(3):
            runs.append(super().outputs())
            self.binding.wait()  # This raises what the run found wrong.
        pairs = (pair for later in runs[1:] for pair in zip(runs[0], later, strict=True))
        if any(first.tobytes() != again.tobytes() for first, again in pairs):
            raise Failure("a replay gives other outputs than the first run")
        return runs[0]


class Eager(DeviceEngine):
    """Weights and inputs have the type, and images and filters have their channels last."""

    def __init__(self, model: nn.Module, inputs: dict[str, Tensor], precision: str) -> None:
        def convert(tensor: Tensor) -> Tensor:
            if not tensor.is_floating_point():
                return tensor
            layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
            return tensor.to(TYPES[precision]).contiguous(memory_format=layout)

        self._model = copy.deepcopy(model)
        self._model.to(DEVICE, TYPES[precision], memory_format=torch.channels_last)
        self._inputs = [convert(tensor) for tensor in inputs.values()]

    def enqueue(self) -> Sequence[Tensor]:
        with torch.inference_mode():
            outputs = self._model(*self._inputs)
        return [outputs] if isinstance(outputs, Tensor) else list(outputs)


class _Captured(DeviceEngine):
    """Replays, as a CUDA graph, what a function enqueues."""

    def __init__(self, enqueue: Callable[[], Sequence[Tensor]]) -> None:
        for _ in range(3):
            enqueue()
        self._owner, self._graph = enqueue, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=torch.cuda.current_stream()):
            self._outputs = enqueue()

    def enqueue(self) -> Sequence[Tensor]:
        self._graph.replay()
        return self._outputs


def graphs(model: nn.Module, inputs: dict[str, Tensor], precision: str) -> Engine:
    """A mask comes ready for the attention: looking into it would end the capture."""
    ready = {k: x[:, None, None].bool() if "mask" in k else x for k, x in inputs.items()}
    return _Captured(Eager(model, ready, precision).enqueue)


def tensorrt(path: Path, inputs: dict[str, Tensor]) -> Engine:
    """Built for f16 and for these shapes alone, and replayed as a graph."""
    trt: Any = importlib.import_module("tensorrt")
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network, config = builder.create_network(0), builder.create_builder_config()
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(path)):
        raise Failure(str(parser.get_error(0)))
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
