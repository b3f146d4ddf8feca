"""Reductions of arrays, of expressions and of segments."""

from hetero._algorithms.reduce.segmented import segmented_reduce
from hetero._algorithms.reduce.whole import reduce, transform_reduce

__all__ = ["reduce", "segmented_reduce", "transform_reduce"]
