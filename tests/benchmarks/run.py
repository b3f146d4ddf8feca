"""Runs every benchmark that this machine can, and prints the table of docs/performance.md."""

import argparse
import dataclasses
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Row

import hetero
from hetero._base.units import format_seconds
from hetero._queues import submitter

HERE = Path(__file__).parent
NAMES = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--save", type=Path, help="write the rows as JSON lines")
    parser.add_argument("--load", type=Path, help="report saved rows instead of measuring")
    parser.add_argument("--chart", type=Path, help="draw the ratios (needs matplotlib)")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    if options.worker:
        return work(options.names[0], options.save)
    if options.load:
        rows, failed = load(options.load), []
    else:
        rows, failed = measure(options.names or NAMES)
    if options.save:
        options.save.write_text("".join(map(as_line, rows)))
    print(table(rows))
    if options.chart:
        chart(rows, options.chart)
    return f"failed: {', '.join(failed)}" if failed else None


def as_line(row):
    return json.dumps(dataclasses.asdict(row)) + "\n"


def load(path):
    return [Row(**json.loads(line)) for line in path.read_text().splitlines()]


def work(name, path):
    for row in importlib.import_module(f"bench_{name}").run():
        with path.open("a") as file:
            file.write(as_line(row))


def measure(names):
    """Each in a process of its own, so that one's peers and memory cannot slow another."""
    if submitter.__file__.endswith(".py"):
        sys.exit("hetero's hot path is not compiled here: install it with pip first")
    for device in hetero.get_devices():
        print(f"{device.id}: {device.name}, {device.platform.version}", flush=True)
    failed = []
    with tempfile.NamedTemporaryFile() as results:
        for name in names:
            print(f"measuring {name}", flush=True)
            command = [sys.executable, __file__, name, "--worker", "--save", results.name]
            if subprocess.run(command, check=False).returncode:
                failed.append(name)
        return load(Path(results.name)), failed


def duration(seconds):
    return format_seconds(seconds) if seconds >= 1e-4 else f"{seconds * 1e6:.2f} us"


def target(row):
    if row.met is None:
        return ""
    goal = f"{row.at_most:.3g}x" if row.margin is None else f"+{format_seconds(row.margin)}"
    return f"{goal}: {'met' if row.met else '**missed**'}"


def table(rows):
    lines = ["| Work | Device | hetero | Peer | Peer's time | Ratio | Target |", "|---" * 7 + "|"]
    for row in rows:
        ours, theirs = duration(row.seconds), duration(row.peer_seconds)
        cells = (row.work, row.device, ours, row.peer, theirs, f"{row.ratio:.3g}", target(row))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(rows, path):
    from matplotlib.figure import Figure

    rows = [row for row in rows if row.met is not None]
    figure = Figure(figsize=(11, 1 + 0.22 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2b7bba" if row.met else "#d1603d" for row in rows]
    axes.barh(range(len(rows)), [row.ratio - 1 for row in rows], left=1, color=colours)
    labels = [f"{row.work}, {row.device}, vs {row.peer}" for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8)
    axes.set(xscale="log", ylim=(len(rows), -1))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("hetero's time over the peer's (left is faster; orange missed its target)")
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    sys.exit(main())
