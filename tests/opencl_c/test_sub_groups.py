"""Sub-groups and work-group functions. The models take the layout from the device's own answers."""

import random
from math import prod

import numpy as np
import pytest

from hetero_cuda import _toolkit

from .support import DTYPES, is_translated, needs, program

GROUPS = [(64,), (1,), (5,), (77,), (6, 7), (3, 4, 5)]
TYPES = {name: DTYPES[name] for name in ("int", "uint", "long", "float", "double")}
TYPES["half"] = np.dtype("f2")
HEAD = """
    #ifdef cl_khr_fp16
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #endif
    size_t local_place(void) {
        return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)
            + get_local_id(0);
    }
    size_t items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }
    size_t place(void) { return get_group_id(0) * items() + local_place(); }
"""


def source_for(expressions, kind="int", before=""):
    stores = (
        f"out[{row} * 2 * items() + place()] = {text};" for row, text in enumerate(expressions)
    )
    return f"""{HEAD}
        kernel void run(global {kind} *out, global {kind} *xs) {{
            {kind} x = xs[place()];
            {before} {" ".join(stores)}
        }}"""


def launch(queue, source, rows, x, group, *options):
    """Two groups. The result has the shape (rows, 2, work-items)."""
    out = queue.zeros((rows, 2, prod(group)), x.dtype)
    kernel, size = program(source, *options).kernel("run"), (2 * group[0], *group[1:])
    queue.launch(kernel, out, queue.to_device(x), size=size, group=group)
    return out.numpy()


def evaluate(queue, expressions, x, group, kind="int", *options, before=""):
    source = source_for(expressions, kind, before)
    rows = launch(queue, source, len(expressions), x, group, *options)
    return dict(zip(expressions, rows, strict=True))


def values(group, dtype="i4"):
    """Small enough that every sum is exact."""
    low = 0 if np.dtype(dtype).kind == "u" else -9
    return np.random.default_rng(prod(group)).integers(low, 10, (2, prod(group))).astype(dtype)


QUERIES = ["get_sub_group_id()", "get_sub_group_local_id()", "get_sub_group_size()"]
QUERIES += ["get_num_sub_groups()", "get_max_sub_group_size()"]


def sub_groups(ids, lanes):
    """For each sub-group, the index of its work-items in the order of their lanes."""
    for group in range(2):
        for number in np.unique(ids[group]):
            members = np.flatnonzero(ids[group] == number)
            yield group, members[np.argsort(lanes[group, members])]


def check(queue, table, group, kind="int", before=""):
    """`table` maps each expression to a function from a sub-group's x to its results."""
    x = values(group, TYPES[kind])
    # A driver may choose a size for each kernel, so the same kernel reports its layout.
    got = evaluate(queue, [*QUERIES[:2], *table], x, group, kind, before=before)
    wrong = {}
    for at in sub_groups(got[QUERIES[0]], got[QUERIES[1]]):
        for text, model in table.items():
            expected = np.broadcast_to(model(x[at]), x[at].shape).astype(x.dtype)
            if (got[text][at] != expected).any():
                wrong[f"{text} in {group}"] = f"{got[text][at]}, not {expected}"
    return wrong


