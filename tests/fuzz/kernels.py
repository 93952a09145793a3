"""Random kernels, each as a Python file that also lists calls of it."""

import math
import pprint
import re

from hypothesis import strategies

from .bodies import QUANTIZED, Body
from .expressions import USUAL_TYPES

CPUS = ["armv8-a", "cortex-a76", "armv8.6-a"]
_WIDTHS = [*range(1, 10), 3, 4, 8, 12, 15, 16, 16, 17, 20, 24, 31, 32, 33, 40, 48, 67]
_HEIGHTS = [1, 1, 2, 2, 3, 4, 5, 7, 9, 13]
_MAX_POINTS = 3000
_SUFFIXES = "4 8 2 _rest _block _lane _start _end _first _stop _last _tile _inner _cut _chunk _stride _"
_NAMES = """rest sum value lanes k k2 k4 phase0 part part_start entry row col double half local uint8_t
vaddq_f32 index_min memcpy größe 変数 _x X NULL pack window params status scratch packed"""


def kernel_file(random):
    family = random.choices(["elementwise", "moving", "reducing", "product"], [3, 3, 3, 4])[0]
    window = ["n", "h", "w", "c"][4 - random.choice([1, 1, 2, 2, 2, 3, 3, 4]) :]
    if random.random() < 0.25:
        window = ["...", *window[max(len(window) - 2, 0) + (family != "product") :]]
    elif family == "reducing" and random.random() < 0.1:
        window = []
    reach = {"moving": 0.5, "reducing": 0.15}.get(family, 0)
    body = Body(random, tuple(window), reach, random.choice([1, 1, 2, 3]) * (family == "reducing"))
    stores = _stores(body, body.product() if family == "product" else None)
    named = [
        label for label in dict.fromkeys(x for o in body.operands for x in o.labels) if label.isidentifier()
    ]
    static = [name for name in [*named, *body.parameters] if _is_static(body, name)]
    options = _schedule(body) | ({"static": static} if static else {})
    operands = "".join(f'        "{o.name}": {_declaration(o)},\n' for o in body.operands)
    arguments = [o.name for o in body.operands] + [f"{n}: {kind}" for n, (kind, _) in body.parameters.items()]
    specialize = body.chance(0.55)
    fixed = {}
    calls = [_call(body, static, fixed) for _ in range(1 if specialize else 5)]
    source = "\n\n".join(
        [
            "from math import inf\nfrom typing import Annotated\n\nfrom acl_gen import dsl\n",
            *body.functions,
            f"@dsl.kernel(\n    operands={{\n{operands}    }},\n"
            + "".join(f"    {key}={value!r},\n" for key, value in options.items())
            + f")\ndef kernel({', '.join(arguments)}):\n"
            + "".join(f"    {line}\n" for line in [*_axes(body), *body.lines, *stores]),
            f"CPU = {random.choice(CPUS)!r}\nSPECIALIZE = {specialize}\n"
            f"CALLS = {pprint.pformat(calls, width=150, sort_dicts=False)}\n",
        ]
    )
    return _renamed(random, source) if body.chance(0.3) else source


def _renamed(random, source):
    """With names that C reserves, or that the generator might make up from the others."""
    names = [*dict.fromkeys(re.findall(r"\b(?:[tpvkix]\d+|[nhwc])\b", source))]
    chosen = {name: name for name in names}
    kept = [name for name in names if name[0] in "knhwc" and random.random() < 0.6]
    for name in (name for name in names if name not in kept):
        derived = random.choice(kept or ["k"]) + random.choice(_SUFFIXES.split())
        new = derived if random.random() < 0.6 else random.choice(_NAMES.split())
        chosen[name] = name if new in chosen.values() else new
    return re.sub(r"\b\w+\b", lambda word: chosen.get(word[0], word[0]), source)


# Hypothesis makes every choice, so it can shrink a failing kernel.
kernel_files = strategies.randoms(note_method_calls=False).map(kernel_file)


def _stores(body, product):
    random, window, lines = body.random, body.window, []
    for at in range(random.choice([1, 1, 1, 1, 2])):
        fields = random.randint(2, 4) if body.chance(0.12) else 0
        dtype = product[1] if product and not at else random.choice(USUAL_TYPES)
        role = "InOut" if body.chance(0.15) else "Output"
        labels = [*window, *[str(fields)] * bool(fields)]
        if "..." not in window and body.chance(0.25 if at or fields else 0.05):
            random.shuffle(labels)
        output = body.declare(dtype, labels, role=role)
        for field in range(fields or 1):
            index = ", ".join(str(field) if label.isdecimal() else label for label in labels) or "..."
            if product and not at and not field:
                value = product[0]
                value = (
                    f"dsl.maximum({value}, {body.operand(dtype, window, 0)})" if body.chance(0.3) else value
                )
            else:
                value = body.value(dtype, window, random.choice([1, 1, 2] if fields or at else [1, 2, 2, 3]))
            if role == "InOut" and body.chance(0.7):
                value = f"dsl.maximum({output.name}[{index}], {value}) * 3"
            if role == "InOut" and body.chance(0.5):
                where = body.condition(window, 1)
                lines.append(f"{output.name}.update(({index},), {value}, where={where})")
            else:
                lines.append(f"{output.name}[{index}] = {value}")
    return lines


