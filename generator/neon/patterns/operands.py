"""What patterns look for in an operand: a constant, a lane, or a narrower value."""

from __future__ import annotations

from collections.abc import Iterable

from acl_gen.dsl.build import const
from acl_gen.dsl.dtypes import DType, plain
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import fits

from ...lower.ir.values import splat
from ..selector import Selector


def constant_of(node: Node) -> int | None:
    """The number in every lane, if there is one."""
    return node.args[0].value if node.op == "splat" else None


def repeated_lane(neon: Selector, node: Node) -> tuple[Node, int] | None:
    """The register and the lane that a splat repeats."""
    if node.op == "splat" and node.args[0].op == "lane":
        return neon.lane(node.args[0])
    return None


def splat_last(factors: Iterable[Node]) -> list[Node]:
    """Only the last factor of an instruction can be a lane or a scalar."""
    return sorted(factors, key=lambda factor: factor.op == "splat")


def converted(node: Node, dtype: DType) -> Node:
    if node.op == "const":
        return const(node.value, dtype)
    return node if node.dtype == dtype else Node("cast", dtype, (node,), None, node.lanes)


def at_half_width(*nodes: Node) -> list[Node] | None:
    """The same values in one type of half the width, where each is a widened value or a small constant."""
    bits, sources = nodes[0].dtype.bits // 2, []
    for node in nodes:
        inner = node.args[0] if node.op == "splat" else node
        source = inner.args[0] if inner.op == "cast" else inner
        # What is being cut from a wider type may as well be cut further.
        is_cut = source.dtype.bits > node.dtype.bits
        if not source.dtype.is_integer or (inner.op != "const" and source.dtype.bits > bits and not is_cut):
            return None
        sources.append(source)
    kinds = [source.dtype.kind for source in sources if source.op != "const" and source.dtype.bits <= bits]
    if not kinds:
        return None
    for kind in (*kinds, "int"):
        narrow = plain(kind, bits)
        if all(fits(source, narrow) for source in sources):
            return [splat(converted(source, narrow), nodes[0].lanes) for source in sources]
    return None
