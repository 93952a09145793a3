"""Runs a reduction in vectors along its own axis, where its data lies side by side that way.

    add(src[k] for k in 0..n)
      =>  across(add(src[4 * k_block' : 4] for k_block' in 0..n / 4), add)
            + add(src[k] for k in 4 * (n / 4)..n)

It comes before `vectorise` and the tiles, so that every copy of a sum adds in the same order. Which lane
takes which term does not matter, so narrow terms are summed in pairs, or as dot products, as they are
widened.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import plain
from acl_gen.dsl.graph import Node, find, operation_bits
from acl_gen.dsl.poly import ZERO, Poly, greatest, least, poly

from ..addresses import loads, made_up
from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest, Write
from ..ir.values import IN_ORDER, Accumulation, Terms, lanewise, rewritten, shuffle, splat, vector, with_args
from ..schedule import costs
from ..structure import period_of, runs_along
from .lanes import Vectoriser
from .partial_sums import partial_sums

_TERMS = operation_bits("terms")


def reduce_in_vectors(program: LoopProgram) -> LoopProgram:
    def reduced_write(write: Write, nest: Nest) -> Body:
        if not nest.schedule.reduces_in_vectors:
            return (write,)
        roots = values_of([write])
        inner = {node.args[0] for node in find(roots, "terms") if _continues(node)}

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            is_outermost = node.op == "terms" and node not in inner and node.attr.kind != IN_ORDER
            node = with_args(node, args)
            may_turn = nest.schedule.dot_form or nest.schedule.vector not in node.free
            return (is_outermost and may_turn and _in_vectors(node, nest, program)) or node

        return with_values(
            (write,), rewritten(roots, lambda node: node.inside & _TERMS != 0, rule, program.names)
        )

    return program.map_writes(reduced_write)


def _continues(node: Node) -> bool:
    """Whether a reduction's term is another of its kind, which can share its accumulator."""
    (body,) = node.args
    return bool(body.op == "terms" and body.attr.kind == node.attr.kind and node.attr.name in body.free)


def _in_vectors(node: Node, nest: Nest, program: LoopProgram) -> Node | None:
    ranges = [node.attr]
    while _continues(node):
        node = node.args[0]
        ranges.append(node.attr)
    (term,) = node.args
    if (
        term.op == "add" == node.attr.kind
        and term.dtype.is_integer
        and all(a.op == "terms" for a in term.args)
    ):
        return None  # each part has been taken by itself
    sizes = {name: buffer.dtype.size for name, buffer in program.buffers.items()}
    for at in reversed(range(len(ranges))):
        along, others = ranges[at], ranges[:at] + ranges[at + 1 :]
        is_independent = not any(along.name in other.symbols for other in others)
        if is_independent and runs_along(term, along.name, sizes):
            return _TermSplitter(term, along, others, nest, program).total()
    return None


