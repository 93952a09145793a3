"""The loops of a CPU over a window: tiles over the interior, then single points over what is left."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.poly import Poly, greatest, least, poly
from acl_gen.dsl.trace import Trace

from .addresses import loads
from .blocking import chunks
from .lanes import Point
from .loops import Builder, Jump
from .regions import Threshold, reduction_facts, thresholds, vanishes
from .rows import Range, Rows, Share
from .tile import Tile
from .work import Work

# Beyond this many pieces along one axis, its tests stay in the loop.
_MAX_SEGMENTS = 6


@dataclass
class _Sweep:
    """One pass over a box of the window, but for the `hole` that tiles have covered."""

    ranges: Mapping[str, Range]
    tile: Mapping[str, int]
    unroll: int
    hole: Mapping[str, Range]


class Nest:
    def __init__(self, work: Work, trace: Trace, facts: Facts, builder: Builder, share: Share | None) -> None:
        self._work, self._trace, self._builder, self._share = work, trace, builder, share
        self._facts = facts
        self._vector = work.schedule.vector
        self._outer = [axis.name for axis in trace.axes if axis.name != self._vector]
        self._thresholds = thresholds(trace, reduction_facts(trace, facts)) if self._vector else {}
        self._segmented = {
            name
            for name, found in self._thresholds.items()
            if name not in work.schedule.tile
            and (not work.aligned if name == self._vector else any(t.chooses for t in found))
            and len({t.position for t in found}) < _MAX_SEGMENTS
        }

    def emit(self, window: Mapping[str, Range]) -> None:
        schedule, builder = self._work.schedule, self._builder
        box, known = self._interior(window)
        empty = any((end - start).value is not None and int(end - start) <= 0 for start, end in box.values())
        covered = all(box[name] == window[name] for name in box)
        for ranges in chunks(self._work, self._trace, window, builder):
            if not empty:
                if not covered:
                    builder.note("The interior: no index leaves its tensor." if known else "Whole tiles.")
                sweep = _Sweep({**ranges, **box}, schedule.tile, schedule.unroll, {})
                self._sweep(sweep, self._outer, [Point()], self._facts.assuming(*known))
            if not covered:
                if not empty:
                    builder.note("What the interior leaves." if known else "What the tiles leave.")
                sweep = _Sweep(ranges, {}, schedule.edge_unroll, {} if empty else box)
                self._sweep(sweep, self._outer, [Point()], self._facts)

    def _interior(self, window: Mapping[str, Range]) -> tuple[dict[str, Range], list[Poly]]:
        """The box that whole tiles cover, on the axes where it may not be all, and what holds in it."""
        box, known, tile = {}, [], self._work.schedule.tile
        for name in self._outer:
            found = (
                [] if name in self._segmented or self._is_skipped(name) else self._thresholds.get(name, [])
            )
            if not found and name not in tile:
                continue
            known += [threshold.condition for threshold in found]
            start = reduce(greatest, (t.position for t in found if t.rising), window[name].start)
            end = reduce(least, (t.position for t in found if not t.rising), window[name].end)
            start = self._builder.define(f"{name}_inner", start)
            if name in tile and not self._may_overlap(name, Range(start, end)):
                end = start + greatest(end - start, 0) // tile[name] * tile[name]
            box[name] = Range(start, self._builder.define(f"{name}_inner_end", end))
        return box, known

    def _may_overlap(self, name: str, span: Range) -> bool:
        """Whether the last tile of an axis can step back over the one before it."""
        length, step = (span.end - span.start).value, self._work.schedule.tile.get(name, 1)
        shared = self._share is not None and self._share.axis == name
        return length is not None and length >= step and not shared and not self._work.in_place

    def _is_skipped(self, name: str) -> bool:
        """Whether the reductions' loops skip this axis's border by themselves, so that tiles cover it."""
        if name in self._work.schedule.tile or self._work.schedule.one_by_one:
            return False
        guards = [
            guard for load in loads(self._trace.roots) for guard in load.attr.guards if name in guard.symbols
        ]
        reductions = [node for node in self._trace.nodes() if node.op == "reduce"]
        return all(any(r.attr.axis.name in g.symbols and vanishes(r, g) for r in reductions) for g in guards)

    def _sweep(self, sweep: _Sweep, axes: list[str], points: list[Point], facts: Facts) -> None:
        if not axes:
            self._innermost(sweep, points, facts)
            return
        name, step = axes[0], sweep.tile.get(axes[0], 1)
        last_in_hole = name in sweep.hole and not any(inner in sweep.hole for inner in axes[1:])
        span = sweep.ranges[name]
        if last_in_hole and len(sweep.hole) == 1 and sweep.hole[name].start == span.start:
            span, last_in_hole = Range(greatest(sweep.hole[name].end, span.start), span.end), False
        for segment, known in self._segments(name, span, facts):
            for position in self._positions(name, segment, step, single=not sweep.hole):
                if last_in_hole:
                    self._skip_hole(sweep.hole, name, position, points[0])
                moved = [
                    p.moved(name, position + offset) for p, offset in itertools.product(points, range(step))
                ]
                self._sweep(sweep, axes[1:], moved, known)

    def _positions(self, name: str, span: Range, step: int, single: bool) -> Iterator[Poly]:
        builder, (start, end) = self._builder, span
        length = (end - start).value
        shared = self._share if self._share and self._share.axis == name else None
        if length is not None and length <= 0:
            return
        if length == step and single and not shared and not start.symbols:
            yield start
            return
        overlaps = length is not None and length % step != 0
        variable = builder.fresh(f"{name}_tile" if overlaps else name)
        first, stop = shared.of(span, step) if shared else span
        with builder.loop(variable, first, stop - 1 - poly(variable), step):
            yield builder.define(name, least(poly(variable), end - step)) if overlaps else poly(variable)

    def _skip_hole(self, hole: Mapping[str, Range], name: str, position: Poly, point: Point) -> None:
        at = {**point.at, name: position}
        tests = [
            build.test(bound)
            for a, (start, end) in hole.items()
            for bound in (at[a] - start, end - 1 - at[a])
        ]
        inside = reduce(lambda a, b: build.make("and", a, b), tests)
        self._builder.add(Jump(inside, str(position), hole[name].end - 1))

    def _segments(self, name: str, span: Range, facts: Facts) -> Iterator[tuple[Range, Facts]]:
        """The pieces of an axis between its thresholds, each with the outcomes that hold in it."""
        cuts: dict[Poly, list[Threshold]] = {}
        for threshold in self._thresholds[name] if name in self._segmented else ():
            cuts.setdefault(threshold.position, []).append(threshold)
        start = span.start
        for position, found in cuts.items():
            end = self._builder.hoist(f"{name}_cut", least(greatest(position, start), span.end))
            yield Range(start, end), facts.assuming(*(threshold.outcome(False) for threshold in found))
            start, facts = end, facts.assuming(*(threshold.outcome(True) for threshold in found))
        yield Range(start, span.end), facts

    def _innermost(self, sweep: _Sweep, points: list[Point], facts: Facts) -> None:
        work, vector = self._work, self._vector
        if vector is None:
            self._tile(facts).compute(points)
            return
        for segment, known in self._segments(vector, sweep.ranges[vector], facts):
            if (length := (segment.end - segment.start).value) is not None and length <= 0:
                continue
            tile = self._tile(known)
            schedule = replace(work.schedule, unroll=sweep.unroll)
            if vector in self._segmented and self._is_undecided(tile.trace, vector):
                schedule = replace(schedule, lanes=1, unroll=1)
            share = self._share if self._share and self._share.axis == vector else None
            Rows(tile, schedule, points, share).emit(segment)

    @staticmethod
    def _is_undecided(trace: Trace, vector: str) -> bool:
        guards = [guard for load in loads(trace.roots) for guard in load.attr.guards]
        borders = [atom for load in loads(trace.roots) for atom in load.attr.position[0].applications()]
        return any(vector in value.symbols for value in guards + [atom.args[0] for atom in borders])

    def _tile(self, facts: Facts) -> Tile:
        trace = self._work.resolved(self._trace, facts)
        return Tile(self._work, trace, reduction_facts(trace, facts), self._builder)
