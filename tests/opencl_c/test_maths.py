"""The maths built-ins against mpmath, within the bounds of section 7.4 of the specification."""

import random
from functools import cache

import mpmath as mp
import numpy as np
import pytest

from .support import DTYPES, FLOATS, evaluate, needs_types

COUNT = 240
EXACT = 0.5


def wide(rng, limits):
    """Any sign and size, though half of them are near 1."""
    exponent = rng.choice([rng.randint(-4, 4), rng.randint(limits.minexp, limits.maxexp - 2)])
    return rng.choice([1, -1]) * rng.uniform(1, 2) * 2.0**exponent


def positive(rng, limits):
    return abs(wide(rng, limits))


def between(low, high):
    """Often close to an end, or to a multiple of a half."""

    def draw(rng, limits):
        value = rng.uniform(low, high)
        anchor = rng.choice([low, high, min(max(round(2 * value) / 2, low), high)])
        return rng.choice([value, anchor + (value - anchor) * 2.0 ** -rng.randint(1, 16)])

    return draw


def whole(rng, limits):
    return rng.choice([1, -1]) * rng.randint(1, 20)


def root(x, n):
    return mp.nan if x < 0 and n % 2 == 0 else mp.sign(x) * abs(x) ** (1 / n)


def remainder(x, y, rounded):
    with mp.workprec(2200):
        return x - y * rounded(x / y)


def truncated(x):
    return mp.sign(x) * mp.floor(abs(x))


UNIT, SMALL = between(-1, 1), between(-30, 30)
# expression: (ulps, reference, a domain for each argument)
FUNCTIONS = {
    "x / y": (2.5, lambda x, y: x / y, wide, wide),
    "acos(x)": (4, mp.acos, UNIT),
    "acospi(x)": (5, lambda x: mp.acos(x) / mp.pi, UNIT),
    "asin(x)": (4, mp.asin, UNIT),
    "asinpi(x)": (5, lambda x: mp.asin(x) / mp.pi, UNIT),
    "atan(x)": (5, mp.atan, wide),
    "atan2(x, y)": (6, mp.atan2, wide, wide),
    "atanpi(x)": (5, lambda x: mp.atan(x) / mp.pi, wide),
    "atan2pi(x, y)": (6, lambda x, y: mp.atan2(x, y) / mp.pi, wide, wide),
    "acosh(x)": (4, mp.acosh, between(1, 1000)),
    "asinh(x)": (4, mp.asinh, wide),
    "atanh(x)": (5, mp.atanh, UNIT),
    "cbrt(x)": (2, lambda x: mp.sign(x) * mp.cbrt(abs(x)), wide),
    "ceil(x)": (0, mp.ceil, wide),
    "copysign(x, y)": (0, lambda x, y: abs(x) * mp.sign(y), wide, wide),
    "cos(x)": (4, mp.cos, wide),
    "cosh(x)": (4, mp.cosh, SMALL),
    "cospi(x)": (4, mp.cospi, SMALL),
    "erf(x)": (16, mp.erf, between(-5, 5)),
    "erfc(x)": (16, mp.erfc, between(-5, 9)),
    "exp(x)": (3, mp.exp, between(-80, 80)),
    "exp2(x)": (3, lambda x: 2**x, between(-120, 120)),
    "exp10(x)": (3, lambda x: 10**x, SMALL),
    "expm1(x)": (3, mp.expm1, between(-3, 3)),
    "fabs(x)": (0, abs, wide),
    "fdim(x, y)": (EXACT, lambda x, y: max(x - y, 0), wide, wide),
    "floor(x)": (0, mp.floor, wide),
    "fma(x, y, x)": (EXACT, lambda x, y: x * y + x, SMALL, between(-2, -1)),
    "fmod(x, y)": (0, lambda x, y: remainder(x, y, truncated), wide, wide),
    "hypot(x, y)": (4, mp.hypot, wide, wide),
    "ldexp(x, n)": (EXACT, lambda x, n: x * 2**n, wide, whole),
    "log(x)": (3, mp.log, positive),
    "log2(x)": (3, lambda x: mp.log(x, 2), positive),
    "log10(x)": (3, mp.log10, positive),
    "log1p(x)": (2, mp.log1p, between(-1, 3)),
    "logb(x)": (0, lambda x: mp.frexp(x)[1] - 1, wide),
    "pow(x, y)": (16, mp.power, between(0, 10), SMALL),
    "pown(x, n)": (16, mp.power, SMALL, whole),
    "powr(x, y)": (16, mp.power, between(0, 10), SMALL),
    "remainder(x, y)": (0, lambda x, y: remainder(x, y, mp.nint), wide, wide),
    "rint(x)": (0, mp.nint, SMALL),
    "rootn(x, n)": (16, root, wide, whole),
    "round(x)": (0, lambda x: truncated(x + mp.sign(x) / 2), SMALL),
    "rsqrt(x)": (2, lambda x: 1 / mp.sqrt(x), positive),
    "sin(x)": (4, mp.sin, wide),
    "sinh(x)": (4, mp.sinh, SMALL),
    "sinpi(x)": (4, mp.sinpi, SMALL),
    "sqrt(x)": (3, mp.sqrt, positive),
    "tan(x)": (5, mp.tan, wide),
    "tanh(x)": (5, mp.tanh, between(-10, 10)),
    "tanpi(x)": (6, lambda x: mp.sinpi(x) / mp.cospi(x), SMALL),
    "tgamma(x)": (16, mp.gamma, between(-20, 30)),
    "trunc(x)": (0, truncated, wide),
    # The specification sets no bound for lgamma.
    "lgamma(x)": (16, mp.loggamma, between(3, 1000)),
}


