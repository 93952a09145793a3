"""Starts a sum's accumulator from what is added to the sum, which saves the addition.

    add(src[k] * w[k] for k in 0..n) + bias    =>    add_onto(bias, add(src[k] * w[k] for k in 0..n))

It comes before `vectorise` and the tiles, so that every copy of a sum adds in the same order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Set
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node, operation_bits, walk

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest, Write
from ..ir.values import DOTS, Accumulation, rewritten, with_args

_SUMS = operation_bits("terms", *DOTS)


def seed_sums(program: LoopProgram) -> LoopProgram:
    fixed = program.sources.keys() | program.buffers.keys()

    def has_sum(node: Node) -> bool:
        return node.inside & _SUMS != 0 and node.lanes == 1

    def seeded_write(write: Write, nest: Nest) -> Body:
        roots = values_of([write])
        uses = Counter([*roots, *(arg for node in walk(roots, has_sum) for arg in node.args)])
        terms = {node.args[0] for node in walk(roots, has_sum) if node.op == "terms"}

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            is_seedable = node.op == "add" and not (node in terms and node.dtype.is_integer)
            seeded = _seeded(node, args, uses, fixed) if is_seedable else None
            if seeded and node not in program.names and node.args[0] in program.names:
                program.names.setdefault(seeded, program.names[node.args[0]])
            return seeded or with_args(node, args)

        return with_values((write,), rewritten(roots, has_sum, rule, program.names))

    return program.map_writes(seeded_write)


def _seeded(total: Node, args: tuple[Node, ...], uses: Mapping[Node, int], fixed: Set[str]) -> Node | None:
    parts: list[Node] = []
    starts: list[Node] = []
    for old, arg in zip(total.args, args, strict=True):
        # A sum that is shared, or that some loop around the total does not change, is computed apart.
        is_own = uses[old] == 1 and arg.free - fixed == total.free - fixed
        if is_own and (arg.op in DOTS or (arg.op == "terms" and arg.attr.kind == "add")):
            parts.append(arg)
        elif is_own and arg.op == "accumulate" and arg.attr.kind == "add" and arg.dtype.is_integer:
            starts.append(arg.args[0])
            parts += arg.args[1:]
        else:
            starts.append(arg)
    if not parts:
        return None
    start = reduce(lambda a, b: build.make("add", a, b), starts) if starts else build.const(0, total.dtype)
    return Node("accumulate", total.dtype, (start, *parts), Accumulation("add"))
