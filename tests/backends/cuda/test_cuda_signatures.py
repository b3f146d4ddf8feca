"""What hetero reads from CUDA C++. Needs NVRTC, but no GPU."""

import numpy as np
import pytest

import hetero
from hetero.backend import OpaqueType, Source, VectorType
from hetero_cuda import CudaBackend, _toolkit

pytestmark = pytest.mark.usefixtures("nvrtc")


def describe(text, **settings):
    return CudaBackend().describe(None, Source(text, language="cuda", **settings))


def types_of(text, kernel="k", **settings):
    return {each.name: each.type for each in describe(text, **settings).kernels[kernel].parameters}


def layout_of(struct):
    return [(field.name, field.offset) for field in struct.fields], struct.size, struct.alignment


def test_kernels_are_named_as_in_cpp_and_listed_in_source_order():
    program = hetero.Program(
        """
        __global__ void plain(int) {}
        extern "C" __global__ void c_linkage() {}
        namespace outer { namespace inner { __global__ void nested(float *) {} } }
        static __global__ void internal() {}
        namespace { __global__ void hidden() {} }
        __device__ __noinline__ void helper() {}
        template <class T> __global__ void generic(T) {}
        template __global__ void generic<int>(int);
        #define MAKE(name) __global__ void name##_made() { helper(); }
        MAKE(macro)
        // __global__ void commented() {}
        """,
        language="cuda",
    )
    expected = ["plain", "c_linkage", "outer::inner::nested", "internal", "hidden", "macro_made"]
    assert program.kernel_names == expected


def test_scalars_have_the_compilers_types():
    types = types_of(
        """
        typedef unsigned short count;
        __global__ void k(bool a, char b, unsigned char c, count d, int e, size_t f, long long g,
                          float h, REAL i) {}
        """,
        defines=(("REAL", "double"),),
    )
    dtypes = "bool int8 uint8 uint16 int32 uint64 int64 float32 float64"
    assert [each.dtype for each in types.values()] == dtypes.split()
    assert str(types["d"]) == "count"


def test_enums_have_their_underlying_types():
    types = types_of("""
        enum class A : signed char { x }; enum class B : unsigned { x }; enum class C { x };
        enum D : unsigned long long { every = ~0ull };
        namespace n { enum E { low = -1 }; enum class F : unsigned char { high = 200 }; }
        __global__ void k(A a, B b, C c, D d, n::E e, n::F f) {}""")
    assert [each.dtype for each in types.values()] == [
        "int8",
        "uint32",
        "int32",
        "uint64",
        "int32",
        "uint8",
    ]


def test_a_pointer_reads_only_if_its_pointee_is_const():
    types = types_of("""
        typedef const float input;
        __global__ void k(const float *__restrict__ a, float *const b, input *c, const void *d,
                          const int (*e)[4], const float **f, float *const *g, int &h) {}""")
    assert [name for name, each in types.items() if each.read_only] == list("acdeg")
    assert types["d"].pointee is None
    assert [str(types[name]) for name in "afg"] == [
        "const float *",
        "const float **",
        "float *const *",
    ]


def test_vectors_have_cudas_sizes_and_alignments():
    types = types_of("__global__ void k(float3 a, float4 *b, uchar2 *c, double3 *d, long2 *e) {}")
    vectors = [types.pop("a"), *(pointer.pointee for pointer in types.values())]
    assert all(isinstance(vector, VectorType) for vector in vectors)
    assert [(each.element.dtype, each.length, each.size, each.alignment) for each in vectors] == [
        ("float32", 3, 12, 4),
        ("float32", 4, 16, 16),
        ("uint8", 2, 2, 2),
        ("float64", 3, 24, 8),
        ("int64", 2, 16, 16),
    ]


def test_the_toolkits_headers_are_found():
    if len(_toolkit.include_dirs()) < 2:
        pytest.skip("needs the CUDA toolkit's headers")
    types = types_of("""
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        #include <cuda/std/complex>
        __global__ void k(__half a, half2 b, __nv_bfloat16 *c, cuda::std::complex<float> d) {}""")
    assert types["a"].dtype == types["b"].element.dtype == "float16"
    assert isinstance(types["c"].pointee, OpaqueType)
    assert (types["d"].element.dtype, types["d"].length) == ("float32", 2)


