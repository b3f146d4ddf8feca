"""How a range becomes CUDA grids. It is arithmetic, so it needs no GPU."""

from math import prod

import pytest

from hetero.backend import FeatureNotSupportedError, Grid
from hetero_cuda import _planning
from hetero_cuda._driver import Code
from hetero_cuda._threads import choose_threads

TRANSLATED = Code(kernel=0, nbytes=0, moves=[], size_offset=0, record_offset=0, free_threads=256)


def plan(size, group):
    planner = _planning.Planner(TRANSLATED, shared_limit=0, opt_in=None)
    return planner.launcher(Grid(3, size, group, (0, 0, 0), (), 0))


@pytest.mark.parametrize(
    ("size", "group"),
    [((10007, 1, 1), None), ((2**33 + 5, 1, 1), None), ((3, 2 * 70_000, 70_000), (3, 2, 1))],
)
def test_the_grids_cover_the_range_within_cudas_limits(size, group, monkeypatch):
    counts = {}

    class Part:
        def __init__(self, code, grid, shared_bytes, local_offsets, first, most):
            self.first, self.most = first, most

        def enqueue(self, stream, block):
            counts[self.first] = [min(size[i] - self.first[i], self.most[i]) for i in range(3)]

    monkeypatch.setattr(_planning, "Launch", Part)
    plan(size, group)(None, None)

    threads = group or choose_threads(*size, TRANSLATED.free_threads)
    for first, count in counts.items():
        for axis, limit in enumerate((2**31 - 1, 65535, 65535)):
            blocks = -(-count[axis] // threads[axis])
            assert 0 < blocks <= limit and blocks * threads[axis] < 2**32
            assert first[axis] % threads[axis] == 0
    assert sum(map(prod, counts.values())) == prod(size)


def test_an_endless_range_is_refused():
    with pytest.raises(FeatureNotSupportedError, match="CUDA grids"):
        plan((1, 2**40, 1), (1, 1, 1))
