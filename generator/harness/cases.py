"""The cases that a check runs, each named so that it can be replayed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from acl_gen.dsl import Error

from ..project.subjects import suggestion

SCENARIOS = {
    "plain": "ordinary values, in tensors that end at a guard page",
    "special": "special values, in tensors that start at a guard page",
    "values": "ties, small and one-sided inputs; then each parameter at its zeros, signs and limits",
    "rows": "gaps between rows",
    "strided": "gaps between all elements",
    "reversed": "negative strides",
    "broadcast": "inputs with strides of 0",
    "in-place": "an output over an input",
    "split": "the window cut unevenly, and run on threads",
    "specialized": "code built for this very shape",
}

_MAX_LANES = 16
# The size of a "values" case says which one it is, counted from here.
FIRST_VALUES_SIZE = 17


class Case(NamedTuple):
    scenario: str
    axis: str
    size: int

    def __str__(self) -> str:
        return f"{self.scenario},{self.axis}={self.size}"

    @classmethod
    def parse(cls, text: str) -> Case:
        match = re.fullmatch(r"([\w-]+),(\w+)=([0-9]{1,6})", text)
        if match is None:
            raise Error(f"{text!r} is no case; write SCENARIO,AXIS=SIZE, as in plain,width=17")
        if match[1] not in SCENARIOS:
            raise Error(f"unknown scenario {match[1]!r}; {suggestion(match[1], SCENARIOS)}")
        return cls(match[1], match[2], int(match[3]))


def sweep(steps: Mapping[str, int], inputs: int, quick: bool = False, values: int = 0) -> list[Case]:
    """Every size of every axis to past two steps, and the other scenarios at a few.

    `steps` starts with the innermost axis. The cases go axis by axis, smallest first. A `quick` sweep
    keeps only the sizes next to a power of two. `values` counts the cases of that scenario.
    """
    cases = []
    for at, (axis, step) in enumerate(steps.items()):
        sizes, odd = range(2 * step + 3), step + step // 2 + 3
        edges = {2**power + offset for power in range(step.bit_length() + 1) for offset in (-1, 0, 1)}
        cases += [Case("plain", axis, size) for size in sizes if size in edges or not quick]
        # Only a row narrower than a vector can make a kernel reach back before its start.
        narrow = sizes[: 4 if quick else min(step // 4, _MAX_LANES) + 2]
        cases += [Case("special", axis, size) for size in (*narrow, step - 1, step + 1, odd, *sizes[-2:])]
        cases.append(Case("split", axis, 2 * step + 1))
        if at == 0:
            some = ("rows", "strided", "reversed", "in-place")
            cases += [Case(scenario, axis, size) for scenario in some for size in (3, odd)]
            cases += [Case("rows", axis, step), Case("in-place", axis, step + 1), Case("split", axis, odd)]
            cases += [Case("broadcast", axis, odd + turn) for turn in range(min(inputs, 4))]
            cases += [Case("values", axis, FIRST_VALUES_SIZE + turn) for turn in range(values)]
            cases.append(Case("specialized", axis, odd))
    axes, scenarios = list(steps), list(SCENARIOS)
    return sorted(set(cases), key=lambda c: (axes.index(c.axis), c.size, scenarios.index(c.scenario)))
