"""Seeded comparisons with NumPy: over every dtype, and over every family of kernels."""

from itertools import pairwise

import numpy as np
import pytest

import hetero
from hetero._algorithms.sort import passes

REAL = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
SIZES = (1, 2, 100, 5000, 70_001)
# As functions, x -> a * x + b on 16 bits each. Any slip in their order shows.
COMPOSE = hetero.Operator(
    "(a >> 16) * (b >> 16) << 16 | ((a & 0xffff) * (b >> 16) + b) & 0xffff", identity=1 << 16
)


def each_dtype(dtypes, quick):
    """Each costs builds, so the quick ones stand for the rest unless slow tests are asked for."""
    cases = [pytest.param(each, marks=() if each in quick else pytest.mark.slow) for each in dtypes]
    return pytest.mark.parametrize("dtype", cases)


@pytest.fixture(autouse=True)
def needs_its_types(request, device):
    dtype = getattr(request.node, "callspec", None) and request.node.callspec.params.get("dtype")
    if dtype in ("f8", "c16") and "fp64" not in device.aspects:
        pytest.skip("the device has no fp64")


def awkward(rng, dtype, size):
    """Any bits, with many repeats, and many of the values at the type's edges."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.choice(np.uint8([0, 0, 1, 2, 255]), size).view(dtype)
    values = rng.integers(0, 256, size * dtype.itemsize, "u1").view(dtype)
    if dtype.kind == "f":
        edges = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal]
    else:
        edges = [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
    is_edge = rng.random(size) < 0.3
    values[is_edge] = rng.choice(np.array(edges, dtype), is_edge.sum())
    return values


def plain(host):
    return host.view("u1") != 0 if host.dtype == bool else host


def stable_order(host, descending):
    if host.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            return np.argsort(-host if descending else host, kind="stable")
    return np.argsort(~plain(host) if descending else plain(host), kind="stable")


def composed(host):
    """COMPOSE's running totals."""
    totals, scale, shift = [], 1, 0
    for each in host.tolist():
        scale, shift = scale * (each >> 16) % 65536, (shift * (each >> 16) + each) % 65536
        totals.append(scale << 16 | shift)
    return np.array(totals, "u4")


def placed(queue, rng, host):
    """At some offset from an allocation's start."""
    skipped = rng.integers(5)
    return queue.to_device(np.concatenate([np.zeros(skipped, host.dtype), host]))[skipped:]


@each_dtype(REAL, quick=["?", "i1", "f2", "f8"])
def test_sorts_of_every_dtype(queue, dtype):
    rng = np.random.default_rng(0)
    for size, descending in zip(SIZES * 2, [False, True] * len(SIZES), strict=True):
        host = awkward(rng, dtype, size)
        keys, order = placed(queue, rng, host), stable_order(host, descending)
        np.testing.assert_array_equal(
            hetero.argsort(queue, keys, descending=descending).numpy(), order
        )
        hetero.sort(queue, keys, descending=descending)
        assert keys.numpy().tobytes() == host[order].tobytes()


@pytest.mark.parametrize(
    "dtype", ["u1", "c8", "S3", ("f4", 3), [("a", "u1"), ("b", "f8")]], ids=str
)
def test_values_of_any_dtype_move_with_their_keys_and_are_compressed(queue, dtype):
    rng = np.random.default_rng(1)
    keys, values = rng.integers(0, 50, 9001, "i2"), np.empty(9001, dtype)
    values.reshape(-1).view("u1")[:] = rng.integers(0, 256, values.nbytes)
    on_device, raw = queue.to_device(values), values.reshape(9001, -1).view("u1")
    kept = hetero.compress(queue, on_device, queue.to_device(keys % 3)).numpy()
    assert (kept.shape, kept.dtype) == (values[keys % 3 != 0].shape, values.dtype)
    assert kept.tobytes() == raw[keys % 3 != 0].tobytes()
    hetero.sort(queue, sorted_keys := queue.to_device(keys), on_device)
    assert on_device.numpy().tobytes() == raw[keys.argsort(kind="stable")].tobytes()
    np.testing.assert_array_equal(sorted_keys.numpy(), np.sort(keys))


@each_dtype([*REAL, "c8", "c16"], quick=["?", "u1", "f2", "c8"])
def test_running_sums_of_every_dtype(queue, dtype):
    rng = np.random.default_rng(2)
    for size in SIZES:
        host = awkward(rng, dtype, size) if dtype[0] not in "fc" else None
        if host is None:  # small whole numbers, which add up exactly in any order
            host = rng.integers(-2, 3, (size, 2)) @ [1, 1j if dtype[0] == "c" else 0]
            host = host.astype(dtype)
        array, sums = placed(queue, rng, host), plain(host).cumsum()
        np.testing.assert_array_equal(hetero.scan(queue, array).numpy(), sums, strict=True)
        np.testing.assert_array_equal(
            hetero.scan(queue, array, exclusive=True).numpy()[1:], sums[:-1]
        )


