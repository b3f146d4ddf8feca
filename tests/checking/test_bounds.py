"""Bad accesses in translated kernels, and the right programs that look like them."""

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of

from .support import Kernels, needs, report

PREAMBLE = """
#include <hetero/atomic.h>
#pragma clang diagnostic ignored "-Wtautological-constant-out-of-range-compare"
typedef struct { global int *data; int length; } View;
typedef struct { int tag; int values[3]; } Item;
struct __attribute__((packed)) wire { char tag; int value; };
constant int TABLE[4] = {1, 2, 3, 4};
constant int *constant SECOND = TABLE + 1;
constant char *constant WORDS[] = {"one", "two"};
void put(global int *to, int at) { to[at] = 7; }  // a helper
void put_in(View view, int at) { view.data[at] = 7; }  // a struct by value
void put_through(View *view, int at) { view->data[at] = 7; }  // a struct by address
void advance(global int **cursor, int by) { *cursor += by; }
global int *past(global int *start, int by) { return start + by; }
Item made(int tag) { Item item = {tag, {1, 2, 3}}; return item; }
"""
PARAMETERS = "global int *a, global const int *b, constant int *c, local int *d, int n"
WROTE_A = "wrote a[16], and a has 16 elements"
# `a`, `b`, `c` and `d` have 16 elements, and `n` is 16.
BAD = {
    "past the end": ("a[n] = 7;  // here", WROTE_A),
    "before the start": ("a[15 - n] = 7;  // here", "wrote a[-1], and a has 16"),
    "wild": ("a[(long)n << 40] = 7;  // here", f"wrote a[{16 << 40}]"),
    "a read": ("a[0] = b[n + 3];  // here", "read b[19], and b has 16 elements"),
    "a sum": (
        "int s = 0;\nfor (int i = 0; i <= n; i++) s += b[i];  // here\na[0] = s;",
        "read b[16]",
    ),
    "an update": ("a[n] += 1;  // here", "read a[16]"),
    "swapped": ("n[a] = 7;  // here", WROTE_A),
    "arithmetic": ("global int *p = a + 40;\np -= 25, p++;\n*p = 7;  // here", WROTE_A),
    "a choice": ("global int *p = n ? a : (global int *)b;\np[n] = 7;  // here", WROTE_A),
    "a cast": ("((global char *)a)[4 * n + 1] = 7;  // here", "1 byte at byte 1 of a[16]"),
    "void": ("global void *p = a;\n((global int *)p)[n] = 7;  // here", WROTE_A),
    "straddling": ("((global int4 *)(a - 2))[4] = 7;  // here", "16 bytes at a[14], and a has"),
    "a lane": ("((global int4 *)a)[4].y = 7;  // here", "wrote a[17]"),
    "a field": ("((global Item *)a)[4].values[0] = 7;  // here", "wrote a[17]"),
    "a helper": ("put(a + 1, n - 1);", WROTE_A),
    "a result": ("*past(a, n) = 7;  // here", WROTE_A),
    "a struct by value": ("View view = {a, n};\nput_in(view, n);", WROTE_A),
    "a struct by address": ("View view;\nview.data = a + 20;\nput_through(&view, -4);", WROTE_A),
    "a cursor": ("advance(&a, n);\n*a = 7;  // here", WROTE_A),
    "an array of pointers": ("global int *all[] = {0, a};\nall[1][n] = 7;  // here", WROTE_A),
    "a constant argument": ("a[0] = c[n];  // here", "read c[16], and c has 16"),
    "constant data": ("a[0] = TABLE[n / 4];  // here", "read TABLE[4], and TABLE has 4"),
    "a string": ('a[0] = "abc"[n / 4];  // here', "read a string[4]"),
    "a local argument": ("d[n] = 7;  // here", "wrote d[16], and d has 16"),
    "a local array": ("local int t[4][4];\nt[n / 4][0] = 7;  // here", "t[16], and t has 16"),
    "a local scalar": ("local int one;\n(&one)[n] = 7;  // here", "and one has 1 element."),
    "a private array": ("int own[16];\nown[n] = 7;  // here", "own[16], and own has 16"),
    "a private struct": ("Item own;\nown.values[n] = 7;  // here", "4 bytes at byte 4 of own[4]"),
    "a returned struct": ("a[0] = made(1).values[n];  // here", "of a value[4]"),
    "a vector's index": ("int4 v = 0;\nv[n] = 7;  // here", "at v[4], and v has 1 element"),
    "vload": ("a[0] = vload4(3, b + 1).x;  // here", "read 16 bytes at b[13]"),
    "vstore": ("vstore3((int3)7, 5, a);  // here", "wrote 12 bytes at a[15]"),
    "vstore_half": ("vstore_half(1.0f, 2 * n, (global half *)a);  // here", "2 bytes at a[16]"),
    "an atomic": ("atomic_inc(a + n);  // here", "atomically changed a[16]"),
    "a local atomic": ("atomic_max(d - 1, 1);  // here", "atomically changed d[-1]"),
    "a float atomic": ("hetero_atomic_add((global float *)a + n, 1.0f);  // here", "a[16]"),
    "a second result": ("frexp(1.0f, a + n);  // here", WROTE_A),
    "a copy's source": ("async_work_group_copy(d, b + 1, n, 0);  // here", "read b[16]"),
    "a strided copy": ("async_work_group_strided_copy(d, b, 3, 8, 0);  // here", "read b[16]"),
    "null": ("global int *p = 0;\np[n] = 7;  // here", "through a null pointer"),
    "never set": ("global int *p;\nif (!n) p = a;\n*p = 7;  // here", "through a null pointer"),
    "misaligned": ("*(global int *)((global char *)a + 2) = 7;  // here", "a multiple of 4"),
    "a misaligned vector": ("*(global int4 *)(a + 1) = 7;  // here", "not a multiple of 16"),
    "const": ("((global int *)b)[2] = 7;  // here", "wrote b[2], which is const"),
    "a const variable": ("const int own = 1;\n*(int *)&own = 7;  // here", "which is const"),
    "a pointer from constant data": ("a[0] = SECOND[(long)n << 36];  // here", "all live memory"),
    "aligned as a number": (
        "((local int *)((size_t)d + 3 & ~3ul))[(long)n << 36] = 7;  // here",
        "and d has 16 elements",
    ),
    "a string to print": ('printf("%s\\n", WORDS[n]);  // here', "read WORDS[16]"),
    "a made-up address": ("*(global int *)((ulong)n << 32) = 7;  // here", "all live memory"),
}
# Each leaves 7 in a[0].
RIGHT = {
    "far away and back": "global int *p = a + 1000000;\np[-1000000] = 7;",
    "to the very end": "for (global int *p = a + n; p != a;) *--p = 7;",
    "an address only": "a[0] = &a[n + 7] - &a[n];",
    "a guarded access": "a[0] = n < 16 && b[n] ? b[n] : 7;",
    "through a number": "*(global int *)((ulong)(a + 1) - 4) = 7;",
    "a local one through a number": "*(local int *)((ulong)(d + n) - 4) = 7;\na[0] = d[15];",
    "a string from constant data": "a[0] = WORDS[1][2] - 'h';",
    "a struct that points outside": "View view = {a - 1000, n};\nput_in(view, 1000);",
    "neighbours in structs": "View v[] = {{a + n}, {(global int *)b}};\nv[0].data[-n] = 7;",
    "rows as one": "int t[2][2] = {{0}, {0, 7}};\na[0] = (&t[0][0])[3];",
    "a packed field": "global struct wire *w = (global struct wire *)(a + 4);\n"
    "w->value = 7;\na[0] = w->value;",
    "a pointer in constant data": "a[0] = SECOND[2] + SECOND[1];",
    "an unaligned vload": "vstore4((int4)7, 0, a + 1);\na[0] = vload3(0, a + 1).z;",
    "a prefetch": "prefetch(b + 100, 1000);\na[0] = 7;",
    # A loop that only reads is run again if it is long, or if a pointer's extent is not known.
    "a long sum": "int2 s = 7 - 70000;\nint i = 0;\nfor (; i < 70000; i++) s.x += 1 + b[i % n];\n"
    "a[0] = s.x + i - 70000;",
    "a sum in a struct": "Item s = {7 - 70000};\n"
    "for (int i = 0; i < 70000; i++) s.tag += 1 + b[i % n];\na[0] = s.tag;",
    "a sum through a number": "global int *p = (global int *)(ulong)b;\nn = 0;\n"
    "for (int i = 0; i < 7; i++) n += 1 + *p++;\na[0] = p - b == 7 ? n : 0;",
    "many pointers": "int own[40];\nint *all[40];\nfor (int i = 0; i < 40; i++) all[i] = own + i;\n"
    "*all[39] = 7;\na[0] = own[39];",
}
ENDLESS = {
    "a search": "long at = 0;\nwhile (b[at] != 1) at++;",
    "a search that looks like a count": "for (long at = 0; b[at] < 1; at++);",
    "a count that goes back": "for (int i = 0; i < 4; i++) i -= !b[n];",
    "a count that is far too long": "for (long at = 0; at < LONG_MAX; at++) if (b[at]) break;",
    "the longest count": "for (ulong at = 0; at < ULONG_MAX; at++) if (b[at]) break;",
    "a count that wraps": "for (uchar i = 0; i < 256; i++) if (b[i]) break;",
    "a search with a barrier": "for (long at = 0; !b[at]; at++) barrier(CLK_LOCAL_MEM_FENCE);",
}
BODIES = {title: body for title, (body, _) in BAD.items()} | RIGHT | ENDLESS
KERNELS = Kernels(PARAMETERS, BODIES, PREAMBLE)


