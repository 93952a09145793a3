"""The lanes of a vector combined into one value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node

from ..c.code import call
from ..c.scalar import HINTS
from ..lower.ir.values import lane_of
from .registers import intrinsic, lanes_in, low, reinterpret, unsigned
from .selector import Selector

# By primitive: on two registers, over a whole one, over half of one, and on neighbouring lanes.
_INSTRUCTIONS = {
    "add": ("vaddq", "vaddvq", "vaddv", "vpaddq"),
    "min": ("vminq", "vminvq", "vminv", "vpminq"),
    "max": ("vmaxq", "vmaxvq", "vmaxv", "vpmaxq"),
}


def _has_instructions(node: Node) -> bool:
    is_long_extreme = node.attr != "add" and node.dtype.is_integer and node.dtype.bits == 64
    return node.attr in _INSTRUCTIONS and not is_long_extreme


def _fills_registers(node: Node) -> bool:
    """Else the spare lanes of one may hold anything."""
    return node.args[0].lanes % lanes_in(node.dtype) == 0


def _one_register(neon: Selector, node: Node) -> Node:
    name, dtype = _INSTRUCTIONS[node.attr][0], node.dtype
    first, *others = neon.parts(node.args[0])
    if not others:
        return first
    # A signed sum may wrap, and GCC writes vaddq with C's operator.
    computed = unsigned(dtype.bits) if node.attr == "add" and dtype.kind == "int" else dtype
    total = reinterpret(first, dtype, computed)
    for register in others:
        total = intrinsic(name, computed, total, reinterpret(register, dtype, computed), hint="partial")
    return reinterpret(total, computed, dtype)


def across(neon: Selector, node: Node) -> Node:
    (value,), kind, dtype = node.args, node.attr, node.dtype
    if _has_instructions(node) and _fills_registers(node):
        return call(
            f"{_INSTRUCTIONS[kind][1]}_{dtype}",
            neon.ctype(dtype),
            _one_register(neon, node),
            hint=HINTS[kind],
        )
    if _has_instructions(node) and dtype.is_integer and 2 * value.lanes == lanes_in(dtype) > 2:
        half = low(neon.parts(value)[0], dtype)
        return call(f"{_INSTRUCTIONS[kind][2]}_{dtype}", neon.ctype(dtype), half, hint=HINTS[kind])
    lanes = [lane_of(value, lane) for lane in range(value.lanes)]
    return neon.scalar(reduce(lambda a, b: build.make(kind, a, b), lanes))


def each_across(neon: Selector, lanes: Sequence[Node]) -> Node | None:
    """A register whose lanes are each the total of a vector. Pairs are added in the order of `across`."""
    first = lanes[0]
    if not all(lane.op == "across" and lane.attr == first.attr and _fills_registers(lane) for lane in lanes):
        return None
    if not _has_instructions(first):
        return None
    registers, width = [_one_register(neon, lane) for lane in lanes], lanes_in(first.dtype)
    while width > 1:
        pairs = zip(registers[::2], [*registers[1::2], registers[-1]], strict=False)
        registers = [
            intrinsic(_INSTRUCTIONS[first.attr][3], first.dtype, *pair, hint="pairs") for pair in pairs
        ]
        width //= 2
    return registers[0]
