"""Integer products in their cheapest exact form: narrow multiplies, or dot products of bytes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.build import cast, const, make
from acl_gen.dsl.dtypes import DType, plain, s8, s32, u8, u32, u64
from acl_gen.dsl.graph import Axis, Node, find
from acl_gen.dsl.poly import Poly, greatest, least, poly
from acl_gen.dsl.spans import fits
from acl_gen.dsl.trace import Trace

from ..addresses import loads, made_up, moved
from ..canonical.short_reductions import chain_of
from ..schedule.direction import Direction
from ..target import Target
from .weights import stored, without_marks

WORD_BYTES = 4
_DEEPEST_SUM = 64  # a deeper one is left whole, which bounds the recursion
_LONGEST_UNPAIRED_BLOCK = 64
_FLIP = 128  # what flipping the top bit moves a byte by


class ByteFactor(NamedTuple):
    """The s32 value byte - zero."""

    byte: Node
    zero: Node


def narrow_products(trace: Trace) -> Trace:
    """Compute the factors of a product in half its width where they fit, so that it can be a widening one.

    (s32(a) - 3) * s32(b)    =>    s32(s16(a) - 3) * s32(s16(b))
    """

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op == "mul" and node.dtype.is_integer and node.dtype.bits > 8:
            for half in (plain(kind, node.dtype.bits // 2) for kind in ("int", "uint")):
                if all(fits(arg, half) for arg in node.args):
                    return make("mul", *(cast(_narrowed(arg, half), node.dtype) for arg in node.args))
        return node

    return trace.rewritten(rule)


def _narrowed(node: Node, dtype: DType) -> Node:
    if node.op in ("add", "sub", "neg") and all(arg.op in ("cast", "const") for arg in node.args):
        return make(node.op, *(cast(arg, dtype) for arg in node.args))
    return cast(node, dtype)


def dot_products(trace: Trace, direction: Direction, target: Target, assumed: Mapping[str, int]) -> Trace:
    """Turn sums of 8-bit products into sums of products of whole bytes, with the zero points taken out.

        sum((x - 3) * w)    =>    sum(sdot(word of x, word of w)) - 3 * sum(w)

    Sums that run along their own axis need no words. `assumed` holds the strides that the fast version has.
    """
    varying = frozenset(name for name, buffer in trace.buffers.items() if not buffer.constant)
    inner = {node.args[0] for node in find(trace.roots, "reduce") if _is_sum(node)}
    rewriter = _DotRewriter(trace, direction, target, assumed, varying)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        rebuilt = build.rebuild(node, args)
        if _is_sum(node) and _is_sum(rebuilt) and node not in inner:
            return rewriter.rewrite(rebuilt) or rebuilt
        if rebuilt.op == "add" and rebuilt.dtype == s32:
            # The correction joins the bias, so that they are packed as one.
            for total, addend in (rebuilt.args, rebuilt.args[::-1]):
                if total.op == "add" and varying.isdisjoint(total.args[1].free | addend.free):
                    return make("add", total.args[0], make("add", total.args[1], addend))
        return rebuilt

    return trace.rewritten(rule)


def _is_sum(node: Node) -> bool:
    return node.op == "reduce" and node.attr.kind == "add" and node.dtype.is_integer and node.dtype.bits == 32


def _summed(axes: list[Axis], term: Node) -> Node:
    return reduce(lambda body, axis: build.reduce("add", axis, body), reversed(axes), term)


def _total(values: list[Node]) -> Node:
    return reduce(lambda a, b: make("add", a, b), values)


def _in_one_loop(first: Node, second: Node) -> Node:
    """The sum of two values. Sums over one axis share its loop, and so what they both load."""
    if _is_sum(first) and _is_sum(second) and first.attr == second.attr:
        return build.reduce("add", first.attr.axis, _in_one_loop(first.args[0], second.args[0]))
    return make("add", first, second)


def _addends(term: Node) -> list[Node]:
    return (
        [addend for arg in term.args for addend in _addends(arg)]
        if term.op == "add" and term.depth < _DEEPEST_SUM
        else [term]
    )


def _factor(node: Node, summed: set[str], preferred: DType | None = None) -> ByteFactor | None:
    """A factor as a byte less a zero point.

    A byte that is loaded stays as it is; any other may be either kind.
    """
    is_centred = node.op == "sub" and node.args[1].free.isdisjoint(summed)
    value, zero = node.args if is_centred else (node, const(0, node.dtype))
    if value.op == "cast" and value.args[0].op == "load" and value.args[0].dtype in (u8, s8):
        return ByteFactor(value.args[0], cast(zero, s32))
    kinds = (u8, s8) if preferred == u8 else (s8, u8)
    for byte, offset in ((node, const(0, s32)), (value, cast(zero, s32))):
        if dtype := next((each for each in kinds if fits(byte, each)), None):
            return ByteFactor(cast(byte, dtype), offset)
    return None


def byte_factors(term: Node, summed: set[str]) -> tuple[ByteFactor, ByteFactor] | None:
    """Those of a product of bytes that both change along the summed axes."""
    if term.op != "mul" or not term.dtype.is_integer or not all(summed & arg.free for arg in term.args):
        return None
    second = _factor(term.args[1], summed)
    first = _factor(term.args[0], summed, second.byte.dtype if second else None)
    second = _factor(term.args[1], summed, first.byte.dtype if first else None)
    return (first, second) if first and second else None


def flip_between(x: ByteFactor, w: ByteFactor) -> int:
    """Both sides need one signedness. To flip the top bit of x moves it, and its zero, by this much."""
    return 0 if x.byte.dtype == w.byte.dtype else _FLIP if x.byte.dtype == s8 else -_FLIP


def flipped(byte: Node, flip: int) -> Node:
    other = u8 if byte.dtype == s8 else s8
    return make("xor", cast(byte, other), const(_FLIP if other == u8 else -_FLIP, other)) if flip else byte


@dataclass
class _DotRewriter:
    trace: Trace
    direction: Direction
    target: Target
    assumed: Mapping[str, int]
    varying: frozenset[str]

    @property
    def _reduced(self) -> set[str]:
        return {node.attr.axis.name for node in find(self.trace.roots, "reduce")}

    def rewrite(self, total: Node) -> Node | None:
        axes, term = chain_of(total)
        summed = {axis.name for axis in axes}
        pairs = [self._factors(addend, summed) for addend in _addends(term)]
        if not all(pairs) or len(summed) < len(axes) or self.varying.isdisjoint(term.free):
            return None
        vector, found = self.direction.vector, [*filter(None, pairs)]
        if self.target.packs_lanes and (self.direction.dot_form or vector not in term.free):
            return cast(self._along_terms(axes, found), total.dtype)
        if not self.target.dot_bytes and not all(self._is_worth_building(*pair) for pair in found):
            return None
        return cast(reduce(_in_one_loop, [self._in_words(axes, *pair) for pair in found]), total.dtype)

    def _is_worth_building(self, x: ByteFactor, w: ByteFactor) -> bool:
        """Without the instruction, it is for matrix products of fixed shapes, whose weights are known."""
        vector = self.direction.vector
        is_matrix = vector in w.byte.free - x.byte.free and self.varying.isdisjoint(w.byte.free)
        return self.target.builds_dots and is_matrix and not self.trace.is_windowed

    def _factors(self, term: Node, summed: set[str]) -> tuple[ByteFactor, ByteFactor] | None:
        """(x, w): x is the side to change the sign of, if one must. The sum of w then has to be cheap."""
        if (pair := byte_factors(term, summed)) is None:
            return None
        window = {axis.name for axis in self.trace.axes}

        def is_like_weights(factor: ByteFactor) -> tuple[bool, bool, bool]:
            free = factor.byte.free
            return self.varying.isdisjoint(free), window.isdisjoint(free), self.direction.vector in free

        x, w = sorted(pair, key=is_like_weights)
        return x, w

    def _along_terms(self, axes: list[Axis], pairs: list[tuple[ByteFactor, ByteFactor]]) -> Node:
        products, corrections = [], []
        for x, w in pairs:
            flip = flip_between(x, w)
            x_byte = cast(flipped(x.byte, flip), s32)
            products.append(make("mul", x_byte, cast(w.byte, s32)))
            w_sum = self._less_zeros(_summed(axes, cast(w.byte, s32)), axes, w)
            corrections.append(self._correction(w_sum, x, flip))
            corrections.append(make("mul", _summed(axes, x_byte), make("neg", w.zero)))
        return make("add", _summed(axes, _total(products)), _total(corrections))

    @staticmethod
    def _less_zeros(total: Node, axes: list[Axis], w: ByteFactor) -> Node:
        count = build.index(math.prod((axis.extent for axis in axes), start=poly(1)), s32)
        return make("sub", total, make("mul", count, w.zero))

    @staticmethod
    def _correction(w_sum: Node, x: ByteFactor, flip: int) -> Node:
        return make("mul", w_sum, make("sub", const(-flip, s32), x.zero))

    def _in_words(self, axes: list[Axis], x: ByteFactor, w: ByteFactor) -> Node:
        vector, flip = self.direction.vector, flip_between(x, w)
        across_rows = vector in x.byte.free
        ordered, x_byte, w_byte = self._ordered(axes, x.byte, w.byte, across_rows)
        extent, ones = ordered[-1].extent.value, const(1, w.byte.dtype)
        is_constant = self.varying.isdisjoint(w.byte.free)
        pairs_rows = vector in w.byte.free and not across_rows and len(self.trace.axes) > 1 and is_constant
        # To pair rows costs a few operations at the end of each sum, which a short block does not repay.
        is_a_block = not self._reduced.isdisjoint(w.byte.free - {axis.name for axis in axes})
        pairs_rows = pairs_rows and not (is_a_block and (extent or 0) <= _LONGEST_UNPAIRED_BLOCK)
        group = (
            max(self.target.dot_bytes, WORD_BYTES)
            if pairs_rows and (extent is None or extent >= 2 * WORD_BYTES)
            else WORD_BYTES
        )
        if is_constant:
            w_sum = _summed(axes, make("sub", cast(without_marks(w.byte), s32), w.zero))
        else:
            w_sum = self._less_zeros(self._dots(ordered, ones, w_byte, WORD_BYTES, flip=False), axes, w)
        products = self._dots(ordered, x_byte, w_byte, group, bool(flip))
        if self.target.packs_lanes and not across_rows and not (is_constant and self.target.dot_bytes):
            x_sum = _summed(axes, cast(flipped(x.byte, flip), s32))  # it runs along its own axis
        else:
            x_sum = self._dots(ordered, x_byte, ones, WORD_BYTES, bool(flip))
        return make(
            "add", make("sub", products, make("mul", x_sum, w.zero)), self._correction(w_sum, x, flip)
        )

    def _ordered(
        self, axes: list[Axis], x: Node, w: Node, across_rows: bool
    ) -> tuple[list[Axis], Node, Node]:
        """Put the axis to group last: the contiguous one, or in a stencil one that tiles stay off."""
        reads = [load for load in loads([x]) if load.attr.buffer in self.varying]
        addresses = [load.attr.position[0].substitute(self.assumed) for load in reads[:1]]
        slopes = {axis: address.slope(axis.name) for address in addresses for axis in axes}
        chosen = axes[0] if across_rows else next((axis for axis in axes if slopes.get(axis) == 1), axes[-1])
        others = [axis for axis in axes if axis != chosen]
        outer = next((axis for axis in others if slopes.get(axis) == chosen.extent), None)
        if outer and not across_rows and (chosen.extent.value or 0) % WORD_BYTES and not outer.extent.symbols:
            joined = made_up(f"{outer.name}_{chosen.name}", chosen.extent * outer.extent)
            name = poly(joined.name)
            x, w = moved([x, w], {outer.name: name // chosen.extent, chosen.name: name % chosen.extent}, {})
            others.remove(outer)
            chosen = joined
        return [*others, chosen], x, w

    def _dots(self, axes: list[Axis], x: Node, w: Node, group: int, flip: bool) -> Node:
        name, extent = axes[-1]
        whole, op = extent // group, "sdot" if w.dtype == s8 else "udot"

        def dot(position: Callable[[int], Poly], counts: Callable[[int], Node]) -> Node:
            xs = _word([build.substitute(x, {name: position(at)}) for at in range(group)])
            ws = [build.substitute(w, {name: position(at)}) for at in range(group)]
            ws = [make("select", counts(at), byte, const(0, w.dtype)) for at, byte in enumerate(ws)]
            xs = make("xor", xs, const(int.from_bytes([_FLIP] * group) if flip else 0, xs.dtype))
            return make(op, xs, _word(ws), dtype=s32)

        quad = made_up(f"{name}{group}", whole)
        rest = made_up(f"{name}_rest", least(extent % group, 1))
        main = dot(lambda at: poly(quad.name) * group + at, lambda at: build.TRUE)
        # The last group steps back over elements that are summed already, and weighs them with zero.
        # Its axis is only ever 0, but keeps its loads in its loop, which an empty sum does not enter.
        last = dot(
            lambda at: greatest(extent - group + at, 0) - poly(rest.name),
            lambda at: build.test(extent % group - group + at),
        )
        return _summed(
            axes[:-1], make("add", build.reduce("add", quad, main), build.reduce("add", rest, last))
        )


def _word(parts: list[Node]) -> Node:
    """Bytes as one word. What is done to the bits of each alike is done to the word."""
    dtype, first = u32 if len(parts) == WORD_BYTES else u64, parts[0]
    are_alike = all((part.op, part.args[1:]) == (first.op, first.args[1:]) for part in parts)
    if are_alike and first.args and all(part.args[0].dtype.size == 1 for part in parts):
        if first.op in ("stored", "cast"):
            word = _word([part.args[0] for part in parts])
            return stored(word) if first.op == "stored" else word
        moves_bits = first.op in ("and", "shl") or (first.op == "shr" and first.dtype == u8)
        if moves_bits and first.args[1].op == "const":
            return _on_each_byte(first.op, _word([part.args[0] for part in parts]), first.args[1].value)
    return make("join", *parts, dtype=dtype)


def _on_each_byte(op: str, word: Node, number: int) -> Node:
    kept = {"and": number, "shl": u8.max << (number % 8), "shr": u8.max >> (number % 8)}[op] & u8.max
    moved_bits = word if op == "and" else make(op, word, const(number, word.dtype))
    return make("and", moved_bits, const(int.from_bytes([kept] * word.dtype.size), word.dtype))
