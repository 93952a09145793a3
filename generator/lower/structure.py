"""What a kernel's loops have to deal with, found once for every target: its accesses, and its contractions.

The trace has flat addresses, with the strides of one layout in them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access, Axis, Node, find, walk
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Trace

from .addresses import is_constant, loads, polynomials
from .ir.values import CARRIED, DOTS, IN_ORDER
from .regions import Threshold, thresholds, without_border_modes
from .schedule import costs

FIELD_COUNTS = (2, 3, 4)  # of interleaved fields that one instruction loads or stores

AccessClass = Literal[
    "invariant",
    "contiguous",
    "neighbours",
    "reversed",
    "interleaved",
    "repeated",
    "table",
    "transposed",
    "dot form",
    "strided",
    "computed",
]


class Reference(NamedTuple):
    """A load of run-time data, or with no `load`, a store."""

    buffer: str
    address: Poly
    size: int  # of the value, in bytes
    step: int  # how many of the buffer's elements the value is
    load: Node | None = None

    def depends_on(self, axis: str | None) -> bool:
        return axis in (self.load.free if self.load else self.address.symbols)

    def is_dense_along(self, axis: str) -> bool:
        return self.address.slope(axis) == self.step

    def bytes_along(self, axis: str) -> int | None:
        """From one position to the next, clear of any border, if that is one number."""
        slope = without_border_modes(self.address).slope(axis)
        return None if slope is None or slope.symbols else abs(int(slope)) * self.size // self.step

    def is_far_along(self, axis: str) -> bool:
        return (self.bytes_along(axis) or 0) > costs.LONGEST_RECORD

    def is_dense_either_way(self, axis: str) -> bool:
        """Forwards or backwards, which is all the same to a block that is read whole."""
        return self.address.slope(axis) in (self.step, -self.step)


class Contraction(NamedTuple):
    """A product that is summed. Its `rows` are the window's axes that only the left side has, its `columns`
    those of the right side, and its `batch` those of both."""

    term: Node
    reduced: tuple[Axis, ...]
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    batch: tuple[str, ...]

    def shared_side(self, vector: str) -> Node | None:
        """The side that all lanes along the vector axis share, if just one is."""
        return (
            self.term.args[0]
            if vector in self.columns
            else self.term.args[1]
            if vector in self.rows
            else None
        )

    def axes_across(self, vector: str) -> tuple[str, ...]:
        """The axes along which the side that has the vector axis stays the same."""
        return self.rows if vector in self.columns else self.columns if vector in self.rows else ()


@dataclass(frozen=True, eq=False)
class Structure:
    trace: Trace

    @cached_property
    def extents(self) -> dict[str, int | None]:
        """Of the window's axes, where they are known."""
        return {name: extent.value for name, extent in self.trace.axes}

    @cached_property
    def reads(self) -> list[Reference]:
        return [
            Reference(load.attr.buffer, load.attr.position[0], load.dtype.size, self._step(load), load)
            for load in loads(self.trace.roots)
            if not is_constant(self.trace, load)
        ]

    def _step(self, load: Node) -> int:
        return load.dtype.size // self.trace.buffers[load.attr.buffer].dtype.size

    @cached_property
    def stores(self) -> list[Reference]:
        return [
            Reference(each.buffer, each.position[0], each.value.dtype.size, 1) for each in self.trace.stores
        ]

    @cached_property
    def carried(self) -> list[Node]:
        """The steps of scans. All run along the last of the serial axes."""
        return find(self.trace.roots, *CARRIED)

    @cached_property
    def is_ordered(self) -> bool:
        """Whether it has a scan or a scatter."""
        return bool(self.trace.serial) or self.trace.stores[0].is_scatter

    @cached_property
    def free_axes(self) -> list[str]:
        """Those along which points are independent, and no computed index of a store changes."""
        computed = {name for store in self.trace.stores for index in store.computed for name in index.free}
        return [axis for axis in self.extents if axis not in self.trace.serial and axis not in computed]

    @cached_property
    def reductions(self) -> list[Node]:
        return find(self.trace.roots, "reduce")

    @cached_property
    def reduced(self) -> dict[str, int | None]:
        """The extent of each reduced axis, where it is known."""
        return {node.attr.axis.name: node.attr.axis.extent.value for node in self.reductions}

    @cached_property
    def contractions(self) -> list[Contraction]:
        """Those with run-time data in them."""
        varying = {name for name, buffer in self.trace.buffers.items() if not buffer.constant}
        bodies = [node.args[0] for node in self.reductions if node.attr.kind in ("add", IN_ORDER)]
        sums = walk(bodies, lambda node: node.op == "add")
        terms = {*bodies, *(arg for node in sums for arg in node.args)}
        products = find(self.trace.roots, "mul", *DOTS)
        return [self._contraction(n) for n in products if (n.op in DOTS or n in terms) and n.free & varying]

    def _contraction(self, term: Node) -> Contraction:
        left, right = term.args
        axes = {node.attr.axis: None for node in self.reductions if node.attr.axis.name in term.free}
        return Contraction(
            term,
            tuple(axes),
            rows=tuple(axis for axis in self.extents if axis in left.free - right.free),
            columns=tuple(axis for axis in self.extents if axis in right.free - left.free),
            batch=tuple(axis for axis in self.extents if axis in left.free & right.free),
        )

    def natural_lanes(self, vector: str, vector_bytes: int) -> int:
        """Enough to fill one register with the narrowest type that is read or written."""
        moving = [read for read in self.reads if read.depends_on(vector)] + self.stores
        return vector_bytes // min(reference.size for reference in moving)

    def matrix_product(self, vector: str) -> Contraction | None:
        """The first contraction that has the vector axis on one side alone."""
        return next((each for each in self.contractions if each.shared_side(vector)), None)

    def terms_in_a_block(self, product: Contraction) -> int | None:
        """How many terms the product's own sum has, if that is scaled and then summed again."""
        around = [node for node in self.reductions if node.attr.axis in product.reduced]
        terms = {node.args[0] for node in around}
        terms |= {arg for total in walk(terms, lambda each: each.op == "add") for arg in total.args}
        inner = [node for node in around if product.term in walk(node.args, lambda each: each.op != "reduce")]
        if (
            not inner
            or inner[0] in terms
            or not any(inner[0] in find(node.args, "reduce") for node in around)
        ):
            return None
        return inner[0].attr.axis.extent.value or costs.UNKNOWN_EXTENT

    @cached_property
    def borders(self) -> dict[str, list[Threshold]]:
        return thresholds(self.trace.roots, self.extents, self.trace.sources, self.trace.facts())

    @cached_property
    def without_borders(self) -> Structure:
        """As it is in the interior, where no border mode bends an index and no guard fails."""

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node.op != "load" or len(args) > 1:
                return build.rebuild(node, args)
            position = tuple(map(without_border_modes, node.attr.position))
            return Node("load", node.dtype, (), Access(node.attr.buffer, position))

        return Structure(self.trace.rewritten(rule))

    def interior(self, axis: str) -> int | None:
        """How many positions of an axis are clear of the border, if that is known."""
        extent = self.extents[axis]
        if extent is None or self.trace.is_windowed:
            return None
        found = [each for each in self.borders.get(axis, []) if not each.position.symbols]
        low = max([0, *(int(each.position) for each in found if each.rising)])
        return max(0, min([extent, *(int(each.position) for each in found if not each.rising)]) - low)

    def shared_reads(self, axis: str) -> int:
        """How many of its reads the next position along an axis makes too: the overlap of a stencil."""
        addresses = {(read.buffer, read.address) for read in self.reads if axis in read.address.symbols}
        step = {axis: Poly({(axis,): 1, (): 1})}
        return len(addresses & {(buffer, address.substitute(step)) for buffer, address in addresses})

    def period(self, axis: str) -> int:
        """After how many positions the quotients and remainders of an axis repeat their pattern."""
        values = polynomials(self.trace.roots, lambda load: not is_constant(self.trace, load))
        return period_of(values, axis)

    def class_of(self, reference: Reference, vector: str) -> AccessClass:
        """How the lanes along an axis lie in memory."""
        load, slope = reference.load, reference.address.slope(vector)
        if load and any(vector in index.free for index in load.args[1:]):
            return "table" if load.args[1].op == "within" and slope == 0 else "computed"
        if slope is None:
            if period_of([reference.address], vector) > 1:
                return "repeated"
            # A border mode leaves the lanes side by side in the interior.
            inside = without_border_modes(reference.address)
            is_simpler = inside != reference.address
            return self.class_of(reference._replace(address=inside), vector) if is_simpler else "strided"
        if slope in (0, -1):
            return "invariant" if slope == 0 else "reversed"
        if slope == reference.step:
            slides = load and any(reference.is_dense_along(axis) for axis in self.reduced)
            return "neighbours" if slides or (load and self.shared_reads(vector)) else "contiguous"
        if slope.value in FIELD_COUNTS:
            return "interleaved"
        if any(map(reference.is_dense_along, self.reduced)):
            return "dot form"
        return "transposed" if any(map(reference.is_dense_either_way, self.extents)) else "strided"


