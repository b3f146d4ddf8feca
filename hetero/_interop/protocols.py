"""Reads what another library's array offers, by DLPack or an array interface."""

import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from hetero._base.checks import as_layout, has_masked_elements
from hetero._base.mixed_errors import SharingError
from hetero._interop import dlpack, libraries
from hetero._interop.dlpack import CUDA, DEFAULT_STREAMS, HOST, TypeAndId
from hetero._interop.offer import Offer, new_offer


def locate(obj: Any) -> TypeAndId:
    if isinstance(obj, np.ndarray):
        return HOST
    if not hasattr(obj, "__dlpack__"):
        return CUDA, None
    with _asking():
        device_type, number = obj.__dlpack_device__()
    if device_type in dlpack.HOST_TYPES:
        return HOST
    return dlpack.DEVICES_OF_MANAGED.get(device_type, int(device_type)), number


def host_view(obj: Any) -> np.ndarray:
    """In any layout, since a copy can gather it. NumPy would take a legacy capsule as read-only."""
    with _asking():
        offer = _read_capsule(obj, None, copy=None)
    if not offer.nbytes:
        return np.empty(offer.shape, offer.dtype)
    interface: dict[str, Any] = {"version": 3, "shape": offer.shape, "strides": offer.strides}
    interface |= {"typestr": f"|V{offer.dtype.itemsize}", "data": (offer.address, offer.read_only)}
    exporter = SimpleNamespace(__array_interface__=interface, keep=offer.keep)
    return np.asarray(exporter).view(offer.dtype)


def read(obj: Any, stream: int | None) -> Offer:
    """Contiguous memory. By DLPack, the producer makes `stream` wait for its work."""
    has_fields = getattr(getattr(obj, "dtype", None), "names", None)  # which DLPack cannot carry
    with _asking():
        if isinstance(obj, np.ndarray):
            if has_masked_elements(obj):
                raise SharingError("it would lose its mask: use data.filled(value)")
            address, read_only = obj.__array_interface__["data"]
            offer = _offer(address, obj.shape, obj.strides, obj.dtype, read_only, obj)
        elif has_fields or not hasattr(obj, "__dlpack__"):
            offer = _read_cuda_interface(obj)
        else:
            offer = _read_capsule(obj, stream, copy=False)
        if offer.nbytes and offer.strides is not None:
            _check_contiguous(offer.shape, offer.strides, offer.dtype.itemsize)
    return offer


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except SharingError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise SharingError(f"its library did not share it ({reason})") from error


def _read_capsule(obj: Any, stream: int | None, copy: bool | None) -> Offer:
    if libraries.is_torchs(obj) and obj.is_neg():  # which PyTorch would share without its sign
        raise SharingError("it is a negated view: call tensor.resolve_neg() first")
    try:
        capsule = obj.__dlpack__(stream=stream, max_version=dlpack.VERSION, copy=copy)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = obj.__dlpack__(stream=stream)
    tensor, header = dlpack.open_capsule(capsule)
    dtype = dlpack.DTYPES.get((tensor.code, tensor.bits))
    if dtype is None:
        raise SharingError(
            f"its elements (DLPack code {tensor.code}, {tensor.bits} bits) have no dtype here: "
            "view them as integers first"
        )
    shape, strides = tensor.shape[: tensor.ndim], None
    if tensor.strides:
        strides = [
            stride * dtype.itemsize * tensor.lanes for stride in tensor.strides[: len(shape)]
        ]
    if tensor.lanes != 1:
        shape.append(tensor.lanes)
        strides = None if strides is None else [*strides, dtype.itemsize]
    # A write to a copy would be lost without a word.
    flagged = header is not None and header.flags & (dlpack.READ_ONLY | dlpack.IS_COPIED)
    address = (tensor.data or 0) + tensor.byte_offset
    return _offer(address, shape, strides, dtype, bool(flagged) or is_immutable(obj), capsule)


def _read_cuda_interface(obj: Any) -> Offer:
    interface = obj.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise SharingError("it would lose its mask: fill the masked elements first")
    # Before version 3 the producer's stream went unsaid, and was most often the default one.
    stream = interface.get("stream", None if interface["version"] >= 3 else DEFAULT_STREAMS[CUDA])
    if stream is not None and operator.index(stream) < 1:
        raise SharingError(f"its __cuda_array_interface__ names the invalid stream {stream}")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and interface.get("descr"):
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    address, read_only = interface["data"]
    layout = (interface["shape"], interface.get("strides"), dtype)
    offer = _offer(address or 0, *layout, read_only, obj)
    offer.stream = stream
    return offer


def _offer(
    address: int, shape: Any, strides: Any, dtype: np.dtype, read_only: bool, keep: object
) -> Offer:
    extents, native, nbytes = as_layout(tuple(shape), dtype)
    if native != dtype:
        raise SharingError(f"its dtype {dtype} has a foreign byte order: use queue.to_device")
    if nbytes and not address:
        raise SharingError("it has elements but no memory")
    offer = new_offer(address, nbytes, extents, native, keep)
    offer.read_only = bool(read_only)
    offer.strides = None if strides is None else tuple(strides)
    return offer


def _check_contiguous(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> None:
    # The stride of an axis of length 1 is never used, and libraries give it any value.
    axes = [axis for axis in zip(strides, shape, strict=True) if axis[1] != 1]
    if _is_dense(axes, itemsize):
        return
    if any(stride == 0 for stride, _ in axes):
        view = "broadcast"
    else:
        view = "transposed" if _is_dense(sorted(axes, reverse=True), itemsize) else "strided"
    raise SharingError(
        f"it is a {view} view (shape {shape}, strides {strides} in bytes): make it contiguous "
        "first, with tensor.contiguous() or ascontiguousarray(array)"
    )


def _is_dense(axes: list[tuple[int, int]], step: int) -> bool:
    for stride, extent in reversed(axes):
        if stride != step:
            return False
        step *= extent
    return True


def is_immutable(obj: object) -> bool:
    """JAX forbids writes to its arrays, but its capsules do not say so."""
    return isinstance(obj, getattr(sys.modules.get("jax"), "Array", ()))


def current_stream(obj: Any) -> int | None:
    """The CUDA stream on which an array's library will next use it, if the library tells."""
    if libraries.is_torchs(obj):
        return libraries.torch_stream(obj)
    try:
        return obj.__cuda_array_interface__["stream"] or None
    except Exception:  # a library may raise anything; the caller then waits on the host
        return None
