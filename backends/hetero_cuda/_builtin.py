"""Kernels for the fills and copies that the driver cannot enqueue itself."""

import math
import struct

from hetero.backend import Grid
from hetero_cuda._driver import Code, load_library
from hetero_cuda._launch import Launch
from hetero_cuda._native import Stream, memset

# PTX, so that a process whose programs are cached never has to start NVRTC.
_HEADER = ".version 6.3\n.target sm_{}\n.address_size 64\n"
# The stride is even, so each thread always writes the same half of the pattern.
_FILL = """
.visible .entry fill(.param .u64 start, .param .u64 end, .param .u64 even, .param .u64 odd) {
    .reg .u32 block, blocks, thread;
    .reg .u64 at, stop, stride, word, other;
    .reg .pred p;
    mov.u32 block, %ctaid.x;
    mov.u32 blocks, %nctaid.x;
    mov.u32 thread, %tid.x;
    ld.param.u64 at, [start];
    ld.param.u64 stop, [end];
    ld.param.u64 word, [even];
    ld.param.u64 other, [odd];
    mad.wide.u32 at, block, 4096, at;
    mad.wide.u32 at, thread, 8, at;
    mul.wide.u32 stride, blocks, 4096;
    and.b32 thread, thread, 1;
    setp.ne.u32 p, thread, 0;
    selp.b64 word, other, word, p;
next:
    setp.ge.u64 p, at, stop;
    @p ret;
    st.global.u64 [at], word;
    add.u64 at, at, stride;
    bra next;
}
"""
_COPY = """
.visible .entry copyWIDTH(.param .u64 dst, .param .u64 src, .param .u64 nbytes) {
    .reg .u32 block, blocks, thread;
    .reg .u64 at, stop, stride, target, origin, address;
    .reg TYPE value;
    .reg .pred p;
    mov.u32 block, %ctaid.x;
    mov.u32 blocks, %nctaid.x;
    mov.u32 thread, %tid.x;
    ld.param.u64 target, [dst];
    ld.param.u64 origin, [src];
    ld.param.u64 stop, [nbytes];
    mad.lo.u32 thread, block, 512, thread;
    mul.wide.u32 at, thread, WIDTH;
    mul.wide.u32 stride, blocks, 512 * WIDTH;
next:
    setp.ge.u64 p, at, stop;
    @p ret;
    add.u64 address, origin, at;
    ld.globalTYPE value, [address];
    add.u64 address, target, at;
    st.globalTYPE [address], value;
    add.u64 at, at, stride;
    bra next;
}
"""
_COPY_TYPES = {1: ".u8", 2: ".u16", 4: ".u32", 8: ".u64"}
_FILL_ARGUMENTS = struct.Struct("QQ8s8s")
_COPY_ARGUMENTS = struct.Struct("3Q")
_THREADS = 512
_BLOCKS_PER_SM = 128


def ptx(architecture: int) -> bytes:
    copies = [
        _COPY.replace("WIDTH", str(width)).replace("TYPE", name)
        for width, name in _COPY_TYPES.items()
    ]
    return "".join([_HEADER.format(min(architecture, 75)), _FILL, *copies]).encode()


class Builtins:
    def __init__(self, context: int, units: int, architecture: int) -> None:
        most, origin = (_BLOCKS_PER_SM * units * _THREADS, 1, 1), (0, 0, 0)
        grid = Grid(1, most, (_THREADS, 1, 1), origin, (), 0)
        self._launches = {}
        for name, kernel in load_library(ptx(architecture), context)[1].items():
            nbytes = (_FILL_ARGUMENTS if name == "fill" else _COPY_ARGUMENTS).size
            code = Code(int(kernel), nbytes, [(0, 0, nbytes)], size_offset=nbytes)
            self._launches[name] = Launch(code, grid, 0, b"", origin, most)

    def _launch(self, name: str, queue: Stream, items: int, arguments: bytes) -> None:
        self._launches[name].enqueue(queue, bytearray(arguments + struct.pack("3Q", items, 1, 1)))

    def fill(self, queue: Stream, dst: int, pattern: bytes, nbytes: int) -> None:
        if len(pattern) <= 4:
            memset(queue, dst, int.from_bytes(pattern, "little"), len(pattern), nbytes)
        else:
            arguments = _FILL_ARGUMENTS.pack(dst, dst + nbytes, pattern[:8], pattern[-8:])
            self._launch("fill", queue, nbytes // 8, arguments)

    def copy(self, queue: Stream, dst: int, src: int, nbytes: int) -> None:
        """Between pinned blocks, where the driver would wait for the queue and use the CPU."""
        width = math.gcd(dst, src, nbytes, max(_COPY_TYPES))
        self._launch(f"copy{width}", queue, nbytes // width, _COPY_ARGUMENTS.pack(dst, src, nbytes))
