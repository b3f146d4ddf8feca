"""Fills an Array with one value."""

import math
import numbers
from typing import Any

import numpy as np

from hetero._base.checks import brief, check_type, has_masked_elements
from hetero._base.errors import InvalidValueError
from hetero._base.raw_memory import address_of
from hetero._contract.backend import Backend
from hetero._contract.records import Handle
from hetero._driver.operation import Arguments, Operation
from hetero._memory.allocation import allocation_of
from hetero._memory.array import Array
from hetero._queues.spare import home_queue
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


def fill(queue: Submitter, dst: Array, value: Any) -> None:
    check_type(dst, Array, "fill's dst")
    check_writable(dst)
    element = _element(value, dst.dtype)
    period = (element + element).find(element, 1)
    if can_use(queue, dst):
        fill_bytes(queue, dst, element[:period])
    else:
        queue.check_usable(f"a fill of memory on {dst.device.id}")
        queue.timeline.finish(None)
        home = home_queue(allocation_of(dst).device.root)
        allocation_of(dst).wait(dst.ptr, dst.ptr + dst.nbytes, True)
        fill_bytes(home, dst, element[:period])
        home.timeline.finish(None)


def fill_bytes(queue: Submitter, dst: Array, pattern: bytes) -> None:
    if dst.nbytes:
        queue.submit_transfer(_Fill(queue.hardware.backend, dst, pattern), dst, None)


def _element(value: Any, dtype: np.dtype) -> bytes:
    element = np.zeros((), dtype)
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
