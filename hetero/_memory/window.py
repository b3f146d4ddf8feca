"""Windows: the parts of an Array that have gaps."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._base.errors import InvalidValueError
from hetero._base.pickling import Reduced, reduced
from hetero._memory import values
from hetero._memory.allocation import Region, allocation_of, place
from hetero._memory.hook import hook
from hetero._memory.views import cut, reach

if TYPE_CHECKING:
    from hetero._devices.context import Context
    from hetero._devices.device import Device
    from hetero._memory.array import Array


class Span(Region):
    """Elements at even steps, as a region from the first to the last. It keeps `owner` alive.

    Only the core's own kernels take one, so it has been checked as the side of a copy is.
    """

    owner: Any
    shape: tuple[int, ...]
    strides: Any  # in bytes; None for C order
    itemsize: int


def new_span(owner: Region, ptr: int, shape: tuple[int, ...], strides: Any, itemsize: int) -> Span:
    """`shape` is not empty."""
    span = Span.__new__(Span)
    nbytes = owner.nbytes if strides is None else reach(shape, strides, itemsize)
    place(span, allocation_of(owner), ptr, nbytes)
    span.owner = owner
    span.shape = shape
    span.strides = strides
    span.itemsize = itemsize
    return span


class Window:
    """Part of an Array, with gaps. Queues copy and fill it, and kernels cannot take it."""

    dtype: np.dtype
    _span: Span

    def __init__(self) -> None:
        raise InvalidValueError("make a Window by indexing an Array, as in array[:, 3]")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._span.shape

    @property
    def ndim(self) -> int:
        return len(self._span.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._span.shape)

    @property
    def nbytes(self) -> int:
        """Those of its elements, without the gaps."""
        return self.size * self._span.itemsize

    @property
    def device(self) -> "Device":
        return allocation_of(self._span).device

    @property
    def context(self) -> "Context":
        return allocation_of(self._span).context  # type: ignore[no-any-return]

    def numpy(self) -> np.ndarray:
        """A contiguous copy of the contents, once their writers on every queue have finished."""
        return hook.read(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """As for an Array, it is a view unless a copy is asked for."""
        if copy:
            return np.asarray(self.numpy(), dtype)
        span = self._span
        whole = span.owner.__array__(None, copy)
        view = np.ndarray(span.shape, self.dtype, whole, span.ptr - span.owner.ptr, span.strides)
        return values.as_dtype(view, dtype, copy)

    def __len__(self) -> int:
        return self._span.shape[0]

    def __bool__(self) -> bool:
        raise InvalidValueError("a Window has no truth value: test window.numpy()")

    def __eq__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        span = self._span
        return select(span.owner, span.ptr, span.shape, span.strides, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        raise InvalidValueError(values.HOW_TO_WRITE)

    def __reduce__(self) -> Reduced:
        """It comes back as an Array, as any view does."""
        return reduced("Array", self.numpy(), str(allocation_of(self._span).kind), self.device.id)

    def __copy__(self) -> Any:
        return hook.duplicate(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return hook.duplicate(self)

    def __str__(self) -> str:
        """The contents, as NumPy prints them."""
        return values.as_text(self)

    def __repr__(self) -> str:
        return f"<Window {self.dtype}{list(self.shape)} of {self._span.owner!r}>"


def span_of(window: Window) -> Span:
    return window._span


def select(array: "Array", ptr: int, extents: tuple[int, ...], steps: Any, index: Any) -> Any:
    """Some of the elements at `ptr` in an Array: a Window, or a view if they have no gaps."""
    dtype = array.dtype
    itemsize = dtype.itemsize
    offset, count, shape, strides = cut(extents, steps, itemsize, index)
    if count == 0 or reach(shape, strides, itemsize) == count * itemsize:
        first = (ptr - array.ptr + offset) // itemsize
        return array.reshape(array.size)[first : first + count].reshape(shape)
    window = Window.__new__(Window)
    window.dtype = dtype
    window._span = new_span(array, ptr + offset, shape, strides, itemsize)
    return window
