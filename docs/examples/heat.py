"""Spreads heat over a plate with insulated edges, in bands that run on slices of one device.

The result is checked against NumPy, and saved as a picture of before and after.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

import hetero

SOURCE = """
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// `now` has one more row than `next` above and below: its halo.
__kernel void spread(__global REAL *next, __global const REAL *now, REAL rate) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    size_t i = (y + 1) * width + x;
    // The halo keeps these reads in bounds, and reads with no condition can be vectorised.
    REAL here = now[i], left = now[i - 1], right = now[i + 1];
    if (x == 0) left = here;
    if (x == width - 1) right = here;
    next[y * width + x] = (1 - 4 * rate) * here
        + rate * left + rate * right + rate * now[i - width] + rate * now[i + width];
}
"""
RATE = 0.1875  # stable below 0.25, and exact in binary
STEPS_PER_GRAPH = 20  # even, so that each replay ends on the turn that it began with
PANEL_PIXELS = 512


class Band:
    """Some rows of the plate on one queue, between two halo rows that mirror its neighbours.

    It has two grids, which take turns: turn 0 reads the first and writes the second.
    """

    def __init__(self, queue: hetero.Queue, kernel: hetero.Kernel, rows: np.ndarray) -> None:
        self.queue, self.kernel, self.initial_rows = queue, kernel, rows
        height, width = rows.shape
        self.grids = [queue.zeros((height + 2, width), rows.dtype) for _ in range(2)]

    def rows(self, turn: int) -> hetero.Array:
        return self.grids[turn][1:-1]

    def fetch_halo(self, turn: int, above: "Band | None", below: "Band | None") -> None:
        # No events: hetero sees that a neighbour's queue writes these rows, and waits for it.
        now = self.grids[turn]
        self.queue.copy(now[0], above.rows(turn)[-1] if above else now[1])
        self.queue.copy(now[-1], below.rows(turn)[0] if below else now[-2])

    def spread(self, turn: int) -> None:
        rows = self.rows(1 - turn)
        self.queue.launch(self.kernel, rows, self.grids[turn], RATE, size=rows.shape[::-1])


def build(grid: np.ndarray, slices: list[hetero.Device]) -> list[Band]:
    real = "double" if grid.dtype == np.float64 else "float"
    kernel = hetero.Program(SOURCE, defines={"REAL": real}).kernel("spread")
    context = hetero.Context([slices[0].root])  # which welcomes all the root's descendents
    bands = [
        Band(hetero.Queue(part, context=context), kernel, rows)
        for part, rows in zip(slices, np.array_split(grid, len(slices)), strict=True)
    ]
    for band in bands:
        band.spread(0)  # on zeros: some drivers finish compiling at a shape's first launch
        band.queue.wait()
    return bands


def capture_steps(bands: list[Band], steps: int) -> hetero.Graph:
    """One graph over all the bands' queues. It starts at turn 0."""
    with hetero.capture(*(band.queue for band in bands)) as graph:
        for step in range(steps):
            # All the halos come before any kernel, so that the kernels can run side by side.
            for above, band, below in zip([None, *bands], bands, [*bands[1:], None], strict=False):
                band.fetch_halo(step % 2, above, below)
            for band in bands:
                band.spread(step % 2)
    return graph


def simulate(bands: list[Band], steps: int) -> np.ndarray:
    for band in bands:
        band.queue.copy(band.rows(0), band.initial_rows)
    batches, rest = divmod(steps, STEPS_PER_GRAPH)
    graphs = {count: capture_steps(bands, count) for count in (STEPS_PER_GRAPH, rest)}
    with tqdm(total=steps, desc="hetero", unit="step") as progress:
        for count in [STEPS_PER_GRAPH] * batches + [rest]:
            graphs[count].replay()
            bands[0].queue.wait()  # only so that the bar shows work done, not work submitted
            progress.update(count)
    return np.concatenate([band.rows(steps % 2).numpy() for band in bands])


def simulate_with_numpy(grid: np.ndarray, steps: int) -> np.ndarray:
    for _ in tqdm(range(steps), desc="NumPy ", unit="step"):
        flow = np.pad(RATE * grid, 1, mode="edge")
        inflow = flow[1:-1, :-2] + flow[1:-1, 2:] + flow[:-2, 1:-1] + flow[2:, 1:-1]
        grid = (1 - 4 * RATE) * grid + inflow
    return grid


