"""Runs a compiled model through its descriptor."""

import ctypes
import itertools
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onnxc import _abi, _device
from onnxc._device import Binding
from onnxc._elements import Array, Element, Shape, address, box, unbox
from onnxc._errors import InputError, LoadError
from onnxc._interface import Dim, Interface, MapEntries, TensorInfo
from onnxc._native import Cache, Handle, Library, MappedFile, Pool
from onnxc._state import State

StrPath = str | os.PathLike[str]

_PLANS_KEPT = 256

# An array or a box, and its address.
_Placed = tuple[Any, int]


def _placed(boxed: _abi.Tensor) -> _Placed:
    return boxed, ctypes.addressof(boxed)


class Memory:
    """Where a run's buffers come from. A subclass can place or watch them."""

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        """A dense array for an output or a workspace."""
        return np.empty(shape, dtype)

    def input(self, array: Array) -> Array:
        """A dense array with the contents of this one, which the model only reads."""
        return array

    def workspace(self, size: int, previous: Array | None) -> Array:
        if previous is not None and previous.size >= size:
            return previous
        return self.empty((size,), np.dtype(np.uint8))


@dataclass(frozen=True)
class _Plan:
    """What follows from the inputs' shapes."""

    dims: ctypes.Array[ctypes.c_int64]
    workspace_bytes: int
    output_shapes: list[Shape]


class _Scratch:
    """What one run at a time uses, and leaves for the next."""

    def __init__(self, context: _abi.Context, tensors: int, gpu: Handle | None) -> None:
        self.gpu = gpu
        self.context = _abi.Context.from_buffer_copy(gpu.context if gpu else context)
        self.context_address = ctypes.addressof(self.context)
        self.pointers = (ctypes.c_void_p * tensors)()
        self.workspace: Array | None = None
        if not gpu:
            self._cache = Cache()
            self.context.allocator = self._cache.allocator

    def reserve(self, size: int, memory: Memory) -> None:
        if self.gpu:  # The handle has its own.
            return
        workspace = memory.workspace(size, self.workspace)
        if workspace is not self.workspace:
            self.workspace = workspace
            self.context.workspace = address(workspace)
            self.context.workspace_bytes = workspace.size


