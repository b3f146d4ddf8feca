"""`hetero devices`, and what objects and errors look like to people."""

import json
import pickle

import pytest

import hetero
from hetero._cli import main


def test_the_tree_shows_each_device_and_each_reason(capsys):
    assert main(["devices"]) == 0
    tree = capsys.readouterr().out
    for device in hetero.get_devices():
        assert f"-- {device.id}  {device.name}\n" in tree
        assert f"{device.compute_units} compute units" in tree
    for name, reason, _ in hetero.get_unavailable_backends():
        assert f"\n      why: {reason}" in tree
        assert (f"{name}: unavailable" in tree) == (not hetero.get_devices(name))


def test_json_ids_find_the_devices_again(capsys):
    assert main(["devices", "--json"]) == 0
    listed = [d for p in json.loads(capsys.readouterr().out)["platforms"] for d in p["devices"]]
    assert {hetero.select_device(facts["id"]) for facts in listed} == set(hetero.get_devices())
    for facts in listed:
        assert facts["memory_bytes"] == hetero.select_device(facts["id"]).memory_bytes


def test_reprs_say_what_and_where(queue):
    program = hetero.Program("__kernel void scale(__global float *x, int n) {}")
    array, where = queue.empty((2, 3), "f4"), queue.device.id
    assert repr(program.kernel("scale")) == "<Kernel scale(__global float *x, int n)>"
    assert repr(array) == f"<Array float32[2, 3], device memory on {where} at {array.ptr:#x}>"
    for thing in (queue, queue.device, queue.context, queue.device.platform, queue.record()):
        assert where in repr(thing)


@pytest.mark.parametrize("error", [hetero.BuildError("no", "log"), hetero.WaitTimeoutError("late")])
def test_errors_cross_processes(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_a_backend_with_a_working_platform_is_not_called_unavailable(capsys, monkeypatch):
    name = hetero.select_device().backend
    monkeypatch.setattr("hetero._cli.get_unavailable_backends", lambda: [(name, "too old", "")])
    main(["devices"])
    assert f"{name}: partly unavailable\n      why: too old" in capsys.readouterr().out
