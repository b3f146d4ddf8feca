"""A backend as it was written for the release d808035. It stands for users' code: never edit it.

It spells out every method and record of that contract, declares no capabilities, and leaves the
work itself to the host backend.
"""

from hetero.backend import Backend, DeviceInfo, Grid, KernelInfo, PlatformInfo
from hetero_host import HostBackend


class Version1(Backend):
    api_version = 1
    name = "version1"
    rank = 50
    languages = ("opencl",)
    queue_depth = 512

    def __init__(self):
        self.host = HostBackend()

    def platforms(self):
        [platform] = self.host.platforms()
        [info] = platform.devices
        aspects = {"fp64", "partition", "isolated_partition", "usm_shared", "usm_host"}
        device = DeviceInfo(
            handle=info.handle,
            name=info.name,
            type="cpu",
            compute_units=info.compute_units,
            memory_bytes=info.memory_bytes,
            max_group_size=info.max_group_size,
            local_memory_bytes=info.local_memory_bytes,
            compiler=info.compiler,
            aspects=frozenset(aspects),
            partition_granularity=1,
            max_group_shape=None,
            max_argument_bytes=4096,
            macros=info.macros,
            uses_host_memory=True,
            cuda_ordinal=None,
        )
        return [PlatformInfo("Version 1", [device], platform.version)]

    def allocate(self, device, nbytes, kind):
        return self.host.allocate(device, nbytes, kind)

    def free(self, device, address, kind):
        self.host.free(device, address, kind)

    def create_queue(self, device):
        return self.host.create_queue(device)

    def copy(self, queue, dst, src, nbytes):
        self.host.copy(queue, dst, src, nbytes)

    def fill(self, queue, dst, pattern, nbytes):
        self.host.fill(queue, dst, pattern, nbytes)

    def record(self, queue, timed):
        return self.host.record(queue, timed)

    def is_done(self, event):
        return self.host.is_done(event)

    def wait_for(self, queue, event):
        self.host.wait_for(queue, event)

    def compile(self, device, source):
        return self.host.compile(device, source)

    def load(self, device, source, binary):
        return self.host.load(device, source, binary)

    def kernel(self, device, module, signature):
        info = self.host.kernel(device, module, signature)
        return KernelInfo(info.handle, info.max_group_size, info.local_bytes, None)

    def launcher(self, kernel, grid):
        dimensions, size, group, offset, local_arguments, local_bytes = grid
        rebuilt = Grid(dimensions, size, group, offset, local_arguments, local_bytes)
        launch = self.host.launcher(kernel, rebuilt)
        return lambda queue, block: launch(queue, block)

    def release(self, handle):
        self.host.release(handle)

    def wait(self, event, seconds):
        return self.host.wait(event, seconds)

    def drain(self, queue):
        return False

    def slice(self, root, start, count):
        return self.host.slice(root, start, count)

    def elapsed(self, earlier, later):
        return self.host.elapsed(earlier, later)

    def available_memory(self, device):
        return None

    def native_handle(self, queue):
        return id(queue)

    def graph(self, device, enqueue):
        return enqueue

    def replay(self, queue, graph):
        graph(queue)

    def find_foreign(self, address):
        return None

    def known_failures(self, device):
        return {}