@pytest.fixture(autouse=True)
def translated(device):
    needs(device, "bounds_checks")


def arguments_in(memory):
    """Neighbours, so that an overrun of one lands in the next."""
    return memory[16:32], memory[32:48], memory[48:64], hetero.Local(16), 16


@pytest.mark.parametrize("title", BAD)
def test_a_bad_access_is_reported_and_not_made(queue, title):
    memory = queue.zeros(80, "i4")
    text = report(queue, KERNELS[title], *arguments_in(memory), size=1)
    assert f"kernel '{KERNELS.names[title]}'" in text
    assert KERNELS.quoted(title) in text
    assert BAD[title][1] in text
    assert not memory.numpy().any()


@pytest.mark.parametrize("title", RIGHT)
def test_a_right_kernel_runs(queue, title):
    memory = queue.zeros(80, "i4")
    queue.launch(KERNELS[title], *arguments_in(memory), size=1)
    assert memory.numpy()[16] == 7


@pytest.fixture
def like_a_plugin(device, monkeypatch, tmp_path):
    """Without its part in the search for races, the host backend is like any plugin."""
    if device.backend != "host":
        pytest.skip("it changes the host backend")
    monkeypatch.setenv("HETERO_CACHE_DIR", str(tmp_path))
    monkeypatch.delitem(
        hardware_of(device).backend._compiler.target.feature_preludes, "race_checks"
    )


