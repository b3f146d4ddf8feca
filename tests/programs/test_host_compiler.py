"""C++ compilers that report stack sizes differently from a plain g++."""

import os
import shlex

import pytest

from hetero.backend import BuildError, Source
from hetero_host._compiler import Compiler

CXX = os.environ.get("CXX") or "c++"
SOURCE = Source("kernel void k(global int *out) { *out = 1; }")


def test_one_that_reports_nothing_is_named(monkeypatch):
    script = f'{CXX} "$@" && rm -f kernels*.su'
    monkeypatch.setenv("CXX", shlex.join(["sh", "-c", script, "sh"]))
    with pytest.raises(BuildError, match=r"no stack-usage file.*set CXX"):
        Compiler().compile(SOURCE)


def test_one_that_optimises_at_link_time_serves(monkeypatch):
    monkeypatch.setenv("CXX", f"{CXX} -flto")
    assert b"\x7fELF" in Compiler().compile(SOURCE)
