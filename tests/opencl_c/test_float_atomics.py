"""<hetero/atomic.h>."""

import numpy as np
import pytest

import hetero

from .support import DTYPES, FLOATS, needs, needs_types, program, same_bits

SOURCE = """
    #include <hetero/atomic.h>

    #define APPLY(cell, x) (which == 0 ? hetero_atomic_add(cell, x) \\
        : which == 1 ? hetero_atomic_min(cell, x) : hetero_atomic_max(cell, x))

    kernel void in_global(global T *cells, global T *xs, int which, int per_cell) {
        size_t i = get_global_id(0);
        xs[i] = APPLY(cells + i / per_cell, xs[i]);
    }

    kernel void in_local(global T *cells, global T *xs, int which, int per_cell) {
        local T cell;
        if (!get_local_id(0)) cell = cells[get_group_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        xs[get_global_id(0)] = APPLY(&cell, xs[get_global_id(0)]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (!get_local_id(0)) cells[get_group_id(0)] = cell;
    }"""
OPERATIONS = ("add", "min", "max")


def apply(queue, name, space, operation, cells, x, *options):
    """The cells afterwards, and the old values. Each cell takes a row of `x`."""
    kernel = program(f"#define T {name}\n{SOURCE}", *options).kernel(f"in_{space}")
    cells, olds = (queue.to_device(np.array(values, DTYPES[name])) for values in (cells, x))
    group = olds.shape[1] if space == "local" else None
    arguments = cells, olds, OPERATIONS.index(operation), olds.shape[1]
    queue.launch(kernel, *arguments, size=olds.size, group=group)
    return cells.numpy(), olds.numpy()


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("options", [(), ("-cl-std=CL2.0",), ("-cl-std=CL3.0",)], ids=str)
def test_no_update_is_lost(queue, name, space, options):
    needs_types(queue.device, name)
    shape = (2, 100_003) if space == "global" else (50, 128)
    cells, olds = apply(queue, name, space, "add", [0] * shape[0], np.full(shape, 0.5), *options)
    assert (cells == shape[1] / 2).all() and (np.sort(olds) == np.arange(shape[1]) / 2).all()
    x = np.random.default_rng(0).normal(size=shape).astype(DTYPES[name])
    x[:, ::3] = np.nan
    for operation, ufunc in (("min", np.fmin), ("max", np.fmax)):
        starts = np.resize([np.nan, -np.nan], shape[0])
        cells, olds = apply(queue, name, space, operation, starts, x, *options)
        assert (cells == ufunc.reduce(x, axis=1)).all()
        assert ((np.isnan(olds) & ~np.isnan(x)).sum(axis=1) == 1).all()


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize("name", FLOATS)
def test_special_values(queue, name, space):
    needs_types(queue.device, name)
    ordered = np.array([-np.inf, -2, -1, -0.0, 0, 1, 2, np.inf, np.nan, -np.nan], DTYPES[name])
    first, second = np.indices((len(ordered),) * 2).reshape(2, -1)
    a, b = ordered[first], ordered[second]
    with np.errstate(invalid="ignore"):
        expected = {"add": a + b}
    for operation, choose in (("min", np.minimum), ("max", np.maximum)):
        chosen = ordered[choose(first, second)]
        expected[operation] = np.where(np.isnan(b), a, np.where(np.isnan(a), b, chosen))
    for operation in OPERATIONS:
        cells, olds = apply(queue, name, space, operation, a, b[:, None])
        assert same_bits(cells, expected[operation]).all(), operation
        assert same_bits(olds[:, 0], a).all(), operation


def test_a_generic_pointer_will_do(queue):
    needs(queue.device, "generic_address_space")
    source = """
        #include <hetero/atomic.h>
        void add(float *cell, float x) { hetero_atomic_add(cell, x); }
        kernel void run(global float *total) {
            local float part;
            part = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            add(&part, 1);
            barrier(CLK_LOCAL_MEM_FENCE);
            add(total, part);
        }"""
    total = queue.zeros(1, "f4")
    queue.launch(program(source, "-cl-std=CL3.0").kernel("run"), total, size=64, group=16)
    assert total.item() == 64 * 16


def test_it_neither_warns_nor_takes_a_programs_names(queue):
    source = """
        #define value 1
        #define address 2
        #define T 3
        #include <hetero/atomic.h>
        #include <hetero/atomic.h>
        float atomic_add_f(global float *cell) { return hetero_atomic_add(cell, value + T); }
        kernel void run(global float *cell) { atomic_add_f(cell); }"""
    cell = queue.zeros(1, "f4")
    queue.launch(hetero.Program(source, options=["-Werror"]).kernel("run"), cell, size=7)
    assert cell.item() == 28
