"""Images in the language: later versions' features, precision, and what no driver defines."""

import numpy as np
import pytest

import hetero
from hetero._opencl_c import describe
from hetero.backend import OPENCL_C_MACROS, Source
from hetero.conformance._tests.image_model import FORMATS
from hetero.conformance._tests.test_sampling import formats_of

from .support import is_translated

ALONG = """
    kernel void along(read_only image1d_t ramp, sampler_t how, global float *at) {
        at[get_global_id(0)] = read_imagef(ramp, how, at[get_global_id(0)]).x;
    }"""
PAINT = """
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    kernel void paint(write_only image3d_t volume, int4 at) {
        write_imageui(volume, at, (uint4)(9));
    }"""
EDIT = """
    kernel void edit(read_write IMAGE picture) {
        int x = get_global_id(0), y = get_global_id(1);
        write_imagei(picture, AT, read_imagei(picture, AT) + 1);
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        write_imagei(picture, AT, read_imagei(picture, AT) * 2);
    }"""
HALVES = """
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void twice(write_only image1d_t dst, read_only image1d_t src) {
        write_imageh(dst, (int)get_global_id(0), read_imageh(src, (int)get_global_id(0)) * 2);
    }"""


def has_own_sampling(device):
    return is_translated(device) or device.platform.name.startswith("Portable")


def read_along(queue, texels, sampler, places):
    at = queue.to_device(np.float32(places))
    ramp = queue.to_image(np.float32(texels))
    queue.launch(hetero.Program(ALONG).kernel("along"), ramp, sampler, at, size=len(at))
    return at.numpy()


def test_a_linear_filter_is_as_precise_as_the_manual_says(queue):
    places = np.linspace(0.5, 1.5, 4001, dtype="f4")
    found = read_along(queue, [0, 1], hetero.Sampler(filter="linear"), places)
    error = np.abs(found - (places - 0.5)).max()
    assert 2**-10 < error <= 2**-9 if queue.device.type == "gpu" else error <= 2**-23


def test_the_nearest_texel_changes_exactly_at_its_edge(queue):
    edges = np.arange(1, 4096, dtype="f4")
    places = np.concatenate([edges, np.nextafter(edges, 0, dtype="f4")])
    found = read_along(queue, np.arange(4096), hetero.Sampler(), places)
    np.testing.assert_array_equal(found, np.floor(places))


@pytest.mark.parametrize("addressing", ["none", "clamp", "repeat", "mirrored_repeat"])
@pytest.mark.parametrize("filter", ["nearest", "linear"])
def test_wild_coordinates_read_nothing_outside_the_image(queue, addressing, filter):
    if not has_own_sampling(queue.device):
        pytest.skip("the specification leaves these to the driver")
    sampler = hetero.Sampler(normalized_coords=True, addressing=addressing, filter=filter)
    found = read_along(queue, [4, 4, 4], sampler, [np.nan, np.inf, -np.inf, 3e38, -1e10, -1e-30])
    assert (found <= 4).all()
    assert (found >= (0 if addressing == "clamp" else 4)).all()


@pytest.mark.unchecked
def test_a_write_outside_the_image_is_dropped(queue):
    if not has_own_sampling(queue.device):
        pytest.skip("the specification leaves this to the driver")
    volume, kernel = (
        queue.to_image(np.zeros((2, 2, 2), "u1")),
        hetero.Program(PAINT).kernel("paint"),
    )
    for at in [(2, 0, 0), (-1, 1, 0), (0, 2, 0), (0, 0, 2), (0, 0, -(2**31)), (1, 1, 1)]:
        queue.launch(kernel, volume, (*at, 77), size=1)
    assert volume.numpy().ravel().tolist() == [0] * 7 + [9]


