"""Seeded random kernels with barriers. They have no races, so they have one right answer.

Between two barriers a work-item either writes its own slot of `shared` or reads any slot.
"""

import random

SLOTS, OUTPUTS = 512, 8
PRELUDE = """
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define SIZE (get_local_size(0) * get_local_size(1) * get_local_size(2))
typedef struct { uint a; uint b[2]; } Pair;

uint flat(void) {
    size_t row = get_local_id(2) * get_local_size(1) + get_local_id(1);
    return row * get_local_size(0) + get_local_id(0);
}
uint hash(uint a, uint b) { return (a ^ b >> 3) * 2654435761u + b; }
void stir(uint *place, uint by) { *place = *place * 33 + by; }

uint swap(local uint *shared, uint value, uint gap) {
    SYNC;
    shared[flat()] = value;
    SYNC;
    if (value % 3 == 0) return value;
    gap += flat();
    return shared[gap % SIZE];
}

uint agreed(local uint *shared, uint rounds, uint *count) {
    for (uint round = 0; round < 5; round++) {
        if (round == rounds) return shared[round];
        *count += swap(shared, *count, round);
    }
    return rounds;
}
"""
START = f"""
    int x = get_local_id(0), y = get_local_id(1), i, j;
    uint me = flat(), group = get_group_id(0) + get_num_groups(0) * get_group_id(1);
    uint u = n, w = group, p = in[me], q = me, own[4] = {{1, me}}, *pointer = &own[n & 3];
    uint2 lanes = (uint2)(me, n);
    Pair pair = {{n, {{me, 2}}}};
    out += (group * SIZE + me) * {OUTPUTS};
"""
SHARING = f"""
    local uint shared[{SLOTS}], flag;
    for (i = me; i < {SLOTS}; i += SIZE) shared[i] = i * n;
    SYNC;
"""
STORE = "vstore8((uint8)(u, w, p, q, own[0] + own[1], own[2] + own[3], lanes.x ^ lanes.y, "
STORE += "pair.a + pair.b[0] + pair.b[1]), 0, out);"
RISING = [
    "x",
    "(uint)x",
    "get_global_id(0)",
    "(int)get_global_id(0)",
    "(2 * x + 1)",
    "(x - 3)",
    "((uint)x - 3)",
    "(long)((uint)x - n)",
    "(ulong)(x - 2)",
    "(long)(int)((uint)x + 2147483645u)",
    "(((uint)x << 2) + u)",
    "(5 - x)",
    "(x > 1 ? x - 2 : x + y)",
    "(char)(x + 125)",
]
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
SHARED_BY_ROW = ["y", "(int)get_global_id(1)", "(int)get_local_id(2)"]


