"""Arrays: typed, contiguous memory that is freed when its last view goes."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._base.errors import InvalidValueError
from hetero._base.kinds import MemoryKind
from hetero._base.mixed_errors import NotANumberError
from hetero._base.pickling import Reduced, reduced
from hetero._memory import values, views
from hetero._memory.allocation import Allocation, Region
from hetero._memory.hook import hook
from hetero._memory.views import locate
from hetero._memory.window import select

if TYPE_CHECKING:
    from hetero._devices.context import Context
    from hetero._devices.device import Device

_IS_COMPILED = not __file__.endswith(".py")
_NOTHING: object = tuple  # as a finalizer, it does nothing


class Array(Region):
    """Memory with a `shape`, `dtype`, `nbytes` and address `ptr`. A Queue makes them."""

    shape: tuple[int, ...]
    dtype: np.dtype
    _read_only: bool
    _owner: Any
    _on_drop: Any  # `_NOTHING`, unless this Array is the one that frees the memory

    def __init__(self) -> None:
        self._on_drop = _NOTHING
        raise InvalidValueError("make an Array with Queue.empty, zeros, full or to_device")

    def __del__(self) -> None:
        if self._on_drop is True:
            self._allocation.drop()

    @property
    def kind(self) -> MemoryKind:
        return self._allocation.kind

    @property
    def device(self) -> "Device":
        return self._allocation.device

    @property
    def context(self) -> "Context":
        return self._allocation.context  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.nbytes // self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an Array with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise InvalidValueError("an Array has no truth value: test array.size or array.item()")

    def item(self) -> Any:
        """The one element as a Python value, once its writers have finished."""
        if self.size != 1:
            raise NotANumberError(
                f"an Array of shape {self.shape} has no single value: index it, or use numpy()"
            )
        return self.numpy().item()

    def __int__(self) -> Any:
        return _as_number(self, int)

    def __float__(self) -> Any:
        return _as_number(self, float)

    def __complex__(self) -> Any:
        return _as_number(self, complex)

    def __eq__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __ne__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __lt__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __le__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __gt__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __ge__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """By integers and slices: a view or, if they leave gaps, a Window."""
        found = locate(self.shape, self.dtype.itemsize, self.nbytes, index)
        if found is None:
            return select(self, self.ptr, self.shape, None, index)
        offset, nbytes, shape = found
        return self._view(offset, nbytes, shape, self.dtype)

    def __setitem__(self, index: Any, value: Any) -> None:
        raise InvalidValueError(values.HOW_TO_WRITE)

    def reshape(self, *shape: Any) -> "Array":
        """A view of another shape, in which one extent may be -1."""
        return self._view(0, self.nbytes, views.reshape(self, shape), self.dtype)

    def view(self, dtype: Any) -> "Array":
        """A view of the same bytes as another dtype; the last axis changes to fit."""
        return self._view(0, self.nbytes, *views.retype(self, dtype))

    def _view(self, offset: int, nbytes: int, shape: tuple[int, ...], dtype: np.dtype) -> "Array":
        view = _blank_array(self._allocation, shape, dtype)
        view._owner = self._owner if self._on_drop is _NOTHING else self
        view._read_only = self._read_only
        view.ptr = self.ptr + offset
        view.nbytes = nbytes
        return view

    def numpy(self, copy: bool = True) -> np.ndarray:
        """The contents, once their writers on every queue have finished.

        `copy=False` also waits for readers and gives a writable view; it needs `shared` or `host`
        memory.
        """
        return hook.to_numpy(self, copy)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return hook.interop.to_ndarray(self, dtype, copy)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule of this memory. `stream`, or else the caller, waits for the work on it."""
        return hook.interop.to_dlpack(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> Any:
        return hook.interop.dlpack_device(self)

    @property
    def __cuda_array_interface__(self) -> Any:
        """Only CUDA memory has this. Reading it waits for the work on these bytes."""
        return hook.interop.cuda_array_interface(self)

    def __reduce__(self) -> Reduced:
        return reduced("Array", self.numpy(), str(self.kind), self.device.id)

    def __copy__(self) -> Any:
        return hook.duplicate(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return hook.duplicate(self)

    def __str__(self) -> str:
        """The contents, as NumPy prints them."""
        return values.as_text(self)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __repr__(self) -> str:
        return (
            f"<Array {self.dtype}{list(self.shape)}, {self.kind} memory "
            f"on {self.device.id} at {self.ptr:#x}>"
        )


if not _IS_COMPILED:
    # Python would swallow a Ctrl-C that landed in the code of `__del__`.
    Array.__del__ = property(operator.attrgetter("_on_drop"))  # type: ignore[assignment]


def _as_number(array: Array, kind: type) -> Any:
    value = array.item()
    try:
        return kind(value)
    except TypeError:
        raise NotANumberError(f"{array.dtype} has no {kind.__name__} value: use item()") from None


def _blank_array(allocation: Allocation, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    array = Array.__new__(Array)
    array._on_drop = _NOTHING
    array._allocation = allocation
    array.ptr = allocation.address
    array.nbytes = allocation.nbytes
    array.shape = shape
    array.dtype = dtype
    array._read_only = False
    array._owner = None
    return array


def new_array(allocation: Allocation, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """The Array that owns an allocation, and covers all of it."""
    array = _blank_array(allocation, shape, dtype)
    array._on_drop = True if _IS_COMPILED else allocation.dropper()
    return array


def borrowed_array(
    allocation: Allocation,
    ptr: int,
    nbytes: int,
    shape: tuple[int, ...],
    dtype: np.dtype,
    read_only: bool,
    owner: Any,
) -> Array:
    """An Array that frees nothing, and keeps `owner` alive."""
    array = _blank_array(allocation, shape, dtype)
    array._owner = owner
    array._read_only = read_only
    array.ptr = ptr
    array.nbytes = nbytes
    return array


def is_read_only(array: Array) -> bool:
    return array._read_only


def first_bytes(array: Array, nbytes: int) -> Array:
    return array._view(0, nbytes, (nbytes,), np.dtype(np.uint8))


def cede(array: Array, make_owner: Callable[[Allocation], object]) -> None:
    """Leaves the freeing to `make_owner(allocation)`, which lives as long. Needs the lock."""
    holder = array._owner if array._on_drop is _NOTHING else array
    if type(holder) is Array:
        owner = holder
        if owner._on_drop is not _NOTHING:
            owner._owner = make_owner(owner._allocation)
            owner._on_drop = _NOTHING
