"""Picks the warnings about a user's own lines out of NVRTC's log."""

import re
from collections.abc import Sequence

from hetero_cuda import _toolkit

# A first line that names the place, and the indented or empty lines after it.
_WARNING = re.compile(r"^(\S.*?)\(\d+\): warning\b.*(?:\n(?:[ \t].*|$))*", re.MULTILINE)


def own_warnings(log: str, added_files: Sequence[str]) -> tuple[str, ...]:
    """`added_files` are the names under which hetero has added text to the program."""
    own = (
        found[0].rstrip()
        for found in _WARNING.finditer(log)
        if not any(name in found[0] for name in added_files)
        and not found[1].startswith(("__nv_", *_toolkit.include_dirs()))
    )
    return tuple(dict.fromkeys(own))
