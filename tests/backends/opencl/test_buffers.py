"""Pointers into buffers. What holds for SVM too is run on every OpenCL device."""

import numpy as np
import pyopencl as cl
import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero.backend import Signature
from hetero_opencl import _arguments, _buffers

COPY = "{ out[get_global_id(0)] = in[get_global_id(0)] + 1; }"
PLAIN = "global int *out, global const int *in"
FORMS = {
    "const pointers": f"kernel void k(global int *const out, global int *const restrict in) {COPY}",
    "typedefs": f"""typedef global int *const Out; typedef constant int *In;
        kernel void k(Out out, In in) {COPY}""",
    "arrays": f"kernel void k(global int out[], global const int in[static 4]) {COPY}",
    "parentheses": f"kernel void k(global int *(out), global int (*in)) {COPY}",
    "a name in parentheses": f"kernel void (k)({PLAIN}) {COPY}",
    "prototypes": f"""kernel void k(global int *, global const int *);
        kernel void k({PLAIN}) {COPY}
        kernel void k(global int *a, global const int *b);""",
    "a whole macro": f"#define MAKE(name, T) kernel void name(global T *out, global T *in) {COPY}"
    "\nMAKE(j, float) MAKE(k, int)",
    "macros for parts": f"""#define NAME k\n#define LIST {PLAIN}\n#define BODY {COPY}
        kernel void NAME(LIST) BODY""",
    "branches in the list": f"""#define NAME k\nkernel void NAME(global int *out
        #if 0\n, int unused\n#else\n, global int *in\n#endif\n) {COPY}""",
    "a pragma that must come first": f"""kernel void k(global int *restrict out, global int *in) {{
        #if 1\n#pragma OPENCL FP_CONTRACT OFF\n#endif
        barrier(CLK_GLOBAL_MEM_FENCE); {COPY} }}
        kernel void empty({PLAIN}) {{\n#pragma OPENCL FP_CONTRACT OFF\n}}""",
    "such a pragma from a macro": f"""#define EXACT _Pragma("OPENCL FP_CONTRACT OFF")
        #define BEGIN EXACT\nkernel void k({PLAIN}) {{ BEGIN {COPY} }}""",
    "one parameter in another's type": f"kernel void k(global int *out, __typeof__(out) in) {COPY}",
    "a loop's pragma": f"""kernel void k({PLAIN}) {{
        #pragma unroll\nfor (int i = 0; i < 2; i++) {COPY} }}""",
    "both kinds of pragma": f"""#define TIMES 2\nkernel void k({PLAIN}) {{
        #pragma OPENCL FP_CONTRACT OFF
        #pragma unroll \\\n TIMES // "all"
        for (int i = 0; i < TIMES; i++) {COPY} }}""",
    "calls": f"""kernel void inner({PLAIN});
        void helper({PLAIN}) {{ inner(out + 1, in - 1); }}
        #define CALL(f) f(out - 1, in + 1)
        kernel void k({PLAIN}) {{ CALL(helper); }}
        kernel void inner({PLAIN}) {COPY}""",
    "a called kernel with locals": f"""kernel void inner({PLAIN}) {{
            local int tile[4];
            tile[3 - get_local_id(0)] = in[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = tile[3 - get_local_id(0)] + 1;
        }}
        kernel void k({PLAIN}) {{ inner(out, in); }}""",
    "a struct that starts with a byte": """typedef struct { uchar low, rest[3]; } Word;
        kernel void k(global int *out, global const Word *in) {
            out[get_global_id(0)] = in[get_global_id(0)].low + 1;
        }""",
}


@pytest.fixture
def buffers(opencl):
    if "real_addresses" in opencl.aspects:
        pytest.skip("this is about buffers: set HETERO_OPENCL_MEMORY=buffers")
    return opencl


@pytest.mark.parametrize("form", FORMS)
def test_views_reach_a_kernel_however_it_is_declared(opencl, queue, form):
    if form == "a name in parentheses" and "Intel" in opencl.platform.name:
        pytest.skip("Intel's compiler ends the process")
    out, given = queue.zeros(16, "i4"), queue.to_device(np.arange(16, dtype="i4"))
    program = hetero.Program(FORMS[form])
    if "Word" in FORMS[form]:
        given = given.view(program.dtype("Word"))
    queue.launch(program.kernel("k"), out[3:11], given[5:], size=8, group=4)
    assert out.numpy().tolist() == [0] * 3 + list(range(6, 14)) + [0] * 5


def test_pointers_into_one_array_keep_their_distance_and_alignment(opencl, queue):
    source = """kernel void k(global long *out, global char *a, local int *l, global char *b) {
        out[0] = b - a; out[1] = (size_t)b % 64; out[2] = a == b - 130; }"""
    out, data = queue.zeros(3, "i8"), queue.zeros(256, "i1")
    queue.launch(hetero.Program(source).kernel("k"), out, data[1:], hetero.Local(1), data.ptr + 131,
                 size=1)  # fmt: skip
    assert out.numpy().tolist() == [130, 3, 1]


