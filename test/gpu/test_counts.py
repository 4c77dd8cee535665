"""The emulation's counts are those of NVIDIA's programming guide, and products do well by them."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from harness import compile_model, counts, emulation
from harness.exact import SETUPS, ExactGraph, attention, conv
from harness.gpu import emulated_only

pytestmark = emulated_only


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    source = Path(__file__).with_name("programs") / "traffic.cu"
    return ctypes.CDLL(str(emulation.build(source, tmp_path_factory.mktemp("t") / "traffic.so")))


@pytest.fixture
def count(driver, kernels):
    def count(name, stride, blocks=1, most_blocks=counts.ALL_BLOCKS):
        function = driver.make("cudaGetFuncBySymbol", getattr(kernels, name))
        arguments = [driver.upload(np.zeros(4096, np.float32)), stride]
        with counts.counting(most_blocks) as launches:
            driver.launch(function, arguments, blocks=blocks, threads=32, shared_bytes=1 << 15)
            driver.cuStreamSynchronize(None)
        return launches[0]

    return count


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (1, 4), (2, 8), (9, 32)])
def test_sectors(count, stride, sectors):
    """The store takes four more."""
    launch = count("gather", stride)
    assert (launch.sectors, launch.fewest_sectors) == (sectors + 4, min(sectors, 4) + 4)
    assert (launch.bytes_read, launch.bytes_written) == (128 if stride else 4, 128)


def test_blocks_that_read_the_same_bytes(count):
    launch = count("gather", 1, blocks=10, most_blocks=4)
    assert (launch.bytes_into_blocks, launch.bytes_into_launch) == (4 * 128, 128)
    assert launch.in_all_blocks(launch.bytes_into_blocks) == 10 * 128


@pytest.mark.parametrize(("stride", "ways"), [(0, 1), (1, 1), (2, 2), (32, 32), (33, 1)])
def test_bank_conflicts(count, stride, ways):
    launch = count("spread", stride)
    assert (launch.wavefronts, launch.fewest_wavefronts) == (2 * ways, 2)


@pytest.mark.parametrize(("stride", "ways"), [(1, 1), (8, 8), (9, 1)])
def test_matrices(count, stride, ways):
    launch = count("rows", stride)
    assert (launch.wavefronts, launch.tensor_core_instructions) == (4 * ways, 1)


def test_occupancy(count):
    """Shared memory holds six of these blocks, which have one warp each."""
    launch = count("gather", 1, blocks=1584, most_blocks=1)
    assert (launch.occupancy(registers=32), launch.waves(registers=32)) == (6 / 64, 2)


@pytest.mark.parametrize("setup", ["fma_async", "wgmma"])
def test_layers_of_real_networks_waste_little(setup):
    """Two of ResNet-50's and two of BERT's at batch 1, of which one block runs."""
    graph = ExactGraph()
    graph.output(
        graph.GlobalMaxPool(conv(graph, [56, 28], 64, 256, [1, 1])),
        graph.GlobalMaxPool(conv(graph, [7, 4], 512, 512, [3, 3], pads=[1] * 4)),
        graph.MatMul(graph.input([128, 768]), graph.weight([768, 768])),
        attention(graph, 768, 128, 64, 64),
    )
    model = compile_model(graph.model(), guard=False, **SETUPS[setup])
    with counts.counting(most_blocks=1) as launches:
        model.run(graph.feeds()[0])
    tiled = [launch for launch in launches if launch.multiplies and launch.wavefronts > 100]
    assert len(tiled) >= 4
    for launch in tiled:
        assert launch.wasted_sectors < 0.1 and launch.bank_conflicts < 0.1, launch
        assert 2 * launch.blocks >= counts.MULTIPROCESSORS, launch
