"""Random kernels, each as a Python file that also lists calls of it."""

import pprint
import re

from hypothesis import strategies

from . import loops
from .bodies import Body
from .calls import random_call
from .products import byte_matrix_product, layer_product, matrix_product
from .short_axes import short_axes_stores

# How often each family is taken.
FAMILIES = {
    "elementwise": 2,
    "widening": 3,
    "moving": 2,
    "patterned": 4,
    "short axes": 2,
    "reducing": 3,
    "layer": 3,
    "matrix": 4,
    "byte matrix": 1,
    "stages": 3,
    "scans": 2,
    "scatters": 2,
    "masked sums": 1,
    "other axes": 1,
}
_PRODUCTS = {"layer": layer_product, "matrix": matrix_product, "byte matrix": byte_matrix_product}
CPUS = ["armv8-a", "cortex-a76", "neoverse-n2"]
_SUFFIXES = "4 8 2 _rest _block _lane _start _end _first _stop _last _tile _inner _cut _chunk _stride _"
_NAMES = """rest sum value lanes k k2 k4 phase0 part part_start entry row col double half local uint8_t
vaddq_f32 index_min memcpy größe 変数 _x X NULL pack window params status scratch packed"""


def kernel_file(random, family=None):
    family = family or random.choices([*FAMILIES], [*FAMILIES.values()])[0]
    window = ["n", "h", "w", "c"][4 - random.choice([1, 1, 2, 2, 2, 3, 3, 4]) :]
    if family in loops.FAMILIES:
        window = window[-3:]
    elif random.random() < 0.25:
        window = ["...", *window[max(len(window) - 2, 0) + (family not in _PRODUCTS) :]]
    elif family == "reducing" and random.random() < 0.1:
        window = []
    is_any_shape = family == "byte matrix"
    if is_any_shape:
        window = random.choice([["w", "c"], ["w", "c"], ["h", "w", "c"], ["...", "w", "c"]])
    reach = {"moving": 0.5, "reducing": 0.15}.get(family, 0)
    body = Body(random, tuple(window), reach, random.choice([1, 1, 2, 3]) * (family == "reducing"))
    stores = _body_of(family, body)
    axes = [*_axes(body)]
    named = [
        label for label in dict.fromkeys(x for o in body.operands for x in o.labels) if label.isidentifier()
    ]
    static = [name for name in named if not is_any_shape and _is_static(body, name)]
    is_plain = family == "scatters" or (family in loops.FAMILIES and body.chance(0.8))
    options = ({} if is_plain else _schedule(body)) | ({"static": static} if static else {})
    operands = "".join(f'        "{o.name}": {_declaration(o)},\n' for o in body.operands)
    arguments = [o.name for o in body.operands] + [f"{n}: {kind}" for n, (kind, _) in body.parameters.items()]
    specialize = not is_any_shape and body.chance(0.55)
    fixed = {}
    calls = [random_call(body, static, fixed) for _ in range(1 if specialize else 5)]
    source = "\n\n".join(
        [
            "from math import inf\nfrom typing import Annotated",
            "import numpy as np\n\nfrom acl_gen import dsl\n",
            *body.functions,
            f"@dsl.kernel(\n    operands={{\n{operands}    }},\n"
            + "".join(f"    {key}={value!r},\n" for key, value in options.items())
            + f")\ndef kernel({', '.join(arguments)}):\n"
            + "".join(f"    {line}\n" for line in [*axes, *body.lines, *stores]),
            f"CPU = {random.choice(CPUS)!r}\nSPECIALIZE = {specialize}\n"
            f"CALLS = {pprint.pformat(calls, width=150, sort_dicts=False)}\n",
        ]
    )
    return _renamed(random, source) if body.chance(0.3) else source


def _body_of(family, body):
    """Fills the body, and gives its stores."""
    random, axes = body.random, body.named_axes(body.window)
    if family in _PRODUCTS:
        return _stores(body, _PRODUCTS[family](body))
    if family in loops.FAMILIES:
        return loops.FAMILIES[family](body)
    if family == "short axes":
        return short_axes_stores(body)
    if family == "widening" or (family in ("patterned", "reducing") and body.chance(0.4)):
        body.widens, body.types = 0.9, ["u8", "u8", "u8", "s8", "s16", "s16", "u16", "s32", "u32", "f32"]
    if family == "patterned" or (family in ("widening", "reducing") and body.chance(0.4)):
        body.patterned = 0.9
    if axes and body.chance(0.15):
        body.resize(random.choice([*axes, axes[-1]]))
    return _stores(body, None)


