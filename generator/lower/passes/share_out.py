"""Gives a caller its share of a kernel for fixed shapes: the same fraction of every loop over one axis.

    for h in 0..8 step 2:    =>    for h in 2 * part_start..2 * part_end step 2:     (of 4 parts)

What lies outside such loops belongs to the last part.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from acl_gen.dsl import build
from acl_gen.dsl.poly import ZERO, ceil_div

from ..ir.program import LoopProgram, Parts
from ..ir.statements import Body, For, Let, Statement, when


def share_out(program: LoopProgram) -> LoopProgram:
    if (parts := program.parts) is None or not parts.axis:
        return program
    return program.replace_nests(lambda nest: (replace(nest, body=_shared_block(nest.body, parts)),))


def _shared_block(body: Body, parts: Parts) -> Body:
    def is_shared(statement: Statement) -> bool:
        return isinstance(statement, For) and statement.axis == parts.axis and statement.start is not None

    result: list[Statement] = []
    for are_loops, run in groupby(body, is_shared):
        statements = [*run]
        if are_loops:
            result += [_shared(loop, parts) for loop in statements if isinstance(loop, For)]
            continue
        result += [each for each in statements if isinstance(each, Let)]
        others = (each for each in statements if not isinstance(each, Let))
        result += when(build.test(parts.wanted.end - parts.total), *others, sealed=True)
    return tuple(result)


def _shared(loop: For, parts: Parts) -> For:
    first = loop.start or ZERO
    steps = ceil_div(loop.end - first, loop.step)
    start, end = (first + steps * bound // parts.total * loop.step for bound in parts.wanted)
    return replace(loop, start=start, end=end)
