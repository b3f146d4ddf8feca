"""How to launch each kernel of typical.cl, and what NumPy says that it should give."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hetero

PROGRAM = hetero.Program(Path(__file__).with_suffix(".cl").read_text())
CASES = {}


@dataclass
class Case:
    """The kernel's first argument is its output, which is like `expected`."""

    title: str
    expected: np.ndarray
    arguments: tuple
    size: int | tuple
    group: int | tuple | None = None
    tolerance: float = 0
    """As a part of the largest result."""
    share_right: float = 1

    def check(self, got):
        error = np.abs(got.astype("f8") - self.expected)
        right = np.mean(error <= self.tolerance * np.abs(self.expected).max())
        assert right >= self.share_right, f"{self.title}: only {right:.2%} of the results are right"


def case(make):
    CASES[make.__name__] = make
    return make


def floats(*shape):
    return np.random.default_rng(shape).random(shape, dtype="f4")


def keys(*shape):
    return np.random.default_rng(shape).integers(0, 2**32, shape, "u4")


def neighbours(grid):
    around = np.pad(grid, 1)
    return around[1:-1, :-2] + around[1:-1, 2:] + around[:-2, 1:-1] + around[2:, 1:-1]


@case
def saxpy():
    x, y = floats(2, 1 << 24)
    return Case("saxpy, 2^24 floats", 2 * x + y, (x, y, x.size), x.size)


@case
def stencil():
    grid = floats(4096, 4096)
    expected = np.pad(neighbours(grid)[1:-1, 1:-1], 1)
    return Case("5-point stencil, 4096 x 4096", expected, (grid, 4096, 4096), grid.shape)


@case
def tiled_stencil():
    grid = floats(2048, 2048)
    title = "tiled stencil, 2048 x 2048"
    return Case(title, neighbours(grid), (grid, 2048, 2048), grid.shape, (16, 16))


@case
def product():
    a, b = floats(2, 400, 400)
    return Case("matrix product, 400 x 400", a @ b, (a, b, 400), a.shape, tolerance=1e-5)


@case
def tiled_product():
    a, b = floats(2, 512, 512)
    return Case("tiled product, 512 x 512", a @ b, (a, b, 512), a.shape, (16, 16), 1e-5)


@case
def transpose():
    grid = floats(2000, 2000)
    return Case("tiled transpose, 2000 x 2000", grid.T, (grid, 2000, 2000), grid.shape, (16, 16))


@case
def tree_sums():
    x = floats(1 << 14, 256)
    title = "tree reduction, 2^22 floats"
    return Case(title, x.sum(axis=1), (x, hetero.Local(256)), x.size, 256, 1e-5)


@case
def scan():
    x = keys(1 << 13, 256)
    expected = x.cumsum(axis=1, dtype="u4")
    return Case("scan by doubling, 2^21 integers", expected, (x, hetero.Local(256)), x.size, 256)


@case
def tree_scan():
    x = keys(1 << 12, 512)
    expected = x.cumsum(axis=1, dtype="u4") - x
    return Case("scan by a tree, 2^21 integers", expected, (x, hetero.Local(512)), x.size // 2, 256)


@case
def histogram():
    x = keys(16, 1024, 256)
    expected = [np.bincount(x[:, group].ravel() & 255, minlength=256) for group in range(1024)]
    return Case("histogram, 2^22 keys", np.array(expected, "u4"), (x, x.size), 1 << 18, 256)


@case
def radix_pass():
    x = keys(1 << 11, 256)
    expected = np.take_along_axis(x, np.argsort(x & 15, kind="stable"), axis=1)
    return Case("radix pass, 2^19 keys", expected, (x, hetero.Local(256)), x.size, 256)


@case
def bitonic_sort():
    x = keys(1 << 10, 256)
    return Case("bitonic sort, 2^18 keys", np.sort(x), (x, hetero.Local(256)), x.size, 256)


@case
def n_body():
    bodies = floats(2048, 4)
    apart = bodies - bodies[:, None]
    strength = bodies[:, 3] * ((apart[..., :3] ** 2).sum(axis=2) + np.float32(0.01)) ** -1.5
    expected = np.einsum("ijk,ij->ik", apart, strength)
    return Case("n-body, 2048 bodies", expected, (bodies, hetero.Local(128)), 2048, 128, 1e-4)


@case
def fft():
    x = floats(512, 1024)
    expected = np.fft.fft(x.view("c8")).astype("c8").view("f4")
    return Case("FFT, 512 of 512 points", expected, (x,), 512 * 256, 256, 1e-5)


@case
def sparse_product():
    rows, rng = 1 << 17, np.random.default_rng(0)
    starts = np.r_[0, rng.integers(1, 32, rows).cumsum()].astype("i4")
    columns, values, x = rng.integers(0, rows, starts[-1], "i4"), floats(starts[-1]), floats(rows)
    expected = np.add.reduceat(values * x[columns], starts[:-1])
    title = "sparse product, 2^17 rows"
    return Case(title, expected, (starts, columns, values, x), rows, tolerance=1e-5)


@case
def transcendental():
    x, y = floats(2, 1 << 19)
    radius, angle = np.sqrt(-2 * np.log(1 - x)), np.float32(2 * np.pi) * y
    expected = np.exp(radius * np.cos(angle)) + (x + 1) ** np.sin(angle)
    return Case("exp, log, pow, sin and cos, 2^19 each", expected, (x, y), x.size, tolerance=1e-5)


@case
def convolve():
    image, weights = floats(1030, 1030), floats(7, 7)
    expected = sum(w * image[y : y + 1024, x : x + 1024] for (y, x), w in np.ndenumerate(weights))
    title = "7 x 7 convolution, 1024 x 1024"
    return Case(title, expected, (image, weights, 7, 1024), (1024, 1024), tolerance=1e-5)


@case
def escape_times():
    y, x = np.ogrid[:512, :768]
    c = (x / 256 - 2 + 1j * (y / 256 - 1)).astype("c8")
    z, steps = np.zeros_like(c), np.zeros(c.shape, "i4")
    for _ in range(50):
        inside = z.real**2 + z.imag**2 < 4
        z, steps = np.where(inside, z * z + c, z), steps + inside
    # Near the set's edge, the count depends on rounding.
    return Case("Mandelbrot set, 768 x 512", steps, (768, 50), (768, 512), share_right=0.999)


class Prepared:
    """A case on one device. Calling it launches and waits."""

    def __init__(self, name, case, device):
        self.case, self.kernel, self.queue = case, PROGRAM.kernel(name), hetero.Queue(device)
        self.out = self.queue.zeros(case.expected.shape, case.expected.dtype)
        self.arguments = [
            self.queue.to_device(each) if isinstance(each, np.ndarray) else each
            for each in case.arguments
        ]

    def __call__(self):
        case = self.case
        self.queue.launch(self.kernel, self.out, *self.arguments, size=case.size, group=case.group)
        self.queue.wait()

    def check(self):
        self.case.check(self.out.numpy())
