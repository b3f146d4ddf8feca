"""The host backend with the parts of the contract that it does not use itself."""

import ctypes
import dataclasses
import os
import struct
import threading

import numpy as np

from hetero.backend import BackendError, Capability, ForeignMemory, PlatformInfo, register
from hetero_host import HostBackend
from hetero_host._threads import Plan


def registered(backend_class, **attributes):
    backend = type("Extended", (backend_class,), {"name": "extended", **attributes})()
    register(backend)
    return backend


class SeesPointers(HostBackend):
    def __init__(self):
        self.allocated, self.seen = [], []

    def allocate(self, device, nbytes, kind):
        self.allocated.append(super().allocate(device, nbytes, kind))
        return self.allocated[-1]

    def kernel(self, device, module, signature):
        return dataclasses.replace(super().kernel(device, module, signature), wants_pointers=True)

    def launcher(self, kernel, grid):
        launch = super().launcher(kernel, grid)

        def launch_and_note(queue, block, pointers):
            for pointer in pointers:
                assert struct.unpack_from("P", block, pointer.offset) == (pointer.address,)
            self.seen.append(pointers)
            launch(queue, block)

        return launch_and_note


class TwoPlatforms(HostBackend):
    """A fill with sevens stays inside the backend until it is let go."""

    def __init__(self):
        self.entered, self.let_go = threading.Event(), threading.Event()

    def platforms(self):
        return 2 * list(super().platforms())

    def fill(self, queue, dst, pattern, nbytes):
        if pattern == b"\7":
            self.entered.set()
            self.let_go.wait(60)
        super().fill(queue, dst, pattern, nbytes)


class Card(tuple):
    """The host backend's handle, a tuple of CPUs, told apart by identity."""

    __hash__ = object.__hash__

    def __eq__(self, other):
        return self is other


class TwoCards(HostBackend):
    """Two devices that share memory by DLPack. As on a GPU, a stream belongs to one of them."""

    capabilities = Capability.FOREIGN_MEMORY
    device_type = 10

    def identity(self, number):
        return {"dlpack_device": (self.device_type, number)}

    def platforms(self):
        [info] = super().platforms()[0].devices
        self.cards = [Card(os.sched_getaffinity(0)) for _ in range(2)]
        self.streams, self.memory = {}, {}
        devices = [
            dataclasses.replace(
                info, handle=card, type="gpu", uses_host_memory=False, **self.identity(number)
            )
            for number, card in enumerate(self.cards)
        ]
        return [PlatformInfo("Two cards", devices)]

    def create_queue(self, device):
        queue = super().create_queue(device)
        self.streams[device, id(queue)] = queue
        return queue

    def native_handle(self, queue):
        return id(queue)

    def foreign_queue(self, device, native_handle):
        if (device, native_handle) not in self.streams:
            raise BackendError("that stream is of another card")
        return self.streams[device, native_handle]

    def wait_for_device(self, queue):
        for other in list(self.streams.values()):
            self.wait_for(queue, self.record(other, False))

    def find_foreign(self, address):
        for start, (card, nbytes) in self.memory.items():
            if start <= address < start + nbytes:
                return ForeignMemory(card, "device", start, nbytes)
        return None


class TwoCardsOfVersion1(TwoCards):
    """It numbers its devices as CUDA does, and leaves FOREIGN_MEMORY for a subclass to imply."""

    capabilities = Capability.NONE
    device_type = 2

    def identity(self, number):
        return {"cuda_ordinal": number}


def sleep_on(queue, nanoseconds):
    """A launch whose kernel is C's nanosleep, and whose record starts with a timespec."""
    nanosleep = ctypes.cast(ctypes.CDLL(None).nanosleep, ctypes.c_void_p)
    record = struct.pack("llP", 0, nanoseconds, 0)
    Plan(nanosleep, record, len(record), arguments_field=16, workers=1).launch(queue, b"")


class Tensor:
    """Another library's four fives on a card, which its stream is slow to write."""

    def __init__(self, backend, number):
        self.backend, self.number, self.card = backend, number, backend.cards[number]
        self.data, self.stream = np.zeros(4, "i4"), backend.create_queue(self.card)
        backend.memory[self.data.ctypes.data] = self.card, self.data.nbytes
        sleep_on(self.stream, nanoseconds=200_000_000)
        backend.fill(self.stream, self.data.ctypes.data, np.int32(5).tobytes(), self.data.nbytes)

    def __dlpack_device__(self):
        return self.backend.device_type, self.number

    def __dlpack__(self, stream):
        consumer = self.backend.foreign_queue(self.card, stream)
        self.backend.wait_for(consumer, self.backend.record(self.stream, False))
        return self.data.__dlpack__()


class InterfaceTensor:
    """The same by CUDA's array interface, which names a stream but no device."""

    def __init__(self, backend, number):
        self.tensor = Tensor(backend, number)
        interface = {**self.tensor.data.__array_interface__, "stream": id(self.tensor.stream)}
        self.__cuda_array_interface__ = interface
