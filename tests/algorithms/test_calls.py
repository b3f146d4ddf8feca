"""Expressions, operands, `out`, errors, and what is raised at the next wait."""

import asyncio
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hetero
from hetero._algorithms import transform as transforming
from hetero._driver.alarms import watched


@pytest.fixture
def x(queue):
    return queue.to_device(np.arange(1, 7, dtype="f4"))


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        (
            "x + z",
            hetero.BuildError,
            r"(?s)its operands: float x.*<expression>:1:5: .*identifier 'z'",
        ),
        ("x +\n  sqrtt(x)", hetero.BuildError, "<expression>:2:3: .*sqrtt"),
        ("x ** 2", hetero.BuildError, "<expression>:1:4"),
        ("x = 1", hetero.BuildError, "<expression>:1:3"),
        ("x + GROUP", hetero.BuildError, "identifier 'GROUP'"),
        ("x // 2", hetero.InvalidValueError, r"starts a comment.*\n    x // 2\n      \^"),
        ("x); } int f() { return (x", hetero.InvalidValueError, "closes nothing"),
        ("(x", hetero.InvalidValueError, "never closes"),
        ("x\n#define y", hetero.InvalidValueError, "has no '#'"),
        ("x, 1", hetero.InvalidValueError, "has no ','"),
        ("x /* */", hetero.InvalidValueError, "has no '/\\*'"),
        ("x ??) 1", hetero.InvalidValueError, "has no '\\?\\?'"),
        ("1 + (float2)(0).x", hetero.InvalidValueError, "operand x is not used"),
        ("~(x > 2)", hetero.BuildError, "<expression>:1:1: .*logical negation"),
        ("(int)x < (uint)x", hetero.BuildError, "<expression>:1:8: .*different signs"),
        ("(int)x - (uint)x", hetero.BuildError, "<expression>:1:1: .*changes signedness"),
        ("x + get_global_id (0)", hetero.InvalidValueError, "cannot see its position"),
        ("", hetero.InvalidValueError, "OpenCL C in a string"),
        (["x"], hetero.InvalidValueError, "OpenCL C in a string"),
    ],
)
def test_a_mistake_in_an_expression_is_pointed_at(queue, x, expression, error, message):
    with pytest.raises(error, match=message):
        hetero.transform(queue, expression, x=x, out=x)
    with pytest.raises(error, match=message):
        hetero.transform_reduce(queue, expression, x=x)
    assert x.numpy().tolist() == [1, 2, 3, 4, 5, 6]


def test_a_mistake_in_an_operator_is_pointed_at(queue, x):
    with pytest.raises(hetero.BuildError, match=r"(?s)the operator 'a \+ c'.*<operator>:1:5"):
        hetero.scan(queue, x, hetero.Operator("a + c", identity=0))
    with pytest.raises(hetero.InvalidValueError, match="has no ';'"):
        hetero.Operator("a; b", identity=0)
    with pytest.raises(hetero.InvalidValueError, match="identity is a number"):
        hetero.Operator("a", identity="0")
    for identity in (0.5, -1, 256, np.inf, 1j):
        with pytest.raises(hetero.InvalidValueError, match="not a value of uint8"):
            hetero.reduce(queue, x.view("u1"), hetero.Operator("a | b", identity=identity))


def test_an_operator_is_a_value_that_keeps_the_type(queue, x):
    product = hetero.Operator("a * b", identity=1)
    assert pickle.loads(pickle.dumps(product)) == eval(repr(product), vars(hetero)) == product
    assert repr(hetero.reduce(queue, queue.to_device(np.uint8([100, 3])), product)) == repr(
        np.uint8(44)
    )
    assert hetero.reduce(queue, queue.empty(0, "u1"), product) == 1


def test_operands_may_have_the_names_of_built_ins_and_of_our_own_variables(queue, x):
    names = {"step": 2, "size": x, "i": 1, "first": x[:1], "SHARE": 3, "index": 1}
    hetero.transform(queue, "step * size + i + first * SHARE - index", out=x, **names)
    assert x.numpy().tolist() == [5, 7, 9, 11, 13, 15]
    with pytest.raises(hetero.BuildError, match="expression's operands"):
        hetero.transform(queue, "half", half=0.5, out=x)


