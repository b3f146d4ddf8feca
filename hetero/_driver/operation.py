"""Operations: all that a queue can be told to do, in the one form that the core passes around."""

from hetero._contract.records import Handle, Pointer


class Arguments:
    """What differs between two launches of one kernel in one shape."""

    def __init__(self, block: bytearray, pointers: list[Pointer] | None = None) -> None:
        self.block = block
        self.pointers = pointers  # None, unless the backend has asked for them


class Operation:
    """A launch, copy, fill or replay. Its timeline keeps it, and all it holds, until it has run."""

    name: str
    """With `category`, what a profile calls it."""
    category: str
    count: int
    """The commands that it puts on a backend's queue."""

    def __init__(self, name: str, category: str, count: int = 1) -> None:
        self.name = name
        self.category = category
        self.count = count

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        """Hands it to the backend, with no wait. Only a launch reads the arguments."""
        raise NotImplementedError

    def kernel_names(self) -> list[str]:
        """The suspects, should the device fault."""
        return []


class Steps(Operation):
    """Several operations whose arguments are already checked and packed."""

    def __init__(self, steps: list[tuple[Operation, Arguments]]) -> None:
        Operation.__init__(self, "replay", "graph", len(steps))
        self._steps = steps

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        for operation, packed in self._steps:
            operation.enqueue(queue, packed)

    def kernel_names(self) -> list[str]:
        return [name for step in self._steps for name in step[0].kernel_names()]
