"""Element types, and the conversion between NumPy's storage and the ABI's."""

import ctypes
import math
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from onnxc import _abi
from onnxc._errors import InputError, LoadError

Array = NDArray[Any]
Shape = tuple[int, ...]


def address(array: Array) -> int:
    try:
        # Several times quicker than `array.ctypes`, which shows in small models.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # read-only, empty, or a type from ml_dtypes
        return array.ctypes.data


def _from_dlpack(value: Any) -> Array | None:
    """A view of another library's tensor in host memory."""
    if not hasattr(value, "__dlpack__"):
        return None
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        if hasattr(value, "__array__"):
            return None
        raise InputError(f"cannot be read through DLPack: {error}") from None


class Element:
    """A type that NumPy and the ABI store alike."""

    def __init__(self, number: int, dtype: DTypeLike) -> None:
        self.number = number
        self.dtype: np.dtype[Any] = np.dtype(dtype)

    def coerce(self, value: object) -> Array:
        """Python numbers and lists are converted. NumPy values must have the right type."""
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype != self.dtype:
                raise InputError(f"has type {value.dtype}, but the model takes {self.dtype}")
            return np.asarray(value)
        if (shared := _from_dlpack(value)) is not None:
            if shared.dtype == self.dtype:
                return shared
            value = shared
        try:
            given, array = np.asarray(value), np.asarray(value, self.dtype)
        except (TypeError, ValueError, OverflowError, RuntimeError) as error:
            raise InputError(f"cannot be converted to {self.dtype}: {error}") from None
        rounds = "float" in self.dtype.name
        if given.dtype.kind not in "biuf" or not (rounds or np.array_equal(given, array)):
            raise InputError(f"has values that {self.dtype} cannot hold")
        return array

    def storage(self, shape: Shape) -> tuple[Shape, np.dtype[Any]]:
        """The shape and type of an array that has the ABI's bytes for a tensor."""
        return shape, self.dtype

    def encode(self, array: Array, keep: list[object]) -> Array:
        """Adds to `keep` whatever must outlive the result's use."""
        flags = array.flags
        return array if flags.c_contiguous and flags.aligned else array.copy(order="C")

    def decode(self, stored: Array, shape: Shape) -> Array:
        return stored


class PackedElement(Element):
    """NumPy gives each a byte. The ABI makes a stream of bits, the lowest first."""

    def __init__(self, number: int, dtype: DTypeLike, bits: int) -> None:
        super().__init__(number, dtype)
        self.bits = bits

    def storage(self, shape: Shape) -> tuple[Shape, np.dtype[Any]]:
        return ((math.prod(shape) * self.bits + 7) // 8,), np.dtype(np.uint8)

    def encode(self, array: Array, keep: list[object]) -> Array:
        codes = array.view(np.uint8).reshape(-1, 1)
        bits = np.unpackbits(codes, axis=1, count=self.bits, bitorder="little")
        return np.packbits(bits, bitorder="little")

    def decode(self, stored: Array, shape: Shape) -> Array:
        bits = np.unpackbits(stored, count=math.prod(shape) * self.bits, bitorder="little")
        codes = np.packbits(bits.reshape(-1, self.bits), axis=1, bitorder="little")
        return codes.view(self.dtype).reshape(shape)


class StringElement(Element):
    """Python objects on one side, `onnxc_string` on the other."""

    def coerce(self, value: object) -> Array:
        array = np.asarray(value, dtype=object)
        if not all(isinstance(item, str | bytes) for item in array.flat):
            raise InputError("must hold only str or bytes")
        return array

    def storage(self, shape: Shape) -> tuple[Shape, np.dtype[Any]]:
        return (*shape, 2), np.dtype(np.uintp)

    def encode(self, array: Array, keep: list[object]) -> Array:
        items = [
            s.encode(errors="surrogateescape") if isinstance(s, str) else s for s in array.flat
        ]
        text = np.frombuffer(b"".join(items), np.uint8)
        keep.append(text)
        lengths = np.array([len(item) for item in items], np.uintp)
        starts = np.cumsum(lengths) - lengths + np.uintp(address(text))
        return np.stack([starts, lengths], axis=1).reshape(*array.shape, 2)

    def decode(self, stored: Array, shape: Shape) -> Array:
        items = [
            ctypes.string_at(start, length).decode(errors="surrogateescape") if length else ""
            for start, length in stored.reshape(-1, 2).tolist()
        ]
        return np.array(items, dtype=object).reshape(shape)


_ELEMENTS = {
    element.number: element
    for element in (
        Element(1, np.float32),
        Element(2, np.uint8),
        Element(3, np.int8),
        Element(4, np.uint16),
        Element(5, np.int16),
        Element(6, np.int32),
        Element(7, np.int64),
        StringElement(8, object),
        Element(9, np.bool_),
        Element(10, np.float16),
        Element(11, np.float64),
        Element(12, np.uint32),
        Element(13, np.uint64),
        Element(16, ml_dtypes.bfloat16),
        Element(17, ml_dtypes.float8_e4m3fn),
        Element(18, ml_dtypes.float8_e4m3fnuz),
        Element(19, ml_dtypes.float8_e5m2),
        Element(20, ml_dtypes.float8_e5m2fnuz),
        PackedElement(21, ml_dtypes.uint4, 4),
        PackedElement(22, ml_dtypes.int4, 4),
        PackedElement(23, ml_dtypes.float4_e2m1fn, 4),
        Element(24, ml_dtypes.float8_e8m0fnu),
        PackedElement(25, ml_dtypes.uint2, 2),
        PackedElement(26, ml_dtypes.int2, 2),
        PackedElement(27, ml_dtypes.float6_e2m3fn, 6),
        PackedElement(28, ml_dtypes.float6_e3m2fn, 6),
    )
}


def element_of(number: int) -> Element:
    if number not in _ELEMENTS:
        raise LoadError(f"element type {number} is unknown to this release of the package")
    return _ELEMENTS[number]


def unbox(tensor: _abi.Tensor) -> Any:
    """A copy of a boxed value: an array, a list for a sequence, None for an empty optional."""
    if tensor.type == _abi.TYPE_NONE:
        return None
    shape = tuple(tensor.shape[: tensor.rank])
    if tensor.type == _abi.TYPE_SEQUENCE:
        items = ctypes.cast(tensor.data, ctypes.POINTER(_abi.Tensor))
        return [unbox(items[i]) for i in range(shape[0])]
    element = element_of(tensor.type)
    stored = np.empty(*element.storage(shape))
    if stored.size:
        ctypes.memmove(address(stored), tensor.data, stored.nbytes)
    return element.decode(stored, shape)


def box(type_number: int, shape: Shape, data: int | None) -> _abi.Tensor:
    if len(shape) > _abi.MAX_RANK:
        raise InputError(f"a tensor has rank {len(shape)}, but the limit is {_abi.MAX_RANK}")
    return _abi.Tensor(shape, type_number, len(shape), data)
