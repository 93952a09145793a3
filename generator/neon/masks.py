"""Conditions as vectors whose lanes are all ones or all zeros."""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import boolean, u8
from acl_gen.dsl.graph import Node

from ..c.code import code
from ..c.scalar import HINTS
from ..lower.ir.values import inlined
from .conversions import resize_mask
from .instructions.arithmetic import AND, EQUAL, LESS, LESS_OR_EQUAL, NOT, OR, SELECT, XOR
from .instructions.lanes import GET_LANE
from .registers import Registers, intrinsic, lanes_in, reinterpret, unsigned
from .selector import Selector

_COMPARISONS = {"lt": LESS, "le": LESS_OR_EQUAL, "eq": EQUAL}
_LOGIC = {"and": AND, "or": OR, "xor": XOR, "select": SELECT}
_FROM_SCALARS = ("splat", "vector")
_USUAL_BITS = 32  # for a condition made of scalars, which costs the same in any width


def mask(neon: Selector, node: Node, bits: int) -> Registers:
    """A condition as lanes of so many bits, all ones where it holds."""
    return neon.recursion.call(_selected, neon, node, bits, key=(node, bits))


def _selected(neon: Selector, node: Node, bits: int) -> Registers:
    if node.op in _FROM_SCALARS:
        dtype = unsigned(bits)
        ones, zeros = build.const(dtype.max, dtype), build.const(0, dtype)
        lanes = tuple(build.make("select", arg, ones, zeros) for arg in node.args)
        return neon.parts(Node(node.op, dtype, lanes, None, node.lanes))
    if node.op == "call":
        return mask(neon, inlined(node), bits)
    own_bits = natural_bits(node)
    masks = _compared(neon, node) if node.op in _COMPARISONS else _combined(neon, node, own_bits)
    return resize_mask(masks, own_bits, bits, node.lanes)


def _compared(neon: Selector, node: Node) -> Registers:
    source = node.args[0].dtype
    masks = [
        intrinsic(_COMPARISONS[node.op], unsigned(source.bits), *operands, of=source, hint=HINTS[node.op])
        for operands in neon.side_by_side(*node.args)
    ]
    if node in neon.names:
        for register in masks:
            neon.names.setdefault(register, neon.names[node])
    return masks


def _combined(neon: Selector, node: Node, bits: int) -> Registers:
    dtype = unsigned(bits)
    arguments = [mask(neon, arg, bits) for arg in node.args]
    if node.op == "not":  # as bytes, since 64-bit lanes lack the instruction
        inverted = [intrinsic(NOT, u8, reinterpret(each, dtype, u8), hint="unless") for each in arguments[0]]
        return [reinterpret(each, u8, dtype) for each in inverted]
    return [
        intrinsic(_LOGIC[node.op], dtype, *operands, hint="mask") for operands in zip(*arguments, strict=True)
    ]


def natural_bits(node: Node) -> int:
    """The width in which a condition is cheapest."""
    while node.op not in _COMPARISONS:
        vectors = [arg for arg in node.args if arg.dtype == boolean and arg.op not in _FROM_SCALARS]
        if not vectors:
            return _USUAL_BITS
        node = vectors[0]
    return node.args[0].dtype.bits


def lane(neon: Selector, node: Node) -> Node:
    """One lane of a condition, as a C truth value."""
    (condition,) = node.args
    dtype = unsigned(natural_bits(condition))
    register, place = divmod(node.attr, lanes_in(dtype))
    template = f"{GET_LANE.of(dtype).name}({{0}}, {place}) != 0"
    return code(template, "int", neon.parts(condition)[register], form="infix")
