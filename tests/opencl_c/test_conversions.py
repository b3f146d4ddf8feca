"""convert_T and the half format against exact rational arithmetic."""

import math
import random
from functools import cache

import numpy as np
import pytest

from .support import DTYPES, FLOATS, edge_integers, evaluate, needs_types, program, same_bits

COUNT = 512
MODES = ("", "_rte", "_rtz", "_rtp", "_rtn")


def edge_floats(name, rng, exponents):
    """Ties, values beside them, and values beside the limits of the integer types."""
    values = [0.0, -0.0, math.inf, -math.inf, math.nan, 65504, 65519.99, 65520, -65536]
    while len(values) < COUNT:
        mantissa = rng.getrandbits(rng.choice([1, 3, 11, 12, 24, 25, 53])) | 1
        value = math.ldexp(mantissa, rng.choice(exponents) - mantissa.bit_length() + 1)
        values.append(rng.choice([1, -1]) * value + rng.choice([0, 0, 0, 0.5, -0.5, -1]))
    with np.errstate(over="ignore"):
        array = np.array(values).astype(DTYPES[name])
    array[9::3] = np.nextafter(
        array[9::3], rng.choices([0, math.inf], k=len(array[9::3])), dtype=array.dtype
    )
    return array


def to_float(value, dtype, mode):
    """Python compares an int with a float exactly."""
    if isinstance(value, int) and dtype != np.float64:
        # Rounding to odd first, so that rounding twice does no harm.
        excess = max(abs(value).bit_length() - 53, 0)
        sticky = abs(value) >> excess | (abs(value) % 2**excess != 0)
        nearest = dtype.type(math.copysign(sticky << excess, value))
    else:
        nearest = dtype.type(float(value))
    upward = mode == "_rtp" or (mode == "_rtz" and value < 0)
    if mode in ("", "_rte") or not (float(nearest) < value if upward else float(nearest) > value):
        return nearest
    return np.nextafter(nearest, dtype.type(math.inf if upward else -math.inf))


def to_integer(value, dtype, mode, saturate):
    """None where the result is left to the implementation."""
    limits, was_float = np.iinfo(dtype), isinstance(value, float)
    if was_float and math.isfinite(value):
        value = {"_rte": round, "_rtp": math.ceil, "_rtn": math.floor}.get(mode, math.trunc)(value)
    if saturate:
        return 0 if value != value else min(max(value, limits.min), limits.max)
    if was_float:
        return value if limits.min <= value <= limits.max else None
    return (value - limits.min) % 2**limits.bits + limits.min


@cache
def conversions(name, has_double):
    """The inputs, and for each (type, suffix) the results with which of them are defined."""
    rng = random.Random(name)
    exponents = [*range(-2, 4), 6, 7, 8, 14, 15, 16, 23, 24, 30, 31, 32, 62, 63, 64, 127, 128, -140]
    is_float = name in FLOATS
    inputs = edge_floats(name, rng, exponents) if is_float else edge_integers(name, rng, COUNT)
    table = {}
    for to, dtype in DTYPES.items():
        for mode in MODES if is_float or to in FLOATS else [""]:
            if to in FLOATS and (to == "float" or has_double):
                with np.errstate(over="ignore"):
                    results = [to_float(value, dtype, mode) for value in inputs.tolist()]
                table[to, mode] = (np.array(results, dtype), np.ones(COUNT, bool))
            for saturate in ("", "_sat") if to not in FLOATS else ():
                results = [to_integer(value, dtype, mode, saturate) for value in inputs.tolist()]
                defined = np.array([result is not None for result in results])
                table[to, saturate + mode] = (np.array([n or 0 for n in results], dtype), defined)
    return inputs, table


@pytest.mark.parametrize("name", DTYPES)
def test_convert(queue, name, excuse):
    needs_types(queue.device, name)
    inputs, table = conversions(name, "fp64" in queue.device.aspects)
    lines = []
    for row, (to, suffix) in enumerate(table):
        # Scalars and vectors take turns, to halve the time that building takes.
        call = f"convert_{to}{suffix}(x[i])" if row % 2 else f"convert_{to}2{suffix}(pair).y"
        lines.append(f"((global {to} *)(out + {row * COUNT}))[i] = {call};")
    source = f"""
        kernel void run(global ulong *out, global {name} *x) {{
            size_t i = get_global_id(0);
            {name}2 pair = ({name}2)(0, x[i]);
            {" ".join(lines)}
        }}"""
    results = evaluate(queue, source, [inputs], "u8", len(table), COUNT)
    wrong = {}
    for row, ((to, suffix), (expected, defined)) in zip(results, table.items(), strict=True):
        got = row.view(expected.dtype)[:COUNT]
        for at in np.flatnonzero(defined & ~same_bits(got, expected))[:3]:
            wrong[f"convert_{to}{suffix} of {inputs[at]}"] = f"{got[at]}, not {expected[at]}"
    excuse(wrong)


@pytest.mark.parametrize("name", FLOATS)
def test_storing_halves(queue, name, excuse):
    needs_types(queue.device, name)
    inputs = edge_floats(name, random.Random(name), [*range(-27, 18), -140, 100])
    stores = [f"vstore_half{mode}(x[i], i, out + {row * COUNT});" for row, mode in enumerate(MODES)]
    source = f"""
        kernel void run(global half *out, global {name} *x) {{
            size_t i = get_global_id(0);
            {" ".join(stores)}
        }}"""
    wrong = {}
    for mode, got in zip(MODES, evaluate(queue, source, [inputs], "f2", 5, COUNT), strict=True):
        with np.errstate(over="ignore"):
            expected = np.array([to_float(x, got.dtype, mode) for x in inputs.tolist()], got.dtype)
        for at in np.flatnonzero(~same_bits(got, expected))[:1]:
            wrong[f"vstore_half{mode}"] = f"{inputs[at]!r} gave {got[at]}, not {expected[at]}"
    excuse(wrong)


def test_loading_every_half(queue):
    halves = np.arange(2**16, dtype="u2").view("f2")
    source = """
        kernel void run(global float *out, global const half *x) {
            out[get_global_id(0)] = vload_half(get_global_id(0), x);
        }"""
    (got,) = evaluate(queue, source, [halves], "f4", 1, len(halves))
    with np.errstate(invalid="ignore"):
        assert same_bits(got, halves.astype("f4")).all()


@pytest.mark.parametrize("size", [1, 64])
@pytest.mark.parametrize("whole", ["(int)x[i]", "(long)x[i]", "convert_int_rte(x[i])"])
def test_an_integer_has_no_negative_zero(queue, whole, size):
    source = f"kernel void run(global float *x) {{ size_t i = get_global_id(0); x[i] = {whole}; }}"
    x = queue.full(size, -0.25, "f4")
    queue.launch(program(source).kernel("run"), x, size=size)
    assert not x.numpy().view("u4").any()
