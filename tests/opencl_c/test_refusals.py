"""What cannot be translated is refused by construct, file and line, and alone."""

import pytest

import hetero
from hetero._opencl_c import describe
from hetero.backend import Source

from .support import is_translated, program

# name: (what precedes the kernel, its body, words of the refusal), all on one line
REFUSED = {
    "assembly": ("", 'asm("mov.u32 %0, %%laneid;" : "=r"(*out));', "inline assembly"),
    "vendor": ("", "*out = intel_sub_group_shuffle(1, 0);", "intel_sub_group_shuffle"),
    "recursion": ("int f(int n) { return n ? f(n - 1) : 0; }", "*out = f(*out);", "recursion"),
    "undefined": ("int missing(void);", "*out = missing();", "missing is declared but not"),
    "bits": ("", "*out = bit_reverse(*out);", "bit_reverse"),
    "c11": ("", "atomic_fetch_add((global atomic_int *)out, 1);", "atomic_.*-cl-std=CL2.0"),
    "narrow": (
        "__attribute__((intel_reqd_sub_group_size(16)))",
        "*out = get_sub_group_size();",
        r"intel_reqd_sub_group_size\(16\)",
    ),
    "switched": (
        "",
        "switch (get_local_id(0)) { case 1: *out = sub_group_ballot(1).x; }",
        "a switch that may part lanes",
    ),
    "jumping": (
        "",
        "if (get_local_id(0)) goto end; *out = sub_group_shuffle(1, 0); end:;",
        "a goto that may part lanes",
    ),
    "nested": ("", "queue_t q = get_default_queue();", "queue_t"),
    "reservation": ("", "*out = is_valid_reserve_id(0);", "is_valid_reserve_id"),
    "reserved": ("", "long long wide = *out; *out = wide >> 70;", "long long"),
    "elvis": ("", "*out = *out ?: 2;", "extension"),
    "builtin": ("", "*out = __builtin_bswap32(*out);", "__builtin_bswap32"),
    "ranges": ("", "int a[4][4] = {[1 ... 2] = {1}}; *out = a[*out][0];", "range designator"),
    "escape": ("", "*out = ({ if (*out) return; 1; });", "jump inside"),
    "format": ("", 'printf("%f", *out);', "printf's %f"),
    "arguments": ("", 'printf("%d %d", *out);', "without an argument"),
    "lowered": (
        "typedef int4 __attribute__((aligned(4))) loose;",
        "*(global loose *)(out + 1) = 0;",
        "alignment",
    ),
    "deep": ("", "*out = " + "~ " * 600 + "*out;", "nested too deeply"),
    "hidden": (
        "__attribute__((overloadable)) float length(float8 v) { return v.s0 + v.s7; }",
        "*out = length(3.0f);",
        "overload of the built-in length",
    ),
    "sized": ("", "int a[*out]; a[0] = 1; *out = a[0];", "variable length array"),
    "kept": ("", "static int calls; *out = ++calls;", "static"),
    "indirect": ("int g(int n) { return n ?: 1; }", "*out = g(*out);", "extension"),
}
SOURCE = "".join(
    f'#line {100 + index} "a file.cl"\n{before} kernel void {name}(global int *out) {{ {body} }}\n'
    for index, (name, (before, body, _)) in enumerate(REFUSED.items())
)
NEIGHBOUR = "kernel void neighbour(global int *out) { *out = 7; }"


@pytest.fixture
def translating(queue):
    if not is_translated(queue.device):
        pytest.skip("the driver compiles OpenCL C itself")
    return queue


@pytest.mark.parametrize("name", REFUSED)
def test_refused_alone(translating, name):
    mixed, out = program(SOURCE + NEIGHBOUR), translating.zeros(8, "i4")
    line = 100 + list(REFUSED).index(name)
    with pytest.raises(hetero.BuildError, match=f"a file.cl:{line}: .*({REFUSED[name][2]})"):
        translating.launch(mixed.kernel(name), out, size=1)
    translating.launch(mixed.kernel("neighbour"), out, size=1)
    assert out.numpy()[0] == 7


