"""Decides which device, context and record another library's memory belongs to."""

from hetero._base.kinds import MemoryKind
from hetero._base.mixed_errors import SharingError
from hetero._contract.backend import Backend
from hetero._contract.capabilities import Capability, capabilities_of
from hetero._contract.plugins import get_backends, is_a_driver_running
from hetero._contract.records import ForeignMemory
from hetero._devices.device import Device, hardware_of
from hetero._devices.platform import Platform, platforms_of, started_platforms
from hetero._devices.selector import get_devices, select_device
from hetero._driver.hardware import all_hardware
from hetero._interop import leases
from hetero._interop.dlpack import TypeAndId, memory_name
from hetero._interop.offer import Offer
from hetero._memory.addresses import find_allocation
from hetero._memory.allocation import Allocation, allocation_of, new_allocation
from hetero._memory.array import Array
from hetero._queues.spare import spare_queue
from hetero._queues.submitter import Submitter

_COPY_IT = "copy it with queue.to_device"
_COPY_BY_HOST = "copy it to the host, then use queue.to_device"

_finders: dict[Platform, None] = {}


def queue_at(where: TypeAndId, queue: Submitter | None) -> Submitter:
    """The queue that is to wait for a producer: the user's own, if it is on that very device."""
    device_type, number = where
    if queue is not None:
        if queue.hardware.dlpack_type != device_type:
            is_served = any(each.dlpack_type == device_type for each in all_hardware)
            name, advice = memory_name(device_type), _COPY_IT if is_served else _COPY_BY_HOST
            raise SharingError(f"{queue.device.id} cannot use {name} in place: {advice}")
        if number is None or queue.hardware.dlpack_device == where:
            return queue
    for platform in _start_finders() if queue is None else [queue.device.platform]:
        for root in platform.devices:
            own = hardware_of(root).dlpack_device
            if own is not None and own[0] == device_type and number in (None, own[1]):
                return spare_queue(root, "imports")
    raise SharingError(
        f"it is {memory_name(device_type)}, and hetero has no such device (`hetero devices` says "
        f"why): {_COPY_BY_HOST}"
    )


def record_of(
    offer: Offer, queue: Submitter | None, waiting: Submitter | None
) -> tuple[Allocation, object]:
    """The offer's record, and what an Array of it must keep alive. Host memory has no `waiting`."""
    if offer.nbytes == 0:
        user = queue or waiting or spare_queue(_host_device(), "imports")
        kind = MemoryKind.DEVICE if waiting else MemoryKind.HOST
        return new_allocation(0, 0, kind, user.device, user.context, user.hardware, None), None
    own = find_allocation(offer.address, False)
    if own is not None:
        if offer.address + offer.nbytes > own.address + own.nbytes:
            raise SharingError("it reaches past the end of the allocation that it starts in")
        return own, offer.keep
    if waiting is None and (queue is None or queue.hardware.info.uses_host_memory):
        root = _host_device() if queue is None else queue.device.root
        # Every device of a platform may be given `host` memory, so each must reach it.
        reached = all(hardware_of(each).info.uses_host_memory for each in root.platform.devices)
        return _lease(offer, root, 0, "host" if reached else "device", queue), None
    asker = waiting or queue
    assert asker is not None
    if found := _ask_driver(asker.device.platform, offer.address):
        root, memory = found
        return _lease(offer, root, memory.address, memory.kind, queue), None
    if waiting is None:
        raise SharingError(f"{asker.device.id} cannot use host memory in place: {_COPY_IT}")
    raise SharingError(f"its driver does not know its address {offer.address:#x} (freed?)")


def lease_address(address: int) -> Allocation | None:
    """The record of the borrowed memory, or the driver's allocation, that holds an address."""
    if imported := leases.covering(address):
        return imported
    if not _finders and is_a_driver_running():
        _start_finders()
    for platform in started_platforms():
        if found := _ask_driver(platform, address):
            root, memory = found
            ledger, end = leases.ledger_for(root, memory.address), memory.address + memory.nbytes
            terms = leases.Terms(ledger, MemoryKind(memory.kind), root, platform.default_context)
            return leases.begin(terms, memory.address, end, [])
    return None


def check_reach(array: Array, queue: Submitter) -> None:
    allocation = allocation_of(array)
    if allocation.device_only and allocation.hardware is not queue.hardware:
        raise SharingError(
            f"it is device memory of {allocation.hardware.device_id}, which {queue.device.id} "
            f"cannot use in place: {_COPY_IT}"
        )
    if allocation.context is not queue.context:
        raise SharingError(
            f"it is hetero's memory, of another context than the queue's: {_COPY_IT}"
        )


def _start_finders() -> list[Platform]:
    """Starts the drivers that know other libraries' memory, and no others."""
    for backend in get_backends():
        if Capability.FOREIGN_MEMORY in capabilities_of(backend, Backend):
            _finders.update(dict.fromkeys(platforms_of(backend)))
    return list(_finders)


def _ask_driver(platform: Platform, address: int) -> tuple[Device, ForeignMemory] | None:
    """The root device and the whole allocation at an address, if the platform knows them."""
    roots = {root: hardware_of(root) for root in platform.devices}
    asked = next((each for each in roots.values() if not each.health.halted), None)
    if asked is None or Capability.FOREIGN_MEMORY not in asked.driver.capabilities:
        return None
    memory = asked.call(asked.backend.find_foreign, address)
    for root, hardware in roots.items():
        if memory is not None and hardware.info.handle == memory.device:
            return root, memory
    return None


def _host_device() -> Device:
    """The default device if it can use host memory in place, or else the best that can."""
    default = select_device()
    for device in [default] if hardware_of(default).info.uses_host_memory else get_devices():
        if hardware_of(device).info.uses_host_memory:
            return device.root
    raise SharingError(f"no device here can use host memory in place: {_COPY_IT}")


def _lease(
    offer: Offer, root: Device, allocation_start: int, kind: str, queue: Submitter | None
) -> Allocation:
    device, context = root, root.platform.default_context
    if queue is not None:
        context = queue.context
        if root not in context and root is queue.device.root:
            device = queue.device
    ledger, end = leases.ledger_for(root, allocation_start), offer.address + offer.nbytes
    leases.take_over(ledger, offer.address, end)
    terms = leases.Terms(ledger, MemoryKind(kind), device, context)
    return leases.begin(terms, offer.address, end, [offer.keep])
