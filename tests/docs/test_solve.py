"""docs/examples/solve.py, run as a user would run it."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import io, sparse

import hetero

ROOT = np.random.default_rng(0).normal(size=(40, 40))
MATRIX = ROOT @ ROOT.T + np.eye(40)


@pytest.fixture
def solve(example):
    def run(*arguments, matrix=None, b=None):
        for name, values in (("b.mtx", b), ("a.mtx", matrix)):
            if values is not None:
                io.mmwrite(name, values)
                arguments = (name, *arguments)
        return example("solve.py", *arguments)

    return run


def test_generated_matrix(solve, device):
    status, output = solve("--device", device.id, "--size", 40)
    assert status == 0
    assert "100%" in output
    assert "matches SciPy" in output
    assert 60 < int(re.search(r"hetero: (\d+) iterations in", output)[1]) < 90
    assert len(np.unique(np.asarray(Image.open("residual.png")))) > 10


GOOD = {
    "sparse": (sparse.coo_array(MATRIX), ROOT[:, :1]),
    "dense": (MATRIX, ROOT[:1]),
    "integers": (np.array([[4, 1], [1, 3]]), np.array([[1], [2]])),
    "solved exactly at once": (sparse.eye_array(5), np.ones((5, 1))),
    "one unknown": (np.array([[4.0]]), np.array([[2.0]])),
    "a huge b": (MATRIX, 1e200 * ROOT[:, :1]),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("matrix", "b"), GOOD.values(), ids=GOOD)
def test_the_saved_solution_is_that_of_a_direct_method(solve, matrix, b):
    assert solve("--result", "x.txt", "--tolerance", 1e-12, matrix=matrix, b=b)[0] == 0
    expected = np.linalg.solve(sparse.coo_array(matrix).toarray(), b.ravel())
    with open("x.txt", "rb") as file:
        np.testing.assert_allclose(io.mmread(file, spmatrix=False).ravel(), expected, rtol=1e-6)


def test_a_compressed_file(solve):
    io.mmwrite("a.mtx", MATRIX)
    Path("a.mtx.gz").write_bytes(gzip.compress(Path("a.mtx").read_bytes()))
    assert solve("a.mtx.gz")[0] == 0


@pytest.mark.parametrize(
    ("matrix", "b", "arguments", "message"),
    [
        (None, None, ["missing.mtx"], "cannot read missing.mtx"),
        (None, None, [__file__], "as a Matrix Market file"),
        (ROOT, None, [], "not symmetric"),
        (ROOT[:3], None, [], "square matrix, not one of shape (3, 40)"),
        (1j * MATRIX, None, [], "real, finite"),
        (np.array([[np.nan]]), None, [], "real, finite"),
        (-MATRIX, None, [], "not positive definite"),
        (np.diag([1.0, -1.0]), None, [], "not positive definite"),
        (MATRIX, ROOT[:7, :1], [], "one column of 40"),
        (MATRIX, np.zeros((40, 1)), [], "only zeros"),
        (None, None, ["--tolerance", "nan"], "--tolerance must be"),
        (None, None, ["--iterations", 0], "at least 1"),
        (None, None, ["--plot", "missing/r.png"], "a folder that exists"),
        (None, None, ["--plot", "r.unknown"], "an ending such as .png"),
    ],
)
def test_bad_input_is_explained(solve, matrix, b, arguments, message):
    status, output = solve(*arguments, matrix=matrix, b=b)
    assert status != 0
    assert message in f"{status}{output}"
    assert not Path("residual.png").exists()


def test_too_few_iterations_are_a_failure_with_a_plot(solve):
    assert "allow more --iterations" in solve("--size", 40, "--iterations", 5)[0]
    assert Path("residual.png").exists()


def test_a_lost_update_fails_the_check(solve, monkeypatch):
    transform = hetero.transform

    def all_but_x(queue, expression, **operands):
        if "x" not in operands:
            transform(queue, expression, **operands)

    monkeypatch.setattr(hetero, "transform", all_but_x)
    assert "where SciPy's is" in solve(matrix=MATRIX)[0]
