"""Tensors in a GPU's memory, and runs that are enqueued on them."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxc import _abi
from onnxc._elements import Array, Element, Shape, address, unbox
from onnxc._errors import InputError
from onnxc._interface import TensorInfo
from onnxc._native import Handle, device_of


class DeviceArray:
    """A dense tensor in device memory. CuPy, Numba and `torch.as_tensor` take it without a copy."""

    def __init__(
        self, pointer: int, shape: Shape, element: Element, handle: Handle, owner: object = None
    ) -> None:
        self.pointer, self.shape, self.dtype = pointer, shape, element.dtype
        self._element, self._handle, self._owner = element, handle, owner

    def __repr__(self) -> str:
        return f"<onnxc.DeviceArray {self.dtype}{list(self.shape)} at {self.pointer:#x}>"

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        shape, dtype = self._element.storage(self.shape)
        return {"version": 2, "data": (self.pointer, False), "shape": shape, "typestr": dtype.str}

    def numpy(self) -> Array:
        """A copy in host memory, made once the work on its run's stream is done."""
        stored = np.empty(*self._element.storage(self.shape))
        self._handle.call("download", address(stored), self.pointer, stored.nbytes)
        return self._element.decode(stored, self.shape)


def _allocate(shape: Shape, element: Element, handle: Handle) -> DeviceArray:
    stored, dtype = element.storage(shape)
    memory = handle.allocate(math.prod(stored) * dtype.itemsize)
    return DeviceArray(memory.pointer, shape, element, handle, memory)


def _upload(array: Array, element: Element, handle: Handle) -> DeviceArray:
    stored, result = element.encode(array, []), _allocate(array.shape, element, handle)
    handle.call("upload", result.pointer, address(stored), stored.nbytes)
    return result


def _view(value: Any, element: Element, handle: Handle) -> DeviceArray | None:
    """The memory of another library's tensor, or None if that is not on a GPU."""
    if isinstance(value, DeviceArray):
        pointer, shape, kind, is_dense = value.pointer, value.shape, value.dtype.name, True
    elif getattr(value, "is_cuda", False):  # PyTorch's interface has no name for bfloat16.
        pointer, shape, is_dense = value.data_ptr(), value.shape, value.is_contiguous()
        kind = str(value.dtype).removeprefix("torch.")
    elif face := getattr(value, "__cuda_array_interface__", None):
        pointer, shape, dtype = face["data"][0], face["shape"], np.dtype(face["typestr"])
        kind, is_dense = dtype.name, _is_dense(shape, face.get("strides"), dtype.itemsize)
    else:
        return None
    is_packed = element.storage(())[1] != element.dtype
    if kind != element.dtype.name or (is_packed and not isinstance(value, DeviceArray)):
        raise InputError(f"has type {kind}, but the model takes {element.dtype}")
    if not is_dense:
        raise InputError("is not contiguous")
    if (device := device_of(pointer)) not in (None, handle.device):
        raise InputError(f"is on GPU {device}, but the model was loaded on GPU {handle.device}")
    return DeviceArray(pointer or 0, tuple(shape), element, handle, value)


def _is_dense(shape: Shape, strides: Shape | None, itemsize: int) -> bool:
    return strides is None or all(
        extent <= 1 or strides[axis] == math.prod(shape[axis + 1 :]) * itemsize
        for axis, extent in enumerate(shape)
    )


def _on_device(info: TensorInfo, value: Any, handle: Handle) -> DeviceArray | None:
    try:
        return _view(value, info.element, handle)
    except InputError as error:
        raise InputError(f"{info.name!r} {error}") from None


def place_input(info: TensorInfo, value: Any, handle: Handle) -> DeviceArray:
    if info.is_boxed:
        raise InputError(f"{info.name!r} is a sequence or an optional, which only `run` takes")
    found = _on_device(info, value, handle)
    return found or _upload(info.coerce(value), info.element, handle)


def place_output(info: TensorInfo, value: Any, shape: Shape, handle: Handle) -> DeviceArray | None:
    if value is None:
        return None if info.is_boxed else _allocate(shape, info.element, handle)
    if info.is_boxed:
        raise InputError(f"output {info.name!r} has a size that depends on values: pass None")
    found = _on_device(info, value, handle)
    if not found or found.shape != shape:
        raise InputError(f"output {info.name!r} needs device memory of shape {list(shape)}")
    return found


def share_state(
    info: TensorInfo, value: Any, state: DeviceArray, handle: Handle
) -> DeviceArray | None:
    return state if value is None else place_output(info, value, state.shape, handle)


def stream_address(stream: Any) -> int:
    """Of PyTorch's or CuPy's stream, one with `__cuda_stream__`, a number, or None."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream or 0)))


class Binding:
    """A run on fixed device memory, from `Model.bind`, which can be enqueued again and again.

    An output whose size depends on values is a NumPy array, which each `enqueue` replaces.
    """

    def __init__(
        self,
        handle: Handle,
        dims: ctypes.Array[ctypes.c_int64],
        inputs: Sequence[DeviceArray],
        outputs: Sequence[DeviceArray | None],
    ) -> None:
        self.inputs = tuple(inputs)
        self.outputs: list[Any] = list(outputs)
        self._handle, self._dims = handle, dims
        self._tensors = (*inputs, *outputs)
        self._boxes = {i: _abi.Tensor() for i, output in enumerate(outputs) if output is None}
        self._pointers = (ctypes.c_void_p * len(self._tensors))(
            *(
                tensor.pointer if tensor else ctypes.addressof(self._boxes[i - len(inputs)])
                for i, tensor in enumerate(self._tensors)
            )
        )

    def enqueue(self, *, seed: int | None = None) -> None:
        """Puts a run on the stream. It waits only where the model must read a value back."""
        self._handle.call("enqueue", self._dims, self._pointers, seed=seed)
        for index, tensor in self._boxes.items():
            self.outputs[index] = unbox(tensor)
            self._handle.free(tensor)

    def wait(self) -> None:
        """Waits for the stream, and raises RunError if a run has failed on the device."""
        self._handle.call("wait")
