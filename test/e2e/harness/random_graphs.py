"""Seeded random graphs, with odd and dynamic shapes and shared intermediates.

Each operator is continuous and keeps values near 1, so that rounding errors stay small. An
`ExactGraph` has none at all.
"""

import math
import random
from dataclasses import dataclass

import numpy as np

from harness.models import Graph

SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 19, 33]
MAX_ELEMENTS = 60_000


@dataclass(frozen=True)
class Value:
    """An extent is a pair: its size in the first run and in the second. Equal sizes are static."""

    name: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)


def fixed(size):
    return (size, size)


def is_fixed(extent):
    return extent[0] == extent[1]


def replace(shape, axis, *extents):
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def product(shape):
    return tuple(math.prod(extent[run] for extent in shape) for run in (0, 1))


class RandomGraph:
    """A step takes a value and returns a new one, or None if it does not apply."""

    UNARY = ("Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Gelu", "Erf")
    BINARY = ("Add", "Add", "Mul", "Max", "Sub")
    REDUCTIONS = ("ReduceMean", "ReduceMax", "ReduceMin")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.graph = Graph(seed=seed)
        self.dims = [{}, {}]
        self.values = []
        self.steps = [
            *[self.unary, self.binary, self.binary, self.conv, self.conv, self.matmul],
            *[self.self_product, self.pool, self.reduce, self.softmax, self.norm, self.transpose],
            *[self.reshape, self.slice, self.concat, self.pad, self.gather, self.conv_transpose],
        ]

    def build(self):
        """Returns the model, and the extents of two runs."""
        dynamic_share = self.random.choice([0, 0.5])
        shape = [self.extent(dynamic_share) for _ in range(self.random.choice([2, 3, 3, 4, 4, 4]))]
        while max(product(shape)) > MAX_ELEMENTS // 4:
            shape[self.random.randrange(len(shape))] = fixed(self.random.randint(1, 3))
        self.values.append(self.input(shape))

        count = self.random.randint(4, 12)
        while len(self.values) < count:
            small = [value for value in self.values if max(product(value.shape)) < MAX_ELEMENTS]
            source = small[-1] if self.chance(0.7) else self.random.choice(small)
            if result := self.random.choice(self.steps)(source):
                self.values.append(result)

        used = {name for node in self.graph.proto.node for name in node.input}
        self.graph.output(
            *(v.name for v in self.values[1:] if v.name not in used or self.chance(0.15))
        )
        return self.graph.model(), self.dims

    def bounds(self):
        """For each dynamic extent, a range that barely holds its two sizes."""
        sizes = {name: [dims[name] for dims in self.dims] for name in self.dims[0]}
        return {
            name: (min(two), max(two) + self.random.randrange(2)) for name, two in sizes.items()
        }

    def weight(self, shape, fan_in=1):
        return self.graph.weight(shape, fan_in)

    def chance(self, probability):
        return self.random.random() < probability

    def extent(self, dynamic_share):
        sizes = tuple(self.random.sample(SIZES, 2))
        return sizes if self.chance(dynamic_share) else fixed(sizes[0])

    def input(self, shape):
        def declare(extent):
            name = f"n{len(self.dims[0])}"
            self.dims[0][name], self.dims[1][name] = extent
            return name

        extents = [extent[0] if is_fixed(extent) else declare(extent) for extent in shape]
        return Value(self.graph.input(extents), tuple(shape))

    def axis(self, x):
        return self.random.randrange(x.rank)

    def unary(self, x):
        return Value(self.graph.node(self.random.choice(self.UNARY), x.name), x.shape)

    def binary(self, x):
        def fits(other):
            pairs = zip(other.shape[::-1], x.shape[::-1], strict=False)
            return other.rank <= x.rank and all(a in (b, fixed(1)) for a, b in pairs)

        shape = [extent if self.chance(0.6) else fixed(1) for extent in x.shape[self.axis(x) :]]
        if self.chance(0.6):
            other = self.random.choice([value for value in self.values if fits(value)]).name
        elif all(map(is_fixed, shape)) and self.chance(0.7):
            other = self.weight([extent[0] for extent in shape])
        else:
            other = self.input(shape).name
        operator = self.random.choice(self.BINARY)
        return Value(self.graph.node(operator, *self.random.sample([x.name, other], 2)), x.shape)

    def window(self, x, dilations):
        """Attributes of a window that fits `x`, and the resulting spatial extents."""
        axes, extents = [], []
        for extent in x.shape[2:]:
            while True:
                size, stride = self.random.choice([1, 2, 3, 3]), self.random.choice([1, 1, 2])
                before, after = self.random.randrange(size), self.random.randrange(size)
                dilation = self.random.choice(dilations)
                slack = before + after - (size - 1) * dilation - 1
                if min(extent) + slack >= 0:
                    break
            axes.append((size, stride, dilation, before, after))
            extents.append(tuple((n + slack) // stride + 1 for n in extent))
        sizes, strides, steps, befores, afters = zip(*axes, strict=True)
        window = {"kernel_shape": sizes, "strides": strides, "dilations": steps}
        return {**window, "pads": befores + afters}, extents

    def conv(self, x):
        if x.rank < 3 or not is_fixed(x.shape[1]):
            return None
        channels = x.shape[1][0]
        group = self.random.choice([1, *(g for g in (1, 2, 3, channels) if channels % g == 0)])
        filters = group * self.random.choice(SIZES if group == 1 else [1, 1, 2, 5])
        window, extents = self.window(x, [1, 1, 2])
        each = [channels // group, *window["kernel_shape"]]
        weights = self.weight([filters, *each], math.prod(each))
        bias = [self.weight([filters])] if self.chance(0.7) else []
        name = self.graph.Conv(x.name, weights, *bias, group=group, **window)
        return Value(name, (x.shape[0], fixed(filters), *extents))

    def conv_transpose(self, x):
        if not 3 <= x.rank <= 4 or not is_fixed(x.shape[1]):
            return None
        channels, filters = x.shape[1][0], self.random.choice(SIZES[:6])
        sizes, strides, dilations = (
            [self.random.choice(choices) for _ in x.shape[2:]]
            for choices in ([1, 2, 3, 4], [1, 2, 2, 3], [1, 1, 2])
        )
        pads = [self.random.randrange(size) for size in sizes]
        extents = [
            tuple((n - 1) * stride + (size - 1) * dilation + 1 - pad for n in extent)
            for extent, size, stride, dilation, pad in zip(
                x.shape[2:], sizes, strides, dilations, pads, strict=True
            )
        ]
        weights = self.weight([channels, filters, *sizes], channels * math.prod(sizes))
        window = {"strides": strides, "dilations": dilations, "pads": pads + [0] * len(pads)}
        name = self.graph.ConvTranspose(x.name, weights, **window)
        return Value(name, (x.shape[0], fixed(filters), *extents))

    def pool(self, x):
        if not 3 <= x.rank <= 5:
            return None
        window, extents = self.window(x, [1])
        if self.chance(0.5):
            name = self.graph.MaxPool(x.name, **window)
        else:
            name = self.graph.AveragePool(
                x.name, count_include_pad=self.random.randrange(2), **window
            )
        return Value(name, (*x.shape[:2], *extents))

    def matmul(self, x):
        if not is_fixed(x.shape[-1]):
            return None
        depth, columns = x.shape[-1][0], self.random.choice([*SIZES, 70])
        name = self.graph.MatMul(x.name, self.weight([depth, columns], depth))
        return Value(name, (*x.shape[:-1], fixed(columns)))

    def self_product(self, x):
        if x.rank < 2 or max(x.shape[-2]) > 70:
            return None
        perm = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        other = self.graph.Transpose(self.graph.Tanh(x.name), perm=perm)
        name = self.graph.Div(self.graph.MatMul(x.name, other), float(max(x.shape[-1])))
        return Value(name, (*x.shape[:-1], x.shape[-2]))

    def reduce(self, x):
        axes = self.random.sample(range(x.rank), self.random.randint(1, max(1, x.rank - 1)))
        keep = x.rank == 1 or self.chance(0.7)
        operator = self.random.choice(self.REDUCTIONS)
        shape = [
            fixed(1) if a in axes else e for a, e in enumerate(x.shape) if keep or a not in axes
        ]
        return Value(self.graph.node(operator, x.name, axes, keepdims=int(keep)), tuple(shape))

    def softmax(self, x):
        return Value(
            self.graph.Softmax(x.name, axis=self.random.choice([-1, self.axis(x)])), x.shape
        )

    def norm(self, x):
        # A large epsilon keeps a nearly constant row from magnifying its rounding errors.
        if self.chance(0.5) and is_fixed(x.shape[-1]):
            scale, bias = (self.graph.weight([x.shape[-1][0]]) for _ in range(2))
            return Value(self.graph.LayerNormalization(x.name, scale, bias, epsilon=0.1), x.shape)
        if x.rank < 3 or not is_fixed(x.shape[1]):
            return None
        scale, bias, mean = (self.graph.weight([x.shape[1][0]]) for _ in range(3))
        if self.chance(0.3):
            return Value(
                self.graph.InstanceNormalization(x.name, scale, bias, epsilon=0.1), x.shape
            )
        variance = self.graph.rng.uniform(0.5, 2, x.shape[1][0]).astype(np.float32)
        return Value(self.graph.BatchNormalization(x.name, scale, bias, mean, variance), x.shape)

    def transpose(self, x):
        perm = self.random.sample(range(x.rank), x.rank)
        return Value(self.graph.Transpose(x.name, perm=perm), tuple(x.shape[axis] for axis in perm))

    def reshape(self, x):
        """Splits an axis or merges two, by a shape computed in the graph as exporters write it."""
        axis = self.axis(x)
        if x.rank == 1 or (x.rank < 5 and self.chance(0.5)):
            factor = self.random.choice(
                [f for f in (1, 2, 3, 4) if math.gcd(*x.shape[axis]) % f == 0]
            )
            split = (fixed(factor), tuple(size // factor for size in x.shape[axis]))
            middle, end = [factor, -1], axis + 1
        else:
            axis = min(axis, x.rank - 2)
            split, middle, end = (product(x.shape[axis : axis + 2]),), [-1], axis + 2
        before, after = self.graph.Shape(x.name, end=axis), self.graph.Shape(x.name, start=end)
        name = self.graph.Reshape(x.name, self.graph.Concat(before, middle, after, axis=0))
        return Value(name, (*x.shape[:axis], *split, *x.shape[end:]))

    def slice(self, x):
        axis, step = self.axis(x), self.random.choice([1, 1, 2, -1, -2])
        start = self.random.randrange(min(x.shape[axis]))
        start, end = (start, self.random.choice([-1, 5, 2**62])) if step > 0 else (~start, -(2**62))
        extent = tuple(len(range(size)[start:end:step]) for size in x.shape[axis])
        if min(extent) == 0:
            return None
        name = self.graph.Slice(x.name, [start], [end], [axis], [step])
        return Value(name, replace(x.shape, axis, extent))

    def concat(self, x):
        axis = self.axis(x)
        rest = replace(x.shape, axis)
        fitting = [v for v in self.values if v.rank == x.rank and replace(v.shape, axis) == rest]
        parts = [x, *self.random.choices(fitting, k=self.random.randint(1, 2))]
        self.random.shuffle(parts)
        extent = tuple(sum(part.shape[axis][run] for part in parts) for run in (0, 1))
        name = self.graph.Concat(*(part.name for part in parts), axis=axis)
        return Value(name, replace(x.shape, axis, extent))

    def pad(self, x):
        axis, mode = self.axis(x), self.random.choice(["constant", "constant", "edge", "reflect"])
        most = min(3, min(x.shape[axis]) - 1) if mode == "reflect" else 3
        pads = [self.random.randint(0, most), self.random.randint(0, most)]
        name = self.graph.Pad(x.name, pads, self.random.choice([0.0, 0.5]), [axis], mode=mode)
        return Value(name, replace(x.shape, axis, tuple(n + sum(pads) for n in x.shape[axis])))

    def gather(self, x):
        axis = self.axis(x)
        size = min(x.shape[axis])
        indices = [self.random.randrange(-size, size) for _ in range(self.random.choice(SIZES[:6]))]
        if x.rank > 1 and self.chance(0.3):
            return Value(self.graph.Gather(x.name, indices[0], axis=axis), replace(x.shape, axis))
        name = self.graph.Gather(x.name, indices, axis=axis)
        return Value(name, replace(x.shape, axis, fixed(len(indices))))


class ExactGraph(RandomGraph):
    """Only sums, products and moves, with weights of -1, 0 and 1. On small integers any order of
    the sums gives the same bits, and a NaN or an infinity the same outputs."""

    UNARY = ("Neg", "Abs")
    BINARY = ("Add", "Mul", "Sub")
    REDUCTIONS = ("ReduceSum",)

    def __init__(self, seed):
        super().__init__(seed)
        rounding = (self.self_product, self.pool, self.softmax, self.norm)
        self.steps = [step for step in self.steps if step not in rounding]

    def weight(self, shape, fan_in=1):
        share = min(4 / fan_in, 1) / 2
        values = self.graph.rng.choice([-1, 0, 1], shape, p=[share, 1 - 2 * share, share])
        return self.graph.constant(values.astype(np.float32))
