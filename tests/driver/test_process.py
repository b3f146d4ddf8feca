"""Import, fork, exit, Ctrl-C and garbage collection, each in a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = f"""
import gc, os, sys, threading, time
import numpy as np
import hetero

program = hetero.Program.from_file({str(Path(__file__).parents[1] / "kernels.cl")!r})
bump, spin = program.kernel("bump"), program.kernel("spin")
"""
# A minute or more on any device, but not for ever.
LONG_KERNEL = """
queue = hetero.Queue()
cell = queue.zeros(1, "u4")
queue.launch(spin, cell, 1, size=1)
queue.wait()
queue.launch(spin, cell, 1 << 35, size=1)
"""


@pytest.fixture
def run(run_python, device):
    def run_cleanly(*parts, **variables):
        script = PRELUDE + "".join(map(textwrap.dedent, parts))
        result = run_python(script, HETERO_DEVICE=device.id, **variables)
        assert (result.returncode, result.stderr) == (0, ""), result.stderr
        return result.stdout

    return run_cleanly


def test_importing_loads_no_driver_compiler_or_plugin(run_python):
    result = run_python("""
        import sys, hetero
        heavy = ("pyopencl", "cuda", "clang", "pluggy", "hetero_", "torch", "cupy", "jax", "dask")
        print([name for name in sys.modules if name.startswith(heavy)])
        mapped = open("/proc/self/maps").read()
        print([name for name in ("libOpenCL", "libcuda", "libclang") if name in mapped])
    """)
    assert result.stdout.split() == ["[]", "[]"], result.stderr


def test_a_child_forked_after_first_use_is_told_to_spawn(run):
    output = run("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about threads
        queue = hetero.Queue()
        array = queue.zeros(64, "i4")
        queue.launch(bump, array, size=64)
        event = queue.record()
        child = os.fork()
        if child == 0:
            for call in (
                hetero.select_device,
                lambda: hetero.Queue(queue.device),
                lambda: queue.launch(bump, array, size=64),
                lambda: queue.empty(64, "i4"),
                lambda: queue.fill(array, 1),
                lambda: queue.copy(array, np.zeros(64, "i4")),
                lambda: hetero.Program("__kernel void k() {}").build(queue.device),
                lambda: event.done,
                queue.wait, queue.record, event.wait, array.numpy, queue.context.trim,
            ):
                try:
                    call()
                    print("no error from", call)
                except hetero.HeteroError as error:
                    print("spawn" in str(error))
            del array, event, queue
            gc.collect()
            sys.exit(0)  # an ordinary exit, with finalizers
        assert os.waitpid(child, 0)[1] == 0
        queue.launch(bump, array, size=64)
        print(array.numpy().tolist() == [2] * 64)
    """)
    assert output.split() == ["True"] * 14


def test_a_forked_pool_reports_the_error_instead_of_hanging(run):
    output = run("""
        import multiprocessing, operator, pickle, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        queue = hetero.Queue()
        array = queue.full(2, 7, "i4")
        with multiprocessing.get_context("fork").Pool(1) as pool:
            for call, value in [(len, array), (operator.attrgetter("id"), queue.device)]:
                try:
                    pool.apply_async(call, [value]).get(60)
                except hetero.BackendError as error:
                    print("spawn" in str(error))
            print(pickle.loads(pool.apply(pickle.dumps, [array])).numpy().sum())
    """)
    assert output.split() == ["True", "True", "14"]


def test_a_lock_held_at_a_fork_is_free_in_the_child(run):
    output = run("""
        import warnings
        from hetero._base.process import new_lock
        warnings.simplefilter("ignore", DeprecationWarning)
        lock = new_lock()
        holder = threading.Thread(target=lock.acquire)
        holder.start()
        holder.join()
        if child := os.fork():
            os.waitpid(child, 0)
        print(lock.acquire(False))
    """)
    assert output.split() == ["True", "False"]


