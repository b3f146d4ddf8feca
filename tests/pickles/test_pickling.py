"""Arrays and programs in a process that lacks the sender's devices or files."""

import pickle
import shutil

import numpy as np
import pytest

import hetero
from hetero._queues.duplicates import restore_array

MAIN = """
#include "lib/outer.h"
#include <extra.h>
#include CHOSEN
__kernel void k(__global int *x) { x[0] = OUTER + INNER + UP + EXTRA + PICKED; }
"""
FILES = {
    "src/main.cl": MAIN,
    "src/lib/outer.h": '#include "inner.h"\n#include "../../up.h"\n#define OUTER 1\n',
    "src/lib/inner.h": '#pragma once\n#include "inner.h"\n#define INNER 20 // \u00e9\n',
    "src/picked.h": "#define PICKED 50000\n",
    "up.h": "#define UP 300\n",
    "real/extra.h": "#define EXTRA 4000\n",
}


@pytest.fixture
def program(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(text, encoding="utf-8")
    (tmp_path / "tree/linked").symlink_to("real")
    return hetero.Program.from_file(
        tmp_path / "tree/src/main.cl",
        include_dirs=[tmp_path / "tree/linked"],
        defines={"CHOSEN": '"picked.h"'},
    )


def result_of(kernel, queue):
    cell = queue.zeros(1, "i4")
    queue.launch(kernel, cell, size=1)
    return cell.numpy()[0]


def test_headers_travel_with_programs_and_kernels(program, queue, tmp_path):
    sent = pickle.dumps((program, program.kernel("k")))
    shutil.rmtree(tmp_path / "tree")
    received, kernel = pickle.loads(sent)
    forwarded = pickle.loads(pickle.dumps(kernel))
    for each in (received.kernel("k"), kernel, forwarded):
        assert result_of(each, queue) == 54321


def test_the_senders_header_wins_over_a_different_one_here(program, queue, tmp_path):
    sent = pickle.dumps(program.kernel("k"))
    (tmp_path / "tree/up.h").write_text("#define UP 900\n")
    assert result_of(pickle.loads(sent), queue) == 54321
    assert result_of(pickle.loads(pickle.dumps(program)).kernel("k"), queue) == 54321


def test_a_kernel_that_arrives_twice_is_loaded_once(program):
    sent = pickle.dumps(program.kernel("k"))
    assert pickle.loads(sent)._builds is pickle.loads(sent)._builds


@pytest.mark.parametrize("missing", ["cuda:gpu:99", "opencl:cpu:0[0:99999]"])
def test_an_array_of_a_missing_device_arrives_on_the_default(missing):
    array = restore_array(np.arange(3), "device", missing)
    assert array.device is hetero.select_device()
    assert array.numpy().tolist() == [0, 1, 2]


@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_records_and_odd_shapes_survive(queue, shape):
    host = np.ones(shape, np.dtype([("a", "i1"), ("b", "f8")], align=True))
    array = pickle.loads(pickle.dumps(queue.to_device(host)))
    np.testing.assert_array_equal(array.numpy(), host, strict=True)
