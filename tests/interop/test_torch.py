"""PyTorch on a GPU. Each test of ordering keeps one side busy for a tenth of a second."""

import time

import numpy as np
import pytest

import hetero
from hetero._interop import releasing
from hetero.conformance._tests.support import assert_equal, late_add, warm_up
from hetero.conformance._tests.test_dlpack import Tensor

pytestmark = pytest.mark.gpu

BUSY_CYCLES = 200_000_000


def fives_to_come(torch):
    tensor = torch.zeros(4, dtype=torch.int32, device="cuda")
    torch.cuda._sleep(BUSY_CYCLES)
    return tensor.fill_(5)


def test_a_launch_comes_between_pytorchs_earlier_and_later_work(torch, stream, on_gpu):
    tensor = fives_to_come(torch)
    late_add(on_gpu, tensor, tensor, 1, seconds=0.1)
    assert not stream.query(), "the host waited"
    assert tensor.sum().item() == 24


def test_pytorch_does_not_overwrite_what_a_launch_has_yet_to_read(torch, stream, on_gpu):
    result, tensor = on_gpu.zeros(4, "i4"), fives_to_come(torch)
    late_add(on_gpu, result, tensor, 1, seconds=0.1)
    tensor.fill_(0)
    assert_equal(result, [6] * 4)


@pytest.mark.parametrize("given", [True, False])
def test_an_import_holds_every_queue_for_its_producer(torch, stream, on_gpu, given):
    other = hetero.Queue(on_gpu.device.create_sub_devices(counts=[16])[0])
    warm_up(other)
    hetero.from_dlpack(torch.zeros(1, device="cuda")).numpy()
    result, tensor = other.zeros(4, "i4"), fives_to_come(torch)
    array = hetero.from_dlpack(tensor, queue=on_gpu if given else None)
    assert (array.ptr, array.kind, array.device) == (tensor.data_ptr(), "device", on_gpu.device)
    late_add(other, result, array, 1, seconds=0)
    assert not stream.query(), "the host waited"
    assert_equal(result, [6] * 4)


def test_an_export_holds_its_consumer(torch, stream, on_gpu):
    array = on_gpu.zeros(4, "i4")
    for share in (torch.from_dlpack, lambda array: torch.as_tensor(array, device="cuda")):
        on_gpu.fill(array, 0)
        late_add(on_gpu, array, array, 3, seconds=0.1)
        tensor = share(array)
        assert (tensor.data_ptr(), tensor.sum().item()) == (array.ptr, 12)


def test_an_export_is_not_reused_while_its_consumers_kernels_are_queued(torch, stream, gpu):
    queue = hetero.Queue(gpu, context=hetero.Context([gpu]))
    tensor = torch.from_dlpack(queue.full(4, 7, "i4"))
    torch.cuda._sleep(BUSY_CYCLES)
    total = tensor.sum()
    del tensor
    queue.wait()
    others = [queue.zeros(4, "i4") for _ in range(8)]
    queue.wait()
    assert not stream.query(), "the host waited"
    assert total.item() == 28
    del others
    queue.context.trim()
    assert queue.context.memory_stats().reserved_bytes == 0


def test_overlapping_views_and_plain_addresses_are_ordered(torch, on_gpu):
    other, tensor = hetero.Queue(on_gpu.device), torch.zeros(6, dtype=torch.int32, device="cuda")
    low, high = hetero.from_dlpack(tensor[:4]), hetero.from_dlpack(tensor[2:])
    late_add(on_gpu, low, low, 1, seconds=0.1)
    late_add(other, high, high, 10, seconds=0.02)
    late_add(on_gpu, tensor.data_ptr(), tensor.data_ptr(), 100, count=6, seconds=0)
    assert_equal(high, [111, 111, 110, 110])