def test_a_child_forked_before_first_use_works(run):
    output = run("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
        if child:
            assert os.waitpid(child, 0)[1] == 0
        queue = hetero.Queue()
        array = queue.zeros(4, "i4")
        queue.launch(bump, array, size=4)
        print(array.numpy().sum())
    """)
    assert output.split() == ["4", "4"]


ENDINGS = {
    "a kernel that the driver is still compiling": """
        queue = hetero.Queue()
        array = queue.zeros(1 << 16, "i4")
        for group in (1, 2, 4, 8):
            queue.launch(bump, array, size=1 << 16, group=group)
    """,
    "more for the driver to compile than the exit waits for": """
        queue = hetero.Queue()
        array = queue.zeros(256, "i4")
        for group in range(1, 257):
            queue.launch(bump, array, size=group, group=group)
    """,
    "a long kernel": LONG_KERNEL,
    "cycles of live objects": """
        device = hetero.select_device()
        part = device.create_sub_devices(equally=device.partition_granularity)[0]
        queue = hetero.Queue(part, context=hetero.Context([device]))
        array = queue.zeros(64, "i4")
        with queue.capture() as graph:
            queue.launch(bump, array, size=64)
        queue.replay(graph)
        cycle = [queue, array, graph, queue.record(), hetero.malloc_device(8, queue)]
        cycle.append(cycle)
    """,
    "daemon threads that launch, wait and build": """
        def work(index):
            queue = hetero.Queue()
            for turn in range(1 << 30):
                array = queue.zeros(256, "i4")
                queue.launch(bump, array, size=256)
                if index == 1:
                    array.numpy()
                if index == 2:
                    hetero.Program(f"__kernel void k{turn}() {{}}").build()
                started.set()

        started = threading.Event()
        for index in range(3):
            threading.Thread(target=work, args=(index,), daemon=True).start()
        started.wait()
        time.sleep(0.3)
    """,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit_is_clean(run, tmp_path, ending):
    output = run(ENDINGS[ending], "\nprint('end')", POCL_CACHE_DIR=str(tmp_path / "pocl"))
    assert output == "end\n"


def test_other_libraries_files_are_flushed_under_a_running_kernel(run, device, tmp_path):
    output = run(
        f"""
        import ctypes
        libc = ctypes.CDLL(None)
        libc.fopen.restype = libc.strdup.restype = ctypes.c_void_p
        file = ctypes.c_void_p(libc.fopen({bytes(tmp_path / "results")!r}, b"w"))
        libc.fputs(b"buffered", file)
        libc["__cxa_atexit"](libc.puts, ctypes.c_void_p(libc.strdup(b"handler")), None)
        """,
        LONG_KERNEL,
    )
    assert (tmp_path / "results").read_text() == "buffered"
    if "Intel" not in device.platform.name:
        assert output == "handler\n"


def test_files_are_flushed_when_the_handlers_are_skipped_and_a_thread_is_reading(
    run, device, tmp_path
):
    if device.type != "cpu":
        pytest.skip("work on a GPU never makes hetero skip the handlers")
    output = run(
        LONG_KERNEL,
        f"""
        import ctypes
        from hetero._devices.device import hardware_of
        hardware_of(queue.device).backend.can_exit = lambda device: False
        libc = ctypes.CDLL(None)
        libc.fopen.restype = libc.fdopen.restype = ctypes.c_void_p
        file = ctypes.c_void_p(libc.fopen({bytes(tmp_path / "results")!r}, b"w"))
        libc.fputs(b"buffered", file)
        silent = ctypes.c_void_p(libc.fdopen(os.pipe()[0], b"r"))
        threading.Thread(target=libc.fgetc, args=[silent], daemon=True).start()
        """,
    )
    assert (output, (tmp_path / "results").read_text()) == ("", "buffered")


def test_hetero_still_works_in_the_users_exit_handlers(run_python, device):
    script = "import atexit\natexit.register(lambda: print(queue.full(3, 7, 'i4').numpy()))\n"
    result = run_python(script + PRELUDE + "queue = hetero.Queue()", HETERO_DEVICE=device.id)
    assert (result.returncode, result.stdout, result.stderr) == (0, "[7 7 7]\n", "")


@pytest.mark.parametrize("wait", ["queue.wait()", "queue.record().wait()", "cell.numpy()"])
def test_ctrl_c_interrupts_a_wait(device, wait):
    script = f"""
event = queue.record()
try:
    print("waiting", flush=True)
    {wait}
except KeyboardInterrupt:
    print("interrupted while busy" if not event.done else "too late", flush=True)
os._exit(0)
"""
    command = [sys.executable, "-c", PRELUDE + LONG_KERNEL + script]
    environment = {**os.environ, "HETERO_DEVICE": device.id}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "waiting\n"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted while busy\n"


def test_finalizers_may_call_hetero_at_any_moment(run):
    output = run("""
        queue, other = hetero.Queue(), hetero.Queue()
        total = queue.zeros(16, "i4")
        finalized = []

        class Owner:
            def __init__(self):
                self.cycle = self
                self.array = other.zeros(16, "i4")
                self.address = hetero.malloc_device(64, queue)

            def __del__(self):
                hetero.free(self.address, queue.context)
                queue.launch(bump, total, size=16)
                if len(finalized) % 5 == 0:
                    queue.wait()
                finalized.append(None)

        def work():
            for _ in range(200):
                Owner()
                other.launch(bump, total, size=16)

        queue.launch(bump, total, size=16)
        other.launch(bump, total, size=16)
        gc.set_threshold(1, 1, 1)
        threads = [threading.Thread(target=work) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        gc.collect()
        print(len(finalized), set(total.numpy().tolist()), queue.context.memory_stats()[0])
    """)
    assert output == "400 {802} 1\n"
