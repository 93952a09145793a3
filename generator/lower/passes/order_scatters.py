"""Makes each update of a scatter read its element after the one before has stored, and only if it is there.

dst[i] = (dst[i] if i < n else 0) + 1 if i < n    =>    read dst anew
                                                        if i < n:
                                                          dst[i] = dst[i] + 1
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node

from ..ir.program import LoopProgram, joined
from ..ir.statements import Body, LaneStore, Nest, Reread, Write, when
from ..ir.values import rewritten, wide_load, with_args


def order_scatters(program: LoopProgram) -> LoopProgram:
    def ordered(write: Write, nest: Nest) -> Body:
        if not nest.schedule.scatters:
            return (write,)
        read_back = frozenset(store.buffer for store in write.stores if store.buffer in store.values[0].free)
        updates = joined(_update(store, write, program) for store in write.stores)
        return (Reread(read_back), *updates) if read_back else updates

    return program.map_writes(ordered)


def _update(store: LaneStore, write: Write, program: LoopProgram) -> Body:
    if store.condition.lanes > 1:
        return (replace(write, stores=(store,)),)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "load" and node.attr.buffer == store.buffer:
            return wide_load(node.attr._replace(guards=()), node, node.lanes)
        return with_args(node, args)

    (value,) = store.values
    new = rewritten([value], lambda node: store.buffer in node.free, rule, program.names)
    inside = replace(store, values=(new.get(value, value),), condition=build.TRUE)
    guard = (Reread(frozenset([store.buffer])),) if new and store.condition is not build.TRUE else ()
    return when(store.condition, *guard, replace(write, stores=(inside,)))
