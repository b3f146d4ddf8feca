"""Copies of windows, beside the driver's own rectangular copy. Each side waits for its copy."""

from typing import NamedTuple

import numpy as np
import pyopencl as cl
from harness import Row, devices, interleave, optional

import hetero


class Crop(NamedTuple):
    title: str
    side: int
    dtype: str
    rows: slice
    columns: slice
    repeats: int
    at_most: float | None = None


CROPS = [
    Crop("crop 512 x 256 floats", 2048, "f4", np.s_[100:612], np.s_[50:306], 50, 1.2),
    Crop("crop 8,000 x 8,000 floats", 8192, "f4", np.s_[100:8100], np.s_[51:8051], 1),
    Crop("crop 8,000 x 7,999 bytes", 8192, "u1", np.s_[100:8100], np.s_[51:8050], 1),
    Crop("a column of 8,192 floats", 8192, "f4", np.s_[0:8192], np.s_[3:4], 20),
]


def geometry(source, crop):
    """The corner, the bytes of a row, the rows, and the source's pitch."""
    part = source[crop.rows, crop.columns]
    corner = (crop.columns.start * source.itemsize, crop.rows.start)
    return corner, part[0].nbytes, len(part), source.strides[0]


def cuda_copy(queue, source, crop):
    driver = optional("cuda.bindings.driver")
    (x, y), row_bytes, rows, pitch = geometry(source, crop)
    src, dst = queue.to_device(source), queue.empty(row_bytes * rows, "u1")
    copy, stream = driver.CUDA_MEMCPY2D(), driver.CUstream(queue.native_handle)
    copy.srcMemoryType = copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
    copy.srcDevice, copy.srcXInBytes, copy.srcY, copy.srcPitch = src.ptr, x, y, pitch
    copy.dstDevice, copy.dstPitch, copy.WidthInBytes, copy.Height = (
        dst.ptr,
        row_bytes,
        row_bytes,
        rows,
    )
    driver.cuCtxSetCurrent(driver.cuStreamGetCtx(stream)[1])

    def step(keep=src):
        driver.cuMemcpy2DAsync(copy, stream)
        driver.cuStreamSynchronize(stream)

    return "cuMemcpy2DAsync", step, dst.numpy


def opencl_copy(queue, source, crop):
    native = cl.CommandQueue.from_int_ptr(queue.native_handle)
    corner, row_bytes, rows, pitch = geometry(source, crop)
    src = cl.Buffer(native.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=source)
    result = np.empty(row_bytes * rows, "u1")
    dst = cl.Buffer(native.context, 0, result.nbytes)
    places = {"src_origin": corner, "dst_origin": (0, 0), "region": (row_bytes, rows)}
    places |= {"src_pitches": (pitch,), "dst_pitches": (row_bytes,)}

    def step():
        cl.enqueue_copy(native, dst, src, **places)
        native.finish()

    def read():
        cl.enqueue_copy(native, result, dst)
        return result

    return "clEnqueueCopyBufferRect", step, read


def numpy_copy(queue, source, crop):
    result = np.empty_like(source[crop.rows, crop.columns])
    return "NumPy", lambda: np.copyto(result, source[crop.rows, crop.columns]), lambda: result


def row_for(device, crop):
    queue = hetero.Queue(device)
    source = np.random.default_rng(0).integers(0, 250, (crop.side,) * 2, "u1").astype(crop.dtype)
    expected, rows, columns = source[crop.rows, crop.columns], crop.rows, crop.columns
    array, out = queue.to_device(source), queue.empty_like(expected)
    make_peer = {"cuda": cuda_copy, "opencl": opencl_copy}.get(device.backend, numpy_copy)
    peers_queue = hetero.Queue(device)
    peer, peers_step, peers_result = make_peer(peers_queue, source, crop)

    def step():
        queue.copy(out, array[rows, columns])
        queue.wait()

    def repeated(step):
        return lambda: [step() for _ in range(crop.repeats)]

    times = interleave({"hetero": repeated(step), peer: repeated(peers_step)}, per=crop.repeats)
    assert out.numpy().tobytes() == peers_result().tobytes() == expected.tobytes()
    at_most = None if peer == "NumPy" else crop.at_most
    return Row(crop.title, device.id, times["hetero"], peer, times[peer], at_most)


def run():
    for device in devices():
        for crop in CROPS:
            yield row_for(device, crop)
