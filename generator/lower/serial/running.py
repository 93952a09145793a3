"""Computes a reduction from the one at the position before, where the two share all terms but one or two.

    add(select(w - k >= 0, src[k], 0) for k in 0..n)    =>    running_add(src[w])
    add(src[w + k] for k in 0..n)                       =>    running_add(src[w + n - 1] - src[w]) + src[w]

The state starts as the reduction at the start of the window, so the window can still be cut anywhere. A
sliding sum must be of integers, as the errors of floats would pile up.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f32
from acl_gen.dsl.graph import Axis, Node, find
from acl_gen.dsl.poly import ZERO, Poly, greatest, least, poly
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

from ..ir.values import IN_ORDER, all_of, bounded, narrowest
from ..regions import with_guards, without_guard
from ..schedule import costs
from ..target import Target
from .scans import carried_along, is_associative

_Direction = tuple[str, bool]  # an axis, and whether it is walked backwards
_Found = tuple[_Direction, Callable[[str], Node]]  # with what makes the new value, from a name for its state


def run_sums(trace: Trace, target: Target) -> Trace:
    if trace.serial or trace.stores[0].is_scatter:
        return trace
    varying = {name for name, buffer in trace.buffers.items() if not buffer.constant}
    known = {*dict(trace.axes), *trace.sources, *trace.buffers}
    chosen, new = None, dict[Node, Node]()
    for reduction in reversed(find(trace.roots, "reduce")):
        if reduction.free <= known and reduction.free & varying and not _is_inside(reduction, new):
            found = _masked(reduction, trace) or (_sliding(reduction, trace) if target.packs_lanes else None)
            if not found:
                continue
            direction, make = found
            axis, _ = direction
            has_loop = dict(trace.axes)[axis] != 1
            if has_loop and direction == (chosen := chosen or direction):
                new[reduction] = make(f"total'{len(new)}")
    return replace(trace.replaced(new), serial=(chosen[0],)) if chosen else trace


def _is_inside(reduction: Node, others: dict[Node, Node]) -> bool:
    return reduction in find(others, "reduce")


def window_bounds(trace: Trace, axis: str) -> tuple[Poly, Poly]:
    """The start and the end of the part of an axis that a call computes."""
    if not trace.is_windowed:
        return ZERO, dict(trace.axes)[axis]
    return poly(f"{axis}_start'"), poly(f"{axis}_end'")


def _masked(reduction: Node, trace: Trace) -> _Found | None:
    (kind, (name, count)), (body,) = reduction.attr, reduction.args
    mask = _mask_of(body, build.identity(kind, body.dtype)) if kind != IN_ORDER else None
    if mask is None or (count.value is not None and count.value < costs.FEWEST_MASKED_TERMS):
        return None
    wanted, term = mask[0], without_guard(mask[1], mask[0], trace.names)
    axes = [axis for axis in dict(trace.axes) if axis in wanted.symbols]
    sign = wanted.slope(name)
    if len(axes) != 1 or sign not in (1, -1) or wanted.slope(axes[0]) != -sign or axes[0] in term.free:
        return None
    axis, backwards = axes[0], sign == 1
    newest = poly(name) - wanted * sign  # the term that this position adds
    start, end = window_bounds(trace, axis)

    def made(state: str) -> Node:
        is_there = [bound for bound in (newest, count - 1 - newest) if not trace.facts().holds(bound)]
        added = build.substitute(with_guards(term, name, is_there), {name: newest}, trace.names)
        earlier = count - newest.substitute({axis: end}) if backwards else newest.substitute({axis: start})
        in_order = build.substitute(term, {name: count - 1 - poly(name)}) if backwards else term
        order = IN_ORDER if kind == "add" and term.dtype.is_float else kind
        first = build.reduce(order, Axis(name, least(greatest(earlier, 0), count)), in_order)
        carried = carried_along(
            trace, axis, (state,), start + end - 1 - poly(axis) if backwards else poly(axis)
        )
        identity = build.identity(kind, term.dtype)
        if is_associative(kind, term):
            added = build.make("select", all_of(is_there), added, identity)
            return Node("running", term.dtype, (first, added), carried._replace(kind=kind))
        before = carried.state(state, term.dtype)
        is_fused = kind == "add" and added.op == "mul" and added.dtype == f32
        after = build.make("fma", *added.args, before) if is_fused else build.make(kind, before, added)
        step = build.make("select", all_of(is_there), after, before)
        return Node("step", term.dtype, (build.make(kind, first, identity), step), carried)

    return (axis, backwards), made


def _mask_of(body: Node, identity: Node) -> tuple[Poly, Node] | None:
    """What is >= 0 for the terms that count, and the term."""
    if body.op == "select" and body.args[0].op == "test" and identity in body.args[1:]:
        test, chosen, other = body.args
        return (test.attr, chosen) if other is identity else (-test.attr - 1, other)
    if body.op == "mul" and body.dtype.is_integer and identity.value == 0:
        for factor, term in (body.args, body.args[::-1]):
            if (mask := _mask_of(factor, identity)) and mask[1].value == 1:
                return mask[0], term
    return None


def slides_along(value: Node, axis: str, tap: str) -> bool:
    """Whether a value depends on two axes only through their sum."""
    has_both = axis in value.free and tap in value.free
    return has_both and build.substitute(value, {axis: poly(axis) + 1, tap: poly(tap) - 1}) is value


def _sliding(reduction: Node, trace: Trace) -> _Found | None:
    (kind, (name, count)), (term,) = reduction.attr, reduction.args
    if kind != "add" or not term.dtype.is_integer or find([term], "reduce"):
        return None
    mirrored = build.substitute(term, {name: count - 1 - poly(name)})  # as in src[w - k]
    if any(slides_along(mirrored, axis, name) for axis in dict(trace.axes)):
        term = mirrored
    axis = next((axis for axis in dict(trace.axes) if slides_along(term, axis, name)), None)
    is_in_row = axis == trace.axes[-1].name if axis else False
    fewest = costs.FEWEST_SLIDING_TERMS_IN_A_ROW if is_in_row else costs.FEWEST_SLIDING_TERMS
    if axis is None or (count.value is not None and count.value < fewest):
        return None

    def made(state: str) -> Node:
        # Sums wrap alike in any width, so the narrowest that holds the result serves.
        dtype, has_terms = narrowest(reduction), [] if trace.facts().holds(count - 1) else [count - 1]
        narrow = build.cast(term, dtype)
        guarded = build.make(
            "select", all_of(has_terms), with_guards(narrow, name, has_terms), build.const(0, dtype)
        )
        oldest, newest = (build.substitute(guarded, {name: at}, trace.names) for at in (ZERO, count - 1))
        at_start = build.substitute(narrow, {axis: window_bounds(trace, axis)[0]})
        first = build.reduce("add", Axis(name, trace.facts().simplify(greatest(count - 1, 0))), at_start)
        if is_in_row:
            carried = carried_along(trace, axis, (state,), poly(axis))._replace(kind="add")
            rest = Node("running", dtype, (first, build.make("sub", newest, oldest)), carried)
            total = build.make("add", rest, oldest)
        else:
            carried = carried_along(trace, axis, (f"window_{state}", state), poly(axis))
            whole = build.make("add", carried.state(state, dtype), newest)
            total = Node("step", dtype, (first, first, whole, build.make("sub", whole, oldest)), carried)
        return build.cast(bounded(total, span(reduction)), reduction.dtype)

    return (axis, False), made
