"""The self-test of what is read from clang's nodes at fixed places."""

import pytest

import hetero
from hetero._opencl_c import internals
from hetero.backend import CppTarget, Source, translate_opencl_c

CLASSES = "PREDEFINED_NAME OFFSET_OF VECTOR_ELEMENT DESIGNATED IMPLICIT_CAST AS_TYPE ATTRIBUTED"
OFFSETS = "ACCESSOR_LOCATION DESIGNATOR_COUNT ALIGNMENT_BITS HAS_ALIGNMENT"
MISTAKES = [
    *((name, step) for name in [*CLASSES.split(), "BOOLEAN_TO_SIGNED"] for step in (-1, 1)),
    *((name, step) for name in OFFSETS.split() for step in (-8, -4, -1, 1, 4, 8, 1 << 44)),
    *(("CAST_KIND_SHIFT", step) for step in (-1, 1)),
    ("CAST_KIND_MASK", -96),
]


def translate():
    source = Source("kernel void k(global int4 *v) { for (int i = 0; i < 2; i++) v[i].xy = i; }")
    return translate_opencl_c(source, {}, CppTarget(prelude="", write_entry=lambda entry: ""))


def assert_refused_with(monkeypatch, name, value):
    with monkeypatch.context() as planted:
        planted.setattr(internals, name, value)
        internals.require_known_layout.cache_clear()
        with pytest.raises(hetero.FeatureNotSupportedError, match=r"self-test misread .*18\.1\.1"):
            translate()


def test_a_wrong_constant_gives_the_reason(monkeypatch):
    for name, step in MISTAKES:
        assert_refused_with(monkeypatch, f"_{name}", getattr(internals, f"_{name}") + step)
    for clauses in [(16, 24, 32), (8, 32, 24), (8, 24, 40), (8, 24, 1 << 44)]:
        assert_refused_with(monkeypatch, "_FOR_CLAUSES", clauses)
    assert translate().kernels["k"].refusal is None


def test_a_tree_of_another_shape_gives_the_reason(monkeypatch):
    assert_refused_with(monkeypatch, "_KNOWN_PROGRAM", "")
