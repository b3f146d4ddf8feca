"""Makes launchers from plans."""

from functools import partial

from hetero.backend import Grid, InvalidValueError, Launcher
from hetero_opencl import _images, _native, _ranges
from hetero_opencl._kernels import Kernel, Variant
from hetero_opencl._memory import Memory
from hetero_opencl._plans import Plan, make_plan
from hetero_opencl._pocl_copies import Copies
from hetero_opencl._pocl_generic import NoGenericError


def make_launcher(kernel: Kernel, grid: Grid, memory: Memory) -> Launcher:
    device = kernel.device
    if not device.is_cpu and max(grid.offset) > _ranges.MAX_OFFSET:
        raise InvalidValueError(f"offset {grid.offset} is past this device's limit of 2**30")
    try:
        plan, variants = _prepare(kernel, grid)
    except NoGenericError:  # which the kernel remembers, so the next plan does without
        plan, variants = _prepare(kernel, grid)
    if device.is_cpu and (copies := device.platform.copies):
        enqueue = _native.LaunchByQueue(partial(_claim, copies, kernel, grid, memory, plan)).enqueue
    else:
        enqueue = _launch(kernel, grid, memory, plan, variants).enqueue
    enqueue = _images.with_objects(enqueue, kernel.signature, device)
    return partial(memory.without_frees, enqueue) if kernel.is_told_of_memory else enqueue


def _prepare(kernel: Kernel, grid: Grid) -> tuple[Plan, list[Variant]]:
    """Here, a build holds up no other thread's launches."""
    plan = make_plan(kernel, grid)
    return plan, [plan.variant_of(prelude, 0) for _, prelude in plan.parts]


def _launch(
    kernel: Kernel, grid: Grid, memory: Memory, plan: Plan, variants: list[Variant]
) -> _native.Launch:
    device, arguments, is_told = kernel.device, kernel.arguments, kernel.is_told_of_memory
    if grid.local_arguments:
        sizes = iter(grid.local_arguments)
        arguments = [(k, at, next(sizes) if k == _native.LOCAL else n) for k, at, n in arguments]
    chosen = []
    for index, variant in enumerate(variants):
        each = plan.parts[index][0]
        if variant.files:
            variant.files.check(each)
        kernel_for = variant.entry.handle_for
        chosen.append((each, memory.telling(device, kernel_for) if is_told else kernel_for))
    events = device.first_launches.pending
    return _native.Launch(chosen, arguments, plan.dimensions, events, device.needs_flush, is_told)


def _claim(
    copies: Copies, kernel: Kernel, grid: Grid, memory: Memory, plan: Plan, queue: int
) -> tuple[_native.Launch, set[bool]]:
    variants = [
        plan.variant_of(prelude, copies.claim(queue, kernel.identity, each))
        for each, prelude in plan.parts
    ]
    return _launch(kernel, grid, memory, plan, variants), copies.standing_of(queue)
