"""The program of one work item: which points are its own, and the paths that compute them."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import s32, s64
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ONE, ZERO, Poly, ceil_div, least, poly
from acl_gen.dsl.trace import Trace

from ..lower.addresses import specialize
from ..lower.lanes import Point
from ..lower.loops import Block, Builder, If, Line
from ..lower.regions import reduction_facts, thresholds
from ..lower.rows import Range
from ..lower.work import Work
from . import teams
from .schedule import GridSchedule
from .tile import FIRST, ItemTile

# With an axis's name, an entry of a point: its stores are made only where that is >= 0.
_WANTED = "%wanted_"
_MAX_SEGMENTS = 6
_MAX_SPREAD = 32


class Grid:
    """Work items are numbered in one dimension, so that no extent has to suit the size of a group."""

    def __init__(
        self, work: Work, schedule: GridSchedule, builder: Builder, window: Mapping[str, Range], index: str
    ) -> None:
        self._work, self._schedule, self._builder, self._window = work, schedule, builder, window
        self._index, self._trace = index, work.trace
        self._vector, self._step = schedule.vector, schedule.lanes * schedule.unroll
        self._whole = teams.served_axes(work.trace)
        self._steps = {name: schedule.tile.get(name, 1) for name in window if name not in self._whole}
        self._counts = {name: ceil_div(self._length(name), step) for name, step in self._steps.items()}
        self._ragged = self._overlaps = False
        if vector := self._vector:
            length = self._length(vector)
            self._ragged = length % self._step != 0 and schedule.leftover != "padded"
            is_wide = schedule.lanes > 1 and (length.value or math.inf) > self._step
            self._overlaps = self._ragged and schedule.leftover == "overlap" and is_wide
            # With `overlap` the last whole step takes the rest too, so that no item reads what another writes.
            fewest = 1 + (length - least(length, self._step)) // self._step
            self._counts[vector] = fewest if self._overlaps else ceil_div(length, self._step)
        self.facts = self._trace.facts()
        self._first: dict[str, Poly] = {}
        self._is_last = ZERO  # along the vector axis

    @property
    def counts(self) -> tuple[Poly, ...]:
        """The factors of the number of work items."""
        return *self._counts.values(), *[poly(self._members)] * bool(self._schedule.teams)

    @property
    def _members(self) -> int:
        return self._schedule.group_size // max(self._schedule.teams, 1)

    def _length(self, name: str) -> Poly:
        return self._window[name].end - self._window[name].start

    def emit(self) -> None:
        builder = self._builder
        if self._schedule.teams:
            self._as_member()
            return
        counts = {
            name: builder.define(f"{name}_steps", count) if count.symbols else count
            for name, count in self._counts.items()
        }
        for name, count in counts.items():
            self.facts = self.facts.bounding(str(count), 1) if count.symbols else self.facts
            self._counts[name] = count
        total = math.prod(counts.values(), start=ONE)
        builder.add(
            Line(
                f"if (({self._index})get_global_id(0) >= {{0}}) return;",
                (Node("index", s64 if self._index == "long" else s32, (), total),),
            )
        )
        self._locate(self._identity("item", "get_global_id(0)", total))
        if self._vector:
            self._vector_paths(self._vector)
        else:
            self._points_one_by_one(self._trace, {})

    def _identity(self, wanted: str, source: str, count: Poly) -> Poly:
        if count == 1:
            return ZERO
        name = self._builder.fresh(wanted)
        self._builder.root.defines.add(name)
        self._builder.add(Line(f"const {self._index} {{0}} = {source};", (Node("scalar", s64, (), name),)))
        self.facts = self.facts.bounding(name, 0, count - 1)
        return poly(name)

    def _named(self, wanted: str, value: Poly, low: Poly | int, high: Poly | int) -> Poly:
        value = self.facts.simplify(value)
        named = self._builder.define(wanted, value, always=bool(value.symbols))
        self.facts = self.facts.bounding(str(named), low, high) if named.symbols else self.facts
        return named

    def _locate(self, number: Poly) -> None:
        """Take the number apart into the first position on each axis, the innermost axis first."""
        digits = [*self._counts.items()][::-1]
        columns = math.gcd(self._schedule.columns, digits[0][1].value or 1) if self._schedule.columns else 1
        if self._vector and 1 < columns < int(digits[0][1]):
            rows = next((n for n in (16, 8, 4, 2) if digits[1:] and digits[1][1] % n == 0), 0)
            if rows:
                (vector, width), (outer, height) = digits[:2]
                digits[:2] = [(vector, poly(columns)), (outer, poly(rows))]
                digits[2:2] = [(vector, width // columns), (outer, height // rows)]
        places, scales, below = dict.fromkeys(self._counts, ZERO), dict.fromkeys(self._counts, ONE), ONE
        for at, (name, count) in enumerate(digits):
            digit = number // below
            places[name] += scales[name] * (digit if at == len(digits) - 1 else digit % count)
            scales[name], below = scales[name] * count, below * count
        for name, place in places.items():
            start, end = self._window[name]
            step = self._step if name == self._vector else self._steps[name]
            self._is_last = (place + 1) // self._counts[name]
            if step == 1:
                self._first[name] = self._named(name, start + place, start, end - 1)
            elif start == 0:
                word = "block" if name == self._vector else "tile"
                self._first[name] = self._named(f"{name}_{word}", place, 0, self._counts[name] - 1) * step
            else:
                self._first[name] = self._named(f"{name}_first", start + place * step, start, end - 1)

    def _tile(self, trace: Trace, *known: Poly) -> ItemTile:
        resolved = self._work.resolved(trace, trace.facts().assuming(*known))
        # In the statements, the names of the axes stand for the item's own positions.
        return ItemTile(self._work, resolved, reduction_facts(resolved, self.facts), self._builder)

    @contextlib.contextmanager
    def _looping(self, ranges: Mapping[str, Range], at: Mapping[str, Poly]) -> Iterator[Point]:
        """The point inside loops over these ranges."""
        with contextlib.ExitStack() as stack:
            positions = dict(at)
            for name, (start, end) in ranges.items():
                variable = self._builder.fresh(name)
                stack.enter_context(self._builder.loop(variable, start, end - 1 - poly(variable)))
                positions[name] = poly(variable)
            yield Point(positions)

    def _points_one_by_one(self, trace: Trace, ends: Mapping[str, Poly]) -> None:
        ends = {
            name: least(self._first[name] + step, self._window[name].end)
            for name, step in self._steps.items()
            if step > 1
        } | dict(ends)
        ranges = {name: Range(self._first[name], end) for name, end in ends.items()}
        with self._looping(ranges | {name: self._window[name] for name in self._whole}, self._first) as point:
            work = replace(self._work, schedule=replace(self._schedule, unroll_budget=9))
            ItemTile(work, trace, reduction_facts(trace, self.facts), self._builder).compute([point])

    def _as_member(self) -> None:
        size, count, builder = self._members, self._schedule.teams, self._builder
        group = self._identity(
            "group", "get_group_id(0)", math.prod(self._counts.values(), start=ONE) // count
        )
        member = self._identity("member" if count == 1 else "item", "get_local_id(0)", poly(size * count))
        self._locate(group * count + member % count)
        if self._vector and (axis := teams.split_axis(self._trace, self._vector)):
            member = self._named("member", member // count, 0, size - 1) if count > 1 else member
            self._trace = teams.Member(self._trace, member, size, in_runs=True).share({axis.name}, None)
            self._vector_paths(self._vector)
            return
        summed = {axis.name for axis in teams.dense_axes(specialize(self._trace, dict(self._work.dense)))}
        stored = next((axis for axis in reversed(self._trace.axes) if axis.name in self._whole), None)
        trace = teams.Member(self._trace, member, size).share(summed, stored)
        work = replace(self._work, schedule=replace(self._schedule, unroll_budget=teams.MAX_HELD))
        tile = ItemTile(work, trace, self.facts, builder)
        for node in trace.nodes():
            if node.op == "team":
                tile.values(node, [Point(self._first)])
        ranges = {name: self._window[name] for name in self._whole}
        steps: list[dict[str, Poly]] = [{}]
        if stored:
            start, end = ranges.pop(stored.name)
            if teams.is_held(end, size):
                steps = [{stored.name: poly(step)} for step in range(int(ceil_div(end, size)))]
            else:
                ranges[stored.name] = Range(ceil_div(start - member, size), ceil_div(end - member, size))
        with self._looping(ranges, self._first) as point:
            tile.compute([Point({**point.at, **step}) for step in steps])

    def _tile_points(self) -> list[Point]:
        """Past the end of an axis a tile repeats points that are computed anyway, and does not store them."""
        choices = []
        for name, step in self._steps.items():
            first, end = self._first[name], self._window[name].end
            length = self._length(name)
            if name == self._vector or length % step == 0:
                choices.append(
                    [(name, first + at, ZERO) for at in range(1 if name == self._vector else step)]
                )
            elif (length.value or 0) >= step and not self._work.in_place:
                back = self._named(f"{name}_first", least(first, end - step), 0, end - step)
                fresh = step - int(length % step)
                choices.append(
                    [(name, back + at, back + at - first if at < fresh else ZERO) for at in range(step)]
                )
            else:
                later = [
                    self._named(f"{name}_{at}", least(first + at, end - 1), first, end - 1)
                    for at in range(1, step)
                ]
                choices.append(
                    [(name, first, ZERO), *((name, p, end - 1 - first - at) for at, p in enumerate(later, 1))]
                )
        return [
            Point(
                {name: at for name, at, _ in chosen} | {_WANTED + name: wanted for name, _, wanted in chosen}
            )
            for chosen in itertools.product(*choices)
        ]

    def _vector_paths(self, vector: str) -> None:
        """Whole steps where the layout allows them, then the leftover policy, then single points."""
        builder, step, lanes = self._builder, self._step, self._schedule.lanes
        first, end = self._first[vector], self._window[vector].end
        used = {symbol for root in self._trace.roots for symbol in root.free}
        used |= {symbol for store in self._trace.stores for symbol in store.position[0].symbols}
        dense = {name: value for name, value in self._work.dense.items() if name in used}
        layout = [side for name, value in dense.items() for side in (poly(name) - value, value - poly(name))]
        trace = _storing_if(specialize(self._trace, dense), *(poly(_WANTED + name) for name in self._steps))
        points = self._tile_points()
        stop = first + step
        if self._overlaps:
            stop = builder.define(f"{vector}_stop", least(stop + self._is_last * step, end))
        elif self._ragged or self._schedule.leftover == "padded":
            stop = least(stop, end)
        segments = self._segments(trace, first, stop if self._overlaps else first + step)
        branches: list[tuple[list[Poly], partial[None]]] = [
            (
                [*layout, *[end - first - step] * self._ragged, *tests],
                partial(
                    self._whole_step, trace, known, points, stop, spreads=len(segments) == 1 and not tests
                ),
            )
            for tests, known in segments
        ]
        plain = len(segments) == 1 and not segments[0][0]
        if plain and self._ragged and self._schedule.leftover != "scalar" and lanes > 1:
            branches.append((layout, partial(self._partial_step, trace, points)))
        branches.append(([], partial(self._points_one_by_one, self._trace, {vector: stop})))
        emitted: list[tuple[Node | None, Block]] = []
        for conditions, body in branches:
            if any(self.facts.holds(-condition - 1) for condition in conditions):
                continue
            tests = [build.test(condition) for condition in conditions if not self.facts.holds(condition)]
            if not (tests or emitted):
                body()
                return
            emitted.append(
                (reduce(partial(build.make, "and"), tests) if tests else None, builder.block(sealed=True))
            )
            with builder.inside(emitted[-1][1]):
                body()
            if not tests:
                break
        builder.add(If(tuple(emitted)))

    def _segments(self, trace: Trace, first: Poly, stop: Poly) -> list[tuple[list[Poly], list[Poly]]]:
        """The stretches of the vector axis worth a path: when [first, stop) is in one, and what holds there."""
        found = thresholds(trace, reduction_facts(trace, trace.facts())).get(str(self._vector), [])
        if self._schedule.flat or len({threshold.position for threshold in found}) >= _MAX_SEGMENTS:
            return [([], [])]
        cuts = [*dict.fromkeys(threshold.position for threshold in found)]
        outcomes = [[t.rising for t in found]]
        if any(threshold.chooses for threshold in found):
            outcomes = [[t.position in cuts[:passed] for t in found] for passed in range(len(cuts) + 1)]
        return [
            (
                [
                    *dict.fromkeys(
                        first - t.position if is_past else t.position - stop for t, is_past in pairs
                    )
                ],
                [threshold.outcome(is_past) for threshold, is_past in pairs],
            )
            for outcome in outcomes
            for pairs in [[*zip(found, outcome, strict=True)]]
        ]

    def _vectors(
        self, points: list[Point], pieces: list[tuple[Poly, int]], count: Poly | None = None
    ) -> list[Point]:
        return [point.spread(str(self._vector), *piece, count) for point in points for piece in pieces]

    def _compute(self, tile: ItemTile, points: list[Point]) -> None:
        with self._looping({name: self._window[name] for name in self._whole}, {}) as inner:
            tile.compute([replace(point, at={**point.at, **inner.at}) for point in points])

    def _whole_step(
        self, trace: Trace, known: list[Poly], points: list[Point], stop: Poly, spreads: bool
    ) -> None:
        vector, lanes, step, builder = str(self._vector), self._schedule.lanes, self._step, self._builder
        first, gap = self._first[vector], lanes
        # Neighbouring items should read neighbouring vectors, so an item's own lie a few items apart.
        spread = math.gcd(self._counts[vector].value or 1, self._schedule.columns or _MAX_SPREAD)
        if spreads and spread > 1 and step > lanes and not self._ragged:
            block, gap = first // step, lanes * spread
            place = block // spread * spread * self._schedule.unroll + block % spread
            last = self._counts[vector] * self._schedule.unroll - 1 - (step - lanes) // lanes * spread
            first = self._named(f"{vector}_vector", place, 0, last) * lanes
        pieces = [(first + at * gap, lanes) for at in range(self._schedule.unroll)]
        self._compute(self._tile(trace, *known), self._vectors(points, pieces))
        if self._overlaps:
            shifted = builder.block(sealed=True)
            with builder.inside(shifted):
                builder.note("The rest: a step shifted back into the row, which stores only what is new.")
                ragged = (self._length(vector) % step).value
                start = self._window[vector].end - step
                new = first + step if ragged is None else start + step - ragged
                pieces = [
                    (start + at, lanes)
                    for at in range(0, step, lanes)
                    if ragged is None or at + lanes > step - ragged
                ]
                self._compute(
                    self._tile(trace, *known),
                    self._vectors([point.moved(FIRST, new) for point in points], pieces),
                )
            builder.add(If(((build.test(stop - first - step - 1), shifted),)))

    def _partial_step(self, trace: Trace, points: list[Point]) -> None:
        vector, lanes, builder = str(self._vector), self._schedule.lanes, self._builder
        first, end = self._first[vector], self._window[vector].end
        if (rest := (self._length(vector) % self._step).value) is not None:
            pieces = []
            while rest:
                size = min(lanes, 1 << rest.bit_length() - 1)
                pieces.append((end - rest, size))
                rest -= size
            self._compute(self._tile(trace), self._vectors(points, pieces))
            return
        variable = builder.fresh(vector)
        with builder.loop(variable, first, end - 1 - poly(variable), lanes):
            count = builder.define("rest", least(end - poly(variable), lanes))
            self._compute(self._tile(trace), self._vectors(points, [(poly(variable), lanes)], count))


def _storing_if(trace: Trace, *conditions: Poly) -> Trace:
    wanted = reduce(partial(build.make, "and"), map(build.test, conditions))
    stores = (store._replace(condition=build.make("and", store.condition, wanted)) for store in trace.stores)
    return replace(trace, stores=tuple(stores))
