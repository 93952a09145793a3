"""Loads and stores two to four interleaved fields at once.

    left = src[2 * %each : 4]                       t1 = src[0 : 8]
    right = src[2 * %each + 1 : 4]            =>    left = field(t1, (2, 0))
    dst[2 * %lane : 4] = right                      right = field(t1, (2, 1))
    dst[2 * %lane + 1 : 4] = left                   dst[0 : 4] = interleave(right, left)

A field that is not wanted is read only where it is sure to lie inside the tensor.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from acl_gen.dsl.graph import Node

from ..ir.program import LoopProgram
from ..ir.statements import Body, LaneStore, Nest, Write
from ..structure import FIELD_COUNTS
from .gathers import (
    Stripe,
    replace_gathers,
    replace_stores,
    run_of,
    side_by_side,
    striped_loads,
    striped_stores,
)


def interleave(program: LoopProgram) -> LoopProgram:
    def fills_registers(stripe: Stripe) -> bool:
        size = program.buffers[stripe.buffer].dtype.size
        return stripe.stride.value in FIELD_COUNTS and stripe.lanes * size % program.target.vector_bytes == 0

    def interleaved_loads(body: Body, nest: Nest) -> Body:
        fields: dict[Node, Node] = {}
        for stripe, gathers in striped_loads(body).items():
            if fills_registers(stripe) and not stripe.guards:
                fields |= _fields(
                    stripe, gathers, is_solid=int(stripe.stride) <= nest.solid.get(stripe.buffer, 0)
                )
        return replace_gathers(body, lambda gather, _: fields.get(gather), program.names) if fields else body

    def interleaved_stores(write: Write, nest: Nest) -> Body:
        new: dict[LaneStore, list[LaneStore]] = {}
        for stripe, stores in striped_stores(write.stores).items():
            for first in sorted(stores) if fills_registers(stripe) else ():
                group = [stores.get(first + field) for field in range(int(stripe.stride))]
                if all(store is not None and store not in new for store in group):
                    members = [*filter(None, group)]
                    new |= {store: [] for store in members}
                    values = (store.values[0] for store in members)
                    new[members[0]] = [side_by_side(members[0], stripe.base + first, *values)]
        return (replace(write, stores=replace_stores(write.stores, new)) if new else write,)

    return program.map_blocks(interleaved_loads).map_writes(interleaved_stores)


def _fields(stripe: Stripe, gathers: dict[int, Node], is_solid: bool) -> dict[Node, Node]:
    stride, fields = int(stripe.stride), {}
    for offset, gather in sorted(gathers.items()):
        # The groups that start in step with the first serve the most fields.
        starts = sorted(
            range(offset - stride + 1, offset + 1), key=lambda start: (start - min(gathers)) % stride
        )
        start = next(
            (each for each in starts if _may_read(range(each, each + stride), gathers, is_solid)), None
        )
        if start is not None:
            group = run_of(gather, stripe.base + start, stripe.lanes * stride)
            fields[gather] = Node("field", gather.dtype, (group,), (stride, offset - start), stripe.lanes)
    return fields


def _may_read(offsets: range, wanted: Collection[int], is_solid: bool) -> bool:
    """Between two fields that are read, and less than a step apart, lie only the buffer's own elements."""
    if all(offset in wanted for offset in offsets):
        return True
    return is_solid and offsets[0] in wanted and offsets[-1] in wanted
