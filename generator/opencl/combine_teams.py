"""Combines the values of a team's members in local memory, and gives each member the result.

    var sum' = team(own)    =>    allocate shares: f32[4], local
                                  var sum' = own
                                  shares[item] = sum'
                                  barrier for shares
                                  sum' = shares[0] + shares[1] + shares[2] + shares[3]
                                  barrier for shares and the operands

In a large team, some members first combine a few values each. The order is fixed, so all get the same bits.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import Poly, poly

from ..lower.addresses import dense_buffer
from ..lower.ir.program import LoopProgram, Namespace, joined, statements
from ..lower.ir.statements import (
    Allocate,
    Assign,
    Barrier,
    Body,
    Declare,
    LaneStore,
    Nest,
    Statement,
    WorkItem,
    when,
)
from ..lower.ir.values import lanewise, variable
from . import costs
from .choices import GridSchedule


def combine_teams(program: LoopProgram) -> LoopProgram:
    combiner = _Combiner(program)
    program = program.map_blocks(lambda body, nest: joined(combiner.lowered(each, nest) for each in body))
    return with_arrays(replace(program, body=(*combiner.arrays.values(), *program.body)))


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
        shares, member = self._array_for(team, schedule.group_size), schedule.member_of(item)

        def combined(items: Iterable[Poly]) -> Assign:
            values = (
                Node("load", team.dtype, (), Access(shares, (at * team.lanes,)), team.lanes) for at in items
            )
            return Assign(statement.name, reduce(partial(lanewise, team.attr), values))

        publish, wait = LaneStore(shares, item * team.lanes, (total,)), Barrier(frozenset([shares]))
        body: list[Statement] = [replace(statement, value=team.args[0]), publish, wait]
        left, gap = schedule.members, schedule.member_gap
        while left > costs.SHARES_READ_AT_ONCE:
            count = min(costs.SHARES_READ_AT_ONCE, 2 * left // costs.SHARES_READ_AT_ONCE)
            left //= count
            own = combined(item + at * left * gap for at in range(count))
            body += [*when(build.test(left - 1 - member), own, publish, sealed=True), wait]
        leader = item - member * gap
        # In place, no member may store before all have read.
        return (*body, combined(leader + at * gap for at in range(left)), replace(wait, orders_operands=True))

    def _item(self) -> Poly:
        places = (each for each in statements(self._program.body) if isinstance(each, WorkItem))
        return poly(next(place.name for place in places if place.query == "local_id"))

    def _array_for(self, value: Node, group_size: int) -> str:
        key = value.dtype, value.lanes
        if key not in self.arrays:
            name = self._names.fresh("shares")
            self.arrays[key] = Allocate(name, value.dtype, group_size * value.lanes, is_local=True)
        return self.arrays[key].name


def with_arrays(program: LoopProgram) -> LoopProgram:
    """With a buffer for each array that it allocates at its start."""
    arrays = [each for each in program.body if isinstance(each, Allocate)]
    buffers = {each.name: dense_buffer(each.name, each.dtype, [poly(each.size)]) for each in arrays}
    aligned = {each.name: costs.VECTOR_BYTES for each in arrays if each.is_local and program.alignment}
    return replace(
        program, buffers={**program.buffers, **buffers}, alignment={**program.alignment, **aligned}
    )
