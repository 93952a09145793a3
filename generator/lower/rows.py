"""The loops along the vector axis, and the leftover policies."""

from __future__ import annotations

from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.poly import Poly, ceil_div, least, poly

from .addresses import loads
from .lanes import Point
from .loops import If
from .schedule import Schedule
from .tile import Tile


class Range(NamedTuple):
    start: Poly
    end: Poly


class Share(NamedTuple):
    """A caller's share of a bound kernel: the same fraction of every loop over the outermost axis."""

    axis: str
    parts: int
    wanted: Range

    def of(self, span: Range, step: int) -> Range:
        count = ceil_div(span.end - span.start, step)
        return Range(*(span.start + count * bound // self.parts * step for bound in self.wanted))


class Rows:
    """Covers a range of the vector axis at each of some points."""

    def __init__(self, tile: Tile, schedule: Schedule, points: list[Point], share: Share | None) -> None:
        assert schedule.vector
        self._tile, self._builder, self._points, self._share = tile, tile.builder, points, share
        self._axis, self._lanes, self._unroll = schedule.vector, schedule.lanes, schedule.unroll
        self._aligned = tile.work.aligned and self._lanes > 1
        self._policy = "partial" if self._aligned and schedule.leftover == "overlap" else schedule.leftover
        # Counting in blocks lets the addresses of packed constants simplify.
        self._unit = self._lanes if self._aligned else 1
        self._counter = f"{self._axis}_block" if self._aligned else self._axis

    def emit(self, span: Range) -> None:
        length = (span.end - span.start).value
        if length is None:
            self._of_any_length(span)
        else:
            self._of_known_length(span, length)

    def _compute(self, *vectors: tuple[Poly, int], count: Poly | None = None) -> None:
        """Compute at once the vectors that have these starts and lanes."""
        pieces = [
            (start + offset, min(lanes - offset, size))
            for start, lanes in vectors
            for size in [self._lanes if self._aligned else lanes]
            for offset in range(0, lanes, size)
        ]
        self._tile.compute([p.spread(self._axis, *piece, count) for p in self._points for piece in pieces])

    def _of_known_length(self, span: Range, length: int) -> None:
        lanes, step, builder = self._lanes, self._lanes * self._unroll, self._builder
        ragged = length % lanes if self._policy != "padded" else 0
        length += -length % lanes if self._policy == "padded" else 0
        overlaps = self._policy == "overlap" and ragged and length > lanes
        looped = (length - (lanes + ragged if overlaps else 0)) // step * step
        if not self._share and (looped <= step or (not self._aligned and length <= 2 * step)):
            looped, singles = 0, [step] * (looped > 0 and length > step and self._aligned)
        else:
            singles = []
        if looped:
            whole = Range(span.start // self._unit, (span.start + looped) // self._unit)
            first, stop = self._share.of(whole, step // self._unit) if self._share else whole
            counter = builder.fresh(self._counter)
            with builder.loop(counter, first, stop - 1 - poly(counter), step // self._unit):
                self._compute((poly(counter) * self._unit, step))
        for size in singles:
            self._compute((span.start, size))
            looped += size
        if looped == length:
            return
        if not self._share:
            self._rest(span.start + looped, length - looped, ragged)
            return
        with builder.when(build.test(self._share.wanted.end - self._share.parts)):
            counter_value = builder.define(self._counter, (span.start + looped) // self._unit, always=True)
            self._rest(counter_value * self._unit, length - looped, ragged)

    def _rest(self, start: Poly, length: int, ragged: int) -> None:
        whole = [(start, length - ragged)] * (length > ragged)
        if ragged and self._policy == "overlap" and whole:
            # One tile, which reads all before it writes, so that it is safe in place.
            register = self._tile.work.machine.vector_bytes // self._tile.trace.stores[0].value.dtype.size
            last = min(self._lanes, -(-ragged // register) * register)
            self._compute(*whole, (start + length - last, last))
        elif ragged and self._policy == "scalar":
            if whole:
                self._compute(*whole)
            self._one_at_a_time(Range(start + length - ragged, start + length))
        else:
            self._compute((start, length))

    def _one_at_a_time(self, span: Range) -> None:
        name = self._builder.fresh(self._axis)
        with self._builder.loop(name, span.start, span.end - 1 - poly(name)):
            self._compute((poly(name), 1))

    def _only_writes_vary(self) -> bool:
        reads = loads(self._tile.trace.roots)
        return all(read.attr.buffer in self._tile.work.blocked for read in reads if self._axis in read.free)

    def _of_any_length(self, span: Range) -> None:
        lanes, builder, end = self._lanes, self._builder, span.end
        if lanes * self._unroll == 1:
            self._one_at_a_time(span)
            return
        if self._aligned and self._unroll == 1 and self._policy == "partial" and self._only_writes_vary():
            # Packed constants come in whole blocks, so one body serves the last block too.
            block = builder.fresh(self._counter)
            with builder.loop(block, span.start // lanes, end - 1 - poly(block) * lanes):
                rest = builder.define("rest", least(end - poly(block) * lanes, lanes))
                points = [
                    point.spread(self._axis, poly(block) * lanes, lanes, rest) for point in self._points
                ]
                self._tile.compute(points, mostly_whole=True)
            return
        stop = end + lanes - 1 if self._policy == "padded" else end
        if self._policy == "overlap" and self._tile.work.in_place:
            # The last whole vector waits for the shifted one, so that both are read before either is written.
            stop = builder.define(f"{self._axis}_stop", end - least((end - span.start) % lanes, 1) * lanes)
        counter = str(builder.define(self._counter, span.start // self._unit, mutable=True))
        position = poly(counter) * self._unit
        for step in dict.fromkeys((lanes * self._unroll, lanes)):
            with builder.loop(counter, None, stop - position - step, step // self._unit):
                self._compute((position, step))
        if lanes == 1 or self._policy == "padded":
            return
        if self._policy == "scalar":
            self._one_at_a_time(Range(position, end))
            return
        remains = build.test(end - 1 - position)
        branches = []
        if self._policy == "overlap":
            shifted = builder.block(counter)
            with builder.inside(shifted):
                last = builder.define(f"{self._axis}_last", end - lanes, always=True)
                self._compute(*[(position, lanes)] * self._tile.work.in_place, (last, lanes))
            branches.append((build.make("and", remains, build.test(end - span.start - lanes)), shifted))
        partial = builder.block(counter)
        with builder.inside(partial):
            self._compute((position, lanes), count=builder.define("rest", end - position))
        builder.add(If((*branches, (remains, partial))))
