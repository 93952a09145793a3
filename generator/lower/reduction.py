"""Reductions as loops, with one accumulator in registers for each point of a tile."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f32
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.poly import ZERO, Poly, greatest, least, poly

from .addresses import loads
from .lanes import Point, lane_of, splat
from .loops import Assign
from .products import DOTS
from .regions import crossing, vanishes, without_guard
from .sums import addends, can_pair, innermost_terms, joins_sums

if TYPE_CHECKING:
    from .tile import Tile

_NAMES = {"add": "sum", "mul": "product", "min": "lowest", "max": "highest"}


@dataclass
class Accumulators:
    """One variable for each point, or with `paired` for each two that a matrix instruction serves."""

    kind: str
    names: list[str]
    like: list[Node]
    paired: bool = False


class Reducer:
    def __init__(self, tile: Tile) -> None:
        self.tile, self.builder = tile, tile.builder
        self._schedule, self._machine = tile.work.schedule, tile.work.machine
        self._axes = {axis.name for axis in tile.trace.axes}

    def handles(self, node: Node) -> bool:
        return node.op == "reduce" or bool(addends(node, self._axes, self.tile.uses)[0])

    def reduce(self, node: Node, points: list[Point]) -> list[Node]:
        kind = node.attr.kind if node.op == "reduce" else "add"
        parts, others = ([node], []) if node.op == "reduce" else addends(node, self._axes, self.tile.uses)
        start = others[0] if others else build.identity(kind, node.dtype)
        for other in others[1:]:
            start = build.make("add", start, other)
        points = [p if p.vector in node.free else Point(p.at) for p in points]
        name = self.tile.trace.names.get(node) or self.tile.trace.names.get(parts[0], _NAMES[kind])
        terms = [term for part in parts for term in innermost_terms(kind, part)]
        paired = [point for point in points if kind == "add" and can_pair(terms, point)]
        if paired:
            # A leftover of one lane is a scalar, which no matrix instruction serves.
            alone = [point for point in points if point not in paired]
            in_pairs = iter(self._reduce_in_pairs(parts, terms[0], start, paired, name))
            singly = iter(self.reduce(node, alone) if alone else ())
            return [next(in_pairs if point in paired else singly) for point in points]
        starts = [
            splat(value, p.lanes) for value, p in zip(self.tile.values(start, points), points, strict=True)
        ]
        # To load each starting value anew leaves the vector pipes free, where to copy it would not.
        starts = [
            Node("reload", value.dtype, (value,), self.builder.pin(), value.lanes)
            if self._is_packed(value) and starts.count(value) > 1
            else value
            for value in starts
        ]
        accumulators = self.declare(kind, starts, name)
        for part in parts:
            self._accumulate(accumulators, part, points, nested=True)
        return self.read(accumulators)

    def _is_packed(self, value: Node) -> bool:
        """Whether a value is whole registers of a packed array, and so aligned."""
        sizes = (lanes * value.dtype.size for lanes in (value.lanes, self._schedule.lanes))
        return (
            self._machine.reloads
            and value.op == "load"
            and value.attr.buffer in self.tile.work.blocked
            and not any(size % self._machine.vector_bytes for size in sizes)
        )

    def declare(self, kind: str, starts: list[Node], name: str) -> Accumulators:
        names = [f"${self.builder.number()}" for _ in starts]
        for variable, start in zip(names, starts, strict=True):
            self.builder.add(Assign(variable, start, declares=name))
        return Accumulators(kind, names, starts)

    def read(self, accumulators: Accumulators) -> list[Node]:
        return [self.builder.read(*pair) for pair in zip(accumulators.names, accumulators.like, strict=True)]

    def _reduce_in_pairs(
        self, parts: list[Node], term: Node, start: Node, points: list[Point], name: str
    ) -> list[Node]:
        columns: dict[object, list[Point]] = {}
        for point in points:
            columns.setdefault(point.key(term.args[1]), []).append(point)
        rows = [point for column in columns.values() for point in column + column[-1:] * (len(column) % 2)]
        zero = build.const(0, start.dtype)
        accumulators = self.declare("add", [splat(zero, 4 * math.ceil(p.lanes / 2)) for p in rows[::2]], name)
        accumulators.paired = True
        for part in parts:
            self._accumulate(accumulators, part, rows, nested=True)
        sums, results = self.read(accumulators), []
        for point, first in zip(points, self.tile.values(start, points), strict=True):
            at = rows.index(point)
            row = Node("row", start.dtype, (sums[at // 2],), at % 2, point.lanes)
            results.append(build.make("add", row, splat(first, point.lanes)))
        return results

    def _accumulate(self, into: Accumulators, term: Node, points: list[Point], nested: bool) -> None:
        """With `nested`, a term that is itself a reduction of this kind adds to the same accumulators."""
        if nested and term.op == "reduce" and term.attr.kind == into.kind:
            self.loop(into, term, points)
        elif nested and joins_sums(into.kind, term):
            for part in term.args:
                self._accumulate(into, part, points, nested)
        else:
            self._step(into, term, points)

    def _step(self, into: Accumulators, term: Node, points: list[Point]) -> None:
        if into.paired:
            xs, ws = (self.tile.values(arg, points) for arg in term.args)
            for at, (name, total) in enumerate(zip(into.names, self.read(into), strict=True)):
                args = (xs[2 * at], xs[2 * at + 1], splat(ws[2 * at], points[2 * at].lanes))
                products = Node("rows", total.dtype, args, term.op, total.lanes)
                self.builder.add(Assign(name, build.make("add", total, products)))
            return
        fused = into.kind == "add" and term.op == "mul" and term.dtype == f32
        columns = [self.tile.values(part, points) for part in (term.args if fused else (term,))]
        for name, total, *values in zip(into.names, self.read(into), *columns, strict=True):
            values = [splat(value, total.lanes) for value in values]
            updated = build.make("fma", *values, total) if fused else build.make(into.kind, total, *values)
            if updated is not total:
                self.builder.add(Assign(name, updated))

    def loop(self, into: Accumulators, reduction: Node, points: list[Point]) -> None:
        name = reduction.attr.axis.name
        body, start, end = self._clamped(reduction, points)
        inner = [n for n in walk([body], lambda n: name in n.free) if n.op == "reduce"]
        uniform = self._schedule.vector not in body.free and all(p.vector is None for p in points)
        if uniform and not inner:
            start = self.along_own_axis(into, name, body, start, end, points)
        factor = None if inner else self._shared_factor(body, name, points)
        group = self._machine.vector_bytes // factor.dtype.size if factor else 1
        if not (start.symbols or end.symbols):
            count = int(end - start)
            cost = count * self._registers(into) * math.prod(n.attr.axis.extent.value or 1000 for n in inner)
            if cost <= self._schedule.unroll_budget or count < 2 * group or count <= 1:
                self._unrolled(into, name, body, factor, start, count, points)
                return
        for position, count in self._steps(name, start, end, group):
            self._unrolled(into, name, body, factor, position, count, points)

    def _steps(self, name: str, start: Poly, end: Poly, group: int) -> Iterator[tuple[Poly, int]]:
        """Open a loop over whole groups, then whatever the rest needs, yielding inside each."""
        rest = ((end - start) % group).value
        if rest is None:
            variable = str(self.builder.define(name, start, mutable=True))
            for step in (group, 1):
                with self.builder.loop(variable, None, end - poly(variable) - step, step):
                    yield poly(variable), step
            return
        variable = self.builder.fresh(name)
        with self.builder.loop(variable, start, end - rest - poly(variable) - 1, group):
            yield poly(variable), group
        if rest:
            yield end - rest, rest

    def _registers(self, accumulators: Accumulators) -> int:
        size = self._machine.vector_bytes
        return sum(math.ceil(like.lanes * like.dtype.size / size) for like in accumulators.like)

    def _unrolled(
        self,
        into: Accumulators,
        name: str,
        body: Node,
        factor: Node | None,
        start: Poly,
        count: int,
        points: list[Point],
    ) -> None:
        step = 0
        while step < count:
            group = self._machine.vector_bytes // factor.dtype.size if factor else 1
            lanes = next(n for n in (group, group // 2, 1) if 0 < n <= count - step)
            if factor and lanes > 1:
                spread = [point.spread(name, start + step, lanes) for point in points]
                for point, value in zip(points, self.tile.values(factor, spread), strict=True):
                    for lane in range(lanes):
                        self.tile.remember(
                            factor, point.moved(name, start + step + lane), lane_of(value, lane)
                        )
            for lane in range(lanes):
                moved = [point.moved(name, start + step + lane) for point in points]
                self._accumulate(into, body, moved, nested=name in body.free)
            step += lanes

    def _shared_factor(self, term: Node, name: str, points: list[Point]) -> Node | None:
        """The factor that all lanes share, if several steps' worth of it can be read as one vector."""
        if term.op not in ("mul", *DOTS) or points[0].vector is None:
            return None
        for factor in term.args:
            if factor.op == "cast" and factor.dtype.is_integer:
                factor = factor.args[0]
            if (
                points[0].vector not in factor.free
                and name in factor.free
                and self.is_contiguous(factor, name)
            ):
                return factor
        return None

    def is_contiguous(self, value: Node, name: str) -> bool:
        buffers = self.tile.trace.buffers
        reads = [load for load in loads([value]) if name in load.free]
        return all(
            load.attr.position[0].slope(name) == load.dtype.size // buffers[load.attr.buffer].dtype.size
            and not any(name in part.symbols for part in load.attr.guards)
            and not any(name in arg.free for arg in load.args)
            and len(load.attr.position) == 1
            for load in reads
        )

    def along_own_axis(
        self, into: Accumulators, name: str, body: Node, start: Poly, end: Poly, points: list[Point]
    ) -> Poly:
        """Reduce as much as possible in vectors along the reduced axis. Returns where the rest starts."""
        sizes = [load.dtype.size for load in loads([body]) if name in load.free]
        if not (self._schedule.vectorizes_reductions and sizes and self.is_contiguous(body, name)):
            return start
        lanes = self._machine.vector_bytes // min(sizes)
        wide = lanes * max(1, 4 * min(sizes) // body.dtype.size)
        # Where all terms lie in a border, the end comes before the start.
        end = start + self.tile.facts.simplify(greatest(end - start, 0))
        count = (end - start).value
        for step in dict.fromkeys((wide, lanes)):
            if count is not None and count < step * (2 if step > lanes else 1):
                continue
            stop = self.builder.define(f"{name}_rest", start + (end - start) // step * step)
            identity = splat(build.identity(into.kind, body.dtype), step)
            partial = self.declare(into.kind, [identity] * len(points), f"partial_{_NAMES[into.kind]}")
            variable = self.builder.fresh(name)
            with self.builder.loop(variable, start, stop - 1 - poly(variable), step):
                self._step(partial, body, [point.spread(name, poly(variable), step) for point in points])
            for target, total, value in zip(into.names, self.read(into), self.read(partial), strict=True):
                across = Node("across", body.dtype, (value,), into.kind)
                self.builder.add(Assign(target, build.make(into.kind, total, across)))
            start, count = stop, (end - stop).value
        return start

    def _clamped(self, reduction: Node, points: list[Point]) -> tuple[Node, Poly, Poly]:
        """Skip the terms that lie in the border and add nothing, where all points agree on which they are."""
        (body,), (name, end), start = reduction.args, reduction.attr.axis, ZERO
        known = {name, *points[0].at, *self.tile.trace.sources} - {points[0].vector}
        tests = [node.attr for node in walk([body]) if node.op == "test"]
        for guard in dict.fromkeys(
            [*(guard for load in loads([body]) for guard in load.attr.guards), *tests]
        ):
            if name not in guard.symbols or not guard.symbols <= known or not vanishes(reduction, guard):
                continue
            placed = {
                guard.substitute({a: at for a, at in point.at.items() if a != name}) for point in points
            }
            if len(placed) == 1 and (change := crossing(placed.pop(), name, self.tile.facts)):
                start, end = (
                    (greatest(start, change[0]), end) if change[1] else (start, least(end, change[0]))
                )
                body = without_guard(body, guard)
        if body is reduction.args[0]:
            return body, start, end
        if not (start.symbols or end.symbols):
            return body, start, greatest(start, end)
        return (
            body,
            self.builder.hoist(f"{name}_first", start),
            self.builder.hoist(f"{name}_stop", end),
        )
