"""Uses that would make PoCL end the process, so those that launch run in one of their own."""

import random
from collections import defaultdict

import numpy as np
import pyopencl as cl
import pytest

import hetero
from hetero.conformance._tests.support import needs
from hetero_opencl._pocl_copies import Copies
from hetero_opencl._ranges import Range

pytestmark = pytest.mark.per_driver

# Each launch waits in its first work-item until all have started, so they have to overlap.
# The counter is given as a number, or hetero would order the launches that write to it.
MEETING = """
    import hetero
    source = '''
        __kernel void meet(ulong address, int count, __global int *out, int first) {
            volatile __global int *arrived = (volatile __global int *)address;
            if (get_global_id(0) == first) {
                atomic_inc(arrived);
                while (atomic_add(arrived, 0) < count) {}
            }
            out[get_global_id(0) - first] += 1;
        }'''
    kernel, twin = (hetero.Program(source + end).kernel("meet") for end in ("", "// the same"))
    device = hetero.select_device()

    def meet(queues, *launches, group=64):
        arrived = queues[0].zeros(1, "i4", kind="shared")
        outs = [queue.zeros(size, "i4") for queue, (_, size, _) in zip(queues, launches)]
        for queue in queues:
            queue.wait()
        for queue, out, (kernel, size, first) in zip(queues, outs, launches):
            queue.launch(
                kernel, arrived.ptr, len(launches), out, first,
                size=size, group=group, offset=first,
            )
        assert all((out.numpy() == 1).all() for out in outs)

    slices = [hetero.Queue(part) for part in device.create_sub_devices(equally=2)]
    for queues in (slices, [hetero.Queue(device) for _ in range(3)]):
        meet(queues, (kernel, 64, 0), (kernel, 64, 0), (kernel, 64, 0))
        meet(queues, (kernel, 64, 0), (kernel, 64, 0), (kernel, 64, 64))
        meet(queues, (kernel, 64, 64), (kernel, 64, 0), (kernel, 64, 0))
        meet(queues, (kernel, 64, 0), (kernel, 128, 0), (kernel, 192, 0))
        meet(queues, (kernel, 64, 0), (twin, 256, 0), (twin, 64, 64))
    # By now, launches with no group run in the library that serves all shapes.
    meet(slices, (kernel, 6, 0), (kernel, 6, 0), (kernel, 6, 1), group=None)
    meet(slices, (kernel, 8, 0), (kernel, 10, 0), (kernel, 12, 1), group=None)
"""

PUT = """
    import os, resource, shutil, hetero
    queue = hetero.Queue()
    out = queue.zeros(128, "i4")
    def put(value, group):
        text = f"__kernel void k(__global int *out) {{ out[get_global_id(0)] = {value}; }}"
        queue.launch(hetero.Program(text).kernel("k"), out, size=128, group=group)
        assert (out.numpy() == value).all()
    put(1, 64)
"""


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_one_kernel_runs_at_several_sizes_and_offsets_at_once(run_python, pocl):
    needs(pocl, "usm_shared")
    succeeds(run_python(MEETING, HETERO_DEVICE=pocl.id, POCL_MAX_PTHREAD_COUNT="8"))


def test_a_division_by_zero_is_survived_after_ctrl_c_too(run_python, pocl):
    script = """
        import signal
        import hetero
        signal.signal(signal.SIGINT, signal.default_int_handler)
        queue = hetero.Queue()
        divide = hetero.Program("kernel void k(global int *x) { x[1] = x[2] / x[0]; x[2] = 7; }")
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            cells = queue.zeros(3, "i4")
            queue.launch(divide.kernel("k"), cells, size=1)
            print(cells.numpy()[2])
    """
    result = run_python(script, HETERO_DEVICE=pocl.id)
    assert (result.returncode, result.stdout) == (0, "7\n"), result.stderr


def test_queues_with_one_size_share_one_build(run_python, pocl, tmp_path):
    script = """
        import hetero
        kernel = hetero.Program("__kernel void k(__global int *out) { *out = 1; }").kernel("k")
        queues = [hetero.Queue() for _ in range(8)]
        outs = [queue.zeros(1, "i4") for queue in queues]
        for queue, out in zip(queues, outs):
            queue.launch(kernel, out, size=1)
        assert all(out.numpy() == 1 for out in outs)
    """
    succeeds(run_python(script, HETERO_DEVICE=pocl.id, POCL_CACHE_DIR=str(tmp_path)))
    assert len(list(tmp_path.rglob("*.so"))) == 1


def test_damaged_files_in_the_cache_are_made_again(run_python, pocl, tmp_path):
    cache = tmp_path / "cache"

    def run():
        succeeds(run_python(PUT, HETERO_DEVICE=pocl.id, POCL_CACHE_DIR=str(cache)))
        files = [*cache.rglob("*.so"), *cache.rglob("program.bc")]
        return {file: file.stat().st_mtime_ns for file in files}

    files = run()
    assert {file.suffix for file in files} == {".so", ".bc"}
    assert run() == files  # whole ones are left alone
    for file in files:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    run()
    for file in files:
        file.write_bytes(b"")
    for link in (cache / "hetero").iterdir():  # as if another program had filled the cache
        link.unlink()
    run()


