"""Lets one matrix instruction serve two rows whose dot products of 8 bytes have the same weights.

    dst[m] = add(sdot(splat(x[m, k]), w[k]) for k in 0..n)
    dst[m + 1] = add(sdot(splat(x[m + 1, k]), w[k]) for k in 0..n)
      =>
    both = add(rows(x[m, k], x[m + 1, k], w[k]) for k in 0..n)
    dst[m] = row(both, 0)
    dst[m + 1] = row(both, 1)

A row that finds no partner is paired with itself.
"""

from __future__ import annotations

from collections.abc import Hashable

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import u64
from acl_gen.dsl.graph import Node, find, operation_bits

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import DOTS, Accumulation, lanewise, rewritten, splat, with_args

_DOTS = operation_bits(*DOTS)
_PAIRED_BYTES = 8


def pair_rows(program: LoopProgram) -> LoopProgram:
    def paired_block(body: Body, nest: Nest) -> Body:
        roots = values_of(body)
        partners = _partners(roots)

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node not in partners:
                return with_args(node, args)
            first, second = partners[node]
            row = Node("row", node.dtype, (_both(first, second),), int(node is not first), node.lanes)
            return lanewise("add", row, args[0]) if node.op == "accumulate" else row

        return with_values(body, rewritten(roots, lambda node: node.inside & _DOTS != 0, rule, program.names))

    return program.map_blocks(paired_block) if program.target.dot_bytes == _PAIRED_BYTES else program


def _parts(total: Node) -> tuple[Node, ...]:
    return total.args[1:] if total.op == "accumulate" else (total,)


def _partners(roots: list[Node]) -> dict[Node, tuple[Node, Node]]:
    """For each whole sum that can be paired, the pair that it is in."""
    shapes = {node: _shape(node) for node in find(roots, "terms", "accumulate", *DOTS)}
    inner = {part for node, shape in shapes.items() if shape for part in _below(node)}
    alike: dict[Hashable, list[Node]] = {}
    for node, shape in shapes.items():
        if shape and node not in inner:
            alike.setdefault(shape, []).append(node)
    partners = {}
    for rows in alike.values():
        for at in range(0, len(rows), 2):
            first, second = rows[at], rows[min(at + 1, len(rows) - 1)]
            partners[first] = partners[second] = first, second
    return partners


def _below(node: Node) -> list[Node]:
    if node.op in DOTS:
        return []
    parts = node.args[1:] if node.op == "accumulate" else node.args
    return [inner for part in parts for inner in (part, *_below(part))]


def _shape(node: Node) -> Hashable | None:
    """All of a sum of dot products but its start and its scalar factors. None for any other value."""
    if node.op in DOTS:
        is_by_row = node.args[0].dtype == u64 and node.args[0].op == "splat"
        return (node.op, node.args[1]) if is_by_row else None
    is_sum = node.op == "add" or (node.op in ("terms", "accumulate") and node.attr.kind == "add")
    if not is_sum or node.inside & _DOTS == 0:
        return None
    shapes = [*map(_shape, node.args[1:] if node.op == "accumulate" else node.args)]
    return (node.op, node.attr, *shapes) if all(shapes) else None


def _both(first: Node, second: Node) -> Node:
    lanes = 4 * -(-first.lanes // 2)  # each register holds two rows of two columns

    def zipped(one: Node, other: Node) -> Node:
        if one.op in DOTS:
            return Node(
                "rows", one.dtype, (one.args[0].args[0], other.args[0].args[0], one.args[1]), one.op, lanes
            )
        return Node(one.op, one.dtype, tuple(map(zipped, one.args, other.args)), one.attr, lanes)

    zero = splat(build.const(0, first.dtype), lanes)
    parts = map(zipped, _parts(first), _parts(second))
    return Node("accumulate", first.dtype, (zero, *parts), Accumulation("add"), lanes)
