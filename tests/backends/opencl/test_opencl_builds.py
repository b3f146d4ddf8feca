"""A valid program builds, and quietly, whatever hetero has to add to it or take out."""

import uuid

import pytest

import hetero

pytestmark = pytest.mark.filterwarnings("ignore::hetero.BuildWarning")


@pytest.fixture(autouse=True)
def driver(device):
    if device.backend != "opencl":
        pytest.skip("this is about OpenCL drivers")


def fresh(text, **settings):
    """A program that no cache has seen."""
    return hetero.Program(f"{text}\nconstant int fresh_{uuid.uuid4().hex} = 0;", **settings)


def result(queue, program, name, *arguments):
    out = queue.zeros(1, "i4")
    queue.launch(program.kernel(name), out, *arguments, size=1)
    return out.numpy()[0]


def test_a_kernel_can_have_any_name(queue):
    names = ["fused_".ljust(300, "a"), "fused_".ljust(301, "a"), "normalize", "select", "dot"]
    names += ["sin", "vload4", "memcpy", "größe"]
    text = "#define PUT(name, value) kernel void name(global int *out) { *out = value; }\n"
    text += "".join(f"PUT({name}, {index + 1})\n" for index, name in enumerate(names))
    text += "kernel void caller(global int *out) { normalize(out); *out += sizeof __func__; }"
    program = hetero.Program(text)
    assert [result(queue, program, name) for name in names] == list(range(1, len(names) + 1))
    assert result(queue, program, "caller") == 3 + len("caller") + 1


def test_types_and_helpers_can_have_the_names_of_built_ins(queue):
    if queue.device.platform.name != "Portable Computing Language":
        pytest.skip("other drivers may refuse this, with a message that says why")
    text = """
        typedef struct { int length; } step;
        typedef int defined;
        float dot(float3 a, float3 b) { return 20; }
        static inline int clamp(int a, int b, int c) { return 300; }
        double pow(double a, int b) { return 0; }
        kernel void k(global int *out, global step *unused) {
            *out = ((step){1}).length + dot((float3)1, (float3)1) + clamp(*out, 1, 2);
            *out += 2000 * pow(4.0, 0.5);
        }"""
    assert result(queue, hetero.Program(text), "k", None) == 4321


def test_a_built_in_can_be_called_before_a_helper_takes_its_name(pocl, queue):
    text = """
        int limited(int x) { return clamp(x, 1, 2); }
        typedef struct { int value; } box;
        int clamp(box b) { return b.value; }
        kernel void k(global int *out) { *out = limited(9) + clamp((box){10}); }"""
    assert result(queue, hetero.Program(text), "k") == 12


def test_recursion_that_the_driver_makes_a_loop_runs(queue):
    text = """
        int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
        kernel void k(global int *out, int a, int b) { *out = gcd(a, b); }"""
    assert result(queue, hetero.Program(text), "k", 36, 60) == 12


TYPES = """
    #include <pyopencl-complex.h>
    typedef struct { int tag; union { float f; struct { short low, high; }; }; } cell;
    typedef struct __attribute__((packed)) { char c; long length; float3 min[2]; bool b; } odd;
    typedef global struct node { global struct node *next; int count; } *link;
    typedef enum { RED } colour;
    typedef half stored;
    typedef int row[3];
    union either { int i; float4 v; };
    struct unknown;
    kernel void k(global int *out, global cell *c, global cfloat_t *z, constant odd *o, link l,
                  global colour *e, global stored *h, global row *r, global union either *u,
                  global struct unknown *w) { *out = 7; }
    kernel void by_value(cell c, const cfloat_t z, union either u, colour e) {}
    kernel void look(read_only image2d_t picture, sampler_t how, cell c) {}
    #define tag 1
    #define length 2
    #define count(x) 3
    #define odd 4
"""


@pytest.mark.parametrize("options", [[], ["-Werror"]])
def test_what_hetero_adds_is_invisible(queue, capfd, options):
    program = fresh(TYPES, options=options)
    assert result(queue, program, "k", *[None] * 9) == 7
    assert program.kernel("by_value").max_group_size(queue.device) > 0
    assert capfd.readouterr() == ("", "")


def test_a_driver_does_not_print_the_users_warnings(queue, capfd):
    text = """
        #warning "mind"
        kernel void k(global int *out, int n) {
            out[0] == 3;
            #pragma unroll
            for (int i = 0; i < n; i++) *out += i;
        }"""
    assert result(queue, fresh(text), "k", 4) == 6
    assert capfd.readouterr() == ("", "")


