# cython: cdivision=True
"""The block for a kernel that cannot tell how it is grouped. Each new size pays for this."""


def choose_threads(width: int, height: int, depth: int, limit: int) -> tuple[int, int, int]:
    """Powers of two that pad little. Rows of a warp or more keep neighbours in y in one block."""
    x = _grown(1, min(width, 64), limit)
    y = _grown(1, min(height, 4), limit // x)
    x = _grown(x, width, limit // y)
    y = _grown(y, height, limit // x)
    return x, y, _grown(1, min(depth, 64), limit // (x * y))


def _grown(threads: int, items: int, limit: int) -> int:
    while threads < items and 2 * threads <= limit:
        threads *= 2
    return threads