def test_a_loop_that_prints_is_not_run_twice(queue, like_a_plugin, capfd):
    source = 'kernel void k(global int *b) { for (int i = 0; i < 3; i++) printf("%d,", b[i]); }'
    report(queue, hetero.Program(source).kernel("k"), queue.full(2, 5, "i4"), size=1)
    assert capfd.readouterr().out == "5,5,0,"


def test_a_target_needs_to_supply_nothing(queue, like_a_plugin):
    plain, memory = hetero.Program("\n".join(KERNELS.lines)), queue.zeros(80, "i4")
    for title, (_, expected) in BAD.items():
        text = report(queue, plain.kernel(KERNELS.names[title]), *arguments_in(memory), size=1)
        assert KERNELS.quoted(title) in text and expected in text
    for title in ENDLESS:
        assert "read b[" in report(
            queue, plain.kernel(KERNELS.names[title]), *arguments_in(memory), size=1
        )
    for title in RIGHT:
        queue.launch(plain.kernel(KERNELS.names[title]), *arguments_in(memory), size=1)
        assert memory.numpy()[16] == 7, title
        queue.fill(memory, 0)
    queue.launch(plain.kernel(KERNELS.names["to the very end"]), *arguments_in(memory), size=64)
    assert memory.numpy().sum() == 16 * 7


