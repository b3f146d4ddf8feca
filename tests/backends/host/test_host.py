"""What is particular to the host backend. The conformance suite covers the rest."""

import ast
import os
from pathlib import Path

import numpy as np
import pytest

import hetero
import hetero_host

PROGRAM = hetero.Program("""
    // Writes across a private array and reads it back, at indices that no compiler can foresee.
    #define USE_STACK(COUNT, BETWEEN)                                     \\
        int own[COUNT], id = get_global_id(0), sum = 0;                   \\
        for (int i = 0; i < COUNT; i += stride) own[i] = id;              \\
        BETWEEN;                                                          \\
        for (int i = COUNT - stride; i >= 0; i -= stride) sum += own[i];  \\
        out[id] = sum;

    __kernel void deep(__global int *out, int stride) { USE_STACK((1 << 24), ) }

    void meet(__global int *out, int stride) { USE_STACK((1 << 20), barrier(CLK_LOCAL_MEM_FENCE)) }
    __kernel void deep_fibers(__global int *out, int stride) { meet(out, stride); }

    __kernel void bottomless(__global int *out, int stride) { USE_STACK((300 << 20), ) }

    __kernel void leave_early(__global int *out, int active) {
        __local int seen[64];
        int i = get_local_id(0);
        if (i >= active)
            return;
        seen[i] = get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = seen[active - 1 - i];
    }
""")

SPIN = """
    import hetero

    spin = hetero.Program('''__kernel void spin(__global uint *x, uint steps) {
        uint value = get_global_id(0) + 1;
        while (steps--) value = (value ^ value >> 7) * 3;
        x[get_global_id(0)] = value;
    }''').kernel("spin")
"""


@pytest.fixture(scope="module")
def host():
    if "host" not in os.environ.get("HETERO_BACKENDS", "host"):
        pytest.skip("HETERO_BACKENDS leaves out the host backend")
    return hetero.select_device("host")


def test_it_imports_only_the_public_contract():
    imported = set()
    for path in Path(hetero_host.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module)
            elif isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
    assert {name for name in imported if name.split(".")[0] == "hetero"} == {"hetero.backend"}


def test_a_private_array_may_be_larger_than_a_threads_stack(host):
    queue = hetero.Queue(host)
    out = queue.zeros(8, "i4")
    queue.launch(PROGRAM.kernel("deep"), out, 1 << 10, size=8)
    np.testing.assert_array_equal(out.numpy(), np.arange(8) << 14)


def test_private_memory_limits_the_group_instead_of_overrunning(host):
    queue, kernel = hetero.Queue(host), PROGRAM.kernel("deep_fibers")
    group = kernel.max_group_size(host)
    assert 128 <= group < 256
    out = queue.zeros(2 * group + 2, "i4")
    queue.launch(kernel, out, 1 << 14, size=2 * group, group=group)
    np.testing.assert_array_equal(out.numpy()[:-2], np.arange(2 * group) << 6)
    with pytest.raises(hetero.InvalidValueError, match=str(group)):
        queue.launch(kernel, out, 1 << 14, size=2 * group + 2, group=group + 1)


def test_too_much_private_memory_refuses_that_kernel_alone(host):
    with pytest.raises(hetero.FeatureNotSupportedError, match=r"bottomless.*private memory"):
        hetero.Queue(host).launch(PROGRAM.kernel("bottomless"), None, 1, size=1)
    assert PROGRAM.kernel("leave_early").max_group_size(host) == host.max_group_size


@pytest.mark.parametrize("active", [1, 5, 64])
def test_work_items_may_return_before_a_barrier(host, active):
    """OpenCL leaves this undefined, but GPUs allow it and so kernels do it."""
    queue = hetero.Queue(host)
    out = queue.full((9, 64), -1, "i4")
    queue.launch(PROGRAM.kernel("leave_early"), out, active, size=9 * 64, group=64)
    expected = np.full((9, 64), -1)
    expected[:, :active] = np.arange(9 * 64).reshape(9, 64)[:, :active][:, ::-1]
    np.testing.assert_array_equal(out.numpy(), expected)


