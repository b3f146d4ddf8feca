"""Installing where there is no glibc, no POSIX, or only part of a toolchain."""

import sys
import tomllib

import pytest
from packaging.requirements import Requirement

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]

# pip's tags, and what the markers read there.
SYSTEMS = {
    "macosx_14_0_arm64": ("darwin", "arm64"),
    "macosx_14_0_x86_64": ("darwin", "x86_64"),
    "win_amd64": ("win32", "AMD64"),
    "musllinux_1_2_x86_64": ("linux", "x86_64"),
}


@pytest.mark.parametrize("tag", SYSTEMS)
def test_every_dependency_has_a_wheel(environment, checkout, tag):
    settings = tomllib.loads((checkout / "pyproject.toml").read_text())
    wanted = settings["build-system"]["requires"] + settings["tool"]["hetero"]["dependencies"]
    if not tag.startswith("musl"):
        wanted += settings["tool"]["hetero"]["dependencies-except-on-musl"]
    if tag.startswith("macosx"):
        wanted += settings["project"]["optional-dependencies"]["cuda"]
    facts = dict(zip(("sys_platform", "platform_machine"), SYSTEMS[tag], strict=True))
    needed = [
        f"{each.name}{each.specifier}"
        for each in map(Requirement, wanted)
        if not each.marker or each.marker.evaluate(facts)
    ]
    target = ["--platform", tag, "--only-binary=:all:", "--target", environment.folder]
    assert " libclang-18." in environment.install("--dry-run", *target, *needed).stdout


def test_only_glibc_is_given_the_packages_that_need_it(environment, checkout):
    environment.install("setuptools")
    for libc, is_given in (("glibc", True), ("musl", False)):
        script = (
            f"import platform, runpy; platform.libc_ver = lambda: ({libc!r}, ''); "
            "runpy.run_path('setup.py', run_name='__main__')"
        )
        environment.run("python", "-c", script, "egg_info", cwd=checkout, HETERO_COMPILE="0")
        listed = (checkout / "hetero.egg-info" / "requires.txt").read_text()
        assert "libclang" in listed
        assert ("pocl-binary-distribution" in listed) == ("pyopencl" in listed) == is_given


@pytest.mark.parametrize("missing", ["linker", "header"])
def test_part_of_a_toolchain_gives_an_uncompiled_install(environment, checkout, tmp_path, missing):
    (tmp_path / "sys").mkdir()
    (tmp_path / "sys" / "time.h").write_text("#error this system has no such header\n")
    broken = {"LDSHARED": "false"} if missing == "linker" else {"CFLAGS": f"-I{tmp_path}"}
    result = environment.install("--verbose", "--no-deps", checkout, **broken)
    assert "hetero will be installed uncompiled" in result.stderr
    package = environment.prefix / f"lib/python3.{sys.version_info.minor}/site-packages/hetero"
    assert (package / "__init__.py").exists()
    assert not list(package.rglob("*.so"))
