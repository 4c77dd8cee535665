"""Scaled-down networks give ONNX Runtime's values on each kind of GPU, at each precision."""

import re

import pytest

import onnxc
from benchmarks.accuracy import worst_error
from benchmarks.gpu.toolkit import spills, tensor_core_kernels
from harness import compile_model, networks, onnxruntime, random_inputs, run_program
from harness.gpu import toolkit

# Relative errors in the L2 norm: a few roundings to 24, 11 or 8 bits.
LIMITS = {"f32": 2e-6, "tf32": 3e-3, "f16": 3e-3, "bf16": 2e-2}
KINDS = [
    ("sm_60", "f32"),
    ("sm_60", "f16"),
    ("sm_75", "f16"),
    ("sm_80", "f32"),
    ("sm_80", "tf32"),
    ("sm_80", "f16"),
    ("sm_80", "bf16"),
    ("sm_90a", "f16"),
]
NETWORKS = {"cnn": networks.cnn, "transformer": networks.transformer}
DIMS = {"cnn": {"batch": 2}, "transformer": {"batch": 2, "length": 70}}


def assert_right(name, extents, *, precision, **options):
    model = NETWORKS[name]()
    compiled = compile_model(model, precision=precision, **options)
    for dims in extents:
        inputs = random_inputs(model, dims) if name == "cnn" else networks.tokens(**dims)
        assert worst_error(compiled.run(inputs), onnxruntime(model)(inputs)) < LIMITS[precision]


def build(name, output, gpu, **options):
    """Only extents that may be large are worth wgmma."""
    dims = {} if gpu == "sm_90a" else DIMS[name]
    onnxc.build(NETWORKS[name](), output, gpu=gpu, dim=dims, **options)
    assert ("wgmma.mma_async" in output.read_text()) == (gpu == "sm_90a")
    return output


@pytest.mark.parametrize(("gpu", "precision"), KINDS)
@pytest.mark.parametrize("name", NETWORKS)
def test_static_as_source(name, gpu, precision):
    """Other tests run PTX."""
    assert_right(name, [DIMS[name]], gpu=gpu, precision=precision, dim=DIMS[name], form="cu")


@pytest.mark.parametrize("form", ["so", "cu"])
@pytest.mark.parametrize("name", NETWORKS)
def test_dynamic(name, form):
    extents = [{"batch": 1, "length": 5}, {"batch": 3, "length": 33}]
    assert_right(name, extents, gpu="sm_90a", precision="f16", form=form)


@pytest.mark.parametrize(("gpu", "precision"), KINDS)
@pytest.mark.parametrize("name", NETWORKS)
def test_ptx(name, gpu, precision, tmp_path):
    ptx = build(name, tmp_path / "net.ptx", gpu=gpu, precision=precision)
    text = ptx.read_text()
    if gpu == "sm_60" or precision == "f32":
        assert not tensor_core_kernels(text)
    else:
        assert len(tensor_core_kernels(text)) >= 3
        assert re.search(rf"mma.*\.f32\.{precision}\.{precision}", text)

    # Recent toolkits have dropped the older cards, but take their PTX for a newer one.
    card = max(gpu, "sm_75")
    done = run_program(toolkit("ptxas"), "-v", f"-arch={card}", ptx, "-o", tmp_path / "net.cubin")
    log = done.stdout + done.stderr
    assert "spill stores" in log and not spills(log)


@pytest.mark.parametrize(("name", "gpu"), [("cnn", "sm_80"), ("transformer", "sm_90a")])
def test_nvcc_builds_the_source(name, gpu, tmp_path):
    nvcc = [toolkit("nvcc"), f"-arch={gpu}", "-Werror", "all-warnings", "-c"]
    source = build(name, tmp_path / "net.cu", gpu=gpu, precision="f16")
    run_program(*nvcc, source, "-o", tmp_path / "net.o")
