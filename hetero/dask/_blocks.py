"""Maps a kernel over the blocks of Dask arrays."""

import copy
import itertools
import math
import operator
import uuid
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from hetero._base.checks import brief, check_type
from hetero._base.errors import ArgumentError, InvalidValueError
from hetero._contract.signature import ImageType, Parameter, PointerType
from hetero._launch.packers import ReadOnly
from hetero._memory.array import Array
from hetero._memory.foreign import from_dlpack, is_tensor
from hetero._memory.image import Image
from hetero._memory.window import Window
from hetero._programs.program import Kernel
from hetero.dask._workers import get_queue


@dataclass(frozen=True)
class Block:
    """Where a block of the first array that the kernel writes lies in the whole, in elements."""

    shape: tuple[int, ...]
    start: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def map_blocks(
    kernel: Kernel, *args: Any, size: Any = None, group: Any = None, local_bytes: Any = 0
) -> Any:
    """Launches a kernel once for each block of the Dask arrays among `args`, lazily.

    Returns a new Dask array for the one that the kernel writes, or a tuple if it writes several.
    `size` defaults to the block's elements. It, `group`, `local_bytes` and any argument may be a
    function of the `Block`.
    """
    check_type(kernel, Kernel, "kernel")
    if len(args) != len(kernel.parameters):
        raise ArgumentError(f"{kernel} takes {len(kernel.parameters)} arguments, not {len(args)}")
    arrays, written, others = _sort_arguments(kernel, args)
    if not written:
        raise InvalidValueError(
            f"{kernel} writes no Dask array: give one, such as dask.array.zeros_like(x), "
            "for a pointer that is not const"
        )
    leader = arrays[written[0]]
    arrays = {place: _aligned(array, leader) for place, array in arrays.items()}
    options = {"size": size, "group": group, "local_bytes": local_bytes}
    options = {name: _snapshot(value) for name, value in options.items()}
    name = f"{kernel.name}-{uuid.uuid4().hex}"
    # A key of its own, so that the kernel and whole arguments travel once to each worker.
    job = dask.delayed(_Job(kernel, others, list(arrays), written, options), name=f"job-{name}")
    columns = zip(*(_keys(array.name, array) for array in arrays.values()), strict=True)
    tasks = {
        (name, number): (partial(_run, block), job.key, *keys)
        for number, (block, keys) in enumerate(zip(_blocks(leader), columns, strict=True))
    }
    graph = HighLevelGraph.from_collections(name, tasks, [job, *arrays.values()])
    results = [_result(graph, name, number, arrays[place]) for number, place in enumerate(written)]
    return results[0] if len(results) == 1 else tuple(results)


def _sort_arguments(
    kernel: Kernel, args: tuple[Any, ...]
) -> tuple[dict[int, Any], list[int], dict[int, Any]]:
    """By position: the Dask arrays, those of them that are written, and the other arguments."""
    arrays, written, others = {}, [], {}
    for place, (parameter, given) in enumerate(zip(kernel.parameters, args, strict=True)):
        value = given.array if isinstance(given, ReadOnly) else given
        is_pointer = isinstance(parameter.type, PointerType) and not parameter.is_local
        writes = is_pointer and not parameter.type.read_only and value is given  # type: ignore[attr-defined]
        if isinstance(value, da.Array):
            if not is_pointer:
                raise _refusal(kernel, parameter, "a Dask array, which only a pointer takes")
            if math.isnan(value.size):
                raise _refusal(kernel, parameter, "unknown chunks: call compute_chunk_sizes()")
            arrays[place] = value
            written += [place] * writes
        elif is_pointer and (is_tensor(value) or isinstance(value, Window)):
            if writes:
                problem = (
                    "a whole array, whose changes would be lost: give a Dask array, or ReadOnly"
                )
                raise _refusal(kernel, parameter, problem)
            others[place] = _Whole(_host_copy(value))
        elif (
            isinstance(parameter.type, ImageType)
            and parameter.type.access != "read_only"
            and value is given
        ):
            raise _refusal(kernel, parameter, "an image, whose changes would be lost")
        elif isinstance(value, Image):
            format = {name: getattr(value, name) for name in ("channels", "normalized", "layered")}
            others[place] = _Whole(value.numpy(), format)
        else:
            others[place] = _snapshot(given)
    return arrays, written, others