def test_a_tensor_is_held_until_its_work_has_run(torch, on_gpu):
    before = torch.cuda.memory_allocated()
    tensor = torch.zeros(1 << 20, dtype=torch.int32, device="cuda")
    late_add(on_gpu, tensor, tensor, 1, count=1, seconds=0.3)
    del tensor
    assert torch.cuda.memory_allocated() >= before + (4 << 20)
    deadline = time.monotonic() + 20
    while torch.cuda.memory_allocated() > before:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_tensors_memory_is_held_although_its_data_is_replaced(torch, on_gpu):
    result, tensor = on_gpu.zeros(4, "i4"), torch.full((4,), 5, dtype=torch.int32, device="cuda")
    late_add(on_gpu, result, tensor, 1, seconds=0.2)
    address, tensor.data = tensor.data_ptr(), torch.zeros_like(tensor)
    with_same_size = [torch.zeros_like(tensor) for _ in range(64)]
    assert address not in [each.data_ptr() for each in with_same_size]
    assert_equal(result, [6] * 4)


def test_a_tensor_that_grows_is_read_anew(torch, on_gpu):
    tensor = torch.zeros(4, dtype=torch.int32, device="cuda")
    for count in (4, 1 << 23, 2):
        late_add(on_gpu, tensor.resize_(count).zero_()[-2:], tensor[-2:], 3, seconds=0)
        assert (tensor[-2:].tolist(), tensor.sum().item()) == ([3, 3], 6)


@pytest.mark.parametrize("first", [slice(None), slice(4)])
def test_a_loop_over_fresh_tensors_holds_a_bounded_number(torch, on_gpu, monkeypatch, first):
    monkeypatch.setattr(releasing, "_PENDING_SHARE_OF_DEVICE", on_gpu.device.memory_bytes)
    before, most = torch.cuda.memory_allocated(), 0
    for _ in range(30):
        tensor = torch.zeros(1 << 20, dtype=torch.int32, device="cuda")
        late_add(on_gpu, tensor[first], tensor, 1, count=1, seconds=0.01)
        del tensor
        most = max(most, torch.cuda.memory_allocated() - before)
    on_gpu.wait()
    assert most <= 5 * (4 << 20)
    assert torch.cuda.memory_allocated() <= before


def test_an_argument_is_ordered_with_imports_of_its_memory(torch, on_gpu):
    other, tensor = hetero.Queue(on_gpu.device), torch.zeros(4, dtype=torch.int32, device="cuda")
    array = hetero.from_dlpack(tensor)
    late_add(other, array, array, 1, seconds=0.1)
    late_add(on_gpu, tensor, tensor, 10, seconds=0.1)
    assert_equal(array, [11] * 4)


def test_a_tensor_of_heteros_own_memory_is_ordered_with_its_array(torch, on_gpu):
    other, array = hetero.Queue(on_gpu.device), on_gpu.zeros(4, "i4")
    tensor = torch.from_dlpack(array)
    late_add(other, array, array, 1, seconds=0.1)
    late_add(on_gpu, tensor, tensor, 10, seconds=0.1)
    assert_equal(array, [11] * 4)


def test_a_negated_view_is_not_copied_without_its_sign(torch, on_gpu):
    with pytest.raises(hetero.InvalidValueError, match="resolve_neg"):
        on_gpu.to_device(torch.tensor([1j, 2j]).conj().imag)


def test_copies_take_tensors(torch, stream, on_gpu):
    assert_equal(on_gpu.to_device(fives_to_come(torch)), [5] * 4)
    assert_equal(hetero.Queue("cpu").to_device(fives_to_come(torch)), [5] * 4)
    assert_equal(on_gpu.to_device(torch.arange(6).reshape(2, 3).T), np.arange(6).reshape(2, 3).T)
    array, tensor, host = on_gpu.zeros(4, "i4"), fives_to_come(torch), torch.zeros(4).int()
    late_add(on_gpu, array, array, 2, seconds=0.2)
    on_gpu.copy(tensor, array)
    assert tensor.sum().item() == 8
    on_gpu.copy(host, tensor)
    assert host.tolist() == [2] * 4


def test_refusals_name_the_remedy(torch, on_gpu):
    square = torch.zeros(4, 4, dtype=torch.int32, device="cuda")
    for tensor, message in [
        (square.T, "transposed.*contiguous"),
        (square[:, ::2], "strided.*contiguous"),
        (square[0].expand(4, 4), "broadcast.*contiguous"),
        (square.float(), "float32, not int32"),
        (square.bfloat16(), "bfloat16"),
        (square.float().requires_grad_(), "detach"),
        (square.to(torch.complex64).conj(), "conjugate"),
        (square[0, :1].to(torch.complex64).conj().imag, "negated.*resolve_neg"),
        (square.to_sparse(), "layout"),
        (square.cpu(), "host memory in place.*to_device"),
    ]:
        with pytest.raises(hetero.ArgumentError, match=f"'dst'.*{message}"):
            late_add(on_gpu, tensor, None, 1, count=0)
    with pytest.raises(hetero.ArgumentError, match=r"CUDA memory in place.*to_device"):
        late_add(hetero.Queue("cpu"), square, None, 1, count=0)
    late_add(on_gpu, square[:0], square[1:2, None], 1, count=0, seconds=0)


