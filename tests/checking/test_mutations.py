"""Right kernels with one planted bug each. The report must name the line that was changed."""

import random
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import hetero

from .support import needs, report

LINES = Path(__file__).with_name("right.cl").read_text().splitlines()
STARTS = [at for at, line in enumerate(LINES) if line.startswith("kernel")]
COUNT, SHAPE = 100, {"size": 128, "group": 32}
SEEDS = range(12)
BARRIER = r"barrier\(\w+\);"
# What to look for, and what a random generator makes of it.
MUTATIONS = {
    "index": (r"(?<!float )(?<!int )\b\w+\[", lambda rng: rf"\g<0>{far(rng)} + "),
    "bound": (" < ", lambda rng: rng.choice([" <= ", f" < {rng.randint(1, 20)} + "])),
    "barrier": (BARRIER, lambda rng: rf"if (l != {rng.randrange(32)}) \g<0>"),
    "no barrier": (BARRIER, lambda rng: ";"),
}


def far(rng):
    return rng.choice([-1, 1]) * rng.choice([COUNT, 3 * COUNT, rng.randrange(COUNT, 1 << 30)])


@cache
def mutants(kind):
    """For each seed, a kernel and the number of the line that was changed."""
    pattern, change = MUTATIONS[kind]
    places = [
        (at, match)
        for at, line in enumerate(LINES)
        for match in re.finditer(pattern, line)
        if at > STARTS[0]
    ]
    texts, lines = [], []
    for seed in SEEDS:
        rng = random.Random(f"{kind} {seed}")
        at, match = rng.choice(places)
        mutated = list(LINES)
        mutated[at] = (
            LINES[at][: match.start()] + match.expand(change(rng)) + LINES[at][match.end() :]
        )
        start = max(each for each in STARTS if each < at)
        body = "\n".join(mutated[start : LINES.index("}", start) + 1])
        texts.append(
            f'#line {start + 1} "right.cl"\n' + re.sub(r"\w+\(", f"k{seed}(", body, count=1)
        )
        lines.append(at + 1)
    program = hetero.Program("\n".join(texts), options=["-w"])
    return [(program.kernel(f"k{seed}"), lines[seed]) for seed in SEEDS]


@pytest.fixture
def arguments(queue):
    rng = np.random.default_rng(0)
    inputs = rng.random(COUNT, "f4") + 1, rng.permutation(COUNT).astype("i4")
    return queue.zeros(COUNT, "f4"), *map(queue.to_device, inputs), COUNT


def test_the_right_kernels_give_what_they_give_unchecked(queue, arguments):
    program = hetero.Program("\n".join(LINES))
    unchecked = hetero.Queue(queue.device, context=queue.context, check=False)
    for name in program.kernel_names:
        expected = unchecked.zeros(COUNT, "f4")
        unchecked.launch(program.kernel(name), expected, *arguments[1:], **SHAPE)
        queue.launch(program.kernel(name), *arguments, **SHAPE)
        np.testing.assert_array_equal(arguments[0].numpy(), expected.numpy())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["index", "bound", "barrier"])
def test_the_report_names_the_mutated_line(queue, arguments, kind, seed):
    needs(queue.device, "race_checks" if kind == "barrier" else "bounds_checks")
    kernel, line = mutants(kind)[seed]
    assert f" at right.cl:{line}:\n" in report(queue, kernel, *arguments, **SHAPE)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_removed_barrier_gives_a_race_between_lines_on_either_side(queue, arguments, seed):
    needs(queue.device, "race_checks")
    kernel, line = mutants("no barrier")[seed]
    text = report(queue, kernel, *arguments, **SHAPE)
    named = sorted(map(int, re.findall(r"right\.cl:(\d+)", text)))
    assert "has a race" in text and named[0] < line < named[1]
