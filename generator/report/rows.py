"""How the steps and the leftover policy cover one row. It follows the loops that the lowering builds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ZERO, poly

from ..lower.lanes import Point
from ..lower.loops import Block, Builder, Define, For, If, Line
from ..lower.rows import Range, Rows
from ..lower.tile import Tile
from ..lower.work import Work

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


def telling_rows(work: Work) -> list[Row]:
    """The row itself if its width is known; otherwise a wide one, one with no leftover and a narrow one."""
    schedule = work.schedule
    if schedule.vector is None:
        return []
    lanes, step = schedule.lanes, schedule.lanes * schedule.unroll
    width = dict(work.trace.axes)[schedule.vector].value
    if width is not None:
        left_out = max(0, width // step - _DRAWN_STEPS) * step
        return [cover(work, width - left_out, known=True)._replace(left_out=left_out)] if width else []
    rest = (lanes * 3) // 4
    single = lanes if schedule.unroll > 1 else 0  # a whole vector that is no whole step
    lengths = (2 * step + single + rest, 2 * step, rest)
    return [cover(work, length, known=False) for length in dict.fromkeys(lengths) if length]


def cover(work: Work, length: int, known: bool) -> Row:
    """With `known`, the code is built for this length; otherwise for any."""
    tile = _StepMarker(work)
    Rows(tile, work.schedule, [Point()], None).emit(Range(ZERO, poly(length if known else _LENGTH)))
    values, steps, done = {_LENGTH: length}, list[list[Vector]](), 0
    for line in _executed(tile.builder.root, values):
        steps.append([])
        for start, count, lanes in _vectors(tile.steps[line.text], work, values):
            kind: Kind = "whole"
            if start < done:
                kind = "shifted"
            elif start + count > length:
                kind = "padded"
            elif count < work.schedule.lanes or lanes == 1:
                kind = "scalar" if lanes == 1 else "partial"
            steps[-1].append(Vector(kind, start, count, lanes))
            done = start + count
    return Row(length, steps)


class _StepMarker(Tile):
    """Leaves a mark in the loops where a step would be computed."""

    def __init__(self, work: Work) -> None:
        super().__init__(work, work.trace, work.trace.facts(), Builder({_LENGTH}, {}))
        self.steps: dict[str, Sequence[Point]] = {}

    def compute(self, points: Sequence[Point], *, mostly_whole: bool = False) -> None:
        mark = str(len(self.steps))
        self.steps[mark] = points
        self.builder.add(Line(mark))


def _vectors(points: Sequence[Point], work: Work, values: dict[str, int]) -> Iterator[tuple[int, int, int]]:
    for point in points:
        start = point.at[str(work.schedule.vector)].evaluate(values)
        wanted = point.lanes if point.count is None else point.count.evaluate(values)
        for offset in range(0, wanted, work.schedule.lanes):
            lanes = min(point.lanes - offset, work.schedule.lanes)
            yield int(start + offset), int(min(wanted - offset, lanes)), lanes


def _executed(block: Block, values: dict[str, int]) -> Iterator[Line]:
    """The marks that the program passes, with `values` as they are there."""
    for statement in block.statements:
        match statement:
            case Line():
                yield statement
            case Define(name, value):
                values[name] = value.evaluate(values)
            case For(name, start, condition, step, body):
                values[name] = values[name] if start is None else start.evaluate(values)
                while condition.evaluate(values) >= 0:
                    yield from _executed(body, values)
                    values[name] += step
            case If(branches):
                for test, body in branches:
                    if _holds(test, values):
                        yield from _executed(body, values)
                        break


def _holds(test: Node | None, values: dict[str, int]) -> bool:
    if test is None:
        return True
    if test.op == "and":
        return all(_holds(arg, values) for arg in test.args)
    return bool(test.attr.evaluate(values) >= 0 if test.op == "test" else test.value)
