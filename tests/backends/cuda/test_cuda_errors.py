"""The table of errors, against the driver's own documentation. No GPU is needed."""

import pytest

from hetero.backend import DeviceLostError
from hetero_cuda._driver import _ERRORS, bindings


def test_every_error_that_needs_a_new_process_loses_the_device(nvrtc):
    results = bindings().CUresult
    if len({result.__doc__ for result in results}) == 1:
        pytest.skip("this version of cuda-bindings does not describe each error")
    fatal = {
        result.name.removeprefix("CUDA_ERROR_")
        for result in results
        if "relaunch" in (result.__doc__ or "")
    }
    assert "MPS_CLIENT_TERMINATED" in fatal
    assert {name for name in fatal if _ERRORS.get(name) is not DeviceLostError} == set()
