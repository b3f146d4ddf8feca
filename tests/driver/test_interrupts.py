"""Ctrl-C at the moments where it could leave something held."""

import itertools
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hetero
from hetero._base import process
from hetero._devices.device import hardware_of
from hetero.conformance._tests.support import add


def interrupt_at(moment, action):
    """Raises where Python looks for signals: as functions start, and as C functions return."""
    moments = itertools.count()
    struck = []

    def strike(frame, event, argument):
        if event in ("call", "c_return") and next(moments) == moment:
            struck.append(event)
            raise KeyboardInterrupt

    try:
        sys.setprofile(strike)
        action()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return bool(struck)


def another_thread_can_lock(device):
    def lock_and_unlock():
        with hardware_of(device).driver.lock:
            pass

    thread = threading.Thread(target=lock_and_unlock, daemon=True)
    thread.start()
    thread.join(10)
    return not thread.is_alive()


def test_an_interrupted_driver_call_does_not_hold_up_the_exit(device):
    moment = 0
    while interrupt_at(moment, lambda: hardware_of(device).call(int)):
        assert process.driver_calls == []
        moment += 1
    assert moment > 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "work", ["launch", "allocate", "order", "copy", "borrow", "capture", "clean up"]
)
def test_an_interrupt_at_any_moment_leaves_the_queue_working(queue, monkeypatch, work):
    swallowed = []
    monkeypatch.setattr(sys, "unraisablehook", lambda each: swallowed.append(repr(each.object)))
    other, host = hetero.Queue(queue.device, context=queue.context), np.zeros(4, "i4")
    array = queue.zeros(4, "i4")

    def capture():
        with queue.capture():
            queue.fill(array, 1)

    actions = {
        "launch": lambda: (add(queue, array, array, 1), queue.wait()),
        "allocate": lambda: [queue.empty(40_000, "u1") for _ in range(2)],
        "order": lambda: (queue.fill(array, 1), other.fill(array, 2), other.record().wait()),
        "copy": lambda: (queue.copy(array, host), array.numpy()),
        "borrow": lambda: queue.copy(array, hetero.from_dlpack(host)),
        "capture": capture,
        "clean up": lambda: queue.context.trim(),
    }
    actions[work]()
    for moment in itertools.count():
        struck = interrupt_at(moment, actions[work])
        assert another_thread_can_lock(queue.device)
        fresh = queue.full(10_000, moment, "i4")
        add(other, array, fresh, 1)
        other.wait(timeout=20)
        assert array.numpy().tolist() == [moment + 1] * 4
        if not struck:
            break
    assert moment > 0
    assert work == "borrow" or not swallowed  # the end of a lease has to be Python code


def test_an_interrupted_wait_for_the_lock_is_a_keyboard_interrupt(queue):
    array, lock = queue.zeros(4, "i4"), hardware_of(queue.device).driver.lock
    with ThreadPoolExecutor(1) as holder:
        for call in (lambda: queue.fill(array, 1), lambda: queue.empty(4, "i4")):
            holder.submit(lock.acquire).result()
            try:
                with pytest.raises(KeyboardInterrupt):
                    interrupt = (threading.get_ident(), signal.SIGINT)
                    threading.Timer(0.2, signal.pthread_kill, interrupt).start()
                    call()
            finally:
                holder.submit(lock.release).result()
    assert array.numpy().tolist() == [0] * 4
