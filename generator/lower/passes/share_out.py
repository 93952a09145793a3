"""Gives a caller its share of a kernel for fixed shapes: the same fraction of every loop over one axis.

    for h in 0..8 step 2:    =>    for h in 2 * part_start..2 * part_end step 2:     (of 4 parts)

What lies outside such loops belongs to the last part.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.poly import ceil_div

from ..ir.program import LoopProgram, Parts, joined
from ..ir.statements import Body, For, Let, Statement, when


def share_out(program: LoopProgram) -> LoopProgram:
    if (parts := program.parts) is None or not parts.axis:
        return program
    return program.replace_nests(
        lambda nest: (replace(nest, body=joined(_shared(statement, parts) for statement in nest.body)),)
    )


def _shared(statement: Statement, parts: Parts) -> Body:
    if isinstance(statement, Let):
        return (statement,)
    if not isinstance(statement, For) or statement.axis != parts.axis or statement.start is None:
        return when(build.test(parts.wanted.end - parts.total), statement, sealed=True)
    steps = ceil_div(statement.end - statement.start, statement.step)
    start, end = (statement.start + steps * bound // parts.total * statement.step for bound in parts.wanted)
    return (replace(statement, start=start, end=end),)
