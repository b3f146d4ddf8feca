"""The rules of docs/design.md that import-linter cannot see."""

import ast
import importlib
import re
from pathlib import Path

import pytest

import hetero
from hetero._queues import submitter

PACKAGE = Path(hetero.__file__).parent
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("conformance/_tests/*.py")))
# Named tuples, locks, `sys` and the C library spell their public names so.
OTHERS_NAMES = {"_asdict", "_fields", "_replace", "_at_fork_reinit", "_exit", "_getframe"}

HOT_MODULES = """
    _algorithms.common.arrays _algorithms.common.operands _algorithms.transform
    _base.lock _base.raw_memory _driver.operation _driver.timeline
    _memory.addresses _memory.allocation _memory.array _memory.pool _memory.views _memory.window
    _launch.binding _launch.command _launch.extents _launch.grid _launch.packers
    _queues.queue _queues.strided _queues.submitter _queues.transfer
    _interop.exchange _interop.libraries _interop.loans _interop.offer _interop.streams
"""


def borrowed_private_names(text):
    """The private attributes that a module uses without defining, and those that it imports."""
    defined, used = set(OTHERS_NAMES), set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute):
            is_own = isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")
            (defined if is_own else used).add(node.attr)
        elif isinstance(node, ast.FunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            defined.add(node.target.id)
        elif isinstance(node, ast.ImportFrom) and node.module not in (
            "hetero",
            "hetero.conformance",
        ):
            used.update(alias.name for alias in node.names)
    return {name for name in used - defined if re.match("_[^_]", name)}


def test_the_search_finds_a_borrowed_name():
    text = "from a import _b\nclass C:\n def f(self, other): return self._c, other._c, other._d"
    assert borrowed_private_names(text) == {"_b", "_d"}


def test_a_module_uses_only_the_public_names_of_others():
    found = {path: borrowed_private_names(path.read_text(encoding="utf-8")) for path in SOURCES}
    assert {path: names for path, names in found.items() if names} == {}


def test_the_hot_path_is_compiled_whole_or_not_at_all():
    declared = {
        path.with_suffix("") for kind in ("pxd", "pyx") for path in PACKAGE.rglob(f"*.{kind}")
    }
    names = {".".join(path.relative_to(PACKAGE).parts) for path in declared}
    assert names == set(HOT_MODULES.split())
    is_compiled = not submitter.__file__.endswith(".py")
    for name in names:
        file = importlib.import_module(f"hetero.{name}").__file__
        assert file.endswith(".py") != is_compiled, file


def test_the_core_loads_no_vendors_library():
    pattern = re.compile(r"libcuda|libOpenCL|\bcuda_ordinal\b")
    found = [path.name for path in SOURCES if pattern.search(path.read_text(encoding="utf-8"))]
    assert found == ["records.py", "hardware.py"]  # the field of old, and what reads it


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (
            lambda queue: queue.empty(1, "u1"),
            "context device dtype item kind nbytes ndim numpy ptr reshape shape size view",
        ),
        (
            lambda queue: queue,
            "auto_order capture check context copy device empty empty_image empty_like fill full "
            "launch native_handle record replay to_device to_image wait wait_for zeros zeros_like",
        ),
        (
            lambda queue: hetero.Program("__kernel void k() {}").kernel("k"),
            "max_group_size name parameters",
        ),
    ],
    ids=["Array", "Queue", "Kernel"],
)
def test_the_hot_paths_insides_are_not_public(queue, make, names):
    assert [name for name in dir(make(queue)) if not name.startswith("_")] == names.split()
