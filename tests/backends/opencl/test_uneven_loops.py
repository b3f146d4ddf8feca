"""Loops in which all work-items meet the same barriers, and then go on for different times."""

import numpy as np
import pytest

import hetero

# `trade` gives each work-item its neighbour's sum, so a barrier that is lost shows.
START = """
    #define TRADE { tile[me] = sum; barrier(CLK_LOCAL_MEM_FENCE); sum = tile[(me + 1) % 4]; \\
                    barrier(CLK_LOCAL_MEM_FENCE); }
    int traded(local int *tile, int me, int sum) { TRADE return sum; }
    int looping(local int *tile, int me, int sum) {
        for (int i = 0; ; i++) { if (i == 2 + me) return sum; sum += 10; if (i < 2) TRADE }
    }
    #define KERNEL(name) kernel void name(global int *out, int two)
    #define BEGIN local int tile[4]; int me = get_local_id(0), sum = me, i = 0;
    #define EACH(j) for (int j = 0; j < two + me; j++)
"""
LOOPS = {
    "plain": "for (int j = 0; j < two + me; j++) { sum += 10; if (j < 2) TRADE }",
    "by_macro": "EACH(j) { sum += 10; if (j < 2) TRADE }",
    "unrolled": "\n#pragma unroll 2\nwhile (i < two + me) { sum += 10; if (i++ < 2) TRADE }",
    "do_while": "do { sum += 10; if (i < two) TRADE } while (++i < 2 + me);",
    "continued": "for (i = 0; i < 2 + me; i++) { sum += 10; if (i >= two) continue; TRADE }",
    "broken": "for (;;) { sum += 10; if (i < two) TRADE if (++i == 2 + me) break; }",
    "left": "for (;;) { sum += 10; if (i < two) TRADE if (++i == 2 + me) goto end; } end:;",
    "switched": "EACH(j) switch (sum += 10, j) { case 0: TRADE break; case 1: TRADE }",
    "inner_loop": "EACH(j) { sum += 10; for (i = 0; i < (j < 2); i++) TRADE }",
    "outer_loop": """for (; i < two; i++)
        for (int j = 0; j <= i * me; j++) { sum += 10; if (!j) TRADE }""",
    "calling": "EACH(j) { sum += 10; if (j < 2) sum = traded(tile, me, sum); }",
    "declaring": "EACH(j) { sum += 10; if (j < 2) { int t = traded(tile, me, sum); sum = t; } }",
    "last_break": """for (; i < two; i++) {
        sum += 10; TRADE if (i && !me) break; sum += i * 10 * me; }""",
    "last_return": """for (; i < two; i++) {
        sum += 10; TRADE
        if (i && me == 1) { out[me] = sum + 10; return; }
        sum += i * 10 * me; }""",
    "untaken": """for (; i < two; i++) {
        sum += 10; TRADE
        if (me) { if (!i) continue; if (two > 2) TRADE sum += 10 * me; } }""",
    "in_helper": "sum = looping(tile, me, sum);",
    "from_memory": "out[me] = 2 + me; while (out[me]--) { sum += 10; if (i++ < two) TRADE }",
}
REFUSED = """
    int maybe(local int *tile, int me, int sum, int go) { if (go) TRADE return sum; }
    #line 70
    KERNEL(undecided) { BEGIN EACH(j) sum = maybe(tile, me, sum + 10, j < 2); out[me] = sum; }
    KERNEL(hidden) { BEGIN EACH(j) sum = j < 2 ? traded(tile, me, sum + 10) : sum + 10;
                     out[me] = sum; }
    KERNEL(jumping) { BEGIN top: sum += 10; if (i < 2) TRADE if (++i < two + me) goto top;
                      out[me] = sum; }
"""
# Valid, though it looks as if work-items could part, and no barrier here can be moved.
EVEN = {
    "converging": "for (; i < 9; i++) { sum += 10; if (total(tile, me, sum) > 80) break; }",
    "in_test": "for (; i < 9 && total(tile, me, sum) < 80; i++) sum += 10;",
    "by_address": "count(&i, two); for (int j = 0; j < i; j++) sum = stage(tile, me, sum, j);",
    "striding": "for (i = me; i < 4 * two; i += 4) sum += two ? total(tile, me, 1) + 6 : 0;",
    "by_row": "for (; i < two + me / 4; i++) sum = stage(tile, me, sum, i);",
    "by_row_in_steps": """int row = me; row /= 4;
                          for (; i < two + row; i++) sum = stage(tile, me, sum, i);""",
    "jumping_back": "top: sum = stage(tile, me, sum, i); if (++i < two + me / 4) goto top;",
}
HELPERS = """
    int total(local int *tile, int me, int sum) {
        tile[me] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        sum = tile[0] + tile[1] + tile[2] + tile[3];
        barrier(CLK_LOCAL_MEM_FENCE);
        return sum;
    }
    int stage(local int *tile, int me, int sum, int go) {
        if (go) sum += total(tile, me, 5);
        return sum;
    }
    void count(int *passes, int two) { *passes = two; }
"""
PROGRAM = hetero.Program(
    START
    + HELPERS
    + "".join(
        f"KERNEL({name}) {{ BEGIN {loop} out[me] = sum; }}\n"
        for name, loop in (LOOPS | EVEN).items()
    )
    + REFUSED
)
EXPECTED = [22, 33, 40, 51]


