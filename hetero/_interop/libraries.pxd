cimport cython
from libc.stdint cimport int64_t

from hetero._interop.exchange cimport Table
from hetero._interop.offer cimport Offer, new_offer

cdef dict _readers, _ITEM_BYTES
cdef object _DEFAULT_STREAM, _COMPLEX64, _COMPLEX128


cdef class _Reader:
    cdef Offer read(self, obj)


cdef class _TorchReader(_Reader):
    cdef Table _table

    @cython.locals(offer=Offer)
    cdef Offer read(self, obj)
    @cython.locals(offer=Offer)
    cdef Offer _read_attributes(self, tensor)


cdef class _CupyReader(_Reader):
    cdef object _current_stream

    @cython.locals(
        shape=tuple, strides=tuple, nbytes=int64_t, extent=int64_t, step=int64_t, axis=Py_ssize_t,
        offer=Offer,
    )
    cdef Offer read(self, obj)


@cython.locals(reader=_Reader)
cpdef Offer read_plain(object obj)
