"""`Queue(stream=...)`: queues on other libraries' streams."""

import gc
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero.conformance._tests.support import assert_equal, late_add, warm_up

BUSY_CYCLES = 200_000_000


def fives_to_come(torch):
    tensor = torch.zeros(4, dtype=torch.int32, device="cuda")
    torch.cuda._sleep(BUSY_CYCLES)
    return tensor.fill_(5)


@pytest.mark.gpu
def test_its_librarys_arrays_need_no_events(torch, stream, gpu, monkeypatch):
    queue = hetero.Queue(stream=stream)
    assert (queue.device, queue.native_handle) == (gpu, stream.cuda_stream or 1)
    warm_up(queue)
    monkeypatch.setattr(hardware_of(gpu).backend, "wait_for", None)
    tensor = fives_to_come(torch)
    late_add(queue, tensor, tensor, 1, seconds=0.1)
    assert not stream.query(), "the host waited"
    assert tensor.sum().item() == 24


@pytest.mark.gpu
def test_it_is_still_ordered_with_another_current_stream(torch, stream):
    queue = hetero.Queue(stream=stream)
    warm_up(queue)
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = fives_to_come(torch)
        late_add(queue, tensor, tensor, 1, seconds=0.1)
        assert tensor.sum().item() == 24


@pytest.mark.gpu
def test_it_does_all_that_a_queue_does(torch, stream, on_gpu):
    queue = hetero.Queue("cuda", stream=stream)
    array, wide = queue.to_device(np.arange(4, dtype="i4")), queue.full(3, 2.5, "f8")
    with queue.capture() as graph:
        late_add(queue, array, array, 1, seconds=0.05)
    start = queue.record()
    queue.replay(graph)
    late_add(on_gpu, array, array, 10, seconds=0.05)
    queue.copy(array[:2], array[2:])
    assert_equal(array, [13, 14, 13, 14])
    assert hetero.reduce(queue, wide) == 7.5
    assert queue.record().elapsed_since(start) > 0.02
    torch.cuda._sleep(BUSY_CYCLES)
    queue.wait()
    assert stream.query()


@pytest.mark.gpu
def test_any_thread_can_launch_on_it(torch, stream):
    queue, tensor = hetero.Queue(stream=stream), fives_to_come(torch)
    array = hetero.from_dlpack(tensor)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(late_add, queue, array, array, 1).result()
    assert tensor.sum().item() == 24


@pytest.mark.gpu
def test_the_stream_is_kept_alive_and_never_destroyed(library):
    cupy = library("cupy")
    stream = cupy.cuda.Stream(non_blocking=True)
    queue, alive = hetero.Queue(stream=stream), weakref.ref(stream)
    with stream:
        array = cupy.zeros(4, "i4")
        late_add(queue, array, array, 3)
        assert array.get().tolist() == [3] * 4
    del stream
    gc.collect()
    assert_equal(queue.full(4, 1, "i4"), [1] * 4)
    stream, other = alive(), hetero.Queue(queue.device)
    queue.wait()
    del queue
    other.wait()
    with stream:
        assert cupy.ones(4).sum().get() == 4
    del stream
    other.wait()
    assert alive() is None


@pytest.mark.gpu
def test_every_way_to_give_a_stream(library, gpu):
    cupy = library("cupy")
    stream = cupy.cuda.Stream()
    without_protocol = types.SimpleNamespace(ptr=stream.ptr, synchronize=stream.synchronize)
    for given in (stream, stream.ptr, np.uint64(stream.ptr), without_protocol):
        assert hetero.Queue(stream=given).native_handle == stream.ptr
    for given in (0, 1, cupy.cuda.Stream.null):
        assert_equal(hetero.Queue(gpu, stream=given).full(2, 7.0, "f8"), [7, 7])
    for given, message in [(cupy.cuda.Stream.ptds, "per-thread"), (5, "not the handle")]:
        with pytest.raises(hetero.InvalidValueError, match=message):
            hetero.Queue(stream=given)


@pytest.mark.gpu
def test_a_stream_brings_its_slice(gpu):
    low, high = gpu.create_sub_devices(counts=[16, 32])
    inner = high.create_sub_devices(counts=[32])[0]
    sliced = hetero.Queue(high)
    assert hetero.Queue(stream=sliced).device is high
    assert [hetero.Queue(each, stream=sliced).device for each in (gpu, inner)] == [high, inner]
    for stream in (sliced, hetero.Queue(gpu), 0):
        with pytest.raises(hetero.InvalidValueError, match=r"runs on cuda.*, not on cuda"):
            hetero.Queue(low, stream=stream)
    with pytest.raises(hetero.InvalidValueError, match="is not in"):
        hetero.Queue(context=hetero.Context([low]), stream=sliced)


@pytest.mark.parametrize("stream", [True, 1.0, "0", -1, 1 << 64, np.zeros(1), hetero.Queue])
def test_what_is_no_stream_is_refused(stream):
    with pytest.raises(hetero.InvalidValueError, match=r"a stream('s handle|$)"):
        hetero.Queue("cpu", stream=stream)


def test_only_cuda_has_streams():
    with pytest.raises(hetero.FeatureNotSupportedError, match="cannot be a CUDA stream"):
        hetero.Queue("cpu", stream=0)
