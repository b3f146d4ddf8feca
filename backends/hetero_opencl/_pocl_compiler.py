"""What only some releases of PoCL need in order to compile a kernel rightly.

`release` is 0 for any other driver.
"""

import os

from hetero.backend import Rewrites
from hetero_opencl._preludes import replacing

_FOUR_TO_SIX = range(4, 7)  # PoCL 4 has not been tried, and is taken to be like 5

# PoCL 5 and 6 crash on an `asm` in a kernel, but do not look into a function that is left apart.
_JOIN_APART = """
__attribute__((noinline, nomerge)) void __hetero_join(void) { __asm__ volatile(""); }
"""
# PoCL 5 and 6 can link it only for a generic pointer, which OpenCL C 1.2 lacks. They copy at once.
_WAIT_FOR_COPIES = """
void __hetero_wait(int count, event_t *events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
#undef wait_group_events
#define wait_group_events __hetero_wait
"""
# PoCL 6's own is never true, and earlier releases have neither function.
_ALL_FROM_ANY = """
#undef work_group_all
#define work_group_all(predicate) (!work_group_any(!(int)(predicate)))
"""
# In a loop over the axes, PoCL 7 fails to load the first two, and gets the third wrong.
_BY_CONSTANT_AXES = (
    "size_t x = {name}(0), y = {name}(1), z = {name}(2); "
    "return x * (d == 0) + y * (d == 1) + z * (d == 2) + {beyond} * (d > 2);"
)
_BEYOND = {"get_group_id": 0, "get_num_groups": 1, "get_global_offset": 0}


def prelude(release: int) -> str:
    if release in _FOUR_TO_SIX:
        return _JOIN_APART + _WAIT_FOR_COPIES + _ALL_FROM_ANY
    if release == 7:
        bodies = {n: _BY_CONSTANT_AXES.format(name=n, beyond=_BEYOND[n]) for n in _BEYOND}
        return replacing("constant", **bodies)
    return ""


def join_statement(release: int) -> str:
    return "__hetero_join();" if release in _FOUR_TO_SIX else Rewrites().join


def refuses_opencl_c_2(release: int) -> bool:
    """Whether it compiles the features of OpenCL C 2.0 only as those of 3.0."""
    return release >= 4


def must_optimise(release: int) -> bool:
    """Whether it fails to link a kernel with barriers under -cl-opt-disable."""
    return release == 7


def configure(release: int) -> None:
    """Steers PoCL around faults of its compiler, whose settings come only from the environment."""
    if release in _FOUR_TO_SIX:
        # In a group of one or two it uses no loop, and then cannot link sub-groups' functions.
        os.environ.setdefault("POCL_FULL_REPLICATION_THRESHOLD", "0")
    if release == 7:
        # Rather than keep a value across a barrier, it would load it again, though it has changed.
        os.environ.setdefault("POCL_PREGION_VALUE_REMAT", "0")
        # Its usual method computes wrongly, or aborts, around barriers that a group may skip.
        os.environ.setdefault("POCL_WORK_GROUP_METHOD", "cbs")
