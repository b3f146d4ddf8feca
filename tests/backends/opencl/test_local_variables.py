"""__local variables are shared by a group, and by no other, whatever an optimiser thinks."""

import numpy as np
import pytest

import hetero

# All store to the variable before any loads it, which lets LLVM make it a private variable.
PASS_ON = r"""
    #define PASS_ON(carried) \
        int me = get_local_id(0), total = 0; \
        carried = 0; \
        for (int r = 0; r < rounds; r++) { \
            barrier(CLK_LOCAL_MEM_FENCE); \
            if (me == get_local_size(0) - 1) carried = total + 5; \
            barrier(CLK_LOCAL_MEM_FENCE); \
            total = carried; \
        } \
        out[get_global_id(0)] = total;
    #define PARAMETERS global int *out, int rounds
"""
SHARED = """
    typedef struct { char tag; int value; } cell;
    typedef local int shared_int;
    void pass_on(PARAMETERS, local int *carried) { PASS_ON(*carried) }

    kernel void scalar(PARAMETERS) { local int carried; PASS_ON(carried) }
    kernel void element(PARAMETERS) { __local int carried[2][3]; PASS_ON(carried[1][2]) }
    kernel void member(PARAMETERS) { local cell carried; PASS_ON(carried.value) }
    kernel void by_typedef(PARAMETERS) { shared_int carried; PASS_ON(carried) }
    kernel void by_pointer(PARAMETERS) { local int other, carried, *p = &carried; PASS_ON(*p) }
    kernel void in_helper(PARAMETERS) { local int carried; pass_on(out, rounds, &carried); }

    #define DECLARE(name) local int name
    #define DECLARATOR carried; rounds += 0
    #define KERNEL(T) kernel void of_##T(PARAMETERS) { local T carried; PASS_ON(carried) }
    #define SAME(text) text
    kernel void declared_by_macro(PARAMETERS) { DECLARE(carried); PASS_ON(carried) }
    kernel void ended_by_macro(PARAMETERS) { local int DECLARATOR; PASS_ON(carried) }
    KERNEL(float) KERNEL(long)
    SAME(kernel void in_argument(PARAMETERS) {
        local int carried;
        PASS_ON(carried)
    })

    kernel void called(PARAMETERS);
    kernel void caller(PARAMETERS) { called(out, rounds); }
    kernel void called(PARAMETERS) { local int carried; PASS_ON(carried) }
"""
PROGRAM = hetero.Program(PASS_ON + SHARED)


@pytest.mark.parametrize("name", PROGRAM.kernel_names)
def test_a_variable_that_all_work_items_set_is_still_shared(queue, name):
    out = queue.zeros(8, "i4")
    queue.launch(PROGRAM.kernel(name), out, 3, size=8, group=4)
    assert out.numpy().tolist() == [15] * 8


def test_a_barrier_shows_what_others_wrote_through_a_restrict_pointer(queue):
    if queue.device.backend == "opencl" and queue.device.type != "cpu":
        pytest.skip("the specification does not say so, and only drivers for CPUs are made to")
    program = hetero.Program(
        PASS_ON.replace("CLK_LOCAL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE")
        + """kernel void in_local(PARAMETERS, local int *restrict p) { PASS_ON(*p) }
        void helper(PARAMETERS, global int *restrict p) { PASS_ON(*p) }
        kernel void in_global(PARAMETERS, global int *p) { helper(out, rounds, p); }"""
    )
    for name, memory in (("in_local", hetero.Local(1)), ("in_global", queue.zeros(1, "i4"))):
        out = queue.zeros(4, "i4")
        queue.launch(program.kernel(name), out, 3, memory, size=4, group=4)
        assert out.numpy().tolist() == [15] * 4


def test_a_value_that_was_read_before_a_barrier_is_not_read_again(queue):
    program = hetero.Program("""
        kernel void turn(global int *out) {
            local int tile[8];
            int me = get_local_id(0);
            tile[me] = me;
            barrier(CLK_LOCAL_MEM_FENCE);
            int before = tile[(me + 7) % 8];
            barrier(CLK_LOCAL_MEM_FENCE);
            tile[me] = before;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[me] = tile[me];
        }""")
    out = queue.zeros(8, "i4")
    queue.launch(program.kernel("turn"), out, size=8, group=8)
    assert out.numpy().tolist() == [7, 0, 1, 2, 3, 4, 5, 6]


CALLING = hetero.Program("""
    #define REVERSING(name, T) kernel void name(global int *data) { \\
        local T tile[64]; \\
        int me = get_local_id(0); \\
        for (int round = 0; round < 9; round++) { \\
            tile[me] = as_int(data[get_global_id(0)]); \\
            barrier(CLK_LOCAL_MEM_FENCE); \\
            data[get_global_id(0)] = tile[sizeof tile / sizeof *tile - 1 - me]; \\
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \\
        } }
    REVERSING(reverse, int)
    REVERSING(reverse_wide, long)
    kernel void nothing(void) { local int unused; }
    void by_helper(global int *data) { nothing(); reverse_wide(data); }
    kernel void outer(global int *data) {
        local int first;
        if (get_local_id(0) == 0) first = data[get_global_id(0)];
        reverse(data);
        by_helper(data);
        reverse(data);
        data[get_global_id(0)] += first;
    }""")


def test_groups_do_not_share_the_variables_of_a_kernel_that_is_called(queue):
    if queue.device.backend == "opencl" and queue.device.type != "cpu":
        pytest.skip("the specification leaves this to the driver, and NVIDIA's fails the build")
    values = np.arange(64 * 4096, dtype="i4").reshape(-1, 64)
    data = queue.to_device(values)
    queue.launch(CALLING.kernel("outer"), data, size=values.size, group=64)
    expected = values[:, ::-1] + values[:, :1]
    np.testing.assert_array_equal(data.numpy(), expected)
    queue.launch(CALLING.kernel("reverse"), data, size=values.size, group=64)
    np.testing.assert_array_equal(data.numpy(), expected[:, ::-1])
