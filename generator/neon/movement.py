"""Nodes that move lanes and compute nothing."""

from __future__ import annotations

from acl_gen.dsl.dtypes import DType, s32, u8, u64
from acl_gen.dsl.graph import Node

from ..c.code import VariablePart, call, code, pointer
from ..c.render import render
from . import memory
from .across import each_across
from .registers import (
    Registers,
    count_for,
    held,
    intrinsic,
    is_from_half,
    lanes_in,
    register_type,
    reinterpret,
    unsigned,
)
from .selector import Selector
from .shuffles import shuffled


def move(neon: Selector, node: Node) -> Registers | None:
    dtype = held(node.dtype)
    count = count_for(dtype, node.lanes)
    match node.op:
        case "scalar":  # a parameter of a helper
            return [node]
        case "variable":
            return [Node("variable", dtype, (), VariablePart(node.attr.name, at)) for at in range(count)]
        case "splat":
            return [neon.repeated(node.args[0])] * count
        case "vector":
            step = lanes_in(dtype)
            return [_assembled(neon, node.args[at : at + step], dtype) for at in range(0, node.lanes, step)]
        case "load":
            return memory.load(neon, node)
        case "reload":
            return memory.reload(neon, node)
        case "field":
            return memory.field(node)
        case "lookup":
            return memory.look_up(neon, node)
        case "shuffle":
            return shuffled(neon, node)
        case "join":
            return _joined(neon, node)
        case "row":
            sums = [reinterpret(register, s32, u64) for register in neon.parts(node.args[0])]
            pairs = [(sums[at : at + 2] * 2)[:2] for at in range(0, len(sums), 2)]
            return [reinterpret(intrinsic(f"vzip{node.attr + 1}q", u64, *pair), u64, s32) for pair in pairs]
        case "bitcast" | "regroup":
            return [reinterpret(r, held(node.args[0].dtype), dtype) for r in neon.parts(node.args[0])]
    return None


def _assembled(neon: Selector, lanes: tuple[Node, ...], dtype: DType) -> Node:
    if all(lane.op == "const" for lane in lanes):
        listed = [neon.scalar(lane) for lane in (lanes + lanes[-1:] * 16)[: lanes_in(dtype)]]
        values = ", ".join(f"{{{at}}}" for at in range(len(listed)))
        template = f"vld1q_{dtype}(((const {neon.ctype(dtype)}[]){{{{{values}}}}}))"
        return code(template, register_type(dtype), *listed, hint="lanes")
    if totals := each_across(neon, lanes):
        return totals
    register = neon.repeated(lanes[0])
    for at, lane in enumerate(lanes[1:], 1):
        if (
            lane.op == "load"
            and not lane.attr.guards
            and lane.dtype.bits == neon.buffers[lane.attr.buffer].dtype.bits
        ):
            source = pointer(lane.attr.buffer, lane.attr.position[0], *map(neon.scalar, lane.args[1:]))
            register = intrinsic("vld1q_lane", dtype, source, register, at, hint="gathered")
        elif lane is not lanes[0]:
            register = intrinsic("vsetq_lane", dtype, neon.scalar(lane), register, at, hint="gathered")
    return register


def _as_bytes(neon: Selector, register: Node, dtype: DType) -> Node:
    if not is_from_half(register, dtype):
        return reinterpret(register, dtype, u8)
    name = f"whole_from_{dtype}"
    text = render("neon/whole.c.j2", name=name, half=register_type(dtype, 64), suffix=dtype.name)
    neon.helpers[name] = text.strip()
    return call(name, register_type(u8), *register.args, hint=register.attr.hint)


def _joined(neon: Selector, node: Node) -> Registers:
    """Interleave vectors of bytes, in rounds that each double the width."""
    columns = [[_as_bytes(neon, r, arg.dtype) for r in neon.parts(arg)] for arg in node.args]
    dtype = u8
    while len(columns) > 1:
        wide = unsigned(2 * dtype.bits)
        columns = [
            [
                reinterpret(
                    intrinsic(f"vzip{at % 2 + 1}q", dtype, a[at // 2], b[at // 2], hint="joined"),
                    dtype,
                    wide,
                )
                for at in range(count_for(wide, node.lanes))
            ]
            for a, b in zip(columns[::2], columns[1::2], strict=True)
        ]
        dtype = wide
    return columns[0]
