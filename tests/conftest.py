"""Shared fixtures. HETERO_TEST_DEVICES, selectors between semicolons, narrows the devices."""

import os
import signal
import subprocess
import sys
import tempfile
import textwrap

import pytest

import hetero

# Before any driver loads, so that tests neither read nor fill the user's caches.
_caches = tempfile.TemporaryDirectory()
for _variable in ("HETERO_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"):
    os.environ.setdefault(_variable, os.path.join(_caches.name, _variable.lower()))

# A shell's background job ignores Ctrl-C, and so would its children, which some tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

_CHECKS_OF_INPUT = ("test_inputs", "test_options", "test_refusals")


def devices_under_test():
    found = []
    for selector in os.environ.get("HETERO_TEST_DEVICES", "").split(";"):
        # With no match, select_device says why.
        found += hetero.get_devices(selector) or [hetero.select_device(selector)]
    return list(dict.fromkeys(found))


@pytest.hookimpl(tryfirst=True)  # before -m is applied
def pytest_collection_modifyitems(items):
    for item in items:
        computes = item.path.parent.name in ("opencl_c", "algorithms", "checking")
        if computes and "device" in item.fixturenames and item.path.stem not in _CHECKS_OF_INPUT:
            item.add_marker("per_driver")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames and metafunc.cls is None:
        devices = devices_under_test()
        metafunc.parametrize("device", devices, ids=[each.id for each in devices], scope="session")


@pytest.fixture(autouse=True)
def _without_checks(request):
    if request.node.get_closest_marker("unchecked"):
        request.getfixturevalue("monkeypatch").setenv("HETERO_CHECK", "0")


@pytest.fixture
def queue(device):
    """In a context of its own, so that a test sees only its own memory."""
    return hetero.Queue(device, context=hetero.Context([device]))


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new interpreter, with extra environment variables as keywords."""

    def run(script, *, timeout=120, **variables):
        with tempfile.NamedTemporaryFile("w", suffix=".py", dir=tmp_path, delete=False) as file:
            file.write(textwrap.dedent(script))
        return subprocess.run(
            [sys.executable, file.name],
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    return run


@pytest.fixture(scope="session")
def lacking():
    """Skips a test for want of something, or fails it where HETERO_REQUIRE_GPU is set."""
    return pytest.fail if os.environ.get("HETERO_REQUIRE_GPU") == "1" else pytest.skip


@pytest.fixture(scope="session")
def gpu(lacking):
    try:
        return hetero.select_device("cuda")
    except hetero.DeviceNotFoundError as error:
        return lacking("needs an NVIDIA GPU" if lacking is pytest.skip else str(error))
