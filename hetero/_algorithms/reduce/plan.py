"""The kernels for one device, dtype and combiner, built on first use and then kept."""

from functools import cache, cached_property
from pathlib import Path

import numpy as np

from hetero import (
    Array,
    Device,
    FeatureNotSupportedError,
    InvalidValueError,
    Kernel,
    Program,
    Queue,
)
from hetero._algorithms.reduce.combiner import UFUNCS, Combiner, c_name
from hetero._algorithms.reduce.policy import Policy, choose_policy
from hetero._base.checks import brief, check_type


class Plan:
    def __init__(self, combiner: Combiner, policy: Policy) -> None:
        self.combiner = combiner
        self.policy = policy
        self.segment_kernels = cache(self._segment_kernels)

    @cached_property
    def whole_kernel(self) -> Kernel:
        return self._program("whole.cl", GROUP=self.policy.chunking.group).kernel("reduce")

    def _segment_kernels(self, offset_dtype: np.dtype) -> tuple[Kernel, Kernel]:
        tiling = self.policy.tiling
        file = "segments_serial.cl" if tiling.group == 1 else "segments_parallel.cl"
        thresholds = {name.upper(): value for name, value in tiling._asdict().items()}
        program = self._program(file, OFFSET=c_name(offset_dtype), **thresholds)
        return program.kernel("segmented_reduce"), program.kernel("join_pieces")

    def _program(self, file: str, **more: object) -> Program:
        defines = {**self.combiner.defines(), "WIDTH": self.policy.width, **more}
        # Without -w, PoCL prints a count of warnings about passing wide vectors to functions.
        return Program.from_file(Path(__file__).with_name(file), defines=defines, options=["-w"])


def find_plan(queue: Queue, array: Array, op: str) -> Plan:
    """Also checks the arguments that both reductions take."""
    if not isinstance(queue, Queue):
        check_type(queue, Queue, "queue")
    if not isinstance(array, Array):
        raise InvalidValueError(
            f"array must be a hetero.Array, not {brief(array)}: use queue.to_device"
        )
    if not isinstance(op, str) or op not in UFUNCS:
        raise InvalidValueError(f"op is 'sum', 'min' or 'max', not {brief(op)}")
    return _plan(queue.device.root, array.dtype, op)


@cache
def _plan(device: Device, dtype: np.dtype, op: str) -> Plan:
    combiner = Combiner(op, dtype)
    if dtype == np.float64 and "fp64" not in device.aspects:
        raise FeatureNotSupportedError(
            f"cannot take the {op} of float64: {device.id} lacks the aspect fp64"
        )
    return Plan(combiner, choose_policy(device, combiner))
