"""Random expressions as source text. Each has exactly one right value, NaN payloads aside."""

import math

UNSIGNED, SIGNED = ["u8", "u16", "u32", "u64"], ["s8", "s16", "s32", "s64"]
FLOATS = ["f16", "f32", "f64"]
TYPES = [*UNSIGNED, *SIGNED, *FLOATS]
_USUAL_TYPES = [*TYPES, *["f32"] * 5, "u8", "s8", "s16", "s32", "s32", "f16"]
# Compilers have more faults in these.
_NARROW_TYPES = ["u8", "s8", "s8", "u16", "s16", "s16", "s32"]

_NUMBERS = """
{a} + {b} | {a} + {b} | {a} - {b} | {a} * {b} | {a} * {b} + {c} | {c} - {a} * {b} | -{a} | abs({a}) | {a} ** 2
dsl.minimum({a}, {b}) | dsl.maximum({a}, {b}) | dsl.clip({a}, {b}, {c}) | dsl.where({t}, {a}, {b})
dsl.where({t}, {b}, {a}) | dsl.where({a} < {b}, {a}, {b}) | dsl.where({a} >= {b}, {a}, {b})
dsl.where({a} < 0, -{a}, {a})"""
_FLOATS = """
{a} / {b} | {b} / {a} | dsl.sqrt({a}) | dsl.floor({a}) | dsl.ceil({a}) | dsl.trunc({a}) | dsl.rint({a})
dsl.round_away({a}) | dsl.rounded({a} * {b}) + {c} | {a} * {b} - {c}
dsl.reciprocal({a}) | dsl.absolute_difference({a}, {b})
{a} / {divisor} | {a} / {divisor} + {c}"""
_INTEGERS = """
{a} // {b} | {a} % {b} | dsl.truncate_divide({a}, {b}) | {a} & {b} | {a}|{b} | {a} ^ {b} | ~{a} | {b} - {a}
{a} << {n} | {a} >> {n} | {a} >> {n} | dsl.rounding_shift({a}, {n}) | {b} + dsl.rounding_shift({a}, {n})
{a} // {d} | {a} % {d} | dsl.truncate_divide({a}, {d})
dsl.saturating_add({a}, {b}) | dsl.saturating_subtract({a}, {b}) | dsl.popcount({a})
dsl.halving_add({a}, {b}) | dsl.rounding_halving_add({a}, {b})
dsl.absolute_difference({a}, {b}).astype({a}.dtype)"""
# What pixels and samples go through once they are widened. `half` rounds a shift by `s`.
_WIDENED = """
{a} + {b} | {a} - {b} | {a} * {b} | {a} * {k} | {k} - {a} | {a} * {k} + {b} * {j} | {a} * {k} - {j} | -{a}
({a} + {b}) >> 1 | ({a} + {b} + 1) >> 1 | ({a} + {b} + 1) // 2 | ({a} - {b}) >> 1 | ({a} + {b}) // 2
({a} + {b} + {c} + 2) >> 2 | {a} + 2 * {b} + {c} | ({a} + {half}) >> {s} | ({a} * {b} + {half}) >> {s}
({a} * {k} + {b} * {j} + {half}) >> {s} | dsl.rounding_shift({a}, {s}) | {a} >> {s} | {a} << {s} | {a} & {k}
({a} * {b} + 127) // 255 | {a} * {b} + {c} * (255 - {b}) | {a} // {k} | {a} % {k}
dsl.truncate_divide({a}, {k}) | dsl.halving_add({a}, {b}) | dsl.rounding_halving_add({a}, {b})
dsl.absolute_difference({a}, {b}).astype({a}.dtype) | dsl.popcount({a})
abs({a} - {b}) | dsl.where({a} > {b}, {a} - {b}, {b} - {a}) | dsl.where({a} <= {b}, {b} - {a}, {a} - {b})
dsl.maximum({a}, {b}) - dsl.minimum({a}, {b}) | ({a} - {b}) ** 2 | abs({a}) + abs({b}) | {a} ^ {b}
dsl.maximum({a} - {b}, 0) | dsl.minimum({a} + {b}, {k}) | dsl.where({a} + {b} > {k}, {c}, {j})
dsl.where({a} {order} {b}, {a}, {b}) | dsl.where({a} {order} {b}, {b}, {a})
dsl.where({a} {order} {k}, {k}, {a})
dsl.where({a} {order} 0, -{a}, {a}) | dsl.where({a} {order} 0, {a}, 0 - {a})"""
_CLAMPS = """
{a} | {a} | dsl.clip({a}, {low}, {high}) | dsl.clip({a}, {low}, {high}) | dsl.minimum({a}, {high})
dsl.maximum({a}, {low}) | dsl.where({a} < {low}, {low}, dsl.where({a} > {high}, {high}, {a}))
dsl.where({a} >= {high}, {high}, dsl.maximum({a}, {low}))"""
_WEIGHTS = [1, 2, 3, 4, 5, 9, 15, 29, 77, 127, 128, 150, 255, 256, 298, 516, 4096, 23170, 32767]
_DIVISORS = [2.0, 0.25, -8.0, 3.0, 9.0, 10.0, 127.5, 255.0, 255.0, -127.0, 0.229, 32767.0, 32768.0, 65535.0]
_MATHS = ["exp", "expm1", "log", "log1p", "logistic", "tanh", "erf", "sin", "cos", "rsqrt"]
_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]


