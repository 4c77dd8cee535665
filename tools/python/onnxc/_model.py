"""Runs a compiled model through its descriptor."""

import ctypes
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onnxc import _abi
from onnxc._elements import Array, Element, Shape, address, box, unbox
from onnxc._errors import InputError, LoadError
from onnxc._interface import Dim, Interface, TensorInfo
from onnxc._native import Library, Pool, Weights, run_error

StrPath = str | os.PathLike[str]

_PLANS_KEPT = 256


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

    def __init__(self, context: _abi.Context, tensors: int) -> None:
        self.context = _abi.Context.from_buffer_copy(context)
        self.context_address = ctypes.addressof(self.context)
        self.pointers = (ctypes.c_void_p * tensors)()
        self.workspace: Array | None = None

    def reserve(self, size: int, memory: Memory) -> None:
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
        self._pool = Pool(threads)
        self._weights = Weights(weights) if weights else None
        self._plans: dict[object, _Plan] = {}
        self._idle: list[_Scratch] = []

        self._context = _abi.Context()
        if self._weights:
            self._context = _abi.Context.from_buffer_copy(self._weights.context)
        if self._pool.workers > 1:
            self._context.executor = self._pool.executor

        self.name: str = library.descriptor.name.decode()
        self.inputs: tuple[TensorInfo, ...] = self._interface.inputs
        self.outputs: tuple[TensorInfo, ...] = self._interface.outputs
        self.dims: tuple[Dim, ...] = self._interface.dims
        self.threads: int = self._pool.workers
        self.memory = Memory()

    def __repr__(self) -> str:
        return f"<onnxc.Model {self.name}: {list(self.inputs)} -> {list(self.outputs)}>"

    def run(
        self, inputs: Mapping[str, Any] | Sequence[Any], *, seed: int = 0, in_place: bool = False
    ) -> list[Any]:
        """Returns the outputs in graph order, given the inputs by name or in graph order.

        `seed` is for random operators. With `in_place`, a state input that an earlier run
        returned is updated where it lies instead of being copied.
        """
        values = self._interface.coerce(inputs)
        plan = self._plan(values)
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = _Scratch(self._context, len(self.inputs) + len(self.outputs))
        try:
            scratch.reserve(plan.workspace_bytes, self.memory)
            scratch.context.seed = seed
            return self._call(values, plan, scratch, in_place)
        finally:
            self._idle.append(scratch)

    def _plan(self, values: list[Any]) -> _Plan:
        shapes = tuple(map(TensorInfo.shapes_in, self.inputs, values))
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
            listed = ", ".join(f"{dim}={size}" for dim, size in zip(self.dims, dims, strict=True))
            raise InputError(f"the inputs' extents do not fit the model: {listed}")
        shapes = [self._output_shape(dims, index) for index in range(len(self.outputs))]
        return _Plan(dims, workspace_bytes, shapes)

    def _output_shape(self, dims: ctypes.Array[ctypes.c_int64], index: int) -> Shape:
        info = self.outputs[index]
        if info.is_boxed or info.shape is None:
            return ()
        shape = (ctypes.c_int64 * len(info.shape))()
        if (status := self._descriptor.output_shape(dims, index, shape)) != _abi.OK:
            raise run_error(status)
        return tuple(shape)

    def _call(self, values: list[Any], plan: _Plan, scratch: _Scratch, in_place: bool) -> list[Any]:
        keep: list[object] = []
        buffers: list[Any] = []
        for info, value in zip(self.inputs, values, strict=True):
            if info.is_boxed:
                buffers.append(self._box(info.element, value, keep))
            elif info.partner is not None:
                buffers.append(self._state(info, value, keep, in_place))
            else:
                buffers.append(self.memory.input(info.element.encode(value, keep)))
        for info, shape in zip(self.outputs, plan.output_shapes, strict=True):
            if info.is_boxed:
                buffers.append(_abi.Tensor())
            elif info.partner is not None:
                buffers.append(buffers[info.partner])
            else:
                buffers.append(self.memory.empty(*info.element.storage(shape)))

        scratch.pointers[:] = [
            ctypes.addressof(buffer) if type(buffer) is _abi.Tensor else address(buffer)
            for buffer in buffers
        ]
        status = self._entry(scratch.context_address, plan.dims, scratch.pointers)
        if status != _abi.OK:
            raise run_error(status)
        return self._results(buffers[len(values) :], plan, scratch)

    def _results(self, buffers: list[Any], plan: _Plan, scratch: _Scratch) -> list[Any]:
        results = []
        try:
            for info, shape, buffer in zip(self.outputs, plan.output_shapes, buffers, strict=True):
                if info.is_boxed:
                    results.append(unbox(buffer))
                elif info.partner is not None:
                    laid_out = self._state_layout(self.inputs[info.partner], shape)
                    results.append(info.element.decode(buffer, laid_out)[_corner(shape)])
                else:
                    results.append(info.element.decode(buffer, shape))
        finally:
            for buffer in buffers:
                if type(buffer) is _abi.Tensor:
                    self._descriptor.free_tensor(scratch.context_address, ctypes.addressof(buffer))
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

    def _state_layout(self, info: TensorInfo, shape: Shape) -> Shape:
        """The shape of a state's buffer: an axis that grows takes the room of its bound."""
        assert info.partner is not None
        axes = zip(shape, info.shape or (), self.outputs[info.partner].shape or (), strict=True)
        return tuple(
            before.max if isinstance(before, Dim) and after is not before else size
            for size, before, after in axes
        )

    def _state(self, info: TensorInfo, value: Array, keep: list[object], in_place: bool) -> Array:
        shape = self._state_layout(info, value.shape)
        whole = value.base if in_place and _is_corner_of(value, value.base, shape) else None
        if whole is None:
            whole = self.memory.empty(shape, info.dtype)
            if info.dtype == object:
                whole.fill("")
            whole[_corner(value.shape)] = value
        return info.element.encode(whole, keep)


def _corner(shape: Shape) -> tuple[Any, ...]:
    return (*map(slice, shape), ...)


def _is_corner_of(value: Array, whole: object, shape: Shape) -> bool:
    return (
        isinstance(whole, np.ndarray)
        and whole.flags.writeable
        and (whole.shape, whole.strides, whole.dtype) == (shape, value.strides, value.dtype)
        and whole.ctypes.data == value.ctypes.data
    )


def open_model(
    private: Path, origin: Path, name: str | None, threads: int | None, weights: StrPath | None
) -> Model:
    """Loads `private`, which has the contents of `origin` and may be deleted afterwards."""
    library = Library(private, name, origin)
    external = library.descriptor.weights_file
    if not external:
        return Model(library, threads, None)
    return Model(library, threads, Path(weights or origin.parent / os.fsdecode(external)))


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
