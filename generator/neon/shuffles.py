"""Lanes in another order: by one instruction where one has that order, and else by a table lookup."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, u8
from acl_gen.dsl.graph import Node

from ..lower.ir.values import vector
from .registers import REGISTER_BYTES, Registers, held, intrinsic, lanes_in, reinterpret, unsigned
from .selector import Selector

# For each instruction, the lane that it puts in lane i of n. Those of its second register count from n.
_ORDERS: dict[str, Callable[[int, int], int]] = {
    "vzip1q": lambda i, n: i // 2 + i % 2 * n,
    "vzip2q": lambda i, n: n // 2 + i // 2 + i % 2 * n,
    "vuzp1q": lambda i, n: 2 * i,
    "vuzp2q": lambda i, n: 2 * i + 1,
    "vtrn1q": lambda i, n: i - i % 2 + i % 2 * n,
    "vtrn2q": lambda i, n: i - i % 2 + 1 + i % 2 * n,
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
def _byte_order(name: str, size: int) -> tuple[int, ...]:
    lanes = REGISTER_BYTES // size
    return tuple(_ORDERS[name](lane, lanes) * size + byte for lane in range(lanes) for byte in range(size))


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
    if start % dtype.size == 0 and (pair := _operands(wanted, range(start, start + REGISTER_BYTES))):
        return intrinsic("vextq", dtype, *pair, start // dtype.size, hint="moved") if start else register
    for size in (size for size in (1, 2, 4, 8) if size >= dtype.size):
        wide = dtype if size == dtype.size else unsigned(8 * size)
        if start % size == 0 and _operands(wanted, [start + at % size for at in range(REGISTER_BYTES)]):
            repeated = intrinsic(
                "vdupq_laneq", wide, reinterpret(register, dtype, wide), start // size, hint="repeated"
            )
            return reinterpret(repeated, wide, dtype)
        for name in _ORDERS:
            if pair := _operands(wanted, _byte_order(name, size)):
                operands = (reinterpret(each, dtype, wide) for each in pair)
                return reinterpret(intrinsic(name, wide, *operands, hint="mixed"), wide, dtype)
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
            result = intrinsic("vqtbl1q", u8, table, order, hint="picked")
        else:
            result = intrinsic("vqtbx1q", u8, result, table, order, hint="picked")
    assert result
    return reinterpret(result, u8, dtype)
