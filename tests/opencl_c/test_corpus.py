"""Runs the self-checking kernels in corpus/ on every device."""

import re
from functools import cache

import pytest

import hetero

from .support import CORPUS

# The cases use C's odd corners on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::hetero.BuildWarning")

CASES = [
    pytest.param(path, name, id=f"{path.stem}-{name}")
    for path in sorted(CORPUS.glob("*.cl"))
    for name in re.findall(r"^CASE\((\w+)\)", path.read_text(), re.MULTILINE)
]
load = cache(hetero.Program.from_file)


def failed_lines(queue, program, name):
    report = queue.zeros(256, "i4")
    queue.launch(program.kernel(name), report, 0, queue.zeros(1024, "u1"), size=1, group=1)
    checks, failures, *lines = report.numpy()
    assert checks > 0
    return lines[:failures]


@pytest.mark.parametrize(("path", "name"), CASES)
def test_case(queue, path, name, excuse):
    lines, failed = path.read_text().splitlines(), failed_lines(queue, load(path), name)
    excuse({lines[line - 1].strip(): f"failed at line {line}" for line in failed})


def test_a_false_check_is_reported(queue):
    source = '#include "check.h"\nCASE(wrong) {\nCHECK(zero == 0);\nCHECK(zero == 1);\n}'
    assert failed_lines(queue, hetero.Program(source, include_dirs=[CORPUS]), "wrong") == [4]