def choose_slices(device: hetero.Device, parts: int | None, rows: int) -> list[hetero.Device]:
    """One for each band. Bands share slices where the device has too few."""
    step = device.partition_granularity
    most = device.compute_units // step
    parts = parts or min(4, most, rows)
    if parts > rows:
        sys.exit(f"heat: cannot split {rows} rows into {parts} parts: use --parts {rows} or fewer")
    slices = device.create_sub_devices(equally=max(most // parts, 1) * step)
    return list(itertools.islice(itertools.cycle(slices), parts))


def generate_grid(size: int) -> np.ndarray:
    """A hot ring around a warm chequerboard."""
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    radius = np.hypot(x, y)
    squares = (np.floor(3 * x) + np.floor(3 * y)) % 2 == 0
    ring = np.abs(radius - 0.75) < 0.07
    return np.select([ring, squares & (radius < 0.5)], [100, 80], 20).astype(np.float32)


def load_grid(path: Path, device: hetero.Device) -> np.ndarray:
    try:
        with path.open("rb") as file:
            grid = np.lib.format.read_array(file)
    except (OSError, ValueError) as error:
        sys.exit(f"heat: cannot read {path} as a .npy file: {error}")
    if grid.ndim != 2 or not grid.size:
        sys.exit(f"heat: {path} must hold a 2-D grid that is not empty, not shape {grid.shape}")
    if grid.dtype.kind not in "biuf":
        sys.exit(f"heat: {path} must hold real numbers, not {grid.dtype}")
    narrow = np.can_cast(grid.dtype, np.float32) or "fp64" not in device.aspects
    with np.errstate(over="ignore"):  # what overflows is reported below
        converted = grid.astype(np.float32 if narrow else np.float64)
    if not np.isfinite(converted).all():
        row, column = np.argwhere(~np.isfinite(converted))[0]
        sys.exit(
            f"heat: {path} holds {grid[row, column]} at row {row}, column {column}: "
            f"every temperature must be a finite {converted.dtype}"
        )
    return converted


def save_picture(before: np.ndarray, after: np.ndarray, path: Path) -> None:
    peak = np.abs(before).max() or 1
    low, high = before.min() / peak, before.max() / peak
    zoom = PANEL_PIXELS / max(before.shape)
    height, width = (max(round(extent * zoom), 1) for extent in before.shape)
    picture = Image.new("RGB", (2 * width + 8, height), "white")
    for left, grid in ((0, before), (width + 8, after)):
        levels = np.clip((grid / peak - low) / ((high - low) or 1), 0, 1)
        grey = Image.fromarray((levels * 255).astype(np.uint8))
        grey = grey.resize((width, height), Image.Resampling.BOX)
        picture.paste(ImageOps.colorize(grey, "#10103a", "#fff3a0", mid="#e0452b"), (left, 0))
    try:
        picture.save(path)
    except (OSError, ValueError) as error:
        sys.exit(f"heat: cannot write {path}: {error}")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="heat", description=__doc__)
    add = parser.add_argument
    add("grid", nargs="?", type=Path, help="a .npy file of 2-D temperatures (default: generated)")
    add("--size", type=positive, default=512, help="side of the generated grid (default: 512)")
    add("--steps", type=positive, default=1000, help="time steps (default: 1000)")
    add("--parts", type=positive, help="bands (default: one per slice, up to 4)")
    add("--device", help="a selector such as cuda or 'opencl:cpu[0:2]' (default: the best)")
    add("--picture", type=Path, default=Path("heat.png"), help="where to save (default: heat.png)")
    add("--result", type=Path, help="also save the final grid in this .npy file")
    options = parser.parse_args()
    for path in (options.picture, options.result):  # now, rather than after a long run
        if path and (path.is_dir() or not path.parent.is_dir()):
            parser.error(f"cannot write {path}: name a file in a folder that exists")
    if options.picture.suffix.lower() not in Image.registered_extensions():
        parser.error(f"cannot write {options.picture}: use an ending such as .png")
    return options


def report(name: str, steps: int, seconds: float) -> None:
    print(f"{name}: {steps} steps in {seconds:.3f} s, {steps / seconds:,.1f} steps/s", flush=True)


def main() -> None:
    options = parse_arguments()
    device = hetero.select_device(options.device)
    grid = load_grid(options.grid, device) if options.grid else generate_grid(options.size)
    slices = choose_slices(device, options.parts, len(grid))
    print(f"{grid.shape[0]} x {grid.shape[1]} {grid.dtype} cells on {device.name}")
    print(f"bands: {', '.join(part.id for part in slices)}", flush=True)

    start = time.perf_counter()
    bands = build(grid, slices)
    print(f"built in {time.perf_counter() - start:.3f} s", flush=True)

    start = time.perf_counter()
    result = simulate(bands, options.steps)
    report("hetero", options.steps, time.perf_counter() - start)

    start = time.perf_counter()
    expected = simulate_with_numpy(grid, options.steps)
    report("NumPy", options.steps, time.perf_counter() - start)

    # Each step adds a few roundings, and never amplifies earlier ones.
    limits = np.finfo(grid.dtype)
    tolerance = 8 * options.steps * (limits.eps * np.abs(grid).max() + limits.tiny)
    difference = np.abs(result - expected).max()
    if not difference <= tolerance:
        sys.exit(f"heat: the result differs from NumPy's by {difference:.2g}")
    print(f"matches NumPy: the largest difference is {difference:.2g}")

    if options.result:
        np.save(options.result, result)
    save_picture(grid, result, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    try:
        main()
    except (hetero.HeteroError, MemoryError, OSError) as error:
        sys.exit(f"heat: {error}")
