"""What making an Image and passing one refuse, and how long its memory is held."""

import gc
import pickle

import numpy as np
import pytest

import hetero
from hetero._devices.device import reserve_of
from hetero._queues import packing

PROGRAM = hetero.Program("""
    float4 deep(image2d_t image, sampler_t how) { return read_imagef(image, how, (float2)(0)); }
    float4 shallow(sampler_t how, image2d_t image) { return deep(image, how); }
    kernel void floats(image2d_t picture, sampler_t how, global float4 *out) {
        *out = shallow(how, picture);
    }
    kernel void counts(image2d_t picture, sampler_t how, global uint4 *out) {
        *out = read_imageui(picture, how, (int2)(0));
    }
    kernel void paint(write_only image2d_t canvas) { write_imagei(canvas, (int2)(0), (int4)(1)); }
    kernel void either(image2d_t picture, global float *out) {
        if (get_image_channel_data_type(picture) == CLK_FLOAT)
            *out = read_imagef(picture, (int2)(0)).x;
        else *out = read_imagei(picture, (int2)(0)).x;
    }
""")
COPYING = hetero.Program("""
    kernel void decided(image2d_t picture, sampler_t given, global float *out) {
        sampler_t how = given;
        *out = sizeof(int) == 4 ? read_imagef(picture, how, (int2)(0)).x
                                : read_imageui(picture, how, (float2)(0)).x;
    }
""")


@pytest.fixture(autouse=True)
def needs_images(device):
    if "image" not in device.aspects:
        pytest.skip("the device has no images")


@pytest.mark.parametrize(
    ("shape", "dtype", "settings", "words"),
    [
        ((4, 4), "f8", {}, "cannot hold float64.*float32"),
        ((4, 4), "?", {}, "cannot hold bool"),
        ((4, 4), "i4", {"normalized": True}, "only 8- and 16-bit"),
        ((4, 4, 3), "u1", {"channels": 3}, "pad the data"),
        ((4, 4, 3), "u1", {"channels": 4}, "must end in 4"),
        ((4, 4), "u1", {"channels": "4"}, "channels must be an integer"),
        ((4,), "u1", {"channels": 4}, "1 to 3 axes"),
        ((4, 4, 4, 4), "u1", {}, "1 to 3 axes"),
        ((4, 0), "u1", {}, "none of them empty"),
        ((4,), "u1", {"layered": True}, "layers and 1 or 2"),
        ((4, 4), "u1", {"layered": "yes"}, "True or False"),
        ((2, 1 << 30), "u1", {}, r"past the limit of \(\d+, \d+\) for an image2d_t"),
    ],
)
def test_an_impossible_image_is_refused(queue, shape, dtype, settings, words):
    with pytest.raises(hetero.InvalidValueError, match=words):
        queue.empty_image(shape, dtype, **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"addressing": "wrap"}, "one of.*mirrored_repeat"),
        ({"filter": None}, "filter is one of"),
        ({"addressing": "repeat"}, "needs normalized_coords=True"),
        ({"normalized_coords": 1}, "True or False"),
    ],
)
def test_an_impossible_sampler_is_refused(device, settings, words):
    with pytest.raises(hetero.InvalidValueError, match=words):
        hetero.Sampler(**settings)


def test_a_sampler_is_a_value(device):
    sampler = hetero.Sampler(normalized_coords=True, addressing="repeat", filter="linear")
    assert pickle.loads(pickle.dumps(sampler)) == eval(repr(sampler), vars(hetero)) == sampler
    assert len({sampler, hetero.Sampler(), hetero.Sampler()}) == 2


