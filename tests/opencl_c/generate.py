"""Random OpenCL C whose every result the specification fixes to the bit."""

import random
from typing import NamedTuple

from .support import DTYPES, FLOATS, INTEGERS

LENGTHS = (1, 2, 3, 4, 8, 16)
_SIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}


class Type(NamedTuple):
    name: str
    length: int

    def __str__(self):
        return self.name + (str(self.length) if self.length > 1 else "")

    @property
    def size(self):
        return DTYPES[self.name].itemsize

    @property
    def signed(self):
        return self._replace(name=_SIGNED[self.size])

    @property
    def unsigned(self):
        return self._replace(name="u" + _SIGNED[self.size])

    @property
    def element(self):
        return self._replace(length=1)


class Generator:
    """Expressions over one variable of 16 lanes for each scalar type, such as `v_int`."""

    def __init__(self, seed, names):
        self.rng = random.Random(seed)
        self.names = names

    def any_type(self, length=None):
        return Type(self.rng.choice(self.names), length or self.rng.choice((1, 1, *LENGTHS)))

    def statements(self, kind):
        """Declares `r` and changes some of its lanes."""
        lines = [f"{kind} r = {self.expression(kind, 3)};"]
        count = self.rng.choice([n for n in LENGTHS if n <= kind.length])
        lanes = "".join(f"{lane:x}" for lane in self.rng.sample(range(kind.length), count))
        target = f"r.s{lanes}" if kind.length > 1 else "r"
        if kind.name in FLOATS:
            operators = ["=", "+=", "-=", "*="]
        else:
            operators = ["=", "^=", "&=", "|=", ">>="]
            operators += ["+=", "-=", "<<="] if kind == kind.unsigned and kind.size > 2 else []
        part = self.expression(kind._replace(length=count), 1)
        return [*lines, f"{target} {self.rng.choice(operators)} {part};"]

    def expression(self, kind, depth):
        """Of exactly this type: a scalar is cast back after its promotion."""
        if depth == 0:
            return self.leaf(kind)
        forms = [self.conversion, self.choice, self.literal, self.swizzle, self.function]
        forms += [self.arithmetic] * 3
        if kind.name in INTEGERS:
            forms += [self.comparison, self.reinterpretation, self.shift]
        text = self.rng.choice(forms)(kind, depth - 1)
        return f"(({kind})({text}))" if kind.length == 1 else f"({text})"

    def leaf(self, kind):
        lanes = "".join(f"{self.rng.randrange(16):x}" for _ in range(kind.length))
        if self.rng.random() < 0.15:
            return f"(({kind})(({kind.name}){self.rng.randint(0, 127)}))"
        return f"v_{kind.name}.s{lanes}"

    def operand(self, kind, depth):
        """Sometimes a scalar, for the operator to broadcast."""
        return self.expression(kind.element if self.rng.random() < 0.25 else kind, depth)

    def arithmetic(self, kind, depth):
        a, b = self.expression(kind, depth), self.operand(kind, depth)
        if kind.name in FLOATS:
            return self.rng.choice([f"{a} + {b}", f"{b} - {a}", f"{a} * {b}", f"-{a}"])
        divisor = f"({self.expression(kind, depth)} & ({kind.name})63 | ({kind.name})1)"
        forms = [f"{a} & {b}", f"{b} | {a}", f"{a} ^ {b}", f"~{a}"]
        forms += [f"{a} / {divisor}", f"{a} % {divisor}"]
        # Signed overflow is undefined, and a promoted ushort product can overflow too.
        if kind == kind.unsigned:
            forms += [f"{a} + {b}", f"{b} - {a}", f"-{a}"] * 2
            forms += [f"{a} * {b}"] * 2 * (kind != Type("ushort", 1))
        return self.rng.choice(forms)

    def shift(self, kind, depth):
        can_go_left = kind == kind.unsigned and (kind.length > 1 or kind.size > 2)
        operator = self.rng.choice(["<<", ">>"]) if can_go_left else ">>"
        return f"{self.expression(kind, depth)} {operator} {self.operand(kind, depth)}"

    def comparison(self, kind, depth):
        operator = self.rng.choice(["<", "<=", ">", ">=", "==", "!=", "&&", "||"])
        if kind.length == 1:
            a, b = (self.expression(self.any_type(1), depth) for _ in range(2))
            return self.rng.choice([f"{a} {operator} {b}", f"!{a}"])
        compared = self.any_type(kind.length)
        a, b = self.expression(compared, depth), self.operand(compared, depth)
        return f"convert_{kind}({self.rng.choice([f'{a} {operator} {b}', f'!{a}'])})"

    def conversion(self, kind, depth):
        source = self.any_type(kind.length)
        saturate = kind.name in INTEGERS and (source.name in FLOATS or self.rng.random() < 0.5)
        value = self.expression(source, depth)
        if kind.length == 1 and not saturate:
            return value
        return f"convert_{kind}{'_sat' * saturate}({value})"

    def reinterpretation(self, kind, depth):
        """Not from floats, since a NaN's bits are not fixed."""
        sources = [
            Type(name, length)
            for name in INTEGERS
            for length in LENGTHS
            if (length == 3) == (kind.length == 3)
            and Type(name, length).size * length == kind.size * kind.length
        ]
        return f"as_{kind}({self.expression(self.rng.choice(sources), depth)})"

    def choice(self, kind, depth):
        mask = self.expression(self.rng.choice([kind.signed, kind.unsigned]), depth)
        a, b = self.expression(kind, depth), self.expression(kind, depth)
        return self.rng.choice([f"{mask} ? {a} : {b}", f"select({a}, {b}, {mask})"])

    def literal(self, kind, depth):
        parts, left = [], kind.length
        while left:
            length = self.rng.choice([n for n in LENGTHS if n <= left][-3:])
            parts.append(self.expression(kind._replace(length=length), min(depth, 1)))
            left -= length
        return f"({kind})({', '.join(parts)})"

    def swizzle(self, kind, depth):
        if kind.length in (1, 2, 4, 8) and self.rng.random() < 0.5:
            doubled = self.expression(kind._replace(length=2 * kind.length), depth)
            return f"{doubled}.{self.rng.choice(['lo', 'hi', 'even', 'odd'])}"
        length = self.rng.choice(LENGTHS[1:])
        lanes = [self.rng.randrange(length) for _ in range(kind.length)]
        accessor = "s" + "".join(f"{lane:X}" for lane in lanes)
        if length <= 4 and kind.length <= 4:
            accessor = "".join("xyzw"[lane] for lane in lanes)
        return f"{self.expression(kind._replace(length=length), depth)}.{accessor}"

    def function(self, kind, depth):
        if kind.name in FLOATS:
            name, count = self.rng.choice([("fabs", 1), ("floor", 1), ("trunc", 1), ("fma", 3)])
        else:
            binary = ["min", "max", "hadd", "rhadd", "add_sat", "sub_sat", "mul_hi", "rotate"]
            unary = [("clz", 1), ("popcount", 1), ("bitselect", 3)]
            name, count = self.rng.choice([*unary, *((name, 2) for name in binary)])
        return f"{name}({', '.join(self.expression(kind, depth) for _ in range(count))})"


def generate(seed, count, names):
    """A kernel that stores result k of work-item i at byte 128 * (count * i + k), and its cases."""
    generator = Generator(seed, names)
    cases = [(kind := generator.any_type(), generator.statements(kind)) for _ in range(count)]
    parameters = "".join(f", global {name}16 *in_{name}" for name in names)
    lines = [f"{name}16 v_{name} = in_{name}[i];" for name in names]
    for index, (kind, statements) in enumerate(cases):
        store = f"*(global {kind} *)(out + 128 * ({count} * i + {index})) = r;"
        lines.append(f"{{ {' '.join(statements)} {store} }}")
    opening = f"kernel void run(global uchar *out{parameters}) {{ size_t i = get_global_id(0);"
    return "\n".join(["#pragma OPENCL FP_CONTRACT OFF", opening, *lines, "}"]), cases