def test_a_cache_with_no_room_is_an_error_that_passes(run_python, pocl, tmp_path):
    script = """
    kernel = hetero.Program("__kernel void k(__global int *out) { *out = 3; }").kernel("k")
    queue.launch(kernel, out, size=1)
    queue.wait()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    queue.launch(kernel, out, size=1)
    for needs_room in (lambda: queue.launch(kernel, out, size=2, group=2), lambda: put(2, 64)):
        try:
            needs_room()
        except hetero.BackendError as error:
            print(error)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    queue.launch(kernel, out, size=2, group=2)
    queue.wait()
    shutil.rmtree(os.environ["POCL_CACHE_DIR"])
    put(2, 64)
    """
    cache = str(tmp_path / "cache")
    errors = succeeds(run_python(PUT + script, HETERO_DEVICE=pocl.id, POCL_CACHE_DIR=cache))
    assert errors.count(f"PoCL cannot write to its cache folder {cache}") == 2


def test_claims_never_let_unlike_ranges_meet_and_need_few_copies(pocl):
    native = cl.CommandQueue.from_int_ptr((own := hetero.Queue(pocl)).native_handle)
    queues, gate = [cl.CommandQueue(native.context) for _ in range(4)], cl.UserEvent(native.context)
    copies, generator, users = Copies(), random.Random(0), defaultdict(set)
    try:
        for queue in queues:
            cl.enqueue_barrier(queue, wait_for=[gate])  # so that none is idle
        for _ in range(300):
            queue = generator.choice(queues).int_ptr
            shape = ((generator.choice([0, 64]), 0, 0), (generator.choice([64, 128, 192]), 1, 1))
            users[copies.claim(queue, "k", Range(*shape, (64, 1, 1)))].add((queue, shape))
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    for queue in queues:
        queue.finish()
        copies.forget(queue.int_ptr)
    for used in users.values():
        assert 1 in (len({queue for queue, _ in used}), len({shape for _, shape in used}))
    assert len(users) <= 2 * len(queues)
    assert copies.claim(own.native_handle, "k", Range((0, 0, 0), (640, 1, 1), (64, 1, 1))) == 0


@pytest.mark.parametrize("dtype", ["float", "double"])
def test_built_ins_take_and_give_the_widest_vectors(pocl, dtype):
    source = """
        kernel void wide(global T *data) {
            for (int i = 0; i < 4; i++) vstore16(sin(fmax(vload16(i, data), 9)), i, data);
        }"""
    queue, values = hetero.Queue(pocl), np.arange(64, dtype={"float": "f4", "double": "f8"}[dtype])
    data = queue.to_device(values)
    queue.launch(hetero.Program(source, defines={"T": dtype}).kernel("wide"), data, size=1)
    np.testing.assert_allclose(data.numpy(), np.sin(np.maximum(values, 9)), atol=1e-6)


# The size of the bitcode tells which built-ins it has. Its bytes hold a random file name.
LINKING = """
    import os, pyopencl as cl, hetero
    from hetero_opencl import _api, _pocl_built_ins, _pocl_cache
    _pocl_built_ins._is_mismatched = lambda device: os.environ["AS_ZEN4"] == "1"
    queue = hetero.Queue()
    native = cl.CommandQueue.from_int_ptr(queue.native_handle)
    others = cl.Program(native.context, f"kernel void new{os.getpid()}() {{}}").build()
    program = _api.program_of(native.context, "kernel void k(global float16 *x) { *x = sin(*x); }")
    assert _api.build(program, native.device, b"") == 0
    bitcode = _pocl_cache.cache_of(native.device.platform).bitcode_of(program)
    print(bitcode.stat().st_size)
    if os.environ["AS_ZEN4"] == "1":
        bitcode.unlink()
"""


def test_zen4s_built_ins_are_linked_whatever_pocl_has_cached(pocl, run_python, tmp_path):
    native = cl.CommandQueue.from_int_ptr((queue := hetero.Queue(pocl)).native_handle).device
    if "PoCL 3.0" not in queue.device.platform.version or native.native_vector_width_float != 16:
        pytest.skip("needs PoCL's wheel, and a CPU with AVX-512")

    def bitcode_size(as_zen4):
        variables = {"HETERO_DEVICE": pocl.id, "POCL_CACHE_DIR": str(tmp_path / "pocl")}
        result = run_python(LINKING, AS_ZEN4=as_zen4, **variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    for_avx512, for_avx2 = bitcode_size("0"), bitcode_size("1")
    assert for_avx2 != for_avx512
    # Now hetero's first build is cached, so it is PyOpenCL's that loads the built-ins.
    assert bitcode_size("1") == for_avx2
