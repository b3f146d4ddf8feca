"""Fails unless a tox environment is about to test the build and the device that it names."""

import argparse
import os
import sys
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import hetero

HOT_MODULES = ("hetero._queues.submitter", "hetero_opencl._native")


def check_build(compiled: bool) -> None:
    for name in HOT_MODULES:
        file = Path(import_module(name).__file__ or "")
        if not file.is_relative_to(sys.prefix):
            sys.exit(f"{name} comes from {file}, outside this environment")
        if file.name.endswith(tuple(EXTENSION_SUFFIXES)) != compiled:
            wanted = "compiled: install a C compiler and Python's headers"
            sys.exit(f"{file} should be {wanted if compiled else 'uncompiled'}")


def check_devices(platform: str, on_buffers: bool) -> None:
    for selector in os.environ.get("HETERO_TEST_DEVICES", "").split(";"):
        try:
            devices = hetero.get_devices(selector) or [hetero.select_device(selector)]
        except hetero.DeviceNotFoundError as error:
            sys.exit(f"this environment lacks the device that it tests: {error}")
        for device in devices:
            print(f"testing {device} of {device.platform.name}")
            if not device.platform.name.startswith(platform):
                sys.exit(f"{device.id} should belong to the platform {platform}")
            if on_buffers and "real_addresses" in device.aspects:
                sys.exit(f"{device.id} should be on buffers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uncompiled", action="store_true")
    parser.add_argument("--platform", default="", help="the start of the platform's name")
    parser.add_argument("--buffers", action="store_true")
    options = parser.parse_args()
    check_build(compiled=not options.uncompiled)
    check_devices(options.platform, options.buffers)
