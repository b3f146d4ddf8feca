"""Warnings that point at the user's own line."""

import sys
import warnings
from types import FrameType


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """The depth is found, not given, because compiled code has no frames to count."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("hetero._"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
