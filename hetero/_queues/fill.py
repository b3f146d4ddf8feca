"""Fills an Array, a Window or an Image with one value."""

import math
import numbers
from typing import Any

import numpy as np

from hetero._base.checks import brief, has_masked_elements
from hetero._base.errors import InvalidValueError
from hetero._base.raw_memory import address_of
from hetero._contract.backend import Backend
from hetero._contract.records import Handle
from hetero._driver.operation import Arguments, Operation
from hetero._memory.allocation import allocation_of
from hetero._memory.array import Array
from hetero._memory.image import Image
from hetero._memory.window import new_span, span_of
from hetero._queues import packing
from hetero._queues.packing import Shaped, region_of
from hetero._queues.spare import home_queue
from hetero._queues.strided import copy_strided, fill_strided
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import can_use, check_writable

_NATIVE_PATTERNS = (1, 2, 4, 8, 16)


class _Fill(Operation):
    def __init__(self, backend: Backend, dst: Array, pattern: bytes) -> None:
        super().__init__("fill", "fill")
        self.backend = backend
        self.address = dst.ptr
        self.pattern = pattern
        self.nbytes = dst.nbytes
        # Drivers copy to host memory that they did not allocate, but crash when they fill it.
        allocation = allocation_of(dst)
        self.is_borrowed = allocation.slab is None and allocation.hardware.info.uses_host_memory

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        backend, address, pattern = self.backend, self.address, self.pattern
        if self.is_borrowed:
            backend.copy(queue, address, address_of(pattern), len(pattern))
        elif len(pattern) in _NATIVE_PATTERNS and address % len(pattern) == 0:
            backend.fill(queue, address, pattern, self.nbytes)
            return
        else:
            piece = math.gcd(address, len(pattern), _NATIVE_PATTERNS[-1])
            for start in range(0, len(pattern), piece):
                backend.fill(queue, address + start, pattern[start : start + piece], piece)
        # One element is written: double it until all is covered.
        done = len(pattern)
        while done < self.nbytes:
            backend.copy(queue, address + done, address, min(done, self.nbytes - done))
            done *= 2


def fill(queue: Submitter, dst: Array | Shaped, value: Any) -> None:
    if not isinstance(dst, Array | Shaped):
        raise InvalidValueError(
            f"fill's dst must be a hetero.Array, Window or Image, not {brief(dst)}"
        )
    check_writable(dst)
    if isinstance(dst, Image) and dst.normalized and _has_floats(value):
        raise InvalidValueError(
            f"an image is filled with the integers that it stores, not {brief(value)}: "
            f"a kernel reads {np.iinfo(dst.dtype).max} as 1.0"
        )
    is_colour = isinstance(dst, Image) and dst.channels > 1
    element = _element(value, dst.dtype, dst.shape[-1:] if is_colour else ())
    pattern, region = element[: (element + element).find(element, 1)], region_of(dst)
    if can_use(queue, region):
        _fill_near(queue, dst, pattern)
    else:
        queue.check_usable(f"a fill of memory on {dst.device.id}")
        queue.timeline.finish(None)
        home = home_queue(dst.device.root)
        allocation_of(region).wait(region.ptr, region.ptr + region.nbytes, True)
        _fill_near(home, dst, pattern)
        home.timeline.finish(None)


def _has_floats(value: Any) -> bool:
    is_sequence = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
    entries = value if is_sequence else [value]
    return any(isinstance(entry, float | np.floating) and entry for entry in entries)


def _fill_near(queue: Submitter, dst: Array | Shaped, pattern: bytes) -> None:
    if isinstance(dst, Array):
        fill_bytes(queue, dst, pattern)
    elif isinstance(dst, Image):
        packing.repeat_into(queue, dst, lambda packed: fill_bytes(queue, packed, pattern))
    elif not fill_strided(queue, span := span_of(dst), pattern):
        # A copy from one element, which hetero's own queue writes lest it be a second command.
        home, element = home_queue(queue.device.root), queue.empty(1, dst.dtype, "device")
        fill_bytes(home, element, pattern)
        home.timeline.finish(None)
        still = (0,) * len(span.shape)
        copy_strided(queue, span, new_span(element, element.ptr, span.shape, still, span.itemsize))


def fill_bytes(queue: Submitter, dst: Array, pattern: bytes) -> None:
    if dst.nbytes:
        queue.submit_transfer(_Fill(queue.hardware.backend, dst, pattern), dst, None)


def _element(value: Any, dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    element = np.zeros(shape, dtype)
    try:
        with np.errstate(over="raise", invalid="raise"):
            _assign(element, value)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InvalidValueError(f"cannot fill {dtype} with {brief(value)}: {error}") from None
    return element.tobytes()


def _assign(target: np.ndarray, value: Any) -> None:
    """As NumPy's assignment, less its silent losses: only floats are rounded, and bools tested."""
    names = target.dtype.names
    if has_masked_elements(value):
        raise ValueError("it is masked")
    if names is not None:
        if hasattr(value, "_asdict") and set(value._fields) == set(names):
            value = value._asdict()  # a named tuple may list them in another order
        if isinstance(value, dict):
            if set(value) != set(names):
                raise ValueError(f"the fields are {list(names)}")
            value = tuple(value[name] for name in names)
        elif isinstance(value, np.void | np.ndarray) and value.dtype.names is not None:
            order = names if set(value.dtype.names) == set(names) else value.dtype.names
            value = tuple(value[name] for name in order)
        elif isinstance(value, list) and target.ndim:
            for index, entry in zip(range(len(target)), value, strict=True):
                _assign(target[index, ...], entry)
            return
        entries = value if isinstance(value, tuple | list) else (value,) * len(names)
        if len(entries) != len(names):
            raise ValueError(f"it takes {len(names)} values")
        for name, entry in zip(names, entries, strict=True):
            _assign(target[name], entry)
        return
    given, kind = np.asarray(value), target.dtype.kind
    if kind in "biufc" and not _holds_numbers(given):
        raise TypeError("it is not a number")
    if given.dtype.kind == "c" and kind != "c":
        raise TypeError("it is complex")
    if given.ndim > target.ndim:
        raise ValueError("it is not one value")
    target[...] = value
    if kind not in "bfcmM" and not np.all(target.astype(object) == given.astype(object)):
        raise ValueError(f"it would become {target.tolist()!r}")


def _holds_numbers(given: np.ndarray) -> bool:
    if given.dtype.kind == "O":  # such as a Fraction, or an integer past 64 bits
        return all(isinstance(entry, numbers.Number) for entry in given.flat)
    return given.dtype.kind in "biufc"
