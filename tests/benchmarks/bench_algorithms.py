"""The algorithms, beside CUB, cuBLAS, CuPy and PyTorch on a GPU, and beside NumPy on a CPU.

Every time runs from the call until the host has waited. hetero's includes Python and allocating its
scratch memory; CUB's is taken in C, with all memory allocated ahead (see cub_algorithms.cu).
"""

import ctypes
import shutil
import time
from functools import partial

import numpy as np
from harness import Row, cuda_library, devices, interleave, optional

import hetero

SIZE = 1 << 26
SAXPY = hetero.Program("""
    kernel void saxpy(global float4 *y, global const float4 *x, float a) {
        y[get_global_id(0)] += a * x[get_global_id(0)];
    }""")


def timed(work, wait, before=None):
    def run():
        if before:
            before()
            wait()
        start = time.perf_counter()
        work()
        wait()
        return time.perf_counter() - start

    return run


class Bench:
    def __init__(self, device, size):
        self.queue, self.size = hetero.Queue(device), size
        self.rounds = 3 if device.type == "cpu" else 21 if size == SIZE else 5
        self.amount = "2^26" if size == SIZE else f"{size // SIZE} x 2^26"

    def rows(self, work, ours, peers, before=None):
        """`peers` gives each name's timed function and target."""
        sides = {"hetero": timed(ours, self.queue.wait, before)}
        times = interleave(
            sides | {name: peer[0] for name, peer in peers.items()}, rounds=self.rounds
        )
        for name, (_, target) in peers.items():
            assert times[name] > 0, f"{name} failed"
            title = work.format(self.amount)
            yield Row(title, self.queue.device.id, times["hetero"], name, times[name], target)


class Cub:
    def __init__(self, queue, size):
        self.queue, self.size, self.library = queue, size, cuda_library("cub_algorithms.cu")
        version = self.library.version()
        self.name = f"CUB {version // 100000}.{version // 100 % 1000}.{version % 100}"

    def __call__(self, name, target, *arrays, before=None):
        function, size = self.library[name], ctypes.c_size_t(self.size)
        function.restype, pointers = ctypes.c_double, [ctypes.c_void_p(each.ptr) for each in arrays]
        scratch = self.queue.empty(int(function(None, ctypes.c_size_t(0), size, *pointers)), "u1")

        def run(keep=arrays):
            if before:
                before()
            self.queue.wait()
            return function(
                ctypes.c_void_p(scratch.ptr), ctypes.c_size_t(scratch.size), size, *pointers
            )

        return {self.name: (run, target)}


