"""Lanes in another order: by one instruction where one has that order, and else by a table lookup."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, u8, u16, u32, u64
from acl_gen.dsl.graph import Node

from ..lower.ir.values import vector
from .instructions import lanes
from .instructions.rows import Instruction
from .registers import REGISTER_BYTES, Registers, held, intrinsic, lanes_in, reinterpret
from .selector import Selector

ZIPS = (lanes.ZIP_LOW, lanes.ZIP_HIGH)  # by the half that they take

# For each instruction, the lane that it puts in lane i of n. Those of its second register count from n.
_ORDERS: dict[Instruction, Callable[[int, int], int]] = {
    lanes.ZIP_LOW: lambda i, n: i // 2 + i % 2 * n,
    lanes.ZIP_HIGH: lambda i, n: n // 2 + i // 2 + i % 2 * n,
    lanes.UNZIP_EVEN: lambda i, n: 2 * i,
    lanes.UNZIP_ODD: lambda i, n: 2 * i + 1,
    lanes.TRANSPOSE_EVEN: lambda i, n: i - i % 2 + i % 2 * n,
    lanes.TRANSPOSE_ODD: lambda i, n: i - i % 2 + 1 + i % 2 * n,
}
_NO_BYTE = 255  # an index that no table has

_Byte = tuple[Node, int]  # a register, and a place in it


def shuffled(neon: Selector, node: Node) -> Registers:
    dtype = held(node.dtype)
    step = lanes_in(dtype)
    places = [(source, lane) for source in node.args for lane in range(source.lanes)]
    registers = []
    for first in range(0, node.lanes, step):
        chosen = [places[lane] for lane in node.attr[first : first + step]]
        wanted = [
            (neon.parts(source)[lane // step], lane % step * dtype.size + byte)
            for source, lane in chosen
            for byte in range(dtype.size)
        ]
        registers.append(_in_one_instruction(wanted, dtype) or _looked_up(neon, wanted, dtype))
    return registers


@cache
def _byte_order(instruction: Instruction, size: int) -> tuple[int, ...]:
    count = REGISTER_BYTES // size
    taken = [_ORDERS[instruction](lane, count) for lane in range(count)]
    return tuple(lane * size + byte for lane in taken for byte in range(size))


def _operands(wanted: Sequence[_Byte], order: Sequence[int]) -> tuple[Node, Node] | None:
    """The two registers from which this order of bytes gives the wanted ones, if there are such."""
    found: dict[int, Node] = {}
    for (register, place), taken in zip(wanted, order, strict=False):
        operand, own_place = divmod(taken, REGISTER_BYTES)
        if place != own_place or found.setdefault(operand, register) is not register:
            return None
    return found[0], found.get(1, found[0])


def _in_one_instruction(wanted: Sequence[_Byte], dtype: DType) -> Node | None:
    register, start = wanted[0]
    consecutive = range(start, start + REGISTER_BYTES)
    if start % dtype.size == 0 and (pair := _operands(wanted, consecutive)):
        return (
            intrinsic(lanes.EXTRACT, dtype, *pair, start // dtype.size, hint="moved") if start else register
        )
    # Neighbours that stay together can move as one wider lane.
    wider_types = [wide for wide in (u16, u32, u64) if wide.size > dtype.size]
    for wide in (dtype, *wider_types):
        if moved := _moved_as(wide, wanted, dtype):
            return reinterpret(moved, wide, dtype)
    return None


def _moved_as(wide: DType, wanted: Sequence[_Byte], dtype: DType) -> Node | None:
    register, start = wanted[0]
    lane, offset = divmod(start, wide.size)
    one_lane_repeated = [start + at % wide.size for at in range(REGISTER_BYTES)]
    if offset == 0 and _operands(wanted, one_lane_repeated):
        return intrinsic(lanes.REPEAT_LANE, wide, reinterpret(register, dtype, wide), lane, hint="repeated")
    for instruction in _ORDERS:
        if pair := _operands(wanted, _byte_order(instruction, wide.size)):
            operands = [reinterpret(each, dtype, wide) for each in pair]
            return intrinsic(instruction, wide, *operands, hint="mixed")
    return None


def _looked_up(neon: Selector, wanted: Sequence[_Byte], dtype: DType) -> Node:
    """One lookup for each register. A table of several would need them side by side, and so copies."""
    result = None
    for source in dict.fromkeys(register for register, _ in wanted):
        places = [place if register is source else _NO_BYTE for register, place in wanted]
        places += [_NO_BYTE] * (REGISTER_BYTES - len(places))
        (order,) = neon.parts(vector([build.const(place, u8) for place in places]))
        table = reinterpret(source, dtype, u8)
        if result is None:
            result = intrinsic(lanes.LOOK_UP_1, u8, table, order, hint="picked")
        else:
            result = intrinsic(lanes.LOOK_UP_OR_KEEP_1, u8, result, table, order, hint="picked")
    assert result
    return reinterpret(result, u8, dtype)
