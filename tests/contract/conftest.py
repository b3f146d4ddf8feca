"""Backends are loaded once per process, so each test here starts its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


class Site:
    """A folder of installed plugins, and a Python that sees it."""

    def __init__(self, folder):
        self.folder = folder

    def install(self, name, code):
        (self.folder / f"plugin_{name}.py").write_text(textwrap.dedent(code))
        metadata = self.folder / f"plugin_{name}-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Name: plugin_{name}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[hetero]\n{name} = plugin_{name}\n")

    def install_variant(self, name, class_name):
        """Installs one class of variants.py."""
        code = f"""
            import variants
            from hetero.backend import hookimpl

            @hookimpl
            def hetero_backends():
                return [type("Variant", (variants.{class_name},), {{"name": {name!r}}})()]
        """
        self.install(name, code)

    def python(self, *arguments, **variables):
        narrowing = ("HETERO_BACKENDS", "HETERO_DEVICE", "HETERO_TEST_DEVICES")
        inherited = {name: value for name, value in os.environ.items() if name not in narrowing}
        folders = [str(self.folder), str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
        return subprocess.run(
            [sys.executable, *arguments],
            env={**inherited, "PYTHONPATH": os.pathsep.join(filter(None, folders)), **variables},
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
        )

    def hetero(self, *arguments, **variables):
        return self.python("-m", "hetero", *arguments, **variables)

    def check(self, code, **variables):
        result = self.python("-c", textwrap.dedent(code), **variables)
        assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