@each_dtype(REAL, quick=["?", "i8", "f2"])
@pytest.mark.parametrize(("op", "ufunc"), [("min", np.minimum), ("max", np.maximum)])
def test_running_extremes_and_their_places_of_every_dtype(queue, dtype, op, ufunc):
    rng = np.random.default_rng(3)
    for size in SIZES:
        host = awkward(rng, dtype, size)
        host[: size * 3 // 4][host[: size * 3 // 4] != host[: size * 3 // 4]] = 1
        for part in (host, host[: size // 2 + 1]):
            array = placed(queue, rng, part)
            with np.errstate(invalid="ignore"):
                expected = ufunc.accumulate(plain(part))
            np.testing.assert_array_equal(
                hetero.scan(queue, array, op).numpy(), expected, strict=True
            )
            assert hetero.reduce(queue, array, f"arg{op}") == getattr(plain(part), f"arg{op}")()


@each_dtype(REAL[:9], quick=["?", "i1", "u8"])
def test_counts_of_every_dtype(queue, dtype):
    host = np.random.default_rng(4).integers(0, 100, 70_001).astype(dtype)
    found = hetero.bincount(queue, queue.to_device(host), 101).numpy()
    np.testing.assert_array_equal(found, np.bincount(host.astype("i8"), minlength=101))


@each_dtype(REAL, quick=["?", "u1", "f2", "f8"])
def test_transform_reads_and_writes_every_dtype(queue, dtype):
    rng = np.random.default_rng(5)
    x, y = awkward(rng, dtype, 5001), awkward(rng, dtype, 5001)
    out = hetero.transform(
        queue,
        "x > y ? x : y",
        x=placed(queue, rng, x),
        y=placed(queue, rng, y),
        out=placed(queue, rng, x),
    )
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(
            out.numpy(), np.where(plain(x) > plain(y), plain(x), plain(y))
        )


def test_signed_zeros_add_up_as_in_numpy(queue):
    host = np.float32([-0.0] * 70_000 + [0.0, -0.0])
    array, sums = queue.to_device(host), host.cumsum()
    assert hetero.scan(queue, array).numpy().tobytes() == sums.tobytes()
    shifted = np.concatenate([np.float32([0]), sums[:-1]])
    assert hetero.scan(queue, array, exclusive=True).numpy().tobytes() == shifted.tobytes()


@pytest.mark.usefixtures("any_policy")
def test_every_family_keeps_an_operators_order(queue):
    rng = np.random.default_rng(6)
    for size in (*SIZES, 1023, 1024, 1025, *rng.integers(1, 40_000, 4)):
        host = rng.integers(0, 2**32, size, "u4") | np.uint32(1 << 16)
        array, totals = placed(queue, rng, host), composed(host)
        assert hetero.reduce(queue, array, COMPOSE) == totals[-1]
        offsets = np.sort([0, size, *rng.integers(0, size, 3), *rng.integers(0, min(size, 300), 9)])
        expected = [composed(np.append(1 << 16, host[a:b]))[-1] for a, b in pairwise(offsets)]
        out = hetero.segmented_reduce(queue, array, offsets, COMPOSE, out=queue.empty(13, "u4"))
        assert out.numpy().tolist() == expected
        before = hetero.scan(queue, array, COMPOSE, exclusive=True, out=placed(queue, rng, host))
        np.testing.assert_array_equal(before.numpy(), [1 << 16, *totals[:-1]])
        hetero.scan(queue, array, COMPOSE, out=array)
        np.testing.assert_array_equal(array.numpy(), totals)


@pytest.mark.usefixtures("any_policy")
def test_every_family_sorts(queue, monkeypatch):
    monkeypatch.setattr(passes, "_NARROW_OFFSETS", 20_000)
    rng = np.random.default_rng(7)
    for size in (2, 511, 512, 513, 20_000, 300_000, *rng.integers(1, 9000, 3)):
        host, descending = awkward(rng, "f4", size), bool(size % 2)
        keys, order = placed(queue, rng, host), stable_order(host, descending)
        np.testing.assert_array_equal(
            hetero.argsort(queue, keys, descending=descending).numpy(), order
        )
        hetero.sort(
            queue,
            keys,
            values := queue.to_device(np.arange(size, dtype="u4")),
            descending=descending,
        )
        assert keys.numpy().tobytes() == host[order].tobytes()
        np.testing.assert_array_equal(values.numpy(), order)


@pytest.mark.usefixtures("any_policy")
def test_every_family_transforms_compresses_and_counts(queue):
    rng = np.random.default_rng(8)
    for size in (*SIZES, 4096, *rng.integers(1, 40_000, 4)):
        host = rng.integers(0, bins := int(rng.choice([7, 300_000])), size, "i4")
        array, mask = placed(queue, rng, host), placed(queue, rng, np.zeros(size, bool))
        hetero.transform(queue, "x % n == 1", x=array, n=3, out=mask)
        np.testing.assert_array_equal(
            hetero.compress(queue, array, mask).numpy(), host[host % 3 == 1]
        )
        pairs = hetero.compress(queue, queue.to_device(np.stack([host] * 3, 1)), mask)
        np.testing.assert_array_equal(pairs.numpy()[:, 2], host[host % 3 == 1])
        np.testing.assert_array_equal(
            hetero.bincount(queue, array, bins).numpy(), np.bincount(host, minlength=bins)
        )
        assert hetero.transform_reduce(queue, "x * m", x=array, m=mask) == host[host % 3 == 1].sum()
        assert (
            hetero.transform_reduce(queue, "x % 1000", "argmin", x=array) == (host % 1000).argmin()
        )
