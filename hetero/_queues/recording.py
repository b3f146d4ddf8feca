"""The commands that a capture gathers, and the one operation that replays them."""

from functools import partial

from hetero._contract.records import Handle
from hetero._devices.device import Device, handle_of, hardware_of
from hetero._driver.handles import OwnedHandle
from hetero._driver.hardware import Hardware
from hetero._driver.operation import Arguments, Operation, Steps
from hetero._launch.command import Command
from hetero._memory.allocation import Region, allocation_of


class _NativeReplay(Operation):
    """It keeps the steps, for their modules. Neither keeps an Array alive under a replay."""

    def __init__(self, steps: Steps, hardware: Hardware, graph: Handle) -> None:
        super().__init__(steps.name, steps.category)
        self._steps = steps
        self._replay = hardware.backend.replay
        self._graph = OwnedHandle(hardware.dead, graph)

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        self._replay(queue, self._graph.handle)

    def kernel_names(self) -> list[str]:
        return self._steps.kernel_names()


class Recording:
    def __init__(self) -> None:
        self.steps: list[tuple[Operation, Arguments]] = []
        self._regions: dict[tuple[int, int, int], tuple[Region, bool]] = {}

    def add(self, operation: Operation, command: Command) -> None:
        self.steps.append((operation, Arguments(command.block[:], command.pointers)))
        for region, writes in command.accesses():
            key = (id(allocation_of(region)), region.ptr, region.nbytes)
            kept, written = self._regions.get(key, (region, False))
            # An Array keeps the memory alive, which an address of the same bytes does not.
            self._regions[key] = (region if type(kept) is Region else kept, writes or written)

    def seal(self, device: Device) -> tuple[Operation, Command]:
        """What to submit for a replay: the backend's own graph if it makes one."""
        hardware, steps, command = hardware_of(device), Steps(self.steps), Command()
        for region, writes in self._regions.values():
            command.touch(region, writes)
        graph = None
        if self.steps:
            enqueue = partial(steps.enqueue, arguments=command)
            graph = hardware.call(hardware.backend.graph, handle_of(device), enqueue)
        return steps if graph is None else _NativeReplay(steps, hardware, graph), command
