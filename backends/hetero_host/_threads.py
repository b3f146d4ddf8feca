"""Threads that run calls in order: one for each queue, and one for each CPU."""

import os
import threading
from collections.abc import Callable, Collection
from queue import SimpleQueue
from typing import Any

Call = Callable[[], Any]

_RETRY_SECONDS = 0.02
_thread = threading.local()


def is_on_a_lane() -> bool:
    return hasattr(_thread, "is_lane")


class Task:
    """A call on a lane. Ctrl-C can leave a Future's lock held, which would stop its lane."""

    def __init__(self, call: Call, finished: "SimpleQueue[Task] | None" = None) -> None:
        self._calls = [call]  # whoever takes it out decides whether it runs
        self._finished = finished
        self._gate = threading.Lock()
        self._gate.acquire()
        self._value: Any = None
        self._error: Exception | None = None
        self.done = False

    def claim(self) -> Call | None:
        try:
            return self._calls.pop()
        except IndexError:
            return None

    def run(self, call: Call) -> None:
        try:
            self._value = call()
        except Exception as error:
            self._error = error

    def finish(self) -> None:
        self.done = True
        self._gate.release()
        if self._finished is not None:
            self._finished.put(self)

    def wait(self, seconds: float) -> None:
        # An interrupted waiter may keep the gate, and then the others wait out their time.
        if not self.done and self._gate.acquire(timeout=seconds):
            self._gate.release()

    def result(self) -> Any:
        while not self.done:
            self.wait(_RETRY_SECONDS)
        if self._error is not None:
            raise self._error
        return self._value


class Lane:
    """Like a ThreadPoolExecutor of one thread, but exit does not wait for its work."""

    def __init__(self, cpus: Collection[int], name: str) -> None:
        self._tasks: SimpleQueue[Task | None] = SimpleQueue()
        self._running = False
        thread = threading.Thread(target=self._serve, name=f"hetero-host-{name}", daemon=True)
        thread.start()
        os.sched_setaffinity(thread.native_id or 0, cpus)

    @property
    def backlog(self) -> int:
        return self._tasks.qsize() + self._running

    def submit(self, call: Call, finished: SimpleQueue[Task] | None = None) -> Task:
        task = Task(call, finished)
        self._tasks.put(task)
        return task

    def close(self) -> None:
        self._tasks.put(None)

    def _serve(self) -> None:
        _thread.is_lane = True
        for task in iter(self._tasks.get, None):
            if call := task.claim():
                self._running = True
                task.run(call)
                self._running = False  # before the waiter wakes and looks for an idle lane
                del call  # which holds a module, or the host's memory
                task.finish()


_workers: dict[int, Lane] = {}
_workers_lock = threading.Lock()


def share(cpus: Collection[int], work: Call, most: int) -> None:
    """Calls `work` on up to `most` CPUs; each call takes work-groups until none is left.

    All queues use the same lane for a CPU, so kernels never compete for one.
    """
    finished: SimpleQueue[Task] = SimpleQueue()
    with _workers_lock:
        for cpu in cpus:
            if cpu not in _workers:
                _workers[cpu] = Lane([cpu], f"cpu{cpu}")
        idlest = sorted((_workers[cpu] for cpu in cpus), key=lambda lane: lane.backlog)
        tasks = [lane.submit(work, finished) for lane in idlest[:most]]
    # Once one call returns, those still behind another queue's kernel have nothing left to do.
    ended = [finished.get()]
    started = [task for task in tasks if task.claim() is None]
    ended += [finished.get() for _ in started[1:]]
    for task in ended:
        task.result()
