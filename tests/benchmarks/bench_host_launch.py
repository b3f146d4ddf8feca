"""Small launches on the host backend, beside PoCL on the same CPUs."""

import numpy as np
from harness import Row, devices, interleave

import hetero

PROGRAM = hetero.Program("__kernel void bump(__global int *x) { x[get_global_id(0)] += 1; }")
BATCH = 500
GRAPH = 100
ROUNDS = 41


class Side:
    """Each kind of work makes BATCH launches and ends with a wait."""

    def __init__(self, device, size):
        self.queue, self.kernel, self.size = hetero.Queue(device), PROGRAM.kernel("bump"), size
        self.counts = self.queue.zeros(size, "i4")
        with self.queue.capture() as self.graph:
            self.launch(GRAPH)

    def launch(self, count):
        queue, kernel, counts, size = self.queue, self.kernel, self.counts, self.size
        for _ in range(count):
            queue.launch(kernel, counts, size=size)

    def in_a_row(self):
        self.launch(BATCH)
        self.queue.wait()

    def one_by_one(self):
        queue, kernel, counts, size = self.queue, self.kernel, self.counts, self.size
        for _ in range(BATCH):
            queue.launch(kernel, counts, size=size)
            queue.wait()

    def replayed(self):
        for _ in range(BATCH // GRAPH):
            self.queue.replay(self.graph)
            self.queue.wait()


def run():
    hosts = devices("host")
    peers = [cpu for cpu in hetero.get_devices("opencl:cpu") if "Portable" in cpu.platform.name]
    if not hosts or not peers:
        print("  (not measured: this needs the host backend and PoCL)", flush=True)
        return
    works = [
        ("launch and wait", "one_by_one", 1.5),
        (f"launch, {BATCH} in a row and a wait", "in_a_row", 1),
        (f"launch, replayed in a graph of {GRAPH} and a wait", "replayed", 1),
    ]
    for size, items in [(1, "1 work-item"), (4096, "4,096 work-items")]:
        sides = {"host": Side(hosts[0], size), "PoCL": Side(peers[0], size)}
        for title, method, target in works:
            candidates = {name: getattr(side, method) for name, side in sides.items()}
            times = interleave(candidates, rounds=ROUNDS, per=BATCH)
            yield Row(
                f"{title}, {items}", hosts[0].id, times["host"], "PoCL", times["PoCL"], target
            )
        for side in sides.values():
            np.testing.assert_array_equal(side.counts.numpy(), len(works) * (ROUNDS + 1) * BATCH)
