"""Runs each kernel test with static and with dynamic extents, on one thread and on three."""

import numpy as np
import pytest

from harness import Graph, check


class KernelGraph(Graph):
    """An extent given as a pair is the first number when static, and each in turn when dynamic."""

    def __init__(self, dynamic):
        super().__init__()
        self.dynamic = dynamic
        self.dims = [{}, {}] if dynamic else [{}]

    def input(self, shape, dtype=np.float32, name=None):
        return super().input([self._extent(extent) for extent in shape], dtype, name)

    def _extent(self, extent):
        if not isinstance(extent, tuple):
            return extent
        if not self.dynamic:
            return extent[0]
        name = f"n{extent[0]}_or_{extent[1]}"
        for dims, size in zip(self.dims, extent, strict=True):
            dims[name] = size
        return name

    def check(self, **options):
        return check(self.model(), dims=self.dims, threads=(1, 3), **options)


@pytest.fixture(params=["static", "dynamic"])
def graph(request):
    return KernelGraph(request.param == "dynamic")
