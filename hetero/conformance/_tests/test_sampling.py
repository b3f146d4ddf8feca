"""What kernels read from images and write to them, against the specification's formulas."""

import functools
from itertools import product

import numpy as np
import pytest

import hetero

from . import image_model as model
from .image_model import FORMATS, Format
from .support import needs, needs_image

# The shape without channels, and the components that a coordinate has.
TYPES = {
    "image1d_t": ((13,), ".x"),
    "image1d_array_t": ((3, 13), ".xy"),
    "image2d_t": ((6, 7), ".xy"),
    "image2d_array_t": ((3, 6, 7), ".xyzw"),
    "image3d_t": ((5, 6, 7), ".xyzw"),
}
SOURCE = """
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    #define PLACE at[get_global_id(0)] COMPONENTS
    #define COLOUR colours[get_global_id(0)]
    #define KERNELS(suffix, T) \\
    kernel void sample_##suffix(IMAGE image, sampler_t how, global float4 *at, \\
                                global T *colours) { \\
        COLOUR = read_image##suffix(image, how, PLACE); \\
    } \\
    kernel void fetch_##suffix(IMAGE image, sampler_t how, global int4 *at, global T *colours, \\
                               int has_sampler) { \\
        if (has_sampler) COLOUR = read_image##suffix(image, how, PLACE); \\
        else COLOUR = read_image##suffix(image, PLACE); \\
    } \\
    kernel void write_##suffix(write_only IMAGE image, global int4 *at, global T *colours) { \\
        write_image##suffix(image, PLACE, COLOUR); \\
    }
    KERNELS(f, float4)
    KERNELS(i, int4)
    KERNELS(ui, uint4)
"""
QUERIES = hetero.Program("""
    kernel void ask(image1d_t a, image1d_array_t b, write_only image2d_t c, image2d_array_t d,
                    image3d_t e, global int *out) {
        int answers[] = {
            get_image_width(a), get_image_channel_data_type(a) == CLK_UNORM_INT8,
            get_image_channel_order(a) == CLK_R,
            get_image_width(b), get_image_array_size(b), get_image_channel_order(b) == CLK_RG,
            get_image_width(c), get_image_height(c), get_image_dim(c).x, get_image_dim(c).y,
            get_image_channel_data_type(c) == CLK_HALF_FLOAT,
            get_image_channel_order(c) == CLK_RGBA,
            get_image_width(d), get_image_height(d), get_image_dim(d).x, get_image_dim(d).y,
            get_image_array_size(d), get_image_channel_data_type(d) == CLK_SIGNED_INT16,
            get_image_width(e), get_image_height(e), get_image_depth(e), get_image_dim(e).x,
            get_image_dim(e).y, get_image_dim(e).z, get_image_dim(e).w,
            get_image_channel_data_type(e) == CLK_FLOAT};
        for (int i = 0; i < sizeof answers / sizeof(int); i++) out[i] = answers[i];
    }""")
SAMPLERS = [
    hetero.Sampler(normalized_coords=normalized, addressing=addressing, filter=filter)
    for normalized, addressing, filter in product(
        (False, True),
        ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"),
        ("nearest", "linear"),
    )
    if normalized or "repeat" not in addressing
]
WEIGHT_ERROR = 2.0**-8  # what texture units commonly give. The specification sets no bound.


@functools.cache
def program(type_name):
    return hetero.Program(SOURCE, defines={"IMAGE": type_name, "COMPONENTS": TYPES[type_name][1]})


def to_image(queue, type_name, texels, format):
    channels = texels.shape[-1]
    settings = {"normalized": format.normalized, "layered": "array" in type_name}
    return queue.to_image(texels if channels > 1 else texels[..., 0], channels=channels, **settings)


def formats_of(queue, type_name):
    """Each (format, channels) that the device has. It may lack those that are optional."""
    for format, channels in product(FORMATS, (1, 2, 4)):
        try:
            to_image(
                queue, type_name, np.zeros((*TYPES[type_name][0], channels), format.dtype), format
            )
        except hetero.FeatureNotSupportedError:
            if channels == 4 and not (format.normalized and format.dtype[0] == "i"):
                raise
        else:
            yield format, channels


def every_place(shape, margin=0):
    """The integer coordinates of all texels, in C order."""
    indices = np.indices([extent + 2 * margin for extent in shape]).reshape(len(shape), -1)
    places = np.zeros((indices.shape[1], 4), "i4")
    places[:, : len(shape)] = indices[::-1].T - margin
    return places


def scattered_places(rng, shape, layered, sampler):
    """In and around the image. Normalised ones, being rounded, keep off texels' edges."""
    places = np.zeros((256, 4))
    for axis, extent in enumerate(shape[::-1]):
        is_layer = layered and axis == len(shape) - 1
        low, high = (
            (0.5, extent - 0.5) if sampler.addressing == "none" else (-2 * extent, 3 * extent)
        )
        texels = np.where(
            rng.random(256) < 0.5, rng.uniform(low, high, 256), rng.uniform(0.5, extent - 0.5, 256)
        )
        if sampler.addressing != "none":
            texels[:64] = rng.choice([0, extent], 64) + rng.uniform(-1, 1, 64)
        texels = np.floor(texels * 8) / 8
        is_scaled = sampler.normalized_coords and not is_layer
        places[:, axis] = (texels + 1 / 16) / extent if is_scaled else texels
    return places.astype("f4")


