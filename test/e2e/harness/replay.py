"""Runs a model in a process of its own: for other targets, compilers and sanitizers."""

import os
import random
import shutil
import subprocess

import numpy as np
import pytest

import onnxc
from harness.compare import assert_close
from harness.programs import ROOT, build_program


def require(*programs):
    """Skips the test on a machine that lacks one of them."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def sample(items, count, seed):
    """A seeded sample, or all of them if ONNXC_TEST_ALL is set."""
    return items if os.getenv("ONNXC_TEST_ALL") else random.Random(seed).sample(items, count)


def build_replay(model, folder, *, suffix, compiler, **options):
    """Compiles `model` to `net` + `suffix`, and links replay.c to it."""
    onnxc.build(model, folder / f"net{suffix}", **options)
    linked = "net.lib" if suffix == ".dll" else f"net{suffix}"
    return build_program(folder, ROOT / "test/e2e/programs/replay.c", linked, compiler=compiler)


def replay(model, data_sets, folder, *, runner=(), atol=5e-6, **options):
    """Builds as `build_replay` does, and compares on each data set."""
    replay_program([*runner, build_replay(model, folder, **options)], model, data_sets, atol=atol)


def replay_program(command, model, data_sets, atol=5e-6):
    """The same for a program that has been built from replay.c."""
    infos = onnxc.compile(model, threads=1, O0=True).inputs
    for feeds, expected in data_sets:
        outputs = run_replay(command, infos, feeds, expected)
        assert_close(outputs, list(expected), "output", atol=atol)


def run_replay(command, infos, feeds, expected):
    """The outputs of one run, given the inputs' `infos`. `expected` gives their types and sizes."""
    inputs = [np.asarray(feeds[info.name]) for info in infos]
    extents = {
        dim.name: extent
        for info, array in zip(infos, inputs, strict=True)
        for dim, extent in zip(info.shape, array.shape, strict=True)
        if not isinstance(dim, int)
    }
    request = np.int64(list(extents.values())).tobytes()  # in order of first appearance
    request += b"".join(np.int64(x.nbytes).tobytes() + x.tobytes() for x in inputs)
    request += np.int64([y.nbytes for y in expected]).tobytes()
    done = subprocess.run(command, input=request, capture_output=True, timeout=900)
    assert done.returncode == 0, done.stderr.decode(errors="replace")

    outputs, offset = [], 0
    for y in expected:
        shape = np.frombuffer(done.stdout, np.int64, y.ndim, offset)
        offset += shape.nbytes
        outputs.append(np.frombuffer(done.stdout, y.dtype, y.size, offset).reshape(shape))
        offset += y.nbytes
    return outputs
