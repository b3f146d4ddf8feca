"""An Array as a number and as text, and Arrays made after a model."""

import operator
import pickle

import numpy as np
import pytest

import hetero
from hetero.conformance._tests.support import late_add
from hetero.conformance._tests.test_dlpack import Tensor


def test_one_element_is_a_python_value_once_written(queue):
    cell = queue.zeros((1, 1), "i4")
    late_add(queue, cell, cell, 7, count=1)
    assert (cell.item(), int(cell), float(cell), complex(cell), f"{cell:03d}") == (7,) * 4 + (
        "007",
    )
    assert type(cell.item()) is int
    assert queue.to_device(np.complex64([1, 2j]))[1].item() == 2j


@pytest.mark.parametrize("shape", [(0,), (2,)])
@pytest.mark.parametrize("convert", [hetero.Array.item, int, float])
def test_other_sizes_have_no_single_value(queue, shape, convert):
    with pytest.raises(hetero.InvalidValueError, match="no single value") as refusal:
        convert(queue.zeros(shape, "f4"))
    assert isinstance(pickle.loads(pickle.dumps(refusal.value)), TypeError)


@pytest.mark.parametrize("compare", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparing_values_is_refused(queue, compare):
    compare, flags = getattr(operator, compare), queue.zeros(2, "i4")
    for other in (0, 0.0, False, np.int32(0), np.True_, [0], (0,), b"a", flags[1]):
        with pytest.raises(hetero.InvalidValueError, match=r"item\(\)"):
            compare(flags[0], other)
    with pytest.raises(hetero.InvalidValueError, match=r"item\(\)"):
        compare(0, flags)


def test_a_complex_number_is_no_float(queue):
    with pytest.raises(hetero.InvalidValueError, match=r"complex64 has no float.*item\(\)"):
        float(queue.full(1, 1j, "c8"))


def test_arrays_are_still_keys_and_members(queue):
    one, other = queue.zeros(2, "i4"), queue.zeros(2, "i4")
    assert {one: 1, other: 2}[other] == 2
    assert [None, "text", one, other].index(other) == 3
    assert one != other


@pytest.mark.parametrize("edgeitems", [1, 3])
@pytest.mark.parametrize(
    "shape", [(), (0, 3), (5,), (1001,), (7, 200), (2, 600), (400, 3), (6, 7, 40), (11, 2, 50)]
)
def test_it_prints_as_numpy_does(queue, shape, edgeitems):
    host = np.random.default_rng(0).normal(0, 50, shape).astype("f4")
    with np.printoptions(edgeitems=edgeitems):
        assert f"{queue.to_device(host)}" == str(host)


def test_printing_reads_only_what_it_shows_and_repr_nothing(queue):
    array = queue.full(40, 1, "i4")
    large = queue.zeros((100, 100), "i4")
    with queue.capture():  # where a read of what is written would raise
        queue.fill(large[3:-3], 1)
        queue.fill(large[0, 3:-3], 1)
        queue.fill(array, 2)
        assert str(large) == str(np.zeros((100, 100), "i4"))
        assert repr(array).startswith("<Array int32[40]")


def test_arrays_like_another(queue):
    host = np.ones((3, 2), ">i2")
    for model in (
        host,
        host.T.copy().T,
        queue.to_device(host),
        Tensor(host.astype("i2").T.copy().T),
    ):
        empty, zeros = queue.empty_like(model), queue.zeros_like(model, dtype="f4")
        assert (empty.shape, empty.dtype, empty.device) == ((3, 2), np.int16, queue.device)
        np.testing.assert_array_equal(zeros.numpy(), np.zeros((3, 2), "f4"), strict=True)
    assert queue.zeros_like([1.5, 2]).numpy().dtype == np.float64


def test_a_model_that_states_its_layout_is_not_read(queue):
    class Lazy:
        shape, dtype = (3, 2), np.dtype("i2")

        def __array__(self, *arguments, **options):
            raise AssertionError("it was computed")

    like = queue.empty_like(Lazy())
    assert (like.shape, like.dtype) == ((3, 2), np.int16)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1, 2], "f4"),
        (np.float64([1.5, -2.5]), "i4"),
        ([2**63 + 1, 1], "u8"),
        (3, "c8"),
        ([1, 2], ("f4", 2)),
        (np.int8([1, 2]), ("f4", 2)),
    ],
)
def test_to_device_converts_as_numpy_does(queue, data, dtype):
    expected = np.asarray(data, dtype)
    np.testing.assert_array_equal(queue.to_device(data, dtype=dtype).numpy(), expected, strict=True)


def test_to_device_converts_an_array_and_refuses_nonsense(queue):
    source = queue.to_device(np.int32([1, 2]))
    assert queue.to_device(source, dtype="f4").numpy().tobytes() == np.float32([1, 2]).tobytes()
    for data, dtype in [(["a"], "f4"), ([2**80], "i4"), ([1], object), ([1j], "f4"), (1j, "f4")]:
        with pytest.raises(hetero.InvalidValueError):
            queue.to_device(data, dtype=dtype)


def test_no_room_on_the_host_is_heteros_error(run_python, device):
    script = """
        import pickle, resource, hetero
        array = hetero.Queue().zeros(400 << 20, "u1")
        array[0].item()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20), -1))
        for read in (hetero.Array.numpy, pickle.dumps):
            try:
                read(array)
            except hetero.OutOfMemoryError as error:
                print(error)
    """
    result = run_python(script, HETERO_DEVICE=device.id)
    assert result.stdout == "the host has no room for uint8[419430400]\n" * 2, result.stderr
