"""Tensors as arguments, and queues on others' streams, as far as that needs no GPU."""

import textwrap
from pathlib import Path

import pytest

PRELUDE = f"""
import ctypes, itertools, sys, time
sys.path.append({str(Path(__file__).parents[1] / "driver")!r})
from borrowed import *
from hetero._interop import releasing
"""


@pytest.fixture
def check(site):
    return lambda code: site.check(PRELUDE + textwrap.dedent(code), HETERO_BACKENDS="host")


def test_a_tensor_is_ordered_with_its_stream_and_held_until_its_work_has_run(check):
    check("""
        for each in (queue, hetero.Queue(queue.device, stream=0)):
            tensor, seen = TorchTensor(Storage(4)), ctypes.c_int()
            sleep_on(stream, nanoseconds=100_000_000)
            backend.fill(stream, tensor.data_ptr(), np.int32(5).tobytes(), 16)
            each.launch(add_one, tensor, size=1)
            keep_busy(each, 0.5)
            each.launch(add_one, tensor, size=1)
            backend.copy(stream, ctypes.addressof(seen), tensor.data_ptr(), 4)
            values = tensor.values
            del tensor
            deadline = time.monotonic() + 60
            while storages and time.monotonic() < deadline:  # with no call of hetero
                time.sleep(0.005)
            assert (len(storages), values[0]) == (0, 7)
            assert backend.wait(backend.record(stream, False), 60)
            assert seen.value == 7
    """)


def test_a_loop_over_parts_of_fresh_tensors_holds_a_bounded_number(check):
    check("""
        releasing._PENDING_SHARE_OF_DEVICE = queue.device.memory_bytes
        most = 0
        for _ in range(12):
            storage = Storage(1 << 20)
            keep_busy(queue, 0.03)
            for part in (slice(4), slice(None)):
                queue.launch(add_one, TorchTensor(storage, part), size=1)
            most = max(most, len(storages))
        queue.wait()
        assert most <= 5, most
    """)


def test_tensors_are_still_given_back_after_an_interrupt_at_any_moment(check):
    check("""
        from test_interrupts import interrupt_at

        sys.unraisablehook = lambda each: None  # the end of a debt has to be Python code
        releasing._POLL_SECONDS = 600  # so that only a wait gives tensors back

        def launch_and_wait(storage):
            queue.launch(add_one, TorchTensor(storage), size=1)
            queue.wait()

        kept = Storage(4)
        launch_and_wait(kept)
        for moment in itertools.count():
            struck = interrupt_at(moment, lambda: launch_and_wait(kept))
            launch_and_wait(Storage(4))
            assert list(storages) == [kept], moment
            if not struck:
                break
        assert moment > 10
    """)


def test_a_cupy_that_cannot_be_read_quickly_goes_by_dlpack(check):
    check("""
        array = OldCupyArray()
        queue.launch(add_one, array, size=1)
        assert array.data.tolist() == [6, 5, 5, 5]
    """)


def test_a_stream_finds_its_device(check):
    check("""
        import pytest

        first, second = queue.device.platform.devices
        context, of_second = hetero.Context([second]), hetero.Queue(second)
        of_pytorch = SimpleNamespace(cuda_stream=0, device_index=1, synchronize=None)
        assert hetero.Queue(stream=0).device is first
        assert hetero.Queue(second, stream=0).device is second
        assert hetero.Queue(context=context, stream=0).device is second
        for given in (of_second, of_pytorch):
            assert hetero.Queue(stream=given).device is second
            with pytest.raises(hetero.InvalidValueError, match="runs on .*1, not on .*0"):
                hetero.Queue(first, stream=given)
    """)
