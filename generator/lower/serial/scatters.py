"""Gives a scatter its loops, and makes one of a reduction that is masked by an equality.

    dst[b] = add(select(src[n] == b, 1, 0) for n in 0..size)    =>    dst[b] = 0
                                                                      then for n: dst[src[n]] += 1

Threads and work items never share an element. Where the order of updates is free, each takes a private copy
of the output and a share of the points, and a last phase combines the copies.
"""

from __future__ import annotations

import math
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f32, s32, s64, u32
from acl_gen.dsl.graph import Access, Axis, Node, find
from acl_gen.dsl.poly import ONE, ZERO, Poly, ceil_div, greatest, least, poly
from acl_gen.dsl.scatters import accumulation, holds_at
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Buffer, Source, Store, Trace

from ..addresses import address_of, dense_buffer, dense_strides_of, made_up
from ..canonical.short_reductions import chain_of
from ..schedule import costs
from ..target import Target


def with_serial_axes(part: Trace) -> Trace:
    """Those of a scatter's loops along which two points may meet at one element."""
    names = {axis.name for axis in part.axes}

    def tells_apart(index: Poly, name: str) -> bool:
        slope = index.slope(name)
        is_alone = not any(other in names or other[0] == "@" for other in index.symbols - {name})
        return slope is not None and bool(slope.value) and is_alone

    serial = (
        name
        for name, _ in part.axes
        if not all(any(tells_apart(index, name) for index in store.position) for store in part.stores)
    )
    return replace(part, serial=tuple(serial))


def scatter_masked_sums(part: Trace) -> list[Trace]:
    """The parts that take the place of one: a fill, the scatter, and whatever was done to the sum."""
    (store, *others), reductions = part.stores, find(part.roots, "reduce")
    if others or not reductions or store.is_scatter or part.buffers[store.buffer].role != "output":
        return [part]
    total = reductions[-1]
    if total.dtype != store.value.dtype or (scatter := _as_scatter(total, store, part)) is None:
        return [part]
    rest = part.replaced({total: build.load(Access(store.buffer, store.position), total.dtype)})
    fill = replace(part, stores=(store._replace(value=build.identity(total.attr.kind, total.dtype)),))
    return [fill, scatter] if store.value is total else [fill, scatter, rest]


def _as_scatter(total: Node, store: Store, part: Trace) -> Trace | None:
    kind, (axes, body) = total.attr.kind, chain_of(total)
    mask = _equality(body, build.identity(kind, body.dtype))
    if mask is None or (kind == "mul" and total.dtype.is_float):
        return None
    index, bins, condition, term = mask
    axis, extents = str(bins.attr), dict(part.axes)
    if axis not in extents or any(axis in each.free for each in (index, condition, term)):
        return None
    size = extents[axis].value
    is_few = size is not None and size < costs.FEWEST_SCATTERED_BINS
    may_wrap = bins.dtype.bits < 32 and (size is None or size - 1 > bins.dtype.max)
    if is_few or may_wrap or any(each.name in extents for each in axes):
        return None
    computed = (build.make("cast_sat", index, dtype=s64) if index.dtype.bits == 64 else index,)
    # The window is that of the output, so a call takes the points that fall into its own bins.
    sources, (before, after) = dict(part.sources), (ZERO, ZERO)
    if part.is_windowed:
        sources |= {f"{axis}_{side}'": Source(side, axis) for side in ("before", "after")}
        before, after = poly(f"{axis}_before'"), poly(f"{axis}_after'")
    low, high = span(computed[0])
    for guard in (poly("@1") - before, extents[axis] - after - 1 - poly("@1")):
        condition = build.make("and", condition, holds_at(guard, computed))
    guards = [poly("@1")] if low < 0 else []
    guards += [extents[axis] - 1 - poly("@1")] if size is None or high >= size else []
    position = tuple(at.substitute({axis: poly("@1")}) for at in store.position)
    element = build.load(Access(store.buffer, position, tuple(guards)), total.dtype, None, *computed)
    kept = [each for each in part.axes if each.name != axis]
    # Fields stay innermost, where they can run in vectors.
    place = [*extents].index(axis)
    over = (*kept[:place], *axes, *kept[place:])
    scatter = Store(store.buffer, position, _combined(kind, element, term), condition, computed, over)
    return replace(part, axes=over, stores=(scatter,), sources=sources)


