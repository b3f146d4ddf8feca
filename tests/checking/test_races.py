"""Races, barriers that only some reach, and reads of unwritten __local memory."""

import re

import pytest

import hetero

from .support import Kernels, needs, report

PREAMBLE = """
#include <hetero/atomic.h>
#define L ((int)get_local_id(0))
#define G ((int)get_global_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
typedef struct { int first, second; } Pair;
"""
# Two groups of 64. `a` has 256 zeros, `alias` is the same memory, and `t` has 64 elements.
PARAMETERS = "global int *a, global const int *alias, local int *t"
RACES = {
    "no barrier": "t[L] = L;  // here\na[G] = t[63 - L];  // there",
    "no second barrier": "t[L] = L;\nSYNC;\nint x = t[63 - L];  // here\nt[L] = x + 1;  // there",
    "an update": "a[0] += 1;  // there // here",
    "different values": "a[0] = L;  // there // here",
    "between groups": "a[G] = 1;  // here\nbarrier(CLK_GLOBAL_MEM_FENCE);\n"
    "a[128 + G] = a[(G + 64) % 128];  // there",
    "through an alias": "a[G] = 1;  // here\na[128 + G] = alias[G + 1];  // there",
    "an atomic and a store": "if (!L) t[0] = 0;  // here\natomic_inc(t);  // there",
    "an atomic and a read": "atomic_inc(a);  // here\na[1 + G] = a[0];  // there",
    "a byte of a word": "if (G == 0) a[0] = -1;  // here\n"
    "if (G == 9) ((global char *)a)[3] = 1;  // there",
    "a vector store": "vstore2((int2)(G), 0, a + G);  // there // here",
    "lockstep": "volatile local int *v = t;\nv[L] = L;  // here\n"
    "if (L < 16) a[G] = v[L + 16];  // there",
    "an unfinished copy": "async_work_group_copy(t, alias + 128, 64, 0);  // here\n"
    "a[G] = t[63 - L];  // there",
    "one's own part of a copy": "async_work_group_copy(t, alias + 128, 64, 0);  // here\n"
    "a[G] = t[L];  // there",
    "the first reader writes": "t[L] = 1;\nSYNC;\nint x = sub_group_reduce_add(t[0]);  // here\n"
    "if (L == 63) t[0] = x;  // there",
    "the last of equal stores changes": "t[0] = 0;  // here\nif (L == 63) t[0] = 1;  // there",
    "a reduction orders nothing": "t[L] = L;  // here\nsub_group_reduce_add(L);\n"
    "a[G] = t[L ^ 1];  // there",
    "another sub-group": "t[L] = L;  // here\nsub_group_barrier(CLK_LOCAL_MEM_FENCE);\n"
    "a[G] = t[L ^ 32];  // there",
    "a flag with no fence": "if (!G) a[1] = 5;  // here\nif (!G) atomic_inc(a);\n"
    "if (G == 64 && atomic_or(a, 0)) a[2] = a[1];  // there",
}
BARRIERS = {
    "a branch": "if (L < 32) SYNC;  // here",
    "the last ones": "if (L >= 32) SYNC;  // here",
    "an early return": "if (G == 70) return;\nSYNC;  // here",
    "a loop": "for (int i = L; i < 100; i += 64) SYNC;  // here",
    "two barriers": "if (L % 2) SYNC;  // here\nelse SYNC;",
    "a collective": "if (L) a[G] = work_group_reduce_add(1);  // here",
    "part of a sub-group": "if (L < 16) sub_group_barrier(CLK_LOCAL_MEM_FENCE);  // here",
    # Unchecked, these never end.
    "a skipped reduction": "if (L < 16) a[G] = sub_group_reduce_add(1);\nSYNC;  // here",
    "a skipped barrier": "if (L < 16) SYNC;\na[G] = sub_group_shuffle(1, 0);  // here",
}
UNWRITTEN = {
    "a halo": ("if (L < 63) t[L] = 1;\nSYNC;\na[G] = t[L];  // here", "read t[63]"),
    "a histogram": ("atomic_inc(t + 5);  // here", "changed t[5]"),
    "an earlier group's": (
        "local int s;\nif (!G) s = 1;\nSYNC;\na[G] = s;  // here",
        "64 read s[0]",
    ),
}
RIGHT = {
    "a barrier": "t[L] = L;\nSYNC;\na[G] = t[63 - L];",
    "atomics": "if (!L) t[0] = 0;\nSYNC;\natomic_inc(t);\natomic_add(a, 2);",
    "float atomics": "hetero_atomic_add((global float *)a, 1.0f);",
    "the same value": "a[0] = 1;\nt[0] = 2;\na[1 + G] = t[0];",
    "shared reads": "a[G] = alias[200] + 1;",
    "neighbouring bytes": "((global char *)a)[G] = G;",
    "lanes": "global int4 *v = (global int4 *)a;\nif (G == 0) v->xy = v->yx + 1;\n"
    "if (G == 1) v->zw = 2;",
    "fields": "local Pair p;\nif (L == 0) p.first = 1;\nSYNC;\nPair q = p;\na[G] = q.first;",
    "a sub-group's barrier": "t[L] = L;\nsub_group_barrier(CLK_LOCAL_MEM_FENCE);\na[G] = t[L ^ 1];",
    "a copy": "event_t e = async_work_group_copy(t, alias + 128, 64, 0);\n"
    "wait_group_events(1, &e);\na[G] = t[63 - L] + 1;",
    "a retry loop": "int old;\ndo old = a[0]; while (atomic_cmpxchg(a, old, old + 1) != old);",
    "the last group": """local int is_last;
        a[1 + G] = 1;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        SYNC;
        if (!L) is_last = atomic_inc(a) == 1;
        SYNC;
        if (is_last) a[130 + L] = a[1 + L] + a[65 + L];""",
    "release and acquire": """global atomic_int *flag = (global atomic_int *)a;
        if (!G) a[1] = 5, atomic_store_explicit(flag, 1, memory_order_release);
        if (G == 64 && atomic_load_explicit(flag, memory_order_acquire)) a[2] = a[1];""",
    "lanes that have returned": "if (L % 3) return;\na[G] = sub_group_reduce_add(1);",
    "shuffles in branches": "if (L % 2) a[G] = sub_group_shuffle(L, 1);\n"
    "SYNC;\na[G] += sub_group_shuffle(L, 1);",
    "a whole group returns": "if (get_group_id(0)) return;\nSYNC;\na[G] = 1;",
}
WAITING = "if (G == 64) atomic_inc(a);\nif (!G) while (!atomic_or(a, 0));"
BODIES = RACES | BARRIERS | RIGHT | {title: body for title, (body, _) in UNWRITTEN.items()}
KERNELS = Kernels(PARAMETERS, BODIES | {"waiting": WAITING}, PREAMBLE, ["-cl-std=CL2.0"])
SHAPE = {"size": 128, "group": 64}


