"""The statements of one work item, where they differ from those of a CPU."""

from __future__ import annotations

from collections.abc import Iterator

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ZERO, Poly, poly
from acl_gen.dsl.trace import Store

from ..lower.lanes import Point, splat, vector
from ..lower.reduction import Reducer
from ..lower.tile import Tile
from .memory import WriteFrom
from .schedule import GridSchedule

# An entry of a point beside its axes: where along the vector axis its stores begin.
FIRST = "%first"


class _ItemReducer(Reducer):
    def _clamped(self, reduction: Node, points: list[Point]) -> tuple[Node, Poly, Poly]:
        if isinstance(self._schedule, GridSchedule) and not self._schedule.skips_border:
            return reduction.args[0], ZERO, reduction.attr.axis.extent
        return super()._clamped(reduction, points)

    def _steps(self, name: str, start: Poly, end: Poly, group: int) -> Iterator[tuple[Poly, int]]:
        """Counting whole groups shows which addresses are aligned."""
        if group == 1 or (count := (end - start).value) is None:
            yield from super()._steps(name, start, end, group)
            return
        variable = self.builder.fresh(f"{name}_block")
        with self.builder.loop(variable, ZERO, count // group - 1 - poly(variable)):
            yield start + poly(variable) * group, group
        if rest := count % group:
            yield end - rest, rest


class ItemTile(Tile):
    reducer = _ItemReducer

    def _lower(self, node: Node, points: list[Point]) -> list[Node]:
        if node.op == "team":
            with self.builder.at(self.depth_of(node, points)):
                return self._combined(node, points)
        lowered = super()._lower(node, points)
        return [*map(self._decided, lowered)] if node.op in ("load", "test") else lowered

    def _combined(self, team: Node, points: list[Point]) -> list[Node]:
        lanes = [point.lanes if point.vector in team.free else 1 for point in points]
        shares = map(splat, self.values(team.args[0], points), lanes)
        totals = [Node("team", team.dtype, (share,), team.attr, share.lanes) for share in shares]
        return self._reducer.read(
            self._reducer.declare(team.attr, totals, self.trace.names.get(team, "total"))
        )

    def _write(self, pending: dict[Store, tuple[Node, Node]], point: Point) -> None:
        skipped = (
            point.at[FIRST] - point.at[str(point.vector)] if FIRST in point.at and point.vector else ZERO
        )
        if skipped.value is not None and skipped.value <= 0:
            super()._write(pending, point)
            return
        store = next(iter(pending))
        value, condition = pending.pop(store)
        address, slope = self.leaves.progression(store.position[0], point)
        if slope == 1 and condition.lanes == 1 and skipped.symbols:
            self._write_if(
                condition, WriteFrom(store.buffer, address, (splat(value, point.lanes),), None, skipped)
            )
            return
        is_new = vector([build.test(lane - skipped) for lane in range(point.lanes)])
        both = tuple(splat(each, point.lanes) for each in (condition, is_new))
        wanted = is_new if condition is build.TRUE else Node("and", is_new.dtype, both, None, point.lanes)
        super()._write({store: (value, wanted)}, point)

    def _decided(self, leaf: Node) -> Node:
        """Without the tests that hold wherever this point of a tile can be."""
        if leaf.op == "test" and (outcome := self.facts.decide(leaf.attr)) is not None:
            return build.TRUE if outcome else build.FALSE
        if leaf.op != "load" or not leaf.attr.guards:
            return leaf
        facts = self.facts.for_load(leaf.free)
        guards = tuple(guard for guard in leaf.attr.guards if not facts.holds(guard))
        args = leaf.args if guards or len(leaf.args) > 1 else ()
        return Node("load", leaf.dtype, args, leaf.attr._replace(guards=guards), leaf.lanes)
