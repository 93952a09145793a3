"""Writes out reductions of a few terms, which then cost what the same terms in a Python loop do.

    max(src[2 * w + k] for k in 0..2)    =>    max(src[2 * w], src[2 * w + 1])

A reduction inside or around a longer one is left, and so is a whole word of products of bytes.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f32
from acl_gen.dsl.graph import Axis, Names, Node, find
from acl_gen.dsl.poly import poly
from acl_gen.dsl.trace import Trace

from ..addresses import loads

SHORT_REDUCTION = 4  # terms
_MAX_OPERATIONS = 200  # in one term


def unroll_short_reductions(trace: Trace) -> Trace:
    reductions = find(trace.roots, "reduce")
    nested = {
        inner
        for outer in reductions
        for inner in find(outer.args, "reduce")
        if outer.attr.axis.name in inner.free
    }
    names = dict(trace.names)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        rebuilt = build.rebuild(node, args)
        is_outermost = node.op == rebuilt.op == "reduce" and node not in nested
        return (is_outermost and _unrolled(rebuilt, names)) or rebuilt

    return replace(trace.with_roots(build.rewrite(trace.roots, rule, names)), names=names)


def chain_of(reduction: Node) -> tuple[list[Axis], Node]:
    """The axes of directly nested reductions of one kind, outermost first, and their term."""
    axes, term = [], reduction
    while term.op == "reduce" and term.attr.kind == reduction.attr.kind:
        axes.append(term.attr.axis)
        (term,) = term.args
    return axes, term


def is_word_of_products(term: Node, count: int) -> bool:
    """Whether so many terms are products of bytes, enough for one dot product."""
    is_product = term.op == "mul" and term.dtype.is_integer and term.args[1].op != "const"
    return is_product and count >= SHORT_REDUCTION and all(load.dtype.bits == 8 for load in loads([term]))


def _unrolled(reduction: Node, names: Names) -> Node | None:
    kind, (axes, term) = reduction.attr.kind, chain_of(reduction)
    count = math.prod(extent.value or math.inf for _, extent in axes)
    summed = {axis.name for axis in axes}
    if count > SHORT_REDUCTION or is_word_of_products(term, int(count)) or term.depth > _MAX_OPERATIONS:
        return None
    if len(summed) < len(axes) or any(summed & inner.free for inner in find([term], "reduce")):
        return None
    total = build.identity(kind, term.dtype)
    for place in itertools.product(*(range(int(extent)) for _, extent in axes)):
        value = build.substitute(
            term, {axis.name: poly(at) for axis, at in zip(axes, place, strict=True)}, names
        )
        is_fused = kind == "add" and value.op == "mul" and value.dtype == f32
        total = build.make("fma", *value.args, total) if is_fused else build.make(kind, total, value)
    return total
