"""Makes launchers from plans."""

from functools import partial

from hetero.backend import Grid, InvalidValueError, Launcher
from hetero_opencl import _constants, _images, _native, _plain, _ranges, _symbols
from hetero_opencl._buffers import Buffers
from hetero_opencl._kernels import Kernel, Variant
from hetero_opencl._plain import LOCAL
from hetero_opencl._plans import Plan, make_plan
from hetero_opencl._pocl_copies import Copies
from hetero_opencl._pocl_generic import NoGenericError
from hetero_opencl._svm import KernelFor, SharedVirtualMemory

_Launch = _native.Launch if _symbols.ARE_USED else _plain.Launch
_ByQueue = _native.LaunchByQueue if _symbols.ARE_USED else _plain.LaunchByQueue


def make_launcher(kernel: Kernel, grid: Grid) -> Launcher:
    device, memory = kernel.device, kernel.device.platform.memory
    if not device.is_cpu and max(grid.offset) > _ranges.MAX_OFFSET:
        raise InvalidValueError(f"offset {grid.offset} is past this device's limit of 2**30")
    try:
        plan, variants = _prepare(kernel, grid)
    except NoGenericError:  # which the kernel remembers, so the next plan does without
        plan, variants = _prepare(kernel, grid)
    if device.is_cpu and (copies := device.platform.copies):
        enqueue = _ByQueue(partial(_claim, copies, kernel, grid, plan)).enqueue
    else:
        enqueue = _launch(kernel, grid, plan, variants).enqueue
    enqueue = _images.with_objects(enqueue, kernel.signature, device)
    if kernel.is_told_of_memory and isinstance(memory, SharedVirtualMemory):
        return partial(memory.without_frees, enqueue)
    if kernel.constants and isinstance(memory, Buffers):
        return _constants.with_copies(enqueue, kernel.constants, device, memory)
    return enqueue


def _prepare(kernel: Kernel, grid: Grid) -> tuple[Plan, list[Variant]]:
    """Here, a build holds up no other thread's launches."""
    plan = make_plan(kernel, grid)
    return plan, [plan.variant_of(prelude, 0) for _, prelude in plan.parts]


def _launch(kernel: Kernel, grid: Grid, plan: Plan, variants: list[Variant]) -> _native.Launch:
    device, arguments, is_told = kernel.device, kernel.arguments, kernel.is_told_of_memory
    memory = device.platform.memory
    if grid.local_arguments:
        sizes = iter(grid.local_arguments)
        arguments = [(k, at, next(sizes) if k == LOCAL else n) for k, at, n in arguments]
    chosen = []
    for index, variant in enumerate(variants):
        each = plan.parts[index][0]
        if variant.files:
            variant.files.check(each)
        kernel_for: KernelFor = variant.entry.handle_for
        if is_told and isinstance(memory, SharedVirtualMemory):
            kernel_for = memory.telling(device, kernel_for)
        chosen.append((each, kernel_for))
    events, flushes = device.first_launches.pending, device.needs_flush
    buffers = memory.handles_on(device) if isinstance(memory, Buffers) else {}
    return _Launch(chosen, arguments, plan.dimensions, events, flushes, is_told, buffers)


def _claim(
    copies: Copies, kernel: Kernel, grid: Grid, plan: Plan, queue: int
) -> tuple[_native.Launch, set[bool]]:
    variants = [
        plan.variant_of(prelude, copies.claim(queue, kernel.identity, each))
        for each, prelude in plan.parts
    ]
    return _launch(kernel, grid, plan, variants), copies.standing_of(queue)
