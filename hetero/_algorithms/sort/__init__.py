"""Stable sorts."""

from hetero._algorithms.sort.sorting import argsort, sort

__all__ = ["argsort", "sort"]
