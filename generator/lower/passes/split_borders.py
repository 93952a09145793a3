"""Cuts the window where tests and borders are decided, so that most loops have none.

    for w in 0..n (vector):                     for w in 0..1:
      dst[w] = src[w - 1] if w >= 1 else 0  =>    dst[w] = 0
                                                for w in 1..n (vector):
                                                  dst[w] = src[w - 1]

The vector axis, a serial one, and one with a test of the author's, are cut into segments. Along the others,
one nest takes the interior: the box that whole tiles cover, clear of every border. A second nest takes what
that leaves, one point at a time.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import Poly, greatest, least, poly
from acl_gen.dsl.sizes import is_size_symbol

from ..addresses import loads
from ..ir.program import LoopProgram, Namespace, statements, values_of, with_values
from ..ir.statements import Body, For, Nest, Range, Skip, Statement
from ..ir.values import all_of
from ..regions import MAX_SEGMENTS, Threshold, in_region, thresholds, vanishes
from .tile import may_step_back
from .window_loops import loops_over, window_of

_TAP_GAP = 2  # thresholds this close are the taps of one stencil, and share one cut


def split_borders(program: LoopProgram) -> LoopProgram:
    names = Namespace(program)
    return program.replace_nests(lambda nest: _BorderSplitter(program, nest, names).nests())


@dataclass
class _Sweep:
    """One pass over a box of the window, but for the `hole` that tiles have covered."""

    ranges: Mapping[str, Range]
    hole: Mapping[str, Range]
    lets: list[Statement]
    cuts: dict[Poly, Poly] = field(default_factory=dict)  # the symbols of those that have a `Let`


class _BorderSplitter:
    def __init__(self, program: LoopProgram, nest: Nest, names: Namespace) -> None:
        self._program, self._nest, self._names = program, nest, names
        self._schedule, self._vector = nest.schedule, nest.schedule.vector
        self._window, self._write = window_of(nest)
        self._roots = values_of([self._write])
        is_worth_it = self._vector or nest.schedule.tile
        found = thresholds(self._roots, self._window, program.sources, nest.facts) if is_worth_it else {}
        self._thresholds = found
        self._cuts = {axis: _cuts(each) for axis, each in found.items() if self._is_segmented(axis, each)}

    def _is_segmented(self, axis: str, found: list[Threshold]) -> bool:
        is_serial = axis in self._schedule.serial
        if (axis in self._schedule.tile and not is_serial) or len(_cuts(found)) >= MAX_SEGMENTS:
            return False
        if is_serial and axis != self._vector:
            return True
        return not self._schedule.aligned if axis == self._vector else any(each.chooses for each in found)

    def nests(self) -> Body:
        nest, lets = self._nest, list[Statement]()
        box, known = self._interior(lets)
        is_empty = any(span.length.value is not None and int(span.length) <= 0 for span in box.values())
        rest = replace(nest, schedule=replace(self._schedule, tile={}, unroll=self._schedule.edge_unroll))
        if is_empty:
            return (self._swept(rest, _Sweep(self._window, {}, []), nest.facts),)
        tiles = self._swept(nest, _Sweep({**self._window, **box}, {}, [*lets]), nest.facts.assuming(*known))
        if all(box[axis] == self._window[axis] for axis in box):
            return (tiles,)
        if not known and (lower := self._in_lower_tiles(box)):
            return (_part(tiles, "tiles", "Whole tiles."), *lower)
        rest = self._swept(rest, _Sweep(self._window, box, [*lets]), nest.facts)
        if known:
            return (
                _part(tiles, "interior", "The interior: no index leaves its tensor."),
                _part(rest, "border", "What the interior leaves."),
            )
        return _part(tiles, "tiles", "Whole tiles."), _part(rest, "rest", "What the tiles leave.")

    def _in_lower_tiles(self, box: Mapping[str, Range]) -> Body:
        """What the tiles leave of an axis whose extent is a size, in tiles of half the height, and so on.

        Code for that one size would have chosen a tile that leaves nothing.
        """
        if len(self._schedule.tile) != 1 or box.keys() != self._schedule.tile.keys() or self._thresholds:
            return ()
        ((axis, height),) = self._schedule.tile.items()
        start, end = self._window[axis]
        if height <= 2 or not any(map(is_size_symbol, end.symbols)) or not find(self._roots, "reduce"):
            return ()
        lower = 1 << (height - 1).bit_length() - 1
        unroll = self._schedule.unroll
        # As many more columns keep as many sums in flight, unless one column's weights fill the registers.
        if not self._schedule.terms_one_by_one:
            unroll = min(unroll * (height // lower), max(self._schedule.edge_unroll, unroll))
        window = {**self._window, axis: Range(start + greatest(end - start, 0) // height * height, end)}
        nest = replace(
            self._nest,
            name=f"by_{lower}",
            schedule=replace(self._schedule, tile={axis: lower}, unroll=unroll),
            body=loops_over(window, self._vector, self._write),
        )
        return _BorderSplitter(self._program, nest, self._names).nests()

    def _interior(self, lets: list[Statement]) -> tuple[dict[str, Range], list[Poly]]:
        """The box that whole tiles cover, on the axes where it may not be all, and what holds in it."""
        box, known, tile = {}, [], self._schedule.tile
        for axis, span in self._window.items():
            has_no_border = axis in self._cuts or self._terms_skip_border(axis)
            found = [] if has_no_border else self._thresholds.get(axis, [])
            if axis == self._vector or axis in self._schedule.serial or (not found and axis not in tile):
                continue
            known += [threshold.condition for threshold in found]
            start = reduce(greatest, (each.position for each in found if each.rising), span.start)
            end = reduce(least, (each.position for each in found if not each.rising), span.end)
            start = self._names.let(lets, f"{axis}_inner", start)
            if axis in tile and not may_step_back(self._program, axis, Range(start, end), tile[axis]):
                end = start + greatest(end - start, 0) // tile[axis] * tile[axis]
            box[axis] = Range(start, self._names.let(lets, f"{axis}_inner_end", end))
        return box, known

    def _terms_skip_border(self, axis: str) -> bool:
        """Whether this axis has no guards but those that the loops of reductions skip by themselves."""
        if axis in self._schedule.tile or self._schedule.one_by_one or axis not in self._thresholds:
            return False
        reads = loads(self._roots)
        guards = [guard for read in reads for guard in read.attr.guards if axis in guard.symbols]
        reductions = find(self._roots, "reduce")
        return all(
            any(each.attr.axis.name in guard.symbols and vanishes(each, guard) for each in reductions)
            for guard in guards
        )

    def _swept(self, nest: Nest, sweep: _Sweep, facts: Facts) -> Nest:
        loops = self._loops(sweep, [*sweep.ranges], facts)
        return replace(nest, body=(*sweep.lets, *loops))

    def _loops(self, sweep: _Sweep, axes: list[str], facts: Facts) -> Body:
        if not axes:
            new = in_region(self._roots, facts, self._vector, self._program.target, self._program.names)
            return with_values((self._write,), dict(zip(self._roots, new, strict=True)))
        axis, *inner = axes
        span, skips = self._around_hole(sweep, axis, inner)
        loops = []
        for segment, known in self._segments(sweep, axis, span, facts):
            if segment.length.value is not None and int(segment.length) <= 0:
                continue
            body = self._loops(sweep, inner, known)
            in_vectors = axis == self._vector and not (axis in self._cuts and _has_border(body, axis))
            loop = For(axis, *segment, (*skips, *body), kind="vector" if in_vectors else "serial", axis=axis)
            loops.append(loop)
        return tuple(loops)

    @staticmethod
    def _around_hole(sweep: _Sweep, axis: str, inner: list[str]) -> tuple[Range, Body]:
        """An axis's range, and what jumps over the hole if this is the hole's innermost axis."""
        span, hole = sweep.ranges[axis], sweep.hole
        if axis not in hole or any(other in hole for other in inner):
            return span, ()
        if len(hole) == 1 and hole[axis].start == span.start:
            return Range(greatest(hole[axis].end, span.start), span.end), ()
        bounds = [
            side for name, (start, end) in hole.items() for side in (poly(name) - start, end - 1 - poly(name))
        ]
        return span, (Skip(all_of(bounds), axis, hole[axis].end),)

    def _segments(self, sweep: _Sweep, axis: str, span: Range, facts: Facts) -> Iterator[tuple[Range, Facts]]:
        """The pieces of an axis between its cuts, each with the outcomes that hold in it."""
        start = span.start
        for position, found in self._cuts.get(axis, {}).items():
            end = least(greatest(position, start), span.end)
            if end not in sweep.cuts:
                sweep.cuts[end] = self._names.let(sweep.lets, f"{axis}_cut", end)
            before = [each.outcome(False) for each in found if each.position == position or not each.rising]
            after = [each.outcome(True) for each in found if each.position == position or each.rising]
            yield Range(start, sweep.cuts[end]), facts.assuming(*before)
            start, facts = sweep.cuts[end], facts.assuming(*after)
        yield Range(start, span.end), facts


def _cuts(found: list[Threshold]) -> dict[Poly, list[Threshold]]:
    """Where to cut an axis. The taps on one side of a stencil share the cut that lies innermost."""
    groups: list[list[Threshold]] = []
    for threshold in found:
        if groups and _are_neighbours(groups[-1][-1], threshold):
            groups[-1].append(threshold)
        else:
            groups.append([threshold])
    cuts: dict[Poly, list[Threshold]] = {}
    for group in groups:
        innermost = group[-1] if group[0].rising else group[0]
        cuts.setdefault(innermost.position, []).extend(group)
    return cuts


def _are_neighbours(first: Threshold, second: Threshold) -> bool:
    gap = (second.position - first.position).value
    alike = first.rising == second.rising and not first.chooses and not second.chooses
    return alike and gap is not None and gap <= _TAP_GAP


def _has_border(body: Body, axis: str) -> bool:
    """Whether a load's guard, border mode or clamp still changes along the axis."""
    for read in loads(values_of(statements(body))):
        limits = [
            poly(atom) for atom in read.attr.position[0].applications() if atom.op not in ("div", "mod")
        ]
        if any(axis in value.symbols for value in (*read.attr.guards, *limits)):
            return True
    return False


def _part(nest: Nest, name: str, note: str) -> Nest:
    return replace(nest, name=f"{nest.name}_{name}".lstrip("_"), note=f"{nest.note} {note}".strip())
