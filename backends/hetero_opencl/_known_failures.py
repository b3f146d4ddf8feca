"""The conformance tests that drivers fail by faults of their own."""

from collections.abc import Mapping

from hetero_opencl._platform import Device

LOOPS_END_EARLY = "llvmpipe silently ends a work-item's loops after 65,535 passes in all"

_WITH_LONG_LOOPS = (
    "test_a_long_loop_runs_to_its_end",
    "test_argmax_gives_the_first_of_equals_and_of_nans",
    "test_an_operator_need_not_commute",
    "test_scan_*",
    "test_sorts_are_stable_*",
    "test_a_whole_step_is_captured_*",
)
_WITH_THREADS = ("test_one_kernel_serves_many_threads", "test_threads_*")
_OCLGRIND_21 = {
    "test_every_sampler_reads_*": "it filters wrongly with CLK_ADDRESS_NONE",
    **dict.fromkeys(_WITH_THREADS, "crash: now and then, when two threads call it at once"),
}
_RUSTICL_22 = {
    "test_samplers_are_constants_*": "crash: on a sampler parameter that is given to a helper",
    "test_a_generated_kernel_receives_its_arguments/4": "it refuses a struct that ends in padding",
    "test_atomics_on_floats_need_no_aspect": "it loses atomics where work-items branch apart",
}


def known_failures(device: Device) -> Mapping[str, str]:
    if device.is_intel_cpu and device.units == 2:
        reason = "on two cores, Intel's driver runs one kernel at a time"
        return {"test_independent_work_on_sibling_slices_overlaps": reason}
    if device.is_oclgrind and "21.10" in device.native.version:
        return _OCLGRIND_21
    if device.is_llvmpipe and device.native.driver_version.startswith("22."):
        return dict.fromkeys(_WITH_LONG_LOOPS, LOOPS_END_EARLY) | _RUSTICL_22
    return {}
