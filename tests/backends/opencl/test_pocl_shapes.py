"""What PoCL compiles for changing sizes, as counted in its cache folder."""

import numpy as np
import pytest

import hetero

pytestmark = pytest.mark.per_driver

# `blind` cannot see its range. Neither can see its group.
SIZES = """
    import math, os, random, shutil, sys, hetero, numpy as np
    source = '''
        size_t place(ulong3 size, ulong3 start) {
            size_t at = 0;
            for (int d = 2; d >= 0; d--) at = at * size[d] + get_global_id(d) - start[d];
            return at;
        }
        __kernel void blind(__global int *out, ulong3 size, ulong3 start, uint axes) {
            out[place(size, start)] += 1;
        }
        __kernel void seeing(__global int *out, ulong3 size, ulong3 start, uint axes) {
            int is_right = get_work_dim() == axes;
            for (uint d = 0; d < 3; d++)
                is_right &= get_global_size(d) / 7 == size[d] / 7 && get_global_size(d) == size[d]
                    && get_global_offset(d) / 7 == start[d] / 7 && get_global_offset(d) == start[d];
            out[place(size, start)] += is_right;
        }
        __kernel void unused(__global int *out) { *out = 1; }'''
    kernel, queue = hetero.Program(source).kernel(os.environ["KERNEL"]), hetero.Queue()
    generator = random.Random(0)

    def launch(queue, size, start):
        out = queue.zeros(math.prod(size) + 1, "i4")
        whole = ((*size, 1, 1)[:3], (*start, 0, 0)[:3], len(size))
        queue.launch(kernel, out, *whole, size=size, offset=start)
        return out

    def any_launch(queue):
        axes = generator.randint(1, 3)
        bits = sorted(generator.uniform(0, 20) for _ in range(axes))
        size = [int(2 ** (high - low)) for low, high in zip([0, *bits], bits)]
        most = generator.choice([0, 0, 9, 2**31 - 1])
        return launch(queue, size, [generator.randint(0, most) for _ in size])

    def check(*outs):
        for out in outs:
            found = out.numpy()
            assert (found[:-1] == 1).all() and found[-1] == 0
"""


@pytest.fixture
def run(run_python, pocl, tmp_path):
    """Runs a script, and gives what PoCL has compiled: programs, and libraries for launches."""
    cache = tmp_path / "cache"

    def run(script, kernel="blind", **variables):
        variables |= {"HETERO_DEVICE": pocl.id, "POCL_CACHE_DIR": str(cache), "KERNEL": kernel}
        result = run_python(SIZES + script, **variables)
        assert result.returncode == 0, result.stderr
        # The folders of PoCL's own making have two letters. hetero's holds only copies.
        programs = {
            path for path in cache.glob("??/*/*.bc") if kernel.encode() in path.read_bytes()
        }
        return programs, set(cache.glob("??/**/*.so"))

    run.cache = cache
    return run


@pytest.mark.parametrize("kernel", ["blind", "seeing"])
def test_any_sizes_in_any_number_of_runs_cause_three_compiles_at_most(run, kernel):
    script = """
    for _ in range(150):
        check(any_launch(queue))
    """
    later = f"""
    generator.seed(1){script}
    assert "clang" not in sys.modules  # so nothing was built
    """
    for each in (script, later):
        programs, libraries = run(each, kernel)
        assert 1 <= len(libraries) <= 3
        assert len(programs) == 2


def test_nor_do_they_cause_more_in_a_graph(run):
    script = """
    out = queue.zeros(3000, "i4")
    with queue.capture() as graph:
        for size in range(100, 3001, 100):
            queue.launch(kernel, out, (size, 1, 1), (0, 0, 0), 1, size=size)
    queue.replay(graph)
    assert (out.numpy() == 30 - np.arange(3000) // 100).all()
    """
    assert len(run(script)[1]) == 3


def test_busy_slices_share_the_one_compile(run):
    script = """
    for _ in range(10):
        check(any_launch(queue))
    queues = [hetero.Queue(part) for part in queue.device.create_sub_devices(equally=2)]
    for _ in range(5):
        check(*[any_launch(each) for each in queues * 8])
    """
    assert len(run(script, "seeing", POCL_MAX_PTHREAD_COUNT="8")[1]) <= 3


def test_a_platforms_second_device_has_the_one_compile_too(run):
    script = """
    second = hetero.Queue(queue.device.platform.devices[-1])
    assert second.device is not queue.device.platform.devices[0]
    for size in (100_003, 70_001):
        check(launch(second, [size], [0]))
    """
    libraries = run(script, "seeing", POCL_DEVICES="pthread pthread")[1]
    assert [library.parent.name for library in libraries] == ["0-0-0"]


def test_one_size_is_compiled_for_exactly_and_needs_no_other_build(run):
    programs, libraries = run("\n    check(launch(queue, [1_000_003], [0]))")
    assert len(programs) == 1
    assert len(libraries) == 2
    assert "0-0-0" not in [library.parent.name for library in libraries]