def on_a_gpu(device, size, cupy, torch):
    bench = Bench(device, size)
    queue, rng, sync = bench.queue, cupy.random.default_rng(0), cupy.cuda.Device().synchronize
    cub = Cub(queue, size)

    def same(one, other):
        return bool((cupy.from_dlpack(one) == cupy.from_dlpack(other)).all())

    x, y = (queue.to_device(rng.random(size, "f4")) for _ in range(2))
    out, theirs = queue.empty_like(x), queue.empty_like(x)
    yield from bench.rows(
        "scan of {} floats", lambda: hetero.scan(queue, x, out=out), cub("scan", 1.2, x, theirs)
    )
    assert cupy.allclose(cupy.from_dlpack(out), cupy.from_dlpack(theirs), rtol=1e-3)

    mask, kept = (
        hetero.transform(queue, "y < 0.5", y=y, out=queue.empty(size, "?")),
        queue.empty(1, "i4"),
    )
    peer = cub("compress", 1.5, x, mask, theirs, kept)
    yield from bench.rows(
        "compress half of {} floats", lambda: hetero.compress(queue, x, mask), peer
    )
    assert same(hetero.compress(queue, x, mask), theirs[: kept.item()])

    for kind, expression in (("uniform", "x * 255.99"), ("skewed", "pown(x, 50) * 255.99")):
        values, counts = (
            hetero.transform(queue, expression, x=x, out=out.view("i4")),
            queue.empty(256, "u4"),
        )
        peer = cub("bincount", 1.5, values, counts)
        yield from bench.rows(
            f"bincount of {{}}, {kind}, 256 bins",
            lambda v=values: hetero.bincount(queue, v, 256),
            peer,
        )
        assert same(hetero.bincount(queue, values, 256), counts)

    total, views = queue.empty(1, "f4"), [cupy.from_dlpack(each) for each in (x, y)]
    result = cupy.empty((), "f4")
    peer = {"cuBLAS": (timed(lambda: cupy.cublas.dot(*views, out=result), sync), 1.1)}
    yield from bench.rows(
        "dot product of {} floats",
        lambda: hetero.transform_reduce(queue, "x * y", x=x, y=y, out=total),
        peer,
    )
    assert np.isclose(total.item(), result.item(), rtol=1e-4)

    for each in (out, theirs):
        queue.copy(each, y)
    by_hand = timed(
        lambda: queue.launch(SAXPY.kernel("saxpy"), theirs, x, 2, size=size // 4), queue.wait
    )
    peer = {"a float4 kernel": (by_hand, 1.05)}
    yield from bench.rows(
        "a * x + y on {} floats",
        lambda: hetero.transform(queue, "a * x + y", a=2.0, x=x, y=out, out=out),
        peer,
    )
    assert same(out, theirs)

    integers, spare = (
        queue.to_device(rng.integers(0, 2**32, size, "u4")),
        queue.empty(2 * size, "u4"),
    )
    for kind, unsorted in (("integers", integers), ("floats", x)):
        keys, their_keys = out.view(unsorted.dtype), theirs.view(unsorted.dtype)
        peer = cub(
            f"sort_{kind}",
            1.25,
            their_keys,
            spare,
            before=partial(queue.copy, their_keys, unsorted),
        )
        yield from bench.rows(
            f"sort of {{}} {kind}",
            partial(hetero.sort, queue, keys),
            peer,
            partial(queue.copy, keys, unsorted),
        )
        assert same(keys, their_keys)

    def shuffle(keys, values):
        queue.copy(keys, integers)
        queue.copy(values, x)

    pair, their_pair = (out.view("u4"), y), (theirs.view("u4"), queue.empty_like(y))
    peer = cub("sort_pairs", 1.25, *their_pair, spare, before=partial(shuffle, *their_pair))
    yield from bench.rows(
        "sort of {} integers with values",
        partial(hetero.sort, queue, *pair),
        peer,
        partial(shuffle, *pair),
    )
    assert same(pair[1], their_pair[1])

    tensor = torch.from_dlpack(x)
    peers = {"CuPy": (timed(views[0].argsort, sync), 1)}
    peers["PyTorch"] = timed(lambda: tensor.argsort(stable=True), sync), 1
    yield from bench.rows("argsort of {} floats", lambda: hetero.argsort(queue, x), peers)
    assert same(hetero.argsort(queue, x), tensor.argsort(stable=True))


def small_transform(device, cupy):
    queue, calls = hetero.Queue(device), 500
    x, y = queue.full(1000, 1, "f4"), queue.zeros(1000, "f4")
    saxpy = cupy.ElementwiseKernel("float32 a, float32 x, float32 y", "float32 z", "z = a * x + y")
    their_x, their_y = cupy.ones(1000, "f4"), cupy.zeros(1000, "f4")

    def ours():
        for _ in range(calls):
            hetero.transform(queue, "a * x + y", a=2.0, x=x, y=y, out=y)

    def theirs():
        for _ in range(calls):
            saxpy(2.0, their_x, their_y, their_y)

    times = interleave(
        {"ours": ours, "theirs": theirs}, rounds=41, per=calls, after=cupy.cuda.Device().synchronize
    )
    assert y[0].item() == their_y[0].item() > 0
    return Row(
        "a small transform, host time",
        device.id,
        times["ours"],
        "CuPy's ElementwiseKernel",
        times["theirs"],
        1,
    )


def on_cpus(cpus, size):
    """NumPy too writes into memory that exists already, wherever it can."""
    rng = np.random.default_rng(0)
    host_x, host_y = rng.random((2, size), "f4")
    host_mask, host_bins, host_out = host_y < 0.5, (host_x * 256).astype("i4"), np.ones(size, "f4")
    host_skewed, sorted_x = (host_x**50 * 256).astype("i4"), np.sort(host_x)
    for device in cpus:
        bench = Bench(device, size)
        queue, found = bench.queue, []
        x, y, out = map(queue.to_device, (host_x, host_y, host_out))

        def beside(work, ours, peer, theirs, target=1, before=None, bench=bench, found=found):
            found[:] = None, None
            peers = {
                peer: (timed(lambda: found.__setitem__(1, theirs()), bench.queue.wait), target)
            }
            return bench.rows(work, lambda: found.__setitem__(0, ours()), peers, before)

        yield from beside(
            "scan of {} floats",
            partial(hetero.scan, queue, x, out=out),
            "np.cumsum",
            partial(np.cumsum, host_x, out=host_out),
        )
        assert np.isclose(out[-1].item(), host_x.sum(dtype="f8"), rtol=1e-4)
        yield from beside(
            "compress half of {} floats",
            partial(hetero.compress, queue, x, queue.to_device(host_mask)),
            "x[mask]",
            lambda: host_x[host_mask],
        )
        assert np.array_equal(found[0].numpy(), found[1])
        for kind, values in (("uniform", host_bins), ("skewed", host_skewed)):
            yield from beside(
                f"bincount of {{}}, {kind}, 256 bins",
                partial(hetero.bincount, queue, queue.to_device(values), 256),
                "np.bincount",
                partial(np.bincount, values, minlength=256),
            )
            assert np.array_equal(found[0].numpy(), found[1])
        yield from beside(
            "dot product of {} floats",
            partial(hetero.transform_reduce, queue, "x * y", x=x, y=y),
            "np.dot",
            partial(np.dot, host_x, host_y),
        )
        assert np.isclose(*found, rtol=1e-2)
        yield from beside(
            "a * x + y on {} floats",
            partial(hetero.transform, queue, "a * x + y", a=2.0, x=x, y=y, out=out),
            "NumPy",
            lambda: np.add(np.multiply(2, host_x, out=host_out), host_y, out=host_out),
        )
        assert np.array_equal(out.numpy(), host_out)
        bench.rounds = 1
        yield from beside(
            "sort of {} floats",
            partial(hetero.sort, queue, out),
            "NumPy's stable sort",
            partial(np.sort, host_x, kind="stable"),
            1 / 3,
            partial(queue.copy, out, x),
        )
        assert np.array_equal(out.numpy(), sorted_x)
        found.clear()


def run():
    for device in devices("cuda")[:1]:
        if not shutil.which("nvcc"):
            print("  (not measured: CUB needs nvcc)", flush=True)
        elif optional("cupy.cublas") and (torch := optional("torch")):
            cupy = optional("cupy")
            yield small_transform(device, cupy)
            for size in (SIZE, 10 * SIZE):
                yield from on_a_gpu(device, size, cupy, torch)
    if cpus := devices("cpu"):
        yield from on_cpus(cpus, SIZE)
