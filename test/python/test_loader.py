"""`onnxc.load` and `Model.run`, on a model written by hand against the ABI."""

import ctypes
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import onnxc
from harness import ROOT, assert_same_bits, build_program, run_program
from harness.compare import CheckedModel
from onnxc import _abi, _elements

INCLUDE_ABI = f"-I{ROOT / 'runtime-support'}"


def build_fixture(folder, *defines):
    source = Path(__file__).with_name("abi_v1.c")
    library = build_program(folder, "-shared", "-fPIC", INCLUDE_ABI, *defines, source)
    return library.rename(folder / "fixture.so")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_fixture(tmp_path_factory.mktemp("fixture"))


@pytest.fixture(scope="module")
def model(library):
    return onnxc.load(library, threads=2)


def inputs(**changes):
    return {
        "x": np.arange(6, dtype=np.float32).reshape(3, 2),
        "past": np.array([[5], [6]], np.int32),
        "words": np.array(["größe", ""], dtype=object),
        "nibbles": np.array([-2, 1, 7], ml_dtypes.int4),
        "list": [np.zeros(0, np.uint8), np.array([7, 8], np.uint8)],
    } | changes


def test_every_kind_of_value(library):
    outputs = CheckedModel([onnxc.load(library, threads=3)]).run(inputs(), seed=9)
    expected = [
        2 * inputs()["x"],
        np.array([[5, 9], [6, 3]], np.int32),
        np.array(["", "größe"], dtype=object),
        np.array([0b10, 0b11, 0b01, 0b00], ml_dtypes.uint2),  # the bits of -2 and 1
        [np.array([7, 8], np.uint8)],
    ]
    assert_same_bits(outputs, expected)


def test_describes_itself(model):
    assert (model.name, model.threads) == ("fixture", 2)
    assert [(d.name, d.min, d.max) for d in model.dims] == [("rows", 0, 100), ("past", 0, 4)]
    assert repr(model.inputs[0]) == "<'x': float32[rows, 2]>"
    assert repr(model.outputs[4]) == "<'last': optional sequence of uint8[?]>"


@pytest.mark.parametrize(
    "x",
    [
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.broadcast_to(np.float32(3), (4, 2)),
        np.frombuffer(b"\0" + np.float32([1, 2]).tobytes(), np.float32, offset=1).reshape(1, 2),
        np.zeros((0, 2), np.float32),
        [[1, 2.5]],
    ],
    ids=["transposed", "broadcast", "misaligned", "empty", "list"],
)
def test_takes_any_array(model, x):
    assert_same_bits(model.run(inputs(x=x))[0], 2 * np.float32(x))


def test_optional_may_be_none_or_left_out(model):
    given = inputs(list=None)
    assert model.run(list(given.values()))[4] is None
    del given["list"]
    assert model.run(given)[4] is None


def test_state_is_copied_unless_in_place(model):
    first = model.run(inputs(), seed=1)[1]
    copied = model.run(inputs(past=first), seed=2)[1]
    updated = model.run(inputs(past=first), seed=3, in_place=True)[1]
    assert not np.shares_memory(copied, first) and np.shares_memory(updated, first)
    assert (copied[0].tolist(), updated[0].tolist()) == ([5, 1, 2], [5, 1, 3])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (inputs(y=1), "there is no input 'y'; the model takes <'x': float32[rows, 2]>"),
        ({}, "input 'x' is missing"),
        ([1], "1 inputs were given"),
        (inputs(x=None), "'x' is None"),
        (inputs(x=np.zeros((1, 2))), "'x' has type float64, but the model takes float32"),
        (inputs(x=np.zeros(2, np.float32)), "'x' has shape [2], but the model takes [rows, 2]"),
        (inputs(x=np.zeros((1, 3), np.float32)), "'x' has shape [1, 3]"),
        (inputs(x=np.zeros((101, 2), np.float32)), "its axis 0 (rows) must be at most 100"),
        (inputs(past=np.zeros((2, 4), np.int32)), "do not fit the model: rows=3, past=4"),
        (inputs(past=[[0.5], [1]]), "'past' has values that int32 cannot hold"),
        (inputs(words=[1, 2]), "'words' must hold only str or bytes"),
        (inputs(list=np.zeros(2, np.uint8)), "'list' is a sequence"),
    ],
)
def test_bad_input(model, given, message):
    with pytest.raises(onnxc.InputError) as error:
        model.run(given)
    assert message in str(error.value)