def _snapshot(value: Any) -> Any:
    """The launches come later, and must not see what the caller changes meanwhile."""
    try:
        return value if callable(value) else copy.deepcopy(value)
    except TypeError as error:
        raise InvalidValueError(f"cannot keep {brief(value)} for later launches: {error}") from None


def _host_copy(array: Any) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array.copy()
    return (array if isinstance(array, Array | Window) else from_dlpack(array)).numpy()


def _refusal(kernel: Kernel, parameter: Parameter, problem: str) -> ArgumentError:
    return ArgumentError(
        f"kernel {kernel.name!r}, parameter {parameter.name!r} ({parameter.type}), "
        f"was given {problem}"
    )


def _aligned(array: Any, leader: Any) -> Any:
    """Cut as the leader is along each axis that the leader cuts, and along no other."""
    chunks = [(extent,) for extent in array.shape]
    for axis, cuts in enumerate(leader.chunks):
        if len(cuts) > 1:
            if array.shape[axis : axis + 1] != (leader.shape[axis],):
                raise InvalidValueError(
                    f"shapes {leader.shape} and {array.shape} differ in axis {axis}, which is cut "
                    "into blocks: rechunk the first array that the kernel writes, or give the "
                    "other as a NumPy array, which goes whole to every block"
                )
            chunks[axis] = cuts
    return array.rechunk(tuple(chunks))


def _keys(name: str, array: Any) -> list[tuple[Any, ...]]:
    return [(name, *index) for index in np.ndindex(array.numblocks)]


def _blocks(array: Any) -> list[Block]:
    starts = [list(itertools.accumulate(cuts, initial=0))[:-1] for cuts in array.chunks]
    return list(map(Block, itertools.product(*array.chunks), itertools.product(*starts)))


def _result(graph: Any, launches: str, number: int, like: Any) -> Any:
    name = f"result-{number}-{launches}"
    tasks = {
        key: (operator.itemgetter(number), (launches, block))
        for block, key in enumerate(_keys(name, like))
    }
    whole = HighLevelGraph({**graph.layers, name: tasks}, {**graph.dependencies, name: {launches}})
    dtype = like.dtype.newbyteorder("=")
    return da.Array(whole, name, like.chunks, meta=np.empty((0,) * like.ndim, dtype))


class _Whole:
    """An argument that every block reads. It is copied to each device once."""

    def __init__(self, contents: np.ndarray, format: dict[str, Any] | None = None) -> None:
        self._contents, self._format = contents, format  # only an image has a format
        self._copies: dict[Any, Array | Image] = {}

    def __call__(self, block: Block) -> ReadOnly:
        queue = get_queue()
        if queue.device.root not in self._copies:
            make = queue.to_image if self._format else queue.to_device
            self._copies[queue.device.root] = make(self._contents, **self._format or {})
        return ReadOnly(self._copies[queue.device.root])

    def __reduce__(self) -> tuple[Any, ...]:
        return _Whole, (self._contents, self._format)


class _Job:
    def __init__(
        self,
        kernel: Kernel,
        others: dict[int, Any],
        blocked: list[int],
        written: list[int],
        options: dict[str, Any],
    ) -> None:
        self.kernel = kernel
        self.others = others
        self.blocked = blocked
        self.written = written
        self.options = options


def _run(block: Block, job: _Job, *contents: Any) -> tuple[np.ndarray, ...]:
    """Works on copies, so that Dask may run it again after losing a worker."""

    def for_block(value: Any) -> Any:
        return value(block) if callable(value) else value

    queue = get_queue()
    arguments = {place: for_block(value) for place, value in job.others.items()}
    arguments.update(zip(job.blocked, map(queue.to_device, contents), strict=True))
    options = {name: for_block(value) for name, value in job.options.items()}
    if options["size"] is None:
        options["size"] = block.size
    queue.launch(job.kernel, *(arguments[place] for place in sorted(arguments)), **options)
    return tuple(arguments[place].numpy() for place in job.written)
