"""The algorithms beside NumPy, on seeded data. Each dtype costs a build, so only a few are used."""

import numpy as np
import pytest

import hetero

from .support import assert_equal, needs, slow

SIZES = (0, 1, 2, 31, 1000, 4097, 300_001)
LATEST = hetero.Operator("b ? b : a", identity=0)


def awkward_floats(rng, size):
    special = np.float32([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1e-45, -1, 1])
    return np.where(
        rng.random(size) < 0.3, rng.choice(special, size), rng.normal(size=size)
    ).astype("f4")


def off_the_start(queue, host):
    """A view, which no kernel can take to be aligned for vectors."""
    return queue.to_device(np.concatenate([np.zeros(1, host.dtype), host]))[1:]


def test_transform_evaluates_arrays_numbers_and_single_elements(queue):
    for size in SIZES:
        host = np.arange(size, dtype="f4") % 100
        x, y, b = off_the_start(queue, host), queue.full(size, 3, "f4"), queue.full(1, 7, "i2")
        assert hetero.transform(queue, "a * x + y - b", a=2.0, x=x, y=y, b=b, out=y) is y
        assert_equal(y, 2 * host - 4)


def test_transform_reduce_gives_a_dot_product(queue):
    rng = np.random.default_rng(0)
    for size in SIZES:
        x, y = rng.random((2, size), "f4")
        dot = hetero.transform_reduce(
            queue, "x * y", x=off_the_start(queue, x), y=queue.to_device(y)
        )
        assert type(dot) is np.float32
        assert dot == pytest.approx(x.astype("f8") @ y, rel=5e-7)


def test_argmax_gives_the_first_of_equals_and_of_nans(queue):
    rng = np.random.default_rng(1)
    for size in SIZES[1:]:
        for host in (rng.integers(0, 9, size).astype("f4"), awkward_floats(rng, size)):
            found = hetero.reduce(queue, off_the_start(queue, host), "argmax")
            assert (type(found), found) == (np.int64, host.argmax())


def test_an_operator_need_not_commute(queue):
    rng = np.random.default_rng(2)
    for size in SIZES[1:]:
        host = (rng.integers(1, 1000, size) * (rng.random(size) < 0.01)).astype("i4")
        latest = host[np.maximum.accumulate(np.where(host != 0, np.arange(size), 0))]
        array = off_the_start(queue, host)
        assert_equal(hetero.scan(queue, array, LATEST), latest)
        assert hetero.reduce(queue, array, LATEST) == latest[-1]


def test_scan_widens_integers_and_can_leave_out_its_own_element(queue):
    rng = np.random.default_rng(3)
    for size in SIZES:
        host = rng.integers(-(2**31), 2**31, size, "i4")
        array, sums = off_the_start(queue, host), host.cumsum(dtype="i8")
        np.testing.assert_array_equal(hetero.scan(queue, array).numpy(), sums, strict=True)
        assert_equal(hetero.scan(queue, array, exclusive=True), sums - host)


def test_scan_gives_the_same_bits_on_every_run_and_slice(queue):
    host = np.random.default_rng(4).random(1_000_003, "f4")
    found = [
        hetero.scan(each, each.to_device(host)).numpy()
        for each in (queue, queue, hetero.Queue(queue.device.root))
    ]
    assert len({each.tobytes() for each in found}) == 1
    np.testing.assert_allclose(found[0], host.cumsum(dtype="f8"), rtol=2e-5)


@pytest.mark.parametrize("descending", [False, True])
def test_sorts_are_stable_with_nans_last(queue, descending):
    rng = np.random.default_rng(5)
    for size in SIZES:
        host = awkward_floats(rng, size)
        order = np.argsort(-host if descending else host, kind="stable")
        keys, values = off_the_start(queue, host), queue.to_device(np.arange(size, dtype="u4"))
        found = hetero.argsort(queue, keys, descending=descending).numpy()
        np.testing.assert_array_equal(found, order, strict=True)
        hetero.sort(queue, keys, values, descending=descending)
        assert_equal(values, order)
        assert keys.numpy().tobytes() == host[order].tobytes()