@pytest.mark.parametrize("kind", ["Parameter", "own"])
def test_a_subclass_is_ordered_too(torch, stream, on_gpu, kind):
    tensor = torch.nn.Parameter(fives_to_come(torch), requires_grad=False)
    if kind == "own":
        tensor = tensor.data.as_subclass(type("Own", (torch.Tensor,), {}))
    late_add(on_gpu, tensor, tensor, 1, seconds=0.1)
    assert not stream.query(), "the host waited"
    assert tensor.sum().item() == 24


def test_attributes_and_dlpack_agree_on_every_dtype(torch, gpu):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    for name in [*names.split(), "complex64", "complex128", "bfloat16", "float8_e4m3fn"]:
        tensor = torch.empty(3, 2, dtype=getattr(torch, name), device="cuda")[1:]
        quick, slow = hetero.from_dlpack(tensor), hetero.from_dlpack(Tensor(tensor))
        for field in ("ptr", "nbytes", "shape", "dtype", "kind"):
            assert getattr(quick, field) == getattr(slow, field)


def test_bfloat16_and_empty_tensors_go_there_and_back(torch, gpu):
    for tensor in (torch.arange(4, device="cuda").bfloat16(), torch.empty(0, 3, device="cuda")):
        back = torch.from_dlpack(hetero.from_dlpack(tensor))
        assert (back.dtype, back.device) == (tensor.dtype, tensor.device)
        assert torch.equal(back, tensor)


@pytest.mark.parametrize("pinned", [True, False])
def test_a_launch_is_done_with_host_tensors_on_return(torch, on_gpu, pinned):
    tensor = torch.zeros(4, dtype=torch.int32, pin_memory=pinned)
    late_add(on_gpu if pinned else hetero.Queue("cpu"), tensor, tensor, 2)
    assert tensor.tolist() == [2] * 4


def test_pointer_queries_know_pytorchs_memory(torch, on_gpu):
    gpu, tensor = on_gpu.device, torch.zeros(100, device="cuda")
    for context in (None, gpu.platform.default_context):
        assert hetero.get_pointer_type(tensor.data_ptr() + 40, context) == "device"
        assert hetero.get_pointer_device(tensor.data_ptr(), context) is gpu
    assert hetero.get_pointer_type(tensor.data_ptr(), hetero.Context([gpu])) == "unknown"
    pinned, plain, freed = torch.zeros(4, pin_memory=True), np.zeros(4), on_gpu.empty(4, "f4").ptr
    assert hetero.get_pointer_type(pinned.data_ptr()) == "host"
    for address in (0, 1, plain.ctypes.data, freed, 2**64 - 1):
        assert hetero.get_pointer_type(address) == "unknown"
    assert (tensor + 1).sum().item() == 100  # PyTorch would raise an error left behind


def test_pytorch_can_run_on_our_queue(torch, gpu):
    queue = hetero.Queue(gpu.create_sub_devices(counts=[16])[0])
    warm_up(queue)
    with torch.cuda.stream(torch.cuda.ExternalStream(queue.native_handle)):
        tensor = fives_to_come(torch)
        late_add(queue, tensor, tensor, 1)
        torch.cuda._sleep(BUSY_CYCLES)
        total = tensor.sum()
        queue.wait()
        assert torch.cuda.current_stream().query()
    assert total.item() == 24


def test_a_shared_array_reaches_pytorch_by_the_array_interface(torch, on_gpu):
    array = on_gpu.zeros(4, "i4", kind="shared")
    late_add(on_gpu, array, array, 3)
    tensor = torch.as_tensor(array, device="cuda")
    assert (tensor.data_ptr(), tensor.tolist()) == (array.ptr, [3] * 4)
