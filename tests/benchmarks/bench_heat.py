"""The main example with its default arguments, beside its own NumPy check."""

import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
from harness import Row, devices, interleave

SCRIPT = Path(__file__).parents[2] / "docs" / "examples" / "heat.py"
ROUNDS = 5


def seconds_printed(device):
    with tempfile.TemporaryDirectory() as folder:
        picture = os.path.join(folder, "heat.png")
        command = [sys.executable, SCRIPT, "--device", device.id, "--picture", picture]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: float(time) for name, time in re.findall(r"(\w+): \d+ steps in (\S+) s", output)}


def graph_row(device):
    """Beside a graph for each band's halos and one for its kernel, each replayed on its queue."""
    heat = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
    grid, steps = heat.generate_grid(512), heat.STEPS_PER_GRAPH
    bands = heat.build(grid, heat.choose_slices(device, 4, len(grid)))
    joint, apart = heat.capture_steps(bands, steps), []
    for step in range(2):
        for above, band, below in zip([None, *bands], bands, [*bands[1:], None], strict=False):
            with band.queue.capture() as graph:
                band.fetch_halo(step, above, below)
            apart.append(graph)
        for band in bands:
            with band.queue.capture() as graph:
                band.spread(step)
            apart.append(graph)

    def simulation(graphs):
        def simulate():
            for band in bands:
                band.queue.copy(band.rows(0), band.initial_rows)
                band.queue.wait()
            start = time.perf_counter()
            for graph in graphs * 10:
                graph.replay()
            for band in bands:
                band.queue.wait()
            seconds = time.perf_counter() - start
            results.append(np.concatenate([band.rows(0).numpy() for band in bands]))
            return seconds

        return simulate

    results = []
    sides = {"joint": simulation([joint]), "apart": simulation(apart * (steps // 2))}
    times = interleave(sides, rounds=9, per=10 * steps)
    assert all(np.array_equal(each, results[0]) for each in results)
    work, peer = "a step on four slices, in one graph", "graphs of one queue each"
    return Row(work, device.id, times["joint"], peer, times["apart"], at_most=1 / 3)


def run():
    yield from map(graph_row, devices("cuda"))
    for device in devices():
        runs = [seconds_printed(device) for _ in range(ROUNDS)]
        ours, theirs = (median(each[name] for each in runs) for name in ("hetero", "NumPy"))
        yield Row("heat.py, less its build", device.id, ours, "NumPy", theirs, at_most=0.5)
