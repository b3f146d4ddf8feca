"""hetero's backend for NVIDIA GPUs, on the CUDA driver and NVRTC."""

from hetero.backend import Backend, hookimpl
from hetero_cuda._backend import CudaBackend
from hetero_cuda._driver import is_running

__all__ = ["CudaBackend", "hetero_backends", "hetero_driver_is_running"]


@hookimpl
def hetero_backends() -> list[Backend]:
    return [CudaBackend()]


@hookimpl
def hetero_driver_is_running() -> bool:
    return is_running()
