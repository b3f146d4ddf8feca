"""Kernels and helpers that several files share."""

import functools
import statistics
import time

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of

KINDS = ("device", "shared", "host")

PROGRAM = hetero.Program("""
    __kernel void add(__global int *dst, __global const int *src, int amount) {
        size_t i = get_global_id(0);
        dst[i] = src[i] + amount;
    }

    // Takes time in proportion to `steps`, and returns 0 in a way that no compiler can foresee.
    int linger(uint steps) {
        uint x = (uint)get_global_id(0) | 1u;
        for (uint i = 0; i < steps; i++) {
            x ^= x << 13;
            x ^= x >> 17;
            x ^= x << 5;
        }
        return x == 0;
    }

    // One work-item, which touches memory only once it has lingered.
    __kernel void late_add(__global int *dst, __global const int *src, int amount, int count,
                           uint steps) {
        int zero = linger(steps);
        for (int i = zero; i < count; i++)
            dst[i] = src[i] + amount;
    }

    __kernel void occupy(__global int *dst, uint steps) {
        dst[get_global_id(0)] = linger(steps);
    }

    __kernel void iterate(__global uint *x, uint steps) {
        uint value = *x;
        for (uint i = 0; i < steps; i++)
            value = value * 1664525u + 1u;
        *x = value;
    }
""")

# Bounds every busy kernel, even where a broken wait makes the device look infinitely fast.
MAX_STEPS = 1 << 29


def kernel(name):
    return PROGRAM.kernel(name)


def slow(test):
    """Gives a test the marker `slow`: it runs only under `-m slow`."""
    test.is_slow = True
    return test


def needs(device, *aspects):
    for aspect in aspects:
        if aspect not in device.aspects:
            pytest.skip(f"the device lacks the aspect {aspect}")


def needs_kind(device, kind):
    if kind != "device":
        needs(device, f"usm_{kind}")


def needs_image(queue, shape, dtype, *, channels, **settings):
    needs(queue.device, "image")
    if channels == 2:
        try:
            queue.empty_image(shape, dtype, channels=channels, **settings)
        except hetero.FeatureNotSupportedError:
            pytest.skip("the device lacks this format of two channels, which is optional")


def is_synchronous(device):
    return hardware_of(device).info.is_synchronous


def watches_work(test):
    """Marks a test that looks at work while it runs, which a synchronous device does not allow."""
    test.watches_work = True
    return test


def siblings(root):
    """The two smallest slices that share no units."""
    needs(root, "partition")
    step = root.partition_granularity
    if root.compute_units < 2 * step:
        pytest.skip("the device has room for one slice only")
    return root.create_sub_devices(counts=[step, step])


def full_slice(device):
    return device.create_sub_devices(counts=[device.compute_units])[0]


def ints(queue, count, start=0):
    return queue.to_device(np.arange(start, start + count, dtype="i4"))


def add(queue, dst, src, amount):
    queue.launch(kernel("add"), dst, src, amount, size=dst.shape[0])


def assert_equal(array, expected):
    np.testing.assert_array_equal(array.numpy(), expected)


def seconds_for(queue, enqueue):
    """The best of three runs: a loaded machine only ever adds time."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        enqueue()
        queue.wait()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_steps_per_second(queue, enqueue, limit):
    """Lengthens the work until it dwarfs a launch's delay, which load can make milliseconds."""
    times = []
    for steps in (1 << power for power in range(0, limit.bit_length(), 2)):
        times.append(seconds_for(queue, functools.partial(enqueue, steps)))
        if times[-1] > max(0.02, 10 * statistics.median(times[:3])):
            break
    return steps / times[-1]


@functools.cache
def finishes_long_loops(root):
    """Some drivers end a loop after 65,535 passes, and say nothing."""
    queue, steps, factor = hetero.Queue(root), 200_003, 1664525
    cell = queue.zeros(1, "u4")
    queue.launch(kernel("iterate"), cell, steps, size=1)
    return cell.item() == (pow(factor, steps, (factor - 1) << 32) - 1) // (factor - 1)


@functools.cache
def steps_per_second(root):
    if is_synchronous(root):  # nothing can overtake its work, so lingering would show nothing
        return 0
    if not finishes_long_loops(root):
        pytest.skip("the device cannot be kept busy: see test_a_long_loop_runs_to_its_end")
    queue = hetero.Queue(root)
    cell = queue.zeros(1, "i4")

    def enqueue(steps):
        queue.launch(kernel("late_add"), cell, cell, 0, 1, steps, size=1)

    return measure_steps_per_second(queue, enqueue, limit=1 << 24)


def late_add(queue, dst, src, amount, *, count=None, seconds=0.05):
    """As `add`, but the device first works for about `seconds`."""
    steps = min(int(steps_per_second(queue.device.root) * seconds), MAX_STEPS)
    count = dst.shape[0] if count is None else count
    queue.launch(kernel("late_add"), dst, src, amount, count, steps, size=1)


def warm_up(*queues):
    """Loading a kernel may take long or wait for the device, so it is done ahead."""
    for queue in queues:
        cell = queue.zeros(1, "i4")
        late_add(queue, cell, cell, 0, seconds=0)
        queue.wait()


def assert_while_busy(observe, claim):
    """`observe(seconds)` says whether it saw something happen while work of that length ran.

    A loaded machine can stall the test until the work is over, so longer work gets another try.
    """
    assert any(observe(seconds) for seconds in (0.1, 0.4, 1.2)), claim