def colours_read(queue, type_name, kind, format, image, sampler, places, *rest):
    colours = queue.empty((len(places), 4), format.colour_dtype)
    kernel = program(type_name).kernel(f"{kind}_{format.suffix}")
    queue.launch(kernel, image, sampler, queue.to_device(places), colours, *rest, size=len(places))
    return colours.numpy()


def differs(found, expected, format, tolerance=0.0):
    tolerance += 2e-7 * format.normalized
    return not (np.abs(found - expected) <= tolerance).all()


@pytest.mark.parametrize("type_name", TYPES)
def test_every_sampler_reads_every_format_as_specified(root, type_name):
    needs(root, "image")
    queue, rng, wrong = hetero.Queue(root), np.random.default_rng(1), []
    shape, layered = TYPES[type_name][0], "array" in type_name
    for format, channels in formats_of(queue, type_name):
        texels = model.random_texels(rng, (*shape, channels), format)
        image = to_image(queue, type_name, texels, format)
        for sampler in SAMPLERS:
            is_linear = sampler.filter == "linear"
            if is_linear and format.suffix != "f":
                continue
            places = scattered_places(rng, shape, layered, sampler)
            found = colours_read(queue, type_name, "sample", format, image, sampler, places)
            expected = model.read(texels, format, layered, sampler, places)
            if differs(found, expected, format, is_linear * 2 * len(shape) * WEIGHT_ERROR):
                wrong.append(f"{channels} x {format}, {sampler}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("type_name", TYPES)
def test_integer_coordinates_read_texels_and_the_border(root, type_name):
    needs(root, "image")
    queue, rng, wrong = hetero.Queue(root), np.random.default_rng(2), []
    shape, layered = TYPES[type_name][0], "array" in type_name
    modes = (None, "none", "clamp_to_edge", "clamp")
    for (format, channels), mode in product(formats_of(queue, type_name), modes):
        texels = model.random_texels(rng, (*shape, channels), format)
        image = to_image(queue, type_name, texels, format)
        sampler = hetero.Sampler(addressing=mode or "none")
        places = every_place(shape, margin=0 if sampler.addressing == "none" else 2)
        found = colours_read(queue, type_name, "fetch", format, image, sampler, places, bool(mode))
        if differs(found, model.read(texels, format, layered, sampler, places), format):
            wrong.append(f"{channels} x {format}, addressing {mode}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("type_name", TYPES)
def test_a_write_rounds_and_saturates_for_every_format(root, type_name):
    needs(root, "image")
    queue, rng, wrong = hetero.Queue(root), np.random.default_rng(3), []
    shape = TYPES[type_name][0]
    places = every_place(shape)
    for format, channels in formats_of(queue, type_name):
        image = to_image(queue, type_name, np.zeros((*shape, channels), format.dtype), format)
        colours = model.random_texels(rng, (len(places), 4), Format(format.colour_dtype))
        if format.suffix == "f":
            colours *= 1.25
            colours[:3] = np.array([np.inf, -np.inf, 1])[:, None]
        else:
            colours >>= rng.integers(0, 32, colours.shape, colours.dtype)
        kernel = program(type_name).kernel(f"write_{format.suffix}")
        arguments = map(queue.to_device, (places, colours))
        queue.launch(kernel, image, *arguments, size=len(places))
        found, expected = (
            image.numpy().reshape(-1, channels),
            model.stored(colours, format, channels),
        )
        if format == Format("f2"):  # which may be rounded towards zero
            found, expected = found.view("i2"), expected.view("i2")
        # A normalised value may be off by 0.6 of a step, and so be rounded the other way.
        slack = int(format.normalized or format == Format("f2"))
        if not (np.isclose(found.astype("f8"), expected.astype("f8"), 0, slack)).all():
            wrong.append(f"{channels} x {format}")
    assert not wrong, "\n".join(wrong)


def test_a_kernel_can_ask_for_an_images_size_and_format(queue):
    needs_image(queue, (3, 8, 2), "f4", channels=2, layered=True)
    images = (
        queue.empty_image(9, "u1", normalized=True),
        queue.empty_image((3, 8, 2), "f4", channels=2, layered=True),
        queue.empty_image((5, 7, 4), "f2", channels=4),
        queue.empty_image((2, 4, 6), "i2", layered=True),
        queue.empty_image((3, 10, 11), "f4"),
    )
    expected = [9, 1, 1, 8, 3, 1, 7, 5, 7, 5, 1, 1, 6, 4, 6, 4, 2, 1, 11, 10, 3, 11, 10, 3, 0, 1]
    out = queue.zeros(len(expected), "i4")
    queue.launch(QUERIES.kernel("ask"), *images, out, size=1)
    assert out.numpy().tolist() == expected
