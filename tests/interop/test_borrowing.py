"""How long borrowed memory is held, and who else knows of it."""

import weakref

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero._interop import releasing
from hetero.conformance._tests.support import assert_equal, late_add, warm_up


def test_an_idle_import_lets_go_with_its_last_view(on_cpu):
    host = np.zeros(4, "i4")
    alive, view = weakref.ref(host), hetero.from_dlpack(host, queue=on_cpu)[1:]
    del host
    assert alive() is not None
    del view
    assert alive() is None


def test_a_wait_lets_go_of_what_it_waited_for(on_cpu):
    host = np.zeros(4, "i4")
    alive, array = weakref.ref(host), hetero.from_dlpack(host, queue=on_cpu)
    late_add(on_cpu, array, array, 1)
    del host, array
    on_cpu.wait()
    assert alive() is None


def test_an_imported_address_is_known_while_its_array_lives(on_cpu):
    host = np.zeros(4, "i4")
    address = host.ctypes.data
    assert hetero.get_pointer_type(address) == "unknown"
    array = hetero.from_dlpack(host, queue=on_cpu)
    assert hetero.get_pointer_type(address + 15, on_cpu.context) == "host"
    assert hetero.get_pointer_type(address + 16) == "unknown"
    late_add(on_cpu, address, address, 2, count=4)
    assert_equal(array, [2] * 4)
    with pytest.raises(hetero.InvalidPointerError, match="another library"):
        hetero.free(address, on_cpu.context)
    del array
    on_cpu.wait()
    assert hetero.get_pointer_type(address) == "unknown"


def test_a_copy_from_the_producer_waits_for_work_on_its_import(on_cpu):
    other, host = hetero.Queue(on_cpu.device), np.zeros(4, "i4")
    array = hetero.from_dlpack(host[2:], queue=on_cpu)
    late_add(on_cpu, array, array, 3)
    assert_equal(other.to_device(host[::-1]), [3, 3, 0, 0])


def test_an_import_joins_its_queues_context(on_cpu):
    part = on_cpu.device.create_sub_devices(equally=on_cpu.device.partition_granularity)[0]
    private = hetero.Queue(part, context=hetero.Context([part]))
    warm_up(private, on_cpu)
    host = np.zeros(4, "i4")
    first, second = (hetero.from_dlpack(host, queue=each) for each in (private, on_cpu))
    assert (first.context, first.device) == (private.context, part)
    late_add(private, first, first, 1)
    late_add(on_cpu, second, second, 1, seconds=0)
    assert_equal(second, [2] * 4)
    with pytest.raises(hetero.InvalidValueError, match=r"another context.*to_device"):
        hetero.from_dlpack(np.asarray(on_cpu.zeros(4, "i4", kind="host")), queue=private)


def test_two_platforms_take_turns_with_the_same_bytes():
    devices = [d for d in hetero.get_devices("cpu") if hardware_of(d).info.uses_host_memory]
    if devices[0].platform is devices[-1].platform:
        pytest.skip("needs CPU devices of two platforms")
    first, second = hetero.Queue(devices[0]), hetero.Queue(devices[-1])
    host = np.zeros(4, "i4")
    array = hetero.from_dlpack(host, queue=first)
    with pytest.raises(hetero.InvalidValueError, match="another platform"):
        hetero.from_dlpack(host[1:], queue=second)
    late_add(first, array, array, 1)
    del array
    assert_equal(hetero.from_dlpack(host, queue=second), [1] * 4)


def test_a_loop_over_fresh_arrays_holds_a_bounded_number(on_cpu, monkeypatch):
    monkeypatch.setattr(releasing, "_PENDING_SHARE_OF_DEVICE", on_cpu.device.memory_bytes)
    warm_up(on_cpu)
    producers, most = [], 0
    for _ in range(12):
        host = np.zeros(1 << 18, "i4")
        producers.append(weakref.ref(host))
        array = hetero.from_dlpack(host, queue=on_cpu)
        late_add(on_cpu, array, array, 1, count=1, seconds=0.02)
        del host, array
        most = max(most, sum(each() is not None for each in producers))
    on_cpu.wait()
    assert most <= 4


def test_a_pointer_query_starts_nothing(run_python):
    result = run_python("""
        import sys, types
        import hetero
        from hetero._base import process
        from hetero._driver.hardware import all_hardware

        sys.modules["torch"] = types.ModuleType("torch")  # imported, but CUDA is not running
        assert hetero.get_pointer_type(id(sys)) == "unknown"
        assert not all_hardware and not process._drivers_touched
        loaded = ("hetero._interop", "hetero.dask", "dask", "cupy", "jax", "pyopencl", "cuda")
        assert not set(loaded) & set(sys.modules)
    """)
    assert result.returncode == 0, result.stderr


def test_a_process_ends_cleanly_with_memory_still_shared(on_cpu, run_python):
    script = """
        import numpy as np
        import hetero
        from hetero.conformance._tests.support import late_add

        queue = hetero.Queue()
        unused, viewed = queue.zeros(4, "i4").__dlpack__(), np.from_dlpack(queue.zeros(4, "i4"))
        kept, dropped = (hetero.from_dlpack(np.zeros(4, "i4")) for _ in range(2))
        late_add(queue, kept, dropped, 1, seconds=0.3)
        del dropped
        raise SystemExit([queue.zeros(4, "i4").__dlpack__(), 7][1])
    """
    result = run_python(script, HETERO_DEVICE=on_cpu.device.id)
    assert (result.returncode, result.stderr) == (7, "")
