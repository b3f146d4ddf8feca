"""Raw allocations, which are addresses that the caller frees."""

from hetero._base.checks import as_address, as_count, check_type
from hetero._base.errors import InvalidPointerError
from hetero._base.kinds import MemoryKind
from hetero._devices.context import Context
from hetero._memory.addresses import find_allocation, unknown_pointer
from hetero._queues.queue import Queue, submitter_of


def malloc_device(nbytes: int, queue: Queue) -> int:
    """Memory that only the root of the queue's device can use. Zero bytes gives 0."""
    return _malloc(nbytes, queue, MemoryKind.DEVICE)


def malloc_shared(nbytes: int, queue: Queue) -> int:
    """Memory that migrates between the host and the context's devices."""
    return _malloc(nbytes, queue, MemoryKind.SHARED)


def malloc_host(nbytes: int, queue: Queue) -> int:
    """Host memory that the context's devices can use."""
    return _malloc(nbytes, queue, MemoryKind.HOST)


def _malloc(nbytes: int, queue: Queue, kind: MemoryKind) -> int:
    check_type(queue, Queue, "queue")
    allocation = submitter_of(queue).allocate(as_count(nbytes, "nbytes"), kind)
    allocation.raw = True
    return allocation.address


def free(ptr: int, context: Context) -> None:
    """Frees what a `malloc_` function gave. It is reused only once the work on it has run."""
    check_type(context, Context, "context")
    address = as_address(ptr)
    if address == 0:
        return
    allocation = find_allocation(address)
    if allocation is None or allocation.context is not context:
        raise unknown_pointer(address, context)
    if not allocation.raw:
        raise InvalidPointerError(
            f"address {address:#x} did not come from malloc: it belongs to an Array, which is "
            "freed when its last view goes, or to another library"
        )
    if address != allocation.address:
        raise InvalidPointerError(
            f"address {address:#x} is interior: its allocation starts at {allocation.address:#x}"
        )
    with allocation.hardware.driver.lock:
        if not allocation.live:  # another thread has just freed it
            raise InvalidPointerError(f"address {address:#x} has been freed")
        allocation.drop()
