"""The CUDA target without a GPU: NVRTC must accept every translation."""

import re
from pathlib import Path

import pytest

import hetero
from hetero.backend import Source, translate_opencl_c
from hetero_cuda import _nvrtc, _opencl_c

from . import test_float_atomics, test_later_versions, test_sub_groups
from .generate import generate
from .support import CORPUS, DTYPES, FP64
from .test_groups import SOURCE as GROUPS

PROGRAMS = {
    **{path.stem: path.read_text() for path in sorted(CORPUS.glob("*.cl"))},
    "groups": GROUPS,
    "generated": FP64 + generate(0, 20, list(DTYPES))[0],
}


def translated(text, *options, checked=False):
    headers = Path(hetero.__file__).parent / "_opencl_c" / "include"
    source = Source(
        text, include_dirs=(str(CORPUS), str(headers)), options=options, checked=checked
    )
    return translate_opencl_c(source, _opencl_c.MACROS, _opencl_c.target())


def compiled(translation, target="sm_80"):
    pytest.importorskip("cuda.bindings.nvrtc")
    source = Source(translation.text, options=_opencl_c.nvrtc_options(translation))
    return _nvrtc.compile_source(source, target)


@pytest.mark.parametrize("name", PROGRAMS)
def test_nvrtc_compiles(name):
    translation = translated(PROGRAMS[name])
    cubin = compiled(translation).cubin
    for kernel in translation.kernels.values():
        assert kernel.require().symbol.encode() in cubin


LATER = {
    "generic": test_later_versions.GENERIC,
    "variables": test_later_versions.VARIABLES,
    "atomics": f"#define T double\n{test_float_atomics.SOURCE}",
    "branching": test_sub_groups.branching(range(4))[0],
    **{
        f"collectives on {kind}": test_sub_groups.source_for(
            [
                text
                for level in ("sub", "work")
                for text in test_sub_groups.folds(f"{level}_group", dtype)
            ],
            kind,
        )
        for kind, dtype in test_sub_groups.TYPES.items()
        if kind in ("int", "long", "half")
    },
}


@pytest.mark.parametrize("target", ["oldest", "sm_90"])
@pytest.mark.parametrize("name", LATER)
def test_nvrtc_compiles_the_optional_features(name, target):
    if target == "oldest":
        pytest.importorskip("cuda.bindings.nvrtc")
        target = _nvrtc.target_for(70) or "sm_75"
    translation = translated(LATER[name], "-cl-std=CL3.0")
    cubin = compiled(translation, target).cubin
    for kernel in translation.kernels.values():
        assert kernel.require().symbol.encode() in cubin


@pytest.mark.parametrize(
    ("body", "wanted", "unwanted"),
    [
        ("h[0] = h[1] * h[2] + h[3];", "fma.rn.f16 ", "f32"),
        ("vstore4(max(vload4(1, h), h[0]) + h[1], 0, h);", "add.rn.f16x2", "f32"),
        ("hetero_atomic_add(f, 1);", "global.add.f32", "cas"),
        ("*f = sub_group_reduce_add((int)*f);", "redux.sync.add", "shfl"),
        # Lanes that cannot part need no votes to keep track of them.
        (
            "for (int i = *f; i; i /= 2) *f += sub_group_shuffle_xor(*f, i);",
            "shfl.sync.bfly",
            "vote",
        ),
        (
            "if (get_local_id(0) > 9) return; *f = sub_group_shuffle(*f, 1);",
            "shfl.sync.idx",
            "vote",
        ),
        (
            "if (get_local_id(0) > 9) *f = sub_group_shuffle(*f, 10);",
            "vote.sync.ballot",
            "activemask",
        ),
    ],
)
def test_the_devices_own_instructions_are_used(body, wanted, unwanted):
    source = (
        f"#include <hetero/atomic.h>\nkernel void k(global half *h, global float *f) {{ {body} }}"
    )
    ptx = compiled(translated(source)).ptx.decode()
    assert wanted in ptx and unwanted not in ptx


