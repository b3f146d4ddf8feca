"""cl_khr_fp16, against NumPy and SciPy in double precision."""

import random

import numpy as np
import pytest

import hetero

from .support import DTYPES, needs, program, same_bits
from .test_conversions import MODES, edge_floats, to_float, to_integer
from .test_maths import FUNCTIONS, exact_result, ulps

FP16 = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
LIMITS = np.finfo("f2")
EVERY = np.arange(2**16, dtype="u2").view("f2")
LENGTHS = ["", "3", "8"]


@pytest.fixture(autouse=True)
def quiet_numpy(device):
    needs(device, "fp16")
    with np.errstate(all="ignore"):
        yield


def results(queue, expressions, length, *inputs, kind="half", before=""):
    """Each expression of x, y and z for every element, as a row of `kind`."""
    lanes = 4 if length == "3" else int(length or 1)
    items = len(inputs[0]) // lanes
    names = "xyz"[: len(inputs)]
    stores = (f"out[{row * items} + i] = {text};" for row, text in enumerate(expressions))
    parameters = "".join(f", global half{length} *{name}s" for name in names)
    source = f"""{FP16}
        kernel void run(global {kind}{length} *out{parameters}) {{
            size_t i = get_global_id(0);
            half{length} {", ".join(f"{name} = {name}s[i]" for name in names)}, other;
            {before} {" ".join(stores)}
        }}"""
    out = queue.zeros((len(expressions), len(inputs[0])), {**DTYPES, "half": "f2"}[kind])
    arrays = [queue.to_device(np.ascontiguousarray(values)) for values in inputs]
    queue.launch(program(source).kernel("run"), out, *arrays, size=items)
    return out.numpy()


def differences(table, rows, length, *inputs):
    """For each expression, the first element that is not what the table gives."""
    wrong = {}
    for (text, expected), got in zip(table.items(), rows, strict=True):
        expected = np.asarray(expected).astype(got.dtype)
        is_used = np.arange(len(got)) % 4 < 3 if length == "3" else True
        for at in np.flatnonzero(is_used & ~same_bits(got, expected))[:1]:
            given = [float(values[at]) for values in inputs]
            wrong[f"{text} on half{length}"] = f"{got[at]!r} for {given}, not {expected[at]!r}"
    return wrong


def triples():
    """Every half, beside values that are near it, far from it, and special."""
    rng = np.random.default_rng(0)
    near = (EVERY.view("u2") + rng.integers(-2048, 2048, EVERY.size)).astype("u2").view("f2")
    special = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1, -2, 6e-8, 65504], "f2")
    x = np.tile(EVERY, 3)
    y = np.concatenate([near, rng.permutation(EVERY), rng.choice(special, EVERY.size)])
    z = np.where(rng.random(x.size) < 0.5, -x * y, rng.permutation(x))
    x[-81:], y[-81:] = np.repeat(special, 9), np.tile(special, 9)
    return x, y, z


@pytest.mark.parametrize("length", LENGTHS)
def test_exact_operations(queue, length, excuse):
    inputs = triples()
    x, y, z = (values.astype("f8") for values in inputs)
    is_tie = (x == 0) & (y == 0)  # where the sign of a minimum is open
    below_one = np.where(np.isinf(x), np.copysign(0, x), np.minimum(x - np.floor(x), 1 - 2**-11))
    table = {
        "x + y": x + y,
        "x - y": x - y,
        "x * y": x * y,
        "x / y": x / y,
        "x * 0.1h": x * np.float16(0.1),
        "-x": -x,
        "(other = x, other += y, other *= 3)": (x + y).astype("f2").astype("f8") * 3,
        "fma(x, y, z)": x * y + z,
        "sqrt(x)": np.sqrt(x),
        "fabs(x)": abs(x),
        "copysign(x, y)": np.copysign(x, y),
        "fmin(x, y) + 0": np.where(is_tie, 0, np.fmin(x, y) + 0),
        "fmax(x, y) + 0": np.where(is_tie, 0, np.fmax(x, y) + 0),
        "fdim(x, y)": np.where(x <= y, 0, x - y),
        "fmod(x, y)": np.fmod(x, y),
        "rint(x)": np.rint(x),
        "floor(x)": np.floor(x),
        "nextafter(x, y)": np.where(x == y, y, np.nextafter(*inputs[:2])),
        "fract(x, &other)": np.where(x == 0, x, below_one),
        "(fract(x, &other), other)": np.floor(x),
        "modf(x, &other)": np.modf(x)[0],
        "(modf(x, &other), other)": np.trunc(x),
        "frexp(x, &n)": np.frexp(x)[0],
        f"ldexp(x, (int{length})-9)": np.ldexp(x, -9),
        "x < y ? x : z": np.where(x < y, x, z),
        f"bitselect(x, y, (half{length})-0.0h)": np.copysign(x, y),
        "step(0.5h, x)": np.where(x < 0.5, 0, 1),
    }
    rows = results(queue, table, length, *inputs, before=f"int{length} n;")
    excuse(differences(table, rows, length, *inputs))


