"""The host's own functions of a float, against NumPy's of a double, over all kinds of floats."""

import numpy as np
import pytest

import hetero

NAMES = ("exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "tanh", "pow")
PROGRAM = hetero.Program(
    "".join(
        f"""kernel void of_{name}(global float *out, global float *x, global float *y) {{
            size_t i = get_global_id(0);
            out[i] = {name}(x[i]{", y[i]" * (name == "pow")});
        }}"""
        for name in NAMES
    )
)
EDGES = [0, 1e-45, 1e-38, 0.5, 1, 1 + 2**-23, 2, 3, 10, 88.7, 104, 2**24 - 1, 3e38, np.inf, np.nan]
EDGES += [16367173 * 2.0**72, 2.0**50, 2.0**76, 2.0**102]  # near a quarter turn, and large
EDGES = np.array([*EDGES, *(-float(edge) for edge in EDGES)], "f4")


def arguments(count=200_000, seed=0):
    rng = np.random.default_rng(seed)
    anything = rng.integers(0, 2**32, (2, count), "u4").view("f4")
    modest = rng.normal(size=(2, count)) * [[3], [30]]
    near_one = 1 + rng.normal(size=count) * 1e-4, rng.normal(size=count) * 3e5
    pairs = np.reshape(np.meshgrid(EDGES, EDGES), (2, -1))
    parts = anything, modest, modest[::-1], np.rint(modest), near_one, pairs
    return np.concatenate(parts, axis=1, dtype="f4")


@pytest.mark.parametrize("name", NAMES)
def test_within_one_ulp_with_cs_special_values(queue, name):
    if queue.device.backend != "host":
        pytest.skip("other devices have wider bounds")
    x, y = arguments()
    out = queue.empty(x.size, "f4")
    queue.launch(PROGRAM.kernel(f"of_{name}"), out, *map(queue.to_device, (x, y)), size=x.size)
    with np.errstate(all="ignore"):
        wide = x.astype("f8"), y.astype("f8")
        exact = np.power(*wide) if name == "pow" else getattr(np, name)(wide[0])
        got, rounded = out.numpy(), exact.astype("f4")
        is_close = np.abs(got - exact) < np.spacing(np.abs(rounded))
    is_right = ((got == rounded) | is_close) & (np.signbit(got) == np.signbit(rounded))
    wrong = np.flatnonzero(np.where(np.isnan(exact), ~np.isnan(got), ~is_right))[:5]
    assert not wrong.size, f"{x[wrong]}, {y[wrong]} gave {got[wrong]}, not {exact[wrong]}"
