"""Seeded random expressions: each device must agree with PoCL to the bit.

HETERO_TEST_SEEDS=100 runs more programs than the usual few.
"""

import os
import random
from functools import cache

import numpy as np
import pytest

import hetero

from .generate import generate
from .support import DTYPES, FLOATS, edge_integers, needs_types, program, same_bits

SEEDS = range(int(os.environ.get("HETERO_TEST_SEEDS", "4")))
CASES, ITEMS = 40, 64


def inputs(seed):
    rng = random.Random(seed)
    for name, dtype in DTYPES.items():
        if name in FLOATS:
            scales = rng.choices([0, 1, 1, 0.25, 1 / 3, 1e3, 1e9], k=16 * ITEMS)
            yield np.array([scale * rng.randint(-300, 300) for scale in scales], dtype)
        else:
            yield edge_integers(name, rng, 16 * ITEMS)


@cache
def results(device, seed):
    source, cases = generate(seed, CASES, list(DTYPES))
    queue = hetero.Queue(device)
    out = queue.zeros((ITEMS, CASES, 128), "u1")
    arguments = map(queue.to_device, inputs(seed))
    queue.launch(program(source, "-w").kernel("run"), out, *arguments, size=ITEMS, group=1)
    stored = out.numpy()
    return {
        " ".join(statements): stored[:, index].view(DTYPES[kind.name])[:, : kind.length]
        for index, (kind, statements) in enumerate(cases)
    }


@pytest.fixture
def pocl(device):
    found = [item for item in hetero.get_devices() if "Portable Computing" in item.platform.name]
    if not found or found[0] is device:
        pytest.skip("PoCL is the reference" if found else "PoCL is not installed")
    return found[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_pocl(device, pocl, seed):
    needs_types(device, "double")
    got, expected = results(device, seed), results(pocl, seed)
    assert sum(len(np.unique(values)) > 1 for values in expected.values()) > CASES / 2
    wrong = [
        f"{text}\ngave {got[text][at]}, not {expected[text][at]}"
        for text in expected
        for at in np.flatnonzero(~same_bits(got[text], expected[text]).all(axis=1))[:1]
    ]
    assert not wrong, "\n".join(wrong)
