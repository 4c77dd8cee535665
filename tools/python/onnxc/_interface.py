"""A model's inputs, outputs and dynamic extents, and the checks of values against them."""

import ctypes
import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from onnxc import _abi
from onnxc._elements import Array, Element, Shape, element_of
from onnxc._errors import InputError


@dataclass(frozen=True, eq=False)
class Dim:
    """A dynamic extent, with its inclusive bounds."""

    name: str
    min: int
    max: int

    def __str__(self) -> str:
        return self.name


class MapEntries(NamedTuple):
    """A dict as two vectors of one length."""

    keys: Array
    values: Array


class TensorInfo:
    """An input or output. For a sequence, `dtype` and `shape` are those of its elements.

    For a map, `dtype` is that of its values, and `key_dtype`, otherwise None, that of its keys.
    An extent in `shape` is an int if it is fixed, else a Dim if it equals one, else None.
    """

    def __init__(self, info: _abi.TensorInfo, dims: Sequence[Dim]) -> None:
        def extent(axis: int) -> int | Dim | None:
            if info.shape[axis] >= 0:
                return int(info.shape[axis])
            index: int = info.dims[axis] if info.dims else -1
            return dims[index] if index >= 0 else None

        self.name = _text(info.name)
        self.element = element_of(info.type)
        self.dtype: np.dtype[Any] = self.element.dtype
        self.shape = tuple(map(extent, range(info.rank))) if info.rank >= 0 else None
        self.is_sequence = bool(info.flags & _abi.TENSOR_SEQUENCE)
        self.is_optional = bool(info.flags & _abi.TENSOR_OPTIONAL)
        self.is_map = bool(info.flags & _abi.TENSOR_MAP)
        has_strings = info.flags & _abi.TENSOR_STRING_KEYS
        self.key_element = element_of(_abi.TYPE_STRING if has_strings else _abi.TYPE_INT64)
        self.key_dtype = self.key_element.dtype if self.is_map else None
        self.is_boxed = bool(info.flags & _abi.TENSOR_BOXED) or self.is_sequence or self.is_optional
        self.partner: int | None = info.partner if info.partner >= 0 else None

    def __repr__(self) -> str:
        if self.is_map:
            return f"<{self.name!r}: map from {_kind(self.key_element)} to {_kind(self.element)}>"
        kind = "optional " * self.is_optional + "sequence of " * self.is_sequence
        return f"<{self.name!r}: {kind}{self.dtype}{_format_shape(self.shape)}>"

    def coerce(self, value: Any) -> Any:
        """The value as an array of the right type, a list of them, MapEntries, or None."""
        try:
            if value is None:
                if self.is_optional:
                    return None
                raise InputError("is None, but is not optional")
            if self.is_map:
                return self._entries(value)
            if not self.is_sequence:
                return self.element.coerce(value)
            if not isinstance(value, list | tuple):
                raise InputError("is a sequence: pass a list of arrays")
            return [self.element.coerce(item) for item in value]
        except InputError as error:
            raise InputError(f"input {self.name!r} {error}") from None

    def _entries(self, value: Any) -> MapEntries:
        wanted = f"a dict from {_kind(self.key_element)} to {_kind(self.element)}"
        if not isinstance(value, Mapping):
            raise InputError(f"is a map: pass {wanted}")
        count = len(value)
        try:
            keys = self.key_element.coerce(list(value)).reshape(count)
            return MapEntries(keys, self.element.coerce(list(value.values())).reshape(count))
        except ValueError:
            raise InputError(f"has a key or a value of another type: pass {wanted}") from None

    def shapes_in(self, value: Any) -> tuple[Shape, ...]:
        """The shapes of the arrays in a coerced value."""
        if value is None or self.is_map:
            return ()
        return tuple(item.shape for item in value) if self.is_sequence else (value.shape,)


