"""The table of errors, against the driver's own documentation. No GPU is needed."""

from hetero.backend import DeviceLostError
from hetero_cuda._driver import _ERRORS, bindings


def test_every_error_that_needs_a_new_process_loses_the_device(nvrtc):
    fatal = {
        result.name.removeprefix("CUDA_ERROR_")
        for result in bindings().CUresult
        if "relaunch" in (result.__doc__ or "")
    }
    assert "MPS_CLIENT_TERMINATED" in fatal
    assert {name for name in fatal if _ERRORS.get(name) is not DeviceLostError} == set()
