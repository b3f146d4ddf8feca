# cython: auto_pickle=False
"""The compiled form of exchange.py."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t

from hetero._interop.offer cimport Offer, new_offer

from hetero._interop import dlpack

cdef int32_t CUDA = dlpack.CUDA
cdef dict DTYPES = {code << 8 | bits: dtype for (code, bits), dtype in dlpack.DTYPES.items()}
cdef const char* CAPSULE_NAME = "dlpack_exchange_api"


cdef struct Tensor:
    uintptr_t data
    int32_t device_type
    int32_t device_id
    int32_t ndim
    uint8_t code
    uint8_t bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset


cdef struct Functions:
    uint32_t major
    uint32_t minor
    void* older_table
    void* allocate
    void* export_tensor
    void* import_tensor
    int (*view)(void* obj, Tensor* tensor) except -1
    int (*current_stream)(int32_t device_type, int32_t device_id, uintptr_t* stream) except -1


@cython.final
cdef class Table:
    cdef Offer read(self, obj):
        cdef Functions* functions = <Functions*>self._functions
        cdef Tensor tensor
        functions.view(<void*>obj, &tensor)
        dtype = DTYPES.get(tensor.code << 8 | tensor.bits)
        if tensor.device_type != CUDA or tensor.lanes != 1 or dtype is None:
            return None
        cdef int64_t items = 1
        cdef int32_t axis
        shape = PyTuple_New(tensor.ndim)
        for axis in range(tensor.ndim - 1, -1, -1):
            if tensor.strides != NULL and tensor.shape[axis] != 1 and tensor.strides[axis] != items:
                return None
            items *= tensor.shape[axis]
            extent = <object>tensor.shape[axis]
            Py_INCREF(extent)
            PyTuple_SET_ITEM(shape, axis, extent)
        cdef uintptr_t stream = 0
        functions.current_stream(CUDA, tensor.device_id, &stream)
        offer = new_offer(
            tensor.data + tensor.byte_offset, items * (tensor.bits // 8), shape, dtype, None
        )
        offer.stream, offer.device_id = stream, tensor.device_id
        return offer


def table_of(tensor_type):
    capsule = getattr(tensor_type, "__dlpack_c_exchange_api__", None)
    if not PyCapsule_IsValid(capsule, CAPSULE_NAME):
        return None
    cdef Functions* functions = <Functions*>PyCapsule_GetPointer(capsule, CAPSULE_NAME)
    if functions.major != 1 or functions.view == NULL:
        return None
    cdef Table table = Table.__new__(Table)
    table._functions = functions
    return table
