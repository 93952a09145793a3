"""A scatter of integers whose work group counts in local memory, with atomic updates.

Their order changes no bit of an integer. At the end the group combines its bins with its part of the output.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access
from acl_gen.dsl.poly import ZERO, Poly, poly
from acl_gen.dsl.scatters import accumulation

from ..lower.ir.statements import Allocate, Barrier, Body, For, LaneStore, Nest, Write
from .grid import Grid
from .items import ItemWork


def local_bins_program(work: ItemWork, grid: Grid) -> Body:
    trace, schedule, member = work.trace, grid.schedule, grid.locate_member()
    output, dtype = trace.stores[0].buffer, trace.stores[0].value.dtype
    bins = Allocate("bins'", dtype, schedule.bins, is_local=True)
    wait = Barrier(frozenset([bins.name]))
    address = trace.stores[0].position[0]
    start = sum((poly(axis) * (address.slope(axis) or 0) for axis in grid.first), ZERO)
    updates = []
    for store in trace.stores:
        kind, term = accumulation(store) or ("", store.value)
        place = store.position[0] - start
        updates.append(
            LaneStore(bins.name, place, (term,), store.condition, computed=store.computed, combine=kind)
        )

    def each_bin(store: Callable[[Poly], LaneStore]) -> For:
        name = grid.names.fresh("bin")
        return For(name, member, poly(bins.size), (store(poly(name)),), poly(schedule.members))

    def added(at: Poly) -> LaneStore:
        place = start.substitute(grid.first) + at
        old, own = build.load(Access(output, (place,)), dtype), build.load(Access(bins.name, (at,)), dtype)
        return LaneStore(output, place, (build.make(kind, old, own),))

    # The members share the last axis, in runs.
    (last, (_, length)), *outer = reversed(grid.served.items())
    counters = {axis: grid.names.fresh(axis) for axis in grid.served}
    point = grid.first | {axis: poly(counter) for axis, counter in counters.items()}
    points = tuple(point | {last: point[last] * schedule.run + at} for at in range(schedule.run))
    loop = For(
        counters[last],
        member,
        length // schedule.run,
        (Write(tuple(updates), points=points),),
        poly(schedule.members),
    )
    for axis, span in outer:
        loop = For(counters[axis], *span, (loop,))

    grid.value_names |= trace.names
    cleared = each_bin(lambda at: LaneStore(bins.name, at, (build.identity(kind, dtype),)))
    unordered = replace(schedule, serial=(), scatters=False)
    nest = Nest("bins", "", unordered, grid.facts, {}, (cleared, wait, loop, wait, each_bin(added)))
    return bins, *grid.prologue, nest
