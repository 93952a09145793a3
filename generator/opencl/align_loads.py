"""Reads elements that lie near each other as aligned chunks of up to 16 bytes, which take one load each.

    a = src[16 * item + 1 : 4]          chunk = src[16 * item : 8]
    b = src[16 * item + 6]        =>    a = its lanes 1 to 4
                                        b = its lane 6

A chunk holds elements that nobody wants only where it is sure to lie inside the tensor.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from acl_gen.dsl.graph import Access, Node, find
from acl_gen.dsl.poly import Poly

from ..lower.ir.program import LoopProgram, values_of, with_values
from ..lower.ir.statements import Body, Nest
from ..lower.ir.values import lane_of, rewritten, vector, wide_load, with_args
from . import costs

_WORD_BYTES = 4


def align_loads(program: LoopProgram) -> LoopProgram:
    def joined_block(body: Body, nest: Nest) -> Body:
        body = _rewritten(
            body, {load: _simplified(load, nest) for load in _plain_loads(body, program)}, program
        )
        rows: dict[object, list[Node]] = {}
        for load in _plain_loads(body, program):
            buffer, (address,), guards = load.attr
            phase = address.offset % _step(load, program)
            rows.setdefault((buffer, load.dtype, address.varying, phase, guards, _fill(load)), []).append(
                load
            )
        new = {load: value for row in rows.values() for load, value in _NearLoads(row, program).from_chunks()}
        return _rewritten(body, new, program)

    return program.map_blocks(joined_block) if program.alignment else program


def alignment_of(buffer: str, base: Poly, program: LoopProgram) -> int:
    """How many bytes the address of this element is sure to be a multiple of."""
    size = program.buffers[buffer].dtype.size
    return math.gcd(program.alignment.get(buffer, size), *(n * size for n in base.terms.values()))


def solid_bytes(name: str, program: LoopProgram) -> int:
    """The size of a buffer that has no gaps, and that nobody writes meanwhile. For any other it is 0."""
    buffer = program.buffers[name]
    if buffer.role != "input" or program.in_place or any(n.symbols for n in (*buffer.shape, *buffer.strides)):
        return 0
    elements = 1
    for stride, extent in sorted(zip(map(int, buffer.strides), map(int, buffer.shape), strict=True)):
        if stride and extent != 1:
            elements *= extent if stride == elements else 0
    return elements * buffer.dtype.size


def _plain_loads(body: Body, program: LoopProgram) -> list[Node]:
    return [
        load
        for load in find(values_of(body), "load")
        if len(load.attr.position) == 1
        and len(load.args) < 2
        and load.attr.buffer in program.alignment
        and all(arg.lanes == 1 or arg.op == "splat" for arg in load.args)
    ]


def _step(load: Node, program: LoopProgram) -> int:
    return load.dtype.size // program.buffers[load.attr.buffer].dtype.size


def _fill(load: Node) -> tuple[Node, ...]:
    return tuple(lane_of(arg, 0) for arg in load.args)


def _simplified(load: Node, nest: Nest) -> Node:
    """Most lanes beside a border lie inside for every item."""
    buffer, (address,), guards = load.attr
    guards = tuple(guard for guard in guards if not nest.facts.holds(guard))
    access = Access(buffer, (nest.facts.simplify(address),), guards)
    return load if access == load.attr else _load(access, load, load.lanes)


def _load(access: Access, like: Node, lanes: int) -> Node:
    return wide_load(access, Node("load", like.dtype, _fill(like), access), lanes)


def _rewritten(body: Body, new: Mapping[Node, Node], program: LoopProgram) -> Body:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node in new:
            return new[node]
        if node.op == "field" and args[0].op != "load":
            stride, place = node.attr
            return vector([lane_of(args[0], at) for at in range(place, args[0].lanes, stride)])
        return with_args(node, args)

    if all(old is value for old, value in new.items()):
        return body
    return with_values(body, rewritten(values_of(body), lambda _: True, rule, program.names))


class _NearLoads:
    """Loads that differ by a number of elements. Positions count those from an aligned address."""

    def __init__(self, loads: list[Node], program: LoopProgram) -> None:
        self._like, self._step = loads[0], _step(loads[0], program)
        buffer, (address,), _ = self._like.attr
        self._base, self._size = address - address.offset + address.offset % self._step, self._like.dtype.size
        self._unit = alignment_of(buffer, self._base, program)
        self._solid_bytes = solid_bytes(buffer, program)
        self._is_misaligned = self._unit < _WORD_BYTES <= program.alignment[buffer]
        self._spans = {
            load: range(first := load.attr.position[0].offset // self._step, first + load.lanes)
            for load in loads
        }
        self._wanted = {at for span in self._spans.values() for at in span}

    def from_chunks(self) -> Iterator[tuple[Node, Node]]:
        """Each load, with the same value from the lanes of chunks."""
        if self._is_misaligned and self._solid_bytes:
            chunks = [*self._runs()]
        elif (length := self._unit // self._size) > 1:
            starts = sorted({at - at % length for at in self._wanted})
            chunks = [chunk for start in starts for chunk in self._within(range(start, start + length))]
        else:
            return
        lanes: dict[int, tuple[Node, int]] = {}
        for chunk in chunks:
            access = self._like.attr._replace(position=(self._base + chunk.start * self._step,))
            whole = _load(access, self._like, len(chunk))
            lanes |= {at: (whole, at - chunk.start) for at in chunk}
        for load, span in self._spans.items():
            yield (
                load,
                lanes[span.start][0] if span in chunks else vector([lane_of(*lanes[at]) for at in span]),
            )

    def _within(self, span: range) -> Iterator[range]:
        """The chunks that hold what is wanted of an aligned span."""
        halves = [span[: len(span) // 2], span[len(span) // 2 :]]
        used = [half for half in halves if not self._wanted.isdisjoint(half)]
        is_inside = self._solid_bytes and self._solid_bytes % (len(span) * self._size) == 0
        if self._wanted.issuperset(span) or (len(used) == 2 and is_inside):
            yield span
        else:
            for half in used:
                yield from self._within(half)

    def _runs(self) -> Iterator[range]:
        """The longest vectors of wanted elements. memory.py shifts each out of the words that it lies in."""
        at, end = min(self._wanted), max(self._wanted) + 1
        while at < end:
            length = costs.VECTOR_BYTES // self._size
            while length > 1 and not self._wanted.issuperset(range(at, at + length)):
                length //= 2
            if at in self._wanted:
                yield range(at, at + length)
            at += length
