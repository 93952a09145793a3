"""Random loads in the patterns that have vector code of their own, each from a new input."""

from .expressions import FLOATS

_TABLE_SIZES = [2, 4, 7, 8, 10, 16, 16, 17, 32, 33, 48, 64, 64, 100, 128, 256]


def _exact_label(body, axis, factor, excess):
    label = body.own_label(axis, factor, excess)
    body.exact.add(label)
    return label


# Each of these gives an input's label along an axis, and the indices at which it may be read there.


def _plain(body, axis):
    return axis, [axis]


def _reversed(body, axis):
    return axis, [f"{axis}_size - 1 - {axis}"]


def _repeated(body, axis):
    times, shift = body.random.choice([2, 2, 2, 3, 4, 4, 5, 8, 16]), body.random.choice([0, 0, 0, 1])
    return _exact_label(body, axis, 1 / times, shift), [f"({axis} + {shift}) // {times}"]


def _periodic(body, axis):
    period = body.random.choice([2, 2, 3, 4, 4, 5, 8, 16])
    return str(period), [f"({axis} + {body.random.choice([0, 0, 0, 1])}) % {period}"]


def _strided(body, axis):
    """The tensor may end with the last field that is read."""
    stride = body.random.choice([2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8])
    fields = body.random.sample(range(stride), body.random.randint(1, min(stride, 4)))
    excess = max(fields) + 1 - stride if body.chance(0.6) else 0
    position = axis if body.chance(0.85) else f"({axis}_size - 1 - {axis})"
    return _exact_label(body, axis, stride, excess), [f"{stride} * {position} + {at}" for at in fields]


def _neighbours(body, axis):
    taps = body.random.randint(2, 5)
    return _exact_label(body, axis, 1, taps - 1), [f"{axis} + {tap}" for tap in range(taps)]


_PATTERNS = [_plain, _plain, _reversed, _repeated, _periodic, _strided, _strided, _neighbours]


def _reads(body, dtype, scope, small, along):
    """Elements of a new input. `along` has the label and the indices for the axes that are not plain."""
    axes = body.named_axes(scope)[-4:]
    if len(axes) > 1 and body.chance(0.3):
        axes.insert(body.random.choice([-1, -1, 0]), axes.pop())
    batch = ["..."] if "..." in scope else []
    labels, choices = zip(*(along.get(axis) or _plain(body, axis) for axis in axes), strict=True)
    operand = body.declare(dtype, [*batch, *labels], small=small, constant=not batch and body.chance(0.05))
    is_checked = any(label in body.exact for label in labels)
    source = f'{operand.name}.border("checked")' if is_checked else operand.name
    if any("//" in indices[0] for indices in choices):
        source = body.bordered(operand, ())  # a quotient cannot be checked
    count = max(map(len, choices))
    positions = [[indices[at % len(indices)] for indices in choices] for at in range(count)]
    return [f"{source}[{', '.join([*batch, *position])}]" for position in positions]


def _table_entry(body, dtype, scope, small):
    random, size = body.random, body.random.choice(_TABLE_SIZES)
    key_type = random.choice(["u8", "u8", "u8", "s8", "s16", "u16", "s32"])
    (key,) = _reads(body, key_type, scope, body.chance(0.3), {})
    label = str(size) if body.chance(0.8) else _exact_label(body, body.named_axes(scope)[0], 0, size)
    table = body.declare(dtype, [label], small=small, constant=body.chance(0.4))
    wide = f"{key}.astype(dsl.s32)"
    inside = [f"dsl.clip({wide}, 0, {size - 1})", f"{wide} & {size - 1}", f"({wide} >> 4) & {size - 1}"]
    if label.isdecimal() and body.chance(0.4):
        return f"{table.name}[{random.choice(inside)}]"
    index = random.choice([key, key, f"{key} >> 4", f"{key} >> 2", f"{wide} - 3", f"{wide} % {size}"])
    return f"{body.bordered(table, scope)}[{index}]"


def element(body, dtype, scope, small):
    if body.chance(0.2):
        return _table_entry(body, dtype, scope, small)
    *rows, column = body.named_axes(scope)
    along = {axis: body.random.choice(_PATTERNS)(body, axis) for axis in rows[-1:] if body.chance(0.3)}
    along[column] = body.random.choice(_PATTERNS)(body, column)
    text, *others = _reads(body, dtype, scope, small, along)
    for other in others:
        text = f"dsl.maximum({text}, {other})" if small or body.chance(0.3) else f"({text} - {other})"
    return text


def python_loop(body, dtype, scope):
    """A long sum, minimum or maximum with every term written out."""
    random, axis = body.random, body.random.choice(body.named_axes(scope)[-2:])
    count, stride = random.choice([3, 5, 6, 8, 9, 12, 16, 17, 25, 32]), random.choice([1, 1, 2, 0])
    stride = stride or count
    first = random.choice([0, 0, 0, 1])
    label = _exact_label(body, axis, stride, first + count - stride)
    indices = [f"{stride} * {axis} + {first + tap}" for tap in range(count)]
    stored = dtype if dtype in FLOATS or body.chance(0.3) else random.choice(["u8", "s8", "s16"])
    # Floats of any size will do, as they are added in the order that is written.
    reads = _reads(body, stored, scope, False, {axis: (label, indices)})
    terms = [f"{read}.astype(dsl.{dtype})" for read in reads]
    if body.chance(0.5):
        weights = body.declare(stored, [str(count)], constant=body.chance(0.3))
        terms = [f"{term} * {weights.name}[{at}].astype(dsl.{dtype})" for at, term in enumerate(terms)]
    elif body.chance(0.3):
        terms = [f"{term} * {random.choice([1, 2, 4])}" for term in terms]
    if body.chance(0.15):
        terms[random.randrange(count)] = random.choice(terms)  # nearly regular
    if body.chance(0.7):
        return f"({' + '.join(terms)} + 0)"
    function, (text, *others) = random.choice(["minimum", "maximum"]), terms
    for other in others:
        text = f"dsl.{function}({text}, {other})"
    return f"({text} + 0)"