UNSUPPORTED = {
    "undefined": "int elsewhere(void); kernel void other(global int *out) { *out = elsewhere(); }",
    "vendor": "kernel void other(global int *out) { *out = qcom_get_physical_sub_group_id(); }",
    "recursive": """
        int elsewhere(int n) { return n < 2 ? n : elsewhere(n - 1) + elsewhere(n - 2); }
        kernel void other(global int *out) { *out = 6 + elsewhere(*out); }""",
    "half": """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        typedef struct { half4 lanes; } pack;
        half twice(pack p) { return p.lanes.x * 2; }
        #define BOTH kernel void other(global int *out) { *out = twice((pack){(half4)3}); } \\
                     kernel void twin(global int *out) { *out = 1; }
        BOTH""",
}


@pytest.mark.parametrize("kind", UNSUPPORTED)
def test_a_kernel_that_the_driver_rejects_spares_its_neighbours(queue, capfd, kind):
    program = fresh(f"{UNSUPPORTED[kind]}\nkernel void plain(global int *out) {{ *out = 5; }}")
    assert result(queue, program, "plain") == 5
    assert capfd.readouterr() == ("", "")
    try:
        assert result(queue, program, "other") == 6
    except hetero.BuildError as error:
        assert any(word in error.log for word in ("elsewhere", "qcom_", "half")), error.log


def test_pipes_and_blocks_spare_their_neighbours(queue, capfd):
    plain = "kernel void plain(global int *out) { *out = 5; }"
    text = """
        typedef pipe int numbers;
        int has_one(read_only pipe int in) { int value; return !read_pipe(in, &value); }
        kernel void piped(global int *out, read_only pipe int in) { *out = has_one(in); }
        kernel void parent(global int *out) {
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *out = 1; });
        }"""
    try:
        result(queue, hetero.Program(plain, options=["-cl-std=CL2.0"]), "plain")
    except hetero.BuildError:
        pytest.skip("the driver has no OpenCL C 2.0")
    assert result(queue, fresh(text + plain, options=["-cl-std=CL2.0"]), "plain") == 5
    assert capfd.readouterr() == ("", "")


def test_an_error_that_only_the_driver_sees_spares_the_neighbours(queue):
    program = hetero.Program("""
        kernel void plain(global int *out) { *out = 5; }
        kernel void other(global int *out) {
        #ifdef POCL_DEVICE_ADDRESS_BITS
            *out = missing;
        #endif
        }""")
    assert result(queue, program, "plain") == 5
    if queue.device.platform.name == "Portable Computing Language":
        with pytest.raises(hetero.BuildError, match=r"<source>:5:.*missing"):
            result(queue, program, "other")


@pytest.mark.parametrize(
    ("body", "options"), [("*out = missing;", []), ("*out == 1;", ["-Werror"])]
)
def test_a_mistake_fails_the_whole_build(device, body, options):
    if options and "NVIDIA" in device.platform.name:
        pytest.skip("this driver ignores -Werror")
    text = f"kernel void plain(void) {{}}\nkernel void other(global int *out) {{ {body} }}"
    with pytest.raises(hetero.BuildError, match="<source>:2:"):
        hetero.Program(text, options=options).build(device)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("struct { int a; union { int b; }; }", "struct { int a; union { float b; }; }"),
        ("struct { int a, b; }", "struct { int b, a; }"),
        ("int4", "float4"),
        ("global int *", "global short *"),
    ],
)
def test_a_type_that_the_driver_sees_differently_is_caught(device, ours, theirs):
    if device.platform.name != "Portable Computing Language":
        pytest.skip("this needs a macro that only the driver defines")
    text = f"#ifdef POCL_DEVICE_ADDRESS_BITS\ntypedef {theirs} T;\n#else\ntypedef {ours} T;\n#endif"
    with pytest.raises(hetero.BuildError, match="signature mismatch"):
        hetero.Program(text + "\nkernel void k(T t) {}\n#define b 1").build(device)


def test_the_driver_finds_the_files_that_the_front_end_found(queue, tmp_path):
    (tmp_path / "config.h").write_text("#define SCALE 10")
    text = """
        #if __has_include("config.h")
        #include "config.h"
        #else
        #define SCALE 1
        #endif
        kernel void k(global int *out) { *out = SCALE; }"""
    assert result(queue, hetero.Program(text, include_dirs=[tmp_path]), "k") == 10