class Generator:
    def __init__(self, seed):
        self.rng, self.names = random.Random(seed), 0
        self.uniform, self.varying, self.counters = ["u", "w", "n", "group"], [], []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def same(self):
        """A value that a whole group shares."""
        a, b = self.rng.choices([*self.uniform, "3u", "in[n]", "(uint)get_local_size(0)"], k=2)
        return self.pick(a, a, f"({a} + {b})", f"hash({a}, {b})", f"({a} / ({b} | 1))")

    def index(self):
        """Under SLOTS, for groups at most 300 wide."""
        counter = self.pick("0", *self.counters)
        return self.pick(
            f"x + {counter}",
            f"(uint)x + (uint){counter}",
            f"(size_t)(x + {counter}) + y",
            f"get_local_id(0) + {self.same()} % 8",
            "300 - x",
            f"p % {SLOTS}",
            f"y + {counter}",
        )

    def value(self, depth=2):
        if not depth:
            simple = ["p", "q", "own[p & 3]", "own[1]", "*pointer", "lanes.y", "pair.b[q & 1]"]
            read = f"{self.pick('in', 'shared')}[{self.index()}]"
            rising = self.pick(*RISING)
            spread = f"(uint)({rising} + ((ulong){rising} >> 32))"
            return self.pick(*simple, *self.varying, self.same(), read, read, spread)
        a, b = self.value(depth - 1), self.value(self.rng.randrange(depth))
        guarded = f"(x >= 2 ? {self.pick('in', 'shared')}[(uint)x - 2] : {a})"
        chosen = f"({self.test()} ? {a} : {b})"
        return self.pick(f"({a} + {b})", f"({a} ^ {b})", f"hash({a}, {b})", chosen, guarded)

    def comparison(self):
        bound = self.pick("0", "4", "-1", f"{self.same()} % 9", "0x7fffffff", *SHARED_BY_ROW)
        sides = self.rng.sample([self.pick(*RISING), self.pick(bound, bound, *self.uniform)], 2)
        return f"({f' {self.pick(*COMPARISONS)} '.join(sides)})"

    def test(self):
        simple = (self.comparison(), f"({self.value(0)} & 1)", self.agreement(), "(y & 1)")
        a, b = self.rng.choices(simple, [3, 1, 1, 1], k=2)
        return self.pick(a, a, f"({a} && {b})", f"({a} || !{b})")

    def agreement(self):
        return f"({self.pick(self.same(), f'shared[{self.same()} % 7]')} % 3 != 1)"

    def block(self, depth, together, in_loop):
        """`together` says that the whole group is here, so that barriers are allowed."""
        outer = self.uniform[:], self.varying[:]
        count = self.rng.randint(1, 4) if depth < 3 else 6
        lines = [self.statement(depth, together, in_loop) for _ in range(count)]
        self.uniform, self.varying = outer
        return "{\n" + "\n".join(lines) + "\n}"

    def statement(self, depth, together, in_loop):
        kinds = [self.assignment] * 4 + [self.declaration, self.jump]
        kinds += [self.meeting] * 3 * together + [self.branch, self.loop] * 2 * bool(depth)
        return self.rng.choice(kinds)(depth - 1, together, in_loop)

    def assignment(self, depth, together, in_loop):
        if together and self.rng.random() < 0.3:
            return f"{self.pick('u', 'w')} {self.pick('=', '+=')} {self.same()};"
        value = self.value()
        return self.pick(
            f"{self.pick('p', 'q', '*pointer', 'lanes.x', 'lanes.y', 'pair.a')} += {value};",
            f"{self.pick('p', 'q', 'own[q & 3]', 'pair.b[p & 1]')} = {value};",
            f"stir({self.pick('&q', 'pointer', 'pair.b')}, {value});",
            f"pointer = {self.pick('own + (p & 3)', '&pair.a', '&q')};",
            "lanes = lanes.yx + p;",
            f"switch (p & 3) {{ case 0: q++; case 1: {{ uint t = {value}; p += t; break; }} }}",
        )

    def declaration(self, depth, together, in_loop):
        self.names += 1
        name = f"v{self.names}"
        if self.rng.random() < 0.4:
            value, names = self.same(), self.uniform
        else:
            value, names = self.pick(self.value(1), self.pick(*RISING) + " + w"), self.varying
        names.append(name)
        return self.pick(f"uint {name} = {value};", f"uint {name}; {name} = {value};")

    def jump(self, depth, together, in_loop):
        if in_loop == "whole" and together:
            return f"if {self.agreement()} {self.pick('break', 'continue')};"
        if in_loop == "free":
            return f"if ({self.test()}) {self.pick('break', 'continue')};"
        return f"if ({self.test()} && {self.comparison()}) {{ {STORE} return; }}"

    def meeting(self, depth, together, in_loop):
        return self.pick(
            f"q += {self.value(1)}; SYNC; shared[me] = q; SYNC;",
            f"SYNC; if ({self.comparison()}) shared[me] += p; SYNC;",
            f"SYNC; flag = {self.same()}; u += flag; SYNC; w ^= flag;",
            f"p = me + swap(shared, {self.value(1)}, {self.same()});",
            f"w += agreed(shared, {self.same()} % 4, &q);",
        )

    def branch(self, depth, together, in_loop):
        together = together and self.rng.random() < 0.5
        test = self.agreement() if together else self.test()
        sides = [self.block(depth, together, in_loop) for _ in range(self.rng.randint(1, 2))]
        return f"if ({test}) {' else '.join(sides)}"

    def ending(self):
        """Work-items may part for good here. Those that leave early read nothing shared."""
        opening = self.pick(f"if {self.comparison()}", "for (i = 0; i < p % 4; i++)")
        inside = "SYNC; p += u * i; SYNC; shared[me] = q; SYNC; q ^= shared[0];"
        return f"i = 1; SYNC; {opening} {{ {inside} u++; }} w += i + u;"

    def loop(self, depth, together, in_loop):
        together = together and self.rng.random() < 0.6
        self.names += 1
        name = "j" if "j" not in self.counters and self.rng.random() < 0.4 else f"k{self.names}"
        bounds = ["3", f"{self.same()} % 4", *([] if together else ["y % 3", "p % 4"])]
        bound, declared = self.pick(*bounds), name if name == "j" else f"int {name}"
        names = self.uniform if together else self.varying
        self.counters.append(name), names.append(name)
        body = self.block(depth, together, "whole" if together else "free")
        self.counters.pop()
        (self.uniform if together else self.varying).remove(name)
        if name == "j" or self.rng.random() < 0.6:
            return f"for ({declared} = 0; {name} < {bound}; {name}++) {body}"
        return self.pick(
            f"{{ {declared} = 0; while ({name}++ < {bound}) {body} }}",
            f"{{ {declared} = 0; do {body} while (++{name} < {bound}); }}",
        )


def generate(seed, count):
    """Kernels k0, k1 and so on. Every third has no barrier in its body, and k0 has none at all."""
    kernels = []
    for index in range(count):
        generator = Generator(f"{seed} {index}")
        body = generator.block(3, index % 3 > 0, None)
        ending = generator.ending() if index % 2 else ""
        sharing = SHARING if index else "global const uint *shared = in;"
        kernels.append(
            f"kernel void k{index}(global uint *out, global const uint *in, uint n) {{{START}"
            f"{sharing}{body}\n{ending}\n{STORE}\n}}"
        )
    return PRELUDE + "\n".join(kernels)