@pytest.mark.parametrize("group", GROUPS, ids=str)
def test_queries(queue, group, excuse):
    needs(queue.device, "sub_group")
    ids, lanes, sizes, counts, most = evaluate(queue, QUERIES, values(group), group).values()
    found = list(sub_groups(ids, lanes))
    for at in found:
        assert lanes[at].tolist() == list(range(len(at[1])))
        assert (sizes[at] == len(at[1])).all() and (sizes[at] <= most[at]).all()
    assert (counts == len(found) // 2).all() and ids.max() == counts.max() - 1
    if is_translated(queue.device):
        assert (most == 32).all() and (32 * ids + lanes == np.arange(prod(group))).all()


def folds(level, dtype):
    ends = np.iinfo(dtype) if dtype.kind != "f" else None
    identities = {
        "add": 0,
        "min": ends.max if ends else np.inf,
        "max": ends.min if ends else -np.inf,
    }
    table = {}
    for name, ufunc in {"add": np.add, "min": np.minimum, "max": np.maximum}.items():
        first = np.array([identities[name]], dtype)
        table[f"{level}_reduce_{name}(x)"] = ufunc.reduce
        table[f"{level}_scan_inclusive_{name}(x)"] = ufunc.accumulate
        table[f"{level}_scan_exclusive_{name}(x)"] = lambda x, ufunc=ufunc, first=first: (
            np.concatenate([first, ufunc.accumulate(x)[:-1].astype(dtype)])
        )
    table[f"!!{level}_any(x > 8)"] = lambda x: (x > 8).any()
    table[f"!!{level}_all(x < 9)"] = lambda x: (x < 9).all()
    return table


def needs_type(device, kind):
    needs(device, *{"double": ["fp64"], "half": ["fp16"]}.get(kind, []))


@pytest.mark.parametrize("kind", TYPES)
def test_sub_group_functions(queue, kind, excuse):
    needs(queue.device, "sub_group")
    needs_type(queue.device, kind)
    table = folds("sub_group", TYPES[kind])
    table["sub_group_broadcast(x, get_sub_group_size() - 1)"] = lambda x: x[-1]
    excuse({k: v for group in GROUPS for k, v in check(queue, table, group, kind).items()})


@pytest.mark.parametrize("kind", TYPES)
def test_work_group_functions(queue, kind, excuse):
    needs(queue.device, "work_group_collectives")
    needs_type(queue.device, kind)
    table, wrong = folds("work_group", TYPES[kind]), {}
    last = [f"get_local_size({axis}) - 1" for axis in range(3)]
    if kind != "half" or is_translated(queue.device):  # it crashes Intel's compiler
        table[f"work_group_broadcast(x, {', '.join(last)})"] = lambda x: x[-1]
    for group in [*GROUPS, (min(queue.device.max_group_size, 200 if kind == "half" else 1024),)]:
        x = values(group, TYPES[kind])
        for text, got in evaluate(queue, table, x, group, kind, "-cl-std=CL3.0").items():
            expected = np.array([np.broadcast_to(table[text](row), row.shape) for row in x])
            if (got != expected).any():
                wrong[f"{text} in {group}"] = f"{got}, not {expected}"
    excuse(wrong)


def shifted(offset):
    def model(x):
        sources = offset(np.arange(len(x)))
        return np.where((sources >= 0) & (sources < len(x)), x[sources % len(x)], 0)

    return model


LANE = "uint lane = get_sub_group_local_id(), size = get_sub_group_size(); "


@pytest.mark.parametrize("kind", ["int", "double", "half"])
def test_shuffles(queue, kind, excuse):
    needs(queue.device, "sub_group_shuffle")
    needs_type(queue.device, kind)
    table = {
        "sub_group_shuffle(x, size - 1 - lane)": lambda x: x[::-1],
        "sub_group_shuffle((char)x, 0u)": lambda x: x[0],
        "(y = sub_group_shuffle_xor(x, 3u), (lane ^ 3) < size ? y : 0)": shifted(lambda i: i ^ 3),
    }
    if "sub_group_shuffle_relative" in queue.device.aspects:
        table["(y = sub_group_shuffle_up(x, 2u), lane >= 2 ? y : 0)"] = shifted(lambda i: i - 2)
        table["(y = sub_group_shuffle_down(x, 1u), lane + 1 < size ? y : 0)"] = shifted(
            lambda i: i + 1
        )
    before = f"{LANE} {kind} y;"
    excuse({k: v for group in GROUPS for k, v in check(queue, table, group, kind, before).items()})


def mask(bits):
    return sum(int(bit) << lane for lane, bit in enumerate(bits[:32]))


def test_ballots(queue, excuse):
    needs(queue.device, "sub_group_ballot")
    before = f"{LANE} uint4 b = sub_group_ballot(x % 2 || lane == size / 2);"
    before += "uint4 all = x < 100 ? ~0u : 0;"  # a constant would crash Intel's compiler
    before += "uint low = size < 32 ? (1u << size) - 1 : ~0u;"

    def votes(x):
        return (x % 2 != 0) | (np.arange(len(x)) == len(x) // 2)

    table = {
        "b.x": lambda x: mask(votes(x)),
        "!!sub_group_inverse_ballot(b)": votes,
        "!!sub_group_ballot_bit_extract(b, size - 1 - lane)": lambda x: votes(x)[::-1],
        "sub_group_ballot_bit_count(b)": lambda x: votes(x).sum(),
        "sub_group_ballot_bit_count(all) == get_max_sub_group_size()": lambda x: 1,
        "sub_group_ballot_inclusive_scan(b)": lambda x: votes(x).cumsum(),
        "sub_group_ballot_exclusive_scan(b)": lambda x: votes(x).cumsum() - votes(x),
        "sub_group_ballot_find_lsb(b)": lambda x: np.flatnonzero(votes(x))[0],
        "sub_group_ballot_find_msb(b)": lambda x: np.flatnonzero(votes(x))[-1],
        "sub_group_broadcast_first(x)": lambda x: x[0],
        "sub_group_non_uniform_broadcast((uint8)(x), size - 1).s7": lambda x: x[-1],
    }
    relations = {"eq": np.equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
    for name, relation in {**relations, "ge": np.greater_equal}.items():
        table[f"get_sub_group_{name}_mask().x & low"] = lambda x, relation=relation: [
            mask(relation(np.arange(len(x)), lane)) for lane in range(len(x))
        ]
    if queue.device.platform.name == "Portable Computing Language":  # it has none of the others
        table = {"b.x & low": table["b.x"]}
    excuse(
        {k: v for group in GROUPS for k, v in check(queue, table, group, "uint", before).items()}
    )


def test_sub_groups_go_their_own_ways_between_barriers(queue, excuse):
    """Each makes another number of passes, and passes values round through local memory."""
    needs(queue.device, "sub_group")
    before = f"""{LANE}
        local int ring[128], sums[128];
        local int *own = ring + local_place() - lane;
        for (uint pass = 0; pass <= get_sub_group_id() % 3; pass++) {{
            own[lane] = x;
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            x = own[(lane + 1) % size];
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        }}
        sums[get_sub_group_id()] = sub_group_reduce_add(x);
        barrier(CLK_LOCAL_MEM_FENCE);
        int total = 0;
        for (uint i = 0; i < get_num_sub_groups(); i++) total += sums[i];"""
    x = values((100,))
    ids, lanes, moved, total = evaluate(
        queue, [*QUERIES[:2], "x", "total"], x, (100,), before=before
    ).values()
    is_right = all(
        (moved[at] == np.roll(x[at], -1 - ids[at][0] % 3)).all() for at in sub_groups(ids, lanes)
    )
    excuse({} if is_right and (x.sum(1) == total.T).all() else {"results": (moved, total)})


def test_lanes_that_have_returned_take_no_part(queue):
    """The specification leaves this open, but kernels count on it."""
    needs(queue.device, "sub_group")
    if not is_translated(queue.device):
        pytest.skip("it is a promise of the translation")
    x, texts = values((64,)), ["sub_group_reduce_add(x)", "sub_group_reduce_add((float)x)"]
    for got in evaluate(queue, texts, x, (64,), before="if (local_place() > 40) return;").values():
        assert (got[:, 0] == x[:, :32].sum(1)).all() and (got[:, 40] == x[:, 32:41].sum(1)).all()


class Branching:
    """A random function whose lanes part and meet, as text and as a model that keeps the masks."""

    def __init__(self, seed):
        self.rng, self.loops = random.Random(seed), 0

    def test(self):
        shift, modulus = self.rng.randint(0, 6), self.rng.randint(2, 4)
        if self.rng.random() < 0.25:
            return f"(n >> {shift}) % {modulus}", lambda x: np.full(len(x), (77 >> shift) % modulus)
        return f"(x >> {shift}) % {modulus}", lambda x: (x >> shift) % modulus

    def block(self, depth, in_loop):
        parts = [self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 3))]

        def run(x, active, jumps):
            for _, part in parts:
                active = part(x, active, jumps)
            return active

        return "{ " + " ".join(text for text, _ in parts) + " }", run

    def statement(self, depth, in_loop):
        kinds = ["vote", "vote", "lazy", "count"] + ["if", "if", "jump", "loop"] * (depth > 0)
        return getattr(self, f"make_{self.rng.choice(kinds)}")(depth - 1, in_loop)

    def make_vote(self, *_):
        def run(x, active, jumps):
            x[active] = x[active] * 5 + np.uint32(mask(active))
            return active

        return "x = x * 5 + sub_group_ballot(1).x;", run

    def make_count(self, *_):
        def run(x, active, jumps):
            x[active] += 3
            return active

        return "x += 3;", run

    def make_lazy(self, *_):
        text, test = self.test()

        def run(x, active, jumps):
            taken = active & (test(x) != 0)
            x[taken] += x[taken][:1] * 3
            return active

        return f"{{ uint gain = {text} ? first(x) * 3 : 0; x += gain; }}", run

    def make_if(self, depth, in_loop):
        (text, test), sides = self.test(), [self.block(depth, in_loop) for _ in range(2)]

        def run(x, active, jumps):
            taken = test(x) != 0
            return sides[0][1](x, active & taken, jumps) | sides[1][1](x, active & ~taken, jumps)

        return f"if ({text}) {sides[0][0]} else {sides[1][0]}", run

    def make_jump(self, depth, in_loop):
        text, test = self.test()
        word = self.rng.choice(["return"] + ["break", "continue"] * 2 * in_loop)

        def run(x, active, jumps):
            leaving = active & (test(x) == 0)
            jumps[word] = jumps.get(word, False) | leaving
            return active & ~leaving

        return f"if (!({text})) {'return x' if word == 'return' else word};", run

    def make_loop(self, depth, _):
        self.loops += 1
        i, is_even, (text, body) = (
            f"i{self.loops}",
            self.rng.random() < 0.5,
            self.block(depth, True),
        )

        def run(x, active, jumps):
            limits, done = np.full(len(x), 3) if is_even else x % 4, np.zeros_like(active)
            for index in range(4):
                done, active, own = done | active & (index >= limits), active & (index < limits), {}
                active = body(x, active, own) | own.get("continue", False)
                done |= own.get("break", False)
            return done

        limit = "3" if is_even else "x % 4"
        return f"for (uint {i} = 0, end = {limit}; {i} < end; {i}++) {text}", run


def branching(seeds):
    """The source of a kernel with a row for each seed, and the models. Each is called twice."""
    made = [Branching(seed).block(4, False) for seed in seeds]
    helpers = "uint first(uint x) { return sub_group_broadcast_first(x); }\n" + "".join(
        f"uint f{row}(uint x) {{ uint n = get_num_groups(1) * 77; {text} return x; }}\n"
        for row, (text, _) in enumerate(made)
    )
    calls = [f"f{row}(f{row}(x))" for row in range(len(made))]
    return helpers + source_for(calls, "uint"), [model for _, model in made]


def test_a_ballot_has_exactly_the_lanes_that_came_the_same_way(queue):
    needs(queue.device, "sub_group_ballot")
    if not is_translated(queue.device):
        pytest.skip("a driver may let lanes meet again earlier or later")
    if queue.device.backend == "cuda" and _toolkit.nvrtc_version() < (12, 9):
        pytest.skip("older NVRTCs end the process on some of these loops")
    source, models = branching(range(24))
    x = np.random.default_rng(1).integers(0, 2**32, (2, 45), "u4")
    for seed, got in enumerate(launch(queue, source, len(models), x, (45,))):
        expected = x.copy()
        for lanes in (*expected[:, :32], *expected[:, 32:]):
            for _ in range(2):
                models[seed](lanes, np.ones(len(lanes), bool), {})
        assert (got == expected).all(), seed


def test_a_kernels_own_branches_decide_a_ballot(queue):
    needs(queue.device, "sub_group_ballot")
    if not is_translated(queue.device):
        pytest.skip("a driver may let lanes meet again earlier or later")
    before = f"""{LANE}
        uint a = 0, b = 0, c = 0, limit = 0, *alias = &limit;
        if (lane == 31) return;
        if (lane < 4) a = sub_group_ballot(1).x;
        else if (lane < 8 && sub_group_ballot(1).x == 0xf0) a = sub_group_shuffle(lane, 5u);
        else a = sub_group_ballot(lane % 2).x;
        *alias = lane / 8;
        #pragma unroll 2
        while (limit--) {{
            switch (lane) {{ case 30: continue; case 29: break; }}
            b = sub_group_ballot(1).x;
        }}
        do c++; while (sub_group_ballot(1).x >> lane > 1 && c < lane);"""
    texts, x = ["a", "b", "c", "sub_group_ballot(1).x"], values((32,), "u4")
    a, b, c, everyone = evaluate(queue, texts, x, (32,), "uint", before=before).values()
    assert a[1].tolist() == [0xF] * 4 + [5] * 4 + [0x2AAAAA00] * 23 + [0]
    assert (
        b[1].tolist() == [0] * 8 + [0x3FFFFF00] * 8 + [0x3FFF0000] * 8 + [0x3F000000] * 6 + [0] * 2
    )
    assert c[1].tolist() == [1, *range(1, 16), *range(15, 0, -1), 0]
    assert everyone[1].tolist() == [0x7FFFFFFF] * 31 + [0]


@pytest.mark.parametrize("leaves", ["i >= 37", "i % 3 == 0 || i / 32 == 1"])
@pytest.mark.unchecked
def test_work_items_that_have_returned_take_no_part(queue, leaves):
    if not is_translated(queue.device):
        pytest.skip("the specification defines no result")
    source = f"""kernel void run(global int *out) {{
        int i = get_global_id(0);
        out[i] = work_group_reduce_add(1000);
        if ({leaves}) return;
        out[i] = work_group_reduce_add(i);
        out[i + 96] = work_group_scan_exclusive_add(i);
        out[i + 192] = sub_group_scan_inclusive_add(i);
    }}"""
    out, i = queue.zeros((3, 96), "i4"), np.arange(96)
    queue.launch(program(source, "-cl-std=CL3.0").kernel("run"), out, size=96, group=96)
    stays = i < 37 if leaves == "i >= 37" else (i % 3 != 0) & (i // 32 != 1)
    x = i * stays
    expected = [np.full(96, x.sum()), x.cumsum() - x, x.reshape(3, 32).cumsum(1).ravel()]
    np.testing.assert_array_equal(out.numpy()[:, stays], np.array(expected)[:, stays])


def test_a_ballot_can_choose_a_subscript(queue):
    needs(queue.device, "sub_group_ballot")
    if not is_translated(queue.device):
        pytest.skip("a driver may let lanes meet again earlier or later")
    source = """kernel void run(global int *out) {
        int i = get_global_id(0);
        out[i % 2 ? sub_group_ballot_exclusive_scan(sub_group_ballot(1)) : 4 + i / 2] = i;
    }"""
    out = queue.zeros(8, "i4")
    queue.launch(program(source).kernel("run"), out, size=8, group=8)
    assert out.numpy().tolist() == [1, 3, 5, 7, 0, 2, 4, 6]
