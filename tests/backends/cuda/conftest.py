import pytest

import hetero
from hetero_cuda._toolkit import nvrtc_version


@pytest.fixture
def queue(gpu):
    return hetero.Queue(gpu)


@pytest.fixture(scope="session")
def nvrtc():
    """Its version."""
    pytest.importorskip("cuda.bindings.nvrtc", reason="needs the `cuda` extra")
    return nvrtc_version()