class Model:
    """A compiled model, from `onnxc.compile` or `onnxc.load`. Threads may share one."""

    def __init__(self, library: Library, threads: int | None, weights: Path | None) -> None:
        self._library = library
        self._descriptor = library.descriptor
        self._entry = library.descriptor.run
        self._interface = Interface(library.descriptor)
        self._pool = Pool(1 if library.descriptor.gpu else threads)
        self._threads_wanted = threads
        self._weights = MappedFile(weights, "weights") if weights else None
        self._plans: dict[object, _Plan] = {}
        self._idle: list[_Scratch] = []

        self._context = _abi.Context()
        if self._weights:
            self._context = _abi.Context.from_buffer_copy(self._weights.context)
        if self._pool.workers > 1:
            self._context.executor = self._pool.executor
        self._gpu = Handle(library, self._context, None) if library.descriptor.gpu else None
        self._streams: dict[int, Handle] = {}

        self.name: str = library.descriptor.name.decode()
        self.inputs: tuple[TensorInfo, ...] = self._interface.inputs
        self.outputs: tuple[TensorInfo, ...] = self._interface.outputs
        self.dims: tuple[Dim, ...] = self._interface.dims
        self.metadata: dict[str, str] = self._interface.metadata
        self._states = {
            info: State(info, self.outputs[info.partner])
            for info in self.inputs
            if info.partner is not None
        }
        self.threads: int = self._pool.workers
        self.memory = Memory()

    def __repr__(self) -> str:
        return f"<onnxc.Model {self.name}: {list(self.inputs)} -> {list(self.outputs)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        weights = self._weights and self._weights.read()
        return _restore, (self._library.file.read(), self.name, self._threads_wanted, weights)

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        *,
        seed: int | None = None,
        in_place: bool = False,
    ) -> list[Any]:
        """Returns the outputs in graph order, given the inputs by name or in graph order.

        Random operators draw new numbers in every run, unless `seed` is given. With `in_place`,
        a state input that an earlier run returned is updated where it lies instead of being copied.
        """
        values = self._interface.coerce(inputs)
        plan = self._plan(tuple(map(TensorInfo.shapes_in, self.inputs, values)))
        try:
            scratch = self._idle.pop()
        except IndexError:
            gpu = self._gpu and Handle(self._library, self._context, self._gpu)
            scratch = _Scratch(self._context, len(self.inputs) + len(self.outputs), gpu)
        try:
            scratch.reserve(plan.workspace_bytes, self.memory)
            scratch.context.seed = _abi.context_seed(seed)
            return self._call(values, plan, scratch, in_place)
        finally:
            self._idle.append(scratch)

    def bind(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        outputs: Sequence[Any] | None = None,
        *,
        stream: Any = None,
        dims: Mapping[str, int] | None = None,
    ) -> Binding:
        """Prepares runs of a model for a GPU that leave their tensors there.

        Tensors on the GPU are used where they lie, other inputs are uploaded now, and outputs that
        are not given are allocated. A state is passed as its whole buffer, so `dims` must say how
        much of an axis that grows is filled.
        """
        handle = self._handle_for(_device.stream_address(stream))
        given = zip(self.inputs, self._interface.in_order(inputs), strict=True)
        sources = [_device.place_input(info, value, handle) for info, value in given]
        filled = zip(self.inputs, sources, strict=True)
        plan = self._plan(tuple((self._filled(i, x.shape, dims or {}),) for i, x in filled))
        outputs = [None] * len(self.outputs) if outputs is None else outputs
        if len(outputs) != len(self.outputs):
            raise InputError(f"{len(outputs)} outputs were given, for {list(self.outputs)}")
        targets = [
            _device.place_output(info, value, shape, handle)
            if info.partner is None
            else _device.share_state(info, value, sources[info.partner], handle)
            for info, value, shape in zip(self.outputs, outputs, plan.output_shapes, strict=True)
        ]
        return Binding(handle, plan.dims, sources, targets)

    def _handle_for(self, stream: int) -> Handle:
        if not self._gpu:
            raise InputError("bind needs a model that was compiled with gpu=")
        if stream not in self._streams:
            context = _abi.Context.from_buffer_copy(self._context)
            context.stream = stream
            self._streams.setdefault(stream, Handle(self._library, context, self._gpu))
        return self._streams[stream]

    def _filled(self, info: TensorInfo, shape: Shape, dims: Mapping[str, int]) -> Shape:
        """The part of an input's buffer that holds the input."""
        if info.partner is None or len(shape) != len(info.shape or ()):
            return shape
        if shape != (layout := self._states[info].layout(shape)):
            raise InputError(f"the state {info.name!r} needs a buffer of shape {list(layout)}")
        growing = self._states[info].growing
        if missing := [dim.name for dim in growing if dim and dim.name not in dims]:
            raise InputError(f"the state {info.name!r} grows: give {missing[0]!r} in dims")
        return tuple(dims[d.name] if d else size for d, size in zip(growing, shape, strict=True))

    def _plan(self, shapes: tuple[tuple[Shape, ...], ...]) -> _Plan:
        plan = self._plans.get(shapes)
        if plan is None:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            plan = self._plans[shapes] = self._make_plan(self._interface.solve_dims(shapes))
        return plan

    def _make_plan(self, extents: list[int]) -> _Plan:
        dims = (ctypes.c_int64 * len(extents))(*extents)
        workspace_bytes = self._descriptor.workspace_bytes(dims, self.threads)
        if workspace_bytes == _abi.SIZE_MAX:
            raise InputError(self._why_refused(dims))
        shapes = [self._output_shape(dims, index) for index in range(len(self.outputs))]
        return _Plan(dims, workspace_bytes, shapes)

    def _why_refused(self, dims: ctypes.Array[ctypes.c_int64]) -> str:
        sizes = [f"{dim}={size}" for dim, size in zip(self.dims, dims, strict=True)]
        concerned = (ctypes.c_uint8 * len(dims))()
        rule = self._descriptor.broken_rule and self._descriptor.broken_rule(dims, concerned)
        if not rule:
            return f"the inputs' extents do not fit the model: {', '.join(sizes)}"
        listed = ", ".join(itertools.compress(sizes, concerned))
        return f"the model cannot take {listed}: {rule.decode(errors='replace')}"

    def _output_shape(self, dims: ctypes.Array[ctypes.c_int64], index: int) -> Shape:
        info = self.outputs[index]
        if info.is_boxed or info.shape is None:
            return ()
        shape = (ctypes.c_int64 * len(info.shape))()
        if (status := self._descriptor.output_shape(dims, index, shape)) != _abi.OK:
            raise self._library.error(status)
        return tuple(shape[:])

    def _call(self, values: list[Any], plan: _Plan, scratch: _Scratch, in_place: bool) -> list[Any]:
        """A small model's time is mostly spent here, where comprehensions and `zip` would show."""
        keep: list[object] = []
        placed: list[_Placed] = []
        for index, info in enumerate(self.inputs):
            placed.append(self._place(info, values[index], keep, in_place))
        for index, info in enumerate(self.outputs):
            if info.partner is None:
                placed.append(self._room_for(info, plan.output_shapes[index]))
            else:
                placed.append(placed[info.partner])
        for index, (_, its_address) in enumerate(placed):
            scratch.pointers[index] = its_address
        status = self._entry(scratch.context_address, plan.dims, scratch.pointers)
        if status != _abi.OK:
            raise self._library.error(status)
        return self._results(placed[len(values) :], plan, scratch)

    def _place(self, info: TensorInfo, value: Any, keep: list[object], in_place: bool) -> _Placed:
        if info.is_map:
            return _placed(self._box_map(info, value, keep))
        if info.is_boxed:
            return _placed(self._box(info.element, value, keep))
        if info.partner is not None:
            return self._states[info].place(value, in_place, self.memory.empty, keep)
        stored = self.memory.input(info.element.encode(value, keep))
        return stored, address(stored)

    def _room_for(self, info: TensorInfo, shape: Shape) -> _Placed:
        if info.is_boxed:
            return _placed(_abi.Tensor())
        stored = self.memory.empty(*info.element.storage(shape))
        return stored, address(stored)

    def _results(self, outputs: list[_Placed], plan: _Plan, scratch: _Scratch) -> list[Any]:
        results = []
        try:
            for index, info in enumerate(self.outputs):
                shape, placed = plan.output_shapes[index], outputs[index]
                if info.is_boxed:
                    results.append(unbox(placed[0]))
                elif info.partner is not None:
                    results.append(self._states[self.inputs[info.partner]].result(*placed, shape))
                else:
                    results.append(info.element.decode(placed[0], shape))
        finally:
            for buffer, its_address in outputs:
                if type(buffer) is _abi.Tensor:
                    self._descriptor.free_tensor(scratch.context_address, its_address)
        return results

    def _box(self, element: Element, value: Any, keep: list[object]) -> _abi.Tensor:
        if value is None:
            return box(_abi.TYPE_NONE, (), None)
        if isinstance(value, list):
            items = (_abi.Tensor * len(value))(*(self._box(element, v, keep) for v in value))
            keep.append(items)
            return box(_abi.TYPE_SEQUENCE, (len(value),), ctypes.addressof(items))
        stored = self.memory.input(element.encode(value, keep))
        keep.append(stored)
        return box(element.number, value.shape, address(stored))

    def _box_map(self, info: TensorInfo, entries: MapEntries, keep: list[object]) -> _abi.Tensor:
        keys = self._box(info.key_element, entries.keys, keep)
        columns = (_abi.Tensor * 2)(keys, self._box(info.element, entries.values, keep))
        keep.append(columns)
        return box(_abi.TYPE_MAP, (), ctypes.addressof(columns))