@pytest.mark.parametrize(
    ("type_name", "at", "shape"),
    [("image2d_t", "(int2)(x, y)", (3, 5)), ("image2d_array_t", "(int4)(x, 0, y, 0)", (3, 1, 5))],
)
@pytest.mark.parametrize(
    ("dtype", "channels"), [("i1", 1), ("i2", 1), ("i2", 2), ("i2", 4), ("i4", 4)]
)
def test_a_kernel_reads_what_it_wrote(queue, type_name, at, shape, dtype, channels):
    if queue.device.platform.name.startswith("NVIDIA") and not is_translated(queue.device):
        pytest.skip("the driver has no read_write images")
    data = (np.arange(15 * channels, dtype=dtype) - 9).reshape(shape + (channels,) * (channels > 1))
    picture = queue.to_image(data, channels=channels, layered=len(shape) == 3)
    program = hetero.Program(EDIT, defines={"IMAGE": type_name, "AT": at}, options="-cl-std=CL3.0")
    queue.launch(program.kernel("edit"), picture, size=(5, 3))
    np.testing.assert_array_equal(picture.numpy(), (data + 1) * 2)


def test_colours_can_be_halves(queue):
    if "fp16" not in queue.device.aspects:
        pytest.skip("the device has no fp16")
    data = np.float16([[0.5, -3, 1000, 2**-10]] * 3)
    dst, src = (queue.to_image(data, channels=4) for _ in range(2))
    queue.launch(hetero.Program(HALVES).kernel("twice"), dst, src, size=3)
    np.testing.assert_array_equal(dst.numpy(), data * 2)


@pytest.mark.parametrize("type_name", ["image1d_buffer_t", "image2d_depth_t", "image2d_msaa_t"])
def test_another_kind_of_image_is_refused_alone(queue, type_name):
    source = f"kernel void fine(global int *out) {{ *out = 7; }}\nkernel void k({type_name} a) {{}}"
    program, out = hetero.Program(source), queue.zeros(1, "i4")
    with pytest.raises(hetero.BuildError, match=f"<source>:2: {type_name} is not supported"):
        queue.launch(program.kernel("k"), None, size=1)
    queue.launch(program.kernel("fine"), out, size=1)
    assert out.item() == 7


def test_a_device_without_images_refuses_only_kernels_that_take_one_or_a_sampler():
    source = f"{ALONG}\n{PAINT}\nkernel void given(sampler_t how) {{}} kernel void plain() {{}}"
    kernels = describe(Source(source), OPENCL_C_MACROS).kernels
    assert "<source>:2: image1d_t" in kernels["along"].refusal
    assert "<source>:7: image3d_t" in kernels["paint"].refusal
    assert "sampler_t" in kernels["given"].refusal
    assert kernels["plain"].refusal is None


def test_no_format_is_missing(queue):
    found = {(str(format), channels) for format, channels in formats_of(queue, "image2d_t")}
    missing = {(str(format), channels) for format in FORMATS for channels in (1, 2, 4)} - found
    assert not {each for each in missing if has_own_sampling(queue.device) or each[0][:2] != "ni"}


def test_a_sampler_can_be_written_in_the_call(queue, excuse):
    program = hetero.Program("""
        kernel void outside(image2d_t image, global float *out) {
            *out = read_imagef(image, CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST, (float2)(-1)).x;
        }""")
    out = queue.full(1, 5, "f4")
    queue.launch(program.kernel("outside"), queue.to_image(np.float32([[8]])), out, size=1)
    excuse({"border": out.item()} if out.item() else {})


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_a_source_can_choose_by_the_macro(queue, version):
    program = hetero.Program(
        """
        #ifdef __IMAGE_SUPPORT__
        kernel void first(image2d_t data, sampler_t how, global float *out) {
            *out = read_imagef(data, how, (int2)(0)).x;
        }
        #endif""",
        options=f"-cl-std=CL{version}",
    )
    out = queue.zeros(1, "f4")
    queue.launch(
        program.kernel("first"), queue.to_image(np.float32([[5]])), hetero.Sampler(), out, size=1
    )
    assert out.item() == 5
