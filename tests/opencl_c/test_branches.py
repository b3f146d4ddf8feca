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
    "a last barrier": f"if (!on) {{ out[ME + 64]++; SYNC; }} else {{ SYNC; {SOME} SYNC; }}",
    "a return": "if (on) { SYNC; if (ME >= n) return; out[ME] += 1; }",
    "two returns": "if (!on) { out[ME + 64]++; return; } SYNC; if (ME >= n) return; out[ME]++;",
    "a goto": "if (on) { SYNC; if (ME >= n) goto end; out[ME] += 1; } end:;",
    "a break": "switch (on) { case 1: SYNC; if (ME >= n) break; out[ME]++; }",
    "a returned call": "if (meet_and_part(out, n, on) && ME < 3) out[ME] += 1;",
    "a guarded load": "int v = 0; if (on) { SYNC; v = ME < n ? out[ME] + 1 : 0; } out[ME] = v;",
    "an &&": "if (on) { SYNC; ME < n && ++out[ME]; }",
    "a statement expression": f"({{ if (on) {{ SYNC; {SOME} }} }});",
    "a skipped tail": "if (on) { SYNC; if (ME < n) out[ME] = 1\n#ifdef MORE\n+ MORE;\n#endif\n; }",
    "an empty macro": "if (on) { SYNC; if (ME < n) out[ME] = 1 NOTHING(2); }",
    "a macro's semicolon": "if (on) { SYNC; if (ME < n) out[ME] = ONE_AND_END }",
}
# The end of a kernel is compiled differently from the way to more code.
ENDINGS = {"last": "", "followed": f"if (out[{GROUP}] > ME) out[{GROUP + 1}] = 1;"}
PROGRAM = hetero.Program(
    f"{PRELUDE}#define MEET_AND_ADD {{ SYNC; {SOME} }}\n"
    + "#define NOTHING(x)\n#define ONE_AND_END 1;\n"
    + "\n".join(
        f"kernel void {name}{index}(global int *out, uint n, int on) {{\n{body}\n{ending} }}"
        for index, body in enumerate(BODIES.values())
        for name, ending in ENDINGS.items()
    )
)


def results(queue, kernel, flags):
    out = queue.zeros(GROUP * ROWS, "i4")
    queue.launch(kernel, out, 7, flags, size=GROUP, group=GROUP)
    return out.numpy()


@pytest.mark.parametrize("index", range(len(BODIES)), ids=list(BODIES))
def test_work_items_part_after_a_barrier_in_a_branch(queue, index):
    for name in ENDINGS:
        changed = np.flatnonzero(results(queue, PROGRAM.kernel(f"{name}{index}"), 1))
        assert changed.tolist() == [*range(7)], name


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_branches_agree_with_a_checked_run(queue, seed):
    program, oracle = hetero.Program(generate(seed, KERNELS)), hetero.Queue("host", check=True)
    for kernel in map(program.kernel, program.kernel_names):
        for flags in range(16):
            expected = results(oracle, kernel, flags)
            np.testing.assert_array_equal(results(queue, kernel, flags), expected, kernel.name)
