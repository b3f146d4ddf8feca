"""Typical kernels on the host backend, beside PoCL and Intel's driver on the same CPUs."""

import dataclasses
import time
from statistics import geometric_mean

from harness import Row, devices, interleave
from typical import CASES, Prepared

import hetero

# name: (the start of its platform's name, the target for each kernel, and for their mean)
PEERS = {"PoCL": ("Portable", 1.5, 1.0), "Intel": ("Intel", None, None)}
PRIME = 16_777_213
ROUNDS = 9


def find_peers():
    cpus, found = hetero.get_devices("opencl:cpu"), {}
    for name, (start, *_) in PEERS.items():
        if matching := [cpu for cpu in cpus if cpu.platform.name.startswith(start)]:
            found[name] = matching[0]
        else:
            print(f"  (not measured: {name}'s driver is not installed)", flush=True)
    return found


def compare(sides):
    """Each side's median time. A driver's threads spin for a while, so each turn starts apart."""
    times = interleave(sides, rounds=ROUNDS, after=lambda: time.sleep(0.01))
    for side in sides.values():
        side.check()
    return times


def run():
    hosts, peers = devices("host"), find_peers()
    if not hosts:
        print("  (not measured: this needs the host backend)", flush=True)
        return
    host, measured = hosts[0], {}
    for name, make in CASES.items() if peers else ():
        case = make()
        sides = {side: Prepared(name, case, cpu) for side, cpu in {"host": host, **peers}.items()}
        measured[case.title] = compare(sides)
    for peer in peers:
        _, each, overall = PEERS[peer]
        for title, times in measured.items():
            yield Row(title, host.id, times["host"], peer, times[peer], each)
        ours, theirs = (
            geometric_mean(times[side] for times in measured.values()) for side in ("host", peer)
        )
        yield Row(f"geometric mean of those {len(measured)}", host.id, ours, peer, theirs, overall)

    whole = CASES["saxpy"]()
    prime = dataclasses.replace(whole, expected=whole.expected[:PRIME], size=PRIME)
    cases = {"prime": prime, "whole": whole}
    times = compare({name: Prepared("saxpy", case, host) for name, case in cases.items()})
    yield Row("saxpy, a prime size", host.id, times["prime"], "2^24", times["whole"], 1.25)
