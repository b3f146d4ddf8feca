"""Each way of installing gives a hetero that runs a kernel on every backend without a GPU."""

import json
import platform
import subprocess
import zipfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]

PROBE = """
import json
import numpy as np
import hetero, hetero._queues.submitter

source = "__kernel void square(__global int *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }"
results = {}
for device in hetero.get_devices():
    queue = hetero.Queue(device.create_sub_devices(equally=device.partition_granularity)[-1])
    x = queue.to_device(np.int32([1, 2, 3]))
    queue.launch(hetero.Program(source).kernel("square"), x, size=3)
    results[device.id] = x.numpy().tolist()
print(json.dumps({"core": hetero._queues.submitter.__file__, "results": results}))
"""


def assert_works(environment, *, core_in, compiled, cwd=None):
    report = json.loads(environment.run("python", "-c", PROBE, cwd=cwd).stdout)
    assert Path(report["core"]).is_relative_to(core_in)
    assert report["core"].endswith(tuple(EXTENSION_SUFFIXES)) == compiled
    assert "host:cpu:0" in report["results"]
    assert all(result == [1, 4, 9] for result in report["results"].values())
    by_script = environment.run("hetero", "devices", "--json", cwd=cwd).stdout
    by_module = environment.run("python", "-m", "hetero", "devices", "--json", cwd=cwd).stdout
    for listing in map(json.loads, (by_script, by_module)):
        listed = {each["id"] for found in listing["platforms"] for each in found["devices"]}
        assert listed == set(report["results"])
    if platform.machine() == "x86_64":
        assert "Portable Computing Language" in by_script  # listed even if this CPU is too new


def test_wheel_holds_every_source_file_and_nothing_else(wheel, checkout):
    expected = {
        path.relative_to(package.parent).as_posix()
        for package in [checkout / "hetero", *(checkout / "backends").iterdir()]
        for path in package.rglob("*")
        if path.is_file()
    }
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert {name for name in names if not name.endswith(".so")} == expected
    compiled = {name.partition(".")[0] for name in names if name.endswith(".so")}
    assert compiled == {name[:-4] for name in expected if name.endswith((".pxd", ".pyx"))}


def test_wheel(environment, wheel, checkout):
    environment.install(wheel)
    assert_works(environment, core_in=environment.prefix, compiled=True)
    # In the checkout's root, its uncompiled core meets the installed, compiled backends.
    assert_works(environment, core_in=checkout, compiled=False, cwd=checkout)


def test_sdist(environment, checkout, build):
    environment.install("--no-cache-dir", build(checkout, "sdist"))
    assert_works(environment, core_in=environment.prefix, compiled=True)


def test_editable(environment, checkout):
    environment.install("--editable", checkout)
    assert_works(environment, core_in=checkout, compiled=True)
    assert_works(environment, core_in=checkout, compiled=True, cwd=checkout)


def test_git_url_with_no_c_compiler(environment, checkout, tmp_path):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add hetero"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    no_compiler = str(tmp_path / "no-such-cc")
    result = environment.install("--verbose", f"git+{checkout.as_uri()}", CC=no_compiler)
    assert "hetero will be installed uncompiled" in result.stderr
    assert_works(environment, core_in=environment.prefix, compiled=False)


@pytest.fixture
def small_checkout(checkout):
    """With nothing left to compile, so that a test can add a module of its own."""
    for path in [*checkout.rglob("*.pxd"), *checkout.rglob("*.pyx")]:
        path.unlink()
    return checkout


def test_compile_error_fails_the_install(environment, small_checkout):
    broken = 'cdef extern from *:\n    """\n    #error planted fault\n    """\n'
    (small_checkout / "hetero" / "_broken.pyx").write_text(broken)
    result = environment.install("--no-deps", small_checkout, check=False)
    assert result.returncode != 0
    assert "planted fault" in result.stderr


def test_rebuild_leaves_out_what_was_removed(small_checkout, build):
    for name in ("_kept.pyx", "_removed.pyx"):
        (small_checkout / "hetero" / name).write_text("VALUE = 1\n")
    assert "hetero/_removed.pyx" in zipfile.ZipFile(build(small_checkout, "wheel")).namelist()
    (small_checkout / "hetero" / "_removed.pyx").unlink()
    names = zipfile.ZipFile(build(small_checkout, "wheel")).namelist()
    assert "hetero/_kept.pyx" in names
    assert not [name for name in names if "_removed" in name]