def _is_static(body, name):
    if name in body.parameters:
        return False
    return body.chance(0.6 if name in body.summed and max(body.summed[name]) <= 5 else 0.1)


def _schedule(body):
    random, options = body.random, {}
    if body.window and body.chance(0.3):
        steps = {axis: random.choice([1, 2, 2, 3, 4]) for axis in body.window[-3:-1] if body.chance(0.5)}
        last = {body.window[-1]: random.choice([1, 2, 3, 4, 4, 6, 8, 8, 12, 16, 16, 32])}
        options["steps"] = steps | (last if body.chance(0.8) else {})
    if body.chance(0.45):
        options["leftover"] = random.choice(["scalar", "partial", "overlap", "overlap", "padded"])
    return options


def _type(operand):
    return QUANTIZED[operand.dtype] if operand.quantized else operand.dtype


def _declaration(operand):
    options = ", constant=True" * operand.constant
    options += f', scales_along="{operand.scales_along}"' * bool(operand.scales_along)
    return f'dsl.{operand.role}("{" ".join(operand.labels)}", dsl.{_type(operand)}{options})'


def _axes(body):
    for axis in [*body.window, *body.summed]:
        if axis == "...":
            continue
        owner = next((operand for operand in body.operands if axis in operand.labels), None)
        if owner:
            at = owner.labels.index(axis) - len(owner.labels)
            yield f"{axis}, {axis}_size = {owner.name}.axes[{at}], {owner.name}.shape[{at}]"
        else:
            extent = max(body.random.choice(body.summed[axis]), 1)
            yield f"{axis}, {axis}_size = dsl.axis({extent}), {extent}"


def _extents(body, static, fixed):
    random, extents = body.random, {}
    for axis in reversed(body.window):
        room = _MAX_POINTS // max(math.prod(extents.values()), 1)
        choices = _HEIGHTS if extents and body.chance(0.85) else _WIDTHS
        extents[axis] = 0 if body.chance(0.01) else random.choice([n for n in choices if n <= max(room, 1)])
    extents |= {axis: random.choice(choices) for axis, choices in body.summed.items()}
    extents |= fixed
    for label, (axis, factor, excess) in body.follows.items():
        suited = max(extents.get(axis, 4) * factor + excess + random.choice([0, 0, 0, -1, 1]), 1)
        extents[label] = fixed.get(label, suited if body.chance(0.75) else random.choice([1, 1, 2, 3, 5, 9]))
    fixed |= {label: extents[label] for label in static}
    return extents


def _call(body, static, fixed):
    random, extents = body.random, _extents(body, static, fixed)
    leading = [random.choice([1, 2, 3]) for _ in range(random.choice([0, 1, 1, 2]))]
    crowd = max(len(operand.labels) for operand in body.operands)
    leading = leading[: max(6 - crowd, 0)]
    tensors, seen, dense = {}, set(), body.chance(0.6)
    for operand in body.operands:
        shape = []
        for label in operand.labels:
            own = (
                [*leading, extents[label]]
                if label == "..."
                else [extents.get(label) if label in extents else int(label)]
            )
            # The first operand with an axis gives its extent, and the others may broadcast.
            may_broadcast = operand.role == "Input" and label in seen and label in body.window
            may_broadcast &= label != operand.scales_along
            shape += [1 if may_broadcast and body.chance(0.1) else extent for extent in own]
            seen |= {label} if operand.role != "Output" else set()
        tensor = tensors[operand.name] = {"dtype": _type(operand), "shape": shape}
        tensor |= {"small": True} if operand.small else {}
        tensor |= {"scales_axis": operand.labels.index(operand.scales_along)} if operand.scales_along else {}
        if shape and not dense and body.chance(0.5):
            tensor["layout"] = random.choice(["rows", "rows", "rows", "strided", "reversed", "transposed"])
    return {
        "tensors": tensors,
        "arguments": {name: random.choice(values) for name, (_, values) in body.parameters.items()},
        "in_place": body.chance(0.4),
        "parts": random.choice([1, 1, 2, 3, 7]),
        "seed": random.randrange(1000),
    }
