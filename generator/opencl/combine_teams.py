"""Combines the values of a team's members in local memory, by halves, and gives each member the result.

    var sum' = team(own)    =>    allocate shares: f32[4], local
                                  var sum' = own
                                  shares[item] = sum'
                                  for level in 0..2:
                                    barrier for shares
                                    var gap' = 2 >> level
                                    if item < gap':
                                      sum' = sum' + shares[item + gap']
                                      shares[item] = sum'
                                  barrier for shares
                                  sum' = shares[0]
                                  barrier for shares and the operands

The members of one team lie as many items apart as the group has teams.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, s32
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import ONE, ZERO, Poly, poly
from acl_gen.dsl.trace import Buffer

from ..lower.ir.program import LoopProgram, Namespace, joined, statements
from ..lower.ir.statements import (
    Allocate,
    Assign,
    Barrier,
    Body,
    Declare,
    For,
    LaneStore,
    Nest,
    Statement,
    WorkItem,
    when,
)
from ..lower.ir.values import splat, variable
from .choices import GridSchedule

_COMPUTED = poly("@1")  # in the address of a load, its first computed index


def combine_teams(program: LoopProgram) -> LoopProgram:
    combiner = _Combiner(program)
    program = program.map_blocks(lambda body, nest: joined(combiner.lowered(each, nest) for each in body))
    arrays = combiner.arrays.values()
    buffers = {
        array.name: Buffer(array.name, array.dtype, "scratch", (poly(array.size),), (ONE,))
        for array in arrays
    }
    return replace(program, body=(*arrays, *program.body), buffers={**program.buffers, **buffers})


class _Combiner:
    def __init__(self, program: LoopProgram) -> None:
        self._program, self._names = program, Namespace(program)
        self.arrays: dict[tuple[DType, int], Allocate] = {}  # one serves all values of a type and its lanes

    def lowered(self, statement: Statement, nest: Nest) -> Body:
        if not isinstance(statement, Declare) or statement.value.op != "team":
            return (statement,)
        schedule, team = nest.schedule, statement.value
        assert isinstance(schedule, GridSchedule)
        item, total = self._item(), variable(statement.name, team)
        shares = self._array_for(team, schedule.group_size)
        publish, wait = LaneStore(shares, item * team.lanes, (total,)), Barrier(frozenset([shares]))

        level, gap_name = self._names.fresh("level"), self._names.fresh("gap")
        halved = build.make("shr", build.const(schedule.group_size // 2, s32), build.index(poly(level), s32))
        gap = variable(gap_name, halved)
        other = _share(shares, item + _COMPUTED, team, gap)
        combine = Assign(statement.name, Node(team.attr, team.dtype, (total, other), None, team.lanes))
        halving = when(build.make("lt", build.index(item, s32), gap), combine, publish, sealed=True)
        levels = schedule.members.bit_length() - 1
        return (
            replace(statement, value=team.args[0]),
            publish,
            For(level, ZERO, poly(levels), (wait, Declare(gap_name, halved, "gap"), *halving)),
            wait,
            Assign(statement.name, _share(shares, item % schedule.teams, team)),
            # In place, no member may store before all have read.
            replace(wait, orders_operands=True),
        )

    def _item(self) -> Poly:
        places = (each for each in statements(self._program.body) if isinstance(each, WorkItem))
        return poly(next(place.name for place in places if place.query == "local_id"))

    def _array_for(self, value: Node, group_size: int) -> str:
        key = value.dtype, value.lanes
        if key not in self.arrays:
            name = self._names.fresh("shares")
            self.arrays[key] = Allocate(name, value.dtype, group_size * value.lanes, is_local=True)
        return self.arrays[key].name


def _share(shares: str, item: Poly, like: Node, *computed: Node) -> Node:
    """The value that an item has published."""
    args = (splat(build.const(0, like.dtype), like.lanes), *computed) if computed else ()
    return Node("load", like.dtype, args, Access(shares, (item * like.lanes,)), like.lanes)
