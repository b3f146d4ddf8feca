"""The re-entrant lock, compiled or not."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hetero._base.lock import Lock


def test_threads_exclude_each_other_and_may_enter_again():
    lock, total = Lock(), [0]

    def add(_):
        for _ in range(200):
            with lock, lock:
                seen = total[0]
                time.sleep(0)  # lets the others run
                total[0] = seen + 1

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add, range(4)))
    assert total == [800]


def test_trying_succeeds_unless_another_thread_holds_it():
    lock = Lock()
    assert lock.acquire(blocking=False)
    assert lock.acquire(blocking=False)
    with ThreadPoolExecutor(1) as other:
        for expected in (False, True):
            lock.release()
            assert other.submit(lock.acquire, blocking=False).result() is expected


def test_only_the_owner_may_release():
    lock = Lock()
    with lock, ThreadPoolExecutor(1) as thread:
        assert isinstance(thread.submit(lock.release).exception(), RuntimeError)
        assert not thread.submit(lock.acquire, False).result()


def test_an_interrupted_wait_leaves_the_lock_usable():
    lock = Lock()
    main = threading.get_ident()
    with ThreadPoolExecutor(1) as owner:
        owner.submit(lock.acquire).result()
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.pthread_kill, (main, signal.SIGINT)).start()
            lock.acquire()
        owner.submit(lambda: (time.sleep(0.05), lock.release()))
        with lock:
            waiting = owner.submit(lock.acquire)
            time.sleep(0.05)
            assert not waiting.done()
        waiting.result(10)
