"""The program of one work item."""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl.poly import Poly, ceil_div, poly

from ..lower.addresses import specialize
from ..lower.lanes import Point
from ..lower.rows import Range
from ..lower.work import Work
from . import teams
from .grid import Grid
from .tile import ItemTile
from .vectors import VectorPaths, one_by_one


def emit_item(work: Work, grid: Grid) -> None:
    vector, trace = grid.schedule.vector, work.trace
    if not grid.schedule.teams:
        grid.locate_item()
    elif not vector:
        _share_row(work, grid, grid.locate_member())
        return
    else:
        axis, member = teams.split_axis(trace, vector), grid.locate_member()
        shared = teams.Member(trace, member, grid.members, in_runs=True)
        work = replace(work, trace=shared.share({axis.name} if axis else set(), None))
    if vector:
        VectorPaths(work, grid, vector).emit()
    else:
        one_by_one(work, grid, {})


def _share_row(work: Work, grid: Grid, member: Poly) -> None:
    """Neighbouring members take neighbouring terms, and then neighbouring outputs."""
    size = grid.members
    summed = {axis.name for axis in teams.dense_axes(specialize(work.trace, dict(work.dense)))}
    stored = next((axis for axis in reversed(work.trace.axes) if axis.name in grid.served), None)
    trace = teams.Member(work.trace, member, size).share(summed, stored)
    work = replace(work, schedule=replace(grid.schedule, unroll_budget=teams.MAX_HELD))
    tile, ranges = ItemTile(work, trace, grid.facts, grid.builder), dict(grid.served)
    steps: list[dict[str, Poly]] = [{}]
    if stored:
        start, end = ranges.pop(stored.name)
        if teams.is_held(end, size):
            steps = [{stored.name: poly(step)} for step in range(int(ceil_div(end, size)))]
        else:
            ranges[stored.name] = Range(ceil_div(start - member, size), ceil_div(end - member, size))
    with grid.looping(ranges, grid.first) as point:
        tile.compute([Point({**point.at, **step}) for step in steps])