@pytest.mark.parametrize("length", LENGTHS)
def test_relations(queue, length, excuse):
    x, y, _ = triples()
    table = {
        "x < y": x < y,
        "x <= y": x <= y,
        "x > y": x > y,
        "x >= y": x >= y,
        "x == y": x == y,
        "x != y": x != y,
        "islessgreater(x, y)": (x < y) | (x > y),
        "isunordered(x, y)": np.isnan(x) | np.isnan(y),
        "isnormal(x)": np.isfinite(x) & (abs(x) >= LIMITS.tiny),
        "isinf(x)": np.isinf(x),
        "signbit(x)": np.signbit(x),
        "!x": x == 0,
        "x && y": (x != 0) & (y != 0),
    }
    table = {text: truth.astype("i2") * (-1 if length else 1) for text, truth in table.items()}
    excuse(differences(table, results(queue, table, length, x, y, kind="short"), length, x, y))


# The others may be 2 ulp out.
BOUNDS = {"x / y": 1, "erf(x)": 4, "erfc(x)": 4, "rootn(x, n)": 4, "tgamma(x)": 4}
BOUNDS |= dict.fromkeys(("pow(x, y)", "pown(x, n)", "powr(x, y)"), 4)


def test_error_bounds(queue, excuse):
    count, wrong = 240, {}
    x, y = np.ones((2, len(FUNCTIONS), count), "f2")
    for row, (text, (_, _, *domains)) in enumerate(FUNCTIONS.items()):
        rng = random.Random(text)
        for values, domain in zip((x, y), domains, strict=False):
            values[row] = [domain(rng, LIMITS) for _ in range(count)]
    before = "int2 n = convert_int2_sat(y);"
    rows = results(queue, FUNCTIONS, "2", x.ravel(), y.ravel(), before=before)
    for row, (text, (bound, reference, *domains)) in enumerate(FUNCTIONS.items()):
        got, errors = rows[row].reshape(x.shape)[row], []
        for at, arguments in enumerate(np.array([x[row], y[row]])[: len(domains)].T.tolist()):
            if (exact := exact_result(reference, arguments, LIMITS)) is not None:
                errors.append((ulps(got[at], exact, LIMITS), arguments))
        assert len(errors) >= 5, text
        if max(errors)[0] > min(bound, BOUNDS.get(text, 2)):
            wrong[text] = max(errors)
    excuse(wrong)


def test_the_quick_functions_on_every_half(queue, excuse):
    """CUDA has approximations for these."""
    x = EVERY.astype("f8")
    table = {"exp(x)": np.exp(x), "exp2(x)": np.exp2(x), "exp10(x)": 10**x, "log(x)": np.log(x)}
    table |= {"log2(x)": np.log2(x), "log10(x)": np.log10(x), "rsqrt(x)": 1 / np.sqrt(x)}
    wrong = {}
    for (text, exact), got in zip(table.items(), results(queue, table, "", EVERY), strict=True):
        nearest = exact.astype("f2")
        is_near = abs(got - exact) <= (1 if "rsqrt" in text else 2) * abs(np.spacing(nearest))
        for at in np.flatnonzero(~(same_bits(got, nearest) | (is_near & (exact != 0))))[:1]:
            wrong[text] = f"{got[at]} for {x[at]}, not {exact[at]}"
    excuse(wrong)


def test_geometry_does_not_overflow_on_the_way(queue):
    source = f"""{FP16}
        kernel void run(global half *out, half4 p) {{
            out[0] = length(p), out[1] = distance(p.xy, -p.xy), out[2] = normalize(p).y;
            out[3] = dot(p.xy, (half2)(0.5h, -0.25h)), out[4] = cross(p.xyz, (half3)(0, 0, 1)).x;
            out[5] = mix(p.x, p.y, 0.25h), out[6] = clamp(p, 1.0h, 3500.0h).y;
        }}"""
    out = queue.zeros(7, "f2")
    queue.launch(program(source).kernel("run"), out, np.array([3000, 4000, 0, 0], "f2"), size=1)
    expected = [5000, 10000, 0.8, 500, 4000, 3250, 3500]
    np.testing.assert_allclose(out.numpy(), expected, rtol=2**-9)


