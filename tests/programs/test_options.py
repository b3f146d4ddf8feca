"""What `Program` makes of its source, defines and options."""

import os

import numpy as np
import pytest

import hetero
from hetero._contract.source import MAX_SOURCE_BYTES


def source_of(text="", **settings):
    return hetero.Program(text, **settings)._builds.source


@pytest.mark.parametrize(
    "options",
    [
        "-DA=1 -D B -I 'my dir' -w",
        ["-DA=1", "-DB", "-Imy dir", "-w"],
        ["-D", "A=1", "-D B", "-I", "my dir", "-w"],
        ["-DA=1 -DB -w", "--include-path=my dir"],
        ["--define-macro=A=1", "--define-macro", "B", "-DC", "-UC", "-I my dir", "-w"],
    ],
    ids=str,
)
def test_defines_and_folders_are_taken_out_of_the_options(options):
    source = source_of(options=options)
    assert source.defines == (("A", "1"), ("B", "1"))
    assert source.include_dirs == (os.path.abspath("my dir"),)
    assert source.options == ("-w",)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "1"),
        (False, "0"),
        (np.int32(-3), "-3"),
        (np.dtype("u2"), "ushort"),
        (np.complex64, "float2"),
        (0.1, "0.1"),
        (np.float32(0.5), "0.5f"),
        ("unsigned int", "unsigned int"),
    ],
)
def test_a_defines_value_becomes_c(value, text):
    assert source_of(defines={"X": value}).defines == (("X", text),)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"defines": {"X": "1\n#include <x>"}}, "one line"),
        ({"defines": {"X": "1 \\"}}, "one line"),
        ({"defines": {"X Y": 1}}, "not a name"),
        ({"defines": {"X": float("nan")}}, "finite"),
        ({"defines": {"X": np.floating}}, "numeric dtype"),
        ({"defines": {"X": np.dtype(">i4")}}, "numeric dtype"),
        ({"defines": {"X": np.dtype("i4,i4")}}, "numeric dtype"),
        ({"defines": {"X": np.timedelta64(1)}}, "numeric dtype"),
        ({"defines": ["X"]}, "dict"),
        ({"options": ["-D"]}, "needs a value"),
        ({"options": "-D'X"}, "cannot read"),
        ({"options": [3]}, "string"),
        ({"include_dirs": [3]}, "path"),
        ({"text": b"kernel"}, "string"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": "\ud800"}, "not valid text"),
        ({"text": " " * (MAX_SOURCE_BYTES + 1)}, "limit of 16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(hetero.InvalidValueError, match=cause):
        source_of(**settings)


def test_numpy_integers_keep_their_type_and_work_in_conditions(queue):
    defines, lines, expected = {}, [], []
    for code in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"):
        dtype, limits = np.dtype(code), np.iinfo(code)
        for end, value in (("low", limits.min), ("high", limits.max), ("one", 1)):
            name = f"{end}_{code}"
            defines |= {name: dtype.type(value), f"T_{code}": dtype}
            facts = f"sizeof({name}), sizeof(T_{code}), (typeof({name}))-1 < 0, {name}"
            lines += [f"#if {name} != 0", f"vstore4((long4)({facts}), 0, out); out += 4;", "#endif"]
            if value:
                wrapped = (value + 2**63) % 2**64 - 2**63
                expected += [dtype.itemsize, dtype.itemsize, code[0] == "i", wrapped]
    body = "\n".join(lines).replace("typeof", "__typeof__")
    program = hetero.Program(f"kernel void k(global long *out) {{\n{body}\n}}", defines=defines)
    out = queue.zeros(len(expected), "i8")
    queue.launch(program.kernel("k"), out, size=1)
    assert out.numpy().tolist() == expected


def test_a_file_as_windows_saves_it(queue, tmp_path):
    folder = tmp_path / "my kernels (é)"
    folder.mkdir()
    (folder / "the value.h").write_bytes("\ufeff// größe\r\n#define VALUE \\\r\n  7".encode())
    text = (
        '\ufeff#include "the value.h"\r\n__kernel void put(__global int *a) { *a = VALUE; } // 终'
    )
    (folder / "put.cl").write_bytes(text.encode())
    out = queue.zeros(1, "i4")
    queue.launch(hetero.Program.from_file(folder / "put.cl").kernel("put"), out, size=1)
    assert out.numpy() == 7


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_with_the_file(tmp_path, encoding):
    path = tmp_path / "odd.cl"
    path.write_text("// größe\n" if encoding != "utf-16-le" else "// size\n", encoding=encoding)
    with pytest.raises(hetero.BuildError, match=r"odd\.cl.*save it as UTF-8"):
        hetero.Program.from_file(path)


def test_a_missing_or_endless_file_is_refused(tmp_path):
    with pytest.raises(hetero.InvalidValueError, match=r"absent\.cl: No such file"):
        hetero.Program.from_file(tmp_path / "absent.cl")
    with pytest.raises(hetero.InvalidValueError, match="limit"):
        hetero.Program.from_file("/dev/zero")
