"""Kernels that are split into loops must give what they give when each work-item is a fiber.

HETERO_TEST_SEEDS=100 runs more programs than the usual few.
"""

import os
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import hetero
from hetero.backend import OPENCL_C_MACROS, CppTarget, Source, Translation, translate_opencl_c
from hetero_host._compiler import Compiler

from .generate_groups import OUTPUTS, SLOTS, generate

pytestmark = [pytest.mark.filterwarnings("ignore::hetero.BuildWarning"), pytest.mark.unchecked]

SEEDS = range(int(os.environ.get("HETERO_TEST_SEEDS", "1")))
KERNELS = 4
SHAPES = [((600,), (300,)), ((14, 6), (7, 3)), ((16, 4, 2), (16, 2, 2)), ((3,), (1,))]


@pytest.fixture
def build(device, monkeypatch, tmp_path):
    """Builds afresh, with or without splitting, and also gives the names of those that split."""
    if device.backend != "host":
        pytest.skip("only the host backend splits kernels")
    monkeypatch.setenv("HETERO_CACHE_DIR", str(tmp_path))
    compile_source, split = Compiler.compile, set()

    def build(source, splitting=True):
        def compile_and_look(compiler, source):
            with monkeypatch.context() as patch:
                if not splitting:
                    unsplit = replace(compiler.target, split_groups_up_to=None)
                    patch.setattr(compiler, "target", unsplit)
                packed = compile_source(compiler, source)
            kernels = Translation.unpack(packed)[0]
            split.update(name for name, kernel in kernels.items() if kernel.require().is_split)
            return packed

        split.clear()
        monkeypatch.setattr(Compiler, "compile", compile_and_look)
        program = hetero.Program(f"{source}\n// {tmp_path.name} {splitting}")
        program.build(device)
        return program, set(split)

    return build


def results(queue, kernel, size, group, n):
    out = queue.zeros((np.prod(size), OUTPUTS), "u4")
    values = queue.to_device(np.random.default_rng(0).integers(0, 2**32, SLOTS, "u4"))
    offset = (n,) * len(size)
    queue.launch(kernel, out, values, n, size=size, group=group, offset=offset)
    return out.numpy()


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_kernels_agree_with_fibers(queue, build, seed):
    source, names = generate(seed, KERNELS), {f"k{index}" for index in range(KERNELS)}
    (loops, split), (fibers, none) = build(source), build(source, splitting=False)
    assert (split, none) == (names, set())
    for name in sorted(names):
        for n, shape in enumerate(SHAPES * 2):
            got, expected = (
                results(queue, each.kernel(name), *shape, n) for each in (loops, fibers)
            )
            assert expected.any()
            np.testing.assert_array_equal(got, expected, f"{name} with {shape} and n = {n}")


# name: (whether it splits, its body, what work-item `i` of a group of 64 gives)
CASES = {
    "same_value": (True, "flag = n; SYNC; r = flag; SYNC; flag = 1; r += flag;", lambda i: 6),
    "same_sum": (
        True,
        "flag = 0; for (int k = 0; k < n; k++) flag += k; SYNC; r = flag;",
        lambda i: 10,
    ),
    "until_agreed": (
        True,
        """do { SYNC; flag = 0; SYNC; if (r < i % 7) r++, flag = 1; SYNC; s[i] = r; } while (flag);
        SYNC; r = s[63 - i];""",
        lambda i: (63 - i) % 7,
    ),
    "all_return": (
        True,
        "if (i >= 0) return; SYNC; r = *(global int *)0; while (r != 12345) SYNC;",
        lambda i: 0,
    ),
    "some_return_in_a_loop": (
        True,
        "for (int k = 0; k < n; k++) { if (i % 8 == k) return; out[i] = ++r; SYNC; }",
        lambda i: min(i % 8, 5),
    ),
    "counter_used_again": (
        True,
        """int k = i; r = k; k = 0; while (k++ < n) { r++; SYNC; }
        for (k = 0; k < i; k++) r++; SYNC;""",
        lambda i: 5 + 2 * i,
    ),
    "parameter_changed": (True, "n += i; SYNC; int *p = &n; SYNC; r = *p;", lambda i: 5 + i),
    "pointed_to": (True, "int a[2] = {1, i}, *p = a + n % 2; SYNC; r = *p;", lambda i: i),
    "copied": (
        True,
        """s[i] = 2 * i; SYNC; event_t e = async_work_group_copy(out, s, 64, 0);
        wait_group_events(1, &e); r = out[63 - i]; barrier(CLK_GLOBAL_MEM_FENCE);""",
        lambda i: 2 * (63 - i),
    ),
    "lock": (
        True,
        """flag = 0; s[0] = 0; SYNC; while (atomic_xchg(&flag, 1));
        int seen = s[0]; for (int k = 0; k < n; k++) seen++; s[0] = seen;
        atomic_xchg(&flag, 0); SYNC; r = s[0];""",
        lambda i: 64 * 5,
    ),
    "lock_held_into_a_branch": (
        False,
        """flag = 0; s[0] = 0; SYNC; while (atomic_xchg(&flag, 1));
        if (n) { s[0]++; atomic_xchg(&flag, 0); SYNC; } r = s[0];""",
        lambda i: 64,
    ),
    "aligned": (
        True,
        "char c[3] __attribute__((aligned(64))) = {i}; SYNC; r = (size_t)c % 64 + c[0];",
        lambda i: i,
    ),
    "looks_divergent": (
        True,
        "for (int k = i; k < 64 * n; k += 64) { s[i] = k; SYNC; r += s[63 - i]; SYNC; }",
        lambda i: 5 * (63 - i) + 640,
    ),
    "looks_divergent_before_a_barrier": (
        False,
        "for (int k = i; k < 64 * n; k += 64) { r++; SYNC; } SYNC;",
        lambda i: 5,
    ),
    "guarded": (
        True,
        "if (i < n) { s[i] = i; SYNC; r = s[i + 1]; } else s[i] = 9; r += 100;",
        lambda i: 100 + (i + 1 if i < 4 else 9 * (i == 4)),
    ),
    "leaving_in_turn": (
        True,
        "int k = 0; for (; k < i; k++) { SYNC; r = s[k]; } r = s[i] = r + k;",
        lambda i: i * (i + 1) // 2,
    ),
    "two_barriers_as_one": (
        False,
        "if (i % 2) { s[i] = 1; SYNC; r = s[i - 1]; } else { s[i] = 2; SYNC; r = s[i + 1]; }",
        lambda i: 1 + i % 2,
    ),
    "jumps_back": (False, "again: r += i; SYNC; if (--n) goto again;", lambda i: 5 * i),
    "far_index_in_a_fiber": (
        False,
        """flag = s[i] = n; again: SYNC;
        if (flag < 0) r = s[i + (1L << 31)]; else r += s[i]; if (--n) goto again;""",
        lambda i: 25,
    ),
    "array_from_itself": (False, "int a[2] = {i, a[0] + n}; r = a[1];", lambda i: i + 5),
    "struct_from_itself": (False, "struct { int a, b; } p = {i, p.a}; r = p.b;", lambda i: i),
    "switched": (False, "switch (n) { case 5: s[i] = i; SYNC; default: r = s[1]; }", lambda i: 1),
    "read_before_call": (False, "s[i] = 1; r = s[i] + mirror(s, i);", lambda i: 64 - i),
    "call_left_out": (False, "r = n < 0 && mirror(s, i);", lambda i: 0),
    "too_many_loops": (False, "r += i; SYNC;" * 130, lambda i: 130 * i),
    "literal_pointed_to": (False, "int *p = (private int[]){i, 1}; SYNC; r = *p;", lambda i: i),
}


