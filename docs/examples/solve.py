"""Solves A x = b by conjugate gradients, for a symmetric positive definite sparse matrix.

Whole iterations stay on the device, in one graph. The answer is checked against SciPy, and the
residual is saved as a plot.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import io, sparse
from scipy.sparse.linalg import cg
from tqdm import tqdm

import hetero

PROGRAM = hetero.Program("""
    #pragma OPENCL EXTENSION cl_khr_fp64 : enable
    kernel void multiply(global double *product, global const long *starts,
                         global const int *columns, global const double *entries,
                         global const double *vector) {
        size_t row = get_global_id(0);
        double sum = 0;
        for (long k = starts[row]; k < starts[row + 1]; k++) sum += entries[k] * vector[columns[k]];
        product[row] = sum;
    }""")
ITERATIONS_PER_GRAPH = 25


class Solver:
    """It solves for a b of length one, so that the residual's length is relative."""

    def __init__(self, queue: hetero.Queue, matrix: sparse.csr_array, tolerance: float) -> None:
        self.queue, self.goal = queue, tolerance**2
        parts = matrix.indptr.astype("i8"), matrix.indices.astype("i4"), matrix.data
        self.matrix = [queue.to_device(part) for part in parts]
        self.x, self.r, self.p, self.q = (queue.zeros(matrix.shape[0], "f8") for _ in range(4))
        # The squared residual before each iteration, and after the last.
        self.squares = queue.zeros(ITERATIONS_PER_GRAPH + 1, "f8")
        self.curvatures = queue.zeros(ITERATIONS_PER_GRAPH, "f8")
        with queue.capture() as self.graph:
            queue.copy(self.squares[0], self.squares[-1])
            for k in range(ITERATIONS_PER_GRAPH):
                self.iterate(self.squares[k], self.squares[k + 1], self.curvatures[k])

    def iterate(self, before: hetero.Array, after: hetero.Array, curvature: hetero.Array) -> None:
        """The three arguments are numbers that stay on the device, so nothing here waits."""
        queue, x, r, p, q = self.queue, self.x, self.r, self.p, self.q
        queue.launch(PROGRAM.kernel("multiply"), q, *self.matrix, p, size=len(q))
        hetero.transform_reduce(queue, "p * q", p=p, q=q, out=curvature)
        # Once the goal is met, the graph's remaining iterations change nothing.
        known = {"before": before, "goal": self.goal}
        step = "(before > goal ? before / curvature : 0)"
        hetero.transform(queue, f"x + {step} * p", x=x, p=p, curvature=curvature, **known, out=x)
        hetero.transform(queue, f"r - {step} * q", r=r, q=q, curvature=curvature, **known, out=r)
        hetero.transform_reduce(queue, "r * r", r=r, out=after)
        turn = "r + (before > goal ? after / before : 0) * p"
        hetero.transform(queue, turn, r=r, p=p, after=after, **known, out=p)

    def solve(self, b: np.ndarray, most: int, show: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The solution, and the relative residual from the start to each iteration's end."""
        peak = np.abs(b).max()  # first, so that no square overflows
        scale = peak * np.linalg.norm(b / peak)
        self.queue.copy(self.r, b / scale)
        self.queue.copy(self.p, self.r)
        self.queue.fill(self.x, 0)
        self.queue.fill(self.squares, 1)
        history = [1.0]
        bar = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        with tqdm(total=1, desc="hetero", bar_format=bar, disable=not show) as progress:
            while history[-1] > self.goal and len(history) <= most:
                self.graph.replay()
                squares, curvatures = self.squares.numpy(), self.curvatures.numpy()
                needed = ~(squares[:-1] <= self.goal)
                if not np.isfinite(squares).all() or (curvatures[needed] <= 0).any():
                    raise ValueError("the matrix is not positive definite, or is nearly singular")
                history.extend(squares[1:][needed])
                # The bar is the share of the wanted digits that have been found.
                share = np.log(max(history[-1], self.goal)) / np.log(self.goal)
                progress.set_postfix_str(f"{len(history) - 1} iterations", refresh=False)
                progress.update(max(share - progress.n, 0))
        return self.x.numpy() * scale, np.sqrt(history)


def generate_matrix(side: int) -> sparse.csr_array:
    """Poisson's equation on a square, whose edge is held at zero."""
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(line, line))


def load(path: Path) -> sparse.csr_array:
    try:
        loaded = sparse.csr_array(io.mmread(path, spmatrix=False))
    except (OSError, ValueError, EOFError, OverflowError) as error:
        sys.exit(f"solve: cannot read {path} as a Matrix Market file: {error}")
    if loaded.dtype.kind == "c" or not np.isfinite(loaded.data).all():
        sys.exit(f"solve: {path} must hold real, finite numbers")
    if not loaded.count_nonzero():
        sys.exit(f"solve: {path} holds only zeros")
    return loaded.astype("f8")


