"""Merges the NEON kernels that differ only in the integers which they set up before their loops.

    const int32x4_t vmultiplier = vdupq_n_s32(39281016);
                                                          =>  ... = vdupq_n_s32(numbers[0]);
    const int32x4_t vmultiplier = vdupq_n_s32(64384147);

Those are the multipliers and zero points of quantized layers. Each layer then has its own among the weights.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from acl_gen.dsl import s32

from ...c.routine import Argument, Routine
from .linking import Linked, MemoryAddress

_NUMBERS = Argument("packed", "numbers", "numbers", "const int32_t *")
_SET_UP = re.compile(r"^(  const \w+ (\w+) = (?:vdupq?_n_[su]\d+\(|\(u?int\d+_t\)))(-?\d+)u?(?=\)?;$)", re.M)
_NAMED_AFTER_ITS_VALUE = re.compile(r"\bk\d+(?:_\d+)?\b")


def merged(linked: Linked[Routine]) -> Linked[Routine]:
    alike = defaultdict(list)
    for kernel in linked.kernels:
        alike[_outline(kernel)].append(kernel)
    kernels, shared = [], {}
    for group in alike.values():
        numbers = np.array([_numbers(kernel) for kernel in group])
        differs = (numbers != numbers[0]).any(axis=0)
        if not differs.any() or abs(numbers[:, differs]).max() > s32.max:
            kernels += group
            continue
        kernels.append(_taking_numbers(group[0], [*differs]))
        for kernel, own in zip(group, numbers[:, differs], strict=True):
            shared[kernel.name] = group[0].name, own.astype(np.int32)
    steps = [*linked.steps]
    for at, step in enumerate(steps):
        if step.function in shared:
            function, own = shared[step.function]
            address = MemoryAddress("weights", linked.weights.add(f"layer {at}: numbers", own))
            steps[at] = replace(
                step,
                function=function,
                routine=replace(step.routine, arguments=(_NUMBERS, *step.routine.arguments)),
                addresses={**step.addresses, _NUMBERS.name: address},
            )
    return replace(linked, steps=steps, kernels=kernels)


def _numbers(kernel: Routine) -> list[int]:
    return [int(found[3]) for found in _SET_UP.finditer(kernel.text)]


def _outline(kernel: Routine) -> str:
    """Its text without its name and those integers, or all of it where it cannot take one more argument."""
    if kernel.struct or re.search(r"\bnumbers?\d*\b", kernel.text):
        return kernel.text
    places: dict[str, int] = {}
    text = _SET_UP.sub(r"\1", kernel.text.replace(kernel.name, ""))
    return _NAMED_AFTER_ITS_VALUE.sub(lambda name: f"k{places.setdefault(name[0], len(places))}", text)


def _taking_numbers(kernel: Routine, differs: list[bool]) -> Routine:
    flags, positions, renamed = iter(differs), itertools.count(), dict[str, str]()

    def looked_up(found: re.Match[str]) -> str:
        if not next(flags):
            return found[0]
        renamed.setdefault(found[2], f"number{len(renamed)}")
        return f"{found[1]}numbers[{next(positions)}]"

    text = _SET_UP.sub(looked_up, kernel.text)
    text = _NAMED_AFTER_ITS_VALUE.sub(lambda name: renamed.get(name[0], name[0]), text)
    own_function = rf"{kernel.name}\w*\(\s*"
    text = re.sub(rf"(?m)^static .*?{own_function}", rf"\g<0>{_NUMBERS.ctype}numbers, ", text)
    text = re.sub(rf"(?m)^ +{own_function}", r"\g<0>numbers, ", text)
    return replace(kernel, text=_with_unused_marked(text))


def _with_unused_marked(text: str) -> str:
    """Some functions of a kernel may need none of the numbers."""

    def marked(function: re.Match[str]) -> str:
        head, body = function.groups()
        return (
            function[0] if "numbers" in body or "numbers" not in head else f"{head}  (void)numbers;\n{body}"
        )

    return re.sub(r"(?ms)^(static [^{]*\{\n)(.*?^\})", marked, text)
