import importlib
import os

import pytest

import hetero
from hetero._devices.device import hardware_of

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def library(gpu, lacking):
    """Imports a library that the GPU tests need."""

    def load(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            return lacking(f"needs {name}")

    return load


@pytest.fixture
def on_gpu(gpu):
    """A queue in the default context, with the kernels loaded, since loading waits for the GPU."""
    from hetero.conformance._tests.support import warm_up

    queue = hetero.Queue(gpu)
    warm_up(queue)
    return queue


@pytest.fixture
def on_cpu(device):
    """A queue that can use NumPy's memory in place."""
    if not hardware_of(device).info.uses_host_memory:
        pytest.skip("the device cannot use host memory in place")
    return hetero.Queue(device)


@pytest.fixture(scope="session")
def torch(library):
    torch = library("torch")
    # Loading a kernel waits for the GPU, which would hide a missing wait.
    torch.cuda._sleep(1)
    torch.zeros(4, dtype=torch.int32, device="cuda").fill_(1).add_(1).clone().sum().item()
    return torch


@pytest.fixture(params=["default", "side"])
def stream(request, torch):
    """PyTorch's current stream."""
    stream = torch.cuda.Stream() if request.param == "side" else torch.cuda.default_stream()
    with torch.cuda.stream(stream):
        torch.zeros(4, dtype=torch.int32, device="cuda").sum().item()
        yield stream
    torch.cuda.synchronize()