def _renamed(random, source):
    """With names that C reserves, or that the generator might make up from the others."""
    names = [*dict.fromkeys(re.findall(r"\b(?:[tpvkix]\d+|[nhwc])\b(?!#)", source))]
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
        dtype = product[1] if product and not at else random.choice(body.types)
        role = "InOut" if body.chance(0.15) and not body.resized else "Output"
        labels = [*window, *[str(fields)] * bool(fields)]
        if "..." not in window and body.chance(0.25 if at or fields else 0.05):
            random.shuffle(labels)
        output = body.declare(dtype, labels, role=role, with_padding=role == "InOut" and body.chance(0.3))
        if fields and not product and body.chance(0.3):
            lines.append(_all_fields(body, output))
            continue
        for field in range(fields or 1):
            index = ", ".join(str(field) if label.isdecimal() else label for label in labels) or "..."
            if product and not at and not field:
                value = product[0]
                value = (
                    f"dsl.maximum({value}, {body.operand(dtype, window, 0)})" if body.chance(0.3) else value
                )
            elif body.patterned > 0.5 and body.chance(0.3):
                value = body.load(dtype, window)
            else:
                value = body.value(dtype, window, random.choice([1, 1, 2] if fields or at else [1, 2, 2, 3]))
            if role == "InOut" and body.chance(0.7):
                value = f"dsl.maximum({output.name}[{index}], {value}) * 3"
            if role == "InOut" and body.chance(0.5):
                inside = body.valid_region(output, window) if output.with_padding else None
                where = f"~{inside}" if inside else body.condition(window, 1)
                lines.append(f"{output.name}.update(({index},), {value}, where={where})")
            else:
                lines.append(f"{output.name}[{index}] = {value}")
    return lines


def _all_fields(body, output):
    """One store along an axis that is declared as a number."""
    at = next(at for at, label in enumerate(output.labels) if label.isdecimal())
    field, count = f"{output.name}.axes[{at - len(output.labels)}]", int(output.labels[at])
    source = body.declare(output.dtype, [*body.window, str(count)]) if not body.resized else None
    value = body.value(output.dtype, body.window, 1)
    term = f"{source.name}[{', '.join([*body.window, f'{count - 1} - {field}'])}]" if source else "1"
    return f"{output.name}[...] = {value} - {term} * {field}.astype(dsl.{output.dtype})"


def _is_static(body, name):
    if body.resized and name == body.resized.axis:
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


def _declaration(operand):
    flags = {"constant": operand.constant, "optional": operand.optional, "variadic": operand.members}
    options = [f"{flag}=True" for flag, on in (flags | {"with_padding": operand.with_padding}).items() if on]
    options += [f'scales_along="{operand.scales_along}"'] * bool(operand.scales_along)
    words = [f'"{" ".join(operand.labels)}"', f"dsl.{operand.declared_type}", *options]
    return f"dsl.{operand.role}({', '.join(words)})"


def _axes(body):
    if resized := body.resized:
        size = f"{resized.label}_size"
        yield f"{size} = {body.operands[0].name}.shape[0]"
        if resized.requirement:
            yield f'dsl.require({resized.requirement.format(size=size)}, "too small")'
        output = next(operand for operand in body.operands if operand.role == "Output")
        yield f"{output.name}.resize({resized.axis}={resized.extent.format(size=size)})"
    for axis in [*body.named_axes(body.window), *body.summed]:
        owner = next((each for each in body.operands if axis in each.labels and not each.optional), None)
        if owner:
            at, tensor = owner.labels.index(axis) - len(owner.labels), body.member(owner)
            yield f"{axis}, {axis}_size = {tensor}.axes[{at}], {tensor}.shape[{at}]"
        else:
            extents = [max(extent, 1) for extent in body.summed[axis]]
            extent = body.parameter("int", extents) if body.chance(0.3) else body.random.choice(extents)
            yield f"{axis}, {axis}_size = dsl.axis({extent}), {extent}"
