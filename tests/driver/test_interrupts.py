"""Ctrl-C at the moments where it could leave something held."""

import itertools
import sys
import threading

import numpy as np

import hetero
from hetero._base import process
from hetero._devices.device import hardware_of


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


def test_an_interrupted_release_of_borrowed_memory_keeps_no_lock(monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", lambda unraisable: None)
    for moment in itertools.count():
        held = [hetero.from_dlpack(np.zeros(4))]
        device = held[0].device
        struck = interrupt_at(moment, held.clear)
        assert another_thread_can_lock(device)
        if not struck:
            break
    assert moment > 3
