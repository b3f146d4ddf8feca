"""Shares memory with other libraries. It is loaded on first use, as `hook.Interop`."""

from hetero._interop.exporting import cuda_array_interface, dlpack_device, to_dlpack, to_ndarray
from hetero._interop.importing import as_side, import_array
from hetero._interop.leases import leased_spans
from hetero._interop.loans import as_argument
from hetero._interop.placing import lease_address

__all__ = [
    "as_argument",
    "as_side",
    "cuda_array_interface",
    "dlpack_device",
    "import_array",
    "lease_address",
    "leased_spans",
    "to_dlpack",
    "to_ndarray",
]
