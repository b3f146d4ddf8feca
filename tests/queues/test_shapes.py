"""A copy between two shapes moves the elements in order, and says so where that may be a slip."""

import warnings

import numpy as np
import pytest

IMAGE = np.arange(6, dtype="f4").reshape(2, 3)


@pytest.mark.parametrize("dst_on_device", [True, False])
@pytest.mark.parametrize("source", ["contiguous", "transposed", "Array"])
def test_as_many_axes_of_other_lengths_warn(queue, dst_on_device, source):
    src = {"contiguous": IMAGE.T.copy(), "transposed": IMAGE.T, "Array": queue.to_device(IMAGE.T)}
    dst = queue.empty_like(IMAGE) if dst_on_device else np.empty_like(IMAGE)
    with pytest.warns(RuntimeWarning, match=r"\(2, 3\).*\(3, 2\).*reshape") as seen:
        queue.copy(dst, src[source])
    assert [warning.filename for warning in seen] == [__file__]
    assert queue.to_device(dst).numpy().ravel().tolist() == [0, 3, 1, 4, 2, 5]


def test_flattening_and_nbytes_are_quiet(queue):
    dst = queue.empty_like(IMAGE)
    with warnings.catch_warnings(action="error"):
        queue.copy(dst, IMAGE.T, nbytes=24)
        queue.copy(dst, IMAGE.ravel())
        queue.copy(dst.reshape(1, 2, 3), IMAGE)
    np.testing.assert_array_equal(dst.numpy(), IMAGE)