def test_failed_run(model):
    with pytest.raises(onnxc.RunError, match="index is out of range") as error:
        model.run(inputs(list=[]))
    assert error.value.status == 2


def test_threads_share_a_model(model):
    def work(rows):
        x = np.full((rows, 2), rows, np.float32)
        return all((model.run(inputs(x=x))[0] == 2 * rows).all() for _ in range(50))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(90, 100)))


def test_rewritten_file_loads_afresh(library, tmp_path):
    path = tmp_path / "other name.so"
    shutil.copyfile(library, path)
    doubling = onnxc.load(path)
    shutil.copyfile(build_fixture(tmp_path, "-DFACTOR=3"), path)
    tripling = onnxc.load(path)
    assert [m.run(inputs())[0][0, 1] for m in (doubling, tripling)] == [2, 3]


def test_external_weights(tmp_path):
    library = build_fixture(tmp_path, "-DWEIGHTS")
    with pytest.raises(onnxc.LoadError, match="fixture.weights: No such file"):
        onnxc.load(library)
    (tmp_path / "fixture.weights").write_bytes(b"\x03")
    (tmp_path / "moved").write_bytes(b"\x01")
    assert onnxc.load(library).run(inputs())[3][0] == 3
    assert onnxc.load(library, weights=tmp_path / "moved").run(inputs())[3][0] == 1


def test_bad_library(library, tmp_path):
    with pytest.raises(onnxc.LoadError, match="No such file"):
        onnxc.load(tmp_path / "missing.so")
    with pytest.raises(onnxc.LoadError, match="invalid ELF header"):
        onnxc.load(__file__)
    (tmp_path / "cut.so").write_bytes(library.read_bytes()[:5000])
    with pytest.raises(onnxc.LoadError, match="truncated"):
        onnxc.load(tmp_path / "cut.so")
    with pytest.raises(onnxc.LoadError, match=r"no model named 'net'.*\['fixture'\]"):
        onnxc.load(library, name="net")


@pytest.mark.parametrize("number", [21, 22, 23, 25, 26, 27, 28])
def test_packing_is_that_of_onnx(number):
    element = _elements.element_of(number)
    array = (np.arange(35, dtype=np.uint8) % 2**element.bits).view(element.dtype).reshape(7, 5).T
    stored = element.encode(array, [])
    assert stored.tobytes() == onnx.numpy_helper.from_array(array.copy()).raw_data
    assert_same_bits(element.decode(stored, array.shape), array)


def test_types_are_those_of_onnx():
    for number, element in _elements._ELEMENTS.items():
        assert element.dtype == onnx.helper.tensor_dtype_to_np_dtype(number)


def test_structures_are_those_of_the_header(tmp_path):
    names = ["executor", "context", "string", "tensor", "tensor_info", "dim_info", "model"]
    checks = []
    for name in names:
        structure = getattr(_abi, name.title().replace("_", ""))
        checks.append(f"CHECK(sizeof(onnxc_{name}) == {ctypes.sizeof(structure)});")
        for field, _ in structure._fields_:
            offset = getattr(structure, field).offset
            checks.append(f"CHECK(offsetof(onnxc_{name}, {field}) == {offset});")
    source = tmp_path / "layout.c"
    source.write_text(
        f'#include "check.h"\n#include "onnxc_abi.h"\nint main(void) {{ {" ".join(checks)} }}\n'
    )
    run_program(build_program(tmp_path, INCLUDE_ABI, source))


@pytest.mark.parametrize(
    ("at_end", "fault"),
    [
        (True, "ctypes.string_at(address + 3, 1)"),
        (False, "ctypes.string_at(address - 1, 1)"),
        (True, "ctypes.memset(address, 0, 1)"),
    ],
)
def test_guard_pages_catch(at_end, fault):
    script = (
        "import ctypes, numpy, resource, guard; resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        f"x = guard.GuardedMemory({at_end}).input(numpy.ones(3, 'u1')); address = x.ctypes.data;"
        f"print(ctypes.string_at(address, 3).hex(), flush=True); {fault}"
    )
    environment = {"PYTHONPATH": f"{ROOT}/tools/python:{ROOT}/test/e2e/harness"}
    done = run_program(sys.executable, "-c", script, status=-signal.SIGSEGV, env=environment)
    assert done.stdout == "010101\n"