def test_small_constant_arrays_are_not_charged_for_their_slab(opencl, queue):
    source = """kernel void k(global int *out, constant int4 *a, constant int *b, constant int *c) {
        *out += a[1].y + b[0] + (c ? *c : 1000); }"""
    kernel, out = hetero.Program(source).kernel("k"), queue.zeros(1, "i4")
    large = queue.to_device(np.arange(1 << 20, dtype="i4"))
    small = queue.to_device(np.arange(8, dtype="i4"))
    with queue.capture() as graph:
        queue.launch(kernel, out, large[100:108], small.ptr + 12, None, size=1)
    queue.replay(graph)
    queue.fill(large, 20)
    queue.replay(graph)
    assert out.item() == (105 + 3 + 1000) + (20 + 3 + 1000)


def test_addresses_are_none_that_a_process_can_have_and_are_not_reused(buffers, queue):
    seen = []
    for _ in range(3):
        address = hetero.malloc_device(100, queue)
        assert 1 << 62 <= address < 1 << 63
        assert hetero.get_pointer_device(address + 99) is buffers
        assert all(hetero.get_pointer_type(each) == "unknown" for each in seen)
        seen.append(address)
        hetero.free(address, queue.context)
        queue.context.trim()
    assert len(set(seen)) == 3


def test_a_number_that_is_in_use_is_passed_over(buffers, queue, monkeypatch):
    first = queue.to_device(np.int32([7]))
    turn = (first.ptr >> 40) - _buffers._FIRST_KEY
    monkeypatch.setattr(_buffers, "_turns", iter(range(turn + _buffers._FIRST_KEY, 1 << 30)))
    second = queue.zeros(1 << 20, "i4")
    assert second.ptr >> 40 != first.ptr >> 40
    assert first.item() == 7


def test_freed_memory_goes_back_to_the_driver(buffers, queue):
    array = queue.zeros(1 << 20, "i4")
    kernel = hetero.Program(FORMS["arrays"]).kernel("k")
    queue.launch(kernel, array, array, size=4)
    key = array.ptr >> 40
    assert key in _buffers._allocations
    del array
    queue.context.trim()
    assert key not in _buffers._allocations


@pytest.mark.parametrize("member", ["global int *p", "struct { global int *p[2]; } inner"])
def test_a_pointer_inside_an_argument_is_refused(buffers, member):
    program = hetero.Program(f"""
        typedef struct {{ long n; {member}; }} Span;
        kernel void k(Span span) {{}}""", options=["-cl-std=CL3.0"])  # fmt: skip
    signature = Signature("k", program.kernel("k").parameters)  # older compilers refuse it anyway
    with pytest.raises(hetero.FeatureNotSupportedError, match=r"inside 'span'.*real_addresses"):
        _arguments.for_driver(hardware_of(buffers).info.handle, signature)


def test_offsets_count_against_the_limit_on_arguments(buffers, queue):
    limit = cl.CommandQueue.from_int_ptr(queue.native_handle).device.max_parameter_size
    pointers = ", ".join(f"global int *p{index}" for index in range(limit // 16 + 1))
    error, words = hetero.FeatureNotSupportedError, "each pointer takes 16"
    if "NVIDIA" in buffers.platform.name:  # whose compiler notices first
        error, words = hetero.BuildError, "parameter space overflowed"
    with pytest.raises(error, match=words):
        hetero.Program(f"kernel void k({pointers}) {{}}").kernel("k").max_group_size(buffers)


def test_memory_is_shared_only_by_copying(buffers, queue):
    array = queue.to_device(np.arange(4, dtype="i4"))
    with pytest.raises(BufferError, match="without a copy"):
        array.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(hetero.InvalidValueError, match="cannot view device memory"):
        array.numpy(copy=False)
    with pytest.raises(BufferError, match="cannot use host memory in place"):
        hetero.from_dlpack(np.zeros(4), queue=queue)
    with pytest.raises(hetero.FeatureNotSupportedError, match="usm_shared"):
        queue.empty(4, "i4", kind="shared")


@pytest.mark.parametrize(
    "kernel",
    [
        "#ifdef POCL_DEVICE_ADDRESS_BITS\n{head} {body}\n#else\n{head} {body}\n#endif",
        "{head}\n#ifdef POCL_DEVICE_ADDRESS_BITS\n{body}\n#else\n{body}\n#endif",
    ],
    ids=["whole", "body"],
)
def test_a_kernel_that_only_the_driver_sees_never_runs_without_its_offsets(buffers, pocl, kernel):
    source = kernel.format(head=f"kernel void k({PLAIN})", body=COPY)
    with pytest.raises(hetero.BuildError, match="only the driver takes"):
        hetero.Program(source).kernel("k").max_group_size(pocl)