def run(queue, name):
    if queue.device.type != "cpu":
        pytest.skip("the specification asks for a barrier in every pass, and a GPU could hang")
    out = queue.zeros(4, "i4")
    queue.launch(PROGRAM.kernel(name), out, 2, size=4, group=4)
    queue.wait(60)
    return out.numpy().tolist()


@pytest.mark.parametrize("name", LOOPS)
def test_work_items_leave_a_loop_when_they_are_done(queue, name):
    assert run(queue, name) == EXPECTED


@pytest.mark.parametrize("name", EVEN)
def test_a_loop_that_only_looks_uneven_is_not_refused(queue, name):
    assert run(queue, name) == [20, 21, 22, 23]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("undecided", r"<source>:70: .* maybe, which"),
        ("hidden", "<source>:71: .* an expression"),
        ("jumping", "<source>:73: .* backward goto"),
    ],
)
def test_a_barrier_that_cannot_be_moved_is_refused_where_it_must_be(queue, name, reason):
    if queue.device.platform.name == "Portable Computing Language":
        with pytest.raises(hetero.BuildError, match=reason):
            run(queue, name)
    else:
        assert run(queue, name) == EXPECTED


@pytest.mark.parametrize("group", [1, 2, None])
def test_only_one_side_of_a_branch_with_barriers_runs(queue, group):
    program = hetero.Program("""
        kernel void count(global int *counts, global const uint *values, uint n, int has_room) {
            local uint own[4];
            uint item = get_local_id(0), step = get_local_size(0), bad = n;
            if (has_room) {
                for (uint bin = item; bin < 4; bin += step) own[bin] = 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                for (uint i = item; i < n; i += step)
                    if (values[i] < 4) atomic_inc(own + values[i]); else bad = i;
                barrier(CLK_LOCAL_MEM_FENCE);
                for (uint bin = item; bin < 4; bin += step)
                    if (own[bin]) atomic_add(counts + bin, own[bin]);
            } else {
                for (uint i = item; i < n; i += step)
                    if (values[i] < 4) atomic_inc(counts + values[i]); else bad = i;
            }
            if (bad < n) counts[4] = bad;
        }""")
    counts, values = queue.zeros(5, "i4"), queue.to_device(np.arange(8, dtype="u4") % 4)
    queue.launch(program.kernel("count"), counts, values, 8, 1, size=group or 1, group=group)
    assert counts.numpy().tolist() == [2, 2, 2, 2, 0]