def open_model(
    private: Path, origin: Path, name: str | None, threads: int | None, weights: StrPath | None
) -> Model:
    """Loads `private`, which has the contents of `origin` and may be deleted afterwards."""
    library = Library(private, name, origin)
    external = library.descriptor.weights_file
    if not external:
        return Model(library, threads, None)
    return Model(library, threads, Path(weights or origin.parent / os.fsdecode(external)))


def _restore(library: bytes, name: str, threads: int | None, weights: bytes | None) -> Model:
    """Unpickles. Stored pickles call this, so its name and parameters stay as they are."""
    with tempfile.TemporaryDirectory(prefix="onnxc-") as folder:
        private, external = Path(folder, f"{name}.so"), Path(folder, "weights")
        private.write_bytes(library)
        external.write_bytes(weights or b"")
        return open_model(private, private, name, threads, external)


def load(
    path: StrPath,
    *,
    threads: int | None = None,
    name: str | None = None,
    weights: StrPath | None = None,
) -> Model:
    """Loads a shared library that onnxc wrote.

    `threads` defaults to all CPUs. `name` is the model's `--name`, which is needed only if the
    library holds several models and the file is not named after this one. External `weights`
    are looked for beside the library.
    """
    origin = Path(path)
    with tempfile.TemporaryDirectory(prefix="onnxc-") as folder:
        # A copy keeps the model whole, and the next load fresh, when the file is rewritten.
        private = Path(folder, origin.name)
        try:
            shutil.copyfile(origin, private)
        except OSError as error:
            raise LoadError(f"cannot load {origin}: {error.strerror}") from None
        return open_model(private, origin, name, threads, weights)
