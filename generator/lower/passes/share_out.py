"""Gives a caller its share of a kernel for fixed shapes: the same fraction of every loop over one axis.

    for h in 0..8 step 2:    =>    for h in 2 * part_start..2 * part_end step 2:     (of 4 parts)

What lies outside such loops belongs to the last part.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from acl_gen.dsl import build
from acl_gen.dsl.poly import ZERO, ceil_div

from ..ir.program import LoopProgram, Parts, statements, with_bodies
from ..ir.statements import Body, For, Let, Skip, Statement, when


def share_out(program: LoopProgram) -> LoopProgram:
    if (parts := program.parts) is None or not parts.axis:
        return program
    if any(_is_shared(statement, parts) for statement in program.body):  # the loop over chunks
        return replace(program, body=_shared_block(program.body, parts))
    return program.replace_nests(lambda nest: (replace(nest, body=_shared_block(nest.body, parts)),))


def _is_shared(statement: Statement, parts: Parts) -> bool:
    return isinstance(statement, For) and statement.axis == parts.axis and statement.start is not None


def _shared_block(body: Body, parts: Parts) -> Body:
    def has_shared_loop(statement: Statement) -> bool:
        return any(_is_shared(each, parts) for each in statements((statement,)))

    result: list[Statement] = []
    for are_shared, run in groupby(body, has_shared_loop):
        alike = [*run]
        if are_shared:
            result += [
                _shared(each, parts)
                if isinstance(each, For) and _is_shared(each, parts)
                else with_bodies(each, lambda inner: _shared_block(inner, parts))
                for each in alike
            ]
            continue
        result += [each for each in alike if isinstance(each, Let | Skip)]
        others = (each for each in alike if not isinstance(each, Let | Skip))
        result += when(build.test(parts.wanted.end - parts.total), *others, sealed=True)
    return tuple(result)


def _shared(loop: For, parts: Parts) -> For:
    first = loop.start or ZERO
    steps = ceil_div(loop.end - first, loop.step)
    start, end = (first + steps * bound // parts.total * loop.step for bound in parts.wanted)
    return replace(loop, start=start, end=end)