CHECKED = {
    **{name: (text, ()) for name, text in PROGRAMS.items()},
    **{name: (text, ("-cl-std=CL3.0",)) for name, text in LATER.items()},
}


@pytest.mark.parametrize("name", CHECKED)
def test_nvrtc_compiles_with_checks(name):
    translation = translated(CHECKED[name][0], *CHECKED[name][1], checked=True)
    cubin = compiled(translation).cubin
    for kernel in translation.kernels.values():
        assert kernel.require().symbol.encode() in cubin


def test_a_program_carries_only_the_features_that_it_uses():
    text = translated(GROUPS).text
    assert not any(word in text for word in ("hetero_ballot", "f16x2", "fence_within", "cl_fp16"))
    assert "check::" not in text and "#line" not in text


def test_address_spaces_and_fusing_reach_the_ptx():
    ptx = compiled(
        translated("""
            float get(local float *tile, size_t i) { return tile[i]; }
            kernel void k(global float *y, global const float *restrict x, local float *tile) {
                tile[get_local_id(0)] = x[get_global_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                y[get_global_id(0)] += 3 * get(tile, 1);
            }""")
    ).ptx.decode()
    for instruction in ("ld.global", "st.global", "ld.shared", "st.shared", "fma.rn.f32"):
        assert instruction in ptx
    assert ".local" not in ptx


def test_too_much_static_local_memory_refuses_one_kernel():
    kernels = translated("""
        kernel void large(global int *out) { local int all[20000]; *out = all[*out]; }
        kernel void small(global int *out) { local int all[100]; *out = all[*out]; }""").kernels
    assert "<source>:2: its __local variables take 80000 bytes" in kernels["large"].refusal
    assert (kernels["small"].refusal, kernels["small"].local_bytes) == (None, 400)


def test_the_sign_of_a_byte_sum_is_not_read_from_16_bits():
    """Left to itself, NVRTC adds the bytes with their neighbours and tests the wrong bit."""
    ptx = compiled(
        translated("""
            kernel void k(global int *out, global uchar16 *in) {
                uchar16 v = *in;
                *out = (char)(v.s0 + v.s4) < 0 ? v.s1 : v.s5;
            }""")
    ).ptx.decode()
    assert "add.s32" in ptx and "add.s16" not in ptx


@pytest.mark.parametrize(
    "statement", ["p->a[n] = n", "p->a[n++] += 1", "p->v[n].xy = n", "p[n++].v[1] *= 2"]
)
def test_packed_fields_are_reached_byte_by_byte(statement):
    """A wider access would be misaligned, which is a fault on a GPU."""
    source = f"""
        struct __attribute__((packed)) wire {{ char tag; int a[4]; int4 v[2]; }};
        kernel void k(global struct wire *p, int n) {{ {statement}; }}"""
    ptx = compiled(translated(source)).ptx.decode()
    assert set(re.findall(r"(?:ld|st)\.global\.[a-z](\d+)", ptx)) == {"8"}


def test_restrict_does_not_carry_a_value_across_a_barrier():
    source = """
        void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }
        int change(const local int *restrict tile) {
            int before = tile[0];
            meet();
            return tile[0] - before;
        }
        kernel void k(global int *restrict out, global const int *restrict in, local int *tile) {
            tile[get_local_id(0)] = *in;
            *out = change(tile);
        }"""
    ptx = compiled(translated(source)).ptx.decode()
    assert re.search(r"ld\.shared.*bar\.sync.*ld\.shared", ptx, re.DOTALL)


@pytest.mark.parametrize(
    ("attribute", "alignment"),
    [
        ("aligned(32)", 32),
        ("aligned(2 * 128)", 256),
        ("aligned(sizeof(int16))", 64),
        ("aligned", 128),
    ],
)
def test_a_variable_is_aligned_as_it_asks(attribute, alignment):
    source = f"""
        kernel void k(global int *out) {{
            local int tile[9] __attribute__(({attribute}));
            *out = atomic_inc(tile + *out);
        }}"""
    assert f".shared .align {alignment} " in compiled(translated(source)).ptx.decode()
