"""The range of an integer sum whose products share a factor, where each product's own range says too little.

    front * a + back * (255 - a) of bytes    is at most 255 * 255, not twice that

This is not part of `span`, which decides what a trace keeps as it is written, and so the key of its tuning.
"""

from __future__ import annotations

from itertools import product

from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.spans import span

_ARITHMETIC = ("add", "sub", "mul")
_MOST_OPERANDS = 6  # each doubles the corners to try; a bilinear sample has four pixels and two weights
_MOST_OPERATIONS = 24


def span_at_corners(node: Node) -> tuple[int, int]:
    """A polynomial in which no operand is squared has its extremes where each operand has one."""
    expanded = _as_polynomial(node)
    if expanded is None:
        return span(node)
    total, ranges = expanded
    values = [total.evaluate(dict(zip(ranges, corner, strict=True))) for corner in product(*ranges.values())]
    low, high = min(values), max(values)
    # Steps on the way may wrap: a result that fits its type is exact all the same.
    return (low, high) if node.dtype.min <= low and high <= node.dtype.max else span(node)


def _as_polynomial(node: Node) -> tuple[Poly, dict[str, tuple[int, int]]] | None:
    """With the range of each of its symbols. None if it is large, or squares an operand."""
    operations = list(walk([node], lambda inner: inner.op in _ARITHMETIC))
    if not 0 < len(operations) <= _MOST_OPERATIONS:
        return None
    values: dict[Node, Poly] = {}
    ranges: dict[str, tuple[int, int]] = {}
    for operation in operations:
        for operand in operation.args:
            if operand.op == "const":
                values[operand] = poly(int(operand.value))
            elif operand not in values:
                name = f"operand{len(ranges)}"
                values[operand], ranges[name] = poly(name), span(operand)
        left, right = (values[operand] for operand in operation.args)
        if len(ranges) > _MOST_OPERANDS or (operation.op == "mul" and left.symbols & right.symbols):
            return None
        values[operation] = _applied(operation.op, left, right)
    return values[node], ranges


def _applied(op: str, left: Poly, right: Poly) -> Poly:
    if op == "mul":
        return left * right
    return left + right if op == "add" else left - right
