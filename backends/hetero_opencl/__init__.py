"""hetero's OpenCL backend, on PyOpenCL."""

from hetero.backend import Backend, BackendUnavailableError, hookimpl


@hookimpl
def hetero_backends() -> list[Backend]:
    try:
        from hetero_opencl._backend import OpenCLBackend
    except ImportError as error:
        raise BackendUnavailableError(
            f"PyOpenCL cannot be imported: {error}", "pip install pyopencl"
        ) from None
    return [OpenCLBackend()]
