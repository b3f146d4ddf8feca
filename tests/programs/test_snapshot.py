"""A program's cache key, builds and pickles all see its headers as they were first read."""

import gc
import os
import pickle
import shutil
import tempfile

import pytest

import hetero

KERNEL = "\nkernel void k(global int *out) { *out = sizeof(T); }"


def size_of_t(program, queue):
    out = queue.zeros(1, "i4")
    queue.launch(program.kernel("k"), out, size=1)
    return out.numpy()[0]


def names(text, *folders, **settings):
    return hetero.Program(text, include_dirs=folders, **settings).kernel_names


@pytest.mark.parametrize(
    "line",
    [
        '#import "k.h"',
        '#include "k\\\n.h"',
        '#inc\\\nlude "k.h"',
        '??=inc??/\nlude "k.h"',
        "%: /* a\ncomment */ include /**/ <k.h>",
        '#include_next "k.h"',
        "#define S(x) #x\n#include S(k.h)",
    ],
)
def test_an_edit_is_noticed_however_the_header_is_named(tmp_path, line):
    first, second = tmp_path / "first", tmp_path / "second"
    for folder, name in ((second, "old"), (second, "new"), (first, "shadow")):
        folder.mkdir(exist_ok=True)
        (folder / "k.h").write_text(f"kernel void {name}(void) {{}}")
        assert names(line, first, second) == [name]


@pytest.mark.parametrize(
    "query", ['__has_include("sub/flag.h")', "HAS(<sub/flag.h>)", "__has_include(S(sub/flag.h))"]
)
def test_a_header_that_appears_or_goes_is_noticed(tmp_path, query):
    text = "#define HAS(x) __has_include(x)\n" if query.startswith("HAS") else "#define S(x) #x\n"
    text += f"#if {query}\nkernel void k(void) {{}}\n#endif"
    assert names(text, tmp_path) == []
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/flag.h").touch()
    assert names(text, tmp_path) == ["k"]
    (tmp_path / "sub/flag.h").unlink()
    assert names(text, tmp_path) == []


@pytest.mark.parametrize("change", ["edited", "shadowed", "gone", "absolute"])
def test_later_builds_and_pickles_see_the_first_text(queue, tmp_path, change):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    (second / "t.h").write_text("typedef short T;")
    text = f'#include "{second / "t.h" if change == "absolute" else "t.h"}"{KERNEL}'
    program = hetero.Program(text, include_dirs=[first, second])
    assert program.kernel_names == ["k"]
    ((first if change == "shadowed" else second) / "t.h").write_text("typedef long T;")
    if change == "gone":
        shutil.rmtree(second)
    assert size_of_t(program, queue) == size_of_t(pickle.loads(pickle.dumps(program)), queue) == 2
    if change != "gone":
        assert size_of_t(hetero.Program(text, include_dirs=[first, second]), queue) == 8


def test_a_pickle_carries_the_headers_of_other_devices(tmp_path):
    (tmp_path / "single.h").write_text("// only without fp64")
    text = '#ifndef cl_khr_fp64\n#include "single.h"\n#endif\n// #include "private.h"'
    (tmp_path / "private.h").write_text("// never included")
    stored = pickle.dumps(hetero.Program(text, include_dirs=[tmp_path]))
    assert b"only without fp64" in stored
    assert b"never included" not in stored


def test_a_header_that_only_the_receiver_has_is_found(queue, tmp_path):
    (tmp_path / "sent.h").write_text("typedef short S;")
    text = f'#include "sent.h"\n#include "own.h"{KERNEL}'
    stored = pickle.dumps(hetero.Program(text, include_dirs=[tmp_path]))
    (tmp_path / "sent.h").unlink()
    (tmp_path / "own.h").write_text("typedef S T[3];")
    assert size_of_t(pickle.loads(stored), queue) == 6


def test_a_pickle_remembers_that_an_optional_header_was_absent(tmp_path):
    text = '#if !__has_include("flag.h")\nkernel void k(void) {}\n#endif'
    stored = pickle.dumps(hetero.Program(text, include_dirs=[tmp_path]))
    (tmp_path / "flag.h").touch()
    assert pickle.loads(stored).kernel_names == ["k"]


