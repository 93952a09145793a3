"""The last resort: reads and writes the lanes that no other pass has taken one at a time, and says so.

dst[0 : 2] = src[stride * %each : 2]    =>    dst[0 : 2] = vector(src[0], src[stride])
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import u32, u64
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import poly

from ..ir.program import LoopProgram, Remark
from ..ir.statements import Body, LaneStore, Nest, Write
from ..ir.values import EACH, LANE, all_of, lane_of, regrouped, shuffle, vector, wide_load
from ..schedule import costs
from ..target import Target
from .gathers import replace_gathers
from .lanes import wanted_lane


def lane_by_lane(program: LoopProgram) -> LoopProgram:
    remarks: dict[Remark, None] = {}

    def single_loads(body: Body, nest: Nest) -> Body:
        def change(gather: Node, args: tuple[Node, ...]) -> Node:
            cause = _cause(gather)
            # The few lanes of a leftover are not worth a word, nor are the last terms of the dot form.
            is_last_terms = nest.schedule.dot_form and cause == "strided"
            if gather.attr.wanted is None and not is_last_terms:
                remarks[Remark(nest.name, "load", gather.attr.buffer, cause)] = None
            scalars = _loads(gather, args, program.target)
            return (
                _in_short_chains(scalars, program.target) if program.target.packs_lanes else vector(scalars)
            )

        return replace_gathers(body, change, program.names)

    def single_stores(write: Write, nest: Nest) -> Body:
        stores: list[LaneStore] = []
        for store in write.stores:
            is_scattered = LANE in store.address.symbols
            if (
                not is_scattered
                and store.condition.lanes == 1
                and (store.skipped == 0 or store.skipped.symbols)
            ):
                stores.append(store)
                continue
            # In the dot form, a store is nothing beside the whole reduction before it.
            if store.count is None and store.skipped == 0 and not nest.schedule.dot_form:
                remarks[
                    Remark(nest.name, "store", store.buffer, "strided" if is_scattered else "conditional")
                ] = None
            stores += _stores(store)
        return (replace(write, stores=tuple(stores)),)

    program = program.map_blocks(single_loads).map_writes(single_stores)
    return replace(program, remarks=(*program.remarks, *remarks))


def _cause(gather: Node) -> str:
    if any(arg.lanes > 1 for arg in gather.args[1:]):
        return "computed"
    if any(EACH in guard.symbols for guard in gather.attr.guards):
        return "border"
    return "irregular" if gather.attr.address.slope(EACH) is None else "strided"


def _loads(gather: Node, args: tuple[Node, ...], target: Target) -> list[Node]:
    buffer, address, guards, count = gather.attr
    one_lane = _scalar if target.packs_lanes else lane_of
    scalars = []
    for lane in range(gather.lanes):
        place = {EACH: wanted_lane(lane, count)}
        access = Access(
            buffer, (address.substitute(place),), tuple(guard.substitute(place) for guard in guards)
        )
        like = Node("load", gather.dtype, tuple(one_lane(arg, lane) for arg in args), access)
        scalars.append(wide_load(access, like, 1))
    return scalars


def _in_short_chains(scalars: list[Node], target: Target) -> Node:
    """Each load into a lane waits for the one before it, so short pieces are loaded apart and then joined."""
    count, register = len(scalars), target.vector_bytes // scalars[0].dtype.size
    if count % register or register <= costs.LONGEST_CHAIN_OF_LOADS:
        return vector(scalars)
    length = costs.LONGEST_CHAIN_OF_LOADS
    pieces = [vector(scalars[at : at + length]) for at in range(0, count, length)]
    while length < register:
        length *= 2
        pieces = [shuffle(pieces[at : at + 2], range(length)) for at in range(0, len(pieces), 2)]
    return shuffle(pieces, range(count))


def _scalar(value: Node, lane: int) -> Node:
    """One lane of an index. To read it from memory is cheaper than to move it out of a register."""
    if value.op == "cast" and value.args[0].dtype.is_integer and value.lanes > 1:
        inner = _scalar(value.args[0], lane)
        if inner.op == "load":
            return build.cast(inner, value.dtype)
    if value.op == "load" and value.lanes > 1 and not value.args and len(value.attr.position) == 1:
        return Node("load", value.dtype, (), Access(value.attr.buffer, (value.attr.position[0] + lane,)))
    if (
        value.lanes > 2
        and value.dtype == u32
        and value.lanes % 2 == 0
        and value.op not in ("splat", "vector")
    ):
        # One move takes two lanes, and the addition to the pointer takes either half at no cost.
        both = lane_of(regrouped(value, u64), lane // 2)
        return build.make("shr", both, build.const(u32.bits, u64)) if lane % 2 else build.cast(both, u32)
    return lane_of(value, lane)


def _stores(store: LaneStore) -> list[LaneStore]:
    address = store.address if LANE in store.address.symbols else store.address + poly(LANE)
    stores = []
    for lane in range(store.lanes):
        bounds = [lane - store.skipped] if store.skipped != 0 else []
        bounds += [store.count - 1 - lane] if store.count is not None and lane else []
        condition = build.make("and", lane_of(store.condition, lane), all_of(bounds))
        if condition is not build.FALSE:
            value = lane_of(store.values[0], lane)
            place = address.substitute({LANE: lane})
            stores.append(LaneStore(store.buffer, place, (value,), condition, computed=store.computed))
    return stores