def _combined(kind: str, element: Node, term: Node) -> Node:
    is_fused = kind == "add" and term.op == "mul" and term.dtype == f32
    return build.make("fma", *term.args, element) if is_fused else build.make(kind, element, term)


def _equality(body: Node, identity: Node) -> tuple[Node, Node, Node, Node] | None:
    """Where a term counts only if an integer equals an axis: those two, any other condition, the term."""
    if body.op == "mul" and body.dtype.is_integer and identity.value == 0:
        for factor, term in (body.args, body.args[::-1]):
            if mask := _equality(factor, identity):
                return (*mask[:3], build.make("mul", mask[3], term))
    if body.op != "select" or body.args[2] is not identity:
        return None
    parts = body.args[0].args if body.args[0].op == "and" else (body.args[0], build.TRUE)
    for equality, condition in (parts, parts[::-1]):
        for index, bins in (equality.args, equality.args[::-1]) if equality.op == "eq" else ():
            if bins.op == "index" and bins.dtype.is_integer and index.op != "index":
                return index, bins, condition, body.args[1]
    return None


def with_private_copies(part: Trace, target: Target, name: str) -> tuple[list[Trace], Buffer] | None:
    """The phases of a scatter into copies in the scratch buffer `name`, and that buffer, if those pay."""
    sums = [found for found in map(accumulation, part.stores) if found]
    if not part.serial or len(sums) < len(part.stores) or len({kind for kind, _ in sums}) > 1:
        return None
    kind, output, extents = sums[0][0], part.buffers[part.stores[0].buffer], dict(part.axes)
    count = _copies(part, output, target)
    if count == 1:
        return None
    split = max(reversed(part.serial), key=lambda axis: extents[axis].value or math.inf)
    if for_groups := local_bins(part, target):
        split, count = _copies_for_groups(part, for_groups, target)
    copy = made_up("copy", least(count, extents[split]))
    share = Axis(split, ceil_div(extents[split], greatest(copy.extent, 1)))
    scratch = dense_buffer(name, output.dtype.storage, (copy.extent, *output.shape))
    buffers = {**part.buffers, name: scratch}
    own = tuple(made_up(f"{name}_axis{at}", extent) for at, extent in enumerate(output.shape))
    here = tuple(poly(axis.name) for axis in own)
    in_copy = (poly(copy.name), *here)
    identity = build.identity(kind, scratch.dtype)
    fill = replace(
        part, buffers=buffers, axes=(copy, *own), stores=(Store(name, in_copy, identity),), serial=()
    )
    copies = build.reduce(kind, copy, build.load(Access(name, in_copy), scratch.dtype))
    total = build.make(kind, build.load(Access(output.name, here), scratch.dtype), copies)
    combine = replace(fill, axes=own, stores=(Store(output.name, here, total),))
    # Neighbouring work items take neighbouring points. A thread or a work group takes a run of them.
    if target.packs_lanes or for_groups:
        point = poly(copy.name) * share.extent + poly(split)
    else:
        point = poly(split) * copy.extent + poly(copy.name)
    over = (copy, *(share if axis.name == split else axis for axis in part.axes))
    is_even = copy.extent * share.extent == extents[split]
    moved = {split: point if is_even else least(point, extents[split] - 1)}
    is_there = build.TRUE if is_even else build.test(extents[split] - 1 - point)
    stores = (_into_copy(each, name, copy, moved, is_there)._replace(over=over) for each in part.stores)
    scatter = replace(part, buffers=buffers, axes=over, stores=tuple(stores))
    return [fill, scatter, combine], scratch