class Interface:
    def __init__(self, descriptor: _abi.Model) -> None:
        dims = descriptor.dims[: descriptor.dim_count]
        self.dims = tuple(Dim(_text(dim.name), dim.min, dim.max) for dim in dims)
        self.inputs = self._tensors(descriptor.inputs[: descriptor.input_count])
        self.outputs = self._tensors(descriptor.outputs[: descriptor.output_count])
        self._names = {info.name for info in self.inputs}
        strings = [descriptor.metadata[i] for i in range(2 * descriptor.metadata_count)]
        texts = [_text(ctypes.string_at(string.data, string.length)) for string in strings]
        self.metadata = dict(zip(texts[::2], texts[1::2], strict=True))

    def _tensors(self, infos: Iterable[_abi.TensorInfo]) -> tuple[TensorInfo, ...]:
        return tuple(TensorInfo(info, self.dims) for info in infos)

    def coerce(self, given: Mapping[str, Any] | Sequence[Any]) -> list[Any]:
        """The inputs in graph order, each of the right type."""
        return list(map(TensorInfo.coerce, self.inputs, self.in_order(given)))

    def in_order(self, given: Mapping[str, Any] | Sequence[Any]) -> Sequence[Any]:
        if isinstance(given, dict | Mapping):
            if given.keys() != self._names:
                self._check_names(given.keys())
            return [given.get(info.name) for info in self.inputs]
        if not isinstance(given, list | tuple):
            raise InputError(f"pass a dict or a list of inputs; {self._expected()}")
        if len(given) != len(self.inputs):
            raise InputError(f"{len(given)} inputs were given; {self._expected()}")
        return given

    def _check_names(self, given: Iterable[str]) -> None:
        names = set(given)
        problems = [self._unknown(name) for name in given if name not in self._names]
        problems += [
            f"input {info.name!r} is missing"
            for info in self.inputs
            if info.name not in names and not info.is_optional
        ]
        if problems:
            raise InputError(f"{', '.join(problems)}; {self._expected()}")

    def _unknown(self, name: str) -> str:
        near = difflib.get_close_matches(str(name), sorted(self._names), 1)
        return f"there is no input {name!r}" + "".join(f" (did you mean {x!r}?)" for x in near)

    def _expected(self) -> str:
        return f"the model takes {', '.join(map(repr, self.inputs)) or 'none'}"

    def solve_dims(self, shapes: Sequence[Sequence[Shape]]) -> list[int]:
        """The value of each dim, given the shapes of the arrays in each input."""
        found: _Sizes = {}
        for info, input_shapes in zip(self.inputs, shapes, strict=True):
            for shape in input_shapes:
                if misfit := _match_shape(info, shape, found):
                    given = f"input {info.name!r} has shape {_format_shape(shape)}"
                    raise InputError(f"{given}, but {misfit}")
        return [found[dim][0] if dim in found else dim.min for dim in self.dims]


# The size of each dim so far, with the axis and the input that gave it.
_Sizes = dict[Dim, tuple[int, int, TensorInfo]]


def _match_shape(info: TensorInfo, shape: Shape, found: _Sizes) -> str | None:
    """Adds to `found`. Says why `shape` does not fit, if it does not."""
    if info.shape is None:
        return None
    if len(shape) != len(info.shape):
        return f"the model takes {_format_shape(info.shape)}"
    for axis, extent in enumerate(info.shape):
        size = shape[axis]
        if not isinstance(extent, Dim):
            if extent is not None and size != extent:
                wanted = _format_shape(info.shape)
                return f"the model takes {wanted}: its axis {axis} must be {extent}"
        elif size < extent.min:
            return f"its axis {axis} ({extent}) must be at least {extent.min}"
        elif size > extent.max:
            return f"its axis {axis} ({extent}) must be at most {extent.max}"
        elif size != found.setdefault(extent, (size, axis, info))[0]:
            known, its_axis, source = found[extent]
            return (
                f"its axis {axis} ({extent}) must be {known}, as axis {its_axis} of input "
                f"{source.name!r} has the same name; "
                "if they may differ, give them two names with --shape (shape= in Python)"
            )
    return None


def _kind(element: Element) -> str:
    return "str" if element.number == _abi.TYPE_STRING else element.dtype.name


def _format_shape(shape: Sequence[int | Dim | None] | None) -> str:
    if shape is None:
        return "[...]"
    return f"[{', '.join('?' if extent is None else str(extent) for extent in shape)}]"


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="surrogateescape")
