"""The host backend's native threads: where they run, what they cost, and how they are built."""

import gc
import os
import shlex
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import hetero
import hetero_host

CXX = os.environ.get("CXX") or "c++"

SOURCE = """
    __kernel void hold(volatile __global int *flags) {
        atomic_inc(flags + 1);
        while (!flags[0]);
    }
    __kernel void bump(__global int *x) { x[get_global_id(0)] += 1; }
"""
PROGRAM = hetero.Program(SOURCE)

PRELUDE = f"""
    import os, time
    from pathlib import Path

    import hetero

    program = hetero.Program({SOURCE!r})

    def threads():
        return set(os.listdir("/proc/self/task"))

    def cpu_nanoseconds(thread):
        return time.clock_gettime_ns(~int(thread) << 3 | 6)  # Linux's clock for one thread
"""


@pytest.fixture(scope="module")
def host():
    if "host" not in os.environ.get("HETERO_BACKENDS", "host"):
        pytest.skip("HETERO_BACKENDS leaves out the host backend")
    return hetero.select_device("host")


@pytest.fixture
def run(host, run_python):
    def run(script, **variables):
        result = run_python(PRELUDE + script, HETERO_BACKENDS="host", **variables)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


@pytest.fixture
def hold(host):
    """Occupies every CPU from a queue, until the test sets the first flag or ends."""
    queue = hetero.Queue(host)
    array = queue.zeros(2, "i4", kind="shared")
    flags = array.numpy(copy=False)
    queue.launch(PROGRAM.kernel("hold"), array, size=host.compute_units)
    try:
        deadline = time.monotonic() + 20
        while flags[1] < host.compute_units:
            assert time.monotonic() < deadline
            time.sleep(0.001)
        yield queue, flags
    finally:
        flags[0] = 1
        queue.wait()


def test_a_slice_runs_on_its_own_cpus_only(run):
    run("""
    parts = hetero.select_device("host").create_sub_devices(equally=1)
    queues, workers = [], []
    for cpu, part in zip(sorted(os.sched_getaffinity(0)), parts[:4]):
        before = threads()
        queues.append(hetero.Queue(part))
        [worker] = threads() - before
        assert os.sched_getaffinity(int(worker)) == {cpu}
        workers.append(worker)
    for queue, own in zip(queues, workers):
        x = queue.zeros(4096, "i4")
        time.sleep(0.05)
        before = [cpu_nanoseconds(worker) for worker in workers]
        queue.launch(program.kernel("bump"), x, size=4096)
        queue.wait()
        time.sleep(0.05)
        busy = [each for each, then in zip(workers, before) if cpu_nanoseconds(each) > then]
        assert busy == [own]
    """)


def test_queues_leave_no_threads_and_idle_workers_use_no_cpu(run):
    run("""
    device, before = hetero.select_device("host"), threads()
    queues = [hetero.Queue(device) for _ in range(50)]
    for queue in queues:
        queue.launch(program.kernel("bump"), queue.zeros(1 << 18, "i4"), size=1 << 18)
    for queue in queues:
        queue.wait()

    time.sleep(0.5)
    names = {each: Path(f"/proc/self/task/{each}/comm").read_text() for each in threads() - before}
    workers = [each for each, name in names.items() if name.startswith("hetero-")]
    assert len(workers) == device.compute_units
    used = list(map(cpu_nanoseconds, workers))
    time.sleep(0.1)
    assert list(map(cpu_nanoseconds, workers)) == used
    """)


def test_commands_run_while_python_holds_the_gil(run):
    run("""
    import sys

    first, second = hetero.Queue("host"), hetero.Queue("host")
    gate, x, y = (first.zeros(size, "i4", kind="shared") for size in (2, 1 << 18, 1 << 18))
    flags, seen = gate.numpy(copy=False), y.numpy(copy=False)
    sys.setswitchinterval(1000)
    first.launch(program.kernel("hold"), gate, size=1)
    first.fill(x, 6)
    first.launch(program.kernel("bump"), x, size=x.size)
    second.copy(y, x)
    flags[0] = 1
    deadline = time.monotonic() + 20
    while seen[-1] != 7:
        assert time.monotonic() < deadline
    """)


def test_printf_is_flushed_before_a_wait_returns(run):
    script = """
    queue = hetero.Queue("host")
    queue.launch(hetero.Program('__kernel void k() { printf("said"); }').kernel("k"), size=1)
    queue.wait()
    os._exit(0)
    """
    assert run(script, PYTHONUNBUFFERED="") == "said"


@pytest.mark.parametrize("size", [4, 1 << 20])
def test_transfers_pass_another_queues_kernel(host, hold, size):
    queue = hetero.Queue(host)
    source, target = queue.full(size, 0x01020304, "i4"), queue.empty(size, "i4")
    queue.copy(target, source)
    queue.wait(20)
    assert (target.numpy() == 0x01020304).all()


