"""What the language tests share."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import hetero

CORPUS = Path(__file__).with_name("corpus")
INTEGERS = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
}
FLOATS = {"float": "f4", "double": "f8"}
DTYPES = {name: np.dtype(code) for name, code in (INTEGERS | FLOATS).items()}
FP64 = "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"


@cache
def program(source, *options):
    return hetero.Program(FP64 + source, options=options)


def is_translated(device):
    """Whether hetero translates for the device, or its driver compiles OpenCL C itself."""
    return device.backend != "opencl"


def is_nvidias_opencl(device):
    return device.backend == "opencl" and "NVIDIA" in device.platform.name


def needs(device, *aspects):
    for aspect in aspects:
        if aspect not in device.aspects:
            pytest.skip(f"the device lacks the aspect {aspect}")


def needs_types(device, *names):
    if "double" in names and "fp64" not in device.aspects:
        pytest.skip("the device has no fp64")


def evaluate(queue, source, inputs, dtype, rows, size):
    """Runs `run(out, *inputs)` and returns `out`, which has `rows` rows as long as the inputs."""
    out = queue.zeros((rows, len(inputs[0])), dtype)
    queue.launch(program(source).kernel("run"), out, *map(queue.to_device, inputs), size=size)
    return out.numpy()


def edge_integers(name, rng, count):
    """The ends of the range, powers of two and their neighbours, and random values of all sizes."""
    dtype = DTYPES[name]
    bits = 8 * dtype.itemsize
    edges = [0, 1, 2, -1, -2, 2 ** (bits - 1), 2 ** (bits - 1) - 1, 2 ** (bits - 1) + 1]
    values = []
    for _ in range(count):
        width = rng.randint(1, bits)
        choices = [rng.choice(edges), 2**width + rng.randint(-3, 3), rng.getrandbits(width)]
        values.append(rng.choice([*choices, rng.getrandbits(bits)]) * rng.choice([1, 1, -1]))
    return np.array([value % 2**bits for value in values], f"u{dtype.itemsize}").view(dtype)


def same_bits(a, b):
    """Element by element. Every NaN counts as the same."""
    unsigned = f"u{a.dtype.itemsize}"
    return (a.view(unsigned) == b.view(unsigned)) | ((a != a) & (b != b))