OTHERS = hetero.Program("""
    kernel void shift(global int *a, int by) {
        a[get_global_id(1) * get_global_size(0) + get_global_id(0) + by] = 1;
    }
    kernel void follow(global const ulong *table, int at) {
        (*(global int *global const *)table)[at] = 1;
    }
    kernel void paint(write_only image2d_t picture, int x) {
        write_imagef(picture, (int2)(x, 2), 1);
    }
""")


def test_a_million_bad_accesses_give_one_short_report(queue):
    text = report(queue, OTHERS.kernel("shift"), queue.zeros(24, "i4"), 0, size=1_000_024)
    assert "1,000,000 bad accesses" in text and len(text) < 400


def test_the_work_item_is_named_in_the_launchs_dimensions(queue):
    text = report(queue, OTHERS.kernel("shift"), queue.zeros((3, 8), "i4"), 1, size=(8, 3))
    assert "Work-item (7, 2) wrote a[24], and a has 24 elements." in text


@pytest.mark.parametrize("nothing", [None, "empty"])
def test_an_argument_with_no_elements(queue, nothing):
    given = queue.zeros(8, "i4")[4:4] if nothing else None
    text = report(queue, OTHERS.kernel("shift"), given, 0, size=1)
    assert "a is null or empty" in text or "a has 0 elements" in text


def test_an_address_may_use_its_whole_allocation(queue):
    array, shift = queue.zeros(8, "i4"), OTHERS.kernel("shift")
    queue.launch(shift, array.ptr + 16, -4, size=8)
    assert array.numpy().all()
    assert "wrote a[8], and a has 8" in report(queue, shift, array.ptr + 16, -3, size=8)


def test_a_pointer_in_a_struct_keeps_its_view(queue):
    memory, kernel = queue.zeros(16, "i4"), LATER.kernel("in_struct")
    text = report(queue, kernel, {"n": 8, "rows": [memory[8:], memory[:8]]}, size=1)
    assert "wrote 4 bytes at byte 32 of pair.rows[1], and pair.rows[1] has 32 bytes" in text
    assert not memory.numpy().any()


def test_a_pointer_from_memory_must_lead_to_a_live_allocation(queue):
    target, follow = queue.zeros(8, "i4"), OTHERS.kernel("follow")
    table = queue.to_device(np.array([target.ptr], "u8"))
    queue.launch(follow, table, 7, size=1)
    queue.wait()
    assert target.numpy()[7] == 1
    assert f"4 bytes at {target.ptr + 32:#x}" in report(queue, follow, table, 8, size=1)
    del target
    assert "outside all live memory" in report(queue, follow, table, 0, size=1)


def test_borrowed_memory_is_live(queue, device):
    if device.type != "cpu":
        pytest.skip("the device cannot borrow NumPy's memory")
    host = np.zeros(8, "i4")
    borrowed = hetero.from_dlpack(host, queue=queue)
    queue.launch(
        OTHERS.kernel("follow"), queue.to_device(np.array([borrowed.ptr], "u8")), 3, size=1
    )
    queue.wait()
    assert host[3] == 1


