import pytest


@pytest.fixture
def opencl(device):
    if not device.id.startswith("opencl"):
        pytest.skip("this is about OpenCL drivers")
    return device


@pytest.fixture
def pocl(device):
    if device.platform.name != "Portable Computing Language":
        pytest.skip("this is about PoCL")
    return device
