"""The program of one work item, which takes the place of a CPU's loops over the window.

Along the vector axis an item has several paths: a whole step, the leftover policies, and single points.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from acl_gen.dsl import build
from acl_gen.dsl.poly import ZERO, Poly, ceil_div, greatest, least, poly
from acl_gen.dsl.trace import Trace

from ..lower.addresses import specialize
from ..lower.ir.program import values_of, with_values
from ..lower.ir.statements import Body, Branch, For, If, Let, Nest, Range, Statement, Stretch, Write, when
from ..lower.ir.values import all_of
from ..lower.layouts import Layout
from ..lower.passes.window_loops import write_of
from ..lower.regions import in_region
from ..lower.target import Target
from . import costs, teams
from .choices import GridSchedule
from .grid import Grid
from .structure import DeviceStructure

# Before an axis's name, a symbol that each point of a tile gives: its stores are made where that is >= 0.
_WANTED = "%wanted_"

_Path = tuple[list[Poly], Callable[[], Body]]  # what must be >= 0, and what makes the statements


@dataclass(frozen=True, eq=False)
class ItemWork:
    """`dense` has the values of the stride symbols that put the last axis side by side."""

    trace: Trace
    target: Target
    dense: Mapping[str, int]
    in_place: bool


def item_program(work: ItemWork, grid: Grid) -> Body:
    vector, trace = grid.schedule.vector, work.trace
    if not grid.schedule.teams:
        grid.locate_item()
    elif not vector:
        shared_row = _shared_row(work, grid, grid.locate_member())
        return (*grid.prologue, shared_row)
    else:
        axis, member = DeviceStructure(trace).split_axis(vector), grid.locate_member()
        shared = teams.TeamMember(trace, member, grid.schedule.members, in_runs=True)
        work = replace(work, trace=shared.share({axis.name} if axis else set(), None))
    paths = _VectorPaths(work, grid, vector).statements() if vector else _one_by_one(work, grid, {})
    return (*grid.prologue, *paths)


def _nest(
    name: str, grid: Grid, schedule: GridSchedule, ranges: Mapping[str, Range], write: Write, note: str = ""
) -> Nest:
    """The write at each of its points, inside loops over the ranges."""
    counters = {axis: grid.names.fresh(axis) for axis in ranges}
    inside = {axis: poly(counter) for axis, counter in counters.items()}
    points, runs = [{**point, **inside} for point in write.points], dict.fromkeys(ranges, 1)
    for axis in schedule.serial[-1:]:
        runs[axis] = schedule.run
        points = [
            {**point, axis: inside[axis] * schedule.run + at}
            for at in range(schedule.run)
            for point in points
        ]
    body: Body = (replace(write, points=tuple(points)),)
    for axis, (start, end) in reversed(list(ranges.items())):
        body = (For(counters[axis], start, end // runs[axis], body, axis=axis),)
    return Nest(name, note, schedule, grid.facts, {}, body)


def _shared_row(work: ItemWork, grid: Grid, member: Poly) -> Nest:
    """Neighbouring members take neighbouring terms, and then neighbouring outputs."""
    size, ranges = grid.schedule.members, dict(grid.served)
    summed = DeviceStructure(specialize(work.trace, work.dense)).dense_axes
    stored = next((axis for axis in reversed(work.trace.axes) if axis.name in grid.served), None)
    shared = teams.TeamMember(work.trace, member, size, run=grid.schedule.run)
    trace = shared.share({axis.name for axis in summed}, stored)
    is_needed = build.test(grid.is_needed)
    trace = replace(
        trace,
        stores=tuple(
            each._replace(condition=build.make("and", each.condition, is_needed)) for each in trace.stores
        ),
    )
    grid.value_names |= trace.names
    points = [grid.first]
    if stored:
        start, end = ranges.pop(stored.name)
        run = teams.run_for(end, grid.schedule.run)
        points = [{**grid.first, teams.within_run(stored.name): poly(at)} for at in range(run)]
        if teams.is_held(end, size):
            steps = range(int(ceil_div(end // run, size)))
            points = [{**point, stored.name: poly(step)} for step in steps for point in points]
        else:
            ranges[stored.name] = Range(ceil_div(start - member, size), ceil_div(end // run - member, size))
    # The end of a held row is a test in its last term. As the bound of a loop, it would forbid unrolling.
    holds_row = any(teams.is_held(axis.extent, size) for axis in summed)
    schedule = replace(grid.schedule, unroll_budget=costs.MOST_HELD, skips_border=not holds_row)
    return _nest("row", grid, schedule, ranges, replace(write_of(trace), points=tuple(points)))


def _one_by_one(work: ItemWork, grid: Grid, ends: Mapping[str, Poly]) -> Body:
    """The item's points in scalar loops, for any strides. `ends` are those that are not a step on."""
    ranges = {
        name: Range(grid.first[name], ends.get(name) or least(grid.first[name] + step, grid.window[name].end))
        for name, step in grid.steps.items()
        if step > 1
    }
    grid.value_names |= work.trace.names
    schedule = replace(grid.schedule, vector=None, unroll_budget=costs.UNROLLED_SCALAR_TERMS)
    write = replace(write_of(work.trace), points=(grid.first,))
    return (_nest("points", grid, schedule, ranges | grid.served, write),)