def test_a_python_number_takes_its_type_from_the_arrays_and_builds_once(queue, x):
    def size_of(number, array):
        return hetero.transform_reduce(
            queue, "(int)sizeof n + 0 * (int)a", "max", n=number, a=array
        )

    small = queue.zeros(2, "i2")
    assert [size_of(0.5, x), size_of(1, x), size_of(1, small), size_of(np.int8(1), x)] == [
        4,
        4,
        2,
        1,
    ]
    assert size_of(0.5, small) == 8
    with pytest.raises(hetero.ArgumentError, match=r"operand_n.*outside the range"):
        size_of(1 << 20, small)
    tenth = queue.full(2, 0.1, "f2")
    assert hetero.transform_reduce(queue, "x == a", x=tenth, a=0.1) == 2
    hetero.transform(queue, "x * a", x=x, a=1.0, out=x)
    built = transforming._plan.cache_info().misses
    hetero.transform(queue, "x * a", x=x, a=0.1, out=x)
    assert transforming._plan.cache_info().misses == built
    np.testing.assert_array_equal(x.numpy(), np.arange(1, 7, dtype="f4") * np.float32(0.1))


def test_a_python_number_is_not_lost_to_a_narrow_operand(queue, x):
    large, halves = 2**24 + 1, queue.full(6, 0.5, "f2")
    picked = hetero.transform(queue, "x > 1 ? a : 0", x=x, a=large, out=queue.empty(6, "i8"))
    assert picked[-1].item() == large
    assert hetero.transform(queue, "h * a", h=halves, a=1e5, out=x)[0].item() == 5e4


def test_a_refused_sort_moves_nothing(queue):
    keys = queue.to_device(np.uint8([2, 1]))
    refused = [hetero.Queue(queue.device).zeros((2, 5), "f4")]
    can_export_read_only = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    if can_export_read_only and "usm_host" in queue.device.aspects:
        frozen = queue.zeros(2, "u1", kind="host").numpy(copy=False)
        frozen.flags.writeable = False
        refused.append(hetero.from_dlpack(frozen, queue=queue))
    for values in refused:
        with pytest.raises(hetero.HeteroError, match=r"context|read-only"):
            hetero.sort(queue, keys, values)
        assert keys.numpy().tolist() == [2, 1]


def test_a_reduction_has_the_type_of_its_expression(queue, x):
    counts = queue.to_device(np.int16([1, 2]))
    for found, expected in [
        (hetero.transform_reduce(queue, "x > 2.5", x=x), np.int64(4)),
        (hetero.transform_reduce(queue, "fmax(x, 5.5)", x=x), np.float32(33.5)),
        (hetero.transform_reduce(queue, "n * 0.5", n=counts), np.float64(1.5)),
        (hetero.transform_reduce(queue, "h * h", h=queue.full(3, 2, "f2")), np.float32(12)),
        (hetero.transform_reduce(queue, "step", step=x), np.float32(21)),
        (hetero.transform_reduce(queue, "z.imag", z=x.view("c8")), np.float32(12)),
        (hetero.transform_reduce(queue, "abs(-n) - 3", n=counts), np.int64(-3)),
        (hetero.transform_reduce(queue, "abs(x - 3)", x=x), np.float32(9)),
    ]:
        assert repr(found) == repr(expected)


def test_complex_operands_use_pyopencls_functions(queue):
    host = np.complex64([1 + 2j, 3 - 1j])
    z = queue.to_device(host)
    with pytest.raises(hetero.BuildError, match="<expression>:1:3"):
        hetero.transform(queue, "z * z", z=z, out=z)
    assert hetero.transform_reduce(queue, "cfloat_mul(cfloat_conj(z), z)", z=z) == 15
    hetero.transform(queue, "cfloat_mul(z, a)", z=z, a=2j, out=z)
    np.testing.assert_array_equal(z.numpy(), host * 2j)
    assert hetero.segmented_reduce(queue, z, [0, 2]).item() == host.sum() * 2j


