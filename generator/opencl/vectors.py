"""A work item's paths along the vector axis: a whole step, the leftover policies, and single points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ZERO, Poly, least, poly

from ..lower.addresses import loads, specialize
from ..lower.lanes import Point
from ..lower.loops import Block, If
from ..lower.regions import reduction_facts, thresholds
from ..lower.rows import Range
from ..lower.work import Work
from .grid import Grid
from .teams import reductions
from .tile import FIRST, ItemTile

# Before an axis's name, an entry of a point: its stores are made only where that is >= 0.
_WANTED = "%wanted_"
_MAX_SEGMENTS = 6
_MAX_SPREAD = 32

_Path = tuple[list[Poly], Callable[[], None]]  # what must be >= 0, and what emits the statements
_Piece = tuple[Poly, int]  # a vector's first position and its lanes


def one_by_one(work: Work, grid: Grid, ends: Mapping[str, Poly]) -> None:
    """The item's points in scalar loops, for any strides. `ends` are those that are not a step on."""
    ranges = {
        name: Range(grid.first[name], ends.get(name) or least(grid.first[name] + step, grid.window[name].end))
        for name, step in grid.steps.items()
        if step > 1
    }
    with grid.looping(ranges | grid.served, grid.first) as point:
        work = replace(work, schedule=replace(grid.schedule, unroll_budget=9))
        ItemTile(work, work.trace, reduction_facts(work.trace, grid.facts), grid.builder).compute([point])


def _all(conditions: Sequence[Poly]) -> Node:
    return reduce(partial(build.make, "and"), map(build.test, conditions), build.TRUE)


