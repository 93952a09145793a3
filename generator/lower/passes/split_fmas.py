"""Multiplies and then adds, on a target that emulates a fused multiply-add.

    fma(a, b, c)    =>    a * b + c

The last bits of floats change. Where that would change more, the slow form stays: in a kernel that stores
integers, and in a kernel or a function that takes the rounding error of a product, as `pow` does.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace

from acl_gen.dsl.graph import Function, Node, find

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import rewritten, with_args


def split_fmas(program: LoopProgram) -> LoopProgram:
    def split_block(body: Body, nest: Nest) -> Body:
        return with_values(body, rewritten(values_of(body), lambda _: True, _split, program.names))

    if program.target.has_fast_fma:
        return program
    written = (buffer for buffer in program.buffers.values() if buffer.role in ("output", "inout"))
    if not all(buffer.dtype.is_float for buffer in written) or _takes_an_error(values_of(program.body)):
        return program
    return program.map_blocks(split_block)


def _split(node: Node, args: tuple[Node, ...]) -> Node:
    if node.op == "fma":
        product = Node("mul", node.dtype, args[:2], None, node.lanes)
        return Node("add", node.dtype, (product, args[2]), None, node.lanes)
    if node.op == "call":
        return Node("call", node.dtype, args, _split_function(node.attr), node.lanes)
    return with_args(node, args)


@functools.lru_cache(maxsize=256)
def _split_function(function: Function) -> Function:
    if _takes_an_error([function.body]):
        return function
    names = dict(function.names)
    body = rewritten([function.body], lambda _: True, _split, names).get(function.body, function.body)
    if body is function.body:
        return function
    return replace(function, name=f"{function.name}_unfused", body=body, names=names)


def _takes_an_error(values: Iterable[Node]) -> bool:
    """Whether a fused product has its own rounded self subtracted from it."""

    def unsigned(node: Node) -> Node:
        return node.args[0] if node.op == "neg" else node

    for node in find(values, "fma"):
        *factors, addend = map(unsigned, node.args)
        if addend.op == "mul" and {*map(unsigned, addend.args)} == {*factors}:
            return True
    return False