def test_outputs_may_overlap_inputs(queue):
    host = np.arange(100_000, dtype="i8")
    array = queue.to_device(host)
    hetero.transform(queue, "x + y", x=array[:-1], y=array[5:6], out=array[1:])
    host[1:] = host[:-1] + 5
    hetero.scan(queue, array[1:], out=array[:-1])
    host[:-1] = host[1:].cumsum()
    hetero.reduce(queue, array, out=array[7:8])
    host[7] = host.sum()
    np.testing.assert_array_equal(array.numpy(), host)


def test_windows_and_views_inside_an_element_are_taken(queue):
    host = np.float32([[3, 0, 0], [1, 0, 0], [2, 0, 0]])
    grid, shifted = queue.to_device(host), queue.zeros(13, "u1")[1:].view("f4")
    hetero.scan(queue, grid[:, 0], out=shifted)
    hetero.transform(queue, "x + y", x=shifted, y=grid[:, 0], out=grid[:, 1])
    hetero.sort(queue, grid[:, 0], grid[:, 1])
    hetero.reduce(queue, grid[:, 1], out=shifted[:1])
    assert grid.numpy().tolist() == [[1, 5, 0], [2, 8, 0], [3, 6, 0]]
    assert shifted.numpy().tolist() == [19, 4, 6]


def test_a_sum_of_integers_may_keep_their_type(queue):
    array = queue.to_device(np.int8([100, 100, -1]))
    assert hetero.scan(queue, array, out=array).numpy().tolist() == [100, -56, -57]


def test_a_reduction_gives_the_same_bits_with_and_without_out(queue):
    array, out = (
        queue.to_device(np.random.default_rng(0).random(3_000_001, "f4")),
        queue.empty((), "f4"),
    )
    assert hetero.reduce(queue, array, out=out) is out
    assert out.item() == hetero.reduce(queue, array)


def test_bad_arguments_are_named(queue, x):
    ints, grid = queue.zeros(6, "i4"), x.reshape(2, 3)
    stranger = hetero.Queue(queue.device).zeros((6, 2), "f4")
    for action, message in [
        (lambda: hetero.transform(queue, "y", y=x[:5], out=x[1:3]), r"y has the shape \(5,\)"),
        (lambda: hetero.transform(queue, "y", y=ints.reshape(3, 2), out=grid), "only a number"),
        (lambda: hetero.transform(queue, "y", y=np.ones(6), out=x), "operand y.*to_device"),
        (lambda: hetero.transform(queue, "y", y="1", out=x), "operand y"),
        (lambda: hetero.transform(queue, "y", y=x.view("S4"), out=ints), "operand y, of"),
        (lambda: hetero.transform(queue, "y", y=stranger[:, 0], out=x), "another context"),
        (lambda: hetero.transform(queue, "1", out=None), "out must be"),
        (lambda: hetero.transform(None, "1", out=x), "queue must be"),
        (lambda: hetero.transform_reduce(queue, "(float2)(x)", x=x), "cannot reduce"),
        (
            lambda: hetero.reduce(queue, x, out=ints[:1]),
            "out must hold 1 of float32, not 1 of int32",
        ),
        (lambda: hetero.reduce(queue, x[:0], "argmax"), "empty array has no argmax"),
        (lambda: hetero.scan(queue, x, out=x[1:]), "out must hold 6"),
        (lambda: hetero.scan(queue, x, "argmax"), "op is"),
        (lambda: hetero.scan(queue, x, exclusive="no"), "True or False"),
        (lambda: hetero.segmented_reduce(queue, x, [0, 2], out=x), "out must hold 1"),
        (lambda: hetero.segmented_reduce(queue, x, [2, 0], out=x[:1]), "must not decrease"),
        (lambda: hetero.sort(queue, grid), "one axis"),
        (lambda: hetero.sort(queue, x.view("c8")), "cannot sort by complex64"),
        (lambda: hetero.sort(queue, x, ints[1:]), "shape of values"),
        (lambda: hetero.sort(queue, x, x), "overlap"),
        (lambda: hetero.argsort(queue, x, descending=1), "True or False"),
        (lambda: hetero.compress(queue, x, x), "bools or integers"),
        (lambda: hetero.compress(queue, x, ints[1:]), "shape of array"),
        (lambda: hetero.bincount(queue, x, 3), "counts integers"),
        (lambda: hetero.bincount(queue, ints, -1), "bins must be"),
    ]:
        with pytest.raises(hetero.HeteroError, match=message):
            action()
    with queue.capture(), pytest.raises(hetero.InvalidValueError, match="cannot be captured"):
        hetero.compress(queue, x, ints)
    assert x.numpy().tolist() == [1, 2, 3, 4, 5, 6]