@pytest.mark.parametrize("version", ["2.0", "3.0"])
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("kernel void other(read_only image2d_msaa_t picture) {}", "image2d_msaa_t"),
        ("kernel void other(read_only pipe int in) { int n; read_pipe(in, &n); }", "pipe"),
        ("kernel void other(void) { queue_t q = get_default_queue(); }", "queue"),
        (
            "kernel void other(global int *n) {"
            "enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *n = 1; }); }",
            "get_default_queue",
        ),
        ("extern global int n; kernel void other(void) { n++; }", "n, which is declared but not"),
    ],
)
def test_a_later_versions_kernel_leaves_its_neighbour(translating, version, source, words):
    mixed, out = program(source + NEIGHBOUR, f"-cl-std=CL{version}"), translating.zeros(1, "i4")
    with pytest.raises(hetero.BuildError, match=rf"<source>:\d+: .*{words}"):
        mixed.kernel("other").max_group_size(translating.device)
    translating.launch(mixed.kernel("neighbour"), out, size=1)
    assert out.numpy()[0] == 7


def test_the_constants_of_half_exist_only_on_a_device_that_has_it():
    text = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        #ifdef HALF_MAX
        constant half limits[] = {HALF_MAX, HALF_EPSILON, M_PI_H};
        kernel void k(void) {}
        #endif"""
    assert list(describe(Source(text), {"cl_khr_fp16": "1"}).kernels) == ["k"]
    assert list(describe(Source(text), {}).kernels) == []


@pytest.mark.parametrize(
    "statement",
    ["*out = typo;", "atomic_add(out);", "*out = sqrt(out);", "*out = (int2)(1);", "*out = 1"],
)
def test_a_mistake_fails_the_build(device, statement):
    source = f"{NEIGHBOUR}\nkernel void wrong(global int *out) {{\n{statement} }}"
    with pytest.raises(hetero.BuildError) as caught:
        hetero.Program(source).build(device)
    assert "<source>:3:" in caught.value.log


def test_long_programs_are_not_refused(translating):
    terms = " + ".join(f"(n ^ {term})" for term in range(200))
    branches = " else ".join(f"if (n == {case}) out[1] = {2 * case};" for case in range(600))
    source = f"kernel void long_one(global int *out, int n) {{ *out = {terms}; {branches} }}"
    out = translating.zeros(2, "i4")
    translating.launch(hetero.Program(source).kernel("long_one"), out, 599, size=1)
    assert out.numpy().tolist() == [sum(599 ^ term for term in range(200)), 1198]


def test_extensions_that_are_translated(translating):
    source = """
        #define LARGER(a, b) ({ __typeof__(a) first = (a), second = (b); max(first, second); })
        constant float2 derived = -(float2)(1, 2) * 3, ends = (float2)(-INFINITY, NAN);
        kernel void extended(global int *out, int n) {
            int größe = LARGER(n++, 2), $ = 1;
            int4 v = (int4)(5, 6, 7, 8);
            v[$++] += 10;
            switch (n) { case 3 ... 5: out[0] = größe; }
            out[1] = v[n - 3] + v.z + $;
            out[2] = __builtin_expect(n, 0) + __builtin_offsetof(struct { int a, b; }, b);
            out[3] = __func__[1] + derived.y + isinf(ends[n - 4]) - isnan(ends[n - 3]);
            out[4] = 1ULL << 40 >> (34 + n);
        }"""
    out = translating.zeros(5, "i4")
    extended = hetero.Program(source).kernel("extended")
    translating.launch(extended, out, 3, size=1)
    assert out.numpy().tolist() == [3, 25, 8, ord("x") - 6, 4]


def test_a_kernel_written_by_a_macro_is_refused_alone(translating):
    source = """
        #define VOTE(name) kernel void name(global int *out) { *out = sub_group_elect(); }
        VOTE(vote)"""
    mixed, out = hetero.Program(source + NEIGHBOUR), translating.zeros(1, "i4")
    with pytest.raises(hetero.BuildError, match=r"<source>:3: .*sub_group_elect"):
        translating.launch(mixed.kernel("vote"), out, size=1)
    translating.launch(mixed.kernel("neighbour"), out, size=1)
    assert out.numpy()[0] == 7


@pytest.mark.parametrize("name", ["row", "NAME"])
def test_a_macro_cannot_hide_a_broken_type(device, name):
    source = f"""
        #define BOTH(NAME) kernel void k(void) {{}} typedef float {name}[__WIDTH];
        BOTH(row)
        kernel void measure(global int *out) {{ *out = sizeof(row); }}"""
    with pytest.raises(hetero.BuildError, match="__WIDTH"):
        hetero.Program(source).build(device)
