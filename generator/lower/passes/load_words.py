"""Reads narrow elements that lie side by side as one word, where each would take a load of its own.

    a = src[@1 : 16]                    words = the u16 at src[@1] in each of 16 lanes
    b = src[@1 + 1 : 16]          =>    a = the low bytes of the words
                                        b = their high bytes

That is so for lanes at computed indices, and for the points of a scatter that run one by one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, plain
from acl_gen.dsl.graph import Node, find

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import regrouped, rewritten, shuffle, with_args

_WORD_BYTES = (8, 4, 2)


def load_words(program: LoopProgram) -> LoopProgram:
    def with_words(body: Body, nest: Nest) -> Body:
        roots, rows = values_of(body), dict[object, dict[int, Node]]()
        for read in find(roots, "gather", "load"):
            if _is_alone(read, nest, program):
                address = read.attr.address if read.op == "gather" else read.attr.position[0]
                row = read.attr.buffer, read.dtype, address.varying, read.args, read.lanes, read.attr[3:]
                rows.setdefault(row, {})[address.offset] = read
        fields = {read: field for row in rows.values() for read, field in _from_words(row)}

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            return fields.get(node) or with_args(node, args)

        return with_values(body, rewritten(roots, lambda _: True, rule, program.names)) if fields else body

    return program.map_blocks(with_words) if program.target.packs_lanes else program


def _is_alone(read: Node, nest: Nest, program: LoopProgram) -> bool:
    """Whether each of its elements takes a load."""
    buffer = program.buffers[read.attr.buffer]
    if read.attr.guards or read.dtype.size != buffer.dtype.size:
        return False
    if read.op == "gather":
        return True
    is_plain = read.lanes == 1 and not read.args and len(read.attr.position) == 1
    return nest.schedule.scatters and is_plain and buffer.role == "input" and read.dtype.is_integer


def _from_words(row: Mapping[int, Node]) -> Iterator[tuple[Node, Node]]:
    """Each read that has neighbours, with its field of a word. The longest words go first."""
    size, offsets = next(iter(row.values())).dtype.size, sorted(row)
    while offsets:
        counts = (word // size for word in _WORD_BYTES if word > size)
        count = next((n for n in counts if offsets[:n] == [*range(offsets[0], offsets[0] + n)]), 1)
        leader = row[offsets[0]]
        if count > 1:
            word = Node(leader.op, plain("uint", 8 * size * count), leader.args, leader.attr, leader.lanes)
            yield from ((row[offsets[at]], _field(word, at, leader.dtype)) for at in range(count))
        del offsets[:count]


def _field(word: Node, at: int, dtype: DType) -> Node:
    if word.lanes == 1:
        return build.cast(build.make("shr", word, build.const(at * dtype.bits, word.dtype)), dtype)
    while word.dtype.bits > dtype.bits:  # halves by halves, which the fields share
        half = plain("uint", word.dtype.bits // 2)
        is_high, at = divmod(at, half.bits // dtype.bits)
        word = shuffle([regrouped(word, half)], range(is_high, 2 * word.lanes, 2))
    return regrouped(word, dtype)
