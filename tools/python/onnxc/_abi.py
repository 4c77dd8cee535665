"""The structures of runtime-support/onnxc_abi.h, for ctypes."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)

VERSION = 1
MAX_RANK = 12
SIZE_MAX = c_size_t(-1).value

OK = 0
BAD_EXTENT = 1
NO_MEMORY = 4

TYPE_NONE = 0
TYPE_INT64 = 7
TYPE_STRING = 8
TYPE_SEQUENCE = 1000
TYPE_MAP = 1001

TENSOR_BOXED = 1
TENSOR_SEQUENCE = 2
TENSOR_OPTIONAL = 4
TENSOR_MAP = 8
TENSOR_STRING_KEYS = 16


def context_seed(seed: int | None) -> int:
    """A context's 0 means that there is no seed, so the seed 0 goes as another number."""
    return 0 if seed is None else c_uint64(seed).value or 1 << 63


class Executor(Structure):
    _fields_ = (("parallel_for", c_void_p), ("state", c_void_p), ("workers", c_size_t))


class Context(Structure):
    _fields_ = (
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("executor", POINTER(Executor)),
        ("allocator", c_void_p),
        ("weights", c_void_p),
        ("weights_bytes", c_size_t),
        ("gpu", c_void_p),
        ("stream", c_void_p),
        ("seed", c_uint64),
        ("reserved", c_uint64 * 7),
    )


class String(Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class Tensor(Structure):
    _fields_ = (
        ("shape", c_int64 * MAX_RANK),
        ("type", c_int32),
        ("rank", c_int32),
        ("data", c_void_p),
    )


class TensorInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("shape", POINTER(c_int64)),
        ("dims", POINTER(c_int32)),
        ("type", c_int32),
        ("rank", c_int32),
        ("flags", c_int32),
        ("partner", c_int32),
    )


class DimInfo(Structure):
    _fields_ = (("min", c_int64), ("max", c_int64), ("name", c_char_p), ("reserved", c_void_p))


class GpuCalls(Structure):
    _fields_ = (
        ("open", CFUNCTYPE(c_int32, c_void_p, c_void_p)),
        ("close", CFUNCTYPE(None, c_void_p)),
        ("enqueue", CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p)),
        ("wait", CFUNCTYPE(c_int32, c_void_p)),
        ("error", CFUNCTYPE(c_char_p)),
        ("allocate", CFUNCTYPE(c_void_p, c_void_p, c_size_t)),
        ("release", CFUNCTYPE(None, c_void_p, c_void_p)),
        ("upload", CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p, c_size_t)),
        ("download", CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p, c_size_t)),
        ("reserved", c_void_p * 7),
    )


class Model(Structure):
    _fields_ = (
        ("abi_version", c_int32),
        ("input_count", c_int32),
        ("output_count", c_int32),
        ("dim_count", c_int32),
        ("name", c_char_p),
        ("inputs", POINTER(TensorInfo)),
        ("outputs", POINTER(TensorInfo)),
        ("dims", POINTER(DimInfo)),
        ("run", CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p)),
        ("workspace_bytes", CFUNCTYPE(c_size_t, c_void_p, c_size_t)),
        ("output_shape", CFUNCTYPE(c_int32, c_void_p, c_size_t, c_void_p)),
        ("free_tensor", CFUNCTYPE(None, c_void_p, c_void_p)),
        ("weights_file", c_char_p),
        ("gpu", POINTER(GpuCalls)),
        ("broken_rule", CFUNCTYPE(c_char_p, c_void_p, c_void_p)),
        ("metadata", POINTER(String)),
        ("metadata_count", c_size_t),
        ("reserved", c_void_p * 3),
    )
