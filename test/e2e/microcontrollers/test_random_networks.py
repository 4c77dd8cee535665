"""Seeded int8 networks, whose layers overwrite one another's memory, on a core picked at random.

ONNXC_TEST_SEEDS=100..200 tries other seeds.
"""

import os

import pytest

from benchmarks.mcu.networks import Network
from harness.boards import check_same_bits

FIRST, END = map(int, os.getenv("ONNXC_TEST_SEEDS", "0..12").split(".."))


class RandomNetwork(Network):
    """Every layer pads its input, so no image becomes too small for the next."""

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def dense_layer(self, x):
        window, strides = [self.pick(1, 2, 3, 5), self.pick(1, 3)], [self.pick(1, 1, 2)] * 2
        return self.conv(x, self.pick(1, 3, 4, 8, 13, 24), window, strides=strides)

    def depthwise_layer(self, x):
        filters, reach = x.channels * self.pick(1, 1, 2), self.pick(1, 2)
        form = {"group": x.channels, "pads": [reach] * 4, "dilations": [reach] * 2}
        return self.conv(x, filters, [3, 3], **form)

    def residual_layer(self, x):
        window, group = [self.pick(1, 3)] * 2, self.pick(1, x.channels)
        return self.add(x, self.conv(x, x.channels, window, group=group, relu=False))

    def pooling_layer(self, x):
        form = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [self.pick(1, 2)] * 2}
        return self.pool(self.pick("MaxPool", "AveragePool"), x, **form)

    def concat_layer(self, x):
        y = self.conv(x, self.pick(3, 8), [1, 1])
        both = self.node("Concat", self.real(x), self.real(y), axis=1)
        return self.quantize(both, x.scale, x.channels + y.channels, relu=False)

    def function_layer(self, x):
        y = self.node(self.pick("LeakyRelu", "HardSwish", "Abs"), self.real(x))
        return self.quantize(y, 0.8 * x.scale, x.channels, relu=False)

    def build(self):
        space = self.rng.integers(5, 30, 2).tolist()
        x = self.input([self.pick(1, 1, 2), *space, self.pick(1, 3, 4, 5, 16)])
        layers = [getattr(self, name) for name in dir(self) if name.endswith("_layer")]
        for _ in range(self.rng.integers(2, 7)):
            x = self.pick(*layers)(x)
        return self.model(x, self.classify(x, 5))


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_random_network(seed, tmp_path):
    net = RandomNetwork(seed)
    core = net.pick("cortex-m0plus", "cortex-m4", "cortex-m55")
    check_same_bits(core, net.build(), tmp_path, source=net.pick(None, None, "gcc"))


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4"])
def test_source_needs_no_libm_and_draws_no_warning(core, tmp_path):
    net = Network()
    x = net.conv(net.input([1, 9, 7, 3]), 5, [3, 3], relu=False)
    x = net.quantize(net.node("Abs", net.real(x)), 0.8 * x.scale, 5, relu=False)
    x = net.pool("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
    check_same_bits(core, net.model(x), tmp_path, source="gcc")
