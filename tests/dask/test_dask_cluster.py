"""Real `distributed` clusters on loopback. Tasks are local functions, which travel by value."""

import contextlib
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import hetero

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")

from hetero.dask import DevicePlugin, get_queue, map_blocks  # noqa: E402

ADD = """
    #include "amount.h"
    __kernel void add(__global int *y, __global const int *x, int tag) {
        y[get_global_id(0)] += x[get_global_id(0)] + AMOUNT;
    }"""


@contextlib.contextmanager
def cluster(workers, threads=1, **options):
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its HTTP server, else on 8787
            memory_limit=None,
            **options,
        ) as started,
        distributed.Client(started) as client,
    ):
        yield client


def devices_of(client):
    """The ids of the devices that tasks get, one for each worker."""
    tasks = [
        client.submit(lambda: get_queue().device.id, workers=[worker], pure=False)
        for worker in client.nthreads()
    ]
    return sorted(client.gather(tasks))


@pytest.fixture(scope="module")
def cpu():
    device = hetero.select_device("cpu")
    if device.partition_granularity * 2 > device.compute_units:
        pytest.skip("the CPU cannot be cut in two")
    return device


@pytest.fixture(scope="module")
def halves(cpu):
    return sorted(part.id for part in cpu.create_sub_devices(counts=[cpu.compute_units // 2] * 2))


@pytest.fixture(scope="module")
def client(cpu):
    with cluster(2) as client:
        client.register_plugin(DevicePlugin(cpu.id, workers_per_device=2))
        yield client


@pytest.fixture
def add(tmp_path):
    (tmp_path / "add.cl").write_text(ADD)
    (tmp_path / "amount.h").write_text("#define AMOUNT 7\n")
    return hetero.Program.from_file(tmp_path / "add.cl").kernel("add")


def test_the_cluster_listens_on_loopback_only(client):
    psutil = pytest.importorskip("psutil")
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_each_worker_has_a_slice_of_its_own(client, halves):
    assert devices_of(client) == halves


def test_arrays_and_kernels_arrive_on_the_workers_device(client, cpu, add):
    def double(kernel, array):
        get_queue().launch(kernel, array, array, 0, size=array.size)
        return array.device is get_queue().device, array

    array = hetero.Queue(cpu).to_device(np.arange(4, dtype="i4"), kind="shared")
    for worker in client.nthreads():
        is_local, result = client.submit(double, add, array, workers=[worker], pure=False).result()
        assert is_local
        assert (result.kind, result.numpy().tolist()) == ("shared", [7, 9, 11, 13])


def test_the_result_is_right_after_a_worker_is_killed(client, halves, add, tmp_path):
    fuse = tmp_path / "fuse"
    fuse.touch()

    def tag(block):
        """The first worker to reach a middle block dies, with results of its own in memory."""
        if 20_000 <= block.start[0] < 25_000:
            with contextlib.suppress(FileNotFoundError):
                fuse.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
        return 0

    before = set(client.run(os.getpid).values())
    x = da.arange(40_000, dtype="i4", chunks=1000)
    result = map_blocks(add, map_blocks(add, x, x, 0), x, tag)
    np.testing.assert_array_equal(result.compute(), np.arange(40_000) * 3 + 14)
    assert not fuse.exists()
    client.wait_for_workers(2, timeout=120)
    assert len(before & set(client.run(os.getpid).values())) == 1
    assert devices_of(client) == halves  # the replacement took the free slice


def test_a_mistake_on_a_worker_comes_back_as_it_was_raised(client, add):
    with pytest.raises(hetero.ArgumentError, match="float64, not int32"):
        map_blocks(add, da.ones(4), da.ones(4), 0).compute()


def devices_of_two_threads(client):
    def meet():
        worker = distributed.get_worker()
        vars(worker).setdefault("meeting", threading.Barrier(2)).wait(60)
        return get_queue().device.id

    return sorted(client.gather([client.submit(meet, pure=False) for _ in range(2)]))


def test_threads_get_slices_and_extra_workers_share(cpu, halves, caplog):
    with cluster(1, threads=2, processes=False) as client:
        with pytest.raises(hetero.InvalidValueError, match="cannot be cut into 9999"):
            client.register_plugin(DevicePlugin(cpu.id, workers_per_device=9999))
        client.register_plugin(DevicePlugin(cpu.id, slice_per_thread=True))
        assert devices_of_two_threads(client) == halves
        client.register_plugin(DevicePlugin(cpu.id))
        client.cluster.scale(2)
        client.wait_for_workers(2, timeout=60)
        assert devices_of(client) == [cpu.id] * 2
        assert f"shares {cpu.id}" in caplog.text


@pytest.mark.gpu
def test_a_gpu_is_cut_between_the_threads_of_one_worker(gpu, add):
    with cluster(1, threads=2) as client:
        client.register_plugin(DevicePlugin(gpu.id, slice_per_thread=True))
        parts = [hetero.select_device(name) for name in devices_of_two_threads(client)]
        assert parts[0] is not parts[1]
        assert parts[0].parent is parts[1].parent is gpu
        x = da.arange(1 << 22, dtype="i4", chunks=1 << 18)
        result = map_blocks(add, x, x, 0).compute()
    np.testing.assert_array_equal(result, np.arange(1 << 22) * 2 + 7)


def test_a_scheduler_needs_no_device(tmp_path):
    def total(array, device):
        return int(array.numpy().sum()), array.device is device

    queue, file = hetero.Queue("cpu"), str(tmp_path / "scheduler.json")
    options = ["--host", "127.0.0.1", "--scheduler-file", file]
    options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    roles = [
        (["dask_scheduler", "--port", "0"], {"HETERO_BACKENDS": "none"}),
        (["dask_worker", "--no-nanny", "--nthreads", "1"], {}),
    ]
    with contextlib.ExitStack() as running:
        for (module, *own), variables in roles:
            command = [sys.executable, "-m", f"distributed.cli.{module}", *own, *options]
            process = running.enter_context(subprocess.Popen(command, env=os.environ | variables))
            running.callback(process.kill)
        client = running.enter_context(distributed.Client(scheduler_file=file, timeout=120))
        task = client.submit(total, queue.full(4, 2, "i4"), queue.device)
        assert task.result(120) == (8, True)


def test_a_program_that_hosts_a_scheduler_still_opens_its_own_pickles(run_python):
    script = """
        import copy, pickle, distributed, hetero
        array = hetero.Queue("cpu").full(2, 7, "i4")
        with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None):
            print(pickle.loads(pickle.dumps(array)), copy.deepcopy(array.device) is array.device)
    """
    result = run_python(script)
    assert result.stdout == "[7 7] True\n", result.stderr
