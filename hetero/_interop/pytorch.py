"""What DLPack cannot tell of PyTorch, or tells slowly. PyTorch is never imported here."""

import sys
from typing import Any

from hetero._interop.dlpack import CUDA, DEFAULT_STREAMS, DTYPES, Offer, TypeAndId, declined

_DTYPES = {f"torch.{(dtype.names or [dtype.name])[0]}": dtype for dtype in DTYPES.values()}


def is_tensor(obj: object) -> bool:
    return isinstance(obj, getattr(sys.modules.get("torch"), "Tensor", ()))


def locate(tensor: Any) -> TypeAndId:
    return CUDA, tensor.get_device()


def current_stream(tensor: Any) -> int:
    """Its array interface names no stream."""
    stream = sys.modules["torch"].cuda.current_stream(tensor.get_device())
    return stream.cuda_stream or DEFAULT_STREAMS[CUDA]


def read_plain(obj: Any) -> Offer | None:
    """An ordinary contiguous CUDA tensor, by its attributes: `__dlpack__` takes far longer."""
    torch: Any = sys.modules.get("torch")
    if type(obj) is not getattr(torch, "Tensor", None) or torch.version.cuda is None:
        return None
    if not obj.is_cuda or obj.layout is not torch.strided or obj.is_nested:
        return None
    dtype = _DTYPES.get(str(obj.dtype))
    if dtype is None or obj.requires_grad or obj.is_conj() or not obj.is_contiguous():
        return None
    try:
        keep = obj.detach()  # which holds the storage even if `obj.data` is replaced
        stream = current_stream(obj)
        return Offer(obj.data_ptr(), tuple(obj.shape), dtype, obj.nbytes, False, keep, stream)
    except RuntimeError as error:  # a tensor of a transform such as vmap has no memory
        raise declined(error) from error
