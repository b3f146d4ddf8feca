"""Straightens a page, a sign or a painting that was photographed from the side.

Give its four corners in the picture, and it is saved as if it had been seen from the front.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import hetero

PROGRAM = hetero.Program("""
    kernel void straighten(write_only image2d_t page, read_only image2d_t photo, sampler_t how,
                           float4 to_x, float4 to_y, float4 to_w, int samples) {
        int2 pixel = (int2)(get_global_id(0), get_global_id(1));
        float2 size = convert_float2(get_image_dim(page));
        float4 sum = 0;
        // Where the photo has more pixels than the page, one sample each would miss thin lines.
        for (int row = 0; row < samples; row++) {
            for (int column = 0; column < samples; column++) {
                float2 within = ((float2)(column, row) + 0.5f) / samples;
                float4 place = (float4)((convert_float2(pixel) + within) / size, 1, 0);
                float2 source = (float2)(dot(to_x, place), dot(to_y, place)) / dot(to_w, place);
                sum += read_imagef(photo, how, source);
            }
        }
        write_imagef(page, pixel, sum / (samples * samples));
    }""")
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
MOST_SAMPLES = 16
DEMO_CORNERS = [(250, 90), (700, 190), (640, 560), (90, 430)]


def straighten(queue: hetero.Queue, pixels: np.ndarray, corners: np.ndarray, size) -> np.ndarray:
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    format = {"channels": channels, "normalized": pixels.dtype.kind == "u"}
    photo = queue.to_image(pixels, **format)
    page = queue.empty_image((size[1], size[0], *pixels.shape[2:]), pixels.dtype, **format)
    rows = np.pad(perspective(SQUARE, corners), ((0, 0), (0, 1)))
    samples = min(max(round((edge_lengths(corners) / np.tile(size, 2)).max()), 1), MOST_SAMPLES)
    how = hetero.Sampler(addressing="clamp_to_edge", filter="linear")
    queue.launch(PROGRAM.kernel("straighten"), page, photo, how, *rows, samples, size=size)
    return page.numpy()


def perspective(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The 3 x 3 matrix that takes four points to four others."""
    equations = []
    for (u, v), (x, y) in zip(start, end, strict=True):
        equations += [[u, v, 1, 0, 0, 0, -u * x, -v * x], [0, 0, 0, u, v, 1, -u * y, -v * y]]
    return np.append(np.linalg.solve(equations, np.ravel(end)), 1).reshape(3, 3)


def edge_lengths(corners: np.ndarray) -> np.ndarray:
    """Top, right, bottom and left."""
    return np.hypot(*(np.roll(corners, -1, 0) - corners).T)


def is_convex_and_clockwise(corners: np.ndarray) -> bool:
    x, y = (np.roll(corners, -1, 0) - corners).T
    return bool((x * np.roll(y, -1) - y * np.roll(x, -1) > 0).all())


def demo_photo() -> Image.Image:
    page = Image.new("RGB", (480, 360), "ivory")
    draw = ImageDraw.Draw(page)
    for index in range(12):
        draw.line((index * 40, 0, index * 40, 360), "lightblue", 2)
        draw.line((0, index * 40, 480, index * 40), "lightblue", 2)
    draw.ellipse((120, 60, 360, 300), outline="crimson", width=12)
    back = perspective(np.array(DEMO_CORNERS), SQUARE * page.size).ravel()[:8]
    warp = (Image.Transform.PERSPECTIVE, tuple(back), Image.Resampling.BICUBIC)
    return page.transform((800, 600), *warp, fillcolor="saddlebrown")


def as_pixels(photo: Image.Image) -> np.ndarray:
    """One channel or four. Colours are weighted by opacity, so that hidden ones do not leak."""
    if photo.mode in ("L", "F") or photo.mode.startswith("I;16"):
        return np.asarray(photo)
    if photo.mode == "I":
        return np.asarray(photo, "f4")
    return np.asarray(photo.convert("RGBA").convert("RGBa"))


def as_picture(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 2:
        return Image.fromarray(pixels)
    picture = Image.frombytes("RGBa", pixels.shape[1::-1], pixels.tobytes()).convert("RGBA")
    return picture.convert("RGB") if pixels[..., 3].min() == 255 else picture


def point(text: str) -> tuple[float, float]:
    x, y = map(float, text.split(","))
    return x, y


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="straighten", description=__doc__)
    add = parser.add_argument
    add("photo", nargs="?", type=Path, help="a picture that Pillow reads (default: a made-up one)")
    add("corners", nargs="*", type=point, metavar="X,Y", help="four, clockwise from the top left")
    add(
        "--size", type=int, nargs=2, metavar=("W", "H"), help="in pixels (default: as in the photo)"
    )
    add("--device", help="a selector such as cuda or host (default: the best)")
    add("--output", type=Path, default=Path("straight.png"), help="default: straight.png")
    options = parser.parse_args()
    if options.photo and len(options.corners) != 4:
        parser.error("give four corners, as in: photo.jpg 250,90 700,190 640,560 90,430")
    options.corners = np.array(options.corners or DEMO_CORNERS)
    if not np.isfinite(options.corners).all() or not is_convex_and_clockwise(options.corners):
        parser.error("the corners must go clockwise around a shape with no dent")
    if options.size and min(options.size) < 1:
        parser.error("--size takes a width and a height above zero")
    return options


def main() -> None:
    options = parse_arguments()
    # A camera stores which way is up beside the pixels, and the corners are as a viewer shows them.
    photo = ImageOps.exif_transpose(Image.open(options.photo)) if options.photo else demo_photo()
    natural = np.ceil(edge_lengths(options.corners).reshape(2, 2).max(axis=0))
    width, height = map(int, options.size or natural)
    queue = hetero.Queue(options.device)
    page = straighten(queue, as_pixels(photo), options.corners, (width, height))
    as_picture(page).save(options.output)
    print(f"saved {options.output}: {width} x {height} pixels, made on {queue.device.name}")


if __name__ == "__main__":
    try:
        main()
    except (hetero.HeteroError, Image.DecompressionBombError, OSError, ValueError) as error:
        sys.exit(f"straighten: {error}")