def test_compress_keeps_what_a_mask_picks(queue):
    rng = np.random.default_rng(6)
    for size in SIZES:
        for share in (0, 0.5, 1):
            host, mask = rng.random(size, "f4"), rng.random(size) < share
            kept = hetero.compress(queue, off_the_start(queue, host), off_the_start(queue, mask))
            np.testing.assert_array_equal(kept.numpy(), host[mask], strict=True)


@pytest.mark.parametrize("bins", [1, 256, 200_000])
def test_bincount_counts_even_and_skewed_values(queue, bins):
    rng = np.random.default_rng(7)
    for size in SIZES:
        for power in (1, 30):
            host = (rng.random(size) ** power * bins).astype("i4")
            counts = hetero.bincount(queue, off_the_start(queue, host), bins).numpy()
            np.testing.assert_array_equal(counts, np.bincount(host, minlength=bins), strict=True)


def test_bad_data_raises_at_the_next_wait_or_read_and_only_once(queue):
    values = queue.to_device(np.int32([0, 1, 5, 1]))
    counts = hetero.bincount(queue, values, 2)
    with pytest.raises(hetero.InvalidValueError, match="element 2 was 5"):
        counts.numpy()
    offsets, out = queue.to_device([0, 3, 2]), queue.empty(2, "i8")
    hetero.segmented_reduce(queue, values, offsets, out=out)
    with pytest.raises(hetero.InvalidValueError, match=r"offsets\[1\] was 3 and the next was 2"):
        queue.wait()
    assert_equal(hetero.bincount(queue, values, 6), [1, 2, 0, 0, 0, 1])


def test_a_whole_step_is_captured_with_the_memory_that_it_needs(queue):
    rng = np.random.default_rng(8)
    keys, total = queue.empty(100_000, "i4"), queue.empty(1, "i8")
    with queue.capture() as graph:
        order = hetero.argsort(queue, keys)
        ends = hetero.scan(queue, hetero.bincount(queue, keys, 50).view("i4"))
        hetero.reduce(queue, keys, out=total)
    for _ in range(2):
        queue.copy(keys, host := rng.integers(0, 50, keys.size, "i4"))
        hetero.argsort(queue, queue.zeros_like(keys))
        graph.replay()
        assert_equal(order, host.argsort(kind="stable"))
        assert_equal(ends[::2], np.bincount(host).cumsum())
        assert total.item() == host.sum()


def test_complex_numbers_are_summed(queue):
    needs(queue.device, "fp64")
    host = np.random.default_rng(9).random(20_002).view("c16")
    assert hetero.reduce(queue, queue.to_device(host)) == pytest.approx(host.sum(), rel=1e-15)


@slow
def test_the_algorithms_reach_past_32_bits(root):
    queue, size = hetero.Queue(root), 2**32 + 77
    try:
        array, spare = queue.full(size, 1, "u1"), queue.empty(size, "u1")
    except hetero.OutOfMemoryError:
        pytest.skip("the device cannot hold two allocations of 4 GiB")
    queue.fill(array[-3:-1], 0)
    assert hetero.reduce(queue, array, "argmin") == size - 3
    assert hetero.bincount(queue, array, 2).numpy().tolist() == [2, size - 2]
    hetero.scan(queue, array, out=spare)
    assert_equal(spare[-4:], [74, 74, 74, 75])
    hetero.transform(queue, "x + 6", x=array, out=spare)
    assert hetero.transform_reduce(queue, "x * y", x=array, y=spare) == 7 * (size - 2)
    del spare
    kept = hetero.compress(queue, array, array)
    assert (kept.size, hetero.reduce(queue, kept)) == (size - 2, size - 2)
    del kept
    hetero.sort(queue, array, descending=True)
    assert_equal(array[-4:], [1, 1, 0, 0])
    assert hetero.reduce(queue, array) == size - 2
    del array
    queue.context.trim()  # several devices may share the host's memory