def bits(dtype):
    return int(dtype[1:])


def limits(dtype):
    low = -(1 << bits(dtype) - 1) if dtype in SIGNED else 0
    return low, low + (1 << bits(dtype)) - 1


def _forms(table):
    return [form for line in table.strip().splitlines() for form in line.split(" | ")]


class Expressions:
    """A subclass gives the leaves. `scope` is the tuple of axes that a value may depend on."""

    def __init__(self, random, functions):
        self.random, self.functions = random, functions
        self.lines, self._variables = [], []
        self.types = _NARROW_TYPES if self.chance(0.25) else _USUAL_TYPES
        self.widens = 0.05  # how often a value is arithmetic on widened pixels or samples

    def leaf(self, dtype, scope):
        raise NotImplementedError

    def special(self, dtype, scope, depth):
        """A value of a kind that only the subclass has, or None."""

    def chance(self, probability):
        return self.random.random() < probability

    def number(self, dtype):
        if dtype in FLOATS and self.chance(0.05):
            return self.random.choice([-math.inf, math.inf])
        if dtype in FLOATS:
            return self.random.choice(
                [0.0, 1.0, -1.0, 2.0, 0.5, -0.0, 6.0, 0.1, -3.25, 255.0, 1e-3, 7e4, 3e9]
            )
        low, high = limits(dtype)
        near = [0, 1, 2, 3, 7, -1, -5, 16, 127, 128, 255, 256, -128, 1000, 65535, low, high, high // 2 + 1]
        return self.random.choice([n for n in near if low <= n <= high])

    def named(self, text, dtype, scope):
        name = f"v{len(self._variables)}"
        self.lines.append(f"{name} = {text}")
        self._variables.append((name, dtype, set(scope)))
        return name

    def value(self, dtype, scope, depth):
        known = [name for name, own, axes in self._variables if own == dtype and axes <= set(scope)]
        if known and self.chance(0.2):
            return self.random.choice(known)
        if depth <= 0:
            return self.leaf(dtype, scope)
        text = self.special(dtype, scope, depth)
        if text is None and self.chance(self.widens):
            text = self._from_widened(dtype, scope, depth)
        if text is None:
            make = self.random.choices([self._operation, self._conversion, self._call], [12, 6, 1])[0]
            text = make(dtype, scope, depth - 1)
        return self.named(text, dtype, scope)

    def operand(self, dtype, scope, depth):
        if self.chance(0.3):
            return f"({self.number(dtype)})"
        return self.value(dtype, scope, self.random.randint(0, max(depth, 0)))

    def condition(self, scope, depth):
        dtype = self.random.choice(self.types)
        if depth > 0 and self.chance(0.3):
            first, second = (self.condition(scope, depth - 1) for _ in range(2))
            return f"({self.random.choice(['', '~'])}{first} {self.random.choice('&|^')} {second})"
        left = self.value(dtype, scope, depth - 1)
        if dtype in FLOATS and self.chance(0.15):
            return f"dsl.isnan({left})"
        return f"({left} {self.random.choice(_COMPARISONS)} {self.operand(dtype, scope, depth - 1)})"

    def _operation(self, dtype, scope, depth):
        forms = _forms(_NUMBERS) + _forms(_FLOATS if dtype in FLOATS else _INTEGERS)
        forms += ["dsl.doubling_high_multiply({a}, {b})"] * 2 * (dtype in ("s16", "s32"))
        forms += ["dsl.leading_zeros({a})"] * (dtype not in FLOATS and bits(dtype) < 64)
        forms += [f"dsl.{self.random.choice(_MATHS)}({{a}})", "dsl.atan2({a}, {b})"] * (
            dtype in ("f16", "f32")
        )
        form = self.random.choice(forms)
        makers = {
            "a": lambda: self.value(dtype, scope, depth),
            "b": lambda: self.operand(dtype, scope, depth),
            "c": lambda: self.operand(dtype, scope, depth - 1),
            "d": lambda: self.random.randint(2, min(self.random.choice([16, 300, 2**40]), limits(dtype)[1])),
            "divisor": lambda: self.random.choice(_DIVISORS),
            "t": lambda: self.condition(scope, depth),
            "n": lambda: self.random.randrange(bits(dtype)) if self.chance(0.7) else self.leaf(dtype, scope),
        }
        text = form.format(**{key: make() for key, make in makers.items() if f"{{{key}}}" in form})
        # Half of all f16 results are rounded at once, which native instructions can do.
        return f"({text}).astype(dsl.f16)" if dtype == "f16" and self.chance(0.5) else text

    def _widened(self, wide, narrow, scope, depth):
        if depth <= 0:
            return self.named(
                f"{self.leaf(self.random.choice(narrow), scope)}.astype(dsl.{wide})", wide, scope
            )
        form, shift = (
            self.random.choice(_forms(_WIDENED)),
            self.random.choice([1, 2, 3, 4, 7, 8, 8, 9, 14, 15]),
        )
        values = {
            key: self._widened(wide, narrow, scope, self.random.choice([0, 0, depth - 1]))
            for key in "abc"
            if f"{{{key}}}" in form
        }
        k, j = self.random.choices(_WEIGHTS, k=2)
        order = self.random.choice(_COMPARISONS[:4])
        text = form.format(**values, k=k, j=j, s=shift, half=1 << shift - 1, order=order)
        # A value with a name stays whole in some rewrites.
        return self.named(text, wide, scope) if self.chance(0.5) else f"({text})"

    def _from_widened(self, dtype, scope, depth):
        narrow = self.random.choice([["u8"], ["u8"], ["s8"], ["s16"], ["u16"], ["u8", "s8", "s16", "u16"]])
        wide = self.random.choice(["s32", "s32", "s32", "s32", "u32", "s16", "u16", "s64"])
        value = self._widened(wide, narrow, scope, self.random.randint(0, depth))
        if dtype in FLOATS or self.chance(0.1):
            real = f"({value}.astype(dsl.f32){self.random.choice(['', '', ' - 127.5', ' * 0.5'])})"
            value, wide = f"({real} / {self.random.choice(_DIVISORS)})", "f32"
        if dtype in FLOATS:
            return f"{value}.astype(dsl.{dtype})"
        # Mostly the type's own limits, and sometimes just inside or outside them.
        low, high = (limit + self.random.choice([0, 0, 0, 0, 0, 1, -1]) for limit in limits(dtype))
        if wide == "f32":
            value = f"({value} * 300.0)"
        else:
            low, high = max(low, limits(wide)[0]), min(high, limits(wide)[1])
        clamped = self.random.choice(_forms(_CLAMPS)).format(a=value, low=low, high=high)
        if wide == "f32" and self.chance(0.5):
            clamped = f"dsl.{self.random.choice(['rint', 'floor', 'round_away'])}({clamped})"
        return f"{clamped}.astype(dsl.{dtype}{', saturate=True' if self.chance(0.25) else ''})"

    def _conversion(self, dtype, scope, depth):
        kind = self.random.choices(["cast", "saturate", "view", "condition", "widening"], [6, 3, 1, 1, 3])[0]
        halves = [half for half in UNSIGNED + SIGNED if 2 * bits(half) <= bits(dtype)]
        if kind == "widening" and halves and dtype not in FLOATS:
            a, b = (
                f"{self.value(self.random.choice(halves), scope, depth - 1)}.astype(dsl.{dtype})"
                for _ in "ab"
            )
            return self.random.choice([f"{a} * {b}", f"{a} + {b}", f"{a} - {b}", f"({a} - 3) * ({b} + 100)"])
        if kind == "condition":
            return f"{self.condition(scope, depth)}.astype(dsl.{dtype})"
        if kind == "view":
            source = self.random.choice([other for other in TYPES if bits(other) == bits(dtype)])
            value = self.value(source, scope, depth)
            # The bits of a NaN are free.
            value = f"dsl.where(dsl.isnan({value}), 0, {value})" if source in FLOATS else value
            return f"{value}.view(dsl.{dtype})"
        value = self.value(self.random.choice(self.types), scope, depth)
        return f"{value}.astype(dsl.{dtype}{', saturate=True' * (kind == 'saturate')})"

    def _call(self, dtype, scope, depth):
        # A function sees an f16 as the f32 that holds it.
        types = [
            self.random.choice([dtype, dtype, "f32", "s32", "u8"]) for _ in range(self.random.randint(1, 3))
        ]
        types = ["f32" if own == "f16" else own for own in types]
        name = self.function(dtype, types, "@dsl.function\n")
        return f"{name}({', '.join(self.value(own, scope, depth - 1) for own in types)}).astype(dsl.{dtype})"

    def function(self, dtype, types, decorator=""):
        body = _FunctionBody(self.random, self.functions, types)
        result = body.value(dtype, (), 2)
        name = f"function{len(self.functions)}"
        lines = "".join(f"    {line}\n" for line in [*body.lines, f"return {result}"])
        self.functions.append(f"{decorator}def {name}({', '.join(body.parameters)}):\n{lines}")
        return name


class _FunctionBody(Expressions):
    def __init__(self, random, functions, types):
        super().__init__(random, functions)
        self.parameters = {f"x{at}": dtype for at, dtype in enumerate(types)}

    def leaf(self, dtype, scope):
        name, own = self.random.choice([*self.parameters.items()])
        return name if own == dtype else f"{name}.astype(dsl.{dtype})"
