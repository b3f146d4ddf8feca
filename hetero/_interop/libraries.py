# cython: boundscheck=False, wraparound=False
"""Quick ways to read PyTorch's and CuPy's ordinary GPU arrays. Neither is ever imported here."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np

from hetero._interop.dlpack import CUDA, DEFAULT_STREAMS, DTYPES
from hetero._interop.exchange import table_of
from hetero._interop.offer import Offer, new_offer

_DEFAULT_STREAM = DEFAULT_STREAMS[CUDA]
_TORCH_DTYPES = {f"torch.{(dtype.names or [dtype.name])[0]}": dtype for dtype in DTYPES.values()}
_ITEM_BYTES = {dtype: dtype.itemsize for dtype in DTYPES.values() if not dtype.names}
_COMPLEX64, _COMPLEX128 = np.dtype("c8"), np.dtype("c16")


class _Reader:
    def read(self, obj: Any) -> Offer | None:
        """None for anything unusual, which the protocols then take or refuse."""
        raise NotImplementedError


class _TorchReader(_Reader):
    def __init__(self, tensor_type: type) -> None:
        self._table = table_of(tensor_type)

    def read(self, obj: Any) -> Offer | None:
        if obj.requires_grad:
            return None
        try:
            offer = self._read_attributes(obj) if self._table is None else self._table.read(obj)
            if offer is None:
                return None
            offer.keep = obj.untyped_storage()  # since `obj.data` can be replaced
        except (BufferError, RuntimeError):  # it is sparse, say, or has no memory
            return None
        if (offer.dtype is _COMPLEX64 or offer.dtype is _COMPLEX128) and obj.is_conj():
            return None
        if offer.nbytes <= 8 and obj.is_neg():  # with more elements, those are not contiguous
            return None
        offer.stream = offer.stream or _DEFAULT_STREAM
        return offer

    def _read_attributes(self, tensor: Any) -> Offer | None:
        """For a PyTorch that has no exchange table."""
        is_dense = tensor.layout is sys.modules["torch"].strided and not tensor.is_nested
        dtype = _TORCH_DTYPES.get(str(tensor.dtype))
        if dtype is None or not (tensor.is_cuda and is_dense and tensor.is_contiguous()):
            return None
        offer = new_offer(tensor.data_ptr(), tensor.nbytes, tuple(tensor.shape), dtype, None)
        offer.stream, offer.device_id = torch_stream(tensor), tensor.get_device()
        return offer


class _CupyReader(_Reader):
    def __init__(self, cupy: Any) -> None:
        self._current_stream = cupy.cuda.get_current_stream

    def read(self, obj: Any) -> Offer | None:
        dtype, shape, strides = obj.dtype, obj.shape, obj.strides
        nbytes = _ITEM_BYTES.get(dtype, 0)
        for axis in range(len(shape) - 1, -1, -1):
            extent, step = shape[axis], strides[axis]
            if extent != 1 and step != nbytes:
                return None
            nbytes *= extent
        if not nbytes:
            return None
        memory = obj.data
        offer = new_offer(memory.ptr, nbytes, shape, dtype, memory)
        offer.device_id = memory.device_id
        offer.stream = self._current_stream(offer.device_id).ptr or _DEFAULT_STREAM
        return offer


_readers: dict[type, _Reader] = {}


def read_plain(obj: Any) -> Offer | None:
    """The offer names its device, and the library's current stream there."""
    reader = _readers.get(type(obj))
    if reader is None:
        reader = _new_reader(type(obj))
        if reader is None:
            return None
        _readers[type(obj)] = reader
    return reader.read(obj)


def _new_reader(tensor_type: type) -> _Reader | None:
    """Other subclasses may redefine anything."""
    torch: Any = sys.modules.get("torch")
    cupy: Any = sys.modules.get("cupy")
    parameter = getattr(getattr(torch, "nn", None), "Parameter", None)
    if tensor_type in (getattr(torch, "Tensor", None), parameter) and torch.version.cuda:
        return _TorchReader(tensor_type)
    if tensor_type is getattr(cupy, "ndarray", None) and not cupy.cuda.runtime.is_hip:
        with suppress(TypeError):  # an older CuPy cannot be asked about a given device
            cupy.cuda.get_current_stream(-1)
            return _CupyReader(cupy)
    return None


def is_torchs(obj: object) -> bool:
    return isinstance(obj, getattr(sys.modules.get("torch"), "Tensor", ()))


def torch_stream(tensor: Any) -> int:
    """Its array interface names none."""
    stream = sys.modules["torch"].cuda.current_stream(tensor.get_device())
    return stream.cuda_stream or _DEFAULT_STREAM
