"""Barriers in branches that a whole group takes together, beside branches that part it."""

import os

import numpy as np
import pytest

import hetero

from .generate_branches import GROUP, PRELUDE, ROWS, generate

SEEDS = range(int(os.environ.get("HETERO_TEST_SEEDS", "1")))
KERNELS = 6
SOME = "if (ME < n) out[ME] += 1;"
# Each adds 1 to the first n elements when `on` is 1.
BODIES = {
    "a branch": f"if (on) {{ SYNC; {SOME} }}",
    "a loop": "if (on) { SYNC; for (uint i = ME; i < n; i += 32) out[i] += 1; }",
    "a helper": "if (on) meet(out, n);",
    "a helper that returns": "meet_if(out, n, on);",
    "a case": f"switch (on) {{ case 1: SYNC; {SOME} break; case 2: out[ME] = 9; }}",
    "a macro": "if (on) MEET_AND_ADD",
    "a pragma": f"if (on)\n#pragma unroll\nfor (int k = 0; k < 1; k++) {{ SYNC; {SOME} }}",
}
PROGRAM = hetero.Program(
    f"{PRELUDE}#define MEET_AND_ADD {{ SYNC; {SOME} }}\n"
    + "\n".join(
        f"kernel void k{index}(global int *out, uint n, int on) {{\n"
        f"{body}\nif (out[{GROUP}] > ME) out[{GROUP + 1}] = 1; }}"
        for index, body in enumerate(BODIES.values())
    )
)


def results(queue, kernel, flags):
    out = queue.zeros(GROUP * ROWS, "i4")
    queue.launch(kernel, out, 7, flags, size=GROUP, group=GROUP)
    return out.numpy()


@pytest.mark.parametrize("index", range(len(BODIES)), ids=list(BODIES))
def test_work_items_part_after_a_barrier_in_a_branch(queue, index):
    assert np.flatnonzero(results(queue, PROGRAM.kernel(f"k{index}"), 1)).tolist() == [*range(7)]


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_branches_agree_with_a_checked_run(queue, seed):
    program, oracle = hetero.Program(generate(seed, KERNELS)), hetero.Queue("host", check=True)
    for kernel in map(program.kernel, program.kernel_names):
        for flags in range(16):
            expected = results(oracle, kernel, flags)
            np.testing.assert_array_equal(results(queue, kernel, flags), expected, kernel.name)
