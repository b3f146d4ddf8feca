"""Images as memory and as arguments: copies, order, lifetimes, graphs, and kinds of samplers."""

import copy
import gc
import pickle

import numpy as np
import pytest

import hetero

from .support import MAX_STEPS, assert_equal, needs, needs_image, siblings, steps_per_second

SAMPLERS = hetero.Program("""
    constant sampler_t wrapping =
        CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
    const sampler_t bordered = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;

    float at(read_only image2d_t image, sampler_t how, float x) {
        return read_imagef(image, how, (float2)(x, 0.5f)).x;
    }

    kernel void samplers(read_only image2d_t image, sampler_t given, global float *out) {
        const sampler_t own = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        out[0] = at(image, wrapping, 1.375f);
        out[1] = at(image, bordered, 0);
        out[2] = at(image, own, 9);
        out[3] = at(image, given, 2);
    }
""")
PROGRAM = hetero.Program("""
    // One work-item, which touches the images only after a delay that no compiler can foresee.
    kernel void late_add(write_only image1d_t dst, read_only image1d_t src, int amount,
                         uint steps) {
        uint x = 1;
        for (uint i = 0; i < steps; i++) {
            x ^= x << 13;
            x ^= x >> 17;
            x ^= x << 5;
        }
        for (int i = x == 0; i < get_image_width(src); i++)
            write_imagei(dst, i, read_imagei(src, i) + amount);
    }

    kernel void transposed(write_only image2d_t dst, read_only image2d_t src) {
        local float4 tile[4][4];
        int x = get_local_id(0), y = get_local_id(1);
        int2 corner = (int2)(get_group_id(0), get_group_id(1)) * 4;
        tile[y][x] = read_imagef(src, corner + (int2)(x, y));
        barrier(CLK_LOCAL_MEM_FENCE);
        write_imagef(dst, corner.yx + (int2)(x, y), tile[x][y]);
    }
""")
WITHOUT_IMAGES = hetero.Program("""
    constant sampler_t how = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    float fetch(global float *data, sampler_t ignored, int i) { return data[i]; }
    kernel void ignores(global float *out) { out[0] = fetch(out, how, 1) + 3; }
    kernel void looks(read_only image2d_t picture) {}
""")


def late_add(queue, dst, src, amount, seconds=0.05):
    steps = min(int(steps_per_second(queue.device.root) * seconds), MAX_STEPS)
    queue.launch(PROGRAM.kernel("late_add"), dst, src, amount, steps, size=1)


def counting(queue):
    needs(queue.device, "image")
    return queue.to_image(np.arange(8, dtype="i4"))


def test_images_work_exactly_when_the_device_has_the_aspect(queue):
    if "image" in queue.device.aspects:
        assert WITHOUT_IMAGES.kernel("looks").max_group_size(queue.device) > 0
        assert queue.empty_image((2, 2), "f4").device is queue.device
    else:
        with pytest.raises(hetero.FeatureNotSupportedError, match="image"):
            queue.empty_image((2, 2), "f4")


def test_any_device_can_hand_a_sampler_to_a_helper_that_ignores_it(queue):
    out = queue.to_device(np.float32([0, 4]))
    queue.launch(WITHOUT_IMAGES.kernel("ignores"), out, size=1)
    assert_equal(out, [7, 4])


def test_samplers_are_constants_variables_and_arguments(queue):
    needs(queue.device, "image")
    image, out = queue.to_image(np.float32([[8, 16, 32, 64]])), queue.zeros(4, "f4")
    queue.launch(SAMPLERS.kernel("samplers"), image, hetero.Sampler(filter="linear"), out, size=1)
    assert_equal(out, [16, 4, 64, 24])