@pytest.mark.parametrize("title", ENDLESS)
def test_a_loop_that_a_refused_read_would_have_ended_is_cut_short(queue, title):
    text = report(queue, KERNELS[title], *arguments_in(queue.zeros(80, "i4")), size=4096, group=256)
    assert "read b[16]" in text and "cut short" in text


@pytest.mark.parametrize("x", [-1, 8])
def test_a_write_outside_an_image(queue, x):
    text = report(queue, OTHERS.kernel("paint"), queue.empty_image((4, 8), "f4"), x, size=1)
    assert f"wrote texel ({x}, 2) of picture, whose size is (8, 4)" in text


LATER = hetero.Program(
    """
    typedef struct { int n; global int *rows[2]; } Pair;
    kernel void in_struct(Pair pair) { pair.rows[1][pair.n] = 1; }
    global int counter, *global kept;
    void set(int *at, int index) { at[index] = 1; }
    kernel void any_space(global int *a, int which, int index) {
        local int shared[4];
        int own[4];
        set(which == 0 ? (int *)a : which == 1 ? (int *)shared : (int *)own, index);
    }
    kernel void keep(void) { kept = &counter; }
    kernel void use(int index) { kept[index] = 1; }
    kernel void c11(global atomic_int *a, int index) { atomic_fetch_add(a + index, 1); }
    kernel void darken(read_write image1d_t line) {
        write_imagef(line, 0, read_imagef(line, 0) / 2);
    }
    """,
    options=["-cl-std=CL2.0"],
)


@pytest.mark.parametrize(("which", "name"), [(0, "a"), (1, "shared"), (2, "own")])
def test_a_generic_pointer_keeps_its_bounds(queue, which, name):
    array, kernel = queue.zeros(4, "i4"), LATER.kernel("any_space")
    queue.launch(kernel, array, which, 3, size=1)
    queue.wait()
    assert f"wrote {name}[4]" in report(queue, kernel, array, which, 4, size=1)


def test_a_global_variable_is_live(queue):
    queue.launch(LATER.kernel("keep"), size=1)
    queue.launch(LATER.kernel("use"), 0, size=1)
    queue.wait()
    assert "outside all live memory" in report(queue, LATER.kernel("use"), 1 << 20, size=1)


def test_a_c11_atomic(queue):
    assert "changed a[4]" in report(queue, LATER.kernel("c11"), queue.zeros(4, "i4"), 4, size=1)


def test_a_write_to_a_read_only_image(queue):
    line = queue.to_image(np.ones(4, "f4"))
    text = report(queue, LATER.kernel("darken"), hetero.ReadOnly(line), size=1)
    assert "of line, which is const or was passed as ReadOnly" in text
    queue.launch(LATER.kernel("darken"), line, size=1)
    assert line.numpy()[0] == 0.5


def test_a_report_names_a_header_and_keeps_its_text_as_text(queue, tmp_path):
    line = 'void put(global int *a) { a[9] = 1; } // "é" \\n %s ??/ {0} */'
    (tmp_path / "naïve put.h").write_text(f"\n{line}\n", encoding="utf-8")
    source = '#include "naïve put.h"\nkernel void k(global int *a) { put(a); }'
    kernel = hetero.Program(source, include_dirs=[tmp_path]).kernel("k")
    assert f"naïve put.h:2:\n    {line}\n" in report(queue, kernel, queue.zeros(4, "i4"), size=1)


def test_global_variables_of_two_builds_are_warned_of(queue, device):
    source = "global int total; kernel void k(void) { total++; }"
    kernel = hetero.Program(source, options=["-cl-std=CL2.0"]).kernel("k")
    queue.launch(kernel, size=1)
    with pytest.warns(RuntimeWarning, match="global variables of its own"):
        hetero.Queue(device, check=False).launch(kernel, size=1)
