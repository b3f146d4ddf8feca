"""Large copies through pinned chunks. On a CPU the route is forced, with the real driver below."""

import dataclasses

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero._memory import reserve
from hetero._queues import routes, staging
from hetero._queues.spare import home_queue


@pytest.fixture(autouse=True)
def discrete(device, monkeypatch):
    hardware = hardware_of(device)
    monkeypatch.setattr(
        hardware, "info", dataclasses.replace(hardware.info, uses_host_memory=False)
    )
    monkeypatch.setattr(hardware, "stages_copies", "usm_host" in device.aspects)
    monkeypatch.setattr(staging, "MAX_CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr(routes, "_RELAY_BYTES", 1 << 20)


@pytest.mark.parametrize("nbytes", [1, 1 << 16, (1 << 16) + 1, 1 << 20, (1 << 20) + 1, 5_000_003])
def test_every_byte_arrives_and_no_other(queue, nbytes):
    data = np.random.default_rng(nbytes).integers(0, 255, nbytes, np.uint8)
    guarded, sent = queue.full(nbytes + 2, 255, "u1"), data.copy()
    queue.copy(guarded[1:-1], sent)
    sent[:] = 0
    np.testing.assert_array_equal(guarded.numpy(), [255, *data, 255])
    back = np.full(nbytes + 2, 255, np.uint8)
    queue.copy(back[1:-1], guarded[1:-1])
    np.testing.assert_array_equal(back, [255, *data, 255])


def test_a_copy_between_backends_is_relayed_in_pieces(queue):
    data = np.random.default_rng(0).random(700_001, "f4")
    for elsewhere in hetero.get_devices():
        far = hetero.Queue(elsewhere).to_device(queue.to_device(data))
        np.testing.assert_array_equal(queue.to_device(far).numpy(), data)


def test_staging_memory_is_bounded(queue, monkeypatch):
    monkeypatch.setattr(reserve, "MAX_PENDING_BYTES", 1 << 20)
    context = home_queue(queue.device.root).context
    context.trim()
    data = np.arange(16 << 20, dtype="i4")
    np.testing.assert_array_equal(queue.to_device(data).numpy(), data)
    assert context.memory_stats().reserved_bytes < data.nbytes // 8


def test_a_thread_can_still_copy_after_the_main_one_has_ended(run_python, device):
    script = """
        import threading, numpy as np, hetero
        queue = hetero.Queue()
        queue.device._hardware.stages_copies = "usm_host" in queue.device.aspects
        data = np.arange(4_000_000)

        def late():
            threading.main_thread().join()
            print(np.array_equal(queue.to_device(data).numpy(), data))

        threading.Thread(target=late).start()
    """
    result = run_python(script, HETERO_DEVICE=device.id)
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_no_move_outlives_a_transfer_that_is_interrupted_at_its_end(monkeypatch):
    source, target, started = np.ones(8, "u1"), np.zeros(8, "u1"), []

    def interrupt(moves):
        raise KeyboardInterrupt

    monkeypatch.setattr(staging.Move, "start", lambda move: started.append(move))
    monkeypatch.setattr(staging._Moves, "finish_oldest", interrupt)
    with pytest.raises(KeyboardInterrupt), staging._Moves(1 << 30) as moves:
        moves.start(target.ctypes.data, source.ctypes.data, 8, None)
    started[0].run()  # as a thread that gets to it late
    assert not target.any()
