"""Raw addresses, and what can be asked about them."""

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of

from .support import KINDS, full_slice, needs_kind


@pytest.mark.parametrize("kind", KINDS)
def test_every_byte_of_an_allocation_is_known_until_it_is_freed(device, kind):
    needs_kind(device, kind)
    context = hetero.Context([device.root])
    queue = hetero.Queue(full_slice(device), context=context)
    address = getattr(hetero, f"malloc_{kind}")(1000, queue)
    owner = device.root if kind == "host" else queue.device
    for inside in (address, address + 1, address + 999):
        assert hetero.get_pointer_type(inside, context) is hetero.MemoryKind(kind)
        assert hetero.get_pointer_type(inside) == kind
        assert hetero.get_pointer_device(inside, context) is owner
        assert hetero.get_pointer_device(inside) is owner
    assert hetero.get_pointer_type(address + 1000, context) == "unknown"
    assert hetero.get_pointer_type(address - 1, context) == "unknown"

    hetero.free(address, context)
    assert hetero.get_pointer_type(address) == "unknown"
    with pytest.raises(hetero.InvalidPointerError):
        hetero.get_pointer_device(address)


def test_queries_take_an_array(queue):
    view = queue.zeros(10, "i4")[3:]
    assert hetero.get_pointer_type(view, queue.context) == "device"
    assert hetero.get_pointer_device(view, queue.context) is queue.device


def test_all_other_addresses_are_unknown(queue):
    plain = np.zeros(100)
    foreign = hetero.Queue(queue.device, context=hetero.Context([queue.device])).zeros(4, "i4")
    for address in (None, 0, 1, 2**64 - 1, plain.ctypes.data, foreign.ptr, foreign):
        assert hetero.get_pointer_type(address, queue.context) == "unknown"
        with pytest.raises(hetero.InvalidPointerError):
            hetero.get_pointer_device(address, queue.context)
    assert hetero.get_pointer_type(plain.ctypes.data) == "unknown"


def test_a_reused_address_reports_its_new_device(root):
    context = hetero.Context([root])
    for device in (root, full_slice(root), root):
        address = hetero.malloc_device(256, hetero.Queue(device, context=context))
        assert hetero.get_pointer_device(address, context) is device
        hetero.free(address, context)


def test_zero_bytes_is_the_null_address(queue):
    assert hetero.malloc_device(0, queue) == 0
    hetero.free(0, queue.context)


def test_a_double_interior_or_foreign_free_is_refused(queue):
    address = hetero.malloc_device(64, queue)
    plain = np.zeros(8)
    wrong = [(address + 8, queue.context), (plain.ctypes.data, queue.context)]
    for arguments in [*wrong, (address, hetero.Context([queue.device]))]:
        with pytest.raises(hetero.InvalidPointerError):
            hetero.free(*arguments)
        assert hetero.get_pointer_type(address, queue.context) == "device"
    hetero.free(address, queue.context)
    with pytest.raises(hetero.InvalidPointerError):
        hetero.free(address, queue.context)


def test_the_aspect_says_whether_a_kernel_sees_the_hosts_addresses(queue):
    if "real_addresses" not in queue.device.aspects:
        assert not queue.device.aspects & {"usm_shared", "usm_host"}
        assert not hardware_of(queue.device).info.uses_host_memory
        return
    source = "__kernel void where(__global ulong *out) { *out = (ulong)out; }"
    out = queue.zeros(2, "u8")[1:]
    queue.launch(hetero.Program(source).kernel("where"), out, size=1)
    assert out.item() == out.ptr, "if addresses are made up, set DeviceInfo.has_real_addresses"
