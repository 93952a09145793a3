"""Passes an item's chunks through local memory, so that neighbouring items store neighbouring chunks.

    dst[8 * item : 4] = a                  chunks[8 * member : 4] = a
    dst[8 * item + 4 : 4] = b        =>    chunks[8 * member + 4 : 4] = b
                                           barrier for chunks
                                           dst[start + 4 * member : 4] = chunks[4 * member : 4]
                                           dst[start + 4 * member + 4 * size : 4] = ...

Records of three fields need that. Stores that each fill half of a line of the cache take twice as long.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import poly

from ..lower.addresses import recombine
from ..lower.ir.program import LoopProgram, Namespace
from ..lower.ir.statements import Allocate, Barrier, LaneStore, Let, Nest, WorkItem, Write
from . import costs
from .choices import GridSchedule
from .combine_teams import with_arrays


def exchange_stores(program: LoopProgram) -> LoopProgram:
    *prologue, nest = program.body or [None]
    items = [each for each in prologue if isinstance(each, WorkItem)]
    if not isinstance(nest, Nest) or not nest.body or [each.query for each in items] != ["global_id"]:
        return program
    schedule, (item,), (*earlier, write) = nest.schedule, items, nest.body
    if not (isinstance(schedule, GridSchedule) and schedule.exchanges and isinstance(write, Write)):
        return program
    stores, size = sorted(write.stores, key=lambda store: store.address.offset), schedule.group_size
    dtype, lanes, length = stores[0].values[0].dtype, stores[0].lanes, sum(store.lanes for store in stores)
    places = {each.name: each.value for each in prologue if isinstance(each, Let)}
    for at, store in enumerate(stores):
        address = recombine(store.address.substitute(places).substitute(places))
        if (
            store != LaneStore(stores[0].buffer, store.address, store.values[:1])
            or address != poly(item.name) * length + at * lanes
        ):
            return program
    if len(stores) < 2 or lanes * dtype.size != costs.VECTOR_BYTES:
        return program

    chunks, member = (
        Allocate("chunks'", dtype, size * length, is_local=True),
        Namespace(program).fresh("member"),
    )
    own = [
        replace(store, buffer=chunks.name, address=poly(member) * length + at * lanes)
        for at, store in enumerate(stores)
    ]
    start, shared = (poly(item.name) - poly(member)) * length, []
    for at in range(len(stores)):
        place = (poly(member) + at * size) * lanes
        shared.append(
            LaneStore(
                stores[0].buffer,
                start + place,
                (Node("load", dtype, (), Access(chunks.name, (place,)), lanes),),
            )
        )
    body = (
        *earlier,
        Write(tuple(own)),
        Barrier(frozenset([chunks.name]), orders_operands=True),
        Write(tuple(shared)),
    )
    # Every item of a group is needed, and none may leave before the barrier.
    opening = (replace(each, count=None) if each is item else each for each in prologue if each)
    return with_arrays(
        replace(program, body=(chunks, *opening, WorkItem(member, "local_id"), replace(nest, body=body)))
    )
