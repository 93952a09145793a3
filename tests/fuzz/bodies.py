"""The parts of a random kernel's body that need its operands: loads, indices, reductions and products."""

import itertools
from dataclasses import dataclass

from . import accesses
from .expressions import FLOATS, Expressions, bits

QUANTIZED = {"u8": "qasymm8", "s8": "qasymm8_signed"}
_BORDERS = ["constant", "constant", "constant", "edge", "reflect", "symmetric", "wrap"]
_TIES = ["away", "even"]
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
    members: int = 0  # how many tensors, if it is variadic
    optional: bool = False
    has_valid_region: bool = False
    with_padding: bool = False

    @property
    def declared_type(self):
        return QUANTIZED[self.dtype] if self.quantized else self.dtype

    @property
    def is_single(self):
        return not self.members and not self.optional


@dataclass
class Resized:
    """An axis that only outputs have. Inputs have `label` in its place, and need no border at `indices`."""

    axis: str
    label: str
    extent: str  # of {size}, the extent of the label
    indices: list
    requirement: str = ""


class Body(Expressions):
    """`window` has the outputs' axes. `reach` is how often an index is more than an axis."""

    def __init__(self, random, window, reach, reduces):
        super().__init__(random, [])
        self.window, self._reach, self._reductions_left = window, reach, reduces
        self.operands, self.parameters = [], {}
        self.summed = {}  # the extents that each reduction axis may have
        self.follows = {}  # by an input's own label, the axis, factor and excess that suit its extent
        self.exact = set()  # those of them whose extent is always the one that suits
        self.resized = None
        self.broadcasts = True  # whether an input may have 1 for the extent of an axis
        self.is_tall = False  # whether calls have as many rows as a matrix product needs for whole tiles
        self.patterned = 0.03  # how often a load has one of the patterns of accesses.py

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

    def own_label(self, axis, factor=1, excess=0, mark=""):
        self.follows[label := f"i{len(self.follows)}{mark}"] = axis, factor, excess
        return label

    def resize(self, axis):
        """Let the kernel define the extent of one of the window's axes."""
        taps, last = self.random.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 8]), "{size} - 1"
        step = self.parameter("int", [1, 2, 3]) if self.chance(0.4) else self.random.randint(1, 3)
        sliding = [f"{axis} * {step} + {tap}" for tap in range(taps)]
        forms = [
            (f"({{size}} - {taps}) // {step} + 1", sliding, f"{{size}} >= {taps}"),
            (f"({{size}} + {step} - 1) // {step}", [f"{axis} * {step}", f"{last} - {axis} * {step}"]),
            (f"{{size}} // {taps}", [f"{axis} * {taps} + {tap}" for tap in range(taps)]),
            (f"{{size}} * {taps}", [f"{axis} // {taps}", f"{last} - {axis} // {taps}"]),
            (f"{{size}} * {taps}", [f"{axis} // {taps}"]),
            (f"{{size}} - {taps}", [f"{axis} + {tap}" for tap in range(taps + 1)]),
            (f"dsl.minimum({{size}}, {4 * taps + 1})", [axis, f"{last} - {axis}"]),
            (f"{{size}} + {taps}", [f"dsl.clip({axis} - 1, 0, {last})", f"{axis} % {{size}}"], "{size} > 0"),
        ]
        self.resized = Resized(axis, "inner", *self.random.choice(forms))
        self.declare("u8", [self.resized.label])

    def named_axes(self, scope):
        return [axis for axis in scope if axis != "..."]

    def index(self, scope):
        """Any index, with the axis that it follows and how fast."""
        axis, other = (self.random.choice(self.named_axes(scope) or ["0"]) for _ in range(2))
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
            (f"{axis} * {other} + {shift}", 3),
            (f"({axis} + {shift}) % dsl.maximum({other}_size, 1)", 1),
            (f"{axis} * {factor} // dsl.maximum({other}_size, 1)", 1),
        ]
        text, pace = self.random.choice(forms if axis != "0" else [("{offset}", 1)])
        for key, values in (("{offset}", range(-4, 5)), ("{stride}", [1, 1, 2, 3])):
            text = text.replace(key, self.parameter("int", values)) if key in text else text
        return text, axis, pace

    def member(self, operand):
        return (
            f"{operand.name}[{self.random.randrange(operand.members)}]" if operand.members else operand.name
        )

    def bordered(self, operand, scope):
        mode = self.random.choice(_BORDERS)
        fill = f", {self.number(operand.dtype)}" if mode == "constant" and self.chance(0.4) else ""
        if fill and operand.small:
            fill = ", 2"
        elif fill and self.chance(0.2):
            fill = f", {self.leaf(operand.dtype, scope)}"
        return f'{self.member(operand)}.border("{mode}"{fill})'

    def _new_input(self, dtype, scope, small):
        labels = [axis for axis in self.named_axes(scope) if self.chance(0.8)]
        if self.chance(0.12):
            self.random.shuffle(labels)
        elif labels and labels[-1] in self.summed and self.chance(0.4):
            labels.insert(self.random.randrange(len(labels)), labels.pop())
        labels = labels[-4:] + [str(self.random.randint(2, 4))] * self.chance(0.12)
        if self.resized:
            labels = [self.resized.label if label == self.resized.axis else label for label in labels]
        batch = ["..."] * ("..." in scope and self.chance(0.85))
        operand = self.declare(dtype, batch + labels, small=small, constant=not batch and self.chance(0.2))
        operand.quantized = dtype in QUANTIZED and not small and self.chance(0.25)
        if self.chance(0.06) and not any(other.members for other in self.operands):
            operand.members = self.random.randint(1, 4)
        elif self.chance(0.06) and self.summed.keys().isdisjoint(labels):
            operand.optional = True
        return operand

    def load(self, dtype, scope, small=False):
        has_room = len(self.operands) < _MAX_INPUTS
        if has_room and self.named_axes(scope) and not self.resized and self.chance(self.patterned):
            return accesses.element(self, dtype, scope, small)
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
        text = self._element(operand, scope, small, is_new=not reused, crowded=crowded)
        absent = f"dsl.constant(1, dsl.{dtype})"
        return f"({absent} if {operand.name} is None else {text})" if operand.optional else text

    def _entry(self, operand, at, scope, is_new, crowded):
        """The index along one axis, and whether it is "inside", needs a "border", or is to be "checked"."""
        label, resized = operand.labels[at], self.resized
        if label.isdecimal():
            return str(self.random.randrange(int(label))), "inside"
        if resized and label == resized.label and resized.axis in scope and not self.chance(self._reach):
            return self.random.choice(resized.indices).format(size=f"{label}_size"), "inside"
        if label == "..." or (label in scope and not self.chance(self._reach)):
            return label, "inside"
        if label in scope and self.chance(0.15):
            return f"{label}_size - 1 - {label}", "inside"
        if label in scope and is_new and self.chance(0.2):
            pace, shift = self.random.randint(1, 3), self.random.randint(0, 3)
            operand.labels[at] = self.own_label(label, pace, shift + 1 - pace)
            forms = [f"{pace} * {label} + {shift}", f"{pace} * ({label}_size - 1 - {label}) + {shift}"]
            return self.random.choice(forms), "checked"
        if self.chance(0.15) and not crowded:
            return self.load(self.random.choice(["u8", "s8", "s32", "u32", "s64"]), scope, True), "border"
        text, axis, pace = self.index([label] if label in scope and self.chance(0.5) else scope)
        if is_new and self.chance(0.6):
            operand.labels[at] = self.own_label(axis, pace, mark="#" * bool(operand.members))
        return text, "border"

    def _element(self, operand, scope, small, is_new, crowded):
        found = [self._entry(operand, at, scope, is_new, crowded) for at in range(len(operand.labels))]
        entries, kinds = [entry for entry, _ in found], {kind for _, kind in found}
        if operand.members and not small and self.chance(0.7):
            return self._joined(operand, entries)
        source = self.bordered(operand, scope) if "border" in kinds else self.member(operand)
        source += '.border("checked")' * (kinds - {"inside"} == {"checked"})
        if "border" in kinds and not small and self.chance(0.3):
            # A neighbour, or an element that does not move: what holds for one may be assumed of the other.
            at = self.random.choice([at for at, entry in enumerate(entries) if entry != "..."])
            other = self.random.choice([f"{entries[at]} + 1", f"{entries[at]} - 1", "0", "1", "3"])
            others = ", ".join([*entries[:at], other, *entries[at + 1 :]])
            return f"({source}[{', '.join(entries)}] - {self.bordered(operand, scope)}[{others}])"
        if operand.labels[-1:] and operand.labels[-1].isdecimal() and not small and self.chance(0.6):
            fields = [", ".join([*entries[:-1], str(at)]) for at in range(int(operand.labels[-1]))]
            return f"({' - '.join(f'{source}[{field}]' for field in fields)})"
        element = f"{source}[{', '.join(entries) or '...'}]"
        if operand.quantized and not small and self.chance(0.5):
            real, ties = f"dsl.dequantize({element}, {self.member(operand)})", self.random.choice(_TIES)
            return f'dsl.quantize({real} * 0.75, {self.member(operand)}, "{ties}")'
        return element

    def _joined(self, operand, entries):
        """The tensors of a variadic operand, end to end along one axis."""
        tensors = [f"{operand.name}[{member}]" for member in range(operand.members)]

        def element(tensor, indices):
            return f'{tensor}.border("constant")[{", ".join(indices) or "..."}]'

        places = [at for at, entry in enumerate(entries) if entry != "..." and "[" not in entry]
        if not places:
            return f"({' - '.join(element(tensor, entries) for tensor in tensors)})"
        at, start, text = self.random.choice(places), "0", element(tensors[0], entries)
        for before, tensor in itertools.pairwise(tensors):
            start += f" + {before}.shape[{at - len(entries)}]"
            moved = [*entries[:at], f"{entries[at]} - ({start})", *entries[at + 1 :]]
            text = f"dsl.where({entries[at]} >= {start}, {element(tensor, moved)}, {text})"
        return text

    def leaf(self, dtype, scope):
        if self.chance(0.07):
            values = [self.number(dtype) for _ in range(3)]
            return self.parameter(f"Annotated[dsl.Scalar, dsl.{dtype}]", values)
        if self.chance(0.07):
            return f"({self.index(scope)[0]}).astype(dsl.{dtype})"
        if self.chance(0.02):
            return f"{self.parameter('float', [0.0, -1.5, 300.25])}.astype(dsl.{dtype})"
        if self.chance(0.02) and dtype not in ("f64", "s64"):
            entries = [self.number(dtype) for _ in range(self.random.choice([2, 4, 16, 64]))]
            table = f"dsl.table(np.array({entries}, dsl.{dtype}.numpy))"
            return f"{table}[{self.load('u8', scope)} & {len(entries) - 1}]"
        if self.chance(0.1 if bits(dtype) == 8 else 0.02):
            table = self.declare(dtype, ["256"], constant=self.chance(0.5))
            return f"{table.name}[{self.load('u8', scope)}]"
        return self.load(dtype, scope)

    def valid_region(self, operand, scope):
        """A condition on the operand's valid region, or None."""
        axes = [at for at, label in enumerate(operand.labels) if label in self.named_axes(scope)]
        if not axes or not operand.is_single or operand.role == "Output":
            return None
        operand.has_valid_region, at = True, self.random.choice(axes)
        axis, region = operand.labels[at], f"{operand.name}.valid[{at - len(operand.labels)}]"
        return f"(({axis} >= {region}[0]) & ({axis} < {region}[1]))"

    def condition(self, scope, depth):
        settled = self.operands[:-1]  # the last may still get other labels
        if settled and self.chance(0.12) and (text := self.valid_region(self.random.choice(settled), scope)):
            return text
        if self.named_axes(scope) and self.chance(0.25):
            axis = self.random.choice(self.named_axes(scope))
            bound = self.random.choice(["0", "2", "5", f"{axis}_size - 2", f"{axis}_size // 2", axis])
            return f"({self.index(scope)[0]} {self.random.choice(['<', '>=', '==', '>'])} {bound})"
        return super().condition(scope, depth)

    def special(self, dtype, scope, depth):
        if self._reductions_left and self.chance(0.5):
            self._reductions_left -= 1
            return self._reduction(dtype, scope, depth)
        if self.named_axes(scope) and not self.resized and self.chance(self.patterned / 4):
            return accesses.python_loop(self, dtype, scope)
        if self.chance(0.04):
            key = self.random.choice(["u8", "s8"])
            return f"dsl.tabulate({self.function(dtype, [key])}, {self.value(key, scope, depth - 1)})"
        return None

    def _reduction(self, dtype, scope, depth):
        extents = self.random.choice([[2, 3, 3, 4, 5], [0, 1, 4, 7, 8, 9, 15, 16, 17, 19, 32, 33, 70, 300]])
        axes = [self.new_axis(extents), *[self.new_axis([1, 2, 3, 4]) for _ in range(self.chance(0.25))]]
        if (own := [axis for axis in self.named_axes(scope) if axis in self.window]) and self.chance(0.25):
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