def test_the_units_are_the_cpus_that_the_process_may_use(host, run_python):
    script = """
    import os

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    queue = hetero.Queue("host")
    out = queue.zeros(2, "u4")
    queue.launch(spin, out, 1, size=2)
    print(queue.device.compute_units, out.numpy())
    """
    assert run_python(SPIN + script).stdout == "1 [3 6]\n"


def test_exit_does_not_wait_for_work_in_flight(host, run_python):
    script = """
    queue = hetero.Queue("host")
    out = queue.zeros(1 << 20, "u4")
    for _ in range(100):  # hours of work, should exit wait for it
        queue.launch(spin, out, 100_000, size=1 << 20)
    """
    result = run_python(SPIN + script)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_command_that_cannot_run_loses_the_device_instead_of_being_skipped(host, run_python):
    script = """
    import resource

    queue = hetero.Queue("host")
    out = queue.zeros(1, "u4")
    deep = hetero.Program('''__kernel void deep(__global uint *x, uint at) {
        volatile uint own[200 << 20];
        own[at] = 1;
        *x = own[at];
    }''').kernel("deep")
    deep.max_group_size(queue.device)
    with open("/proc/self/statm") as file:
        limit = int(file.read().split()[0]) * resource.getpagesize() + (400 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    queue.launch(deep, out, 0, size=1)
    queue.wait()
    """
    stderr = run_python(SPIN + script).stderr
    assert "DeviceLostError" in stderr
    assert "Cannot allocate memory" in stderr


@pytest.mark.parametrize(
    ("compiler", "reason"), [("no-such-c++", "cannot run"), ("false", "C++20"), ("'c++", "quot")]
)
def test_a_missing_compiler_is_a_reason_with_a_fix(host, run_python, compiler, reason):
    script = """
    import hetero

    assert not hetero.get_devices("host")
    print(*(entry for entry in hetero.get_unavailable_backends() if entry.name == "host"))
    """
    result = run_python(script, CXX=compiler, HETERO_BACKENDS="host")
    assert reason in result.stdout, result.stderr
    assert "set CXX" in result.stdout


def test_a_vector_kept_across_a_barrier_is_stored_before_it_is_read(host, run_python):
    """With AVX-512 and this tuning, g++ 12's loop distribution swaps the two."""
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the fault shows only with AVX-512")
    script = """
    import numpy as np
    import hetero

    program = hetero.Program('''
        __kernel void mix_up(__global long8 *out, __global const char16 *a,
                             __global const int16 *b, __global const long16 *c) {
            size_t i = get_global_id(0);
            char16 x = a[i]; int16 y = b[i]; long16 z = c[i];
            long8 r = convert_long8(y.s9fb64943 % (y.s6fe8102c & 63 | 1));
            r.s67542301 = z.sd8efb2a3 >> z.s670837b5;
            out[2 * i] = r;
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[2 * i + 1] = convert_long8(x.lo + x.hi) + convert_long8(y.lo + y.hi) + z.lo + z.hi;
        }''')
    queue = hetero.Queue("host")
    z = np.random.default_rng(0).integers(2**62, size=(64, 16))
    out = queue.zeros((64, 16), "i8")
    inputs = [queue.to_device(z.astype(dtype)) for dtype in ("i1", "i4", "i8")]
    queue.launch(program.kernel("mix_up"), out, *inputs, size=64, group=1)

    def lanes(values, names):
        return values[:, [int(name, 16) for name in names]]

    expected = lanes(z, "d8efb2a3") >> (lanes(z, "670837b5") & 63)
    np.testing.assert_array_equal(lanes(out.numpy(), "67542301"), expected)
    """
    result = run_python(script, CXX=f"{os.environ.get('CXX') or 'c++'} -mtune=znver3")
    assert result.returncode == 0, result.stderr


def test_cxx_may_hold_options_and_is_part_of_the_cache_key(host, run_python):
    script = SPIN + "\n    spin.max_group_size(hetero.select_device('host'))"
    compiler = os.environ.get("CXX") or "c++"
    assert run_python(script, CXX=compiler).returncode == 0
    result = run_python(script, CXX=f"{compiler} -lno_such_library")
    assert "BuildError" in result.stderr
    assert "no_such_library" in result.stderr
