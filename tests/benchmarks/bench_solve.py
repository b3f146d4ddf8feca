"""The conjugate gradients of the example, on 100,489 unknowns, beside CuPy's and SciPy's."""

import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from harness import Row, devices, interleave, optional
from scipy.sparse.linalg import cg

import hetero

SCRIPT = Path(__file__).parents[2] / "docs" / "examples" / "solve.py"
SIDE, TOLERANCE = 317, 1e-8


def peer_for(device, matrix, b):
    """Its name, and a function from b on the host to x on the host, as the example's is."""
    if device.backend != "cuda":
        return "SciPy's cg", lambda: cg(matrix, b, rtol=TOLERANCE)[0]
    if not (cupy := optional("cupy")):
        return None, None
    on_gpu = optional("cupyx.scipy.sparse").csr_matrix(matrix)
    solve = optional("cupyx.scipy.sparse.linalg").cg
    goal = {"rtol" if "rtol" in inspect.signature(solve).parameters else "tol": TOLERANCE}
    return "CuPy's cg", lambda: solve(on_gpu, cupy.asarray(b), **goal)[0].get()


def row(device):
    example = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
    matrix, b = example.generate_matrix(SIDE), np.ones(SIDE**2)
    name, peer = peer_for(device, matrix, b)
    if not peer:
        return
    solver = example.Solver(hetero.Queue(device), matrix, TOLERANCE)
    sides = {"hetero": lambda: solver.solve(b, len(b), show=False)[0], name: peer}
    np.testing.assert_allclose(sides["hetero"](), peer(), rtol=1e-5)
    times = interleave(sides, rounds=5)
    target = 0.5 if device.backend == "cuda" else None
    yield Row("solve.py", device.id, times["hetero"], name, times[name], at_most=target)


def run():
    for device in devices():
        yield from row(device)
