"""Builds and installs hetero with each lower bound in pyproject.toml taken as an exact version."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path


def run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
own = settings["tool"]["hetero"]
requirements = settings["build-system"]["requires"] + own["dependencies"]
requirements += own["dependencies-except-on-musl"]
for name, extra in settings["project"]["optional-dependencies"].items():
    if name not in ("cuda12", "intel"):  # they would take the places of `cuda` and of PoCL
        requirements += extra
run_module(
    "pip",
    "install",
    "--quiet",
    "--no-compile",
    *(each.replace(">=", "==") for each in requirements),
)

# By way of an sdist, since the checkout's build folder holds the output of a newer Cython.
with tempfile.TemporaryDirectory() as folder:
    run_module("build", "--quiet", "--no-isolation", "--outdir", folder)
    run_module("pip", "install", "--force-reinstall", "--no-deps", *Path(folder).glob("*.whl"))