def test_structs_have_the_compilers_layout(nvrtc):
    structs = describe("""
        struct Base { double d; char tag; int method() const { return tag; } };
        struct Derived : Base { short grid[2][3]; struct { int inner; }; static const int n = 1; };
        struct alignas(32) Wide { char c; float4 v; };
        struct __attribute__((packed)) Packed { char c; int i; };
        typedef union { int i; double d; } Either;
        __global__ void k(Derived, Wide *) {}""").structs
    fields, _, _ = layout_of(structs["Derived"])
    # Before NVRTC 12.8, an anonymous struct declares nothing and takes no room.
    inner = ["inner"] if nvrtc >= (12, 8) else []
    assert [name for name, _ in fields] == ["d", "tag", "grid", *inner]
    assert layout_of(structs["Wide"]) == ([("c", 0), ("v", 16)], 32, 32)
    assert layout_of(structs["Packed"]) == ([("c", 0), ("i", 1)], 5, 1)
    assert layout_of(structs["Either"]) == ([("i", 0), ("d", 0)], 8, 8)
    assert structs["Either"].is_union


def test_a_derived_struct_may_use_its_bases_tail_padding():
    text = """
        struct Base { int i; char c; __device__ Base() {} };
        struct Derived : Base { char d; };
        __global__ void k(Derived) {}
        static_assert(sizeof(Derived) == 8, "");"""
    assert layout_of(describe(text).structs["Derived"]) == ([("i", 0), ("c", 4), ("d", 5)], 8, 4)


def test_dtype_knows_structs_that_no_kernel_touches(tmp_path):
    (tmp_path / "types.h").write_text("struct alignas(16) Far { char c; };\n")
    text = """
        #include "types.h"
        struct Unused { char c; double d[2]; };
        namespace n { struct Inside { int i; }; }
        template <class T> struct Box { T t; };
        __global__ void k(Far *far, n::Inside inside) {}"""
    program = hetero.Program(text, language="cuda", include_dirs=[tmp_path])
    assert program.dtype("Unused") == np.dtype([("c", "i1"), ("d", "f8", 2)], align=True)
    assert program.dtype("Far").itemsize == 16
    assert program.dtype("Inside") == np.dtype([("i", "i4")])


def test_structs_may_point_to_each_other():
    types = types_of("""
        struct Tree; struct Node { Tree *owner; Node *next; }; struct Tree { Node root; int n; };
        __global__ void k(Node node, Tree tree) {}""")
    assert layout_of(types["node"]) == ([("owner", 0), ("next", 8)], 16, 8)
    assert layout_of(types["tree"]) == ([("root", 0), ("n", 16)], 24, 8)


def test_types_that_cannot_be_packed_say_why():
    types = types_of("""
        struct Bits { int a : 3; }; struct Holder { Bits bits[2]; }; struct Unknown;
        struct Virtual { virtual __device__ void f() {} };
        struct Base { int i; }; struct Heir : virtual Base {};
        __global__ void k(Bits a, Holder b, Virtual *c, void (*d)(), Unknown *e, Heir *f) {}""")
    assert "virtual" in types["f"].pointee.reason
    assert "bit-fields" in types["a"].reason
    assert "bit-fields" in types["b"].reason
    assert "virtual" in types["c"].pointee.reason
    assert "function" in types["d"].reason
    assert types["e"].pointee.size == 0


def test_instances_are_keyed_by_the_text_given():
    name = "n::scale< unsigned  int, 2 + 1, char,char >"
    text = """namespace n {
        template <class T, int N, class... R> __global__ void scale(T *x, R... r) {} }"""
    types = types_of(text, name, instances=(name,))
    assert list(types) == ["x", "r1", "r2"]
    assert types["x"].pointee.dtype == "uint32"


def test_overloads_are_refused_but_not_their_neighbours():
    kernels = describe(
        "__global__ void k(int) {} __global__ void k(float) {} __global__ void other() {}"
    ).kernels
    assert "2 overloads" in kernels["k"].refusal
    assert kernels["other"].refusal is None


def test_a_fixed_block_size_is_the_required_group(nvrtc):
    bounded = describe("__global__ void __launch_bounds__(64) k() {}")
    assert bounded.kernels["k"].required_group is None
    fixed = "__global__ void __block_size__((8, 2, 1)) k() {}"
    if nvrtc >= (12, 9):
        assert describe(fixed).kernels["k"].required_group == (8, 2, 1)
    else:
        with pytest.raises(hetero.BuildError, match=r"__block_size__ needs NVRTC 12\.9"):
            describe(fixed)


def test_a_program_may_have_no_kernels():
    assert describe("").kernels == describe("__device__ int unused;").kernels == {}
