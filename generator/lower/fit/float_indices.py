"""Indices that are used as floats. Lanes of them can be counted up in floats only while those are exact.

f32(w) for w in 0..20000000    =>    f32(s32(w))
"""

from __future__ import annotations

from collections.abc import Mapping

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f32, s32, s64
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Node, find
from acl_gen.dsl.poly import Poly, greatest, least
from acl_gen.dsl.trace import Trace

from ..regions import reduction_facts

_EXACT_IN_F32 = 1 << 24


def _laned_indices(trace: Trace, vector: str | None) -> list[Node]:
    axes = {vector, *(node.attr.axis.name for node in find(trace.roots, "reduce"))}
    return [node for node in find(trace.roots, "index") if node.dtype.is_float and node.free & axes]


def _limits(index: Poly, extents: Mapping[str, Poly]) -> list[Poly] | None:
    """What is >= 0 where an index stays exact. None unless it moves evenly along each axis."""
    axes = sorted(index.symbols & extents.keys())
    low = high = index.substitute(dict.fromkeys(axes, 0))
    for axis in axes:
        slope = index.slope(axis)
        if slope is None or slope.symbols & extents.keys():
            return None
        if slope.value is None:
            travel = slope * (extents[axis] - 1)
            low, high = low + least(travel, 0), high + greatest(travel, 0)
        elif slope.value > 0:
            high += slope * (extents[axis] - 1)
        else:
            low += slope * (extents[axis] - 1)
    return [_EXACT_IN_F32 + low, _EXACT_IN_F32 - high]


def with_exact_indices(trace: Trace, vector: str | None, may_limit: bool) -> tuple[Trace, tuple[Poly, ...]]:
    """The trace with every other float index converted from integers, and what must be >= 0 for that.

    Only with `may_limit` is there any such condition.
    """
    indices = _laned_indices(trace, vector)
    if not indices:
        return trace, ()
    extents = dict([*trace.axes, *(node.attr.axis for node in find(trace.roots, "reduce"))])
    facts, limits, inexact = reduction_facts(trace.roots, trace.facts()), dict[Poly, None](), {}
    for index in indices:
        own = _limits(index.attr, extents) if may_limit and index.dtype == f32 else None
        if own is not None and all(limit.symbols or limit.offset >= 0 for limit in own):
            limits |= dict.fromkeys(limit for limit in own if not facts.holds(limit))
        elif index.dtype != f32 or not _is_below(index.attr, _EXACT_IN_F32, facts):
            whole = s32 if _is_below(index.attr, s32.max, facts) else s64
            inexact[index] = build.cast(build.index(index.attr, whole), index.dtype)
    return trace.rewritten(lambda node, args: inexact.get(node) or build.rebuild(node, args)), tuple(limits)


def _is_below(index: Poly, limit: int, facts: Facts) -> bool:
    return facts.holds(limit - index) and facts.holds(limit + index)
