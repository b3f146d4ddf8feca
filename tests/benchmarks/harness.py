"""What the benchmarks share. Each `bench_*.py` has a `run()` that yields `Row`s; see run.py."""

import ctypes
import gc
import importlib
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import hetero


@dataclass
class Row:
    """hetero beside one peer in one run. The target is a ratio, a margin in seconds, or neither."""

    work: str
    device: str
    seconds: float
    peer: str
    peer_seconds: float
    at_most: float | None = None
    margin: float | None = None

    @property
    def ratio(self):
        return self.seconds / self.peer_seconds

    @property
    def met(self):
        if self.margin is not None:
            return self.seconds <= self.peer_seconds + self.margin
        return None if self.at_most is None else self.ratio <= self.at_most


def interleave(candidates, *, rounds=21, per=1, after=None):
    """The median seconds of each named callable, taking turns so that noise hits all alike.

    A callable does `per` units of work. If it returns a float, that is its own timing in seconds.
    `after` runs untimed after each call, to wait for a device.
    """
    samples = {name: [] for name in candidates}
    names = list(candidates)
    gc.collect()
    for turn in range(-1, rounds):  # the first round warms up
        shift = turn % len(names)
        for name in names[shift:] + names[:shift]:
            start = time.perf_counter()
            own = candidates[name]()
            seconds = own if isinstance(own, float) else time.perf_counter() - start
            if after:
                after()
            if turn >= 0:
                samples[name].append(seconds / per)
    return {name: statistics.median(times) for name, times in samples.items()}


def devices(selector=None):
    """Matching roots, less those that HETERO_BENCH_DEVICES (a selector) leaves out."""
    allowed = hetero.get_devices(os.environ.get("HETERO_BENCH_DEVICES"))
    return [device for device in hetero.get_devices(selector) if device in allowed]


def optional(module):
    """A peer's module, or None with a note, so that a missing peer is never a silent gap."""
    try:
        return importlib.import_module(module)
    except ImportError:
        print(f"  (not measured: {module} is not installed)", flush=True)
        return None


def c_library(source):
    """Compiles C with the system's compiler."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "peer.so")
        command = ["cc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(str(path))


@cache
def cuda_library(name):
    """Compiles a file beside this one with nvcc."""
    with tempfile.TemporaryDirectory() as folder:
        path, source = Path(folder, "peer.so"), Path(__file__).with_name(name)
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC"]
        subprocess.run(["nvcc", *flags, source, "-o", path], check=True)
        return ctypes.CDLL(str(path))
