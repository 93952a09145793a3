"""A scan along a row that a whole work group shares, where the grouping of its terms does not matter.

In each turn a member takes a run of terms, and combines them one after another. Through local memory it then
learns the total of the runs before its own, first within its block of members and then across the blocks.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access, Node, find
from acl_gen.dsl.poly import ZERO, Poly, least, poly

from ..lower.ir.statements import (
    Allocate,
    Assign,
    Barrier,
    Body,
    Declare,
    For,
    LaneStore,
    Let,
    Nest,
    Statement,
    Write,
    when,
)
from ..lower.ir.values import moved, variable
from ..lower.passes.unroll_tiles import written_at
from ..lower.passes.window_loops import write_of
from . import costs
from .grid import Grid
from .items import ItemWork


def team_scan_program(work: ItemWork, grid: Grid) -> Body:
    trace, (axis,), schedule = work.trace, work.trace.serial, grid.schedule
    member, turn = grid.locate_member(), grid.names.fresh("turn")
    length, run = int(dict(trace.axes)[axis]), schedule.run
    turns, number = math.ceil(length / (run * schedule.members)), poly(turn) * schedule.members + member
    facts = grid.facts.bounding(turn, 0, turns - 1)
    # Past the end of the row, the last run stands in. It changes no result that is stored.
    own = Let(grid.names.fresh("run"), facts.simplify(least(number, length // run - 1)))
    points = [grid.first | {axis: poly(own.name) * run + at} for at in range(run)]
    insides = [length // run - 1 - number] * run
    if length % run:
        own, insides = replace(own, value=number), [length - 1 - number * run - at for at in range(run)]
        points = [point | {axis: least(point[axis], length - 1)} for point in points]

    scans = [_TeamScan(node, grid, member) for node in find(trace.roots, "running")]
    grid.value_names |= trace.names
    steps = [statement for scan in scans for statement in scan.turn(points)]
    stores = []
    for at, (point, inside) in enumerate(zip(points, insides, strict=True)):
        known = trace.replaced({scan.node: scan.results[at] for scan in scans})
        wanted = build.TRUE if facts.holds(inside) else build.test(inside)
        for store in written_at(write_of(known), point, grid.value_names).stores:
            stores.append(replace(store, condition=build.make("and", store.condition, wanted)))
    loop = For(turn, ZERO, poly(turns), (own, *steps, Write(tuple(stores))))
    nest = Nest(
        "scan", "", replace(schedule, serial=()), grid.facts, {}, (*(scan.start for scan in scans), loop)
    )
    return (*(array for scan in scans for array in scan.arrays), *grid.prologue, nest)


class _TeamScan:
    def __init__(self, node: Node, grid: Grid, member: Poly) -> None:
        self.node, self._grid, self._member = node, grid, member
        self._blocks = math.ceil(grid.schedule.members / costs.MEMBERS_OF_A_BLOCK)
        self._block_size = grid.schedule.members // self._blocks
        self.arrays = [
            Allocate(grid.names.fresh(name), node.dtype, size, is_local=True)
            for name, size in (("of_members", grid.schedule.members), ("of_blocks", self._blocks))
        ]
        self.start = Declare(grid.names.fresh("so_far"), self._at(node.args[0], grid.first), "so_far")
        self.results: list[Node] = []

    def _at(self, value: Node, point: Mapping[str, Poly]) -> Node:
        return moved([value], point, self._grid.value_names).get(value, value)

    def _combined(self, *values: Node) -> Node:
        return reduce(partial(build.make, self.node.attr.kind), values)

    def _first_of(self, array: Allocate, start: Poly, count: Poly, most: int) -> list[Node]:
        """The first `count` of `most` entries, with the identity in the place of the others."""
        nothing = build.identity(self.node.attr.kind, array.dtype)
        entries = (build.load(Access(array.name, (start + at,)), array.dtype) for at in range(most))
        return [
            build.make("select", build.test(count - 1 - at), each, nothing) for at, each in enumerate(entries)
        ]

    def turn(self, points: Sequence[Mapping[str, Poly]]) -> Body:
        """The statements that compute `results`, one for each point."""
        body: list[Statement] = []

        def kept(hint: str, value: Node) -> Node:
            body.append(Declare(name := self._grid.names.fresh(hint), value, hint))
            return variable(name, value)

        own: list[Node] = []
        for point in points:
            own.append(kept("own", self._combined(*own[-1:], self._at(self.node.args[1], point))))
        (members, blocks), size = self.arrays, self._block_size
        block = self._grid.named("block", self._member // size, 0, self._blocks - 1)
        place = self._member - block * size
        # In place, no member may store before all have read.
        body += [
            LaneStore(members.name, self._member, (own[-1],)),
            Barrier(frozenset([members.name]), orders_operands=True),
        ]
        in_block = kept("in_block", self._combined(*self._first_of(members, block * size, place, size)))
        publish = LaneStore(blocks.name, block, (self._combined(in_block, own[-1]),))
        body += [*when(build.test(place - size + 1), publish, sealed=True), Barrier(frozenset([blocks.name]))]

        so_far = variable(self.start.name, self.node)
        before = kept(
            "before", self._combined(so_far, *self._first_of(blocks, ZERO, block, self._blocks), in_block)
        )
        self.results = [self._combined(before, each) for each in own]
        everything = self._first_of(blocks, ZERO, poly(self._blocks), self._blocks)
        return (*body, Assign(self.start.name, self._combined(so_far, *everything)))
