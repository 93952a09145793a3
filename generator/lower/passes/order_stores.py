"""Turns each write into plain statements: first all that it computes, then each store under its condition.

together:                            evaluate what the next 2 stores take
  dst[0] = dst[1]              =>    dst[0] = dst[1]
  dst[1] = dst[0] if wanted          if wanted:
                                       dst[1] = dst[0]
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build

from ..ir.program import LoopProgram, joined
from ..ir.statements import Body, Branch, Evaluate, If, LaneStore, Nest, Write, when


def order_stores(program: LoopProgram) -> LoopProgram:
    return program.map_writes(_ordered)


def _ordered(write: Write, nest: Nest) -> Body:
    stores = tuple(store for store in write.stores if store.condition is not build.FALSE)
    if not stores:
        return ()
    is_single = len(stores) == 1 and stores[0].lanes == 1 and stores[0].condition is build.TRUE
    before = () if is_single else (Evaluate(stores),)
    count = stores[0].count
    if not write.mostly_whole or count is None or any(store.count != count for store in stores):
        return (*before, *_guarded(stores))
    whole = tuple(replace(store, count=None) for store in stores)
    branches = (
        Branch(build.test(count - stores[0].lanes), _guarded(whole)),
        Branch(build.TRUE, _guarded(stores)),
    )
    return (*before, If(branches))


def _guarded(stores: tuple[LaneStore, ...]) -> Body:
    return joined(when(store.condition, replace(store, condition=build.TRUE)) for store in stores)
