"""What the core does for a backend that declares more, and for one that declares nothing."""

import textwrap

import pytest

from hetero._contract.capabilities import capabilities_of
from hetero.backend import Backend, Capability
from hetero_host import HostBackend

HOSTS = Capability.TIMING | Capability.CONCURRENT_PLATFORMS | Capability.IMAGES
PRELUDE = """
import ctypes, threading
import numpy as np, pytest
import hetero
from extensions import *
"""


@pytest.fixture
def check(site):
    return lambda code: site.check(PRELUDE + textwrap.dedent(code), HETERO_BACKENDS="host")


def method(self, *arguments):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({}, HOSTS),
        ({"capabilities": Capability.NONE, "elapsed": method}, Capability.NONE),
        ({"capabilities": Capability.FOREIGN_MEMORY}, Capability.FOREIGN_MEMORY),
        ({"find_foreign": method}, HOSTS | Capability.FOREIGN_MEMORY),
        ({"elapsed": Backend.elapsed}, HOSTS ^ Capability.TIMING),
        ({"capabilities": {"its own use": "of the name"}}, HOSTS),
    ],
)
def test_a_declaration_wins_and_methods_speak_where_there_is_none(body, expected):
    backend = type("Derived", (HostBackend,), body)()
    assert capabilities_of(backend, Backend) == expected


def test_a_launcher_that_asks_learns_each_pointers_memory(check):
    check("""
        backend, queue = registered(SeesPointers), hetero.Queue("extended")
        kernel = hetero.Program('''
            typedef struct __attribute__((packed)) { char tag; __global int *p; } held;
            kernel void k(int n, global int *a, global const int *b, global int *c, held d) {}
        ''').kernel("k")
        whole, raw = queue.zeros(100, "i4"), hetero.malloc_device(40, queue)
        host = np.zeros(4, "i4")
        borrowed = hetero.from_dlpack(host, queue=queue)
        arguments = (kernel, 1, whole[10:20], raw + 8, None, (1, borrowed))
        queue.launch(*arguments, size=1)
        with queue.capture() as graph:
            queue.launch(*arguments, size=1)
        queue.launch(kernel, 1, None, None, None, (1, None), size=1)
        queue.replay(graph)
        queue.wait()
        slab_of_whole, slab_of_raw = backend.allocated
        expected = [
            (8, whole.ptr + 40, whole.ptr + 40, 40, True, slab_of_whole),
            (16, raw + 8, raw, 40, False, slab_of_raw),
            (33, host.ctypes.data, host.ctypes.data, 16, True, None),
        ]
        assert backend.seen == [expected, [], expected], backend.seen
    """)


@pytest.mark.parametrize(
    ("capabilities", "other", "overlaps"),
    [
        ("HostBackend.capabilities", "extended:1", True),
        ("Capability.TIMING", "host", True),
        ("Capability.TIMING", "extended:1", False),
    ],
)
def test_a_slow_enqueue_holds_up_only_what_its_backend_says(check, capabilities, other, overlaps):
    check(f"""
        backend = registered(TwoPlatforms, capabilities={capabilities})
        kernel = hetero.Program("__kernel void k(__global int *a) {{ *a += 1; }}").kernel("k")
        done = threading.Event()

        def work_elsewhere():
            queue = hetero.Queue({other!r})
            array = queue.zeros(1 << 16, "i4")
            queue.launch(kernel, array, size=1)
            queue.launch(kernel, hetero.from_dlpack(np.zeros(4, "i4"), queue=queue), size=1)
            hetero.free(hetero.malloc_device(1 << 20, queue), queue.context)
            queue.wait()
            queue.context.trim()
            assert array.numpy()[0] == 1
            done.set()

        slow = hetero.Queue("extended:0")
        array = slow.empty(4, "u1")
        with hetero.profile() as profile:
            hetero.Queue("extended:0").fill(array, 1)  # leaves a chore on the slow platform
            threads = [
                threading.Thread(target=slow.fill, args=(array, 7)),
                threading.Thread(target=work_elsewhere),
            ]
            threads[0].start()
            assert backend.entered.wait(30)
            threads[1].start()
            assert done.wait({50 if overlaps else 3}) is {overlaps}
            backend.let_go.set()
            for thread in threads:
                thread.join()
        assert done.is_set() and array.numpy().tolist() == [7] * 4
        assert sorted(record.name for record in profile.records) == ["fill"] * 3 + ["k"] * 2
    """)


@pytest.mark.parametrize("version_1", [False, True])
def test_any_dlpack_device_type_shares_memory(check, version_1):
    # A subclass that only defines the method is how version 1 said that it has it.
    made = "TwoCardsOfVersion1, find_foreign=TwoCards.find_foreign" if version_1 else "TwoCards"
    check(f"""
        backend, queue = registered({made}), hetero.Queue("extended:1")
        kernel = hetero.Program("__kernel void k(__global int *a) {{ *a += 1; }}").kernel("k")
        tensor = Tensor(backend, 1)
        queue.launch(kernel, tensor, size=1)
        assert tensor.data.tolist() == [6, 5, 5, 5]
        assert hetero.get_pointer_device(tensor.data.ctypes.data) is queue.device
        imported = hetero.from_dlpack(Tensor(backend, 0))
        assert (imported.device.id, imported.numpy().tolist()) == ("extended:gpu:0", [5] * 4)
        array = queue.zeros(4, "i4")
        assert array.__dlpack_device__() == (backend.device_type, 1)
        assert hasattr(array, "__cuda_array_interface__") is {version_1}
        slow = hetero.from_dlpack(Tensor(backend, 1), queue=queue)  # keeps the queue busy
        queue.fill(array, 9)
        capsule = array.__dlpack__(stream=id(tensor.stream))
        seen = ctypes.c_int()
        backend.copy(tensor.stream, ctypes.addressof(seen), array.ptr, 4)
        assert backend.wait(backend.record(tensor.stream, False), 60)
        assert seen.value == 9
        with pytest.raises(hetero.ArgumentError, match="in place.*to_device"):
            hetero.Queue("host").launch(kernel, tensor, size=1)
    """)


@pytest.mark.parametrize("tensor", ["Tensor", "InterfaceTensor"])
def test_a_producer_is_followed_on_its_own_devices_stream(check, tensor):
    check(f"""
        backend = registered(TwoCards, device_type=2)
        for selector in ("extended:0", "extended:1", "host"):
            queue = hetero.Queue(selector)
            assert queue.to_device({tensor}(backend, 1)).numpy().tolist() == [5] * 4
    """)


@pytest.mark.parametrize(("answer", "starts"), [("True", True), ("False", False), ("1 / 0", False)])
def test_a_pointer_query_starts_only_a_driver_that_is_running(site, answer, starts):
    plugin = f"""
        from extensions import TwoCards
        from hetero.backend import hookimpl

        @hookimpl
        def hetero_backends():
            return [type("Cards", (TwoCards,), {{"name": "cards"}})()]

        @hookimpl
        def hetero_driver_is_running():
            return {answer}
    """
    site.install("cards", plugin)
    code = f"""
        import hetero
        from hetero._driver.hardware import all_hardware

        assert hetero.get_pointer_type(4096) == "unknown"
        assert [each.backend.name for each in all_hardware] == ["cards"] * {2 * starts}
    """
    site.check(code, HETERO_BACKENDS="cards,host")
