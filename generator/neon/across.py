"""The lanes of a vector combined into one value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node

from ..c.scalar import HINTS
from ..lower.ir.values import lane_of
from .instructions import arithmetic
from .instructions.rows import Instruction
from .primitives import INSTRUCTIONS
from .registers import in_pairs, intrinsic, lanes_in, low, wrapping_intrinsic
from .selector import Selector


class Folds(NamedTuple):
    whole_register: Instruction
    half_register: Instruction
    neighbours: Instruction


_FOLDS = {
    "add": Folds(arithmetic.ADD_ACROSS, arithmetic.ADD_ACROSS_HALF, arithmetic.ADD_PAIRS),
    "min": Folds(arithmetic.MINIMUM_ACROSS, arithmetic.MINIMUM_ACROSS_HALF, arithmetic.MINIMUM_PAIRS),
    "max": Folds(arithmetic.MAXIMUM_ACROSS, arithmetic.MAXIMUM_ACROSS_HALF, arithmetic.MAXIMUM_PAIRS),
}


def across(neon: Selector, node: Node) -> Node:
    (value,), kind, dtype = node.args, node.attr, node.dtype
    if _folds_whole_registers(neon, node):
        instruction, operand = _FOLDS[kind].whole_register, _one_register(neon, node)
    elif _folds_half_a_register(neon, node):
        instruction, operand = _FOLDS[kind].half_register, low(neon.parts(value)[0], dtype)
    else:
        lanes = [lane_of(value, lane) for lane in range(value.lanes)]
        return neon.scalar(reduce(lambda a, b: build.make(kind, a, b), lanes))
    return intrinsic(instruction, dtype, operand, ctype=neon.ctype(dtype), hint=HINTS[kind])


def each_across(neon: Selector, lanes: Sequence[Node]) -> Node | None:
    """A register whose lanes are each the total of a vector. Pairs are added in the order of `across`."""
    kind, dtype = lanes[0].attr, lanes[0].dtype
    if not all(
        lane.op == "across" and lane.attr == kind and _folds_whole_registers(neon, lane) for lane in lanes
    ):
        return None
    registers = [_one_register(neon, lane) for lane in lanes]
    lanes_per_total = lanes_in(dtype)
    while lanes_per_total > 1:
        registers = [
            intrinsic(_FOLDS[kind].neighbours, dtype, *pair, hint="pairs") for pair in in_pairs(registers)
        ]
        lanes_per_total //= 2
    return registers[0]


def _folds_whole_registers(neon: Selector, node: Node) -> bool:
    """The vector must fill its registers, since spare lanes may hold anything."""
    fills_registers = node.args[0].lanes % lanes_in(node.dtype) == 0
    return fills_registers and node.attr in _FOLDS and neon.has(_FOLDS[node.attr].whole_register, node.dtype)


def _folds_half_a_register(neon: Selector, node: Node) -> bool:
    fills_half = 2 * node.args[0].lanes == lanes_in(node.dtype)
    return fills_half and node.attr in _FOLDS and neon.has(_FOLDS[node.attr].half_register, node.dtype)


def _one_register(neon: Selector, node: Node) -> Node:
    """The vector's registers, combined lane by lane."""
    total, *others = neon.parts(node.args[0])
    for register in others:
        total = wrapping_intrinsic(INSTRUCTIONS[node.attr], node.dtype, total, register, hint="partial")
    return total
