"""Random kernels with stages, scans, scatters, and sums that are one of those in disguise."""

from .expressions import FLOATS

_INTEGERS = ["u8", "u8", "s16", "u16", "s32", "s32", "u32", "s64"]
_PLACES = [None, None, None, "inline", "rows", "tile", "whole"]
_BORDERS = ['"constant"', '"constant", 3', '"edge"', '"reflect"', '"symmetric"', '"wrap"']
_STEPS = """
{s} + {x} | {s} + {x} | dsl.maximum({s}, {x}) | dsl.minimum({x}, {s}) | {s} * 3 - {x} | {x} - {s}
dsl.where({x} > 1, {x}, {s}) | dsl.where({s} > {x}, {s} - 1, {x})"""
_SMALL_FLOAT_STEPS = ["{s} + {x}", "{s} * 0.5 + {x}", "{x} - {s} * 0.25", "dsl.where({x} > 1, {x}, {s})"]


def _term(body, dtype, scope):
    """Floats are small whole numbers, whose sums are the same in any order."""
    return body.load(dtype, scope, True) if dtype in FLOATS else body.value(dtype, scope, body.chance(0.5))


def _sized_input(body, dtype):
    """An input that has every axis, so that each has an extent."""
    return body.declare(dtype, [*body.window], small=dtype in FLOATS)


def _store(body, dtype, value, labels=None):
    labels = labels or body.window
    return f"{body.declare(dtype, [*labels], role='Output').name}[{', '.join(labels)}] = {value}"


def _taps(body, source, axes):
    """A few reads around the point, joined."""
    random = body.random
    reach, pace = random.choice([1, 1, 2, 4]), random.choice([1, 1, 1, 1, 2])
    moved = random.sample(axes, random.randint(1, len(axes)))

    def read():
        at = [f"{pace} * {a} + {random.randint(-reach, reach)}" if a in moved else a for a in axes]
        return f"{source}[{', '.join(at)}]"

    if body.chance(0.25):
        k, along = f"k_{len(body.lines)}", random.choice(axes)
        body.lines.append(f"{k} = dsl.axis({random.choice([2, 3, 5, 7, 9, 15])})")
        at = [f"{a} + {k} - {reach}" if a == along else a for a in axes]
        return f"(dsl.{random.choice(['sum', 'sum', 'max'])}({source}[{', '.join(at)}], {k}) + 0)"
    return f"({random.choice([' + ', ' + ', ' - ']).join(read() for _ in range(random.randint(2, 5)))})"


def stages(body):
    random, dtype = body.random, body.random.choice([*_INTEGERS, "f32", "f32"])
    axes = body.named_axes(body.window)
    first = _sized_input(body, dtype)
    source = f"{first.name}.border({random.choice(_BORDERS)})"
    for at in range(random.choice([1, 1, 2, 3])):
        has_shape, place = body.chance(0.4), random.choice(_PLACES)
        value = _taps(body, source, axes)
        if has_shape and body.chance(0.3):
            value = f"dsl.cumsum({value}, {random.choice(axes)})"
        shape = f"shape={first.name}.shape, " * has_shape
        function = f"lambda {', '.join(axes)}: {value}"
        body.lines.append(f"stage_{at} = dsl.stage({shape}place={place!r})({function})")
        source = f"stage_{at}" + f".border({random.choice(_BORDERS)})" * has_shape
    value = _taps(body, source, axes)
    return [
        _store(body, dtype, f"{value} - {_term(body, dtype, body.window)}" if body.chance(0.3) else value)
    ]


