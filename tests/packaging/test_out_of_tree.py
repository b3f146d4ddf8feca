"""A backend in a distribution of its own, made as docs/writing-a-backend.md says."""

import re
from pathlib import Path

import pytest

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]

HOST = Path(__file__).parents[2] / "backends" / "hetero_host"

PYPROJECT = """
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "hetero-acme"
version = "1.0"

[project.entry-points.hetero]
acme = "hetero_acme"

[tool.setuptools.package-data]
hetero_acme = ["*.hpp", "*.cpp"]
"""

SCRIPT = """
import hetero

queue = hetero.Queue()
out = queue.zeros(3, "i4")
program = hetero.Program("__kernel void k(__global int *out) { out[get_global_id(0)] = 7; }")
queue.launch(program.kernel("k"), out, size=2)
print(queue.device.id, out.numpy())
"""


def write_plugin(folder):
    """The host backend, copied and renamed."""
    package = folder / "hetero_acme"
    package.mkdir(parents=True)
    for path in [*HOST.glob("*.py"), *HOST.glob("*.[ch]pp")]:
        text = path.read_text().replace("hetero_host", "hetero_acme")
        (package / path.name).write_text(text.replace('name = "host"', 'name = "acme"'))
    (folder / "pyproject.toml").write_text(PYPROJECT)
    return folder


def test_a_separate_distribution_is_listed_selected_and_conforms(
    wheel, environment, build, tmp_path
):
    plugin = build(write_plugin(tmp_path / "plugin"), "wheel")
    environment.install(f"{wheel}[conformance]", plugin)

    listing = environment.run("hetero", "devices").stdout
    assert "acme:cpu:0" in listing
    assert "host:cpu:0" in listing

    selected = environment.run("python", "-c", SCRIPT, HETERO_DEVICE="acme")
    assert selected.stdout == "acme:cpu:0 [7 7 0]\n"

    # Enough to show that the installed suite finds the plugin: tests/contract runs all of it.
    result = environment.run("hetero", "conformance", "acme", "-q", "-k", "TestArguments")
    closing_line = result.stdout.splitlines()[-1]
    assert re.match(r"acme:cpu:0: .* \d{2,} passed, .* 0 known failures, 0 failed", closing_line)
