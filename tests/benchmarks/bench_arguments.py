"""The host's cost of a CUDA launch whose arguments are new views, or another library's arrays."""

import c_loops
import numpy as np
from bench_launch import BATCH, ROUNDS, SIZE
from harness import Row, devices, interleave, optional

import hetero

KERNEL = hetero.Program(c_loops.OPENCL_C).kernel("axpy")
DATA = np.random.default_rng(0).random((2, SIZE + BATCH), "f4")
EXPECTED = 2 * DATA[0] + DATA[1]
GRID, BLOCK, A, N = (SIZE // 256,), (256,), np.float32(2), np.int32(SIZE)


def row(work, gpu, ours, peer, theirs, at_most, synchronize):
    times = interleave({"": ours, peer: theirs}, rounds=ROUNDS, per=BATCH, after=synchronize)
    return Row(f"launch given {work}", gpu.id, times[""], peer, times[peer], at_most)


def launches(queue, z, x, y):
    def run():
        for _ in range(BATCH):
            queue.launch(KERNEL, z, x, y, 2.0, SIZE, size=SIZE)

    return run


def view_rows(gpu, cupy):
    queue, raw = hetero.Queue(gpu), cupy.RawKernel(c_loops.CUDA_CPP, "axpy")
    z, x, y = queue.zeros(SIZE + BATCH, "f4"), *map(queue.to_device, DATA)
    cz, cx, cy = cupy.zeros(SIZE + BATCH, "f4"), *map(cupy.asarray, DATA)
    for work, starts in {"2 new views": [0] * BATCH, "2 new, moving views": range(BATCH)}.items():

        def ours(starts=starts):
            for i in starts:
                queue.launch(KERNEL, z[i : i + SIZE], x[i : i + SIZE], y, 2.0, SIZE, size=SIZE)

        def theirs(starts=starts):
            for i in starts:
                raw(GRID, BLOCK, (cz[i : i + SIZE], cx[i : i + SIZE], cy, A, N))

        yield row(work, gpu, ours, "CuPy", theirs, 0.7, cupy.cuda.Device().synchronize)
        np.testing.assert_allclose(z.numpy(), cz.get(), 1e-6)


def cupy_rows(gpu, cupy):
    raw, (x, y) = cupy.RawKernel(c_loops.CUDA_CPP, "axpy"), map(cupy.asarray, DATA)
    on_stream = hetero.Queue(gpu, stream=cupy.cuda.get_current_stream())
    synchronize, their_z = cupy.cuda.Device().synchronize, cupy.zeros(SIZE, "f4")

    def theirs():
        for _ in range(BATCH):
            raw(GRID, BLOCK, (their_z, x, y, A, N))

    for where, queue, at_most in [
        ("", hetero.Queue(gpu), 2.5),
        (", on its stream", on_stream, 1.3),
    ]:
        z = cupy.zeros(SIZE, "f4")
        ours = launches(queue, z, x, y)
        yield row(f"CuPy's arrays{where}", gpu, ours, "CuPy", theirs, at_most, synchronize)
        np.testing.assert_allclose(z.get(), EXPECTED[:SIZE], 1e-6)


def torch_rows(gpu, torch):
    x, y = (torch.as_tensor(values[:SIZE], device="cuda") for values in DATA)
    on_stream = hetero.Queue(gpu, stream=torch.cuda.current_stream())
    synchronize, their_z, last = torch.cuda.synchronize, torch.zeros_like(x), []

    def with_add():
        for _ in range(BATCH):
            torch.add(y, x, alpha=2.0, out=their_z)

    def with_add_anew():
        for _ in range(BATCH):
            torch.add(y, x, alpha=2.0)

    def anew():
        for _ in range(BATCH):
            z = torch.empty_like(x)
            on_stream.launch(KERNEL, z, x, y, 2.0, SIZE, size=SIZE)
        last[:] = [z]

    cases = [(", on their stream", on_stream, "torch.add", with_add)]
    if optional("triton"):
        from triton_peer import axpy

        def with_triton():
            for _ in range(BATCH):
                axpy[GRID](their_z, x, y, 2.0, SIZE)

        cases.insert(0, ("", hetero.Queue(gpu), "Triton", with_triton))
    for where, queue, peer, theirs in cases:
        z = torch.zeros_like(x)
        ours = launches(queue, z, x, y)
        yield row(f"tensors{where}", gpu, ours, peer, theirs, 1, synchronize)
        np.testing.assert_allclose(z.cpu(), EXPECTED[:SIZE], 1e-6)
    work = "tensors, on their stream, with a new result"
    yield row(work, gpu, anew, "torch.add", with_add_anew, None, synchronize)
    np.testing.assert_allclose(last[0].cpu(), EXPECTED[:SIZE], 1e-6)


def run():
    for gpu in devices("cuda")[:1]:
        if cupy := optional("cupy"):
            yield from view_rows(gpu, cupy)
            yield from cupy_rows(gpu, cupy)
        if torch := optional("torch"):
            yield from torch_rows(gpu, torch)
