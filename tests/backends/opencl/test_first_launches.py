"""The events through which a driver may report a failed compile."""

import pyopencl as cl
import pytest

import hetero
from hetero_opencl import _api, _symbols
from hetero_opencl._first_launches import FirstLaunches


@pytest.fixture
def new_event(opencl, queue):
    if not _symbols.ARE_USED:
        pytest.skip("this retains events through the C function")
    context = cl.CommandQueue.from_int_ptr(queue.native_handle).context

    def new(launches, queue):
        event = cl.UserEvent(context)
        _symbols.retain_event(event.int_ptr)
        launches.pending.append((queue, event.int_ptr))
        return event

    return new


def test_a_busy_queue_costs_one_question_and_hides_no_other(new_event, monkeypatch):
    launches, asked, ask = FirstLaunches(), [], _api.is_complete
    monkeypatch.setattr(_api, "is_complete", lambda event: asked.append(event) or ask(event))
    busy, done = [new_event(launches, 1) for _ in range(50)], new_event(launches, 2)
    done.set_status(cl.command_execution_status.COMPLETE)
    launches.check()
    assert asked == [busy[0].int_ptr, done.int_ptr]
    for event in busy:
        event.set_status(cl.command_execution_status.COMPLETE)
    launches.check()
    assert not launches.pending


def test_a_failure_is_raised(new_event):
    launches = FirstLaunches()
    new_event(launches, 1).set_status(-5)
    with pytest.raises(hetero.DeviceLostError, match="a command failed"):
        launches.check()
