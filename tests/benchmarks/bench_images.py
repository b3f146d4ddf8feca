"""Kernels that sample images, beside the same source on an OpenCL driver, through PyOpenCL."""

from typing import NamedTuple

import numpy as np
import pyopencl as cl
from harness import Row, devices, interleave

import hetero

SOURCE = """
constant sampler_t bordered = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;

kernel void back_project(read_only image2d_t sinogram, global const float2 *directions,
                         global float *out) {
    int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
    float2 place = (float2)(x, y) - n / 2.0f;
    float middle = get_image_width(sinogram) / 2.0f, sum = 0;
    for (int angle = 0; angle < get_image_height(sinogram); angle++) {
        float along = place.x * directions[angle].x + place.y * directions[angle].y + middle;
        sum += read_imagef(sinogram, bordered, (float2)(along, angle + 0.5f)).x;
    }
    out[y * n + x] = sum / get_image_height(sinogram);
}

kernel void resample(read_only image3d_t volume, global const float4 *rows, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), n = get_global_size(0);
    float4 from = (x - n / 2.0f) * rows[0] + (y - n / 2.0f) * rows[1] + (z - n / 2.0f) * rows[2];
    out[(z * n + y) * n + x] = read_imagef(volume, bordered, from + n / 2.0f).x;
}

kernel void turn(read_only image2d_t picture, global const float4 *rows, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
    float2 from = (x - n / 2.0f) * rows[0].xy + (y - n / 2.0f) * rows[1].xy + n / 2.0f;
    float4 colour = read_imagef(picture, bordered, from);
    out[y * n + x] = (0.3f * colour.x + 0.6f * colour.y + 0.1f * colour.z) * colour.w;
}

kernel void erode(read_only image2d_t plane, global const float4 *unused, global float *out) {
    const sampler_t to_edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int x = get_global_id(0), y = get_global_id(1);
    float least = INFINITY;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            least = fmin(least, read_imagef(plane, to_edge, (int2)(x + dx, y + dy)).x);
    out[y * get_global_size(0) + x] = least;
}
"""
PROGRAM = hetero.Program(SOURCE)
# The start of the peer's platform name, and the target.
PEERS = {"cuda": ("NVIDIA", 1.15), "host": ("Portable", 1.0)}


class Case(NamedTuple):
    title: str
    kernel: str
    texels: np.ndarray
    table: np.ndarray
    size: tuple[int, ...]
    group: tuple[int, ...]
    has_target: bool = True


def cases(is_gpu):
    rng = np.random.default_rng(0)
    n, side, wide = (2048, 512, 8192) if is_gpu else (256, 128, 1024)
    angles = np.linspace(0, np.pi, n // 2, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], 1).astype("f4")
    rows = np.float32([[0.86, 0.48, 0.17, 0], [-0.5, 0.84, 0.2, 0], [-0.05, -0.26, 0.96, 0]])
    sinogram, volume = rng.random((n // 2, n), "f4"), rng.random((side,) * 3, "f4")
    picture = rng.integers(0, 256, (wide, wide, 4), "u1")
    title = f"bilinear back-projection, {n // 2} angles to {n}^2"
    yield Case(title, "back_project", sinogram, directions, (n, n), (16, 16))
    yield Case(f"trilinear resampling, {side}^3", "resample", volume, rows, (side,) * 3, (16, 4, 4))
    yield Case(
        f"least of 3 x 3 texels, {wide}^2",
        "erode",
        rng.random((wide, wide), "f4"),
        rows,
        (wide, wide),
        (16, 16),
        has_target=False,
    )
    title = f"turn an 8-bit RGBA picture, {wide}^2"
    yield Case(title, "turn", picture, rows, (wide, wide), (16, 16), has_target=False)


def with_hetero(device, case, repeats):
    queue, is_colour = hetero.Queue(device), case.texels.dtype == "u1"
    image = queue.to_image(case.texels, channels=4 if is_colour else 1, normalized=is_colour)
    table, out = queue.to_device(case.table), queue.empty(case.size, "f4")
    kernel = PROGRAM.kernel(case.kernel)

    def work():
        for _ in range(repeats):
            queue.launch(kernel, image, table, out, size=case.size, group=case.group)
        queue.wait()

    return work, out.numpy


def with_pyopencl(platform, case, repeats):
    context, is_colour = cl.Context(platform.get_devices()[:1]), case.texels.dtype == "u1"
    queue, given = cl.CommandQueue(context), cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    format = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    if is_colour:
        format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
    shape = case.texels.shape[: len(case.size)][::-1]
    image = cl.create_image(context, given, format, shape, hostbuf=case.texels)
    table, result = cl.Buffer(context, given, hostbuf=case.table), np.empty(case.size, "f4")
    out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, result.nbytes)
    kernel = cl.Kernel(cl.Program(context, SOURCE).build(), case.kernel)

    def work():
        for _ in range(repeats):
            kernel(queue, case.size, case.group, image, table, out)
        queue.finish()

    def read():
        cl.enqueue_copy(queue, result, out)
        return result

    return work, read


def run():
    for backend, (start, target) in PEERS.items():
        ours = devices(backend)[:1]
        platform = next((each for each in cl.get_platforms() if each.name.startswith(start)), None)
        if not ours or not platform:
            print(f"  (not measured: {backend} beside the OpenCL platform {start}...)", flush=True)
            continue
        ours += [each for each in devices("opencl") if each.platform.name == platform.name][:1]
        is_gpu = ours[0].type == "gpu"
        repeats, peer = (5, "NVIDIA's OpenCL") if is_gpu else (1, "PoCL's own images")
        for case in cases(is_gpu):
            sides = {device.id: with_hetero(device, case, repeats) for device in ours}
            sides[peer] = with_pyopencl(platform, case, repeats)
            times = interleave(
                {name: side[0] for name, side in sides.items()}, rounds=9, per=repeats
            )
            for device in ours:
                np.testing.assert_allclose(sides[device.id][1](), sides[peer][1](), atol=0.02)
                at_most = target if case.has_target and device.backend == backend else None
                yield Row(case.title, device.id, times[device.id], peer, times[peer], at_most)
