"""Random calls of a random kernel: shapes, layouts and arguments."""

import math
import types

_WIDTHS = [*range(1, 10), 3, 4, 8, 12, 15, 16, 16, 17, 20, 24, 31, 32, 33, 40, 48, 67]
_HEIGHTS = [1, 1, 2, 2, 3, 4, 5, 7, 9, 13]
_MATRIX_SIDES = [7, 8, 9, 11, 15, 16, 17, 19, 32, 35, 50, 270]
_MAX_POINTS = 3000


def _extents(body, static, fixed, arguments):
    random, extents = body.random, {}
    for axis in reversed(body.window):
        room = _MAX_POINTS // max(math.prod(extents.values()), 1)
        choices = _HEIGHTS if extents and body.chance(0.85) else _WIDTHS
        if body.is_tall and len(extents) < 2:
            choices = [1, *_MATRIX_SIDES]
        extents[axis] = 0 if body.chance(0.01) else random.choice([n for n in choices if n <= max(room, 1)])
    extents |= {axis: random.choice(choices) for axis, choices in body.summed.items()}
    extents |= fixed
    if resized := body.resized:
        size = extents.setdefault(resized.label, extents[resized.axis] + 3)
        names = arguments | {"dsl": types.SimpleNamespace(minimum=min)}
        extents[resized.axis] = max(eval(resized.extent.format(size=size), names), 0)
    for label in body.follows:
        extents[label] = fixed.get(label) or _following(body, label, extents)
    fixed |= {label: extents[label] for label in static}
    return extents


def _following(body, label, extents):
    axis, factor, excess = body.follows[label]
    suited = math.ceil(extents.get(axis, 4) * factor) + excess
    if label in body.exact:
        return max(suited, 1)
    suited = max(suited + body.random.choice([0, 0, 0, -1, 1]), 1)
    return suited if body.chance(0.75) else body.random.choice([1, 1, 2, 3, 5, 9])


def _shape(body, operand, extents, leading, seen):
    shape = []
    for label in operand.labels:
        own = [*leading * (label == "..."), extents[label] if label in extents else int(label)]
        if label.endswith("#"):
            own = [_following(body, label, extents) // body.random.randint(1, operand.members) or 1]
        # The first operand with an axis gives its extent, and the others may broadcast.
        may_broadcast = operand.role == "Input" and label in seen and label in body.window
        may_broadcast &= label != operand.scales_along and body.broadcasts
        shape += [1 if may_broadcast and body.chance(0.1) else extent for extent in own]
        seen |= {label} if operand.role != "Output" else set()
    return shape


def _tensor(body, operand, shape, dense):
    random, tensor = body.random, {"dtype": operand.declared_type, "shape": shape}
    if operand.small:
        tensor["small"] = True
    if operand.scales_along:
        tensor["scales_axis"] = operand.labels.index(operand.scales_along)
    if shape and not dense and body.chance(0.5):
        tensor["layout"] = random.choice(["rows", "rows", "rows", "strided", "reversed", "transposed"])
    if operand.has_valid_region or operand.with_padding:
        region = [sorted(random.randint(0, extent) for _ in "ab") for extent in shape]
        tensor["inside" if operand.with_padding else "valid"] = region
    return tensor


def random_call(body, static, fixed):
    """`fixed` remembers the extents of the `static` labels, so that all calls share one build."""
    random = body.random
    arguments = {name: random.choice(values) for name, (_, values) in body.parameters.items()}
    extents = _extents(body, static, fixed, arguments)
    leading = [random.choice([1, 2, 3]) for _ in range(random.choice([0, 1, 1, 2]))]
    leading = leading[: max(6 - max(len(operand.labels) for operand in body.operands), 0)]
    tensors, seen, dense = {}, set(), body.chance(0.6)
    for operand in body.operands:
        if operand.optional and body.chance(0.3):
            tensors[operand.name] = None
            continue
        shapes = [_shape(body, operand, extents, leading, seen) for _ in range(operand.members or 1)]
        made = [_tensor(body, operand, shape, dense) for shape in shapes]
        tensors[operand.name] = made if operand.members else made[0]
    return {
        "tensors": tensors,
        "arguments": arguments,
        "in_place": body.chance(0.4),
        "parts": random.choice([1, 1, 2, 3, 7]),
        "seed": random.randrange(1000),
    }
