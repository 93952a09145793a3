"""Cuts the window into tiles, and computes for each the values of the stages that it needs, on the stack.

    for each strip of columns:
      for each band of rows:
        move the rows of the stage that the band before has computed to the top
        compute the stage's other rows
        compute the outputs

Each step is a trace of its own, which is planned like any kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import ZERO, Poly, ceil_div, least, poly
from acl_gen.dsl.trace import Source, Store, Trace

from ..addresses import dense_buffer
from ..ir.program import stem_of
from ..ir.statements import Allocate, Body, For, Let, Range, Statement, when
from ..ir.values import all_of
from ..schedule import costs
from .footprints import Footprint, first, last, whole_region
from .keeping import Kept, computing, kept_as, reading_inside
from .tile_sizes import TileSizes, shape_in_tile


class TileStep(NamedTuple):
    """`trace` runs over `window`, after the `lets`, where `runs_if` has no negative entry."""

    name: str
    note: str
    trace: Trace
    window: Mapping[str, Range]
    lets: tuple[Let, ...] = ()
    runs_if: tuple[Poly, ...] = ()
    shape: tuple[int, ...] = ()  # the longest that the ranges of a stage's window are

    @property
    def symbols(self) -> frozenset[str]:
        bounds = [
            *(let.value for let in self.lets),
            *(bound for span in self.window.values() for bound in span),
        ]
        return frozenset(name for bound in bounds for name in bound.symbols)


@dataclass(frozen=True, eq=False)
class Tiles:
    """The last step computes the outputs."""

    whole: Trace
    sizes: TileSizes
    steps: tuple[TileStep, ...]
    scratch: tuple[Allocate, ...]
    reasons: tuple[str, ...]

    def statements(
        self, window: Mapping[str, Range], computed: Callable[[int, Mapping[str, Range]], Body]
    ) -> Body:
        """`computed` gives the nests of the step with that number, over the ranges of its axes."""
        axes = [*self.sizes.sizes]
        inside: list[list[Statement]] = [[] for _ in range(len(axes) + 1)]
        for number, step in enumerate(self.steps):
            depths = [at + 1 for at, axis in enumerate(axes) if step.symbols & {first(axis), last(axis)}]
            nests = computed(number, {**window, **step.window})
            inside[max(depths, default=0)] += [*step.lets, *when(all_of(step.runs_if), *nests, sealed=True)]
        body: Body = tuple(inside.pop())
        for axis in reversed(axes):
            body = (*inside.pop(), *self._loop(axis, window[axis], body))
        return (*self.scratch, *body)

    def _loop(self, axis: str, span: Range, body: Body) -> Body:
        size, position, before = poly(self.sizes.sizes[axis]), poly(first(axis)), list[Statement]()
        unit = costs.STRIP_WIDTHS[0]
        if axis == self.whole.axes[-1].name and size % unit == 0:
            # Strips of equal width leave no narrow one at the end.
            even = ceil_div(ceil_div(span.length, ceil_div(span.length, size)), unit) * unit
            before.append(Let(f"{axis}_strip'", even))
            size = poly(f"{axis}_strip'")
        lets = [Let(last(axis), least(position + size, span.end) - 1)]
        if axis == self.sizes.sliding:
            lets.append(Let(_continues(axis), least(position - span.start, 1)))
        return (*before, For(first(axis), span.start, span.end, (*lets, *body), size))


def _continues(axis: str) -> str:
    """A symbol that is 0 in the first band, and 1 in the others."""
    return f"{axis}_continues'"


def tiles_of(trace: Trace, places: Mapping[Footprint, str], sizes: TileSizes) -> Tiles:
    return _Tiler(trace, places, sizes).tiles()


class _Tiler:
    def __init__(self, trace: Trace, places: Mapping[Footprint, str], sizes: TileSizes) -> None:
        self._places, self._sizes = places, sizes
        groups: dict[object, list[Footprint]] = {}
        for each in sorted(places, key=lambda each: -each.level):
            bounds = tuple((reach.low, reach.high) for reach in each.region or ())
            groups.setdefault((each.level, bounds, places[each]), []).append(each)
        self._groups = [*groups.values()]  # each is computed in one nest
        self._kept: dict[Footprint, Kept] = {}
        for number, group in enumerate(self._groups):
            corner = tuple(
                poly(f"{stem_of(name)}_origin{number or ''}'") for name in group[0].stage.parameters
            )
            for each in group:
                name = f"{each.stage.name}{len(self._kept) or ''}_tile'"
                shape = [*map(poly, shape_in_tile(each, sizes.sizes, sizes.odd_rows))]
                buffer = dense_buffer(name, kept_as(each.body), shape)
                self._kept[each] = Kept(buffer, each.stage.parameters, each.body, corner)
        origins = {
            str(at): Source("parameter", str(at)) for each in self._kept.values() for at in each.corner
        }
        buffers = {**trace.buffers, **{each.buffer.name: each.buffer for each in self._kept.values()}}
        self._whole = trace
        self._trace = replace(
            trace, buffers=buffers, sources={**trace.sources, **origins}, names=dict(trace.names)
        )

    def tiles(self) -> Tiles:
        steps = [step for group in self._groups for step in self._steps(group)]
        outputs = self._trace.with_roots(self._reading(self._trace.roots, None))
        window = {axis: Range(poly(first(axis)), poly(last(axis)) + 1) for axis in self._sizes.sizes}
        steps.append(TileStep("", "", outputs, window))
        buffers = [each.buffer for each in self._kept.values()]
        scratch = (Allocate(each.name, each.dtype, math.prod(map(int, each.shape))) for each in buffers)
        return Tiles(
            self._whole, self._sizes, tuple(steps), tuple(scratch), tuple(map(self._reason, self._groups))
        )

    def _reading(self, roots: Sequence[Node], reader: Footprint | None) -> list[Node]:
        """With loads in the place of stages."""
        used = {node: each for each in self._places for own, node in each.uses if own is reader}

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            return self._kept[used[node]].read(node, args[1:]) if node in used else build.rebuild(node, args)

        return build.rewrite(roots, rule, self._trace.names)

    def _steps(self, group: list[Footprint]) -> list[TileStep]:
        leader, name = group[0], "_".join(dict.fromkeys(each.stage.name for each in group))
        kept = [self._kept[each]._replace(body=self._reading([each.body], each)[0]) for each in group]
        region, corner = whole_region(leader, self._whole), kept[0].corner
        trace = reading_inside(computing(kept, region, self._trace))
        lets = tuple(Let(str(at), reach.low) for at, reach in zip(corner, leader.region or (), strict=True))
        window = {
            axis.name: Range(at - low, reach.high + 1 - low)
            for axis, at, reach, (low, _) in zip(trace.axes, corner, leader.region or (), region, strict=True)
        }
        note = f"Computes the stage {name} for one tile."
        if (sliding := self._sliding_rows(leader)) is None:
            shape = tuple(spread.count(self._sizes.sizes) for spread in leader.spreads or ())
            return [TileStep(name, note, trace, window, lets, shape=shape)]
        dimension, rows, advance = sliding
        axis, has_rows = trace.axes[dimension].name, poly(_continues(str(self._sizes.sliding)))
        start, end = window[axis]
        old, new = Range(start, start + rows), Range(start + rows * has_rows, end)
        moving = replace(trace, stores=tuple(_moved_up(store, dimension, advance) for store in trace.stores))
        return [
            TileStep(
                f"keep_{name}",
                "Keeps the rows that the next band shares.",
                moving,
                window | {axis: old},
                lets,
                (has_rows - 1,),
            ),
            TileStep(name, note, trace, window | {axis: new}),
        ]

    def _sliding_rows(self, footprint: Footprint) -> tuple[int, int, int] | None:
        """The dimension that moves from band to band, how many of its rows stay, and how far they move."""
        axis = self._sizes.sliding
        if axis is None or self._places[footprint] != "rows":
            return None
        ends = {first(axis), last(axis)}
        moving = [
            (at, reach)
            for at, reach in enumerate(footprint.region or ())
            if ends & (reach.low + reach.high).symbols
        ]
        if len(moving) != 1:
            return None
        dimension, (low, high, _) = moving[0]
        slope = low.slope(first(axis))
        if slope is None or (slope.value or 0) < 1:
            return None
        rows = (high.substitute({last(axis): poly(first(axis)) - 1}) - low + 1).value
        advance = int(slope) * self._sizes.sizes[axis]
        return (dimension, rows, advance) if rows is not None and 0 < rows <= advance else None

    def _reason(self, group: list[Footprint]) -> str:
        shape = " by ".join(map(str, self._kept[group[0]].buffer.shape))
        name = " and ".join(dict.fromkeys(each.stage.name for each in group))
        sliding = self._sliding_rows(group[0])
        rows = f", of which {sliding[1]} rows serve the next band too" if sliding else ""
        return f"The stage {name} is kept on the stack, in a tile of {shape}{rows}."


def _moved_up(store: Store, dimension: int, advance: int) -> Store:
    below = tuple(at + (advance if number == dimension else ZERO) for number, at in enumerate(store.position))
    return store._replace(value=build.load(Access(store.buffer, below), store.value.dtype))
