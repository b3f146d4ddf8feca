"""CUDA C++ on a GPU."""

import random

import numpy as np
import pytest

import hetero

pytestmark = pytest.mark.gpu


def cuda(text):
    return hetero.Program(text, language="cuda")


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("double", "f8"), ("short", "i2")])
def test_templates_are_instantiated_on_demand(queue, name, dtype):
    program = cuda("""
        namespace ops { template <class T, int N> __global__ void scale(T *x, T by) {
            x[blockIdx.x * blockDim.x + threadIdx.x] *= by * N;
        } }""")
    x = queue.to_device(np.arange(1009, dtype=dtype))
    queue.launch(program.kernel(f"ops::scale<{name}, 3>"), x, 2, size=1009)
    np.testing.assert_array_equal(x.numpy(), 6 * np.arange(1009))


@pytest.mark.parametrize("in_slice", [False, True])
def test_all_shared_memory_can_be_used_and_no_more(gpu, in_slice):
    kernel = cuda("""
        __global__ void last(int *out, int n) {
            __shared__ volatile int fixed[256];
            extern __shared__ volatile int dynamic[];
            dynamic[n - 1] = n; fixed[n % 256] = 1;
            *out = dynamic[n - 1] + fixed[n % 256];
        }""").kernel("last")
    device = gpu.create_sub_devices(equally=gpu.partition_granularity)[0] if in_slice else gpu
    queue = hetero.Queue(device)
    out, room = queue.zeros(1, "i4"), gpu.local_memory_bytes - 1024
    for nbytes in (4, 47 << 10, 48 << 10, room, 8):
        queue.launch(kernel, out, nbytes // 4, size=1, local_bytes=nbytes)
        assert out.numpy()[0] == nbytes // 4 + 1
    with pytest.raises(hetero.InvalidValueError, match="local memory"):
        queue.launch(kernel, out, 1, size=1, local_bytes=room + 4)


def test_a_block_size_decides_the_group(queue, nvrtc):
    if nvrtc < (12, 9):
        pytest.skip("__block_size__ needs NVRTC 12.9")
    text = "__global__ void __block_size__((8, 1, 1)) k(int *x) { atomicAdd(x, blockDim.x); }"
    x = queue.zeros(1, "i4")
    queue.launch(cuda(text).kernel("k"), x, size=32)
    assert x.item() == 8 * 32


def test_launch_bounds_decide_the_group(gpu, queue):
    program = cuda("""
        __global__ void __launch_bounds__(64) bounded(int *x) { atomicMax(x, blockDim.x); }""")
    x = queue.zeros(1, "i4")
    assert program.kernel("bounded").max_group_size(gpu) == 64
    queue.launch(program.kernel("bounded"), x, size=1024)
    assert x.item() == 64
    with pytest.raises(hetero.InvalidValueError, match="64"):
        queue.launch(program.kernel("bounded"), x, size=128, group=128)


def test_a_grid_past_the_limits_is_refused_in_cuda_cpp_and_split_in_opencl_c(queue):
    x, shape = queue.zeros(70_000, "i4"), {"size": (1, 70_000), "group": (1, 1)}
    with pytest.raises(hetero.InvalidValueError, match=r"70,000 groups in dimension 1.*65,535"):
        queue.launch(cuda("__global__ void k(int *) {}").kernel("k"), x, **shape)
    program = hetero.Program("kernel void k(global int *x) { x[get_group_id(1)] += 1; }")
    queue.launch(program.kernel("k"), x, **shape)
    assert (x.numpy() == 1).all()


def test_variables_belong_to_the_root(gpu):
    kernel = cuda("__device__ int n; __global__ void next(int *x) { *x = ++n; }").kernel("next")
    for expected, device in enumerate([gpu, *gpu.create_sub_devices(equally=8)[:2]], 1):
        queue = hetero.Queue(device)
        x = queue.zeros(1, "i4")
        queue.launch(kernel, x, size=1)
        assert x.numpy()[0] == expected


SCALARS = {
    "bool": (0, 1),
    "signed char": (-128, 127),
    "unsigned short": (0, 65535),
    "int": (-(2**31), 2**31 - 1),
    "long long": (-(2**53), 2**53),
    "float": (-(2**24), 2**24),
    "double": (-(2**53), 2**53),
    "Small": (0, 255),
}
VECTORS = {"float3": "float", "int2": "int", "ushort4": "unsigned short", "double2": "double"}


def random_type(rng, structs, depth=0):
    """A type's name, a value for it, and each number in that with the path that reads it."""
    choice = rng.random()
    if choice < 0.5 or depth == 2:
        name = rng.choice(list(SCALARS))
        value = rng.randint(*SCALARS[name])
        return name, value, [("", value)]
    if choice < 0.7:
        name = rng.choice(list(VECTORS))
        value = [rng.randint(*SCALARS[VECTORS[name]]) for _ in range(int(name[-1]))]
        return name, value, list(zip((".x", ".y", ".z", ".w"), value, strict=False))
    fields, value, leaves = [], {}, []
    for index in range(rng.randint(1, 4)):
        kind, item, inner = random_type(rng, structs, depth + 1)
        length = rng.choice([0, 0, 3])
        fields.append(f"{kind} f{index}{f'[{length}]' if length else ''};")
        value[f"f{index}"] = [item] * length if length else item
        for place in [f"[{i}]" for i in range(length)] or [""]:
            leaves += [(f".f{index}{place}{path}", number) for path, number in inner]
    alignment = rng.choice(["", "", "", "__align__(16)", "__align__(64)"])
    structs.append(f"struct {alignment} S{len(structs)} {{ {' '.join(fields)} }};")
    return f"S{len(structs) - 1}", value, leaves


@pytest.mark.parametrize("seed", range(12))
def test_kernels_echo_their_arguments(queue, seed):
    rng, structs = random.Random(seed), []
    drawn = [random_type(rng, structs) for _ in range(70 if seed == 0 else rng.randint(1, 10))]
    leaves = [(f"p{i}{path}", n) for i, (_, _, inner) in enumerate(drawn) for path, n in inner]
    parameters = "".join(f"{name} p{i}, " for i, (name, _, _) in enumerate(drawn))
    body = "".join(f"out[{i}] = (long long){path};" for i, (path, _) in enumerate(leaves))
    program = cuda(f"""
        enum class Small : unsigned char {{}};
        {" ".join(structs)}
        __global__ void echo({parameters}long long *out) {{ {body} }}""")
    out = queue.zeros(len(leaves), "i8")
    queue.launch(program.kernel("echo"), *(value for _, value, _ in drawn), out, size=1)
    assert out.numpy().tolist() == [number for _, number in leaves]
