"""Sums of products of 16-bit floats, in the instructions that some cores have for them.

    sum(f32(x[k]) * f32(w[k, n]))                =>    f32(sum(x[k] * w[k, n]))
    sum(bf16(x[k]) * bf16(w[k, n]) for k ...)    =>    sum(bfdot(word of x, word of w) for k2 ...)

The first rounds each partial sum to f16, so it needs the author's `dsl.allow_half_sums()`.
"""

from __future__ import annotations

from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.build import cast, make
from acl_gen.dsl.dtypes import f16, f32, plain, u16
from acl_gen.dsl.graph import Axis, Node, find
from acl_gen.dsl.poly import poly
from acl_gen.dsl.trace import Trace

from ..addresses import is_constant, loads, made_up
from ..canonical.short_reductions import chain_of
from ..schedule.direction import Direction
from ..target import Target

_IN_A_WORD = 2
_IN_A_ROW_OF_A_MATRIX = 4  # where one instruction serves two rows


def sum_halves(trace: Trace, direction: Direction, target: Target) -> Trace:
    vector, new = direction.vector, {}
    sums = [node for node in find(trace.roots, "reduce") if node.attr.kind == "add" and node.dtype == f32]
    inner = {node.args[0] for node in sums}
    for total in () if direction.dot_form else sums:
        axes, term = chain_of(total)
        if total in inner or term.op != "mul" or vector not in term.free:
            continue
        if target.sums_f16 and trace.allows_half_sums and all(map(_is_f16, term.args)):
            new[total] = cast(_summed(axes, make("mul", *(factor.args[0] for factor in term.args))), f32)
            continue
        for op, is_there in (("bfdot", target.dots_bf16), ("hdot", target.tile_columns)):
            if is_there and (dots := _in_dots(op, axes[-1], term, trace, str(vector), target)):
                new[total] = _summed(axes[:-1], dots)
    return trace.replaced(new) if new else trace


def _summed(axes: list[Axis], term: Node) -> Node:
    return reduce(lambda body, axis: build.reduce("add", axis, body), reversed(axes), term)


def _is_f16(factor: Node) -> bool:
    return factor.op == "cast" and factor.args[0].dtype == f16


def _bf16_bits(factor: Node) -> Node | None:
    """The load of 16 bits that are the upper half of a float."""
    shift = factor.args[0] if factor.op == "bitcast" else factor
    if shift.op != "shl" or shift.args[1].value != u16.bits or shift.args[0].op != "cast":
        return None
    (bits,) = shift.args[0].args
    return bits if bits.op == "load" and bits.dtype == u16 and not bits.args else None


def _f16_bits(factor: Node) -> Node | None:
    is_loaded = _is_f16(factor) and factor.args[0].op == "load"
    return make("bitcast", factor.args[0], dtype=u16) if is_loaded else None


_BITS_OF = {"bfdot": _bf16_bits, "hdot": _f16_bits}


def _in_dots(op: str, axis: Axis, term: Node, trace: Trace, vector: str, target: Target) -> Node | None:
    halves = [bits for bits in map(_BITS_OF[op], term.args) if bits and axis.name in bits.free]
    if len(halves) < 2 or sum(vector in bits.free for bits in halves) != 1:
        return None
    row, column = sorted(halves, key=lambda bits: vector in bits.free)
    if op == "hdot" and not all(is_constant(trace, load) for load in loads([column])):
        return None
    has_rows = any(name in row.free and extent != 1 for name, extent in trace.axes)
    pairs_rows = has_rows and target.dot_bytes == 2 * _IN_A_ROW_OF_A_MATRIX and is_constant(trace, column)
    group = _IN_A_ROW_OF_A_MATRIX if pairs_rows else _IN_A_WORD
    whole, rest = (
        made_up(f"{axis.name}{group}", axis.extent // group),
        made_up(f"{axis.name}_rest", axis.extent % group),
    )

    def word(bits: Node) -> Node:
        parts = (build.substitute(bits, {axis.name: poly(whole.name) * group + at}) for at in range(group))
        return make("join", *parts, dtype=plain("uint", u16.bits * group))

    dots = build.reduce("add", whole, make(op, word(row), word(column), dtype=f32))
    if rest.extent == 0:
        return dots
    last = build.substitute(term, {axis.name: axis.extent - rest.extent + poly(rest.name)})
    return make("add", dots, build.reduce("add", rest, last))
