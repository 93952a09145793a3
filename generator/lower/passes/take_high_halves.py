"""Takes the high halves of lanes with a shuffle, where a shift and a cut would drop the low halves.

    u16(x >> 16)    =>    shuffle(regroup_u16(x), (1, 3, 5, 7))
    u8(x >> 23)     =>    u8(shuffle(regroup_u16(x), (1, 3, 5, 7)) >> 7)

Here x has four lanes of u32. One shuffle narrows two registers, and half as many are left to shift.
Division by a constant ends in this way.
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import plain
from acl_gen.dsl.graph import Node

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import converted, is_number, lane_of, lanewise, regrouped, rewritten, shuffle, with_args


def take_high_halves(program: LoopProgram) -> LoopProgram:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        return _from_high_halves(with_args(node, args))

    def with_high_halves(body: Body, nest: Nest) -> Body:
        return with_values(body, rewritten(values_of(body), lambda _: True, rule, program.names))

    return program.map_blocks(with_high_halves) if program.target.packs_lanes else program


def _from_high_halves(node: Node) -> Node:
    """The same value, from lanes that are halved for as long as their low halves are not needed."""
    if node.op != "cast" or node.lanes == 1 or not node.dtype.is_integer:
        return node
    (shift,) = node.args
    if shift.op != "shr" or not is_number(shift.args[1]):
        return node
    wide, count = shift.args[0], lane_of(shift.args[1], 0).value
    half_bits = wide.dtype.bits // 2
    if node.dtype.bits > half_bits or not half_bits <= count < wide.dtype.bits:
        return node
    # The halves are signed if the whole is, so the rest of the shift brings in the same bits.
    half = plain(wide.dtype.kind, half_bits)
    high_halves = shuffle([regrouped(wide, half)], range(1, 2 * wide.lanes, 2))
    shifted = lanewise("shr", high_halves, build.const(count - half_bits, half))
    return _from_high_halves(converted(shifted, node.dtype))
