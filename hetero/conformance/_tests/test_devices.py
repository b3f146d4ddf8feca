"""Platforms, roots and selectors."""

import pickle

import pytest

import hetero
from hetero._devices.device import hardware_of


def test_a_root_belongs_to_one_listed_platform(root):
    platform = root.platform
    assert [found for found in hetero.get_platforms() if root in found.devices] == [platform]
    assert platform.name
    assert platform.backend == root.backend
    assert list(platform.default_context.devices) == list(platform.devices)
    assert root.parent is None
    assert root.root is root


def test_a_device_describes_itself(device):
    assert device.name
    assert device.type in ("gpu", "cpu", "accelerator")
    assert 0 < device.partition_granularity <= device.compute_units
    assert device.memory_bytes == device.root.memory_bytes > 0
    assert device.max_group_size > 0
    assert device.local_memory_bytes > 0
    assert all(isinstance(aspect, str) for aspect in device.aspects)
    assert device.id in repr(device)


def test_an_id_finds_the_very_device(device):
    assert hetero.select_device(device.id) is device
    assert hetero.get_devices(device.id) == [device]
    assert hetero.Queue(device.id).device is device
    assert pickle.loads(pickle.dumps(device)) is device


def test_each_part_of_a_selector_is_optional(root):
    for selector in (None, root.backend, root.type, f"{root.backend}:{root.type}"):
        assert root in hetero.get_devices(selector)
    index = hetero.get_devices(root.backend).index(root)
    assert hetero.select_device(f"{root.backend}:{index}") is root


def test_selectors_ignore_case_and_spaces(device):
    assert hetero.select_device(" " + device.id.upper().replace(":", " : ") + " ") is device


def test_commas_list_fallbacks(root):
    assert hetero.select_device(f"{root.backend}:999,{root.id}") is root


def test_no_match_is_an_error_only_for_select_device(root):
    selector = f"{root.backend}:999"
    assert hetero.get_devices(selector) == []
    with pytest.raises(hetero.DeviceNotFoundError, match=selector):
        hetero.select_device(selector)


@pytest.mark.parametrize("suffix", ["[", "[0]", "[1:0]", "[0:0]", "[-1:1]", f"[0:{10**30}]", ":0"])
def test_a_bad_selector_is_refused(root, suffix):
    with pytest.raises(hetero.InvalidValueError):
        hetero.select_device(root.id + suffix)


def test_the_environment_names_the_default_device(device, monkeypatch):
    monkeypatch.setenv("HETERO_DEVICE", device.id)
    assert hetero.select_device() is device
    assert hetero.Queue().device is device
    assert hetero.select_device(device.root.id) is device.root


def test_devices_are_listed_best_first(root):
    found = [device for device in hetero.get_devices() if device.type in ("gpu", "cpu")]
    ranks = [(device.type == "cpu", hardware_of(device).backend.rank) for device in found]
    assert ranks == sorted(ranks)
    assert root in hetero.get_devices()
