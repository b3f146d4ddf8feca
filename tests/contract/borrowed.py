"""Stand-ins for PyTorch and CuPy on `TwoCards`. They exercise the core, and no real library."""

import sys
import weakref
from types import SimpleNamespace

import numpy as np
from extensions import Tensor, TwoCards, registered, sleep_on

import hetero

DEFAULT_STREAM = 1


class WithDefaultStreams(TwoCards):
    device_type = 2

    def platforms(self):
        platforms = super().platforms()
        for card in self.cards:
            self.streams[card, DEFAULT_STREAM] = self.create_queue(card)
        return platforms

    def device_of_queue(self, native_handle):
        if native_handle == DEFAULT_STREAM:
            return None
        return next(card for card, handle in self.streams if handle == native_handle)


backend = registered(WithDefaultStreams)
queue = hetero.Queue("extended:0")
stream = backend.streams[backend.cards[0], DEFAULT_STREAM]
add_one = hetero.Program("kernel void k(global int *a) { *a += 1; }").kernel("k")
queue.launch(add_one, queue.zeros(1, "i4"), size=1)
storages = weakref.WeakSet()


def keep_busy(busy, seconds):
    sleep_on(backend.foreign_queue(backend.cards[0], busy.native_handle), int(seconds * 1e9))


class Storage:
    def __init__(self, count):
        self.data = np.zeros(count, "i4")
        address = self.data.ctypes.data
        backend.memory[address] = backend.cards[0], self.data.nbytes
        weakref.finalize(self, backend.memory.pop, address)
        storages.add(self)


class TorchTensor:
    requires_grad = is_nested = False
    is_cuda, layout, dtype = True, "strided", "torch.int32"

    def __init__(self, storage, part=slice(None)):
        self.storage, self.values = storage, storage.data[part]
        self.shape, self.nbytes = self.values.shape, self.values.nbytes

    def __dlpack__(self):
        raise AssertionError("it was not read quickly")

    def data_ptr(self):
        return self.values.ctypes.data

    def untyped_storage(self):
        return self.storage

    def is_contiguous(self):
        return True

    def get_device(self):
        return 0


class OldCupyArray(Tensor):
    def __init__(self):
        super().__init__(backend, 0)
        self.dtype, self.shape, self.strides = self.data.dtype, self.data.shape, self.data.strides


sys.modules["torch"] = SimpleNamespace(
    Tensor=TorchTensor,
    strided="strided",
    version=SimpleNamespace(cuda="13.0"),
    cuda=SimpleNamespace(current_stream=lambda device: SimpleNamespace(cuda_stream=0)),
)
sys.modules["cupy"] = SimpleNamespace(
    ndarray=OldCupyArray,
    cuda=SimpleNamespace(runtime=SimpleNamespace(is_hip=False), get_current_stream=lambda: None),
)
