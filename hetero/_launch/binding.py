# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A kernel on one device: the packers of its arguments, and its prepared launches."""

from collections.abc import Callable
from typing import Any

from hetero._base.checks import brief
from hetero._base.errors import ArgumentError, InvalidValueError
from hetero._contract.records import Grid, Handle, KernelInfo, Launcher
from hetero._contract.signature import Signature
from hetero._devices.device import Device, hardware_of
from hetero._driver.handles import OwnedHandle
from hetero._driver.operation import Arguments, Operation
from hetero._launch.checks import Checks
from hetero._launch.command import Command
from hetero._launch.compound import make_packer
from hetero._launch.conversions import Refusal
from hetero._launch.grid import GridRules, Shape
from hetero._launch.packers import Packer, PointerPacker
from hetero._memory.allocation import Region

_MAX_SHAPES = 256


class PreparedLaunch(Operation):
    """A kernel in one shape. It holds the module; with an empty range it has no launcher."""

    def __init__(
        self, launcher: Launcher | None, shape: Shape, name: str, module: OwnedHandle
    ) -> None:
        Operation.__init__(self, name, "launch", 0 if launcher is None else 1)
        self.shape = shape
        self._launcher: Any = launcher
        self._module = module

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        if arguments.pointers is None:
            self._launcher(queue, arguments.block)
        else:
            self._launcher(queue, arguments.block, arguments.pointers)

    def kernel_names(self) -> list[str]:
        return [self.name]

    def grid(self) -> Grid:
        """Its size may be that of an earlier launch."""
        return self.shape.grid()  # type: ignore[return-value]


class Launchable:
    """The part of a Kernel that the launch path reads."""

    def __init__(self, bind: Callable[[Device], "Binding"], checked: Any = None) -> None:
        self._bind = bind
        self._checked = checked
        self._bindings: dict[Device, Binding] = {}
        self._last_binding: Binding | None = None


def checked_twin(kernel: Any) -> Any:
    """What a checked queue launches in a kernel's place."""
    if not isinstance(kernel, Launchable):
        return kernel
    launchable = kernel
    return launchable._checked


def binding_for(kernel: Launchable, device: Device) -> "Binding":
    binding = kernel._last_binding
    if binding is None or binding.device is not device:
        binding = kernel._bindings.get(device)
        if binding is None:
            binding = kernel._bindings.setdefault(device, kernel._bind(device))
        kernel._last_binding = binding
    return binding