def test_the_cache_may_be_damaged_or_cleared(run):
    script = """
    check(launch(queue, [1_000_003], [0]))
    """
    assert [library.parent.name for library in run(script, "seeing")[1]] == ["0-0-0"]
    for file in [*run.cache.rglob("*.so"), *run.cache.glob("??/*/hetero-*")]:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    script += """
    shutil.rmtree(os.environ["POCL_CACHE_DIR"])
    check(launch(queue, [300_007], [5]))
    """
    run(script, "seeing")


def test_the_cache_may_be_switched_off(run):
    script = """
    for _ in range(10):
        check(any_launch(queue))
    """
    run(script, "seeing", POCL_KERNEL_CACHE="0")


def test_a_binary_that_is_not_as_expected_leads_back_to_ordinary_launches(run):
    script = """
    from hetero_opencl import _api

    binary_of, asked = _api.binary_of, []
    changes = [
        lambda binary: binary[:16] + b"c" + binary[17:],  # a later format
        lambda binary: binary[:24] + bytes(4) + binary[24:],  # a longer header
        lambda binary: binary.replace(b"/program.bc", b"/program.ir"),
        lambda binary: binary.replace(b"/0-0-0/", b"/0-0-9/"),  # no generic library
        lambda binary: binary[:8] + bytes(8) + binary[16:],  # for another CPU
    ]
    for number, change in enumerate(changes):
        _api.binary_of = lambda *arguments: asked.append(number) or change(binary_of(*arguments))
        kernel = hetero.Program(f"{source} typedef int apart{number};").kernel("seeing")
        check(launch(queue, [100_003], [0]), launch(queue, [100_003], [70_000]))
    assert asked == [0, 1, 2, 3, 4]
    """
    run(script, "seeing")


def test_so_does_a_folder_that_cannot_be_made(run):
    run.cache.mkdir()
    (run.cache / "hetero-generic").touch()
    run("\n    check(launch(queue, [100_003], [0]))", "seeing")


def test_denormals_are_treated_alike_at_every_size(pocl, queue):
    text = "__kernel void twice(__global float *x) { x[get_global_id(0)] *= 2; }"
    kernel = hetero.Program(text, options=["-cl-denorms-are-zero"]).kernel("twice")
    for size in (8, 77, 1000, 4099):
        x = queue.to_device(np.ones(size, "i4").view("f4"))
        queue.launch(kernel, x, size=size)
        assert not x.numpy().view("i4").any()


def test_printf_works_at_every_size(run_python, pocl):
    script = """
    import hetero
    queue = hetero.Queue()
    kernel = hetero.Program('''__kernel void say(void) {
        if (get_global_id(0) == get_global_size(0) - 1)
            printf("%s %d,", "of", (int)get_global_id(0));
    }''').kernel("say")
    for size in (8, 77, 1000, 4099):
        queue.launch(kernel, size=size)
    queue.wait()
    """
    assert run_python(script, HETERO_DEVICE=pocl.id).stdout == "of 7,of 76,of 999,of 4098,"


def test_arguments_of_every_kind_reach_a_kernel_at_changing_sizes(opencl, queue):
    program = hetero.Program("""
        typedef struct { char a; float4 b; short c[3]; } Mixed;
        __constant int table[2] = {10, 20};
        __kernel void mix(
            __global float *out, __global int *maybe, __constant int *one, Mixed m, char3 v, int n
        ) {
            int i = get_global_id(0), own[8];
            for (int k = 0; k < n; k++) own[k] = i + k;
            out[i] = own[i % n] + table[i & 1] + (maybe ? *maybe : 0) + *one + m.b.w + m.c[2] + v.z;
        }""")
    mixed, one = np.zeros((), program.dtype("Mixed")), queue.to_device(np.ones(1, "i4"))
    mixed["b"], mixed["c"] = 100, 1000
    for size in (1, 77, 1000, 4099, 70_001):
        for maybe in (one, None):
            out, ids = queue.zeros(size, "f4"), np.arange(size)
            queue.launch(program.kernel("mix"), out, maybe, one, mixed, (1, 2, 3), 5, size=size)
            expected = ids + ids % 5 + 10 * (1 + ids % 2) + (maybe is not None) + 1104
            assert (out.numpy() == expected).all()


NEIGHBOURS = """
    #define ADDER(name, n) __kernel void name(__global int *out) { out[get_global_id(0)] += n; }
    ADDER(one, 1) ADDER(two, 2) ADDER(%s, 3)
    __kernel void sin(__global int *out) { one(out); two(out); }
    __kernel void hidden(__global int *out) {
    #ifdef POCL_DEVICE_ADDRESS_BITS
        one(out);
    #endif
        out[get_global_id(0)] += 2;
    }
    __kernel void shared(__global int *out) {
        __local int first;
        first = *out;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[1] = first;
    }"""


@pytest.mark.parametrize("name", ["long" * 80, "sin", "hidden"], ids=lambda name: name[:4])
def test_a_kernel_among_others_runs_at_changing_sizes(pocl, queue, name):
    kernel = hetero.Program(NEIGHBOURS % ("long" * 80)).kernel(name)
    if name == "hidden" and "real_addresses" not in pocl.aspects:
        with pytest.raises(hetero.BuildError, match="only the driver takes"):
            kernel.max_group_size(pocl)
        return
    for size in (8, 77, 1000, 4099):
        out = queue.zeros(size, "i4")
        queue.launch(kernel, out, size=size)
        assert (out.numpy() == 3).all()
