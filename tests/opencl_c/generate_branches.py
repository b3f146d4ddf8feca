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
            ]
        )

    def meeting(self, depth):
        calls = [f"meet({self.row()}, n);", f"meet_if({self.row()}, n, {self.agreed()});"]
        return self.rng.choice(["SYNC;"] * 4 + calls)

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
        body = "\n".join([own.block(1), own.branch(1), own.store(0), own.block(0)])
        kernels.append(
            f"kernel void k{index}(global int *out, uint n, int flags) {{\n"
            f"int seen = 1;\n{body}\n}}"
        )
    return PRELUDE + "\n".join(kernels)
