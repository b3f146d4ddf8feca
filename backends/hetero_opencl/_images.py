"""The driver's images and samplers."""

import pyopencl as cl


def largest_sizes(device: cl.Device) -> dict[str, tuple[int, int, int]]:
    width, height = device.image2d_max_width, device.image2d_max_height
    layers = device.image_max_array_size
    return {
        "image1d_t": (width, 1, 1),
        "image1d_array_t": (width, layers, 1),
        "image2d_t": (width, height, 1),
        "image2d_array_t": (width, height, layers),
        "image3d_t": (
            device.image3d_max_width,
            device.image3d_max_height,
            device.image3d_max_depth,
        ),
    }