def local_bins(part: Trace, target: Target) -> int:
    """How many elements of the output a work group of this scatter keeps in local memory, or 0.

    It takes integers of 32 bits, which have atomic updates, and a dense output whose first axes are those of
    the scatter's that are not serial.
    """
    output, kinds = (
        part.buffers[part.stores[0].buffer],
        {(accumulation(each) or [""])[0] for each in part.stores},
    )
    is_atomic = kinds in ({"add"}, {"min"}, {"max"}) and output.dtype.storage in (s32, u32)
    if part.sources or not (target.spreads_over and part.serial and is_atomic):
        return 0
    free = [axis for axis in part.axes if axis.name not in part.serial]
    bins = math.prod(map(int, output.shape)) // max(math.prod(int(axis.extent) for axis in free), 1)
    strides = dense_strides_of([*(axis.extent for axis in free), poly(bins)])
    for store in part.stores:
        address = (
            store.position[0] if len(store.position) == 1 else address_of(store.position, output.strides)
        )
        if store.buffer != output.name or tuple(address.slope(axis.name) for axis in free) != strides[:-1]:
            return 0
    is_dense = output.strides == dense_strides_of(output.shape)
    return (
        bins
        if is_dense and bins * output.dtype.size <= max(target.local_bytes, costs.SMALLEST_LOCAL_BYTES)
        else 0
    )


def _copies_for_groups(part: Trace, bins: int, target: Target) -> tuple[str, Poly]:
    """The axis to share out, and the number of copies. If it can, that divides the axis."""
    extents = {name: int(extent) for name, extent in part.axes}
    points = math.prod(extents[axis] for axis in part.serial)
    groups = costs.WAVES_OF_PARTS * target.spreads_over // costs.ITEMS_OF_A_COUNTING_GROUP
    most = max(
        1,
        min(
            groups * points // max(math.prod(extents.values()), 1),
            points // (bins * costs.POINTS_FOR_EACH_BIN),
        ),
    )
    axis = next(
        (axis for axis in part.serial if extents[axis] >= most), max(part.serial, key=extents.__getitem__)
    )
    return axis, poly(next((n for n in range(most, most // 2, -1) if extents[axis] % n == 0), most))


def _copies(part: Trace, output: Buffer, target: Target) -> Poly:
    """How many copies the points pay for. A kernel for any shape on a CPU has no threads of its own."""
    points = math.prod((extent for _, extent in part.axes), start=ONE)
    size = greatest(math.prod(output.shape, start=ONE), 1)
    if not target.packs_lanes:
        most, side_by_side = (
            costs.MOST_COPIES,
            math.prod((n for a, n in part.axes if a not in part.serial), start=ONE),
        )
        if not part.sources:
            most = max(most, costs.WAVES_OF_COPIES * target.spreads_over // max(int(side_by_side), 1))
        return least(greatest(points // (size * costs.POINTS_FOR_EACH_COPIED_ELEMENT), 1), most)
    if part.sources or len(part.serial) < len(part.axes):
        return ONE
    is_large = int(points) >= max(costs.FEWEST_POINTS_FOR_THREADS, costs.POINTS_FOR_THREAD_COPIES * int(size))
    return poly(costs.COPIES_FOR_THREADS if is_large else 1)


def _into_copy(store: Store, name: str, copy: Axis, moved: dict[str, Poly], is_there: Node) -> Store:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "load" or node.attr.buffer != store.buffer:
            return build.rebuild(node, args)
        access = Access(name, (poly(copy.name), *node.attr.position), node.attr.guards)
        return Node("load", node.dtype, args, access)

    value, condition, *computed = build.substitute_all(build.rewrite(store.roots, rule), moved)
    position = (poly(copy.name), *(at.substitute(moved) for at in store.position))
    return Store(name, position, value, build.make("and", condition, is_there), tuple(computed))