class _VectorPaths:
    def __init__(self, work: ItemWork, grid: Grid, axis: str) -> None:
        self._work, self._grid, self._axis = work, grid, axis
        self._lanes, self._step = grid.schedule.lanes, grid.steps[axis]
        self._first, self._end = grid.first[axis], grid.window[axis].end
        self._rest = (grid.length(axis) % self._step).value
        used = {symbol for root in work.trace.roots for symbol in root.free}
        used |= {symbol for store in work.trace.stores for symbol in store.position[0].symbols}
        dense = {name: value for name, value in work.dense.items() if name in used}
        self._is_dense = Layout("dense", dense).conditions
        others = [name for name in grid.steps if name != axis]
        trace, wanted = specialize(work.trace, dense), all_of(poly(_WANTED + name) for name in others)
        stores = (
            store._replace(condition=build.make("and", store.condition, wanted)) for store in trace.stores
        )
        self._trace = replace(trace, stores=tuple(stores))
        grid.value_names |= trace.names
        self._points = tuple(
            {name: position for choice in chosen for name, position in choice.items()}
            for chosen in itertools.product(*map(self._positions, others))
        )

    def _positions(self, name: str) -> list[dict[str, Poly]]:
        """Past the end of an axis a tile repeats points that are computed anyway, and does not store them."""
        grid, step = self._grid, self._grid.steps[name]
        first, end, length = grid.first[name], grid.window[name].end, grid.length(name)
        if length % step == 0:
            pairs = [(first + at, ZERO) for at in range(step)]
        elif (length.value or 0) >= step and not self._work.in_place:
            back = grid.named(f"{name}_first", least(first, end - step), 0, end - step)
            repeated = step - int(length % step)
            pairs = [(back + at, back + at - first if at < repeated else ZERO) for at in range(step)]
        else:
            pairs = [(first, ZERO)]
            for at in range(1, step):
                position = grid.named(f"{name}_{at}", least(first + at, end - 1), first, end - 1)
                pairs.append((position, end - 1 - first - at))
        return [{name: position, _WANTED + name: wanted} for position, wanted in pairs]

    def statements(self) -> Body:
        grid, whole = self._grid, self._first + self._step
        stop = least(whole, self._end)
        if grid.overlaps:
            stop = grid.names.let(
                grid.prologue, f"{self._axis}_stop", least(whole + grid.is_last * self._step, self._end)
            )
        segments = self._segments(stop if grid.overlaps else whole)
        is_plain = segments == [([], [])]
        inside = [self._end - whole, self._first] if grid.ragged else []
        paths: list[_Path] = [
            ([*self._is_dense, *inside, *tests], partial(self._whole_step, known, stop, is_plain, inside))
            for tests, known in segments
        ]
        if grid.schedule.skewed:
            return self._first_that_holds([*paths, ([self._end - 1 - self._first], self._short_step)])
        if is_plain and grid.ragged and grid.schedule.leftover != "scalar" and self._lanes > 1:
            paths.append((self._is_dense, self._partial_step))
        return self._first_that_holds(
            [*paths, ([], partial(_one_by_one, self._work, grid, {self._axis: stop}))]
        )

    def _first_that_holds(self, paths: list[_Path]) -> Body:
        facts, branches = self._grid.facts, list[Branch]()
        for conditions, statements in paths:
            if any(facts.holds(-condition - 1) for condition in conditions):
                continue
            undecided = [condition for condition in conditions if not facts.holds(condition)]
            branches.append(Branch(all_of(undecided), statements()))
            if not undecided:
                break
        if branches[0].condition is build.TRUE:
            return branches[0].body
        return (If(tuple(branches), sealed=True),)

    def _segments(self, stop: Poly) -> list[tuple[list[Poly], list[Poly]]]:
        """The stretches of the axis worth a path: when the item lies in one, and what holds there."""
        schedule = self._grid.schedule
        if schedule.flat or schedule.teams or schedule.skewed:
            return [([], [])]
        is_long = (self._grid.factors[-1].value or 0) >= costs.LONG_ROW
        found = DeviceStructure(self._trace).borders_worth_paths(
            self._axis, schedule.tests_lanes and not is_long
        )
        outcomes = [[threshold.rising for threshold in found]]
        if any(threshold.chooses for threshold in found):
            cuts = [*dict.fromkeys(threshold.position for threshold in found)]
            outcomes = [[each.position in cuts[:passed] for each in found] for passed in range(len(cuts) + 1)]
        segments = []
        for outcome in outcomes:
            pairs = [*zip(found, outcome, strict=True)]
            tests = (
                self._first - each.position if is_past else each.position - stop for each, is_past in pairs
            )
            segments.append(([*dict.fromkeys(tests)], [each.outcome(is_past) for each, is_past in pairs]))
        return segments

    def _vectors(
        self, name: str, stretches: Sequence[Stretch], known: Sequence[Poly] = (), note: str = ""
    ) -> Nest:
        grid, write = self._grid, write_of(self._trace)
        roots, facts = values_of([write]), self._trace.facts().assuming(*known)
        resolved = in_region(roots, facts, self._axis, self._work.target, grid.value_names)
        write = replace(write, stretches=tuple(stretches), points=self._points)
        (placed,) = with_values((write,), dict(zip(roots, resolved, strict=True)))
        assert isinstance(placed, Write)
        return _nest(name, grid, grid.schedule, grid.served, placed, note)

    def _whole_step(self, known: list[Poly], stop: Poly, may_spread: bool, inside: list[Poly]) -> Body:
        grid, lanes, unroll = self._grid, self._lanes, self._grid.schedule.unroll
        first, gap, count = self._first, lanes, grid.counts[self._axis]
        # Neighbouring items should read neighbouring vectors, so an item's own lie a few items apart.
        spread = math.gcd(count.value or 1, grid.schedule.columns or costs.MOST_SPREAD)
        if may_spread and spread > 1 and unroll > 1 and not grid.ragged:
            block, gap = first // self._step, lanes * spread
            place, last = block // spread * spread * unroll + block % spread, count * unroll - 1
            first = grid.named(f"{self._axis}_vector", place, 0, last - (unroll - 1) * spread) * lanes
        step = self._vectors("step", [Stretch(first + at * gap, lanes) for at in range(unroll)], known)
        step = replace(step, facts=step.facts.assuming(*inside)) if grid.schedule.tests_lanes else step
        if not grid.overlaps:
            return (step,)
        return (
            step,
            *when(build.test(stop - first - self._step - 1), self._shifted_step(known), sealed=True),
        )

    def _shifted_step(self, known: list[Poly]) -> Nest:
        lanes, step, rest = self._lanes, self._step, self._rest
        starts = [
            self._end - step + at for at in range(0, step, lanes) if rest is None or at + lanes > step - rest
        ]
        new = self._first + step if rest is None else self._end - rest
        stretches = []
        for start in starts:
            done = new - start
            stretches.append(Stretch(start, lanes, skipped=done if done.symbols else greatest(done, 0)))
        note = "The rest: a step shifted back into the row, which stores only what is new."
        return self._vectors("shifted", stretches, known, note)

    def _short_step(self) -> Body:
        """The first or the last of a skewed row."""
        start, count = (
            Let(self._grid.names.fresh(name), value)
            for name, value in (
                (self._axis, greatest(self._first, 0)),
                ("rest", least(self._first + self._lanes, self._end) - greatest(self._first, 0)),
            )
        )
        return (
            start,
            count,
            self._vectors("partial", [Stretch(poly(start.name), self._lanes, poly(count.name))]),
        )

    def _partial_step(self) -> Body:
        lanes, end, rest, names = self._lanes, self._end, self._rest, self._grid.names
        if rest is None:
            name = names.fresh(self._axis)
            count = Let(names.fresh("rest"), least(end - poly(name), lanes))
            nest = self._vectors("partial", [Stretch(poly(name), lanes, poly(count.name))])
            loop: Statement = For(name, self._first, end, (count, *nest.body), poly(lanes), axis=self._axis)
            return (replace(nest, body=(loop,)),)
        stretches = []
        while rest:
            power_of_two = 1 << (rest.bit_length() - 1)
            stretches.append(Stretch(end - rest, min(lanes, power_of_two)))
            rest -= stretches[-1].lanes
        return (self._vectors("partial", stretches),)
