"""Estimates how many vector registers the innermost loops of selected code keep alive at once.

It takes the values in the order in which the C has them. A compiler may find a better order, or a worse one.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ..c.placed import Branches, Placed, PlacedBlock, PrintedLoop, Stored
from ..neon.selection import Neon


class Pressure(NamedTuple):
    accumulators: int = 0  # variables that the loop carries from one round to the next
    constants: int = 0  # values from before the loop
    temporaries: int = 0  # the most of its own values that are alive at once

    @property
    def total(self) -> int:
        return self.accumulators + self.constants + self.temporaries


class _Computation(NamedTuple):
    result: Placed | None
    operands: list[Placed]


def highest_pressure(block: PlacedBlock) -> Pressure:
    """Of all its innermost loops. Code with no loop is taken as it is."""
    bodies = [*_innermost(block)] or [block]
    return max(map(_pressure, bodies), key=lambda pressure: pressure.total)


def _blocks_in(item: object) -> list[PlacedBlock]:
    if isinstance(item, Branches):
        return [body for _, body in item.branches]
    if isinstance(item, PrintedLoop):
        return [item.body]
    return [item] if isinstance(item, PlacedBlock) else []


def _innermost(block: PlacedBlock) -> Iterator[PlacedBlock]:
    for item in block.items:
        for inner in _blocks_in(item):
            deeper = [*_innermost(inner)]
            yield from [inner] if isinstance(item, PrintedLoop) and not deeper else deeper


def _instructions(block: PlacedBlock) -> Iterator[_Computation]:
    for item in block.items:
        if isinstance(item, Placed) and item.code.form != "free":
            yield _Computation(item, _held(item.args))
        elif isinstance(item, Stored):
            yield _Computation(None, _held(item.args))
        elif isinstance(item, tuple):
            yield _Computation(None, _held(item[1]))
        for inner in _blocks_in(item):
            yield from _instructions(inner)


def _held(values: list[Placed]) -> list[Placed]:
    """Free code, such as a reinterpretation, has no register of its own."""
    return [held for each in values for held in (_held(each.args) if each.code.form == "free" else [each])]


def _registers(value: Placed) -> int:
    return Neon.registers_of(value.code.ctype)


def _pressure(body: PlacedBlock) -> Pressure:
    instructions = [*_instructions(body)]
    born = {each.result: at for at, each in enumerate(instructions) if each.result}
    last_use = {operand: at for at, each in enumerate(instructions) for operand in each.operands}
    outer = [value for value in last_use if value not in born]
    changes = [0] * (len(instructions) + 1)
    for value, at in born.items():
        changes[at] += _registers(value)
        changes[last_use.get(value, at)] -= _registers(value)
    return Pressure(
        accumulators=sum(_registers(value) for value in outer if value.mutable),
        constants=sum(_registers(value) for value in outer if not value.mutable),
        temporaries=max(itertools.accumulate(changes)),
    )
