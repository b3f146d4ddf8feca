"""The `hetero` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from hetero._base.errors import HeteroError
from hetero._base.units import format_bytes
from hetero._base.version import VERSION
from hetero._devices.device import Device
from hetero._devices.platform import get_platforms, get_unavailable_backends
from hetero._programs import disk_cache
from hetero._queues import submitter

_DEVICE_FACTS = (
    "id",
    "name",
    "type",
    "compute_units",
    "partition_granularity",
    "memory_bytes",
    "local_memory_bytes",
    "max_group_size",
)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(options.command(options) or 0)
    except BrokenPipeError:  # as under `head`
        return 1
    except (HeteroError, OSError) as error:
        print(f"hetero: {error}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hetero", description="Run kernels on any device.")
    parser.add_argument("--version", action="version", version=f"hetero {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    devices = commands.add_parser("devices", help="list devices, and why a backend is unavailable")
    devices.add_argument("--json", action="store_true", help="print JSON instead of a tree")
    devices.set_defaults(command=_print_devices)

    cache = commands.add_parser("cache", help="show or clear the kernel cache")
    cache.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    cache.set_defaults(command=_manage_cache)

    conformance = commands.add_parser("conformance", help="test a device's backend")
    conformance.add_argument("selector", help="the device, such as cuda or 'opencl:cpu[0:2]'")
    conformance.add_argument("pytest_args", nargs=argparse.REMAINDER, help="passed on to pytest")
    conformance.set_defaults(command=_run_conformance)
    return parser


def _print_devices(options: argparse.Namespace) -> None:
    if options.json:
        print(json.dumps(_devices_as_data(), indent=2))
        return
    for platform in get_platforms():
        print(f"{platform.backend}: {platform.name} ({platform.version})".removesuffix(" ()"))
        for device in platform.devices:
            last = device is platform.devices[-1]
            print(f"{'`' if last else '|'}-- {device.id}  {device.name}")
            for line in _device_details(device):
                print(f"{' ' if last else '|'}     {line}")
    working = {platform.backend for platform in get_platforms()}
    for name, reason, fix in get_unavailable_backends():
        state = "partly unavailable" if name in working else "unavailable"
        print(f"{name}: {state}\n      why: {reason}")
        if fix:
            print(f"      fix: {fix}")
    if not _is_compiled():
        print("note: hetero runs uncompiled here, so each launch costs some microseconds more")
        if os.name == "posix":  # elsewhere it is never compiled
            print("      fix: install it where there is a C compiler, and leave its source folder")


def _is_compiled() -> bool:
    return not str(submitter.__file__).endswith(".py")


def _device_details(device: Device) -> list[str]:
    sliceable = "partition" in device.aspects
    slices = f"slices in steps of {device.partition_granularity}" if sliceable else "no slices"
    return [
        f"{device.compute_units} compute units ({slices}), "
        f"{format_bytes(device.memory_bytes)} memory, "
        f"{format_bytes(device.local_memory_bytes)} local",
        f"aspects: {', '.join(sorted(device.aspects)) or 'none'}",
    ]


def _devices_as_data() -> dict[str, Any]:
    platforms = []
    for platform in get_platforms():
        devices = [
            {fact: getattr(device, fact) for fact in _DEVICE_FACTS}
            | {"aspects": sorted(device.aspects)}
            for device in platform.devices
        ]
        facts = {"backend": platform.backend, "name": platform.name, "version": platform.version}
        platforms.append({**facts, "devices": devices})
    unavailable = [backend._asdict() for backend in get_unavailable_backends()]
    return {"platforms": platforms, "unavailable": unavailable, "compiled": _is_compiled()}


def _manage_cache(options: argparse.Namespace) -> None:
    if options.action == "clear":
        disk_cache.clear()
    sizes = [size for _, size in disk_cache.entries()]
    limit = format_bytes(disk_cache.MAX_BYTES)
    used = format_bytes(sum(sizes))
    print(f"{disk_cache.folder()}: {len(sizes)} entries, {used} of at most {limit}")


def _run_conformance(options: argparse.Namespace) -> int:
    from hetero.conformance import run  # needs pytest

    return run(options.selector, options.pytest_args)
