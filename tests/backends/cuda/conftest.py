import pytest

import hetero


@pytest.fixture
def queue(gpu):
    return hetero.Queue(gpu)


@pytest.fixture(scope="session")
def nvrtc():
    pytest.importorskip("cuda.bindings.nvrtc", reason="needs the `cuda` extra")
