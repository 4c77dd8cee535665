"""Checks and times one network, in a process of its own.

Processes load and check side by side, but each has the device to itself while it tunes and times.
"""

import contextlib
import fcntl
import importlib.util
import json
import statistics
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import onnxc
from benchmarks.accuracy import TOLERANCE, worst_error
from benchmarks.gpu import engines, networks
from benchmarks.gpu.toolkit import kernel_nodes
from benchmarks.processes import JobError, deadline
from benchmarks.gpu.report import Accuracy, Device, Profile, Timing, profile_of
from benchmarks.gpu.settings import Case, Settings

TIMED = "f16"
ROUNDS, SECONDS_PER_ROUND, PROFILED_RUNS = 5, 0.02, 5

# Seeded weights make some networks sensitive, so twice PyTorch's own error passes too.
TOLERANCES = {"f32": TOLERANCE, "tf32": 5e-3, "f16": 5e-3, "bf16": 4e-2}


@contextlib.contextmanager
def _device(settings: Settings, alone: bool) -> Iterator[None]:
    with (settings.folder / "device.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        with deadline(settings.timeout):
            yield


def _on_host(outputs: Sequence[Tensor]) -> list[Any]:
    return [output.float().cpu().numpy() for output in outputs]


def _torch_outputs(model: nn.Module, inputs: dict[str, Tensor], precision: str) -> list[Any]:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    return _on_host(engines.eager(model, inputs, precision)())


class _Batch:
    """A network at one batch size. PyTorch in f32 gives the expected outputs."""

    def __init__(self, settings: Settings, name: str, model: nn.Module, inputs: dict[str, Tensor]):
        self.settings, self.name, self.model = settings, name, model
        self.inputs = {key: value.to(engines.DEVICE) for key, value in inputs.items()}
        self.expected = _torch_outputs(model, self.inputs, "f32")
        self.limits: dict[str, float] = {}
        self.timed: dict[str, engines.Engine] = {}

    def error_of(self, engine: engines.Engine) -> float:
        outputs = engine()
        if isinstance(engine, engines.Onnxc):
            engine.binding.wait()
        return worst_error(_on_host(outputs), self.expected)

    def check(self, case: Case) -> Accuracy:
        theirs = 0.0
        if case.precision != "f32":
            outputs = _torch_outputs(self.model, self.inputs, case.precision)
            theirs = worst_error(outputs, self.expected)
        limit = max(TOLERANCES[case.precision], 2 * theirs if theirs < 1 else 0)
        self.limits[case.precision] = limit
        library = self.settings.output(case, ".so")
        if not library.exists():
            return Accuracy(case, failure="it does not compile")
        try:
            ours = engines.Onnxc(library, self.inputs)
            error = max(self.error_of(ours) for _ in range(3))  # The later runs are replays.
        except (onnxc.Error, ValueError) as failure:
            return Accuracy(case, failure=str(failure))
        if error > limit:
            return Accuracy(case, error, theirs, f"the error is {error:.1e}, over {limit:.1e}")
        if case.precision == TIMED:
            self.timed["onnxc"] = ours
        return Accuracy(case, error, theirs)

    def _make(self, name: str) -> engines.Engine:
        if name == "tensorrt":
            return engines.tensorrt(self.settings.network_file(self.name, ".onnx"), self.inputs)
        return (engines.eager if name == "eager" else engines.graphs)(
            self.model, self.inputs, TIMED
        )

    def time(self, case: Case) -> Iterator[Timing | Profile]:
        for name in self.settings.engines:
            if name == "tensorrt" and not importlib.util.find_spec(name):
                continue
            try:
                if name == "onnxc" and name not in self.timed:
                    raise JobError("its outputs are not right")
                engine = self.timed.get(name) or self._make(name)
                if (error := self.error_of(engine)) > self.limits[TIMED]:
                    raise JobError(f"the error is {error:.1e}")
                yield Timing(case, name, _latency_ms(engine))
                if name == "onnxc" and self.settings.kernels:
                    yield profile_of(case, _trace(engine), kernel_nodes(self.settings, case))
            except Exception as failure:  # PyTorch's and TensorRT's have no common base.
                yield Timing(case, name, failure=f"{type(failure).__name__}: {failure}"[:400])


def _latency_ms(engine: engines.Engine) -> float:
    """The median over rounds, in each of which runs are enqueued back to back and then awaited."""

    def seconds_each(runs: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(runs):
            engine()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / runs

    runs = 3
    for _ in range(3):  # These also let the clocks rise.
        runs = max(3, round(SECONDS_PER_ROUND / seconds_each(runs)))
    return 1e3 * statistics.median(seconds_each(runs) for _ in range(ROUNDS))


def _trace(engine: engines.Engine) -> list[list[dict[str, Any]]]:
    """The profiler's record of each kernel, for each of several runs."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(PROFILED_RUNS):
            engine()
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    kernels = sorted((e for e in events if e.get("cat") == "kernel"), key=lambda e: e["ts"])
    length, rest = divmod(len(kernels), PROFILED_RUNS)
    if rest or not length:
        raise JobError(f"the profiler saw {len(kernels)} kernels in {PROFILED_RUNS} runs")
    return [kernels[start : start + length] for start in range(0, len(kernels), length)]


def measure(settings: Settings, precisions: list[str], name: str) -> Iterator[object]:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    batches = {}
    with _device(settings, alone=False):
        torch.cuda.set_stream(torch.cuda.Stream())
        yield Device(torch.cuda.get_device_name(), str(torch.__version__))
        model, examples = networks.load(settings, name)
        model.to(engines.DEVICE)
        for size in settings.batches:
            batches[size] = _Batch(settings, name, model, networks.inputs_for(examples, size))
            for precision in precisions:
                yield batches[size].check(Case(name, size, precision, settings.gpu))
    if "bench" not in settings.steps:
        return
    with _device(settings, alone=True):
        # cuDNN keeps its choices by these flags too, so those made above are not reused.
        torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = True
        for size, batch in batches.items():
            yield from batch.time(Case(name, size, TIMED, settings.gpu))