@pytest.mark.parametrize("name", ["float", "double", "int", "ulong"])
def test_converting_to_half(queue, name, excuse):
    needs(queue.device, *["fp64"] * (name == "double"))
    if DTYPES[name].kind == "f":
        inputs = edge_floats(name, random.Random(name), [*range(-27, 18), -140, 100])
    else:
        edges = [0, 2049, 2051, 65504, 65505, 65519, 65520, 2**24 + 1, 2**31 - 1]
        edges += range(4090, 4105)
        inputs = np.array([*edges, *(-n for n in edges)]).astype(DTYPES[name])
    calls = {mode: f"convert_half2{mode}(({name}2)(x)).y" for mode in MODES}
    calls |= {"": "(half)x", "_rtp": "convert_half_rtp(x)"}
    stores = [f"out[{row * inputs.size} + i] = {call};" for row, call in enumerate(calls.values())]
    source = f"""{FP16}
        kernel void run(global half *out, global {name} *xs) {{
            size_t i = get_global_id(0);
            {name} x = xs[i];
            {" ".join(stores)}
        }}"""
    out = queue.zeros((len(calls), inputs.size), "f2")
    queue.launch(program(source).kernel("run"), out, queue.to_device(inputs), size=inputs.size)
    table = {
        f"{call} from {name}": [to_float(x, out.dtype, mode) for x in inputs.tolist()]
        for mode, call in calls.items()
    }
    excuse(differences(table, out.numpy(), "", inputs))


@pytest.mark.parametrize("name", ["char", "ushort", "long"])
def test_converting_to_an_integer(queue, name, excuse):
    x = EVERY[~np.isnan(EVERY)][::7][:8192]
    x = np.concatenate([x, np.array([np.inf, -np.inf, 0.5, 1.5, -2.5, 127.5, -128.5, 65504], "f2")])
    dtype = DTYPES[name]
    table = {
        f"convert_{name}2_sat{mode}(x)": [to_integer(n, dtype, mode, True) for n in x.tolist()]
        for mode in MODES
    }
    excuse(differences(table, results(queue, table, "2", x, kind=name), "2", x))


def test_halves_in_every_place(queue):
    source = f"""{FP16}
        typedef struct {{ char tag; half weight; half2 pair; }} Item;
        constant half table[] = {{1, -0.1f, HALF_EPSILON, M_PI_H, 1 / 3.0h}};
        constant half2 pair = (half2)(HALF_MAX, 2);
        half twice(half x) {{ return x + x; }}
        kernel void run(global half *out, half scale, Item item) {{
            local half tile[5];
            size_t i = get_local_id(0);
            tile[i] = table[i];
            barrier(CLK_LOCAL_MEM_FENCE);
            half4 v = (half4)(tile[4 - i], item.pair, item.weight);
            v.yz = v.zy * scale;
            int steps = 0;
            for (half left = i; left; left--) steps++;
            if (v.w) v.w = twice(v.w) + steps;
            vstore4(v, i, out);
            out[20 + i] = i % 2 ? pair.x : as_half((ushort)(0x3c00 + i));
        }}"""
    built = program(source)
    item, out = np.zeros((), built.dtype("Item")), queue.zeros(25, "f2")
    item["weight"], item["pair"] = 0.25, (3, 5)
    queue.launch(built.kernel("run"), out, 0.5, item[()], size=5, group=5)
    firsts = [1 / 3, np.pi, 2**-10, -0.1, 1]
    rows = [value for i, first in enumerate(firsts) for value in (first, 2.5, 1.5, 0.5 + i)]
    expected = [*rows, 1, 65504, 1 + 2**-9, 65504, 1 + 2**-8]
    assert out.numpy().tolist() == np.array(expected, "f2").tolist()


def test_printing(device, run_python, excuse):
    script = f"""
        import hetero
        source = {FP16!r} + 'kernel void k(half x) {{ printf("%g %.1v2hf", x, (half2)(x, -2)); }}'
        queue = hetero.Queue("{device.id}")
        queue.launch(hetero.Program(source).kernel("k"), 1.5, size=1)
        queue.wait()"""
    finished = run_python(script)
    assert finished.returncode == 0, finished.stderr
    excuse({} if finished.stdout == "1.5 1.5,-2.0" else {"halves": finished.stdout})


@pytest.mark.parametrize("pragma", ["", FP16])
@pytest.mark.parametrize(
    "definition", ["#define HALF_MAX 7", "constant float HALF_MAX = 7;", "enum { HALF_MAX = 7 };"]
)
def test_a_program_can_define_a_constant_itself(queue, pragma, definition):
    if queue.device.backend == "opencl":
        pytest.skip("the driver defines it")
    source = f"{pragma}{definition}\nkernel void k(global int *out) {{ *out = HALF_MAX; }}"
    out = queue.zeros(1, "i4")
    queue.launch(hetero.Program(source, options=["-Werror"]).kernel("k"), out, size=1)
    assert out.item() == 7
