"""Writes elements that lie side by side as aligned chunks of up to 16 bytes, which take one store each.

dst[4 * item] = a
dst[4 * item + 1 : 2] = b      =>    dst[4 * item : 4] = vector(a, b.0, b.1, c)
dst[4 * item + 3] = c
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly

from ..lower.ir.program import LoopProgram
from ..lower.ir.statements import Body, LaneStore, Nest, Statement, Write
from ..lower.ir.values import lane_of, vector
from .align_loads import alignment_of

_Row = tuple[str, Poly, Node]  # a buffer, an address less its constant part, and a condition


def align_stores(program: LoopProgram) -> LoopProgram:
    def joined_block(body: Body, nest: Nest) -> Body:
        result: list[Statement] = []
        for is_write, run in groupby(body, lambda statement: isinstance(statement, Write)):
            statements = [*run]
            stores = [store for each in statements if isinstance(each, Write) for store in each.stores]
            new = _joined(stores, program) if is_write and not nest.schedule.scatters else None
            result += [Write(tuple(new))] if new else statements
        return tuple(result)

    return program.map_blocks(joined_block) if program.alignment else program


def _joined(stores: list[LaneStore], program: LoopProgram) -> list[LaneStore] | None:
    """None unless they become cheaper."""
    rows: dict[_Row, list[LaneStore]] = {}
    for store in stores:
        is_whole = store.count is None and store.skipped == 0 and store.condition.lanes == 1
        if not is_whole or store.computed or store.combine or store.buffer not in program.alignment:
            return None
        rows.setdefault((store.buffer, store.address - store.address.offset, store.condition), []).append(
            store
        )
    new = [
        each for row, own in rows.items() for each in min(own, [*_in_chunks(row, own, program)], key=_cost)
    ]
    return new if _cost(new) < _cost(stores) else None


def _cost(stores: list[LaneStore]) -> int:
    return sum(2 * len(store.values) - 1 for store in stores)  # to interleave values is work too


def _in_chunks(row: _Row, stores: list[LaneStore], program: LoopProgram) -> Iterator[LaneStore]:
    (buffer, base, condition), elements = row, dict[int, Node]()
    for store in stores:
        laid_out = (lane_of(value, lane) for lane in range(store.lanes) for value in store.values)
        elements |= dict(enumerate(laid_out, store.address.offset))
    longest = alignment_of(buffer, base, program) // program.buffers[buffer].dtype.size
    while elements:
        first, length = min(elements), longest
        while first % length or any(at not in elements for at in range(first, first + length)):
            length //= 2
        value = vector([elements.pop(at) for at in range(first, first + length)])
        yield LaneStore(buffer, base + first, (value,), condition)