def period_of(values: Iterable[Poly], axis: str) -> int:
    atoms = (atom for value in values for atom in value.applications() if atom.op in ("div", "mod"))
    return math.lcm(*(atom.args[1].value or 1 for atom in atoms if axis in atom.args[0].symbols))


def runs_along(term: Node, axis: str, element_sizes: Mapping[str, int]) -> bool:
    """Whether all that a reduction's term reads can be read as vectors along the reduced axis."""
    if any(axis in inner.free for inner in find([term], "reduce", "terms", "accumulate")):
        return False
    reads = [load for load in loads([term]) if axis in load.free]
    return bool(reads) and all(_is_read_along(load, axis, element_sizes[load.attr.buffer]) for load in reads)


def _is_read_along(load: Node, axis: str, element_size: int) -> bool:
    _, (address, *ragged), guards = load.attr
    if ragged or any(axis in guard.symbols for guard in guards):
        return False
    if any(axis in arg.free for arg in load.args):
        return len(load.args) == 2 and load.args[1].op == "within" and axis not in address.symbols
    if (slope := address.slope(axis)) is None:
        return period_of([address], axis) in (2, 4, 8, 16)
    step = load.dtype.size // element_size
    return slope == step or (step == 1 and slope.value in (-1, *FIELD_COUNTS))
