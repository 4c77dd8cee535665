"""Fixtures for the tests of the GPU back end and of its emulation."""

import pytest

from harness.driver import Driver


@pytest.fixture
def driver():
    with Driver() as current:
        yield current
