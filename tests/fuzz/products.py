"""Random sums of products, which the generator treats apart."""

from .expressions import FLOATS, bits

_TAPS = [1, 2, 3, 3, 3, 5]
_DEPTHS = [0, 1, 2, 3, 3, 4, 5, 8, 10, 11, 16, 20, 35]

_ROW_LENGTHS = [1, 2, 3, 4, 4, 5, 7, 8, 9, 12, 15, 16, 16, 17, 20, 31, 32, 33, 48, 63, 64, 65, 130]
_LONG_ROWS = [255, 300, 700, 1025, 2051]  # these outgrow the panels on the stack
# `p` and `q` are small numbers, and `g` is a factor that the sum does not change.
_PLAIN_TERMS = [
    *["{a} * {b}"] * 3,
    "({a} + {p}) * {b}",
    "({a} - {p}) * ({b} + {q})",
    "({p} - {a}) * ({b} - {q})",
    "{a} * {b} + {p} * {b}",
    "{a} * {b} - {q} * {a} - {p} * {b} + {p} * {q}",
    "{a} * {b} + {q} * {a} + {p} * {b} + 1",
    "-{a} * {b}",
    "-({b} * ({a} - {p}))",
]
_TERMS = [
    *["{a} * {b}"] * 3,
    *_PLAIN_TERMS,
    "{a} * {b} * {g}",
    "{g} * ({p} - {a}) * {b}",
    "({a} - {g}) * {b}",
    "({a} * 2 + {p}) * ({b} * 4)",
    "{a} * {b} + {g}",
    "{a} * {a} - {b} * {b}",
    "({a} - {b}) ** 2",
    "abs({a} - {b})",
    "dsl.maximum({a}, 0) * {b}",
    "{a} + {b}",
]
_NIBBLES = ["({0} & 15)", "({0} >> 4)", "(({0} & 15) - 8)", "(({0} >> 4) - 8)"]


def _zero(body, operand):
    if body.chance(0.1):
        return f"{body.load('s8', body.window)}.astype(dsl.s32)"
    return f"{operand.name}.zero_point" if operand.quantized else body.random.choice([0, 0, 0, 0, 3, -128])


def _sliding(body, axis, sizes):
    """A label, an index that slides along it, and the axis of the taps."""
    tap, stride, dilation = (
        body.new_axis(sizes),
        body.random.choice([1, 1, 2]),
        body.random.choice([1, 1, 1, 2, -1]),
    )
    before = body.random.choice([0, 1, 1, 2, body.parameter("int", [0, 1, 2, 9])])
    label = body.own_label(axis, stride, body.random.choice([0, 0, 2]))
    return label, f"{axis} * {stride} + {tap} * {dilation} - {before}", tap


def _columns(axes):
    labels, entries, taps = zip(*axes, strict=True)
    return [*labels], [*entries], [tap for tap in taps if tap]


def _layer(body, rows, column):
    """The labels, indices and taps of an input whose last axis is channels."""
    depthwise = body.chance(0.35)
    axes = [
        _sliding(body, axis, _TAPS) if body.chance(0.8 if depthwise else 0.4) else (axis, axis, None)
        for axis in rows
    ]
    slides = any(tap for _, _, tap in axes)
    if not (depthwise and slides):
        # The longest make weights that outgrow a cache.
        depth = body.new_axis(_DEPTHS if slides or body.chance(0.8) else [700, 2051])
        axes.append((depth, depth, depth))
    return _columns(axes + [(column, column, None)] * depthwise)


def _filter(body, rows, column):
    """The same for an input with no channels, as a signal or a grey image is."""
    along = body.random.choice([column, column, *rows[-1:]])
    others = [axis for axis in [*rows, column] if axis != along and (axis != column or body.chance(0.3))]
    axes = [_sliding(body, axis, _TAPS) if body.chance(0.4) else (axis, axis, None) for axis in others]
    return _columns([*axes, _sliding(body, along, [*_TAPS, *_DEPTHS[5:]])])


