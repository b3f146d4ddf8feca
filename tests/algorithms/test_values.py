"""Results against NumPy's, for every dtype and operation and for random layouts of segments."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
import pytest

import hetero

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
# Each pair costs two builds, so these few stand for the rest unless slow tests are asked for.
QUICK = {("?", "sum"), ("i1", "sum"), ("u8", "min"), ("f2", "sum"), ("f8", "max")}
PAIRS = [
    pytest.param(*pair, marks=() if pair in QUICK else pytest.mark.slow)
    for pair in product(DTYPES, ["sum", "min", "max"])
]


def random_values(rng, dtype, size):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return rng.uniform(-1, 1.25, size).astype(dtype)
    if dtype.kind == "b":
        return rng.choice(np.array([0, 1, 1, 1, 2, 255], "u1"), size).view(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, size, dtype, endpoint=True)


def expected(values, op):
    if values.dtype.kind == "b":
        values = values.view("u1") != 0
    if op == "sum":
        return values.sum()
    if values.size:
        return getattr(values, op)()
    if values.dtype.kind in "iu":
        limits = np.iinfo(values.dtype)
        return values.dtype.type(limits.max if op == "min" else limits.min)
    if values.dtype.kind == "b":
        return np.bool_(op == "min")
    return values.dtype.type(np.inf if op == "min" else -np.inf)


def assert_matches(found, wanted, op):
    assert found.dtype == wanted.dtype
    if op == "sum" and wanted.dtype.kind == "f":
        epsilon = float(np.finfo(wanted.dtype).eps)
        np.testing.assert_allclose(found, wanted, rtol=8 * epsilon, atol=64 * epsilon)
    else:
        assert found.tobytes() == wanted.tobytes()


def check_segments(queue, array, host, offsets, op):
    found = hetero.segmented_reduce(queue, array, offsets, op).numpy()
    wanted = np.array([expected(host[start:end], op) for start, end in pairwise(offsets)])
    assert_matches(found, wanted, op)


@pytest.mark.parametrize(("dtype", "op"), PAIRS)
def test_every_dtype_follows_numpy(queue, dtype, op):
    if dtype == "f8" and "fp64" not in queue.device.aspects:
        pytest.skip("the device has no fp64")
    host = random_values(np.random.default_rng(0), dtype, 300_000)
    array = queue.to_device(host)
    for start, stop in [(0, host.size), (1, 70_000), (7, 8), (15, 50), (2, 1000)]:
        found = hetero.reduce(queue, array[start:stop], op)
        assert isinstance(found, np.generic)
        assert_matches(found, expected(host[start:stop], op), op)
    offsets = np.cumsum([1, *range(70), 0, 500, 1500, 5000, 0, 150_001, 2, 66_000])
    check_segments(queue, array, host, offsets, op)


def test_every_float16_is_read_exactly(queue):
    host = np.arange(1 << 16, dtype="u2").view("f2")
    found = hetero.segmented_reduce(queue, queue.to_device(host), np.arange(host.size + 1))
    np.testing.assert_array_equal(found.numpy(), host)


def random_lengths(rng):
    runs = []
    for _ in range(rng.integers(1, 6)):
        choices = [
            [0],
            [7],
            [64],
            [0, 1, 3, 4],
            [39, 40, 41],
            [124, 127, 128, 129, 256],
            range(2000),
        ]
        lengths = choices[rng.integers(len(choices))]
        runs.append(rng.choice(lengths, rng.integers(1, 4 + 400 // (1 + max(lengths) // 8))))
    return np.concatenate(runs)


@pytest.mark.usefixtures("any_policy")
def test_random_layouts_count_each_element_once(queue):
    rng = np.random.default_rng(1)
    for _ in range(60):
        offsets = np.cumsum([rng.choice([0, 1, 300]), *random_lengths(rng)])
        skipped = rng.integers(8)
        host = random_values(rng, "i2", skipped + offsets[-1] + rng.choice([0, 1, 300]))
        array = queue.to_device(host)[skipped:]
        check_segments(queue, array, host[skipped:], offsets, "sum")
        assert hetero.reduce(queue, array) == host[skipped:].sum()


@pytest.mark.usefixtures("any_policy")
@pytest.mark.unchecked  # overlapping segments race for a seam, which only spoils the unused result
def test_wild_offsets_raise_at_the_first_wrong_one(queue):
    """An access at one of these offsets would end the process or the device's context."""
    rng = np.random.default_rng(2)
    for _ in range(100):
        offsets = np.cumsum([5, *random_lengths(rng), 1])
        size = int(offsets[-1])
        position = rng.integers(offsets.size)
        below = offsets[position - 1] - 1 if position else -1
        wild = [-1, -(2**63), 2**63 - 1, 2**40, size + 1, 0, size, size // 2]
        offsets[position] = rng.choice([below, *wild[:5]])
        if rng.integers(2):
            offsets[position + 1 :] = rng.choice(wild, offsets.size - position - 1)
        with pytest.raises(hetero.InvalidValueError, match=rf"^offsets\[{position}\] "):
            hetero.segmented_reduce(queue, queue.empty(size, "i2"), queue.to_device(offsets))


@pytest.mark.parametrize("op", ["sum", "min", "max"])
def test_nan_spreads_to_its_own_segment_only(queue, op):
    offsets = np.cumsum([0, 1, 7, 100, 3000, 200_000, 9])
    for segment, (start, end) in enumerate(pairwise(offsets)):
        for position in (start, (start + end) // 2, end - 1):
            host = np.ones(offsets[-1], "f4")
            host[position] = np.nan
            array = queue.to_device(host)
            assert np.isnan(hetero.reduce(queue, array, op))
            found = hetero.segmented_reduce(queue, array, offsets, op).numpy()
            assert np.flatnonzero(np.isnan(found)).tolist() == [segment]


@pytest.mark.filterwarnings("error")
def test_overflow_gives_infinity_and_no_warning(queue):
    assert hetero.reduce(queue, queue.full(1 << 20, 1e33, "f4")) == np.inf
    assert hetero.reduce(queue, queue.full(70_000, 1, "f2")) == np.inf
    host = np.zeros(1 << 20, "f4")
    host[[0, -1]] = np.inf, -np.inf
    assert np.isnan(hetero.reduce(queue, queue.to_device(host)))


@pytest.mark.parametrize("value", [0.1, 0.7, 1 / 3])
def test_rounding_errors_do_not_pile_up(queue, value):
    """Equal values are the hard case: one after another, 2^24 of these are off by percents."""
    array = queue.full(1 << 24, value, "f4")
    exact = float(np.float32(value))
    assert hetero.reduce(queue, array) == pytest.approx(exact * array.size, rel=6e-7)
    lengths = np.array([15, 1000, 16_000, 65_000, 16_000_000])
    sums = hetero.segmented_reduce(queue, array, np.cumsum([0, *lengths]))
    np.testing.assert_allclose(sums.numpy(), exact * lengths, rtol=6e-7)


def test_threads_share_a_queue(queue):
    def work(seed):
        host = random_values(np.random.default_rng(seed), "i2", 150_000)
        array = queue.to_device(host)
        for _ in range(10):
            assert hetero.reduce(queue, array) == host.sum()
            check_segments(queue, array, host, [seed, 100, 140_000 + seed], "sum")
            with pytest.raises(hetero.InvalidValueError, match=rf"offsets\[1\] is {seed},"):
                hetero.segmented_reduce(queue, array, [100, seed])

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(work, range(8)))