def test_an_argument_that_does_not_fit_is_refused(queue):
    def image(dtype, shape=(2, 2), **settings):
        return queue.empty_image(shape, dtype, **settings)

    plain, elsewhere = hetero.Sampler(), hetero.Queue(queue.device).empty_image((2, 2), "f4")
    for name, arguments, words in [
        ("floats", (queue.zeros((2, 2), "f4"), plain, None), "'picture'.*to_image"),
        ("floats", (None, plain, None), "to_image"),
        ("floats", (image("f4", (2, 2, 2)), plain, None), "image3d_t, not an image2d_t"),
        ("floats", (image("f4", layered=True), plain, None), "image1d_array_t, not an image2d_t"),
        ("floats", (image("u1"), plain, None), "read_imagef.*read_imageui.*normalized=True"),
        ("floats", (elsewhere, plain, None), "another context"),
        ("floats", (image("f4"), 0x10, None), "hetero.Sampler"),
        ("floats", (image("f4"), plain, image("f4")), "no address"),
        ("counts", (image("i2"), plain, None), "int16 needs read_imagei"),
        ("counts", (image("u1", normalized=True), plain, None), "needs read_imagef"),
        ("counts", (image("u1"), hetero.Sampler(filter="linear"), None), "linear filter needs"),
        ("counts", (image("u1"), hetero.Sampler(normalized_coords=True), None), "integer coord"),
        ("paint", (image("f2"),), "write_imagei.*write_imagef"),
        ("paint", (hetero.ReadOnly(image("i4")),), "write_only"),
        ("either", (image("u4"), None), "read_imagef and read_imagei"),
    ]:
        with pytest.raises(hetero.ArgumentError, match=words):
            queue.launch(PROGRAM.kernel(name), *arguments, size=1)


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_a_kernel_may_choose_its_read_by_the_format(queue, dtype):
    out = queue.zeros(1, "f4")
    queue.launch(PROGRAM.kernel("either"), queue.to_image(np.full((1, 1), -3, dtype)), out, size=1)
    assert out.item() == -3


def test_only_the_reads_that_can_run_count(queue):
    if queue.device.backend == "opencl" and "NVIDIA" in queue.device.platform.name:
        pytest.skip("the driver ends the process on a variable that copies a sampler")
    for dtype, scaled, words in [("u2", False, "calls read_imagef"), ("f4", True, "integer coord")]:
        image, sampler = queue.empty_image((2, 2), dtype), hetero.Sampler(normalized_coords=scaled)
        with pytest.raises(hetero.ArgumentError, match=words):
            queue.launch(COPYING.kernel("decided"), image, sampler, None, size=1)


def test_a_copy_checks_an_image_as_it_does_an_array(queue):
    image = queue.to_image(np.ones((2, 3), "f4"))
    for other, words in [
        (np.ones((2, 3)), "not convert"),
        (np.ones(5, "f4"), "20"),
        (image, "overlap"),
    ]:
        with pytest.raises(hetero.InvalidValueError, match=words):
            queue.copy(image, other)
    with queue.capture(), pytest.raises(hetero.InvalidValueError, match="cannot be captured"):
        queue.copy(image, np.zeros((2, 3), "f4"))
    for action, words in [
        (lambda: np.asarray(image), "numpy"),
        (lambda: image == 1, "not compared"),
        (lambda: queue.fill(queue.empty_image(2, "u1", normalized=True), 1.0), "reads 255 as 1.0"),
    ]:
        with pytest.raises(hetero.InvalidValueError, match=words):
            action()
    assert image.numpy().tolist() == [[1] * 3] * 2


@pytest.mark.parametrize("layered", [False, True])
@pytest.mark.parametrize("shape", [(701, 500), (37, 100, 90)])
def test_a_large_image_travels_in_parts(queue, monkeypatch, shape, layered):
    monkeypatch.setattr(packing, "_MAX_PACKED_BYTES", 300_000)
    data = np.random.default_rng(0).random(shape, "f4")
    twin = queue.to_image(queue.to_image(data, layered=layered), layered=layered)
    np.testing.assert_array_equal(twin.numpy(), data)
    np.testing.assert_array_equal(queue.to_device(twin).numpy(), data)
    queue.fill(twin, 3)
    assert (twin.numpy() == 3).all()


def test_images_travel_between_all_devices(queue):
    data = np.arange(12, dtype="u2").reshape(3, 4)
    for other in map(hetero.Queue, hetero.get_devices()):
        far = other.to_image(queue.to_image(data))
        queue.copy(far, queue.to_device(far, "u2").reshape(12)[::1])
        np.testing.assert_array_equal(queue.to_image(far).numpy(), data)


def test_dropped_images_are_given_back(queue):
    store = reserve_of(queue.device)._images
    gc.collect()
    queue.context.trim()
    before, most = store.held_bytes, 0
    for _ in range(40):
        queue.fill(queue.empty_image((2048, 2048), "f4"), 1)
        most = max(most, store.held_bytes - before)
    assert 16 << 20 <= most <= (256 + 32) << 20
    queue.wait()
    queue.context.trim()
    assert store.held_bytes <= before


def test_an_image_past_the_devices_memory_is_refused_at_once(queue):
    with pytest.raises(hetero.OutOfMemoryError, match="cannot allocate"):
        queue.empty_image((2048, 16384, 16384, 4), "f4", channels=4, layered=True)
