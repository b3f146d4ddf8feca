"""Pickles of every released format open, and new ones name nothing that could move."""

import copy
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

import hetero
from hetero import backend
from hetero._base.pickling import FORMAT_VERSION

FORMAT_1 = Path(__file__).with_name("format_1")
"""Written by the release d808035."""


def sample_path(name):
    path = FORMAT_1 / f"{name}.pickle"
    if np.lib.NumpyVersion(np.__version__).major < 2 and b"numpy._core" in path.read_bytes():
        pytest.skip("NumPy 1 cannot open an array that NumPy 2 pickled")
    return path


class OwnProgram(hetero.Program):
    def __getstate__(self):
        return super().__getstate__(), self.note

    def __setstate__(self, state):
        super().__setstate__(state[0])
        self.note = state[1]


@pytest.fixture(params=["format 1", "current format"])
def load(request):
    """Opens a sample; for the current format, it is then stored and opened again."""

    def load(name):
        value = pickle.loads(sample_path(name).read_bytes())
        return value if request.param == "format 1" else pickle.loads(pickle.dumps(value))

    return load


def test_devices(load):
    assert load("device") is hetero.select_device("host:cpu:0")
    assert load("slice") is hetero.select_device("host:cpu:0[0:1]")


def test_programs_and_kernels(load, queue):
    program, values = load("program"), queue.full(2, 2, "f4")
    assert program.kernel_names == ["scale", "weigh"]
    for kernel in (program.kernel("scale"), load("kernel")):
        queue.launch(kernel, values, size=2)
    assert values.numpy().tolist() == [18, 18]
    assert load("cuda_program").language == "cuda"


def test_records(load, queue):
    records = queue.to_device(load("records"))
    queue.launch(load("program").kernel("weigh"), records, size=2)
    assert records.numpy().tolist() == [(2.5, 7), (3.5, 8)]


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("array", "device", np.arange(6, dtype="f4").reshape(2, 3)),
        ("view", "shared", np.int64([4, 5, 6])),
        ("empty", "device", np.empty((0, 3), "u1")),
    ],
)
def test_arrays(load, name, kind, expected):
    array = load(name)
    assert (array.kind, array.device.id) == (kind, "host:cpu:0")
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


def test_small_values(load):
    assert load("local").count == 4
    assert load("kind") is hetero.MemoryKind.DEVICE
    for install in ("compiled", "uncompiled"):
        local, read_only = load(f"wrappers_{install}")
        assert (type(local), local.count) == (hetero.Local, 7)
        assert (type(read_only), read_only.array) == (hetero.ReadOnly, 4096)
    assert list(map(str, load("parameters"))) == ["const __global item *x", "float2 by"]
    stats, record, unavailable = load("reports")
    assert (stats.reserved_bytes, record.duration, unavailable.fix) == (5, 0.25, "install it")


def test_errors(load):
    error = load("error")
    assert type(error) is hetero.BuildError
    assert "oops" in error.log
    pointer, indexing, sharing, unavailable = load("errors")
    for error, kinds, text in [
        (pointer, (hetero.ArgumentError, hetero.InvalidPointerError), "live allocation"),
        (indexing, (hetero.InvalidValueError, IndexError), "outside an axis"),
        (sharing, (hetero.InvalidValueError, BufferError), "strided"),
        (unavailable, (backend.BackendUnavailableError,), "to fix: install it"),
    ]:
        assert all(isinstance(error, kind) for kind in kinds)
        assert text in str(error)


def test_classes_and_functions(load):
    names = load("names")
    assert len(names) == 42
    assert all(each is getattr(hetero, each.__name__) for each in names)


@pytest.mark.parametrize("name", ["array", "program", "local", "errors", "names"])
def test_a_process_that_has_not_imported_hetero_opens_them(run_python, name):
    result = run_python(f"import pickle; pickle.load(open({str(sample_path(name))!r}, 'rb'))")
    assert (result.returncode, result.stderr) == (0, "")


def names_in(stored):
    operations = pickletools.genops(stored)
    found = {
        argument.replace(" ", ".") for code, argument, _ in operations if code.name == "GLOBAL"
    }
    return {name for name in found if name.startswith("hetero")}


@pytest.mark.parametrize("sample", sorted(path.stem for path in FORMAT_1.glob("*.pickle")))
def test_a_new_pickle_names_only_the_entry_point_and_public_names(sample):
    value = pickle.loads(sample_path(sample).read_bytes())
    if sample == "names":  # a compiled class keeps the name of its own module
        value = [
            each for each in value if each not in (hetero.Array, hetero.Local, hetero.ReadOnly)
        ]
    public = {
        f"{module.__name__}.{name}" for module in (hetero, backend) for name in module.__all__
    }
    found = names_in(pickle.dumps(value, protocol=2))
    assert found
    assert found - public <= {"hetero._restore"}


def test_the_contracts_names_pickle_now_and_from_their_old_module():
    constants = {name for name in backend.__all__ if name.isupper()}
    for name in set(backend.__all__) - constants - {"Launcher", "hookimpl"}:
        assert pickle.loads(pickle.dumps(getattr(backend, name))) is getattr(backend, name)
    assert pickle.loads(b"chetero._contract\nGrid\n.") is backend.Grid


def test_a_subclass_of_program_keeps_its_class_and_state():
    program = OwnProgram("__kernel void k() {}")
    program.note = "mine"
    again = copy.deepcopy(program)  # by pickle's protocol, but with no need to import this module
    assert (type(again), again.kernel_names, again.note) == (OwnProgram, ["k"], "mine")


@pytest.mark.parametrize(("version", "tag"), [(FORMAT_VERSION + 1, "Local"), (FORMAT_VERSION, "?")])
def test_a_later_releases_pickle_says_to_upgrade(version, tag):
    restore, _ = hetero.Local(1).__reduce__()
    with pytest.raises(hetero.InvalidValueError, match=r"later hetero.*upgrade"):
        restore(version, tag, 1)
