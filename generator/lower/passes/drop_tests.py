"""Drops the guards and tests that unrolling has decided.

    src[h + 1] if h + 1 >= 0 else 0    =>    src[h + 1]

It relies only on what holds in the whole window, so that a load stays safe wherever it is hoisted to.
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node, operation_bits
from acl_gen.dsl.poly import Poly, poly

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import rewritten, with_args, with_indices

_TESTED = operation_bits("load", "gather", "test")


def drop_tests(program: LoopProgram) -> LoopProgram:
    def decided_block(body: Body, nest: Nest) -> Body:
        def decided(condition: Poly, node: Node) -> Poly:
            outcome = nest.facts.for_load(node.free).decide(condition)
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

        return with_values(
            body, rewritten(values_of(body), lambda node: node.inside & _TESTED != 0, rule, program.names)
        )

    return program.map_blocks(decided_block)