def layer_product(body):
    """A sum of products as in convolutions and fully connected layers. Returns its name and its type."""
    *rows, column = body.named_axes(body.window)
    batch = ["..."] * ("..." in body.window)
    labels, entries, taps = _filter(body, rows, column) if body.chance(0.25) else _layer(body, rows, column)
    kinds = body.random.choice([["f32"]] * 3 + [["u8", "s8"]] * 5 + [["f16"], ["s16", "s8"], ["f64"]])
    types = [body.random.choice(kinds) for _ in range(2)]
    dtype = types[0] if types[0] in FLOATS else "s32"
    weight_labels = body.random.choice([[*taps, column], [*taps, column], [column, *taps], [*taps]])
    x = body.declare(types[0], batch + labels, small=dtype in FLOATS)
    w = body.declare(types[1], weight_labels, small=dtype in FLOATS, constant=body.chance(0.75))
    for operand in (x, w):
        operand.quantized = bits(operand.dtype) == 8 and body.chance(0.7)
    if dtype == "s32" and body.chance(0.4):
        x.quantized = w.quantized = False  # with no zero points, the sum is made of dot products alone
    source = f'{x.name}.border("constant")' if body.chance(0.8) else body.bordered(x, ())
    factors = [f"{source}[{', '.join(batch + entries)}]", f"{w.name}[{', '.join(w.labels)}]"]
    if body.chance(0.15):
        at = body.random.randrange(2)
        factors[at] = body.load(types[at], (*body.window, *taps), True)
    if dtype == "s32":
        factors = [f"({f}.astype(dsl.s32) - {_zero(body, o)})" for f, o in zip(factors, (x, w), strict=True)]
    body.random.shuffle(taps)
    over = f"({', '.join(taps)},)"
    total = f"dsl.sum({' * '.join(body.random.sample(factors, 2))}, {over})"
    if len(taps) > 1 and body.chance(0.2):
        inner = f"dsl.sum({' * '.join(factors)}, ({', '.join(taps[1:])},))"
        form = body.random.choice(["dsl.max({}, {})", "dsl.sum({} + 1, {})", "dsl.sum(abs({}), {})"])
        total = form.format(inner, taps[0])
    elif body.chance(0.1):
        total = f"dsl.{body.random.choice(['min', 'max', 'sum'])}({factors[0]}, {over})"  # as in pooling
    if body.chance(0.4):
        scope = (*body.window, *taps)
        more = [f"{body.load(own, scope, True)}.astype(dsl.{dtype})" for own in types]
        term = " * ".join(body.random.choice([more, more[:1], [factors[0], more[1]], [more[0], factors[1]]]))
        total += f" {body.random.choice('++-')} dsl.sum({term}, {over})"
    if body.chance(0.7):
        bias = body.declare(dtype, [column], small=dtype in FLOATS, constant=body.chance(0.8))
        total += f" + {bias.name}[{column}]"
    total = body.named(f"{total} + 0", dtype, body.window)
    if not (x.quantized and w.quantized and column in w.labels and body.chance(0.7)):
        return total, dtype
    w.scales_along = column
    factor = f"{x.name}.scale * {w.name}.scales[{column}]"
    rounding = body.random.choice(["double", "single", "fast"])
    scaled = f'dsl.requantize({total}, {factor}, {x.name}, rounding="{rounding}")'
    return body.named(scaled, x.dtype, body.window), x.dtype


def _matrix(body, dtype, wide, outer, own, summed):
    """An element of a new matrix, which lies along `own` or along the summed axes."""
    labels = [*outer, *own, *summed] if body.chance(0.55) else [*outer, *summed, *own]
    constant = "..." not in labels and body.chance(0.15)
    operand = body.declare(dtype, labels, small=dtype in FLOATS, constant=constant)
    text = f"{operand.name}[{', '.join(labels)}]"
    if bits(dtype) == 8 and body.chance(0.15):
        nibble = body.random.choice(_NIBBLES)
        if "- 8" not in nibble and body.chance(0.5):
            return f"{nibble.format(text)}.astype(dsl.{wide})"
        return nibble.format(f"{text}.astype(dsl.{wide})")
    return f"{text}.astype(dsl.{wide})"


