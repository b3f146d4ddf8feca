"""DLPack's C exchange table. Only the compiled exchange.pyx reads it: ctypes would gain nothing."""

from typing import Protocol

from hetero._interop.offer import Offer


class Table(Protocol):
    def read(self, obj: object) -> Offer | None:
        """A contiguous CUDA tensor, with its library's current stream and nothing to keep."""


def table_of(tensor_type: type) -> Table | None:
    return None
