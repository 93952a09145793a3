"""Reads lanes that lie close together in any fixed order with whole loads and one shuffle.

    src[n - 1 - %each : 4]       =>    shuffle(src[n - 4 : 4], (3, 2, 1, 0))
    src[%each / 2 : 4]           =>    shuffle(src[0 : 2], (0, 0, 1, 1))
    src[2 * %each : 4]           =>    shuffle(src[0 : 4], src[3 : 4], (0, 2, 5, 7))

No load reaches past the first or the last element that is wanted. A reversed store is turned round too.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from acl_gen.dsl.graph import Node

from ..ir.program import LoopProgram
from ..ir.statements import Body, LaneStore, Nest, Write
from ..ir.values import EACH, LANE, shuffle
from ..schedule import costs
from .gathers import is_plain, is_whole_scatter, replace_gathers, run_of, side_by_side
from .lanes import lane_offsets

_FEWEST_SPREAD_LANES = 3  # fewer are cheaper to load one by one


def permute(program: LoopProgram) -> LoopProgram:
    def permuted_loads(body: Body, nest: Nest) -> Body:
        return replace_gathers(body, lambda gather, _: _permuted(gather, nest, program), program.names)

    def reversed_stores(write: Write, nest: Nest) -> Body:
        return (replace(write, stores=tuple(map(_turned_round, write.stores))),)

    return program.map_blocks(permuted_loads).map_writes(reversed_stores)


def _turned_round(store: LaneStore) -> LaneStore:
    if not is_whole_scatter(store) or store.address.slope(LANE) != -1:
        return store
    last = store.address.substitute({LANE: store.lanes - 1})
    return side_by_side(store, last, shuffle(store.values, reversed(range(store.lanes))))


def _permuted(gather: Node, nest: Nest, program: LoopProgram) -> Node | None:
    buffer, address, *_ = gather.attr
    is_one_element = gather.dtype.size == program.buffers[buffer].dtype.size
    offsets = lane_offsets(address, EACH, gather.lanes) if is_plain(gather) and is_one_element else None
    if offsets is None:
        return None
    first, wanted = address.substitute({EACH: 0}), sorted(set(offsets))
    if not program.target.packs_lanes:
        is_reversed = offsets == [-lane for lane in range(gather.lanes)]
        whole = run_of(gather, first + wanted[0], gather.lanes)
        return shuffle([whole], (offset - wanted[0] for offset in offsets)) if is_reversed else None
    widest_gap = max((b - a for a, b in itertools.pairwise(wanted)), default=1)
    if widest_gap > 1 and (widest_gap > nest.solid.get(buffer, 0) or len(wanted) < _FEWEST_SPREAD_LANES):
        return None
    register = program.target.vector_bytes // gather.dtype.size
    starts, length = _loads_over(wanted, register)
    registers = -(-gather.lanes // register)
    if len(starts) > registers * min(costs.MOST_LOADS_TO_PERMUTE, register - 1):
        return None
    sources = [run_of(gather, first + start, length) for start in starts]
    places = {
        start + at: number * length + at
        for number, start in reversed([*enumerate(starts)])
        for at in range(length)
    }
    return shuffle(sources, (places[offset] for offset in offsets))


def _loads_over(wanted: list[int], register: int) -> tuple[list[int], int]:
    """The starts of the loads that cover the offsets, and their length. The last load steps back."""
    extent = wanted[-1] - wanted[0] + 1
    length = min(register, 1 << extent.bit_length() - 1)
    starts: list[int] = []
    for offset in wanted:
        if not starts or offset >= starts[-1] + length:
            starts.append(min(offset, wanted[-1] + 1 - length))
    return starts, length
