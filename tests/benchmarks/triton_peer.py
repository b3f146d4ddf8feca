"""The launch benchmarks' kernel in Triton."""

import triton
import triton.language as tl


@triton.jit
def axpy(z, x, y, a, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(z + i, a * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)
