"""A product of two run-time matrices of bytes, through panels on the stack.

A dot product takes four bytes of the reduced axis as one word, so words have to be put together from whatever
layout each matrix has. Here that is done once for many uses: a panel holds the words of some columns, or of
some rows, in the order in which they are multiplied, beside their sums for the zero points.

    for each chunk of columns:
      fill the panel of the columns
      for each block of rows:
        fill the panel of the rows
        multiply the panels

Each step is a nest of its own, which the passes lower like any other.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.build import cast, const, make
from acl_gen.dsl.dtypes import s8, s32, u32
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Access, Axis, Node, find
from acl_gen.dsl.poly import ONE, ZERO, Poly, ceil_div, greatest, least, poly
from acl_gen.dsl.trace import Buffer, Trace

from .addresses import is_constant, loads, substitute
from .fit.products import WORD_BYTES, ByteFactor, byte_factors, flip_between, flipped
from .ir.statements import Allocate, Body, Branch, For, If, LaneStore, Let, Nest, Range, Statement, Write
from .ir.values import all_of
from .layouts import matrices_of
from .passes.window_loops import loops_over, write_of
from .schedule import costs
from .schedule.choices import Schedule
from .structure import Structure
from .target import Target

_QUAD = "quad'"  # the axis that counts words
_QUADS = "quads'"
_BLOCK = costs.PANEL_BLOCK


class _Side(NamedTuple):
    """One of the two matrices. Its panel holds `size` positions of `axis`, from `first` on."""

    name: str
    axis: str
    factor: ByteFactor
    flip: int

    @property
    def words(self) -> str:
        return f"{self.name}_words'"

    @property
    def sums(self) -> str:
        return f"{self.name}_sums'"

    @property
    def first(self) -> str:
        return f"{self.axis}_first'"

    @property
    def size(self) -> str:
        return f"{self.axis}_count'"

    def address(self, is_one_block: bool) -> Poly:
        at = poly(self.axis)
        within = poly(_QUAD) * _BLOCK
        return within + at if is_one_block else within + at // _BLOCK * _BLOCK * poly(_QUADS) + at % _BLOCK


@dataclass(frozen=True, eq=False)
class Panels:
    """`trace` multiplies the panels. Its axes of rows and columns count from the start of theirs."""

    trace: Trace
    rows: _Side
    columns: _Side
    depth: Axis
    corrections: Mapping[_Side, Node]  # what each position adds for the zero points, from its words
    half_of_scratch: int  # in words

    @classmethod
    def of(cls, trace: Trace, dense: Mapping[str, int], target: Target) -> Panels | None:
        """For a canonical trace, if it is such a product."""
        structure = Structure(trace)
        if not (target.dot_bytes and target.scratch_bytes and matrices_of(structure)):
            return None
        (product,), (total, *others) = structure.contractions, structure.reductions
        pair = byte_factors(product.term, {product.reduced[0].name})
        if others or total.args[0] is not product.term or total.dtype.bits != 32 or pair is None:
            return None
        sides = [(product.rows[-1], pair[0]), (product.columns[-1], pair[1])]
        # The columns are the side along which the output lies side by side.
        sides.sort(key=lambda side: structure.stores[0].address.substitute(dense).slope(side[0]) == 1)
        (row_axis, x), (column_axis, w) = sides
        if any(
            len(factor.byte.free & structure.extents.keys() & {row_axis, column_axis}) != 1
            for factor in (x, w)
        ):
            return None
        if any(is_constant(trace, load) for load in loads([x.byte, w.byte])):
            return None
        rows, columns = _Side("row", row_axis, x, flip_between(x, w)), _Side("column", column_axis, w, 0)
        panels = cls(trace, rows, columns, total.attr.axis, {}, target.scratch_bytes // 2 // WORD_BYTES)
        return panels._multiplying(total)

    @property
    def sides(self) -> tuple[_Side, _Side]:
        return self.rows, self.columns

    @property
    def deepest(self) -> int:
        """The longest reduced axis of which a block fits its panel."""
        return self.half_of_scratch // _BLOCK * WORD_BYTES

    def _dots(self, first: Node, second: Node) -> Node:
        op = "sdot" if self.columns.factor.byte.dtype == s8 else "udot"
        return build.reduce("add", Axis(_QUAD, poly(_QUADS)), make(op, first, second, dtype=s32))

    def _word(self, side: _Side) -> Node:
        return build.load(Access(side.words, (side.address(is_one_block=side is self.rows),)), u32)

    def _multiplying(self, total: Node) -> Panels:
        """sum((x - a) * (w - b)) is sum(x * w) - b * sum(x) - a * sum(w) + count * a * b."""
        from_first = {side.axis: poly(side.first) + poly(side.axis) for side in self.sides}
        x_zero, w_zero = build.substitute_all([side.factor.zero for side in self.sides], from_first)
        x_zero = make("add", x_zero, const(self.rows.flip, s32))
        ones, count = const(int.from_bytes([1] * WORD_BYTES), u32), build.index(self.depth.extent, s32)
        x_sum, w_sum = (self._dots(self._word(side), ones) for side in self.sides)
        if (x_zero.free | w_zero.free).isdisjoint(self.trace.buffers.keys() | from_first.keys()):
            # With one zero point for each matrix, all that a row or a column adds is kept with its panel.
            w_sum = make("sub", w_sum, make("mul", count, w_zero))
            kept = [make("mul", x_sum, make("neg", w_zero)), make("mul", w_sum, make("neg", x_zero))]
            parts = [
                self._kept(side) for side, value in zip(self.sides, kept, strict=True) if value.value != 0
            ]
        else:
            kept = [x_sum, w_sum]
            less_zeros = make("sub", self._kept(self.columns), make("mul", count, w_zero))
            parts = [
                make("mul", self._kept(self.rows), make("neg", w_zero)),
                make("mul", less_zeros, make("neg", x_zero)),
            ]
        corrections = {side: value for side, value in zip(self.sides, kept, strict=True) if value.value != 0}
        start = reduce(lambda a, b: make("add", a, b), parts, const(0, s32))
        products = cast(make("add", self._dots(*map(self._word, self.sides)), start), total.dtype)
        counts = {side.axis: poly(side.size) for side in self.sides}
        trace = substitute(
            self.trace, from_first, [Axis(name, counts.get(name, extent)) for name, extent in self.trace.axes]
        )
        (moved_total,) = find(trace.roots, "reduce")
        trace = trace.rewritten(
            lambda node, args: products if node is moved_total else build.rebuild(node, args)
        )
        return replace(
            self, corrections=corrections, trace=replace(trace, buffers={**trace.buffers, **self._scratch()})
        )

    @staticmethod
    def _kept(side: _Side) -> Node:
        return build.load(Access(side.sums, (poly(side.axis),)), s32)

    def _scratch(self) -> dict[str, Buffer]:
        sizes = {(side.words, u32): self.half_of_scratch for side in self.sides}
        sizes |= {(self.rows.sums, s32): _BLOCK, (self.columns.sums, s32): costs.MOST_PANEL_COLUMNS}
        return {
            name: Buffer(name, dtype, "scratch", (poly(size),), (ONE,))
            for (name, dtype), size in sizes.items()
        }

    @property
    def blocked(self) -> frozenset[str]:
        return frozenset(self._scratch())

    @property
    def schedule(self) -> Schedule:
        """That of the multiplication."""
        schedule = Schedule(
            self.columns.axis, _BLOCK, tile={self.rows.axis: costs.PANEL_TILE_ROWS}, aligned=True
        )
        return schedule.because(
            f"Both matrices are put into panels of words on the stack, {_BLOCK} rows at a time, "
            f"where {self.depth.name} is at most {self.deepest} and there are at least "
            f"{costs.FEWEST_PANEL_ROWS} rows."
        )

    def _strides(self, side: _Side) -> list[Poly]:
        """Of a matrix: along its own axis, and along the reduced one."""
        (read,) = (load for load in loads([side.factor.byte]) if self.depth.name in load.free)
        return [read.attr.position[0].split(axis)[0] for axis in (side.axis, self.depth.name)]

    def condition(self, window: Mapping[str, Range]) -> Node:
        """Whether a call can go through panels, and has rows enough to pay for them."""
        fits = all_of(
            [self.deepest - self.depth.extent, window[self.rows.axis].length - costs.FEWEST_PANEL_ROWS]
        )
        for side in self.sides:
            fits = make("and", fits, make("or", *map(_is_one, self._strides(side))))
        return fits

    def statements(self, multiplying: Trace, window: Mapping[str, Range], facts: Facts) -> Body:
        """`multiplying` is `trace` with its constants packed."""
        rows, columns = self.sides
        own = {side.axis: Range(ZERO, poly(side.size)) for side in self.sides}
        product = Nest(
            "panels",
            "Multiplies the panels.",
            self.schedule,
            facts,
            {},
            loops_over(own, columns.axis, write_of(multiplying)),
        )
        blocks = least(
            poly(self.half_of_scratch // _BLOCK) // greatest(poly(_QUADS), 1),
            costs.MOST_PANEL_COLUMNS // _BLOCK,
        )
        chunk = Let(f"{columns.axis}_chunk'", blocks * _BLOCK)
        body: Body = (self._walked(rows, window, poly(_BLOCK), facts, product),)
        body = (self._walked(columns, window, poly(chunk.name), facts, *body),)
        for axis, (start, end) in reversed(list(window.items())):
            if axis not in own:
                body = (For(axis, start, end, body),)
        used = {side.words for side in self.sides} | {side.sums for side in self.corrections}
        scratch = [
            Allocate(name, each.dtype, int(each.shape[0]))
            for name, each in self._scratch().items()
            if name in used
        ]
        return (*scratch, Let(_QUADS, ceil_div(self.depth.extent, WORD_BYTES)), chunk, *body)

    def _walked(
        self, side: _Side, window: Mapping[str, Range], step: Poly, facts: Facts, *inner: Statement
    ) -> For:
        start, end = window[side.axis]
        size = Let(side.size, least(end - poly(side.first), step))
        along_own, along_depth = (self._filling(side, stride, facts) for stride in self._strides(side))
        filling = If(
            (Branch(_is_one(self._strides(side)[0]), (along_own,)), Branch(build.TRUE, (along_depth,)))
        )
        return For(side.first, start, end, (size, filling, *self._summing(side, facts), *inner), step)

    def _filling(self, side: _Side, unit_stride: Poly, facts: Facts) -> Nest:
        """Bytes past the end of the reduced axis are zero."""
        byte, depth = flipped(side.factor.byte, side.flip), self.depth
        parts = []
        for at in range(WORD_BYTES):
            position = poly(_QUAD) * WORD_BYTES + at
            values = {
                side.axis: poly(side.first) + poly(side.axis),
                depth.name: position,
                str(unit_stride): ONE,
            }
            parts.append(_zero_unless(build.substitute(byte, values), depth.extent - 1 - position))
        store = LaneStore(
            side.words, side.address(is_one_block=side is self.rows), (make("join", *parts, dtype=u32),)
        )
        window = {_QUAD: Range(ZERO, poly(_QUADS)), side.axis: Range(ZERO, poly(side.size))}
        is_turned = unit_stride != self._strides(side)[0]
        schedule = Schedule(side.axis, _BLOCK, aligned=True)
        if is_turned:
            schedule = replace(schedule, tile={_QUAD: costs.PANEL_TILE_ROWS}, leftover="scalar")
        note = f"Fills the panel of {side.name}s, from a matrix that lies side by side along "
        name, note = f"fill_{side.name}s", note + f"{depth.name if is_turned else side.axis}."
        return Nest(
            f"{name}_turned" if is_turned else name,
            note,
            schedule,
            facts,
            {},
            loops_over(window, side.axis, Write((store,))),
        )

    def _summing(self, side: _Side, facts: Facts) -> Body:
        if side not in self.corrections:
            return ()
        store = LaneStore(side.sums, poly(side.axis), (self.corrections[side],))
        loops = loops_over({side.axis: Range(ZERO, poly(side.size))}, side.axis, Write((store,)))
        note = f"Sums each {side.name}, for the zero points."
        return (Nest(f"sum_{side.name}s", note, Schedule(side.axis, _BLOCK, aligned=True), facts, {}, loops),)


def _is_one(stride: Poly) -> Node:
    return all_of([stride - 1, 1 - stride])


def _zero_unless(byte: Node, inside: Poly) -> Node:
    """The byte where `inside` >= 0. Elsewhere it is zero, and nothing is read."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "load" or _QUAD not in node.free:
            return build.rebuild(node, args)
        return build.load(node.attr._replace(guards=(inside,)), node.dtype, const(0, node.dtype))

    (guarded,) = build.rewrite([byte], rule)
    return (
        guarded if guarded.op == "load" else make("select", build.test(inside), guarded, const(0, byte.dtype))
    )