def load_matrix(path: Path) -> sparse.csr_array:
    matrix = load(path)
    if matrix.shape[0] != matrix.shape[1]:
        sys.exit(f"solve: {path} must hold a square matrix, not one of shape {matrix.shape}")
    if abs(matrix - matrix.T).max() > 1e-12 * abs(matrix).max():
        sys.exit(f"solve: {path} is not symmetric, which conjugate gradients need")
    return matrix


def load_vector(path: Path, length: int) -> np.ndarray:
    vector = load(path)
    if vector.shape not in ((length, 1), (1, length)):
        sys.exit(f"solve: {path} must hold one column of {length}, not shape {vector.shape}")
    return vector.toarray().ravel()


def save_plot(residuals: np.ndarray, tolerance: float, path: Path) -> None:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.semilogy(residuals, label="residual")
    axes.axhline(tolerance, color="grey", linestyle="--", label="tolerance")
    axes.set(xlabel="iteration", ylabel="|b - A x| / |b|")
    axes.legend()
    figure.savefig(path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="solve", description=__doc__)
    add = parser.add_argument
    add("matrix", nargs="?", type=Path, help="A, as a .mtx or .mtx.gz file (default: generated)")
    add("b", nargs="?", type=Path, help="b, as a Matrix Market file (default: all ones)")
    add("--size", type=int, default=317, help="the generated matrix has size^2 rows (default: 317)")
    add("--tolerance", type=float, default=1e-8, help="of the relative residual (default: 1e-8)")
    add("--iterations", type=int, help="give up after about so many (default: 10 for each row)")
    add("--device", help="a selector such as cuda or host (default: the best)")
    add("--plot", type=Path, default=Path("residual.png"), help="default: residual.png")
    add("--result", type=Path, help="also save x in this Matrix Market file")
    options = parser.parse_args()
    if options.size < 2 or (options.iterations is not None and options.iterations < 1):
        parser.error("--size must be at least 2, and --iterations at least 1")
    if not 1e-16 <= options.tolerance < 1:
        parser.error("--tolerance must be at least 1e-16, and below 1")
    for path in (options.plot, options.result):  # now, rather than after a long run
        if path and (path.is_dir() or not path.parent.is_dir()):
            parser.error(f"cannot write {path}: name a file in a folder that exists")
    if options.plot.suffix[1:].lower() not in Figure().canvas.get_supported_filetypes():
        parser.error(f"cannot write {options.plot}: use an ending such as .png")
    return options


def check_against_scipy(matrix, b: np.ndarray, x: np.ndarray, tolerance: float, most: int) -> None:
    peak = np.abs(b).max()
    b, x = b / peak, x / peak
    start = time.perf_counter()
    expected, _ = cg(matrix, b, rtol=tolerance, maxiter=most)
    print(f"SciPy: {time.perf_counter() - start:.3f} s")
    # Rounding limits the true residual of any solver, so SciPy's shows what can be had.
    ours, theirs = (np.linalg.norm(b - matrix @ each) / np.linalg.norm(b) for each in (x, expected))
    if not ours <= 10 * max(theirs, tolerance):
        sys.exit(f"solve: the true residual is {ours:.2g}, where SciPy's is {theirs:.2g}")
    print(f"matches SciPy: the true residual is {ours:.2g}, and SciPy's is {theirs:.2g}")


def main() -> None:
    options = parse_arguments()
    matrix = load_matrix(options.matrix) if options.matrix else generate_matrix(options.size)
    rows = matrix.shape[0]
    b = load_vector(options.b, rows) if options.b else np.ones(rows)
    most = options.iterations or 10 * rows
    queue = hetero.Queue(options.device)
    print(f"{rows:,} unknowns and {matrix.nnz:,} entries on {queue.device.name}", flush=True)
    solver = Solver(queue, matrix, options.tolerance)

    start = time.perf_counter()
    x, residuals = solver.solve(b, most)
    print(f"hetero: {len(residuals) - 1} iterations in {time.perf_counter() - start:.3f} s")

    save_plot(residuals, options.tolerance, options.plot)
    print(f"saved {options.plot}", flush=True)
    if options.result:
        with options.result.open("wb") as file:
            io.mmwrite(file, x[:, None])
    if residuals[-1] > options.tolerance:
        sys.exit(f"solve: the residual is still {residuals[-1]:.2g}: allow more --iterations")
    check_against_scipy(matrix, b, x, options.tolerance, most)


if __name__ == "__main__":
    try:
        main()
    except (hetero.HeteroError, MemoryError, OSError, ValueError) as error:
        sys.exit(f"solve: {error}")
