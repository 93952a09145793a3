"""Random kernels on points, pixels and small matrices, whose operands have short axes of fixed extents."""

import itertools

from .expressions import FLOATS

# The short axes of two inputs and of the output. Those that the output lacks are reduced.
_FORMS = [
    "i,i,i",
    "i,i,i",
    "i,,i",
    "i,,i",
    "i,i,",
    "ij,j,i",
    "ij,j,i",
    "ji,j,i",
    "ik,kj,ij",
    "ik,jk,ij",
    "ji,ij,ij",
    "i,j,ij",
]
_FLOAT_FINISHES = ["{value}", "{value}", "{value} * {gain}", "dsl.minimum({value}, {gain})"]
_INTEGER_FINISHES = [*_FLOAT_FINISHES, "dsl.clip(({value} * {gain} + 128) >> 8, 0, 255)", "{value} // {gain}"]


def _declare(body, dtype, letters, sizes, may_be_shared=False, **options):
    """A new operand, and a pattern of its element with a place for each letter."""
    window = [] if may_be_shared and body.chance(0.4) else [*body.window]
    at = window.count("...") if body.chance(0.2) else len(window)  # planes, or fields
    labels = [*window[:at], *(str(sizes[letter]) for letter in letters), *window[at:]]
    entries = [*window[:at], *(f"{{{letter}}}" for letter in letters), *window[at:]]
    operand = body.declare(dtype, labels, **options)
    axes = {letter: f"{operand.name}.axes[{at + n - len(labels)}]" for n, letter in enumerate(letters)}
    return f"{operand.name}[{', '.join(entries) or '...'}]", axes


def short_axes_stores(body):
    random = body.random
    left, right, own = random.choice(_FORMS).split(",")
    usual = random.choice([2, 3, 3, 3, 4, 4])
    sizes = {letter: usual if body.chance(0.8) else random.randint(2, 6) for letter in "ijk"}
    dtype = random.choice(["f32", "f32", "f32", "u8", "u8", "s8", "s16", "s32", "f16", "f64"])
    wide = dtype if dtype in FLOATS else "s32"
    a, input_axes = _declare(body, dtype, left, sizes, small=dtype in FLOATS)
    b, _ = _declare(body, dtype, right, sizes, may_be_shared=True, small=dtype in FLOATS)
    stored = random.choice([dtype, dtype, wide, "f32"])
    output, output_axes = _declare(body, stored, own, sizes, role="Output")
    term = f"{a}.astype(dsl.{wide}) {random.choice('***+-')} {b}.astype(dsl.{wide})"
    summed = next((letter for letter in left if letter not in own), None)
    is_loop = body.chance(0.5)
    reduction = random.choice(["sum", "sum", "sum", "max"])
    if summed and not is_loop:
        axis = input_axes[summed] if body.chance(0.5) else f"dsl.axis({sizes[summed]})"
        body.lines.append(f"short = {axis}")

    finish = random.choice(_FLOAT_FINISHES if wide in FLOATS else _INTEGER_FINISHES)
    gains = random.choice([[2], [1, 2, 4], [3, 77, 256, 300]])  # each field may have its own

    def store(place):
        if summed is None:
            value = term.format(**place)
        elif is_loop:
            value = " + ".join(term.format(**place, **{summed: at}) for at in range(sizes[summed]))
        else:
            value = f"dsl.{reduction}({term.format(**place, **{summed: 'short'})}, short)"
        value = finish.format(value=f"({value})", gain=random.choice(gains))
        return f"{output.format(**place)} = ({value} + 0).astype(dsl.{stored})"

    if body.chance(0.5):
        return [store(output_axes)]
    places = itertools.product(*(range(sizes[letter]) for letter in own))
    return [store(dict(zip(own, place, strict=True))) for place in places]
