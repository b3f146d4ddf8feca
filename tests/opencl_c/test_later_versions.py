"""What OpenCL C 2.0 and 3.0 add: generic pointers, C11's atomics, global variables, linear ids."""

import pickle

import numpy as np
import pytest

import hetero

from .support import DTYPES, INTEGERS, is_nvidias_opencl, is_translated, needs, program

CL3 = "-cl-std=CL3.0"


@pytest.fixture(params=["2.0", "3.0"])
def version(request, device):
    if request.param == "2.0" and "generic_address_space" not in device.aspects:
        pytest.skip("the driver lacks much of OpenCL C 2.0")
    return f"-cl-std=CL{request.param}"


def test_the_source_sees_the_version_that_was_asked_for(queue, version):
    out = queue.zeros(1, "i4")
    source = "kernel void run(global int *out) { *out = __OPENCL_C_VERSION__; }"
    queue.launch(program(source, version).kernel("run"), out, size=1)
    assert out.item() == 100 * float(version[-3:])


def test_ids_and_barriers(queue, version, excuse):
    source = """
        kernel void run(global ulong4 *out) {
            local ulong ids[24];
            ids[get_local_linear_id()] = get_global_linear_id();
            work_group_barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_linear_id()] = (ulong4)(get_local_linear_id(), ids[23],
                get_enqueued_local_size(1), __OPENCL_VERSION__ >= __OPENCL_C_VERSION__);
        }
        kernel void scoped(global ulong4 *out) {
            size_t mirrored = get_global_linear_id() ^ 1;
            ulong other = out[mirrored].x;
            work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
            out[get_global_linear_id()].x = other;
        }"""
    out, built = queue.zeros((4, 6, 8, 4), "u8"), program(source, version)
    for name in ("run", "scoped"):
        queue.launch(built.kernel(name), out, size=(8, 6, 4), group=(4, 3, 2), offset=(5, 6, 7))
    z, y, x = np.indices((4, 6, 8))
    local = (z % 2 * 3 + y % 3) * 4 + x % 4
    last = ((z | 1) * 6 + y // 3 * 3 + 2) * 8 + (x | 3)
    expected = np.stack(np.broadcast_arrays(local ^ 1, last, 3, 1), -1)
    excuse({} if (out.numpy() == expected).all() else {"linear ids": out.numpy()[0, 0]})


def test_trailing_zeros(queue):
    stores = "".join(
        f"out[{row} * 65 + i] = ctz(({name})x) + ctz(({name}2)(x)).y;"
        for row, name in enumerate(INTEGERS)
    )
    source = f"""kernel void run(global int *out) {{
        size_t i = get_global_id(0); ulong x = i < 64 ? 0xb5UL << i : 0; {stores} }}"""
    out = queue.zeros((len(INTEGERS), 65), "i4")
    queue.launch(program(source, CL3).kernel("run"), out, size=65)
    widths = [[8 * DTYPES[name].itemsize] for name in INTEGERS]
    assert (out.numpy() == 2 * np.minimum(np.arange(65), widths)).all()


GENERIC = """
    typedef struct { int *target; int amount; } Request;
    void serve(Request *request) { *request->target += request->amount; }
    int space(int *p) { return !!to_global(p) + 2 * !!to_local(p) + 4 * !!to_private(p); }

    kernel void add(global int *out, local int *given) {
        local int tile[16];
        size_t i = get_local_id(0);
        int own = 1;
        tile[i] = 10, given[i] = 100;
        int *places[] = {&own, tile + i, given + i, out + get_global_id(0)};
        for (int turn = 0; turn < 5; turn++) {
            Request request = {places[(i + turn) % 4], i};
            serve(&request);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        float whole;
        out[get_global_id(0)] += own + tile[15 - i] + given[i] + 4 * fract(2.25f, &whole) + whole;
    }

    kernel void ask(global int *out, local int *given, int by_value) {
        local int tile[4];
        int own, *places[] = {&own, tile + 3, given + 3, out + 1, &by_value};
        int *place = places[get_global_id(0)];
        out[get_global_id(0)] = space(place);
        if (to_local(place) && get_fence(place) & CLK_LOCAL_MEM_FENCE) out[get_global_id(0)] += 8;
        if (to_global(place) == place && get_fence(place) & CLK_GLOBAL_MEM_FENCE)
            out[get_global_id(0)] += 16;
    }"""


def test_a_generic_pointer_reaches_every_space(queue, version):
    needs(queue.device, "generic_address_space")
    out, i = queue.zeros(48, "i4"), np.arange(16)
    queue.launch(program(GENERIC, version).kernel("add"), out, hetero.Local(16), size=48, group=16)
    own, tile, given, stored = (i * (1 + (i % 4 == place)) for place in range(4))
    assert (out.numpy() == np.tile(stored + own + tile[::-1] + given + 114, 3)).all()


@pytest.mark.parametrize("group", [1, 5])
def test_a_generic_pointer_tells_its_space(queue, group, excuse):
    needs(queue.device, "generic_address_space")
    out, ask = queue.zeros(5, "i4"), program(GENERIC, CL3).kernel("ask")
    queue.launch(ask, out, hetero.Local(4), 0, size=5, group=group)
    excuse({} if out.numpy().tolist() == [4, 10, 10, 17, 4] else {"spaces": out.numpy()})


@pytest.mark.parametrize("name", ["int", "uint", "long", "ulong"])
def test_atomic_arithmetic(queue, name):
    needs(queue.device, "c11_atomics", "atomic64")
    operations = {"add": np.add, "or": np.bitwise_or, "xor": np.bitwise_xor}
    operations |= {"and": np.bitwise_and, "min": np.minimum, "max": np.maximum}
    forms = ["(cell, x)", "_explicit(cell, x, memory_order_relaxed)"]
    forms += ["_explicit(cell, x, memory_order_acq_rel, memory_scope_device)"]
    calls = "".join(
        f"cell = cells + {row}; atomic_fetch_{operation}{forms[row % 3]};"
        for row, operation in enumerate([*operations, "sub"])
    )
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        kernel void run(global atomic_{name} *cells, global {name} *xs) {{
            local atomic_{name} near;
            {name} x = xs[get_global_id(0)];
            global atomic_{name} *cell;
            {calls}
            if (!get_local_id(0)) atomic_init(&near, 0);
            work_group_barrier(CLK_LOCAL_MEM_FENCE);
            atomic_fetch_add_explicit(&near, x, memory_order_relaxed, memory_scope_work_group);
            work_group_barrier(CLK_LOCAL_MEM_FENCE);
            if (!get_local_id(0)) atomic_fetch_add(cells + 7, atomic_load(&near));
        }}"""
    dtype = DTYPES[name]
    x = np.random.default_rng(0).integers(0, 2**64, 4096, "u8").astype(dtype) & ~dtype.type(6) | 8
    cells = queue.to_device(np.full(8, 10, dtype))
    queue.launch(program(source, CL3).kernel("run"), cells, queue.to_device(x), size=4096, group=64)
    ufuncs = [*operations.values(), np.subtract, np.add]
    assert cells.numpy().tolist() == [each.reduce(x, dtype=dtype, initial=10) for each in ufuncs]


@pytest.mark.parametrize("name", ["int", "float", "double"])
def test_atomic_exchanges(queue, version, name):
    needs(queue.device, "c11_atomics", *["fp64", "atomic64"] * (name == "double"))
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        typedef struct {{ atomic_{name} sum, last; }} Cells;
        kernel void run(global Cells *cells, global {name} *olds) {{
            {name} seen = atomic_load_explicit(&cells->sum, memory_order_relaxed);
            while (!atomic_compare_exchange_weak_explicit(&cells->sum, &seen, seen + 2,
                memory_order_acq_rel, memory_order_relaxed, memory_scope_device));
            olds[get_global_id(0)] = atomic_exchange(&cells->last, seen + 1);
        }}
        kernel void fail(global Cells *cells, global {name} *olds) {{
            {name} expected = -1;
            olds[0] = atomic_compare_exchange_strong(&cells->sum, &expected, 5);
            olds[1] = expected;
            olds[2] = atomic_compare_exchange_strong(&cells->sum, &expected, 5);
            atomic_store(&cells->last, 6);
        }}"""
    built = program(source, version)
    cells, olds = queue.zeros(1, built.dtype("Cells")), queue.zeros(1000, DTYPES[name])
    queue.launch(built.kernel("run"), cells, olds, size=1000)
    assert sorted([*olds.numpy(), cells.numpy()["last"][0]]) == [0, *range(1, 2000, 2)]
    queue.launch(built.kernel("fail"), cells, olds, size=1)
    assert (olds.numpy()[:3].tolist(), cells.numpy().tolist()) == ([0, 2000, 1], [(5, 6)])


def test_orders_publish_plain_memory(queue):
    """Groups take a lock in turn, and the last to finish adds up what the others stored."""
    needs(queue.device, "c11_atomics")
    source = """
        kernel void run(global atomic_flag *lock, global atomic_int *done, global int *data) {
            size_t group = get_group_id(0), groups = get_num_groups(0);
            while (atomic_flag_test_and_set_explicit(lock, memory_order_acquire));
            data[0] += 1;
            atomic_flag_clear_explicit(lock, memory_order_release);
            data[2 + group] = group;
            atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
            if (atomic_fetch_add_explicit(done, 1, memory_order_relaxed) + 1 < groups) return;
            atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
            for (size_t i = 0; i < groups; i++) data[1] += data[2 + i];
        }"""
    lock, done, data = (queue.zeros(count, "i4") for count in (1, 1, 2002))
    queue.launch(program(source, CL3).kernel("run"), lock, done, data, size=2000, group=1)
    assert (lock.item(), data.numpy()[:2].tolist()) == (0, [2000, sum(range(2000))])


VARIABLES = """
    typedef struct { float2 at; int weights[3]; } State;
    global State state = {(float2)(1, 2), {3, 4}};
    int zeroed[100], target = 5;
    global atomic_int tickets = ATOMIC_VAR_INIT(10);
    global int *constant indirect = &target;
    const int fixed = 1000;
    int next(void) { static global int calls = 20; return ++calls; }

    kernel void change(void) {
        zeroed[get_global_id(0)] += get_global_id(0);
        atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed);
        if (!get_global_id(0)) state.at.y *= 2, state.weights[2] += next();
    }
    kernel void through_a_pointer(void) { *indirect += 1; }
    kernel void report(global int *out) {
        out[0] = state.at.y, out[1] = state.weights[1] + state.weights[2], out[2] = zeroed[96];
        out[3] = atomic_load_explicit(&tickets, memory_order_relaxed), out[4] = next();
        out[5] = target;
    }
    kernel void reads_a_constant(global int *out) { *out = fixed; }"""


def report(queue, built):
    out = queue.zeros(6, "i4")
    queue.launch(built.kernel("report"), out, size=1)
    return out.numpy().tolist()


def test_each_program_has_its_own_global_variables(queue, version):
    needs(queue.device, "global_variables")
    first, equal = (hetero.Program(VARIABLES, options=[version]) for _ in range(2))
    for _ in range(2):
        queue.launch(first.kernel("change"), size=97)
    queue.launch(first.kernel("through_a_pointer"), size=1)
    assert report(queue, first) == [8, 47, 192, 204, 23, 6]
    for other in (equal, pickle.loads(pickle.dumps(first))):
        assert report(queue, other) == [2, 4, 0, 10, 21, 5]


def test_a_kernel_that_has_global_variables_is_not_pickled_alone():
    built = hetero.Program(VARIABLES, options=[CL3])
    for name in ("change", "through_a_pointer"):
        with pytest.raises(hetero.InvalidValueError, match="pickle the Program"):
            pickle.dumps(built.kernel(name))
    assert pickle.loads(pickle.dumps(built.kernel("reads_a_constant"))).name == "reads_a_constant"


def test_a_kernel_cannot_enqueue_another(queue, version):
    source = """kernel void parent(global int *out) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ ++*out; });
    }"""
    with pytest.raises(hetero.BuildError, match="<source>:2:"):
        hetero.Program(source, options=[version]).kernel("parent").max_group_size(queue.device)


def test_a_program_can_supply_later_built_ins_itself(queue):
    source = """
        __attribute__((overloadable)) int ctz(long x) { return x + 1; }
        __attribute__((overloadable)) float sub_group_rotate_twice(float x, uint n) { return x; }
        int work_group_reduce_add(int x) { return 2 * x; }
        float atomic_add_f(global int *p, float x) { return *p + x; }
        int atomic_load(global int *p) { return *p; }
        kernel void k(global int *out) {
            *out = ctz(3) + work_group_reduce_add(5) + atomic_add_f(out, 100) + atomic_load(out);
            *out += sub_group_rotate_twice(1000, 0);
        }"""
    if is_translated(queue.device):
        source = source.replace("sub_group_rotate_twice", "sub_group_broadcast")
    out = queue.zeros(1, "i4")
    queue.launch(hetero.Program(source).kernel("k"), out, size=1)
    assert out.item() == 1114


def test_a_global_variable_that_is_only_read_needs_no_aspect(queue):
    source = """
        global int three = 3, table[2] = {10, 20}, changed;
        constant struct { int a; } plain = {5};
        kernel void read(global int *out) { *out = three + table[*out]; }
        kernel void write(global int *out) { *out = ++changed; }
        kernel void apart(global int *out) { *out = plain.a; }"""
    built, out = program(source, "-cl-std=CL2.0"), queue.full(1, 1, "i4")
    queue.launch(built.kernel("read"), out, size=1)
    assert out.item() == 23
    assert pickle.loads(pickle.dumps(built.kernel("apart"))).name == "apart"
    if "global_variables" not in queue.device.aspects and not is_nvidias_opencl(queue.device):
        with pytest.raises(hetero.HeteroError, match="global variable changed"):
            queue.launch(built.kernel("write"), out, size=1)
