"""Blocking for the caches: the vector axis in chunks whose packed constants stay there for all rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from acl_gen.dsl.poly import ONE, ZERO, ceil_div, greatest, least, poly
from acl_gen.dsl.trace import Trace

from .loops import Builder
from .products import product_terms
from .rows import Range
from .work import Work

Window = Mapping[str, Range]


def chunks(work: Work, trace: Trace, window: Window, builder: Builder) -> Iterator[Window]:
    """Yields once: the window of one chunk inside a loop over them, or the whole where that does not pay."""
    schedule, vector, budget = work.schedule, work.schedule.vector, work.machine.cache_bytes
    size = sum((array.size * array.dtype.size for array in work.packed if array.name in work.blocked), ZERO)
    rows = math.prod((end - start for name, (start, end) in window.items() if name != vector), start=ONE)
    is_matrix = any(vector not in arg.free for term in product_terms(trace) for arg in term.args)
    one_pass = rows.value is not None and rows.value <= math.prod(schedule.tile.values())
    if not vector or not is_matrix or size == 0 or one_pass:
        yield window
        return
    extent, (start, end), chunk = dict(trace.axes)[vector], window[vector], builder.fresh(f"{vector}_chunk")
    if size.symbols:
        blocks = math.lcm(schedule.unroll, schedule.edge_unroll)
        step_size = greatest(size // ceil_div(extent, schedule.lanes) * blocks, 1)
        length = greatest(poly(budget) // step_size, 1) * blocks * schedule.lanes
        length = builder.define(f"{vector}_chunk_size", length)
        with builder.loop(chunk, ZERO, end - 1 - start - poly(chunk) * length):
            first = builder.define(f"{vector}_first", start + poly(chunk) * length)
            yield {
                **window,
                vector: Range(first, builder.define(f"{vector}_stop", least(first + length, end))),
            }
        return
    # Equal chunks share one body.
    fewest = math.ceil(int(size) / budget)
    counts = (
        n for n in range(fewest, 4 * fewest) if extent % (n * schedule.lanes) == 0 and not start.symbols
    )
    if (count := next(counts, 1)) == 1:
        yield window
        return
    with builder.loop(chunk, ZERO, count - 1 - poly(chunk)):
        yield {
            **window,
            vector: Range(poly(chunk) * (extent // count), (poly(chunk) + 1) * (extent // count)),
        }
