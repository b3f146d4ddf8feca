"""Checked kernels beside unchecked ones, and beside Oclgrind and compute-sanitizer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from bench_language import DIALECTS, OTHERS, SAXPY
from harness import Row, devices, interleave

import hetero

PROGRAM = hetero.Program(DIALECTS["opencl"] + SAXPY + OTHERS)
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
# The side of the square, and that of the product's matrices. Oclgrind could not take more.
SIDES = {"gpu": (8192, 2048), "cpu": (512, 128)}


def launches(device, check):
    """By title, a function that runs one of the three kernels and waits."""
    queue, (side, rows) = hetero.Queue(device, check=check), SIDES[device.type]
    data = queue.to_device(np.random.default_rng(0).random(side * side, "f4"))
    out = queue.zeros_like(data)

    def launch(name, *arguments, **shape):
        return lambda: (queue.launch(PROGRAM.kernel(name), out, *arguments, **shape), queue.wait())

    return {
        f"saxpy of {side}^2": launch("saxpy", data, 2.0, out.size, size=out.size, group=256),
        f"tiled product of {rows}^2": launch(
            "product", data, data, rows, size=(rows, rows), group=(16, 16)
        ),
        f"5-point stencil of {side}^2": launch(
            "stencil", data, side, size=(side, side), group=(32, 8)
        ),
    }


def under(tool, selector, **variables):
    """The unchecked kernels' times in a process that another tool watches."""
    command, settings = [*tool, sys.executable, __file__, selector], os.environ | variables
    printed = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    return json.loads(next(line for line in printed.stdout.splitlines() if line.startswith("{")))


def peer_of(device):
    """Its name, its times, and the target."""
    if device.backend == "cuda" and shutil.which("compute-sanitizer"):
        return "compute-sanitizer", under(["compute-sanitizer"], device.id), 1.0
    if device.backend == "host" and OCLGRIND.exists():
        settings = {"OCLGRIND_DATA_RACES": "1", "OCL_ICD_FILENAMES": str(OCLGRIND)}
        return "Oclgrind --data-races", under([], "Oclgrind", **settings), 0.1
    if device.backend != "opencl":
        print(f"  (not measured: {device.id}'s other checker is not installed)", flush=True)
    return "", {}, None


def run():
    for device in devices():
        checked, unchecked = launches(device, True), launches(device, False)
        peer, peers_times, target = peer_of(device)
        for title in checked:
            times = interleave({"checked": checked[title], "plain": unchecked[title]})
            ours = (f"{title}, checked", device.id, times["checked"])
            yield Row(*ours, "unchecked", times["plain"], 3 if device.backend == "cuda" else None)
            if peer:
                yield Row(*ours, peer, peers_times[title], target)


if __name__ == "__main__":
    (watched,) = (
        each for each in hetero.get_devices() if sys.argv[1] in (each.id, each.platform.name)
    )
    print(json.dumps(interleave(launches(watched, False), rounds=3)))