def scans(body):
    random, dtype = body.random, body.random.choice([*_INTEGERS, "f32", "f32", "f32", "f64"])
    first, axes = _sized_input(body, dtype), body.named_axes(body.window)
    value = f"{first.name}[{', '.join(body.window)}]"
    forms = _SMALL_FLOAT_STEPS if dtype in FLOATS else _STEPS.strip().replace("\n", " | ").split(" | ")
    for at in range(random.choice([1, 1, 1, 2])):
        along, count = random.choice([*axes, axes[-1]]), random.choice([1, 1, 1, 2, 3])
        terms = [value, *(_term(body, dtype, body.window) for _ in range(count - 1))]
        steps = [random.choice(forms).format(s=f"s[{random.randrange(count)}]", x=f"({x})") for x in terms]
        initial = f"(dsl.constant({random.choice([0, 0, 1, 5])}, dsl.{dtype}),) * {count}"
        arguments = f"lambda s: ({', '.join(steps)},), {initial}, {along}, reverse={body.chance(0.25)}"
        body.lines.append(f"scan_{at} = dsl.scan({arguments})")
        value = f"scan_{at}[{random.randrange(count)}]"
    shown = f"{value} + {_term(body, dtype, body.window)}" if body.chance(0.3) else value
    stores, others = [_store(body, dtype, shown)], [axis for axis in body.window if axis != along]
    if others and body.chance(0.4):  # the state after the last step
        stores.append(_store(body, dtype, f"scan_{at}[{random.randrange(count)}]", others))
    return stores


def scatters(body):
    random, dtype = body.random, body.random.choice(["s32", "s32", "u16", "u8", "s64", "f32"])
    body.broadcasts = False
    axes, key_type = body.named_axes(body.window), random.choice(["u8", "u8", "s8", "s32", "u16", "s64"])
    keys = body.declare(key_type, [*axes], small=key_type != "u8" or body.chance(0.5))
    key, kept = f"{keys.name}[{', '.join(axes)}]", [axis for axis in axes if body.chance(0.25)]
    place = random.randint(0, len(kept))
    labels = [*kept[:place], str(random.choice([1, 3, 4, 6, 17, 256, 300])), *kept[place:]]
    role = random.choice(["Output", "InOut"])
    output = body.declare(dtype, labels, role=role, small=dtype in FLOATS)
    target = f"{output.name}[{', '.join([*kept[:place], key, *kept[place:]])}]"
    term = "1" if body.chance(0.3) else _term(body, dtype, body.window)
    fill = [f"{output.name}[...] = 2"] * (role == "Output")
    return random.choice(
        [
            [f"{target} += {term}"],
            [*fill, f"{target} += {term}"],
            [*fill, f"{target} = {term}"],
            [*fill, f"{target} = dsl.{random.choice(['minimum', 'maximum'])}({target}, {term})"],
        ]
    )


def masked_sums(body):
    random, dtype = body.random, body.random.choice([*_INTEGERS, "f32"])
    first, axes = _sized_input(body, dtype), body.named_axes(body.window)
    along = random.choice(axes)
    element = f"{first.name}[{', '.join('k' if axis == along else axis for axis in axes)}]"
    if body.chance(0.3):
        body.lines.append(f"k = dsl.axis({along} + 1)")
        return [_store(body, dtype, f"dsl.{random.choice(['sum', 'max'])}({element}, k) + 0")]
    body.lines.append(f"k = dsl.axis({along}_size)")
    if body.chance(0.5):
        mask = f"k {random.choice(['<=', '<=', '<', '>=', '>'])} {along} + {random.choice([0, 0, 0, 1, -2])}"
    else:
        keys = body.declare(random.choice(["u8", "s32"]), [along], small=True)
        mask = f"{keys.name}[k].astype(dsl.s32) == {along}"
    return [_store(body, dtype, f"dsl.sum(dsl.where({mask}, {element}, 0), k) + 0")]


def other_axes(body):
    """Outputs with different axes, and an axis that an operand has twice."""
    random, dtype = body.random, body.random.choice([*_INTEGERS, "f32"])
    first, axes = _sized_input(body, dtype), body.named_axes(body.window)
    element, along = f"{first.name}[{', '.join(axes)}]", random.choice(axes)
    body.broadcasts = False
    square = body.declare(dtype, [along, along], small=dtype in FLOATS)
    body.lines.append(f"other = {square.name}.axes[1]")
    across = random.choice(
        [f"{square.name}[{along}, {along}]", f"dsl.max({square.name}[other, {along}], other)"]
    )
    stores = [_store(body, dtype, f"{element} - {across}")]
    if rest := [axis for axis in axes if axis != along]:
        stores.append(_store(body, dtype, f"dsl.sum({element}, {along}) + 0", rest))
    return stores


FAMILIES = {
    "stages": stages,
    "scans": scans,
    "scatters": scatters,
    "masked sums": masked_sums,
    "other axes": other_axes,
}
