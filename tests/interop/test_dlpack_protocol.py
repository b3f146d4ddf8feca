"""The corners of DLPack, with NumPy's capsules edited to stand for other producers."""

import ctypes
import gc
import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as strategies

import hetero
from hetero._interop import dlpack
from hetero.conformance._tests.support import assert_equal, late_add
from hetero.conformance._tests.test_dlpack import Tensor

versioned = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs NumPy 2.1 for DLPack 1.0"
)
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


class Edited:
    """A producer from before DLPack 1.0, whose tensor has some fields replaced."""

    def __init__(self, array, device=(1, 0), **fields):
        self.array, self.device, self.fields = array, device, fields

    def __dlpack__(self, stream=None):
        capsule = self.array.__dlpack__()
        for name, value in self.fields.items():
            setattr(dlpack.open_capsule(capsule)[0], name, value)
        return capsule

    def __dlpack_device__(self):
        return self.device


def numbers(*values):
    return (ctypes.c_int64 * len(values))(*values)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (3,), (2, 1, 3)])
def test_every_dtype_goes_there_and_back(on_cpu, dtype, shape):
    host = np.ones(shape, dtype)
    back = np.from_dlpack(hetero.from_dlpack(Tensor(host), queue=on_cpu))
    np.testing.assert_array_equal(back, host, strict=True)
    assert np.shares_memory(back, host)


def test_a_byte_offset_and_null_strides(on_cpu):
    host = np.arange(8, dtype="i4")
    producer = Edited(host[:6].reshape(2, 3), byte_offset=8, strides=None)
    assert_equal(hetero.from_dlpack(producer, queue=on_cpu), [[2, 3, 4], [5, 6, 7]])


def test_an_axis_of_length_one_may_have_any_stride(on_cpu):
    producer = Edited(np.arange(3).reshape(1, 3, 1), strides=numbers(0, 1, -99))
    assert_equal(hetero.from_dlpack(producer, queue=on_cpu), [[[0], [1], [2]]])


def test_lanes_become_the_last_axis(on_cpu):
    producer = Edited(np.arange(8, dtype="f4"), lanes=4, shape=numbers(2), strides=numbers(1))
    assert_equal(hetero.from_dlpack(producer, queue=on_cpu), np.arange(8).reshape(2, 4))


def test_bfloat16_keeps_its_type_and_is_no_other_number(on_cpu):
    array = hetero.from_dlpack(Edited(np.arange(4, dtype="u2"), code=4), queue=on_cpu)
    kernel = hetero.Program("__kernel void k(__global ushort *x) { x[0] = 9; }").kernel("k")
    with pytest.raises(hetero.ArgumentError, match=r"bfloat16.*view"):
        on_cpu.launch(kernel, array, size=1)
    on_cpu.launch(kernel, array.view("u2"), size=1)
    assert_equal(array.view("u2"), [9, 1, 2, 3])
    capsule = array.__dlpack__()
    tensor = dlpack.open_capsule(capsule)[0]
    assert (tensor.code, tensor.bits, tensor.data) == (4, 16, array.ptr)


@pytest.mark.parametrize(
    ("producer", "message"),
    [
        (np.zeros((3, 4)).T, "transposed.*contiguous"),
        (np.zeros(8)[::2], "strided.*contiguous"),
        (Tensor(np.zeros(8)[::-1]), "strided.*contiguous"),
        (np.broadcast_to(np.zeros(4), (3, 4)), "broadcast.*contiguous"),
        (np.zeros(4, ">i4"), "byte order.*to_device"),
        (np.zeros(4, object), "plain data"),
        (np.ma.masked_equal([1, 2], 1), "mask"),
        (Edited(np.zeros(4, "u1"), code=17, bits=4), "no dtype"),
        (Edited(np.zeros(4), data=None), "no memory"),
        (Edited(np.zeros(4), shape=numbers(-4)), "extent"),
        (Edited(np.zeros(4), device=(10, 0)), "device type 10.*to the host.*to_device"),
        (Edited(np.zeros(4), device=(2, 0)), "CUDA memory in place.*to_device"),
        (Tensor(np.zeros(4, "M8[s]")), "library did not share it"),
        ([1, 2], "__dlpack__"),
        (np.ndarray, "__dlpack__"),
    ],
)
def test_what_cannot_be_used_in_place_is_refused(on_cpu, producer, message):
    with pytest.raises(hetero.InvalidValueError, match=message):
        hetero.from_dlpack(producer, queue=on_cpu)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(data=st.data(), shape=strategies.array_shapes(min_dims=0, min_side=0, max_side=4))
def test_exactly_the_contiguous_views_are_taken(data, shape):
    whole = np.arange(np.prod(shape), dtype="i4").reshape(shape)
    view = np.asarray(whole[data.draw(strategies.basic_indices(shape, allow_newaxis=True))])
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    if view.flags.c_contiguous:
        np.testing.assert_array_equal(hetero.from_dlpack(Tensor(view)).numpy(), view, strict=True)
    else:
        with pytest.raises(BufferError, match="contiguous"):
            hetero.from_dlpack(Tensor(view))


