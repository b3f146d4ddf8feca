"""Each optional feature has an aspect and a macro, and a kernel that lacks one is told so."""

import re

import pytest

import hetero
from hetero._opencl_c.features import FEATURES
from hetero.backend import (
    OPENCL_C_MACROS,
    CppTarget,
    Source,
    describe_opencl_c,
    opencl_c_aspects,
    opencl_c_macros,
    translate_opencl_c,
)

from .support import is_nvidias_opencl

CL3 = ("-cl-std=CL3.0",)
NEIGHBOUR = "\nkernel void neighbour(global int *out) { *out = 7; }"
# Each with what precedes its kernel, and a body that stores 1.
USES = {
    "fp64": ("", "double x = *out; *out = x + 1;"),
    "fp16": ('_Pragma("OPENCL EXTENSION cl_khr_fp16 : enable")', "half x = *out; *out = exp(x);"),
    "sub_group": ("", "*out = sub_group_reduce_add(1);"),
    "sub_group_shuffle": ("", "*out = sub_group_shuffle(1, 0u);"),
    "sub_group_shuffle_relative": ("", "*out = sub_group_shuffle_up(1, 0u);"),
    "sub_group_ballot": ("", "*out = sub_group_ballot(1).x;"),
    "generic_address_space": ("void set(int *p) { *p = 1; }", "set(out);"),
    "work_group_collectives": ("", "*out = work_group_reduce_add(1);"),
    "c11_atomics": ("", "atomic_fetch_add((global atomic_int *)out, 1);"),
    "global_variables": ("global int calls;", "*out = ++calls;"),
}
# NVIDIA's OpenCL compiles these, and reports none.
UNANNOUNCED = {
    **{name: use for name, use in USES.items() if not name.startswith(("fp", "sub_group"))},
    "fp16": (USES["fp16"][0], "half x = *out; *out = x * x + 1;"),
}


def using(aspect):
    return source_of(*USES[aspect])


def source_of(before, body):
    return f'#line 40 "a file.cl"\n{before} kernel void k(global int *out) {{ {body} }}{NEIGHBOUR}'


def test_macros_and_aspects_agree():
    assert opencl_c_aspects(OPENCL_C_MACROS) == {"fp64", "atomic64"}
    for aspect in FEATURES:
        assert opencl_c_aspects(opencl_c_macros([aspect, "timing"])) == {"fp64", "atomic64", aspect}


@pytest.mark.parametrize("aspect", USES)
def test_a_kernel_runs_or_says_who_could_run_it(queue, aspect, capfd):
    mixed, out = hetero.Program(using(aspect), options=CL3), queue.zeros(1, "i4")
    is_unannounced = aspect in UNANNOUNCED and is_nvidias_opencl(queue.device)
    if is_unannounced:
        mixed = hetero.Program(source_of(*UNANNOUNCED[aspect]), options=CL3)
    if aspect in queue.device.aspects or is_unannounced:
        queue.launch(mixed.kernel("k"), out, size=1)
        assert out.item() == 1
    else:
        with pytest.raises(hetero.BuildError, match=f"a file.cl:40: .* aspect {aspect} ") as caught:
            queue.launch(mixed.kernel("k"), out, size=1)
        having = [device.id for device in hetero.get_devices() if aspect in device.aspects]
        assert str(caught.value).endswith(f"have {aspect}: {', '.join(having) or 'none'}")
    queue.launch(mixed.kernel("neighbour"), out, size=1)
    assert out.item() == 7
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("aspect", UNANNOUNCED)
def test_a_feature_that_a_driver_compiles_unannounced_is_left_to_it(aspect):
    source = Source(source_of(*UNANNOUNCED[aspect]), options=CL3)
    macros = {**OPENCL_C_MACROS, f"__hetero_compiles_{aspect}": "1"}
    assert aspect in describe_opencl_c(source, OPENCL_C_MACROS).kernels["k"].refusal
    assert describe_opencl_c(source, macros).kernels["k"].refusal is None
    assert aspect not in opencl_c_aspects(macros)


@pytest.mark.parametrize("aspect", USES)
def test_only_the_missing_feature_is_blamed(aspect):
    source, everything = Source(using(aspect), options=CL3), opencl_c_macros(FEATURES)
    fewer = {name: "1" for name in everything if name not in FEATURES[aspect].macros}
    kernels = describe_opencl_c(source, fewer).kernels
    assert re.match(f"a file.cl:40: .* needs the aspect {aspect} ", kernels["k"].refusal)
    assert kernels["neighbour"].refusal is None
    assert describe_opencl_c(source, everything).kernels["k"].refusal is None


