"""docs/examples/heat.py, run as a user would run it."""

import re
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hetero

GRID = np.random.default_rng(0).integers(0, 100, (13, 7))


@pytest.fixture
def heat(example):
    def run(*arguments, grid=None):
        if grid is not None:
            np.save("grid.npy", grid)
            arguments = ("grid.npy", *arguments)
        return example("heat.py", "--steps", 5, *arguments)

    return run


def by_matrices(grid, steps):
    """The same diffusion, worked out another way than the example's own check."""

    def laplacian(count):
        links = np.eye(count, k=1) + np.eye(count, k=-1)
        return links - np.diag(links.sum(axis=1))

    grid = grid.astype(float)
    down, across = map(laplacian, grid.shape)
    for _ in range(steps):
        grid = grid + 0.1875 * (down @ grid + grid @ across)
    return grid


def test_generated_grid(heat, device):
    status, output = heat("--device", device.id, "--size", 64, "--steps", 120)
    assert status == 0
    assert "120/120" in output
    assert f"bands: {device.id}[0:" in output
    picture = np.asarray(Image.open("heat.png"))
    before, after = picture[:, :512].reshape(-1, 3), picture[:, -512:].reshape(-1, 3)
    assert len(np.unique(before, axis=0)) == 3
    assert len(np.unique(after, axis=0)) > 50


def test_the_build_is_timed_apart_from_both_rates(heat, monkeypatch):
    """By a clock that the build moves on by 100 s, and each replay by 10 s."""
    real_clock, skipped = time.perf_counter, []

    def slowed(method, seconds):
        return lambda *arguments: skipped.append(seconds) or method(*arguments)

    monkeypatch.setattr(time, "perf_counter", lambda: real_clock() / 1e6 + sum(skipped))
    monkeypatch.setattr(hetero.Program, "kernel", slowed(hetero.Program.kernel, 100))
    monkeypatch.setattr(hetero.Graph, "replay", slowed(hetero.Graph.replay, 10))
    status, output = heat("--parts", 1, grid=GRID)
    assert status == 0
    assert "built in 100.000 s\nhetero: 5 steps in 10.000 s, 0.5 steps/s\n" in output
    assert re.search(r"NumPy: 5 steps in 0.000 s, [\d,.]+ steps/s", output)


@pytest.mark.parametrize("steps", [1, 2, 20, 41])
def test_odd_and_even_numbers_of_steps(heat, steps):
    assert heat("--steps", steps, "--parts", 3, "--result", "out.npy", grid=GRID)[0] == 0
    np.testing.assert_allclose(np.load("out.npy"), by_matrices(GRID, steps), rtol=1e-5)


@pytest.mark.parametrize("parts", [1, 2, 5, 13])
def test_any_number_of_bands_gives_the_same_answer(heat, device, parts):
    status, _ = heat("--device", device.id, "--parts", parts, "--result", "out.npy", grid=GRID)
    assert status == 0
    np.testing.assert_allclose(np.load("out.npy"), by_matrices(GRID, 5), rtol=1e-5)


def test_device_with_a_single_slice(heat, device):
    smallest = device.create_sub_devices(equally=device.partition_granularity)[0]
    status, output = heat("--device", smallest.id, "--parts", 3, grid=GRID)
    assert status == 0
    assert output.count(f"{smallest.id}[0:{smallest.compute_units}]") == 3


GOOD_GRIDS = {
    "bytes": GRID.astype("u1"),
    "bools": GRID > 50,
    "halves": GRID.astype("f2"),
    "big-endian": GRID.astype(">f4"),
    "Fortran order": np.asfortranarray(GRID, "f8"),
    "one row": GRID[:1],
    "one column": GRID[:, :1],
    "one cell": GRID[:1, :1],
    "zeros": 0 * GRID,
    "negative": -GRID,
    "near overflow": np.where(GRID > 50, 3e38, -3e38).astype("f4"),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("grid", GOOD_GRIDS.values(), ids=GOOD_GRIDS)
def test_grids_as_people_save_them(heat, grid):
    assert heat("--result", "out.npy", grid=grid)[0] == 0
    expected = by_matrices(grid, 5)
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("grid", "arguments", "message"),
    [
        (None, ["missing.npy"], "cannot read missing.npy"),
        (None, [__file__], "as a .npy file"),
        (None, ["."], "Is a directory"),
        (np.ones(5), [], "not shape (5,)"),
        (np.ones((2, 3, 4)), [], "not shape (2, 3, 4)"),
        (np.ones((0, 4)), [], "not shape (0, 4)"),
        (np.array([[1, 2], [np.nan, 4]]), [], "holds nan at row 1, column 0"),
        (np.array([[1, -np.inf]]), [], "holds -inf at row 0, column 1"),
        (np.ones((2, 2), complex), [], "real numbers, not complex128"),
        (np.array([[None]]), [], "Object arrays"),
        (GRID, ["--parts", 14], "cannot split 13 rows into 14 parts"),
        (GRID, ["--parts", 0], "'0' is not a whole number above zero"),
        (GRID, ["--steps", -1], "'-1' is not a whole number above zero"),
        (GRID, ["--device", "nonesuch"], "no device matches 'nonesuch'"),
        (GRID, ["--picture", "missing/heat.png"], "a folder that exists"),
        (GRID, ["--picture", "heat.unknown"], "an ending such as .png"),
    ],
)
def test_bad_input_is_explained(heat, grid, arguments, message):
    status, output = heat(*arguments, grid=grid)
    assert status != 0
    assert message in f"{status}{output}"
    assert not Path("heat.png").exists()


@pytest.mark.parametrize("kept_bytes", [0, 20, 200])
def test_cut_off_file_is_explained(heat, kept_bytes):
    np.save("whole.npy", GRID)
    Path("cut.npy").write_bytes(Path("whole.npy").read_bytes()[:kept_bytes])
    assert "cannot read cut.npy" in heat("cut.npy")[0]


def test_a_lost_halo_fails_the_check(heat, monkeypatch):
    copy = hetero.Queue.copy

    def copy_all_but_rows(queue, dst, src):
        if len(dst.shape) == 2:
            copy(queue, dst, src)

    monkeypatch.setattr(hetero.Queue, "copy", copy_all_but_rows)
    status, _ = heat(grid=GRID)
    assert "differs from NumPy's" in status
