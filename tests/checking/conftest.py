import pytest

import hetero


@pytest.fixture
def queue(device):
    queue = hetero.Queue(device, context=hetero.Context([device]), check=True)
    yield queue
    queue.wait()
