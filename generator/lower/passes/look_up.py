"""Looks a vector of indices up in a small table that registers hold.

    table[within(keys, (0, 15)) : 16]    =>    lookup(table[0 : 16 bytes], u8(keys))

An entry of several bytes is looked up byte by byte.
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import plain, u8
from acl_gen.dsl.graph import Node, operation_bits

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import EACH, TableBytes, converted, lanewise, regrouped, rewritten, with_args
from .gathers import replace_gathers


def look_up(program: LoopProgram) -> LoopProgram:
    def looked_up_block(body: Body, nest: Nest) -> Body:
        body = replace_gathers(
            body, lambda gather, args: _looked_up(gather, args, nest, program), program.names
        )
        return with_values(body, rewritten(values_of(body), _is_marked, _unmarked, program.names))

    return program.map_blocks(looked_up_block)


def _is_marked(node: Node) -> bool:
    return node.inside & operation_bits("within") != 0


def _unmarked(node: Node, args: tuple[Node, ...]) -> Node:
    return args[0] if node.op == "within" else with_args(node, args)


def _looked_up(gather: Node, args: tuple[Node, ...], nest: Nest, program: LoopProgram) -> Node | None:
    buffer, address, guards, _ = gather.attr
    if len(args) != 2 or args[1].op != "within" or args[1].lanes == 1 or guards or EACH in address.symbols:
        return None
    (index,), (low, high), size = args[1].args, args[1].attr, gather.dtype.size
    slope = address.slope("@1")
    stride = slope.value if slope else None
    if (
        stride is None
        or stride < 1
        or (stride > 1 and (stride > nest.solid.get(buffer, 0) or high - low < 2))
    ):
        return None
    table = TableBytes(buffer, address.substitute({"@1": low}), ((high - low) * stride + 1) * size)
    if table.size > program.target.table_bytes:
        return None
    # Each byte of a key is the place of that byte of the entry.
    wide = plain("uint", gather.dtype.bits)
    entry = lanewise("sub", converted(index, wide), build.const(low, wide))
    each_byte = int.from_bytes([1] * size, "little")
    keys = lanewise("mul", entry, build.const(stride * size * each_byte % (wide.max + 1), wide))
    keys = lanewise("add", keys, build.const(int.from_bytes(range(size), "little"), wide))
    found = Node("lookup", u8, (regrouped(keys, u8),), table, gather.lanes * size)
    return regrouped(found, gather.dtype)
