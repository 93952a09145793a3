"""Writes a step out for each point of its tile. Equal values are one node, so the points share their loads.

at (h = h), (h = h + 1):                       t1 = src[h + 1]
  dst[h] = src[h] + src[h + 1]          =>     dst[h] = src[h] + t1
                                               dst[h + 1] = t1 + src[h + 2]
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Names
from acl_gen.dsl.poly import Poly

from ..ir.program import LoopProgram, stored_with, values_of
from ..ir.statements import Body, Keep, Nest, Write
from ..ir.values import moved


def unroll_tiles(program: LoopProgram) -> LoopProgram:
    def unrolled(write: Write, nest: Nest) -> Body:
        copies = [written_at(write, point, program.names) for point in write.points or ({},)]
        kept = [Keep(program.blocked)] if nest.schedule.reloads_weights and program.blocked else []
        return (*kept, *(copy for copy in copies if copy.stores))

    return program.map_writes(unrolled)


def written_at(write: Write, point: Mapping[str, Poly], names: Names) -> Write:
    changes = {name: position for name, position in point.items() if str(position) != name}
    new = moved(values_of([write]), changes, names)
    stores = [
        replace(stored_with(store, new), address=store.address.substitute(changes)) for store in write.stores
    ]
    return replace(
        write, stores=tuple(each for each in stores if each.condition is not build.FALSE), points=()
    )
