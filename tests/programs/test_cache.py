"""The disk cache: what it is keyed on, and that no trouble with it costs more than time."""

import os
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import hetero
from hetero._cli import main
from hetero._devices.device import hardware_of
from hetero._programs import disk_cache

SOURCE = '#include "value.h"\n__kernel void put(__global int *out) { *out = VALUE + EXTRA; }'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HETERO_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    (tmp_path / "second" / "value.h").write_text('#include "inner.h"\n')
    (tmp_path / "second" / "inner.h").write_text("#define VALUE 1\n")
    return tmp_path / "cache"


@pytest.fixture
def compiles(device, monkeypatch):
    """Grows by one for each call of the backend's compiler."""
    backend, calls = hardware_of(device).backend, []
    real = backend.compile
    monkeypatch.setattr(backend, "compile", lambda *given: calls.append(given) or real(*given))
    return calls


@pytest.fixture
def result(queue, tmp_path):
    def run(source=SOURCE, extra=0, **settings):
        folders = [tmp_path / "first", tmp_path / "second"]
        program = hetero.Program(source, defines={"EXTRA": extra}, include_dirs=folders, **settings)
        out = queue.zeros(1, "i4")
        queue.launch(program.kernel("put"), out, size=1)
        return out.numpy()[0]

    return run


def test_the_key_covers_all_that_changes_the_result(result, compiles, tmp_path):
    assert (result(), result(), len(compiles)) == (1, 1, 1)
    inner = tmp_path / "second" / "inner.h"
    before = inner.stat()
    inner.write_text("#define VALUE 2\n")
    os.utime(inner, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert result() == 2
    assert result(extra=10) == 12
    (tmp_path / "first" / "value.h").write_text("#define VALUE 3\n")  # now hides the other
    assert result() == 3
    assert result(options=["-cl-mad-enable"]) == 3
    assert len(compiles) == 5


def test_a_computed_include_is_never_stale(result, tmp_path):
    source = '#define NAME "inner.h"\n' + SOURCE.replace('"value.h"', "NAME")
    assert result(source) == 1
    (tmp_path / "second" / "inner.h").write_text("#define VALUE 2\n")
    assert result(source) == 2


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "swapped", "folder"])
def test_a_damaged_entry_is_rebuilt(result, compiles, folder, damage):
    assert result() == 1
    paths = sorted(folder.iterdir())
    contents = [path.read_bytes() for path in paths]
    for path, content, other in zip(paths, contents, contents[1:] + contents[:1], strict=True):
        flipped = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
        path.unlink()
        if damage == "folder":
            path.mkdir()
        else:
            cases = {"empty": b"", "cut": content[:-5], "flipped": flipped, "swapped": other}
            path.write_bytes(cases[damage])
    assert (result(), len(compiles)) == (1, 2)
    assert sorted(folder.iterdir()) == paths


def test_a_folder_that_cannot_be_written_costs_only_time(result, folder):
    folder.write_text("a file, which stops root as well")
    assert (result(), result()) == (1, 1)


def test_a_write_that_runs_out_of_room_leaves_nothing(folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        disk_cache.store("a" * 64, bytes(100_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(folder.iterdir()) == []


def test_the_least_recently_used_go_first_and_strangers_stay(folder, monkeypatch, capsys):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 3500)
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(10_000))
    for age, letter in enumerate("abc"):
        disk_cache.store(letter * 64, bytes(1000))
        os.utime(folder / f"{letter * 64}.hetero", (age, age))
    assert disk_cache.load("a" * 64) == bytes(1000)
    disk_cache.store("d" * 64, bytes(1000))
    assert sorted(path.name[0] for path in folder.iterdir()) == ["a", "c", "d", "n"]
    assert (main(["cache"]), main(["cache", "clear"])) == (0, 0)
    shown, cleared = capsys.readouterr().out.splitlines()
    assert shown.startswith(f"{folder}: 3 entries, 3.0 KiB")
    assert cleared.startswith(f"{folder}: 0 entries")
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_eight_processes_at_once_and_then_one_that_compiles_nothing(run_python, device, folder):
    script = """
        import hetero
        queue = hetero.Queue()
        out = queue.zeros(1, "i4")
        program = hetero.Program("__kernel void put(__global int *out) { *out = 42; }")
        queue.launch(program.kernel("put"), out, size=1)
        print(out.numpy()[0], "libclang.so" in open("/proc/self/maps").read())
    """

    def run(_):
        finished = run_python(script, HETERO_DEVICE=device.id)
        assert finished.stderr == ""
        return finished.stdout.split()

    with ThreadPoolExecutor(8) as pool:
        assert [words[0] for words in pool.map(run, range(8))] == ["42"] * 8
    assert run(0) == ["42", "False"]
    shutil.rmtree(folder)
    assert run(0) == ["42", "True"]
