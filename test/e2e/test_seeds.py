"""Which runs draw the same random numbers, and which draw new ones."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
from harness import build_program, compile_model, parse, run_onnxc, run_program
from harness.programs import C99

MODEL = parse("""() => (double[4] free, double[4] fixed) {
    free = RandomUniform<shape=[4], dtype=11>()
    fixed = RandomUniform<shape=[4], dtype=11, seed=3.0>() }""")
FREE, FIXED = range(2)


def draws(model, runs, **arguments):
    """For each output, the first number of each run."""
    return np.array([model.run([], **arguments) for _ in range(runs)])[:, :, 0].T.tolist()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("seeds") / "net.so"
    onnxc.build(MODEL, path, cpu="native")
    return path


def test_a_sampling_loop_is_not_biased(library):
    for series in draws(onnxc.load(library), 4000):
        assert len(set(series)) == len(series)
        measured = [np.mean(series), np.var(series), np.corrcoef(series[1:], series[:-1])[0, 1]]
        np.testing.assert_allclose(measured, [1 / 2, 1 / 12, 0], atol=0.1)  # over 6 sigma


def test_a_seed_attribute_fixes_the_series_of_runs(library):
    first, second = (draws(onnxc.load(library), 5) for _ in range(2))
    assert first[FIXED] == second[FIXED]
    assert not set(first[FREE]) & set(second[FREE])


def test_a_given_seed_repeats(library):
    model, seen = onnxc.load(library), set()
    for seed in (0, 1, 1 << 40, -1):
        free, fixed = draws(model, 3, seed=seed)
        assert len(set(free)) == len(set(fixed)) == 1
        assert draws(onnxc.load(library), 1, seed=seed) == [free[:1], fixed[:1]]
        seen |= {free[0], fixed[0]}
    assert len(seen) == 8


def test_threads_share_the_series(library):
    model = onnxc.load(library, threads=1)
    with ThreadPoolExecutor(4) as threads:
        parts = list(threads.map(lambda _: draws(model, 500)[FIXED], range(4)))
    assert sorted(np.ravel(parts)) == sorted(draws(onnxc.load(library), 2000)[FIXED])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_processes_differ(library):
    model = onnxc.load(library, threads=1)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.write(writer, pickle.dumps(draws(model, 3)))
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader, "rb") as pipe:
        assert not set(pickle.load(pipe)[FREE]) & set(draws(model, 3)[FREE])


@pytest.mark.parametrize(
    ("code", "options", "compiler"),
    [("net.o", {}, C99), ("net.c", {}, ("cc", "-O1")), ("net.c", {"portable": True}, C99)],
    ids=["object", "source", "portable"],
)
def test_from_c(library, tmp_path, code, options, compiler):
    onnxc.build(MODEL, tmp_path / code, cpu="native", **options)
    source = Path(__file__).with_name("programs") / "draws.c"
    program = build_program(tmp_path, source, code, compiler=compiler)

    def series(*seed):
        lines = run_program(program, *seed).stdout.splitlines()
        return np.array([line.split() for line in lines], float).T.tolist()

    first, second = series(), series()
    assert len({*first[FREE], *second[FREE]}) == 6
    assert first[FIXED] == second[FIXED] == draws(onnxc.load(library), 3)[FIXED]
    assert series(7) == draws(onnxc.load(library), 3, seed=7)


def test_bare_metal_needs_no_clock_and_no_atomics(tmp_path):
    onnxc.build(MODEL, tmp_path / "net.ll", target="thumbv6m-none-eabi")
    text = (tmp_path / "net.ll").read_text()
    assert "@count" in text and "timespec" not in text and "atomicrmw" not in text


@pytest.mark.parametrize("form", ["so", "cu"])
def test_on_a_gpu(library, form):
    on_gpu = draws(compile_model(MODEL, gpu="sm_80", form=form).models[0], 4)
    assert len(set(on_gpu[FREE])) == 4
    assert on_gpu[FIXED] == draws(onnxc.load(library), 4)[FIXED]


def test_commands(library, tmp_path):
    def run(*flags):
        return run_onnxc("run", library, *flags).stdout

    assert run() != run()
    assert run("--seed=5") == run("--seed=5") != run("--seed=6")
    onnx.save(MODEL, tmp_path / "net.onnx")
    run_onnxc("verify", tmp_path / "net.onnx")  # Both of its builds draw the same numbers.
