"""The integer built-ins against Python's unbounded integers."""

import random

import numpy as np
import pytest

from .support import DTYPES, INTEGERS, edge_integers, evaluate

COUNT = 3 * 1024


def references(name):
    limits = np.iinfo(DTYPES[name])
    bits = limits.bits

    def saturated(value):
        return min(max(value, limits.min), limits.max)

    def rotated(a, b, c):
        doubled = a % 2**bits * (2**bits + 1)
        return doubled >> (bits - b % bits)

    table = {
        "abs(a)": lambda a, b, c: abs(a),
        "abs_diff(a, b)": lambda a, b, c: abs(a - b),
        "add_sat(a, b)": lambda a, b, c: saturated(a + b),
        "sub_sat(a, b)": lambda a, b, c: saturated(a - b),
        "hadd(a, b)": lambda a, b, c: (a + b) >> 1,
        "rhadd(a, b)": lambda a, b, c: (a + b + 1) >> 1,
        "clamp(a, min(b, c), max(b, c))": lambda a, b, c: sorted([a, b, c])[1],
        "clz(a)": lambda a, b, c: bits - (a % 2**bits).bit_length(),
        "popcount(a)": lambda a, b, c: (a % 2**bits).bit_count(),
        "mul_hi(a, b)": lambda a, b, c: a * b >> bits,
        "mad_hi(a, b, c)": lambda a, b, c: (a * b >> bits) + c,
        "mad_sat(a, b, c)": lambda a, b, c: saturated(a * b + c),
        "rotate(a, b)": rotated,
        "bitselect(a, b, c)": lambda a, b, c: a & ~c | b & c,
    }
    if bits == 32:
        table["mul24(a >> 8, b >> 8)"] = lambda a, b, c: (a >> 8) * (b >> 8)
        table["mad24(a >> 8, b >> 8, c)"] = lambda a, b, c: (a >> 8) * (b >> 8) + c
    return table


def source_for(name, expressions):
    """Each expression on scalars, then on vectors of three."""
    scalar = "".join(f"out[{row} * N + i] = {text};\n" for row, text in enumerate(expressions))
    vector = "".join(
        f"vstore3(as_{name}3({text}), i, out + {len(expressions) + row} * N);\n"
        for row, text in enumerate(expressions)
    )
    return f"""
        #define N {COUNT}
        kernel void run(global {name} *out, global {name} *x, global {name} *y, global {name} *z) {{
            size_t i = get_global_id(0);
            {{ {name} a = x[i], b = y[i], c = z[i]; {scalar} }}
            if (i < N / 3) {{
                {name}3 a = vload3(i, x), b = vload3(i, y), c = vload3(i, z); {vector}
            }}
        }}"""


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_functions(queue, name, excuse):
    rng, table, dtype = random.Random(name), references(name), DTYPES[name]
    inputs = [edge_integers(name, rng, COUNT) for _ in range(3)]
    results = evaluate(queue, source_for(name, table), inputs, dtype, 2 * len(table), COUNT)
    rows = list(zip(*(column.tolist() for column in inputs), strict=True))
    wrong = {}
    for index, (text, reference) in enumerate(table.items()):
        wrapped = [reference(*row) % 256**dtype.itemsize for row in rows]
        expected = np.array(wrapped, f"u{dtype.itemsize}").view(dtype)
        for got in results[index :: len(table)]:
            for at in np.flatnonzero(got != expected)[:1]:
                item = f"{text.partition('(')[0]} on {name}"
                wrong[item] = f"{rows[at]} gave {got[at]}, not {expected[at]}"
    excuse(wrong)


def test_upsample(queue):
    source = """
        kernel void run(global long *out, global int *x) {
            out[0] = upsample((char)x[0], (uchar)x[1]);
            out[1] = upsample((ushort2)(x[0]), (ushort2)(x[1])).y;
            out[2] = upsample(x[0], (uint)x[1]);
        }"""
    results = evaluate(queue, source, [np.array([-2, -3, 0], "i4")], "i8", 1, 1)
    assert results[0].tolist() == [-2 * 2**8 + 253, 0xFFFE_FFFD, -2 * 2**32 + 2**32 - 3]
