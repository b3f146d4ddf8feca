"""Gathers the files of `_tests` into one class that pytest collects, and gives them devices."""

import importlib
import os
import pkgutil
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from types import ModuleType
from typing import NamedTuple

import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero.conformance import _tests

DEVICES_VARIABLE = "HETERO_TEST_DEVICES"
ROOT_PROPERTY = "hetero_root"


class Target(NamedTuple):
    """A slice is made when a test asks for it, so that a refusal fails tests, not collection."""

    selected: hetero.Device
    sliced: bool

    def __str__(self) -> str:
        return self.selected.id + ("-slice" if self.sliced else "")


def suite(*selectors: str) -> type:
    """A test class, to be bound to a name that starts with `Test` in a pytest module.

    It tests every device that the selectors match, and a slice of each. With no selector it takes
    them from HETERO_TEST_DEVICES (separated by `;`), or else tests every root. A selector that
    matches nothing is an error.
    """
    topics = {}
    for found in pkgutil.iter_modules(_tests.__path__):
        if found.name.startswith("test_"):
            module = importlib.import_module(f"{_tests.__name__}.{found.name}")
            name = found.name.title().replace("_", "")
            topics[name] = _topic_class(name, module, selectors)
    return type("TestConformance", (), topics)


def _topic_class(name: str, module: ModuleType, selectors: Sequence[str]) -> type:
    tests = {key: staticmethod(test) for key, test in vars(module).items() if key[:5] == "test_"}
    return type(name, (Topic,), {"selectors": selectors, **tests})


def find_devices(selectors: Sequence[str]) -> list[hetero.Device]:
    """All matches, or `DeviceNotFoundError` for the first selector that has none."""
    listed = [text for text in os.environ.get(DEVICES_VARIABLE, "").split(";") if text.strip()]
    devices = []
    for selector in selectors or listed or [""]:
        # With no match, select_device raises, and says why each backend is unavailable.
        devices += hetero.get_devices(selector) or [hetero.select_device(selector)]
    return list(dict.fromkeys(devices))


def upper_half(device: hetero.Device) -> hetero.Device:
    """A slice that does not start at unit 0, where the device has room for one."""
    step = device.partition_granularity
    half = device.compute_units // step // 2 * step
    if not half:
        return device.create_sub_devices(counts=[device.compute_units])[0]
    return device.create_sub_devices(counts=[half, half])[1]


class Topic:
    """The base of each file's class. Fixtures on a class win over those of any conftest.py."""

    selectors: Sequence[str] = ()

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        marks = []
        if getattr(metafunc.function, "is_slow", False):
            # The project that includes the suite may not have declared this marker.
            metafunc.config.addinivalue_line("markers", "slow: takes gigabytes or many seconds")
            marks.append(pytest.mark.slow)
        forms = (False, True) if "device" in metafunc.fixturenames else (False,)
        targets = [Target(found, form) for found in find_devices(self.selectors) for form in forms]
        cases = [pytest.param(target, id=str(target), marks=marks) for target in targets]
        metafunc.parametrize("target", cases, indirect=True)

    @pytest.fixture(autouse=True)
    def target(self, request: pytest.FixtureRequest) -> Target:
        target: Target = request.param
        request.node.user_properties.append((ROOT_PROPERTY, target.selected.root.id))
        if request.node.get_closest_marker("slow") and "slow" not in request.config.option.markexpr:
            pytest.skip("slow: select it with -m slow")
        hardware = hardware_of(target.selected)
        if hardware.info.is_synchronous and hasattr(request.function, "watches_work"):
            pytest.skip("the device runs each command as it is enqueued")
        name = request.function.__name__
        case = request.node.callspec.id.replace(str(target), "").strip("-")
        for pattern, reason in hardware.backend.known_failures(hardware.info.handle).items():
            if fnmatchcase(name, pattern) or fnmatchcase(f"{name}/{case}", pattern):
                if reason.startswith("crash:"):
                    pytest.xfail(reason)
                request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
        return target

    @pytest.fixture
    def root(self, target: Target) -> hetero.Device:
        """A test that takes this alone runs once per device, and makes its own slices."""
        return target.selected.root

    @pytest.fixture
    def device(self, target: Target) -> hetero.Device:
        """The selected device, then a slice of it."""
        return upper_half(target.selected) if target.sliced else target.selected

    @pytest.fixture
    def queue(self, device: hetero.Device) -> Iterator[hetero.Queue]:
        queue = hetero.Queue(device)
        yield queue
        queue.wait()

    @pytest.fixture
    def other(self, device: hetero.Device) -> Iterator[hetero.Queue]:
        """A second queue. It is on the root, so that it has units free while `queue` is busy."""
        queue = hetero.Queue(device.root)
        yield queue
        queue.wait()