class VectorPaths:
    def __init__(self, work: Work, grid: Grid, axis: str) -> None:
        self._work, self._grid, self._builder, self._axis = work, grid, grid.builder, axis
        self._lanes, self._step = grid.schedule.lanes, grid.steps[axis]
        self._first, self._end = grid.first[axis], grid.window[axis].end
        self._rest = (grid.length(axis) % self._step).value
        used = {symbol for root in work.trace.roots for symbol in root.free}
        used |= {symbol for store in work.trace.stores for symbol in store.position[0].symbols}
        dense = {name: value for name, value in work.dense.items() if name in used}
        self._layout = [sign * (poly(name) - value) for name, value in dense.items() for sign in (1, -1)]
        trace, wanted = specialize(work.trace, dense), _all([poly(_WANTED + name) for name in grid.steps])
        stores = (s._replace(condition=build.make("and", s.condition, wanted)) for s in trace.stores)
        self._trace = replace(trace, stores=tuple(stores))
        self._points = [
            Point({name: at for choice in chosen for name, at in choice.items()})
            for chosen in itertools.product(*map(self._positions, grid.steps))
        ]

    def _positions(self, name: str) -> list[dict[str, Poly]]:
        """Past the end of an axis a tile repeats points that are computed anyway, and does not store them."""
        grid, step = self._grid, 1 if name == self._axis else self._grid.steps[name]
        first, end, length = grid.first[name], grid.window[name].end, grid.length(name)
        if length % step == 0:
            pairs = [(first + at, ZERO) for at in range(step)]
        elif (length.value or 0) >= step and not self._work.in_place:
            back = grid.named(f"{name}_first.", least(first, end - step), 0, end - step)
            repeated = step - int(length % step)
            pairs = [(back + at, back + at - first if at < repeated else ZERO) for at in range(step)]
        else:
            pairs = [(first, ZERO)] + [
                (
                    grid.named(f"{name}_{at}.", least(first + at, end - 1), first, end - 1),
                    end - 1 - first - at,
                )
                for at in range(1, step)
            ]
        return [{name: position, _WANTED + name: wanted} for position, wanted in pairs]

    def emit(self) -> None:
        grid, whole = self._grid, self._first + self._step
        stop = least(whole, self._end)
        if grid.overlaps:
            stop = self._builder.define(
                f"{self._axis}_stop.", least(whole + grid.is_last * self._step, self._end)
            )
        segments = self._segments(stop if grid.overlaps else whole)
        is_plain = segments == [([], [])]
        fits = [*self._layout, *[self._end - whole] * grid.ragged]
        paths: list[_Path] = [
            ([*fits, *tests], partial(self._whole_step, known, stop, is_plain)) for tests, known in segments
        ]
        if is_plain and grid.ragged and grid.schedule.leftover != "scalar" and self._lanes > 1:
            paths.append((self._layout, self._partial_step))
        self._choose([*paths, ([], partial(one_by_one, self._work, grid, {self._axis: stop}))])

    def _choose(self, paths: list[_Path]) -> None:
        """Emit the first path whose conditions hold."""
        facts, branches = self._grid.facts, list[tuple[Node | None, Block]]()
        for conditions, emit in paths:
            if any(facts.holds(-condition - 1) for condition in conditions):
                continue
            undecided = [condition for condition in conditions if not facts.holds(condition)]
            if not (undecided or branches):
                emit()
                return
            branches.append((_all(undecided) if undecided else None, self._builder.block(sealed=True)))
            with self._builder.inside(branches[-1][1]):
                emit()
            if not undecided:
                break
        self._builder.add(If(tuple(branches)))

    def _segments(self, stop: Poly) -> list[tuple[list[Poly], list[Poly]]]:
        """The stretches of the axis worth a path: when the item lies in one, and what holds there."""
        found = thresholds(self._trace, reduction_facts(self._trace, self._trace.facts())).get(self._axis, [])
        cuts = [*dict.fromkeys(threshold.position for threshold in found)]
        if self._grid.schedule.flat or len(cuts) >= _MAX_SEGMENTS or self._tests_each_lane():
            return [([], [])]
        outcomes = [[threshold.rising for threshold in found]]
        if any(threshold.chooses for threshold in found):
            outcomes = [[t.position in cuts[:passed] for t in found] for passed in range(len(cuts) + 1)]
        segments = []
        for outcome in outcomes:
            pairs = [*zip(found, outcome, strict=True)]
            tests = (self._first - t.position if is_past else t.position - stop for t, is_past in pairs)
            segments.append(([*dict.fromkeys(tests)], [t.outcome(is_past) for t, is_past in pairs]))
        return segments

    def _tests_each_lane(self) -> bool:
        """Items on different paths take turns, which costs more than a few tests after a reduction do."""
        reads = loads(found := reductions(self._trace))
        borders = [atom.args[0] for read in reads for atom in read.attr.position[0].applications()]
        borders += [guard for read in reads for guard in read.attr.guards]
        has_border = any(self._axis in value.symbols for value in borders)
        return bool(self._grid.schedule.teams or (found and not has_border))

    def _compute(
        self,
        pieces: list[_Piece],
        known: Sequence[Poly] = (),
        count: Poly | None = None,
        new: Poly | None = None,
    ) -> None:
        """Only `count` lanes of each piece are wanted, and only the positions from `new` on are stored."""
        grid, trace = self._grid, self._work.resolved(self._trace, self._trace.facts().assuming(*known))
        tile = ItemTile(self._work, trace, reduction_facts(trace, grid.facts), self._builder)
        with grid.looping(grid.served, {} if new is None else {FIRST: new}) as shared:
            points = [Point({**point.at, **shared.at}) for point in self._points]
            tile.compute([point.spread(self._axis, *piece, count) for point in points for piece in pieces])

    def _whole_step(self, known: list[Poly], stop: Poly, may_spread: bool) -> None:
        grid, lanes, unroll = self._grid, self._lanes, self._grid.schedule.unroll
        first, gap, count = self._first, lanes, grid.counts[self._axis]
        # Neighbouring items should read neighbouring vectors, so an item's own lie a few items apart.
        spread = math.gcd(count.value or 1, grid.schedule.columns or _MAX_SPREAD)
        if may_spread and spread > 1 and unroll > 1 and not grid.ragged:
            block, gap = first // self._step, lanes * spread
            place, last = block // spread * spread * unroll + block % spread, count * unroll - 1
            first = grid.named(f"{self._axis}_vector.", place, 0, last - (unroll - 1) * spread) * lanes
        self._compute([(first + at * gap, lanes) for at in range(unroll)], known)
        if grid.overlaps:
            shifted = self._builder.block(sealed=True)
            with self._builder.inside(shifted):
                self._shifted_step(known)
            self._builder.add(If(((build.test(stop - first - self._step - 1), shifted),)))

    def _shifted_step(self, known: list[Poly]) -> None:
        self._builder.note("The rest: a step shifted back into the row, which stores only what is new.")
        lanes, step, rest = self._lanes, self._step, self._rest
        offsets = [at for at in range(0, step, lanes) if rest is None or at + lanes > step - rest]
        new = self._first + step if rest is None else self._end - rest
        self._compute([(self._end - step + at, lanes) for at in offsets], known, new=new)

    def _partial_step(self) -> None:
        lanes, end, rest = self._lanes, self._end, self._rest
        if rest is None:
            name = self._builder.fresh(self._axis)
            with self._builder.loop(name, self._first, end - 1 - poly(name), lanes):
                count = self._builder.define("rest.", least(end - poly(name), lanes))
                self._compute([(poly(name), lanes)], count=count)
            return
        pieces = []
        while rest:
            pieces.append((end - rest, min(lanes, 1 << rest.bit_length() - 1)))
            rest -= pieces[-1][1]
        self._compute(pieces)
