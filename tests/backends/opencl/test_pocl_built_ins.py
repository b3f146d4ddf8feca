"""The links through which PoCL's wheel finds other built-ins on Zen 4."""

import ctypes
import os
import subprocess
import tempfile

import pytest

from hetero.backend import BackendUnavailableError
from hetero_opencl import _pocl_built_ins
from hetero_opencl._pocl_built_ins import _DATA, _stand_in_for, choose_built_ins


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def library(tmp_path):
    return tmp_path / "site-packages" / "pyopencl" / ".libs" / "libpocl.so"


def links_in(folder):
    return {path: path.readlink() for path in folder.rglob("*") if path.is_symlink()}


def test_each_install_has_one_set_of_links(temporary, library, tmp_path):
    stand_in = _stand_in_for(library)
    assert _stand_in_for(library) == stand_in
    assert {link.name: target.name for link, target in links_in(temporary).items()} == {
        "libpocl.so": "libpocl.so",
        "include": "include",
        "kernel-x86_64-unknown-linux-gnu-avx512.bc": "kernel-x86_64-unknown-linux-gnu-avx2.bc",
    }
    other = tmp_path / "other" / library.name
    assert _stand_in_for(other).readlink() == other
    assert stand_in.readlink() == library


def test_a_build_restores_any_link_that_was_cleared_out(temporary, library, monkeypatch):
    (library.parent / _DATA).mkdir(parents=True)
    subprocess.run(["gcc", "-shared", "-x", "c", os.devnull, "-o", library], check=True)
    loaded = ctypes.CDLL(str(library))
    monkeypatch.setattr(_pocl_built_ins, "_is_mismatched", lambda device: True)
    choose_built_ins(loaded, None)
    links = links_in(temporary)
    assert len(links) == 3
    for link in links:
        link.unlink()
        choose_built_ins(loaded, None)
        assert links_in(temporary) == links


def test_a_folder_that_others_can_write_to_is_refused(temporary, library):
    _stand_in_for(library)
    (root,) = temporary.iterdir()
    root.chmod(0o777)
    with pytest.raises(BackendUnavailableError, match=r"other users can write.*set TMPDIR"):
        _stand_in_for(library)


def test_a_folder_of_another_user_is_refused(temporary, library, monkeypatch):
    someone_else = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: someone_else)
    with pytest.raises(BackendUnavailableError, match="other users can write"):
        _stand_in_for(library)


def test_a_missing_temporary_folder_is_a_reason_with_a_fix(temporary, library):
    temporary.rmdir()
    with pytest.raises(BackendUnavailableError, match=r"No such file.*set TMPDIR"):
        _stand_in_for(library)
