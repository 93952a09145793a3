"""Nodes that move lanes and compute nothing."""

from __future__ import annotations

from acl_gen.dsl.dtypes import DType, u8, u64
from acl_gen.dsl.graph import Node

from ..c.code import VariablePart, call, code, pointer
from ..c.render import render
from . import memory
from .across import each_across
from .instructions.lanes import REINTERPRET_HALF, SET_LANE
from .instructions.transfers import LOAD, LOAD_LANE
from .lookups import look_up
from .registers import (
    Registers,
    count_for,
    half_type,
    held,
    in_pairs,
    intrinsic,
    is_from_half,
    lanes_in,
    register_type,
    reinterpret,
    unsigned,
)
from .selector import Selector
from .shuffles import ZIPS, shuffled


def move(neon: Selector, node: Node) -> Registers | None:
    dtype = held(node.dtype)
    count = count_for(dtype, node.lanes)
    match node.op:
        case "scalar":  # a parameter of a helper
            return [node]
        case "variable":
            parts = (Node("variable", dtype, (), VariablePart(node.attr.name, at)) for at in range(count))
            return [reinterpret(part, node.dtype.storage, dtype) for part in parts]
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
            return memory.field(neon, node)
        case "lookup":
            return look_up(neon, node)
        case "shuffle":
            return shuffled(neon, node)
        case "join":
            return _joined(neon, node)
        case "row":
            return _row(neon, node)
        case "bitcast" | "regroup":
            (value,) = node.args
            return [reinterpret(register, held(value.dtype), dtype) for register in neon.parts(value)]
    return None


def _assembled(neon: Selector, lanes: tuple[Node, ...], dtype: DType) -> Node:
    """One register of scalars."""
    if all(lane.op == "const" for lane in lanes):
        return _constants(neon, lanes, dtype)
    if totals := each_across(neon, lanes):
        return totals
    register = neon.repeated(lanes[0])
    for at, lane in enumerate(lanes[1:], 1):
        if _is_plain_load(neon, lane):
            source = pointer(lane.attr.buffer, lane.attr.position[0], *map(neon.scalar, lane.args[1:]))
            register = intrinsic(LOAD_LANE, dtype, source, register, at, hint="gathered")
        elif lane is not lanes[0]:
            register = intrinsic(SET_LANE, dtype, neon.scalar(lane), register, at, hint="gathered")
    return register


def _is_plain_load(neon: Selector, node: Node) -> bool:
    """Of one element, with no guard."""
    if node.op != "load" or node.attr.guards:
        return False
    return node.dtype.bits == neon.buffers[node.attr.buffer].dtype.bits


def _constants(neon: Selector, lanes: tuple[Node, ...], dtype: DType) -> Node:
    """A load from a compound literal. Spare lanes repeat the last."""
    spare = [lanes[-1]] * (lanes_in(dtype) - len(lanes))
    values = [neon.scalar(lane) for lane in (*lanes, *spare)]
    literal = f"(const {neon.ctype(dtype)}[])" + "{{" + memory.places(len(values)) + "}}"
    # The inner brackets keep the commas from an intrinsic that is a macro.
    return code(f"{LOAD.of(dtype).name}(({literal}))", register_type(dtype), *values, hint="lanes")


def _row(neon: Selector, node: Node) -> Registers:
    """The first or the second row of sums that lie in 2 x 2 matrices, one to a register."""
    matrices = [reinterpret(register, node.dtype, u64) for register in neon.parts(node.args[0])]
    rows = [intrinsic(ZIPS[node.attr], u64, *pair) for pair in in_pairs(matrices)]
    return [reinterpret(row, u64, node.dtype) for row in rows]


def _joined(neon: Selector, node: Node) -> Registers:
    """Interleave vectors, in rounds that each double the width."""
    dtype = unsigned(node.args[0].dtype.bits)
    vectors = [
        [_as_bytes(neon, each, arg.dtype) if dtype == u8 else each for each in neon.parts(arg)]
        for arg in node.args
    ]
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [_interleaved(first, second, dtype, node.lanes) for first, second in pairs]
        dtype = unsigned(2 * dtype.bits)
    return vectors[0]


def _interleaved(first: Registers, second: Registers, dtype: DType, lanes: int) -> Registers:
    """Lanes of twice the width, each made of one lane of both vectors."""
    wide, registers = unsigned(2 * dtype.bits), []
    for at in range(count_for(wide, lanes)):
        source, half = divmod(at, 2)
        zipped = intrinsic(ZIPS[half], dtype, first[source], second[source], hint="joined")
        registers.append(reinterpret(zipped, dtype, wide))
    return registers


def _as_bytes(neon: Selector, register: Node, dtype: DType) -> Node:
    if not is_from_half(register, dtype):
        return reinterpret(register, dtype, u8)
    name, as_u64 = f"whole_from_{dtype}", REINTERPRET_HALF.of(dtype, u64).name
    neon.helpers[name] = render("neon/whole.c.j2", name=name, half=half_type(dtype), as_u64=as_u64).strip()
    return call(name, register_type(u8), *register.args, hint=register.attr.hint)