def test_what_splits_and_what_does_not(queue, build):
    source = """
        #define SYNC barrier(CLK_LOCAL_MEM_FENCE)
        int mirror(local int *s, int v) {
            s[get_local_id(0)] = v; SYNC; return s[63 - get_local_id(0)];
        }"""
    for name, (_, body, _) in CASES.items():
        source += f"""
            kernel void {name}(global int *out, int n) {{
                local int s[64], flag;
                int i = get_local_id(0), r = 0;
                out += 64 * get_group_id(0);
                {body}
                out[i] = r;
            }}"""
    program, split = build(source)
    assert split == {name for name, (splits, *_) in CASES.items() if splits}
    for name, (*_, expected) in CASES.items():
        out = queue.zeros((3, 64), "i4")
        queue.launch(program.kernel(name), out, 5, size=3 * 64, group=64)
        assert out.numpy().tolist() == [list(map(expected, range(64)))] * 3, name


def test_ids_may_wrap_around_within_a_run(queue, build):
    program, split = build("""
        kernel void k(global long *out, int n) {
            size_t at = get_global_id(0) - get_global_offset(0);
            uint u = get_global_id(0);
            int i = u + 0x80000000u;
            out[at] = (long)u + i + (u < 7) + (i > 0);
            for (uint k = 0; k < n; k++) out[at] += (long)(u + k);
        }""")
    out, ids = queue.zeros(3000, "i8"), np.arange(3000) + 2**32 - 50
    queue.launch(program.kernel("k"), out, 3, size=3000, offset=int(ids[0]))
    u, i = ids % 2**32, ids % 2**32 - 2**31
    expected = u + i + (u < 7) + (i > 0) + sum((u + k) % 2**32 for k in range(3))
    assert split == {"k"}
    np.testing.assert_array_equal(out.numpy(), expected)


def translated(source):
    target = CppTarget(prelude="", write_entry=lambda entry: "", split_groups_up_to=1024)
    return translate_opencl_c(Source(source), OPENCL_C_MACROS, target)


def with_body(body):
    return translated(f"kernel void k(global int *a) {{ int i = get_global_id(0); {body} }}")


def test_typical_kernels_all_split():
    kernels = translated((Path(__file__).parents[1] / "benchmarks/typical.cl").read_text()).kernels
    assert [kernel.is_split for kernel in kernels.values()] == [True] * 18


@pytest.mark.parametrize(
    ("body", "is_independent"),
    [
        ("a[i] += 1;", 1),
        ("a[a[i]] = 1;", 0),
        ("a[i] = atomic_inc(a);", 0),
        ("int own[2] = {i, 1}; a[i] = own[i & 1];", 0),
        ("int2 v = shuffle((int2)(i, 1), (uint2)(i)); a[i] = v.x;", 0),
        ("if (a[i]) return; barrier(CLK_LOCAL_MEM_FENCE);", 0),
    ],
)
def test_passes_that_share_memory_are_not_called_independent(body, is_independent):
    assert re.findall(r"HETERO_ITEM_LOOP\((.)\)", with_body(body).text) == [str(is_independent)]


def test_kernels_that_would_be_slow_to_plan_are_left_whole():
    # Each pass over the loop finds one more variable that differs between work-items.
    names = [f"v{index}" for index in range(250)]
    shifts = "".join(f"{name} = {after};" for name, after in pairwise([*names, "i"]))
    delay_line = f"int {' = 0, '.join(names)} = 0; while (a[0]) {{ {shifts} }} a[i] = v0;"
    for body in (delay_line, "if (i) i++;" * 1001):
        assert not with_body(body).kernels["k"].is_split