@dataclass
class _TermSplitter:
    """Splits the terms along one axis into whole steps, single vectors and the rest."""

    term: Node
    along: Terms
    others: Sequence[Terms]  # the further axes, outermost first
    nest: Nest
    program: LoopProgram

    def total(self) -> Node | None:
        kind, name, start, end = self.along
        reads = [load for load in loads([self.term]) if name in load.free]
        lanes = self.program.target.vector_bytes // min(load.dtype.size for load in reads)
        # Where all terms lie in a border, the end comes before the start.
        length = self.nest.facts.simplify(greatest(end - start, 0))
        if length.value is None and self.nest.facts.holds(lanes - 1 - length):
            return None
        if length.value is not None and length.value < lanes:
            lanes //= 2
            if length.value < lanes or lanes < costs.FEWEST_LANES_ALONG_TERMS:
                return None
        vectors = length // lanes
        unroll = self._unroll(lanes, vectors)
        steps = vectors // unroll if unroll > 1 else ZERO
        singles = [self._part(lanes, steps * unroll, vectors)]
        rest = Terms(kind, name, start + length - length % lanes, start + length)
        is_periodic = period_of([load.attr.position[0] for load in reads], name) > 1
        if lanes > costs.MOST_SCALAR_TERMS and not is_periodic:
            # Rows that have room for it take their rest as one vector that steps back.
            has_room = least(vectors, 1)
            singles.append(self._last_vector(lanes, length, has_room * least(length % lanes, 1)))
            rest = Terms(kind, name, start, start + least(length - length * has_room, lanes - 1))
        totals = self._across(self._part(lanes * unroll, ZERO, steps), unroll, singles)
        total = reduce(lambda a, b: build.make(kind, a, b), totals)
        if rest.start == rest.end:
            return total
        return Node("accumulate", total.dtype, (total, self._nested(rest, self.term)), Accumulation(kind))

    def _unroll(self, lanes: int, vectors: Poly) -> int:
        """How many vectors one step takes, so that enough accumulators hide the latency of their updates."""
        schedule = self.nest.schedule
        wanted = costs.ACCUMULATORS_ALONG_TERMS
        if schedule.dot_form and schedule.vector in self.term.free:
            wanted = costs.ACCUMULATORS_OF_DOT_FORM // schedule.outputs_at_once
        parts = self._partial_sums(self._vector(lanes, ZERO))
        registers = sum(
            -(-part.lanes * part.dtype.size // self.program.target.vector_bytes) for part in parts
        )
        unroll = max(1, wanted // registers)
        return 1 if vectors.value is not None and vectors.value < 2 * unroll else unroll

    def _vector(self, lanes: int, first: Poly) -> Node:
        (value,) = Vectoriser(self.program, lanes).values([self.term], self.along.name, first)
        return splat(value, lanes)

    def _part(self, lanes: int, first: Poly, stop: Poly) -> list[Node]:
        """The partial results of the vectors of so many lanes that are numbered from `first` up to `stop`."""
        if first == stop:
            return []
        block = made_up(f"{self.along.name}_block", stop).name
        value = self._vector(lanes, self.along.start + poly(block) * lanes)
        terms = Terms(self.along.kind, block, first, stop)
        return [self._nested(terms, part) for part in self._partial_sums(value)]

    def _last_vector(self, lanes: int, length: Poly, wanted: Poly) -> list[Node]:
        """The last `lanes` terms, less those that are done. The loop runs once or never, as `wanted` says."""
        if wanted == 0:
            return []
        kind, block = self.along.kind, made_up(f"{self.along.name}_last", wanted).name
        # Its symbol is only ever 0, but keeps its loads in its loop.
        value = self._vector(lanes, self.along.start + length - lanes - poly(block))
        mask = None
        if kind in ("add", "mul"):
            narrow = plain("int", min(8 * self.program.target.vector_bytes // lanes, 32))
            from_end = vector([build.const(lanes - lane, narrow) for lane in range(lanes)])
            mask = lanewise("le", from_end, build.index(length % lanes, narrow))
        return [
            self._nested(Terms(kind, block, ZERO, wanted), part) for part in self._partial_sums(value, mask)
        ]

    def _nested(self, innermost: Terms, body: Node) -> Node:
        for terms in (innermost, *reversed(self.others)):
            body = Node("terms", body.dtype, (body,), terms, body.lanes)
        return body

    def _across(self, steps: list[Node], unroll: int, singles: list[list[Node]]) -> list[Node]:
        """The loops of single vectors go on from what the steps have given, folded to one vector."""
        kind, totals, loops = self.along.kind, [], [*filter(None, singles)]
        for at, first in enumerate(steps or loops[0]):
            whole = splat(build.identity(kind, first.dtype), first.lanes)
            if steps:
                lanes = first.lanes // unroll
                slices = [
                    shuffle([first], range(start, start + lanes)) for start in range(0, first.lanes, lanes)
                ]
                whole = reduce(lambda a, b: lanewise(kind, a, b), slices)
            if loops:
                parts = (loop[at] for loop in loops)
                whole = Node("accumulate", whole.dtype, (whole, *parts), Accumulation(kind), whole.lanes)
            totals.append(Node("across", whole.dtype, (whole,), kind))
        return totals

    def _partial_sums(self, value: Node, mask: Node | None = None) -> list[Node]:
        return partial_sums(self.along.kind, value, mask, self.program.target)
