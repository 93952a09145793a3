"""How the steps and the leftover policy cover one row. It follows the loops that the lowering builds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from acl_gen.dsl.evaluate import evaluate
from acl_gen.dsl.poly import ZERO, poly

from ..lower.build import build_loops
from ..lower.ir.statements import Body, For, If, Let, Nest, Range, Write
from ..lower.passes.leftovers import leftovers
from ..lower.passes.window_loops import loops_over, write_of
from ..lower.schedule.choices import Schedule
from ..lower.version import Versions

Kind = Literal["whole", "partial", "shifted", "scalar", "padded"]

_LENGTH = "length"
_DRAWN_STEPS = 3


class Vector(NamedTuple):
    """It has `lanes`, and computes `used` elements from `start`."""

    kind: Kind
    start: int
    used: int
    lanes: int


class Row(NamedTuple):
    """The vectors of each step are computed together. `left_out` more elements take whole steps."""

    length: int
    steps: list[list[Vector]]
    left_out: int = 0


def telling_rows(versions: Versions) -> list[Row]:
    """The row itself if its width is known; otherwise a wide one, one with no leftover and a narrow one."""
    schedule = versions.main.schedule
    if schedule.vector is None:
        return []
    lanes, step = schedule.lanes, schedule.lanes * schedule.unroll
    width = dict(versions.main.trace.axes)[schedule.vector].value
    if width is not None:
        left_out = max(0, width // step - _DRAWN_STEPS) * step
        return [cover(versions, width - left_out, known=True)._replace(left_out=left_out)] if width else []
    rest = (lanes * 3) // 4
    single = lanes if schedule.unroll > 1 else 0  # a whole vector that is no whole step
    lengths = (2 * step + single + rest, 2 * step, rest)
    return [cover(versions, length, known=False) for length in dict.fromkeys(lengths) if length]


def cover(versions: Versions, length: int, known: bool) -> Row:
    """With `known`, the code is built for this length; otherwise for any."""
    trace, schedule = versions.main.trace, versions.main.schedule
    row = {str(schedule.vector): Range(ZERO, poly(length if known else _LENGTH))}
    nest = Nest("row", "", schedule, trace.facts(), {}, loops_over(row, schedule.vector, write_of(trace)))
    program = leftovers(replace(build_loops(versions, windowed=False), body=(nest,)))
    values, steps, done = {_LENGTH: length}, list[list[Vector]](), 0
    for write in _executed(program.nests()[0].body, values):
        steps.append([])
        for start, count, lanes in _vectors(write, schedule, values):
            kind: Kind = "whole"
            if start < done:
                kind = "shifted"
            elif start + count > length:
                kind = "padded"
            elif count < schedule.lanes or lanes == 1:
                kind = "scalar" if lanes == 1 else "partial"
            steps[-1].append(Vector(kind, start, count, lanes))
            done = start + count
    return Row(length, steps)


def _vectors(write: Write, schedule: Schedule, values: dict[str, int]) -> Iterator[tuple[int, int, int]]:
    for stretch in write.stretches:
        start = stretch.start.evaluate(values)
        wanted = stretch.lanes if stretch.wanted is None else stretch.wanted.evaluate(values)
        for offset in range(0, wanted, schedule.lanes):
            lanes = min(stretch.lanes - offset, schedule.lanes)
            yield int(start + offset), int(min(wanted - offset, lanes)), lanes


def _executed(body: Body, values: dict[str, int]) -> Iterator[Write]:
    """The writes that the program passes, with `values` as they are there."""
    for statement in body:
        match statement:
            case Write():
                yield statement
            case Let(name, value):
                values[name] = value.evaluate(values)
            case For(name, start, end, inner, step, scale):
                values[name] = values[name] if start is None else start.evaluate(values)
                while scale * values[name] < end.evaluate(values):
                    yield from _executed(inner, values)
                    values[name] += int(step)
            case If(branches):
                yield from _executed(
                    next((each for test, each in branches if evaluate(test, values)), ()), values
                )
