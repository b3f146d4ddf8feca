"""docs/examples/straighten.py, run as a user would run it."""

import numpy as np
import pytest
from PIL import Image

WHOLE = ("0,0", "12,0", "12,8", "0,8")
NOISE = np.random.default_rng(0).integers(0, 256, (8, 12, 3), "u1")


@pytest.fixture
def straighten(example, tmp_path):
    """Returns the saved picture, or else the message that it left with."""

    def run(*arguments):
        status, output = example("straighten.py", *arguments)
        if status:
            return f"{status} {output}"
        with Image.open(next(tmp_path.glob("straight.*"))) as picture:
            return np.asarray(picture)

    return run


def test_the_made_up_photo_gets_a_round_circle_back(straighten, device):
    page = straighten("--device", device.id, "--size", 480, 360).astype(int)
    y, x = np.nonzero((page[..., 0] > 180) & (page[..., 1] < 60))
    radii = np.hypot(x - 240, y - 180)
    assert 106 < radii.min() < radii.max() < 122
    assert len(radii) > 7000


def test_a_perspective_matches_pillows(straighten, device):
    y, x = np.mgrid[:200, :300]
    photo = Image.fromarray((127 + 120 * np.sin(x / 17) * np.cos(y / 13)).astype("u1"))
    photo.save("photo.png")
    # (u, v) goes to (40 + u, 20 + v) / (1 + u / 400), and so do the corners of 200 x 150.
    corners = ("40,20", f"160,{20 / 1.5}", f"160,{170 / 1.5}", "40,170")
    page = straighten("photo.png", *corners, "--size", 200, 150, "--device", device.id)
    warp = (
        Image.Transform.PERSPECTIVE,
        (1, 0, 40, 0, 1, 20, 1 / 400, 0),
        Image.Resampling.BILINEAR,
    )
    np.testing.assert_allclose(page, np.asarray(photo.transform((200, 150), *warp), int), atol=1)


@pytest.mark.parametrize(
    ("pixels", "ending"),
    [
        (NOISE, "png"),
        (NOISE[..., 0], "png"),
        (NOISE[..., 0] * np.uint16(255), "png"),
        (NOISE[..., 0] * np.float32(-1e6), "tif"),
    ],
    ids=["colour", "grey", "16-bit", "float"],
)
def test_a_straight_photo_keeps_its_values(straighten, pixels, ending):
    Image.fromarray(pixels).save(f"photo.{ending}")
    page = straighten(f"photo.{ending}", *WHOLE, "--output", f"straight.{ending}")
    np.testing.assert_allclose(page, pixels, atol=np.abs(pixels).max() * 2e-5)


def test_a_cameras_orientation_is_followed(straighten):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(NOISE)).save("photo.png", exif=exif)
    np.testing.assert_array_equal(straighten("photo.png", *WHOLE), NOISE)


def test_shrinking_averages_and_hidden_colours_do_not_leak(straighten):
    pixels = np.tile(np.uint8([[0, 0, 255, 255], [255, 0, 0, 0]]), (8, 6, 1))
    Image.fromarray(pixels).save("photo.png")
    page = straighten("photo.png", *WHOLE, "--size", 3, 2)
    np.testing.assert_allclose(page, np.tile([0, 0, 255, 127.5], (2, 3, 1)), atol=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("photo.png",), "give four corners"),
        (("photo.png", *WHOLE[::-1]), "clockwise"),
        (("photo.png", "nan,0", *WHOLE[1:]), "clockwise"),
        (("photo.png", "0;0", *WHOLE[1:]), "0;0"),
        (("missing.png", *WHOLE), "missing.png"),
        ((__file__, *WHOLE), "cannot identify"),
        (("--size", 0, 5), "above zero"),
        (("--size", 10**7, 5), "past the limit"),
        (("--output", "straight.unknown"), "unknown"),
    ],
)
def test_bad_input_is_named(straighten, arguments, message):
    assert message in straighten(*arguments)
