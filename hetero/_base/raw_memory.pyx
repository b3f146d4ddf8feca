"""The compiled form of raw_memory.py."""

from cpython.buffer cimport PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memmove


def address_of(host, /):
    cdef Py_buffer view
    PyObject_GetBuffer(host, &view, PyBUF_STRIDED_RO)  # asks for no format, so any dtype will do
    address = <size_t>view.buf
    PyBuffer_Release(&view)
    return address


def move_bytes(size_t dst, size_t src, size_t nbytes, /):
    with nogil:
        memmove(<void *>dst, <void *>src, nbytes)
