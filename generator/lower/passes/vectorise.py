"""Gives lanes to all that changes along the vector axis.

    vectors w : 4:                          dst[w : 4] = src[w : 4] * splat(gain) + far[8 * (w + %each) : 4]
      dst[w] = src[w] * gain + far[8 * w]   =>

A load or a store whose lanes do not lie side by side keeps the address of each, for the later passes.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl.poly import poly

from ..ir.program import LoopProgram, values_of
from ..ir.statements import Body, LaneStore, Nest, Stretch, Write
from ..ir.values import LANE, splat
from .lanes import Vectoriser, progression


def vectorise(program: LoopProgram) -> LoopProgram:
    def vectorised(write: Write, nest: Nest) -> Body:
        if not write.stretches:
            return (write,)
        axis = str(nest.schedule.vector)
        stores = [store for stretch in write.stretches for store in _stores(program, write, axis, stretch)]
        return (replace(write, stores=tuple(stores), stretches=()),)

    return program.map_writes(vectorised)


def _stores(program: LoopProgram, write: Write, axis: str, stretch: Stretch) -> list[LaneStore]:
    start, lanes, count, skipped = stretch
    roots = values_of([write])
    new = dict(zip(roots, Vectoriser(program, lanes, count).values(roots, axis, start), strict=True))
    stores = []
    for store in write.stores:
        address = store.address.substitute({axis: start + poly(LANE)})
        first, slope = progression(address, lanes)
        if lanes == 1 or slope == 1:
            address = first
        elif slope == 0:  # all lanes store the same, and an address without LANE would lay them side by side
            address = first + poly(LANE) // lanes
        value = splat(new[store.values[0]], lanes)
        stored = None if store.buffer in program.blocked else count
        condition, computed = new[store.condition], tuple(new[index] for index in store.computed)
        stores.append(LaneStore(store.buffer, address, (value,), condition, stored, skipped, computed))
    return stores
