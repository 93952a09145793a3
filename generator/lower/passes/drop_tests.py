"""Drops the guards and tests that unrolling has decided.

    src[h + 1] if h + 1 >= 0 else 0    =>    src[h + 1]

It relies only on what holds in the whole window, and in all turns of a reduction's loop of a fixed length, so
that a load stays safe wherever it is hoisted to.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Names, Node, operation_bits
from acl_gen.dsl.poly import Poly, poly

from ..ir.program import LoopProgram, values_of, with_bodies, with_values
from ..ir.statements import Body, For, Statement
from ..ir.values import rewritten, with_args, with_indices

_TESTED = operation_bits("load", "gather", "test")


def drop_tests(program: LoopProgram) -> LoopProgram:
    return program.replace_nests(
        lambda nest: (replace(nest, body=_decided_block(nest.body, nest.facts, program.names)),)
    )


def _decided_block(body: Body, facts: Facts, names: Names) -> Body:
    def decided(condition: Poly, node: Node) -> Poly:
        outcome = facts.for_load(node.free).decide(condition)
        return condition if outcome is None else poly(0 if outcome else -1)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "test":
            return build.test(decided(node.attr, node))
        if node.op not in ("load", "gather") or not node.attr.guards:
            return with_args(node, args)
        guards = tuple(decided(guard, node) for guard in node.attr.guards)
        if guards == node.attr.guards:
            return with_args(node, args)
        tested = Node(node.op, node.dtype, node.args, node.attr._replace(guards=guards), node.lanes)
        return with_indices(tested, args, lambda index: index)

    def with_inner_blocks(statement: Statement) -> Statement:
        return with_bodies(statement, lambda inner: _decided_block(inner, _inside(statement, facts), names))

    body = tuple(map(with_inner_blocks, body))
    return with_values(body, rewritten(values_of(body), lambda node: node.inside & _TESTED != 0, rule, names))


def _inside(statement: Statement, facts: Facts) -> Facts:
    if not isinstance(statement, For) or statement.axis or statement.start is None:
        return facts
    first, end = statement.start.value, statement.end.value
    if first is None or end is None or first * statement.scale >= end:
        return facts
    return facts.bounding(statement.name, first, (end - 1) // statement.scale)