def test_a_kernel_waits_for_a_free_cpu_and_its_module_stays_loaded(host, hold):
    _, flags = hold
    queue = hetero.Queue(host)
    x = queue.zeros(64, "i4")
    program = hetero.Program("__kernel void seven(__global int *x) { x[get_global_id(0)] = 7; }")
    queue.launch(program.kernel("seven"), x, size=64)
    with pytest.raises(hetero.WaitTimeoutError):
        queue.wait(0.05)
    del program, queue
    gc.collect()
    hetero.Queue(host).zeros(1, "i4").numpy()  # a moment for the core's chores
    flags[0] = 1
    assert (x.numpy() == 7).all()


def test_a_long_chain_across_queues_runs_in_order(host, hold):
    queue, flags = hold
    queues = [queue, hetero.Queue(host), hetero.Queue(host)]
    arrays = [queue.zeros(3000, "i4") for _ in range(2)]
    for step in range(600):
        queues[step % 3].copy(arrays[1], arrays[0])
        if step % 200 == 0:
            queues[step % 2].launch(PROGRAM.kernel("bump"), arrays[1], size=3000)
        arrays.reverse()
    flags[0] = 1
    np.testing.assert_array_equal(arrays[0].numpy(), 3)


def test_a_finalizer_in_a_cycle_may_use_events_that_are_collected_with_it(host):
    queue, found = hetero.Queue(host), []

    class Owner:
        def __del__(self):
            for _ in range(20):
                queue.fill(array, 1)  # would reuse the events' memory, had that been freed
            found.append(self.events[1].elapsed_since(self.events[0]))

    array, events = queue.zeros(1, "i4"), [queue.record(), queue.record()]
    expected = events[1].elapsed_since(events[0])
    queue.fill(array, 0)
    queue.wait()
    gc.collect()
    owner = Owner.__new__(Owner)
    owner.events, owner.cycle = events, owner
    gc.collect()  # leaves the owner after its events in the collector's list
    del owner, events
    gc.collect()
    assert found == [expected]


def test_the_threads_are_built_once_and_not_to_list_devices(run, tmp_path):
    log, cache = tmp_path / "log", tmp_path / "cache"
    script = f'echo "$@" >> {shlex.quote(str(log))}; exec {CXX} "$@"'
    variables = {"CXX": shlex.join(["sh", "-c", script, "sh"]), "HETERO_CACHE_DIR": str(cache)}

    def builds_after(line):
        run(f"\n    {line}", **variables)
        return log.read_text().count("_threads.cpp")

    use = "assert hetero.Queue().full(1, 3, 'i4').numpy() == [3]"
    assert builds_after("hetero.get_devices()") == 0
    assert builds_after(use) == 1
    assert builds_after(use) == 1
    [entry] = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:5000])
    assert builds_after(use) == 2
    variables["HETERO_CACHE_DIR"] = str(log / "not a folder")
    assert builds_after(use) == 3


def test_another_librarys_names_do_not_replace_those_of_the_threads(run, tmp_path):
    source, library = tmp_path / "other.cpp", tmp_path / "other.so"
    source.write_text('extern "C" int event_status() { return 12; }')
    subprocess.run([*shlex.split(CXX), "-shared", "-fPIC", source, "-o", library], check=True)
    run(f"""
    import ctypes

    ctypes.CDLL({str(library)!r}, ctypes.RTLD_GLOBAL)
    assert hetero.Queue().full(1, 3, "i4").numpy() == [3]
    """)


def test_a_subclass_may_list_its_own_devices_and_sees_every_wait(run_python):
    result = run_python(
        """
    import hetero
    from hetero.backend import register
    from hetero_host import HostBackend

    class Faulty(HostBackend):
        name = "faulty"

        def platforms(self):
            return HostBackend().platforms()

        def is_done(self, event):
            raise hetero.DeviceLostError("it has melted")

    register(Faulty())
    hetero.Queue("faulty").zeros(1, "i4").numpy()
    """,
        HETERO_BACKENDS="faulty",
    )
    assert "it has melted" in result.stderr.splitlines()[-1]


def test_a_compiler_that_cannot_build_the_threads_is_quoted(host, run_python):
    result = run_python("import hetero; hetero.Queue('host')", CXX=f"{CXX} -lno_such_library")
    assert "could not build the host backend's threads" in result.stderr
    assert "no_such_library" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_random_commands_under_a_sanitizer(host, tmp_path, sanitizer):
    source, program = Path(__file__).with_name("stress_threads.cpp"), tmp_path / "stress"
    flags = ["-std=c++20", "-O1", "-g", "-pthread", f"-fsanitize={sanitizer}"]
    flags += ["-fno-sanitize-recover=all", "-I", Path(hetero_host.__file__).parent]
    subprocess.run([*shlex.split(CXX), *flags, source, "-o", program], check=True)
    result = subprocess.run([program], capture_output=True, text=True, timeout=300, check=False)
    assert (result.returncode, result.stderr) == (0, "")