def test_a_copied_header_is_one_file_under_both_its_names(queue, tmp_path):
    (tmp_path / "t.h").write_text("#pragma once\ntypedef struct { short a; } T;")
    text = f'#include "{tmp_path / "t.h"}"\n#include "t.h"{KERNEL}'
    stored = pickle.dumps(hetero.Program(text, include_dirs=[tmp_path]))
    shutil.rmtree(tmp_path)
    assert size_of_t(pickle.loads(stored), queue) == 2


def test_headers_that_only_a_link_tells_apart_are_not_confused(tmp_path):
    (tmp_path / "far/folder").mkdir(parents=True)
    (tmp_path / "link").symlink_to("far/folder")
    (tmp_path / "far/k.h").write_text("kernel void far(void) {}")
    (tmp_path / "k.h").write_text("kernel void near(void) {}")
    program = hetero.Program('#include "link/../k.h"\n#include "k.h"', include_dirs=[tmp_path])
    assert program.kernel_names == ["far", "near"]
    (tmp_path / "k.h").unlink()
    with pytest.raises(hetero.BuildError, match="differ only through a link"):
        pickle.loads(pickle.dumps(program)).kernel("near")


def test_copies_keep_their_names_and_go_with_the_program(device, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    (tmp_path / "k.h").write_text("\nkernel void k(global int *out) { *out = typo; }")
    program = hetero.Program('#include "k.h"', include_dirs=[tmp_path])
    assert program.kernel_names == ["k"]
    (tmp_path / "k.h").unlink()
    with pytest.raises(hetero.BuildError) as caught:
        program.build(device)
    assert f"{tmp_path / 'k.h'}:2:" in caught.value.log
    assert "hetero-headers" not in caught.value.log
    del program, caught
    gc.collect()
    assert not list((tmp_path / "temporary").glob("hetero-headers*"))


def test_a_program_that_failed_reads_its_headers_again(tmp_path):
    program = hetero.Program('#include "k.h"', include_dirs=[tmp_path])
    with pytest.raises(hetero.BuildError, match="not found"):
        program.kernel("k")
    (tmp_path / "k.h").write_text("kernel void k(void) {}")
    assert program.kernel_names == ["k"]


@pytest.mark.timeout(20)
def test_links_cycles_and_pipes(tmp_path):
    for own, other in ("ab", "ba"):
        (tmp_path / own).mkdir()
        text = f'#pragma once\n#include "../{other}/k.h"\nkernel void {own}(void) {{}}'
        (tmp_path / own / "k.h").write_text(text)
    (tmp_path / "link").symlink_to("a")
    assert names('#include "link/k.h"\n#include "a/k.h"', tmp_path) == ["b", "a"]
    os.mkfifo(tmp_path / "pipe.h")
    with pytest.raises(hetero.BuildError, match=r"pipe\.h is not a regular file"):
        names('#include "pipe.h"', tmp_path)


def test_a_warm_cache_needs_no_libclang(run_python, tmp_path):
    (tmp_path / "k.h").write_text('#if __has_include("no.h")\n#endif\nkernel void k(void) {}')
    script = f"""
        import sys, hetero
        names = hetero.Program('#include "k.h"', include_dirs=[{str(tmp_path)!r}]).kernel_names
        print(names, "clang" in sys.modules)"""
    assert [run_python(script).stdout for _ in range(2)] == ["['k'] True\n", "['k'] False\n"]


def test_a_fork_while_another_thread_makes_programs(run_python):
    script = """
        import itertools, os, signal, threading, time, hetero

        def make(number):
            hetero.Program(f"kernel void k(int a) {{ a = {number}; }}").kernel("k")

        threading.Thread(target=lambda: list(map(make, itertools.count())), daemon=True).start()
        for number in range(1, 7):
            time.sleep(0.02)
            if not (child := os.fork()):
                signal.alarm(20)
                make(-number)
                os._exit(0)
            print(os.waitpid(child, 0)[1], end="", flush=True)"""
    with tempfile.TemporaryDirectory() as cache:
        assert run_python(script, HETERO_CACHE_DIR=cache).stdout == "000000"
