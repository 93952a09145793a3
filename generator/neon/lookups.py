"""Bytes looked up in a table that fits the registers."""

from __future__ import annotations

from typing import NamedTuple

from acl_gen.dsl.dtypes import u8
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import poly

from ..c.code import code, pointer
from ..lower.ir.values import TableBytes
from .instructions import lanes, transfers
from .instructions.arithmetic import SUBTRACT
from .instructions.rows import Instruction
from .memory import load_partial
from .registers import REGISTER_BYTES, Registers, group_type, held, intrinsic, register_type
from .selector import Selector


class TableInstructions(NamedTuple):
    load: Instruction
    look_up: Instruction
    look_up_or_keep: Instruction


_BY_REGISTERS = {
    1: TableInstructions(transfers.LOAD, lanes.LOOK_UP_1, lanes.LOOK_UP_OR_KEEP_1),
    2: TableInstructions(transfers.LOAD_2_REGISTERS, lanes.LOOK_UP_2, lanes.LOOK_UP_OR_KEEP_2),
    3: TableInstructions(transfers.LOAD_3_REGISTERS, lanes.LOOK_UP_3, lanes.LOOK_UP_OR_KEEP_3),
    4: TableInstructions(transfers.LOAD_4_REGISTERS, lanes.LOOK_UP_4, lanes.LOOK_UP_OR_KEEP_4),
}
_MOST_REGISTERS = max(_BY_REGISTERS)


class TablePiece(NamedTuple):
    """As much of a table as one instruction can search."""

    first_byte: int
    entries: Node
    instructions: TableInstructions


def look_up(neon: Selector, node: Node) -> Registers:
    """One lookup in each piece of the table."""
    first, *others = _pieces(neon, node.attr)
    registers = []
    for keys in neon.parts(node.args[0]):
        found = intrinsic(first.instructions.look_up, u8, first.entries, keys, hint="entries")
        for piece in others:
            # Keys of earlier pieces wrap round to beyond this one, and leave their lanes alone.
            within = intrinsic(SUBTRACT, u8, keys, intrinsic(lanes.REPEAT, u8, piece.first_byte), hint="keys")
            found = intrinsic(
                piece.instructions.look_up_or_keep, u8, found, piece.entries, within, hint="entries"
            )
        registers.append(found)
    return registers


def _pieces(neon: Selector, table: TableBytes) -> list[TablePiece]:
    """Up to four whole registers at a time, and then the bytes that are left."""
    pieces, first = [], 0
    while registers := min((table.size - first) // REGISTER_BYTES, _MOST_REGISTERS):
        instructions = _BY_REGISTERS[registers]
        ctype = group_type(u8, registers) if registers > 1 else register_type(u8)
        entries = intrinsic(instructions.load, u8, _bytes_at(neon, table, first), ctype=ctype, hint="table")
        pieces.append(TablePiece(first, entries, instructions))
        first += registers * REGISTER_BYTES
    if first < table.size:
        entries = load_partial(
            neon, u8, _bytes_at(neon, table, first), poly(table.size - first), hint="table"
        )
        pieces.append(TablePiece(first, entries, _BY_REGISTERS[1]))
    return pieces


def _bytes_at(neon: Selector, table: TableBytes, first: int) -> Node:
    dtype = held(neon.buffers[table.buffer].dtype)
    source = pointer(table.buffer, table.address + first // dtype.size)
    return source if dtype == u8 else code("(const uint8_t *)({0})", "", source, form="free")
