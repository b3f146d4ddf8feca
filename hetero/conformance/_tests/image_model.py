"""What the OpenCL specification says that reading and writing an image give, in NumPy.

Texels have the axes (z, y, x, channel), without those that the image lacks. Coordinates are rows
of (x, y, z), in which an array's layer follows its last dimension.
"""

from itertools import product
from typing import NamedTuple

import numpy as np


class Format(NamedTuple):
    dtype: str
    normalized: bool = False

    def __str__(self):
        return ("n" if self.normalized else "") + self.dtype

    @property
    def suffix(self):
        """That of the functions which read and write it."""
        return (
            "f" if self.normalized or self.dtype[0] == "f" else {"i": "i", "u": "ui"}[self.dtype[0]]
        )

    @property
    def colour_dtype(self):
        return {"f": "f4", "i": "i4", "ui": "u4"}[self.suffix]


FORMATS = [
    *(Format(dtype) for dtype in ("f4", "f2", "i1", "i2", "i4", "u1", "u2", "u4")),
    *(Format(dtype, True) for dtype in ("i1", "i2", "u1", "u2")),
]


def random_texels(rng, shape, format):
    """Floats from -1 to 1, or integers of the whole range with both its ends."""
    if format.dtype[0] == "f":
        return rng.uniform(-1, 1, shape).astype(format.dtype)
    limits = np.iinfo(format.dtype)
    texels = rng.integers(limits.min, limits.max, shape, format.dtype, endpoint=True)
    texels.flat[:2] = limits.min, limits.max
    return texels


def colours(texels, format):
    """All four components of each texel."""
    values = texels.astype("f8")
    if format.normalized:
        values = np.maximum(values / np.iinfo(format.dtype).max, -1)
    full = np.zeros((*texels.shape[:-1], 4))
    full[..., 3] = 1
    full[..., : texels.shape[-1]] = values
    return full


def stored(colours, format, channels):
    """The texels that writing these colours leaves."""
    values = colours[..., :channels]
    if format.dtype[0] == "f":
        with np.errstate(over="ignore"):
            return values.astype(format.dtype)
    limits = np.iinfo(format.dtype)
    if format.normalized:
        values = np.rint(np.nan_to_num(values * np.float32(limits.max)))
    return np.clip(values.astype("f8"), limits.min, limits.max).astype(format.dtype)


def read(texels, format, layered, sampler, coordinates):
    full = colours(texels, format)
    extents = texels.shape[-2::-1]
    border = [0, 0, 0, texels.shape[-1] < 4]
    axes = [
        _neighbours(coordinates[:, axis].astype("f8"), extent, sampler)
        for axis, extent in enumerate(extents[: len(extents) - layered])
    ]
    if layered:
        layer = np.clip(np.rint(coordinates[:, len(axes)].astype("f8")), 0, extents[-1] - 1)
        axes.append([(layer.astype(int), 1.0)])
    result = np.zeros((len(coordinates), 4))
    for corner in product(*axes):
        indices, weights = zip(*corner, strict=True)
        is_outside = np.any([(i < 0) | (i >= n) for i, n in zip(indices, extents, strict=True)], 0)
        inside = tuple(np.clip(i, 0, n - 1) for i, n in zip(indices, extents, strict=True))
        colour = np.where(is_outside[:, None], border, full[inside[::-1]])
        result += np.prod(np.broadcast_arrays(*weights, is_outside * 0 + 1), 0)[:, None] * colour
    return result


def _neighbours(s, extent, sampler):
    """The indices and weights along one axis. An index outside the image is the border."""
    if sampler.addressing == "repeat":
        s = s - np.floor(s)
    elif sampler.addressing == "mirrored_repeat":
        s = np.abs(s - 2 * np.rint(s / 2))
    u = s * extent if sampler.normalized_coords else s
    if sampler.filter == "nearest":
        found = [(np.floor(u), 1.0)]
    else:
        below = np.floor(u - 0.5)
        found = [(below, 1 - (u - 0.5 - below)), (below + 1, u - 0.5 - below)]
    if sampler.addressing == "repeat":
        return [((index % extent).astype(int), weight) for index, weight in found]
    reach = (-1, extent) if sampler.addressing == "clamp" else (0, extent - 1)
    return [(np.clip(index, *reach).astype(int), weight) for index, weight in found]