@pytest.mark.parametrize(
    "body",
    [
        "half2 v = 1;",
        "*out = sqrt(*(global half *)out);",
        "*out = convert_half(1);",
        "*out = 1.0h;",
    ],
)
@pytest.mark.parametrize("pragma", ["", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"])
def test_every_use_of_half_is_blamed_on_its_absence(pragma, body):
    source = Source(f"{pragma}\nkernel void k(global float *out) {{ {body} }}")
    refusal = describe_opencl_c(source, OPENCL_C_MACROS).kernels["k"].refusal
    assert re.match("<source>:2: .* needs the aspect fp16 ", refusal)


def test_a_declaration_that_fails_the_build_names_the_feature(device):
    if "generic_address_space" in device.aspects:
        pytest.skip("the device has generic pointers")
    with pytest.raises(hetero.BuildError, match=r"(?s)<source>:1:.*have generic_address_space: "):
        hetero.Program("void f(generic int *p) {}", options=CL3).build(device)


def test_one_source_can_choose(queue):
    aspects = [aspect for aspect in FEATURES if aspect != "image"]
    tests = [" || ".join(f"defined({name})" for name in FEATURES[each].signs) for each in aspects]
    source = "".join(
        f"#if {test}\nkernel void with_{aspect}(global int *out) {{ *out = 1; }}\n"
        f"#else\nkernel void without_{aspect}(global int *out) {{ *out = 1; }}\n#endif\n"
        for aspect, test in zip(aspects, tests, strict=True)
    )
    choosing = hetero.Program(source, options=CL3)
    for aspect in aspects:
        name = f"{'with' if aspect in queue.device.aspects else 'without'}_{aspect}"
        assert choosing.kernel(name).max_group_size(queue.device) > 0


@pytest.mark.parametrize("options", [(), CL3])
def test_the_front_end_and_the_compiler_see_one_version(queue, options):
    source = "typedef struct { char all[__OPENCL_VERSION__]; } Sized;"
    source += "kernel void k(global int *out) { *out = __OPENCL_VERSION__; }"
    out, built = queue.zeros(1, "i4"), hetero.Program(source, options=options)
    queue.launch(built.kernel("k"), out, size=1)
    assert out.item() == built._builds.on(queue.device).interface.structs["Sized"].size


def test_a_target_without_the_preludes_gets_refusals_and_not_broken_text():
    text = """
        global int calls;
        kernel void counts(void) { calls++; }
        kernel void asks(global int *out) { *out = !to_local(out); }
        kernel void votes(global int *out) { *out = sub_group_any(1); }
        kernel void adds(global atomic_int *out) { atomic_store(out, ctz(get_local_linear_id())); }
    """
    target = CppTarget(prelude="", write_entry=lambda entry: "")
    for macros in (OPENCL_C_MACROS, opencl_c_macros(FEATURES)):
        translation = translate_opencl_c(Source(text, options=("-cl-std=CL2.0",)), macros, target)
        refused = [name for name, kernel in translation.kernels.items() if kernel.refusal]
        assert refused == ["counts", "asks", "votes"]


def test_a_mistake_behind_a_features_macro_spares_devices_without_it(queue):
    source = """
        #if defined(cl_khr_subgroups) || defined(__opencl_c_subgroups)
        #include "absent.h"
        #endif
        kernel void one(global int *out) { *out = 1; }"""
    program = hetero.Program(source, options="-cl-std=CL3.0")  # only then has Intel's a macro
    kernel, out = program.kernel("one"), queue.zeros(1, "i4")
    if "sub_group" in queue.device.aspects:
        with pytest.raises(hetero.BuildError, match=r"absent\.h"):
            queue.launch(kernel, out, size=1)
    else:
        queue.launch(kernel, out, size=1)
        assert out.item() == 1


def test_a_program_can_have_its_own_convert_half(queue):
    if queue.device.backend == "opencl" and "fp16" in queue.device.aspects:
        pytest.skip("the driver has that name")
    program = hetero.Program("""
        ushort convert_half(float x) { return 7; }
        kernel void run(global ushort *out) { *out = convert_half(2.0f); }""")
    queue.launch(program.kernel("run"), out := queue.zeros(1, "u2"), size=1)
    assert out.item() == 7
