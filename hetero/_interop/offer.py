"""What another library offers of one of its arrays, however that was read."""

from typing import Any

import numpy as np


class Offer:
    """Memory that lives as long as `keep`."""

    address: int
    nbytes: int
    shape: tuple[int, ...]
    dtype: np.dtype
    keep: object
    read_only: bool
    strides: tuple[int, ...] | None
    """In bytes; None means C order."""
    stream: int | None
    """The stream that the consumer still has to wait for."""
    device_id: int | None
    """Its CUDA device, if a quick reader made the offer."""


def new_offer(address: int, nbytes: int, shape: tuple[int, ...], dtype: Any, keep: Any) -> Offer:
    """Quicker than a constructor, since compiled code calls it with C's integers."""
    offer = Offer.__new__(Offer)
    offer.address = address
    offer.nbytes = nbytes
    offer.shape = shape
    offer.dtype = dtype
    offer.keep = keep
    offer.read_only = False
    offer.strides = offer.stream = offer.device_id = None
    return offer