@pytest.mark.parametrize(
    ("shape", "dtype", "channels", "layered"),
    [
        ((1,), "u1", 1, False),
        ((3, 5, 2), "i2", 2, True),
        ((1, 5), "u2", 1, True),
        ((5, 1, 4), "f2", 4, False),
        ((2, 3, 5), "u4", 1, True),
        ((1, 1, 3, 2), "f4", 2, False),
        ((3, 301, 299, 4), "f4", 4, False),
    ],
    ids=str,
)
def test_an_image_is_copied_to_and_from_all_that_an_array_is(
    queue, shape, dtype, channels, layered
):
    needs_image(queue, shape, dtype, channels=channels, layered=layered)
    data = (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)
    settings = {"channels": channels, "layered": layered}
    first = queue.to_image(data, **settings)
    assert (first.shape, first.dtype, first.channels) == (shape, data.dtype, channels)
    second = queue.empty_image(shape, dtype, **settings)
    queue.copy(second, first)
    padded = queue.zeros((*shape, 2), dtype)
    queue.copy(padded[..., 1], second)
    third = queue.to_image(padded[..., 1], **settings)
    # An Array that does not start an allocation, as a driver would like it to.
    unaligned = queue.empty(data.size + 1, dtype)[1:].reshape(shape)
    queue.copy(unaligned, third)
    queue.copy(back := np.zeros_like(data), queue.to_image(unaligned, **settings))
    np.testing.assert_array_equal(back, data)
    assert_equal(padded[..., 0], 0)


def test_an_image_is_filled_with_a_number_or_a_colour(queue):
    needs(queue.device, "image")
    image = queue.empty_image((3, 5, 4), "u1", channels=4, normalized=True)
    queue.fill(image, 7)
    assert_equal(image, np.full((3, 5, 4), 7))
    queue.fill(image, (1, 2, 3, 255))
    assert_equal(image, np.tile([1, 2, 3, 255], (3, 5, 1)))


def test_images_are_shared_by_a_group_through_local_memory(queue):
    needs(queue.device, "image")
    data = np.arange(8 * 12 * 4, dtype="f4").reshape(8, 12, 4)
    turned = queue.empty_image((12, 8, 4), "f4", channels=4)
    source = queue.to_image(data, channels=4)
    queue.launch(PROGRAM.kernel("transposed"), turned, source, size=(12, 8), group=(4, 4))
    assert_equal(turned, data.transpose(1, 0, 2))


def test_an_image_is_ordered_between_queues(queue, other):
    source, middle, result = counting(queue), counting(queue), counting(queue)
    late_add(queue, middle, source, 1)
    late_add(other, result, middle, 10, seconds=0)
    assert_equal(result, np.arange(8) + 11)

    late_add(queue, result, middle, 20)
    other.copy(middle, np.zeros(8, "i4"))
    assert_equal(result, np.arange(8) + 21)
    assert_equal(middle, 0)


def test_sibling_slices_share_an_image(root):
    left, right = map(hetero.Queue, siblings(root))
    first, second = counting(left), counting(right)
    late_add(left, second, first, 1)
    late_add(right, first, second, 1)
    left.copy(out := left.empty(8, "i4"), first)
    assert_equal(out, np.arange(8) + 2)


def test_a_dropped_image_lasts_until_its_work_has_run(queue):
    source, result = counting(queue), counting(queue)
    late_add(queue, result, source, 1)
    del source
    gc.collect()
    others = [queue.to_image(np.full(8, -1, "i4")) for _ in range(4)]
    assert_equal(result, np.arange(8) + 1)
    assert_equal(others[0], -1)


def test_a_graph_keeps_its_images_and_replays_their_copies(queue):
    first, second, array = counting(queue), counting(queue), queue.zeros(8, "i4")
    late_add(queue, second, first, 0, seconds=0)
    with queue.capture() as graph:
        queue.copy(first, array)
        late_add(queue, second, first, 2, seconds=0)
        queue.copy(first, second)
        queue.copy(array, first)
    del first, second
    gc.collect()
    queue.wait()
    others = [queue.to_image(np.full(8, -1, "i4")) for _ in range(4)]
    for _ in range(3):
        queue.replay(graph)
    assert_equal(array, 6)
    assert_equal(others[0], -1)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, lambda x: pickle.loads(pickle.dumps(x))], ids=["copy", "pickle"]
)
def test_an_image_is_duplicated_with_its_format(queue, duplicate):
    needs_image(queue, (3, 4, 2), "u2", channels=2, normalized=True, layered=True)
    data = np.arange(24, dtype="u2").reshape(3, 4, 2)
    image = queue.to_image(data, channels=2, normalized=True, layered=True)
    twin = duplicate(image)
    queue.fill(image, 0)
    assert (twin.channels, twin.normalized, twin.layered) == (2, True, True)
    assert twin.device is queue.device
    assert_equal(twin, data)
