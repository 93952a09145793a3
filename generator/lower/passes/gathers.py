"""What the passes for each class of access share: finding and replacing gathers and scattered stores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Access, Names, Node, find, operation_bits
from acl_gen.dsl.poly import Poly

from ..ir.program import values_of, with_values
from ..ir.statements import Body, LaneStore
from ..ir.values import EACH, LANE, rewritten, wide_load, with_args

_GATHER = operation_bits("gather")


class Stripe(NamedTuple):
    """Accesses with equal stripes step alike from lane to lane, and start a number of elements apart."""

    buffer: str
    dtype: DType  # of the values, which may be words of the buffer's elements
    base: Poly
    stride: Poly
    lanes: int
    guards: tuple[Poly, ...] = ()
    fill: tuple[Node, ...] = ()


def is_plain(gather: Node) -> bool:
    """Whether all its lanes are wanted, and agree on their guards and computed indices."""
    _, _, guards, count = gather.attr
    has_own_args = any(arg.lanes > 1 for arg in gather.args)
    return count is None and not has_own_args and not any(EACH in guard.symbols for guard in guards)


def striped_loads(body: Body) -> dict[Stripe, dict[int, Node]]:
    """The plain gathers of a block that step evenly, by their stripe and then their offset."""
    stripes: dict[Stripe, dict[int, Node]] = {}
    for gather in filter(is_plain, find(values_of(body), "gather")):
        buffer, address, guards, _ = gather.attr
        if (stride := address.slope(EACH)) is not None:
            first = address.substitute({EACH: 0})
            stripe = Stripe(
                buffer, gather.dtype, first - first.offset, stride, gather.lanes, guards, gather.args
            )
            stripes.setdefault(stripe, {})[first.offset] = gather
    return stripes


def striped_stores(stores: Iterable[LaneStore]) -> dict[Stripe, dict[int, LaneStore]]:
    stripes: dict[Stripe, dict[int, LaneStore]] = {}
    for store in filter(is_whole_scatter, stores):
        if (stride := store.address.slope(LANE)) is not None:
            first = store.address.substitute({LANE: 0})
            stripe = Stripe(store.buffer, store.values[0].dtype, first - first.offset, stride, store.lanes)
            stripes.setdefault(stripe, {})[first.offset] = store
    return stripes


def is_whole_scatter(store: LaneStore) -> bool:
    is_whole = store.condition is build.TRUE and store.count is None and store.skipped == 0
    return is_whole and LANE in store.address.symbols and not store.computed


def run_of(gather: Node, address: Poly, lanes: int) -> Node:
    """So many elements side by side from `address`, under the guards of a plain gather."""
    access = Access(gather.attr.buffer, (address,), gather.attr.guards)
    return wide_load(access, Node("load", gather.dtype, gather.args, access), lanes)


def replace_gathers(
    body: Body, change: Callable[[Node, tuple[Node, ...]], Node | None], names: Names
) -> Body:
    """With change(gather, its new arguments) in the place of each gather for which that is not None."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        return (change(node, args) if node.op == "gather" else None) or with_args(node, args)

    return with_values(body, rewritten(values_of(body), lambda node: node.inside & _GATHER != 0, rule, names))


def replace_stores(
    stores: Iterable[LaneStore], new: Mapping[LaneStore, list[LaneStore]]
) -> tuple[LaneStore, ...]:
    return tuple(each for store in stores for each in new.get(store, [store]))


def side_by_side(store: LaneStore, address: Poly, *values: Node) -> LaneStore:
    return replace(store, address=address, values=values)