def _outer_factor(body, wide, scope):
    numbers = [0.5, -2.0, 0.25, 4.0] if wide in FLOATS else [2, 3, 100]
    if body.chance(0.5):
        return f"({body.random.choice(numbers)})"
    if body.chance(0.4):
        return body.parameter(f"Annotated[dsl.Scalar, dsl.{wide}]", numbers)
    labels = [axis for axis in body.named_axes(scope) if body.chance(0.5)]
    operand = body.declare(wide, labels, small=wide in FLOATS or body.chance(0.5))
    return f"{operand.name}[{', '.join(labels) or '...'}]"


def matrix_product(body):
    """A product of two matrices in any layout and spelling, or of rows. Returns its name and its type."""
    random, (*outer, column) = body.random, body.window
    rows = [outer.pop()] if body.named_axes(outer) else []
    kinds = random.choice(
        [["f32"]] * 4 + [["s8"], ["u8"], ["u8", "s8"]] * 2 + [["s16"], ["f16"], ["s16", "u8"]]
    )
    integer = random.choice([*["s32"] * 8, "u32", "s16", "s64"])
    wide = "f32" if kinds[0] in FLOATS else integer
    summed = [body.new_axis(_ROW_LENGTHS if body.chance(0.8) else _LONG_ROWS)]
    body.is_tall = body.chance(0.6)
    if body.chance(0.25):
        summed.insert(0, body.new_axis([1, 2, 3, 5]))
    # With the same axes on both sides, each output is the product of two rows of its own.
    left_axes = [*rows, column] if body.chance(0.15) else rows
    a = _matrix(body, random.choice(kinds), wide, outer, left_axes, summed)
    b = _matrix(body, random.choice(kinds), wide, outer if body.chance(0.5) else [], [column], summed)
    form = random.choice(_TERMS)
    offsets = [1, 2, 3] if wide in FLOATS else [1, 3, 8, 127, 128, 129, 255, 300]
    p, q = (
        random.choice(offsets) if wide == "u32" else f"({random.choice(offsets) * sign})" for sign in (1, -1)
    )
    scope = (*body.window, *summed[:-1]) if body.chance(0.5) else body.window
    term = form.format(a=a, b=b, p=p, q=q, g="{g}" in form and _outer_factor(body, wide, scope))
    total = f"dsl.sum({term}, ({', '.join(summed)},))"
    if len(summed) > 1 and body.chance(0.7):
        # A scale for each block, as quantized weights have.
        scale = _outer_factor(body, wide, (column, summed[0]))
        total = f"dsl.sum(dsl.sum({term}, {summed[1]}) * {scale}, {summed[0]})"
    if body.chance(0.3):
        total = f"{total} {random.choice('*+-')} {_outer_factor(body, wide, body.window)}"
    # Adding zero settles the sign of a sum that is zero.
    return body.named(f"{total} + 0", wide, body.window), wide


def byte_matrix_product(body):
    """A plain product of bytes, which in code for any shape goes through panels."""
    random, (*outer, row, column) = body.random, body.window
    body.is_tall = True
    depth = body.new_axis(_ROW_LENGTHS if body.chance(0.7) else _LONG_ROWS)
    a = _matrix(body, random.choice(["u8", "s8"]), "s32", outer, [row], [depth])
    b = _matrix(
        body, random.choice(["u8", "s8"]), "s32", outer if body.chance(0.5) else [], [column], [depth]
    )
    p, q = (
        f"({random.choice([1, 3, -7, 128, 255])})" if body.chance(0.6) else _outer_factor(body, "s32", ())
        for _ in "pq"
    )
    term = random.choice(_PLAIN_TERMS).format(a=a, b=b, p=p, q=q)
    return body.named(
        f"dsl.sum({term}, {depth}) + {_outer_factor(body, 's32', body.window)}", "s32", body.window
    ), "s32"
