"""Walks the vector axis in chunks, so that the packed constants of one stay in the cache for all rows.

for m in 0..64:                      for n_first' in 0..512 step 256:
  for n in 0..512 (vector):    =>      for m in 0..64:
    ...                                  for n in n_first'..n_first' + 256 (vector):
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl.poly import ZERO, least, poly

from ..ir.program import LoopProgram, Namespace
from ..ir.statements import Body, For, Nest, Range, Statement
from .window_loops import loops_over, window_of


def block_for_cache(program: LoopProgram) -> LoopProgram:
    names = Namespace(program)
    return program.replace_nests(lambda nest: _in_chunks(nest, names))


def _in_chunks(nest: Nest, names: Namespace) -> Body:
    vector, chunk = nest.schedule.vector, nest.schedule.chunk
    if vector is None or chunk is None:
        return (nest,)
    window, write = window_of(nest)
    start, end = window[vector]
    before: list[Statement] = []
    inside: list[Statement] = []
    if (window[vector].length % chunk) == 0:
        # Counting the chunks shows that each starts at a whole block.
        name = names.fresh(f"{vector}_chunk")
        window[vector] = Range(start + poly(name) * chunk, start + (poly(name) + 1) * chunk)
        loop = For(name, ZERO, (end - start) // chunk, (), axis=vector)
    else:
        name, size = names.fresh(f"{vector}_first"), names.let(before, f"{vector}_chunk_size", chunk)
        window[vector] = Range(
            poly(name), names.let(inside, f"{vector}_chunk_end", least(poly(name) + size, end))
        )
        loop = For(name, start, end, (), size)
    inside.append(replace(nest, body=loops_over(window, vector, write)))
    return (*before, replace(loop, body=tuple(inside)))
