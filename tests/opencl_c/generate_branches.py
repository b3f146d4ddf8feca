"""Seeded small kernels, whose barriers are in branches that a whole group takes together.

Each store is to a place of its own, and only some work-items make it.
"""

import random

GROUP, ROWS = 32, 64
PRELUDE = """
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define ME ((uint)get_local_id(0))
void meet(global int *out, uint n) { SYNC; if (ME < n) out[ME] += 1; }
void meet_if(global int *out, uint n, int on) {
    if (!on) return;
    SYNC;
    if (ME < n) out[ME] += 1;
}
int fetch(global int *out, uint n) { if (ME < n) return out[ME] += 1; return 0; }
int meet_and_part(global int *out, uint n, int on) {
    if (!on) return 0;
    SYNC;
    if (ME < 3) return 1;
    return fetch(out, n);
}
"""


class Generator:
    def __init__(self, seed):
        self.rng, self.rows = random.Random(seed), 0

    def row(self):
        self.rows += 1
        return f"(out + {self.rows % ROWS * GROUP})"

    def agreed(self):
        return f"(flags >> {self.rng.randrange(4)} & 1)"

    def store(self, depth):
        row, bound = self.row(), f"n + {self.rng.randrange(9)}"
        return self.rng.choice(
            [
                f"if (ME < {bound}) {row}[ME] += 1;",
                f"if (ME > {bound}) {row}[ME] += 1; else seen += {row}[ME];",
                f"for (uint i = ME; i < {bound}; i += {GROUP}) {row}[i] += 1;",
                f"{row}[ME] += seen;",
                f"seen += ME < {bound} ? {row}[ME]++ : 0;",
                f"seen = ME < {bound} && ++{row}[ME];",
            ]
        )

    def meeting(self, depth):
        calls = [f"meet({self.row()}, n);", f"meet_if({self.row()}, n, {self.agreed()});"]
        calls.append(f"seen += meet_and_part({self.row()}, n, {self.agreed()});")
        return self.rng.choice(["SYNC;"] * 5 + calls)

    def parting(self, jump):
        """No barrier may come between this and where the jump leads."""
        return f"if (ME > n + {self.rng.randrange(9)}) {jump}; {self.store(0)}"

    def ending(self):
        """Only some work-items get to the end of it."""
        on, first, last = self.agreed(), self.block(0), self.store(0)
        return self.rng.choice(
            [
                f"{last} {first}",
                f"if {on} {{ {first} {self.parting('return')} }}",
                f"if {on} {{ {first} {self.parting('return')} }} {last}",
                f"if {on} {{ {first} {self.parting('goto end')} }} end: {last}",
                f"if {on} goto end; {first} {self.parting('goto end')} end: {last}",
                f"if {on} return; {first} {self.parting('return')}",
            ]
        )

    def branch(self, depth):
        first, second = self.block(depth), self.block(depth)
        return self.rng.choice(
            [
                *[f"if {self.agreed()} {first}"] * 2,
                *[f"if {self.agreed()} {first} else {second}"] * 2,
                f"if {self.agreed()} {first} else if {self.agreed()} {second}",
                f"switch (flags & 3) {{ case 0: {first} break; case 1: {second} }}",
                f"for (int k = 0; k < (flags & 3); k++) {first}",
                f"for (int k = 0; k < 3; k++) {{ {first} if {self.agreed()} break; {second} }}",
                f"if {self.agreed()} {{ {first} return; }}",
                f"switch (flags & 1) {{ case 0: {first} {self.parting('break')} }}",
                f"for (int k = 0; k < (flags & 3); k++) {{ {first} {self.parting('continue')} }}",
            ]
        )

    def block(self, depth):
        kinds = [self.store] * 3 + [self.meeting] * 2 + [self.branch] * 2 * bool(depth)
        count = self.rng.randint(1, 3)
        return f"{{ {' '.join(self.rng.choice(kinds)(depth - 1) for _ in range(count))} }}"


def generate(seed, count):
    """Kernels k0, k1 and so on."""
    kernels = []
    for index in range(count):
        own = Generator(f"{seed} {index}")
        body = "\n".join([own.block(1), own.branch(1), own.ending()])
        kernels.append(
            f"kernel void k{index}(global int *out, uint n, int flags) {{\n"
            f"int seen = 1;\n{body}\n}}"
        )
    return PRELUDE + "\n".join(kernels)
