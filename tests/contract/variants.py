"""The host backend with something left out, or with a defect planted in it."""

import abc
import dataclasses
import os

from version_1 import Version1  # noqa: F401 (installed by name)

from hetero.backend import Backend, PointerType
from hetero_host import HostBackend


class Sound(HostBackend):
    name = "variant"


class Minimal(Backend):
    """Only the required operations, and so no slices, timing or other kinds of memory."""

    api_version = 1

    def __init__(self):
        self.host = HostBackend()

    def platforms(self):
        [platform] = self.host.platforms()
        devices = [
            dataclasses.replace(info, aspects=frozenset({"fp64"})) for info in platform.devices
        ]
        return [dataclasses.replace(platform, devices=devices)]


def _delegate(operation):
    return lambda self, *arguments: getattr(self.host, operation)(*arguments)


for _operation in Minimal.__abstractmethods__:
    setattr(Minimal, _operation, _delegate(_operation))
abc.update_abstractmethods(Minimal)


class ShiftedArgument(Sound):
    """Forgets that a local argument takes no room in the block."""

    def kernel(self, device, module, signature):
        info = super().kernel(device, module, signature)
        return dataclasses.replace(info, handle=(info.handle, signature))

    def launcher(self, kernel, grid):
        handle, signature = kernel
        launch = super().launcher(handle, grid)
        after_local = next((offset for offset, size in signature.layout if not size), None)
        if after_local is None:
            return launch

        def launch_shifted(queue, block):
            shifted = bytearray(block)
            for parameter, (offset, size) in zip(
                signature.parameters, signature.layout, strict=True
            ):
                # A shifted pointer would end the process before the suite could report.
                if offset >= after_local and not isinstance(parameter.type, PointerType):
                    shifted[offset : offset + size] = block[offset - 1 : offset + size - 1]
            launch(queue, shifted)

        return launch_shifted


class ShortCopy(Sound):
    """Copies whole words only."""

    def copy(self, queue, dst, src, nbytes):
        super().copy(queue, dst, src, nbytes // 4 * 4)


class ShortFill(Sound):
    def fill(self, queue, dst, pattern, nbytes):
        super().fill(queue, dst, pattern, max(nbytes - len(pattern), len(pattern)))


class Miscompiling(Sound):
    """It compiles in `load`, so that the kernel cache, which all variants share, stays sound."""

    def load(self, device, source, binary):
        changed = dataclasses.replace(source, text=source.text.replace(*self.change))
        return super().load(device, changed, self.compile(device, changed))


class ShortLoops(Miscompiling):
    change = "i < steps;", "i < min(steps, 65535u);"


class SharedLocals(Miscompiling):
    change = "__local uint tile[16];", "__global uint *tile = data;"


class EarlyEvent(Sound):
    """Polling says done at once. Blocking waits are sound."""

    def is_done(self, event):
        return True


class IgnoredWait(Sound):
    def wait_for(self, queue, event):
        pass


class OverlappingSlices(Sound):
    def slice(self, root, start, count):
        return super().slice(root, 0, count)


class IgnoredOffset(Sound):
    def launcher(self, kernel, grid):
        return super().launcher(kernel, grid._replace(offset=(0, 0, 0)))


class DeclaredShortCopy(ShortCopy):
    def known_failures(self, device):
        return {"test_a_copy_moves_*/255": "whole words only"}


class DeclaredButSound(Sound):
    def known_failures(self, device):
        return {"test_commas_*": "long since repaired"}


class Synchronous(Sound):
    """Finishes each launch before it returns."""

    says_so = True

    def platforms(self):
        [platform] = super().platforms()
        devices = [dataclasses.replace(d, is_synchronous=self.says_so) for d in platform.devices]
        return [dataclasses.replace(platform, devices=devices)]

    def launcher(self, kernel, grid):
        launch = super().launcher(kernel, grid)

        def launch_and_wait(queue, block):
            launch(queue, block)
            event = self.record(queue, False)
            self.wait(event, 60)
            self.release(event)

        return launch_and_wait


class SilentlySynchronous(Synchronous):
    says_so = False


class FalselySynchronous(Synchronous):
    launcher = Sound.launcher


class DeclaredCrash(Sound):
    def fill(self, queue, dst, pattern, nbytes):
        os.abort()

    def known_failures(self, device):
        return {"test_commands_return_nothing": "crash: in any fill"}
