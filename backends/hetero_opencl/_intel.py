"""Intel's CPU driver as pip installs it. Its own .icd file names a folder that does not exist."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

_LIBRARY = "libintelocl.so"
_ADDED, _LISTED = "OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"


@contextmanager
def shown_to_the_loader() -> Iterator[None]:
    """For the process's first query of platforms. A user who has chosen drivers keeps those."""
    library = None if os.environ.get(_ADDED) or os.environ.get(_LISTED) else _installed()
    if library:
        os.environ[_ADDED] = library
    try:
        yield
    finally:
        if library:
            del os.environ[_ADDED]


def _installed() -> str | None:
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return None
    return next((os.path.abspath(str(f.locate())) for f in files if f.name == _LIBRARY), None)
