"""Builds and installs hetero with each lower bound in pyproject.toml taken as an exact version."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path


def run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
requirements = [*settings["build-system"]["requires"], *settings["project"]["dependencies"]]
for name, extra in settings["project"]["optional-dependencies"].items():
    if name != "intel":  # its driver would take the place of PoCL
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
