"""Says which devices have a feature that a kernel needs and its own device lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from hetero._base.errors import BuildError
from hetero._devices.selector import get_devices
from hetero._opencl_c.features import lacked_aspect


def with_other_devices(log: str) -> str:
    """Listing the devices starts every driver, so only such a log leads to that."""
    aspect = lacked_aspect(log)
    if aspect is None:
        return log
    having = [device.id for device in get_devices() if aspect in device.aspects]
    return f"{log}\nThe devices here that have {aspect}: {', '.join(having) or 'none'}"


@contextmanager
def naming_other_devices() -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        if lacked_aspect(error.log):
            raise BuildError(error.args[0], with_other_devices(error.log)) from None
        raise
