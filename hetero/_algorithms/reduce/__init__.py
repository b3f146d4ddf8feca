"""Sums, minima and maxima of arrays and of their segments, in OpenCL C on the public API."""

from hetero._algorithms.reduce.segmented import segmented_reduce
from hetero._algorithms.reduce.whole import reduce

__all__ = ["reduce", "segmented_reduce"]