def exact_result(reference, arguments, limits):
    """None at a pole, outside the domain, and where the result is not a normal number."""
    try:
        result = mp.mpf(reference(*map(mp.mpf, arguments)))
    except (ZeroDivisionError, ValueError):
        return None
    return result if result == 0 or float(limits.tiny) < abs(result) < float(limits.max) else None


@cache
def samples(name):
    """The rows of x, those of y, and the exact results."""
    limits = np.finfo(DTYPES[name])
    arguments, results = np.ones((2, len(FUNCTIONS), COUNT), limits.dtype), []
    for row, (text, (_, reference, *domains)) in enumerate(FUNCTIONS.items()):
        rng = random.Random(text)
        for index, domain in enumerate(domains):
            arguments[index, row] = [domain(rng, limits) for _ in range(COUNT)]
        columns = arguments[: len(domains), row].T.tolist()
        with mp.workprec(200):
            results.append([exact_result(reference, column, limits) for column in columns])
        assert sum(result is not None for result in results[-1]) > COUNT / 2, text
    return arguments, results


def ulps(got, exact, limits):
    if not np.isfinite(got):
        return np.inf
    exponent = mp.frexp(exact)[1] if exact else limits.minexp + 1
    with mp.workprec(200):
        return float(mp.ldexp(abs(mp.mpf(float(got)) - exact), limits.nmant + 1 - exponent))


@pytest.mark.parametrize("length", ["", "2"])
@pytest.mark.parametrize("name", FLOATS)
def test_error_bounds(queue, name, length, excuse):
    needs_types(queue.device, name)
    (x, y), exact_rows = samples(name)
    items, kind = COUNT // int(length or 1), name + length
    steps = [
        f"x = xs[i]; y = ys[i]; n = convert_int{length}_sat(y); out[i] = {text}; i += {items};"
        for text in FUNCTIONS
    ]
    source = f"""
        kernel void run(global {kind} *out, global {kind} *xs, global {kind} *ys) {{
            size_t i = get_global_id(0);
            {kind} x, y;
            int{length} n;
            {" ".join(steps)}
        }}"""
    results = evaluate(queue, source, [x.ravel(), y.ravel()], x.dtype, 1, items).reshape(x.shape)
    wrong, limits = {}, np.finfo(x.dtype)
    for row, (text, (bound, *_)) in enumerate(FUNCTIONS.items()):
        if name == "double" and text in ("x / y", "sqrt(x)"):
            bound = EXACT
        error, at = max(
            (ulps(results[row, at], exact, limits), at)
            for at, exact in enumerate(exact_rows[row])
            if exact is not None
        )
        if error > bound:
            wrong[f"{text} on {kind}"] = f"{error:.3g} ulp at {x[row, at]!r}, {y[row, at]!r}"
    excuse(wrong)
