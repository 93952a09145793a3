"""Reads or writes columns that lie next to each other as a block of rows, transposed in registers.

a = src[stride * %each : 2]                  row0 = src[0 : 2]
b = src[stride * %each + 1 : 2]        =>    row1 = src[stride : 2]
                                             a = shuffle(row0, row1, (0, 2))
                                             b = shuffle(row0, row1, (1, 3))
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from acl_gen.dsl.graph import Node

from ..ir.program import LoopProgram
from ..ir.statements import Body, LaneStore, Nest, Write
from ..ir.values import shuffle
from .gathers import (
    Stripe,
    replace_gathers,
    replace_stores,
    run_of,
    side_by_side,
    striped_loads,
    striped_stores,
)

_FEWEST_BYTES = 4  # of a row that is worth a load or a store of its own


def transpose(program: LoopProgram) -> LoopProgram:
    if not program.target.packs_lanes:
        return program

    def blocks(stripe: Stripe, offsets: list[int], size: int, nest: Nest) -> Iterator[tuple[range, int]]:
        """The runs of columns to transpose, each with the side of a square that fills registers."""
        side = program.target.vector_bytes // size
        if stripe.lanes % max(side // 2, 2) == 0:
            yield from ((run, side) for run in _runs(offsets, side, max(2, _FEWEST_BYTES // size)))

    def transposed_loads(body: Body, nest: Nest) -> Body:
        columns: dict[Node, Node] = {}
        for stripe, gathers in striped_loads(body).items():
            size = stripe.dtype.size
            step = size // program.buffers[stripe.buffer].dtype.size
            for run, side in blocks(stripe, _in_steps(gathers, step), size, nest):
                first = min(gathers) + run[0] * step
                rows = [
                    run_of(gathers[first], stripe.base + first + stripe.stride * lane, len(run))
                    for lane in range(stripe.lanes)
                ]
                for at, column in enumerate(_transposed(rows, side)):
                    columns.setdefault(gathers[first + at * step], column)
        return (
            replace_gathers(body, lambda gather, _: columns.get(gather), program.names) if columns else body
        )

    def transposed_stores(writes: list[Write], nest: Nest) -> Body:
        stores = [store for write in writes for store in write.stores]
        new: dict[LaneStore, list[LaneStore]] = {}
        for stripe, found in striped_stores(stores).items():
            size = program.buffers[stripe.buffer].dtype.size
            for run, side in blocks(stripe, sorted(found), size, nest):
                rows = _transposed([found[offset].values[0] for offset in run], side)
                home = found[run[0]]
                new |= {found[offset]: [] for offset in run}
                new[home] = [
                    side_by_side(home, stripe.base + run[0] + stripe.stride * lane, row)
                    for lane, row in enumerate(rows)
                ]
        return (replace(writes[0], stores=replace_stores(stores, new)),) if new else tuple(writes)

    def transposed_block(body: Body, nest: Nest) -> Body:
        result: Body = ()
        for is_write, run in groupby(transposed_loads(body, nest), lambda each: isinstance(each, Write)):
            statements = tuple(run)
            writes = [statement for statement in statements if isinstance(statement, Write)]
            result += transposed_stores(writes, nest) if is_write else statements
        return result

    return program.map_blocks(transposed_block)


def _in_steps(gathers: dict[int, Node], step: int) -> list[int]:
    """The offsets from the first, in whole values, which may be words of several elements."""
    first = min(gathers)
    return sorted((offset - first) // step for offset in gathers if (offset - first) % step == 0)


def _runs(offsets: list[int], longest: int, shortest: int) -> Iterator[range]:
    """Stretches of neighbouring offsets whose lengths are powers of two."""
    remaining = set(offsets)
    for first in offsets:
        length = longest
        while length >= shortest and not remaining.issuperset(range(first, first + length)):
            length //= 2
        if length >= shortest:
            remaining.difference_update(range(first, first + length))
            yield range(first, first + length)


def _transposed(rows: Sequence[Node], side: int) -> list[Node]:
    """The columns of a matrix of any size, from squares of `side`."""
    columns = []
    for left in range(0, rows[0].lanes, side):
        width = min(side, rows[0].lanes - left)
        squares = []
        for top in range(0, len(rows), side):
            band = [shuffle([row], range(left, left + width)) for row in rows[top : top + side]]
            squares.append(_transposed_square(band, side))
        columns += [shuffle(pieces, range(len(rows))) for pieces in zip(*squares, strict=True)]
    return columns


def _transposed_square(rows: list[Node], side: int) -> list[Node]:
    """Each round interleaves the upper rows with the lower ones, and halves their number."""
    height, width = len(rows), rows[0].lanes
    # A vector longer than `side` stands for several registers, each of which is one shuffle.
    pieces = [[row] for row in rows]
    while len(pieces) > 1:
        upper, lower = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
        pieces = [
            [half for a, b in zip(above, below, strict=True) for half in _zipped(a, b, side)]
            for above, below in zip(upper, lower, strict=True)
        ]
    per_register = pieces[0][0].lanes // height
    return [
        shuffle(
            [pieces[0][at // per_register]],
            range(at % per_register * height, (at % per_register + 1) * height),
        )
        for at in range(width)
    ]


def _zipped(first: Node, second: Node, side: int) -> list[Node]:
    """The lanes of two vectors in turn, in pieces of at most `side`."""
    order = [lane + source * first.lanes for lane in range(first.lanes) for source in (0, 1)]
    return [shuffle([first, second], order[at : at + side]) for at in range(0, len(order), side)]