def read_elsewhere(queue, counts):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(counts.numpy).result()


def read_a_copy(queue, counts):
    hetero.Queue(queue.device).to_device(counts).numpy()


async def awaited(event):
    await event


@pytest.mark.parametrize("has_host_memory", [True, False])
@pytest.mark.parametrize(
    "wait",
    [
        lambda queue, counts: queue.record().wait(),
        lambda queue, counts: asyncio.run(awaited(queue.record())),
        lambda queue, counts: queue.copy(np.empty(2, "i8"), counts),
        lambda queue, counts: counts[1].item(),
        read_elsewhere,
        read_a_copy,
    ],
)
def test_every_kind_of_wait_raises_at_every_replay(queue, monkeypatch, wait, has_host_memory):
    if not has_host_memory:
        monkeypatch.setattr("hetero._queues.alarms.is_host_accessible", lambda region: False)
    values = queue.zeros(3, "i4")
    with queue.capture() as graph:
        counts = hetero.bincount(queue, values, 2)
    for value in (1, -7, 0, 2, 1):
        queue.fill(values, value)
        graph.replay()
        if 0 <= value < 2:
            wait(queue, counts)
        else:
            with pytest.raises(
                hetero.InvalidValueError, match=f"was {value}, .*outside the 2 bins"
            ):
                wait(queue, counts)


def test_another_threads_work_is_not_blamed(queue):
    hetero.bincount(queue, queue.full(1, 2**64 - 1, "u8"), 1)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(lambda: hetero.Queue(queue.device).zeros(1, "i4").item()).result() == 0
    with pytest.raises(hetero.InvalidValueError, match=f"was {2**64 - 1},"):
        queue.wait()


def test_another_tasks_work_is_not_blamed(queue):
    async def count():
        counts = hetero.bincount(queue, queue.full(1, 9, "i4"), 1)
        await asyncio.sleep(0.2)
        counts.numpy()

    async def read_other_memory():
        await asyncio.sleep(0.1)
        return hetero.Queue(queue.device).zeros(1, "i4").item()

    async def both():
        return await asyncio.gather(count(), read_other_memory(), return_exceptions=True)

    error, value = asyncio.run(both())
    assert (type(error), value) == (hetero.InvalidValueError, 0)


def test_a_thread_that_uses_a_bad_result_on_its_own_queue_is_told(queue):
    with ThreadPoolExecutor(1) as thread:
        counts = thread.submit(hetero.bincount, queue, queue.full(1, 9, "i4"), 1).result()
    with pytest.raises(hetero.InvalidValueError, match="was 9"):
        hetero.reduce(hetero.Queue(queue.device, context=queue.context), counts)


def test_an_alarm_outlives_its_queue_and_is_then_forgotten(device):
    def count(value):
        queue = hetero.Queue(device)
        return hetero.bincount(queue, queue.full(1, value, "i4"), 1)

    gc.collect()
    count(0).numpy()
    before = len(watched)
    with pytest.raises(hetero.InvalidValueError, match="outside"):
        count(3).numpy()
    for _ in range(20):
        count(0).numpy()
    assert len(watched) <= before + 1