@versioned
def test_read_only_memory_stays_so(on_cpu):
    host, result = np.arange(4, dtype="i4"), on_cpu.zeros(4, "i4")
    host.flags.writeable = False
    array = hetero.from_dlpack(Tensor(host), queue=on_cpu)
    for source in (array[:], Tensor(host)):
        with pytest.raises(hetero.ArgumentError, match=r"'dst'.*read-only"):
            late_add(on_cpu, source, result, 1, count=4)
        late_add(on_cpu, result, source, 1, count=4, seconds=0)
    with pytest.raises(hetero.InvalidValueError, match="read-only"):
        on_cpu.copy(Tensor(host), result)
    assert not np.from_dlpack(array).flags.writeable
    assert not np.asarray(array).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        array.__dlpack__()
    assert np.from_dlpack(array, copy=True).flags.writeable
    assert_equal(result, [1, 2, 3, 4])
    assert host.tolist() == [0, 1, 2, 3]


@versioned
def test_a_later_major_version_is_refused_and_released(on_cpu):
    host = np.zeros(4)

    class Future(Tensor):
        def __dlpack__(self, **options):
            capsule = super().__dlpack__(**options)
            dlpack.open_capsule(capsule)[1].major = 2
            return capsule

    references = sys.getrefcount(host)
    with pytest.raises(BufferError, match=r"DLPack 2\.\d"):
        hetero.from_dlpack(Future(host), queue=on_cpu)
    gc.collect()  # from Python 3.12 on, the error's traceback sits in a cycle
    assert sys.getrefcount(host) == references


@versioned
def test_the_capsule_has_the_version_that_was_asked_for(on_cpu):
    array = on_cpu.zeros(4, "f4")
    for max_version, name in [(None, '"dltensor"'), ((0, 8), '"dltensor"'), ((2, 0), "versioned")]:
        assert name in repr(array.__dlpack__(max_version=max_version))


@versioned
def test_a_copy_is_made_only_when_asked_for_or_needed(queue):
    array = queue.to_device(np.arange(4, dtype="i4"))
    capsule = array.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=True)
    tensor, header = dlpack.open_capsule(capsule)
    assert (header.flags, tensor.device_type) == (dlpack.IS_COPIED, 1)
    assert tensor.data != array.ptr
    assert np.from_dlpack(array, device="cpu").tolist() == [0, 1, 2, 3]
    if array.__dlpack_device__() == (1, 0):
        assert np.from_dlpack(array, copy=False).ctypes.data == array.ptr
    else:
        with pytest.raises(BufferError, match="without a copy"):
            np.from_dlpack(array, device="cpu", copy=False)


@pytest.mark.parametrize(
    "options", [{"stream": 0}, {"stream": 5}, {"stream": "x"}, {"dl_device": (2, 0)}]
)
def test_an_export_refuses_what_it_cannot_honour(on_cpu, options):
    with pytest.raises(BufferError):
        on_cpu.zeros(4, "f4").__dlpack__(**options)


def test_records_go_by_numpys_interface_and_not_by_dlpack(on_cpu):
    host = np.zeros(3, [("a", "i4"), ("b", "f8")])
    array = hetero.from_dlpack(host, queue=on_cpu)
    assert np.asarray(array).dtype == host.dtype
    with pytest.raises(BufferError, match="view"):
        array.__dlpack__()


def test_a_numpy_scalar_is_a_number_even_where_it_has_dlpack(queue):
    kernel = hetero.Program("kernel void k(global float *x) {}").kernel("k")
    with pytest.raises(hetero.ArgumentError, match=r"2\.5.*an address or None, not a float32"):
        queue.launch(kernel, np.float32(2.5), size=1)
    assert queue.to_device(np.float32(2.5)).item() == 2.5


def test_only_cuda_has_its_protocols(on_cpu):
    assert not hasattr(on_cpu.zeros(4, "f4"), "__cuda_array_interface__")
    with pytest.raises(hetero.FeatureNotSupportedError, match="not a CUDA stream"):
        on_cpu.__cuda_stream__()
    interface = {"version": 3, "shape": (1,), "typestr": "<i4", "data": (4096, False)}
    with pytest.raises(hetero.ArgumentError, match="to_device"):
        late_add(on_cpu, types.SimpleNamespace(__cuda_array_interface__=interface), 0, 0, count=0)


def test_copies_take_host_tensors_in_any_layout(queue):
    host = np.arange(6, dtype="i4").reshape(2, 3)
    assert_equal(queue.to_device(Tensor(host.T)), host.T)


def test_a_graph_takes_an_import_but_not_a_tensor(on_cpu):
    host = np.zeros(4, "i4")
    array = hetero.from_dlpack(host, queue=on_cpu)
    late_add(on_cpu, array, array, 0, seconds=0)
    with on_cpu.capture() as graph:
        with pytest.raises(hetero.ArgumentError, match="from_dlpack"):
            late_add(on_cpu, Tensor(host), array, 1, count=4)
        with pytest.raises(hetero.InvalidValueError, match="cannot be captured"):
            hetero.from_dlpack(host, queue=on_cpu)
        late_add(on_cpu, array, array, 1, seconds=0)
    del array
    on_cpu.replay(graph)
    on_cpu.replay(graph)
    on_cpu.wait()
    assert host.tolist() == [2] * 4


def test_a_producer_from_before_version_1_is_a_destination(queue):
    host = np.zeros(4, "i4")
    queue.copy(Edited(host), queue.full(4, 2, "i4"))
    assert host.tolist() == [2] * 4
    queue.copy(Edited(host[::2]), queue.zeros(2, "i4"))
    assert host.tolist() == [0, 2, 0, 2]
