"""Conditions as vectors whose lanes are all ones or all zeros."""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import boolean, u8
from acl_gen.dsl.graph import Node

from ..c.code import code
from ..c.scalar import HINTS
from ..lower.ir.values import inlined
from .conversions import resize_mask
from .registers import Registers, intrinsic, reinterpret, unsigned
from .selector import Selector

_COMPARISONS = {"lt": "vcltq", "le": "vcleq", "eq": "vceqq"}
_LOGIC = {"and": "vandq", "or": "vorrq", "xor": "veorq", "select": "vbslq"}


def mask(neon: Selector, node: Node, bits: int) -> Registers:
    """A condition as lanes of so many bits, all ones where it holds."""
    return neon.recursion.call(_selected, neon, node, bits, key=(node, bits))


def _selected(neon: Selector, node: Node, bits: int) -> Registers:
    dtype = unsigned(bits)
    if node.op in _COMPARISONS:
        source = node.args[0].dtype
        rows = zip(*map(neon.parts, node.args), strict=True)
        masks = [
            intrinsic(_COMPARISONS[node.op], unsigned(source.bits), *r, of=source, hint=HINTS[node.op])
            for r in rows
        ]
        for each in masks if node in neon.names else ():
            neon.names.setdefault(each, neon.names[node])
        return resize_mask(masks, source.bits, bits, node.lanes)
    if node.op in ("splat", "vector"):
        ends = build.const(dtype.max, dtype), build.const(0, dtype)
        lanes = tuple(build.make("select", arg, *ends) for arg in node.args)
        return neon.parts(Node(node.op, dtype, lanes, None, node.lanes))
    if node.op == "call":
        return mask(neon, inlined(node), bits)
    own = natural_bits(node)
    rows = zip(*(mask(neon, arg, own) for arg in node.args), strict=True)
    if node.op == "not":
        masks = [
            intrinsic("vmvnq", u8, reinterpret(each, unsigned(own), u8), hint="unless") for (each,) in rows
        ]
        masks = [reinterpret(each, u8, unsigned(own)) for each in masks]
    else:
        name = _LOGIC[node.op]
        masks = [intrinsic(name, unsigned(own), *row, hint="mask") for row in rows]
    return resize_mask(masks, own, bits, node.lanes)


def natural_bits(node: Node) -> int:
    """The width in which a condition is cheapest."""
    while node.op not in _COMPARISONS:
        vectors = [arg for arg in node.args if arg.dtype == boolean and arg.op not in ("splat", "vector")]
        if not vectors:
            return 32
        node = vectors[0]
    return node.args[0].dtype.bits


def lane(neon: Selector, node: Node) -> Node:
    """One lane of a condition, as a C truth value."""
    bits = natural_bits(node.args[0])
    register, place = divmod(node.attr, 128 // bits)
    return code(
        f"vgetq_lane_u{bits}({{0}}, {place}) != 0", "int", neon.parts(node.args[0])[register], form="infix"
    )