@pytest.fixture
def arguments(queue):
    needs(queue.device, "race_checks")
    array = queue.zeros(256, "i4")
    return array, array, hetero.Local(64)


@pytest.mark.parametrize("title", RACES)
def test_a_race_names_both_lines_and_both_work_items(queue, arguments, title):
    text = report(queue, KERNELS[title], *arguments, **SHAPE)
    there = "// there // here" if "// there // here" in RACES[title] else "// there"
    assert "has a race" in text
    assert KERNELS.quoted(title) in text and KERNELS.quoted(title, there) in text
    assert len(set(re.findall(r"ork-item (\d+)", text))) == 2


@pytest.mark.parametrize("title", BARRIERS)
def test_a_barrier_that_only_some_reach(queue, arguments, title):
    text = report(queue, KERNELS[title], *arguments, **SHAPE)
    assert f"only some work-items reach, at {KERNELS.quoted(title)}" in text


@pytest.mark.parametrize("title", UNWRITTEN)
def test_a_read_of_unwritten_local_memory(queue, arguments, title):
    text = report(queue, KERNELS[title], *arguments, **SHAPE)
    assert f"nothing had written, at {KERNELS.quoted(title)}" in text
    assert UNWRITTEN[title][1] in text


@pytest.mark.parametrize("title", RIGHT)
def test_a_right_kernel_runs(queue, arguments, title):
    queue.launch(KERNELS[title], *arguments, **SHAPE)
    assert arguments[0].numpy().any()


def test_a_group_that_waits_for_another_lets_it_run(queue, arguments):
    if queue.device.compute_units < 2:
        pytest.skip("the two groups could not run at once")
    queue.launch(KERNELS["waiting"], *arguments, **SHAPE)
    queue.wait(timeout=60)
    assert arguments[0].numpy()[0] == 1


def test_work_items_are_named_by_their_global_ids(queue, arguments):
    source = """kernel void k(global int *a) {
        int x = get_global_id(0), y = get_global_id(1);
        if ((x == 13 && y == 21) || (x == 16 && y == 25)) *a = x;
    }"""
    kernel = hetero.Program(source).kernel("k")
    for group in (None, (4, 2)):
        text = report(queue, kernel, arguments[0], size=(8, 6), offset=(10, 20), group=group)
        assert sorted(re.findall(r"ork-item (\(.*?\))", text)) == ["(13, 21)", "(16, 25)"]