class Binding:
    def __init__(
        self,
        signature: Signature,
        launched: Signature,
        info: KernelInfo,
        device: Device,
        module: OwnedHandle,
        language: str,
        variables: Region | None,
        checks: Checks | None,
    ) -> None:
        """The backend sees the signature `launched`. Each launch writes `variables`."""
        self.signature = signature
        self.launched = launched
        self.info = info
        self.device = device
        self.language = language
        self.checks: Any = checks
        self.block_bytes = launched.size_offset + 3 * 8
        self._size_word = launched.size_offset // 8
        self._wants_pointers = info.wants_pointers or checks is not None
        self._module = module
        self._variables = variables
        self._rules = GridRules(signature, hardware_of(device).info, info)
        self._launches: dict[Any, PreparedLaunch] = {}
        self._last_launch: PreparedLaunch | None = None
        self._packers: list[Packer] = []
        for parameter, (offset, _) in zip(signature.parameters, signature.layout, strict=True):
            self._packers.append(make_packer(parameter.type, offset, launched.block_size))
        self._first_packer = _chained(self._packers)

    def pack(self, arguments: tuple[Any, ...], command: Command) -> int:
        if len(arguments) != len(self._packers):
            raise self._wrong_count(len(arguments))
        if self._wants_pointers:
            command.pointers = []
        if self._variables is not None:
            command.touch(self._variables, True)
        packer = self._first_packer
        try:
            for argument in arguments:
                packer.pack(argument, command)
                packer = packer.following
        except Refusal as refusal:
            raise self._explain(refusal, self._packers.index(packer), arguments) from None
        return 0

    def _wrong_count(self, given: int) -> ArgumentError:
        declared = ", ".join(map(str, self.signature.parameters))
        return ArgumentError(
            f"kernel {self.signature.name!r} takes {len(self._packers)} arguments "
            f"({declared}), and {given} were given"
        )

    def _explain(self, refusal: Refusal, index: int, arguments: tuple[Any, ...]) -> ArgumentError:
        given = arguments[index]
        is_address = isinstance(self._packers[index], PointerPacker) and type(given) is int
        shown = f"{given:#x}"[:40] if is_address else brief(given)
        return refusal.error(f"{self._place(index)} was given {shown}: {refusal}")

    def _place(self, index: int) -> str:
        parameter = self.signature.parameters[index]
        name = repr(parameter.name) if parameter.name else f"number {index + 1}"
        return f"kernel {self.signature.name!r}, parameter {name} ({parameter.type}),"

    def prepare(
        self, command: Command, size: Any, group: Any, offset: Any, local_bytes: Any
    ) -> PreparedLaunch:
        """Checks the range, and writes its size into the block."""
        shape, launch = command.shape, self._last_launch
        try:
            self._rules.read(shape, size, group, offset, local_bytes)
            if launch is None or not shape.shares_launcher(launch.shape):
                launch = self._last_launch = self._find_launch(shape)
        except InvalidValueError as error:
            raise InvalidValueError(f"kernel {self.signature.name!r}: {error}") from None
        command.words64[self._size_word] = shape.size.x
        command.words64[self._size_word + 1] = shape.size.y
        command.words64[self._size_word + 2] = shape.size.z
        return launch

    def _find_launch(self, shape: Shape) -> PreparedLaunch:
        key = shape.key()
        launch = self._launches.get(key)
        if launch is None:
            launch = self._prepare_anew(shape.copy())
            if len(self._launches) >= _MAX_SHAPES:
                self._launches = {}
            self._launches[key] = launch
        return launch

    def _prepare_anew(self, shape: Shape) -> PreparedLaunch:
        if shape.offset.dimensions and self.language != "opencl":
            raise InvalidValueError(f"offset is for OpenCL C, and this is {self.language}")
        if shape.local_bytes and self.language == "opencl":
            raise InvalidValueError("local_bytes is for CUDA C++: OpenCL C takes Local(count)")
        if shape.local_arguments or shape.local_bytes:
            self._check_local_memory(shape.local_arguments, shape.local_bytes)
        hardware, grid = hardware_of(self.device), shape.grid()
        launcher = grid and hardware.call(hardware.backend.launcher, self.info.handle, grid)
        return PreparedLaunch(launcher, shape, self.signature.name, self._module)

    def _check_local_memory(self, local: list[int], local_bytes: int) -> None:
        static, limit = self.info.local_bytes, self.device.local_memory_bytes
        room = f"{self.device.id} has {limit} bytes, of which the kernel itself takes {static}"
        if static + local_bytes > limit:
            raise InvalidValueError(f"local_bytes={local_bytes} is too much local memory: {room}")
        total, sizes = static, list(local)
        for index, parameter in enumerate(self.signature.parameters):
            if parameter.is_local:
                pointee = parameter.type.pointee  # type: ignore[attr-defined]
                nbytes = sizes.pop(0)
                total += -total % max(pointee.alignment if pointee else 1, 1) + nbytes
                if total > limit:
                    count = nbytes // max(pointee.size if pointee else 1, 1)
                    raise ArgumentError(
                        f"{self._place(index)} was given Local({count}): that makes {total} "
                        f"bytes of local memory, and {room}"
                    )


def _chained(packers: list[Packer]) -> Any:
    """The first of them. Compiled code walks a chain with no checks of type or bounds."""
    first = None
    for packer in reversed(packers):
        packer.following, first = first, packer
    return first
