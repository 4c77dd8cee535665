"""Checks and times one network, in a process of its own.

Processes load and check side by side, but each has the device to itself while it tunes and times.
"""

import contextlib
import fcntl
import functools
import importlib.util
import math
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from benchmarks import Failure
from benchmarks.accuracy import TOLERANCE
from benchmarks.gpu import engines, networks
from benchmarks.gpu.report import Device, Profile, profile_of
from benchmarks.gpu.settings import TIMED_PRECISION, Build, Settings
from benchmarks.gpu.toolkit import kernel_nodes
from benchmarks.measure import Engine, measure
from benchmarks.processes import deadline
from benchmarks.results import Measurement

ROUNDS = 5

# Seeded weights make some networks sensitive, so twice PyTorch's own error passes too.
TOLERANCES = {"f32": TOLERANCE, "tf32": 5e-3, "f16": 5e-3, "bf16": 4e-2}


@contextlib.contextmanager
def _device(settings: Settings, alone: bool) -> Iterator[None]:
    with (settings.folder / "device.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        with deadline(settings.timeout):
            yield


def _allow_tf32(allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = allowed


class _Batch:
    """A network at one batch size. PyTorch in f32 gives the expected outputs."""

    def __init__(self, settings: Settings, model: nn.Module, inputs: dict[str, Tensor]):
        self.settings, self.model = settings, model
        self.inputs = {key: value.to(engines.DEVICE) for key, value in inputs.items()}
        _allow_tf32(False)
        self.expected = engines.Eager(model, self.inputs, "f32").outputs()
        self.tolerances = dict(TOLERANCES)
        self.ours: dict[Build, engines.Onnxc] = {}

    def check(self, build: Build) -> Iterator[Measurement]:
        if build.precision != "f32":
            _allow_tf32(build.precision == "tf32")
            theirs = self._measure(build, "eager", rounds=0, tolerance=math.inf)
            yield theirs
            if theirs.relative_error and theirs.relative_error < 1:
                usual = TOLERANCES[build.precision]
                self.tolerances[build.precision] = max(usual, 2 * theirs.relative_error)
        yield self._measure(build, "onnxc", 0, self.tolerances[build.precision])

    def time(self, build: Build) -> Iterator[Measurement | Profile]:
        """One engine after another, since a fault on the device spoils all that follows it."""
        for name in self.settings.engines:
            if name == "tensorrt" and not importlib.util.find_spec(name):
                continue
            timing = self._measure(build, name, ROUNDS, self.tolerances[build.precision])
            yield timing
            if name == "onnxc" and self.settings.kernels and not timing.failure:
                nodes = kernel_nodes(self.settings, build)
                yield profile_of(build.case, self.ours[build].trace(), nodes)

    def _measure(self, build: Build, name: str, rounds: int, tolerance: float) -> Measurement:
        makers = {name: functools.partial(self._make, build, name)}
        return measure(build.case, makers, self.expected, rounds, tolerance)[0]

    def _make(self, build: Build, name: str) -> Engine:
        if name == "eager":
            return engines.Eager(self.model, self.inputs, build.precision)
        if name == "graphs":
            return engines.graphs(self.model, self.inputs, build.precision)
        if name == "tensorrt":
            return engines.tensorrt(self.settings.network_file(build.network, ".onnx"), self.inputs)
        library = self.settings.output(build, ".so")
        if not library.exists():
            raise Failure("it does not compile")
        if build not in self.ours:
            self.ours[build] = engines.Onnxc(library, self.inputs)
        return self.ours[build]


def measure_network(settings: Settings, precisions: list[str], name: str) -> Iterator[object]:
    """Yields the Device, and then each Measurement and Profile as soon as it is known."""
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
            batches[size] = _Batch(settings, model, networks.inputs_for(examples, size))
            for precision in precisions:
                yield from batches[size].check(Build(name, size, precision, settings.gpu))
    if "bench" not in settings.steps:
        return
    with _device(settings, alone=True):
        # cuDNN keeps its choices by these flags too, so those made above are not reused.
        torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = True
        for size, batch in batches.items():
            yield from batch.time(Build(name, size, TIMED_PRECISION, settings.gpu))
