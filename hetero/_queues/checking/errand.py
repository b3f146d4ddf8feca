"""A launch with the commands that check it, which go to the queue as one operation."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hetero._base.errors import KernelError
from hetero._base.raw_memory import address_of
from hetero._contract.records import Handle, Pointer
from hetero._driver.operation import Arguments, Operation
from hetero._launch.binding import Binding, PreparedLaunch
from hetero._launch.checks import Named
from hetero._launch.command import Command
from hetero._memory.array import Array
from hetero._programs.program import Kernel
from hetero._queues.host_access import host_bytes
from hetero._queues.replaying import command_of
from hetero._queues.spare import home_queue
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import new_stage

Verdict = Callable[[], KernelError | None]
"""Call it once the errand has run."""


class Errand(Operation):
    def __init__(
        self, queue: Submitter, binding: Binding, launch: PreparedLaunch, command: Command
    ) -> None:
        self.queue, self.binding, self.launch = queue, binding, launch
        self.pointers: list[Pointer] = list(command.pointers or ())
        """The kernel's, as the user gave them."""
        self.command = command_of(command.accesses(), None, command.is_ordered)
        self.block = command.block[:]
        self._passed = {pointer.offset: pointer for pointer in self.pointers}
        self.names: dict[int, Named] = binding.checks.pointers
        # A NumPy record brings bare addresses.
        self.uses_addresses = binding.checks.uses_addresses or any(
            any(self.block[at : at + 8]) for at in self.names.keys() - self._passed.keys()
        )
        self._steps: list[Callable[[Handle], None]] = []
        self._kept: list[object] = []

    def redirect(self, pointer: Pointer) -> None:
        """Gives the kernel this pointer, at its offset in the block."""
        self._passed[pointer.offset] = pointer
        self.block[pointer.offset : pointer.offset + 8] = np.uint64(pointer.address).tobytes()

    def copy(self, dst: int, src: int, nbytes: int) -> None:
        backend = self.queue.hardware.backend
        if nbytes:
            self._steps.append(lambda handle: backend.copy(handle, dst, src, nbytes))

    def fill(self, dst: int, byte: int, nbytes: int) -> None:
        backend = self.queue.hardware.backend
        self._steps.append(lambda handle: backend.fill(handle, dst, bytes([byte]), nbytes))

    def send(self, contents: bytes) -> tuple[Array, np.ndarray]:
        """Device memory that gets these bytes, and the host's side of it for `fetch`."""
        device = home_queue(self.queue.device.root).empty(len(contents), np.uint8, "device")
        self.command.touch(device, True)
        if self.queue.hardware.stages_copies:
            self.command.touch(stage := new_stage(self.queue, len(contents)), True)
            host = host_bytes(stage)
        else:
            host = np.empty(len(contents), np.uint8)
        host[:] = np.frombuffer(contents, np.uint8)
        self._kept.append(host)
        self.copy(device.ptr, address_of(host), len(contents))
        return device, host

    def fetch(self, host: np.ndarray, device: Array, nbytes: int) -> None:
        self.copy(address_of(host), device.ptr, nbytes)

    def run_kernel(self) -> None:
        self._add(self.binding, self.launch, self.block, list(self._passed.values()))

    def run_own(self, kernel: Kernel, arguments: tuple[Any, ...], size: int, group: int) -> None:
        """For a kernel of hetero's, on memory that the errand has already touched."""

        def collect(_: object, binding: Binding, launch: PreparedLaunch, command: Command) -> None:
            self._add(binding, launch, command.block[:], command.pointers or [])

        self.queue.launch(kernel, arguments, size, group, None, 0, collect)

    def _add(
        self, binding: Binding, launch: PreparedLaunch, block: bytearray, pointers: list[Pointer]
    ) -> None:
        arguments = Arguments(block, sorted(pointers) if binding.info.wants_pointers else None)
        self._steps.append(lambda handle: launch.enqueue(handle, arguments))

    def submit(self) -> int:
        Operation.__init__(self, self.launch.name, self.launch.category, len(self._steps))
        try:
            return self.queue.submit(self, self.command)
        finally:  # the timeline keeps an operation, which must not keep the user's Arrays
            self.command.clear()

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        for step in self._steps:
            step(queue)

    def kernel_names(self) -> list[str]:
        return self.launch.kernel_names()


def merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """In order, with those that overlap joined."""
    found: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if found and start < found[-1][1]:
            start, end = found[-1][0], max(end, found.pop()[1])
        found.append((start, end))
    return found
