"""The parts of a random kernel's body that need its operands: loads, indices, reductions and products."""

from dataclasses import dataclass

from .expressions import FLOATS, Expressions, bits

QUANTIZED = {"u8": "qasymm8", "s8": "qasymm8_signed"}
_BORDERS = ["constant", "constant", "constant", "edge", "reflect", "symmetric", "wrap"]
_MAX_INPUTS = 7


@dataclass
class Operand:
    name: str
    dtype: str
    labels: list  # with "..." first if it has leading axes
    role: str = "Input"
    constant: bool = False
    small: bool = False  # it holds whole numbers near zero
    quantized: bool = False
    scales_along: str | None = None


class Body(Expressions):
    """`window` has the outputs' axes. `reach` is how often an index is more than an axis."""

    def __init__(self, random, window, reach, reduces):
        super().__init__(random, [])
        self.window, self._reach, self._reductions_left = window, reach, reduces
        self.operands, self.parameters = [], {}
        self.summed = {}  # the extents that each reduction axis may have
        self.follows = {}  # by an input's own label, the axis, factor and excess that suit its extent

    def parameter(self, annotation, values):
        name = f"p{len(self.parameters)}"
        self.parameters[name] = annotation, values
        return name

    def declare(self, dtype, labels, **options):
        self.operands.append(Operand(f"t{len(self.operands)}", dtype, labels, **options))
        return self.operands[-1]

    def new_axis(self, extents):
        self.summed[name := f"k{len(self.summed)}"] = extents
        return name

    def own_label(self, axis, factor=1, excess=0):
        self.follows[label := f"i{len(self.follows)}"] = axis, factor, excess
        return label

    def _named(self, scope):
        return [axis for axis in scope if axis != "..."]

    def index(self, scope):
        """Any index, with the axis that it follows and how fast."""
        axis, other = (self.random.choice(self._named(scope) or ["0"]) for _ in range(2))
        shift, factor = self.random.randint(-3, 3), self.random.choice([2, 2, 3, 4])
        forms = [
            (f"{axis} + {shift}", 1),
            (f"{axis} + {shift}", 1),
            (f"{axis} + {other} - {abs(shift)}", 1),
            (f"{factor} * {axis} + {shift}", factor),
            (f"{factor} * {axis} + {other} - 1", factor),
            (f"({axis} + {shift}) // {factor}", 1),
            (f"({axis} + {shift}) % {factor}", 1),
            (f"({axis} - {other} + 1) // 2", 1),
            (f"{axis}_size - {axis} + {shift - 1}", 1),
            (f"dsl.{self.random.choice(['minimum', 'maximum'])}({axis} - 1, {factor})", 1),
            (f"{axis} + {{offset}}", 1),
            (f"{axis} * {{stride}} - 1", 2),
            (f"{axis} // {{stride}}", 1),
            (f"0 * {axis} + {abs(shift)}", 1),
            (f"{factor} * {axis} + {abs(shift) % factor}", factor),
            (f"{axis} // {factor} + {other} % {factor}", 1),
        ]
        text, pace = self.random.choice(forms if axis != "0" else [("{offset}", 1)])
        for key, values in (("{offset}", range(-4, 5)), ("{stride}", [1, 1, 2, 3])):
            text = text.replace(key, self.parameter("int", values)) if key in text else text
        return text, axis, pace

    def _bordered(self, operand, scope):
        mode = self.random.choice(_BORDERS)
        fill = f", {self.number(operand.dtype)}" if mode == "constant" and self.chance(0.4) else ""
        if fill and operand.small:
            fill = ", 2"
        elif fill and self.chance(0.2):
            fill = f", {self.leaf(operand.dtype, scope)}"
        return f'{operand.name}.border("{mode}"{fill})'

    def _new_input(self, dtype, scope, small):
        labels = [axis for axis in self._named(scope) if self.chance(0.8)]
        if self.chance(0.12):
            self.random.shuffle(labels)
        elif labels and labels[-1] in self.summed and self.chance(0.4):
            labels.insert(self.random.randrange(len(labels)), labels.pop())
        labels = labels[-4:] + [str(self.random.randint(2, 4))] * self.chance(0.12)
        batch = ["..."] * ("..." in scope and self.chance(0.85))
        return self.declare(dtype, batch + labels, small=small, constant=not batch and self.chance(0.2))

    def load(self, dtype, scope, small=False):
        fitting = [
            operand
            for operand in self.operands
            if (operand.dtype, operand.role) == (dtype, "Input")
            and operand.small >= small
            and ("..." in scope or "..." not in operand.labels)
        ]
        crowded = len(self.operands) >= _MAX_INPUTS
        reused = fitting and (crowded or self.chance(0.45))
        operand = self.random.choice(fitting) if reused else self._new_input(dtype, scope, small)
        entries, leaves = [], False
        for at, label in enumerate(operand.labels):
            if label.isdecimal():
                entries.append(str(self.random.randrange(int(label))))
            elif label == "..." or (label in scope and not self.chance(self._reach)):
                entries.append(label)
            elif label in scope and self.chance(0.15):
                entries.append(f"{label}_size - 1 - {label}")
            elif self.chance(0.15) and not crowded:
                entries.append(self.load(self.random.choice(["u8", "s8", "s32", "u32", "s64"]), scope, True))
                leaves = True
            else:
                text, axis, pace = self.index([label] if label in scope and self.chance(0.5) else scope)
                if not reused and self.chance(0.6):
                    operand.labels[at] = self.own_label(axis, pace)
                entries.append(text)
                leaves = True
        source = self._bordered(operand, scope) if leaves else operand.name
        if leaves and not small and self.chance(0.3):
            # A neighbour, or an element that does not move: what holds for one may be assumed of the other.
            at = self.random.choice([at for at, entry in enumerate(entries) if entry != "..."])
            other = self.random.choice([f"{entries[at]} + 1", f"{entries[at]} - 1", "0", "1", "3"])
            others = ", ".join([*entries[:at], other, *entries[at + 1 :]])
            return f"({source}[{', '.join(entries)}] - {self._bordered(operand, scope)}[{others}])"
        if operand.labels[-1:] and operand.labels[-1].isdecimal() and not small and self.chance(0.6):
            fields = [", ".join([*entries[:-1], str(at)]) for at in range(int(operand.labels[-1]))]
            return f"({' - '.join(f'{source}[{field}]' for field in fields)})"
        return f"{source}[{', '.join(entries) or '...'}]"

    def leaf(self, dtype, scope):
        if self.chance(0.07):
            values = [self.number(dtype) for _ in range(3)]
            return self.parameter(f"Annotated[dsl.Scalar, dsl.{dtype}]", values)
        if self.chance(0.07):
            return f"({self.index(scope)[0]}).astype(dsl.{dtype})"
        if self.chance(0.02):
            return f"{self.parameter('float', [0.0, -1.5, 300.25])}.astype(dsl.{dtype})"
        if self.chance(0.1 if bits(dtype) == 8 else 0.02):
            table = self.declare(dtype, ["256"], constant=self.chance(0.5))
            return f"{table.name}[{self.load('u8', scope)}]"
        return self.load(dtype, scope)

    def condition(self, scope, depth):
        if self._named(scope) and self.chance(0.25):
            axis = self.random.choice(self._named(scope))
            bound = self.random.choice(["0", "2", "5", f"{axis}_size - 2", f"{axis}_size // 2", axis])
            return f"({self.index(scope)[0]} {self.random.choice(['<', '>=', '==', '>'])} {bound})"
        return super().condition(scope, depth)

    def special(self, dtype, scope, depth):
        if self._reductions_left and self.chance(0.5):
            self._reductions_left -= 1
            return self._reduction(dtype, scope, depth)
        if self.chance(0.04):
            key = self.random.choice(["u8", "s8"])
            return f"dsl.tabulate({self.function(dtype, [key])}, {self.value(key, scope, depth - 1)})"
        return None

    def _reduction(self, dtype, scope, depth):
        extents = self.random.choice([[2, 3, 3, 4, 5], [0, 1, 4, 7, 8, 9, 16, 19, 33, 70]])
        axes = [self.new_axis(extents), *[self.new_axis([1, 2, 3, 4]) for _ in range(self.chance(0.25))]]
        if (own := [axis for axis in self._named(scope) if axis in self.window]) and self.chance(0.25):
            axes = [self.random.choice(own[-2:])]
        inner, over = tuple(dict.fromkeys([*scope, *axes])), f"({', '.join(axes)},)"
        kind = self.random.choice(["sum", "sum", "sum", "prod", "min", "max", "mean", "argmin", "argmax"])
        if kind.startswith("arg"):
            value = self.value(self.random.choice([dtype, "f32", "u8"]), inner, depth - 1)
            return f"dsl.{kind}({value}, {over}).astype(dsl.{dtype})"
        if kind in ("min", "max") or dtype not in FLOATS:
            return f"dsl.{kind.replace('mean', 'sum')}({self.value(dtype, inner, depth - 1)}, {over})"
        term = self.load(dtype, inner, True)  # small whole numbers add exactly in any order
        if kind == "prod":
            return f"dsl.prod(dsl.where({term} > 0, dsl.constant(-1, dsl.{dtype}), 1), {over})"
        if self.chance(0.5):
            term = f"{term} * {self.load(dtype, inner, True)}"
        elif self.chance(0.4):
            term = f"dsl.where({self.condition(inner, depth - 1)}, {term}, 0)"
        # Adding zero settles the sign of a sum that is zero.
        return f"dsl.{kind}({term}, {over}) + 0.0"

    def _zero(self, operand):
        if self.chance(0.1):
            return f"{self.load('s8', self.window)}.astype(dsl.s32)"
        return (
            f"{operand.name}.zero_point" if operand.quantized else self.random.choice([0, 0, 0, 0, 3, -128])
        )

    def product(self):
        """A sum of products as in convolutions and matrix products. Returns its name and its type."""
        *rows, column = self._named(self.window)
        batch = ["..."] * ("..." in self.window)
        depthwise = self.chance(0.35)
        labels, entries, taps = [], [], []
        for axis in rows:
            if not self.chance(0.8 if depthwise else 0.4):
                labels.append(axis), entries.append(axis)
                continue
            taps.append(tap := self.new_axis([1, 2, 3, 3, 3, 5]))
            stride, dilation = self.random.choice([1, 1, 2]), self.random.choice([1, 1, 1, 2])
            before = self.random.choice([0, 1, 1, 2, self.parameter("int", [0, 1, 2])])
            labels.append(self.own_label(axis, stride, self.random.choice([0, 0, 2])))
            entries.append(f"{axis} * {stride} + {tap} * {dilation} - {before}")
        if not (depthwise and taps):
            # The longest make weights that outgrow a cache.
            depths = [0, 1, 2, 3, 3, 4, 5, 8, 10, 11, 16, 20, 35] if taps or self.chance(0.8) else [700, 2051]
            taps.append(self.new_axis(depths))
        last = [column] if taps[-1] in " ".join(entries) else [taps[-1]] + [column] * depthwise
        kinds = self.random.choice([["f32"]] * 3 + [["u8", "s8"]] * 5 + [["f16"], ["s16", "s8"], ["f64"]])
        types = [self.random.choice(kinds) for _ in range(2)]
        dtype = types[0] if types[0] in FLOATS else "s32"
        weight_labels = self.random.choice([[*taps, column], [column, *taps]])
        x = self.declare(types[0], batch + labels + last, small=dtype in FLOATS)
        w = self.declare(types[1], weight_labels, small=dtype in FLOATS, constant=self.chance(0.75))
        for operand in (x, w):
            operand.quantized = bits(operand.dtype) == 8 and self.chance(0.7)
        if dtype == "s32" and self.chance(0.4):
            x.quantized = w.quantized = False  # with no zero points, the sum is made of dot products alone
        source = f'{x.name}.border("constant")' if self.chance(0.8) else self._bordered(x, ())
        factors = [f"{source}[{', '.join(batch + entries + last)}]", f"{w.name}[{', '.join(w.labels)}]"]
        if self.chance(0.15):
            at = self.random.randrange(2)
            factors[at] = self.load(types[at], (*self.window, *taps), True)
        if dtype == "s32":
            factors = [
                f"({f}.astype(dsl.s32) - {self._zero(o)})" for f, o in zip(factors, (x, w), strict=True)
            ]
        self.random.shuffle(taps)
        over = f"({', '.join(taps)},)"
        total = f"dsl.sum({' * '.join(self.random.sample(factors, 2))}, {over})"
        if len(taps) > 1 and self.chance(0.2):
            inner = f"dsl.sum({' * '.join(factors)}, ({', '.join(taps[1:])},))"
            form = self.random.choice(["dsl.max({}, {})", "dsl.sum({} + 1, {})", "dsl.sum(abs({}), {})"])
            total = form.format(inner, taps[0])
        if self.chance(0.4):
            scope = (*self.window, *taps)
            more = [f"{self.load(own, scope, True)}.astype(dsl.{dtype})" for own in types]
            term = " * ".join(
                self.random.choice([more, more[:1], [factors[0], more[1]], [more[0], factors[1]]])
            )
            total += f" {self.random.choice('++-')} dsl.sum({term}, {over})"
        if self.chance(0.7):
            bias = self.declare(dtype, [column], small=dtype in FLOATS, constant=self.chance(0.8))
            total += f" + {bias.name}[{column}]"
        total = self.named(f"{total} + 0", dtype, self.window)
        if not (x.quantized and w.quantized and self.chance(0.7)):
            return total, dtype
        w.scales_along = column
        factor = f"{x.name}.scale * {w.name}.scales[{column}]"
        rounding = self.random.choice(["double", "single", "fast"])
        scaled = f'dsl.requantize({total}, {factor}, {x.name}, rounding="{rounding}")'
        return self.named(scaled, x.dtype, self.window), x.dtype
