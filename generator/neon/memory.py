"""Loads and stores of whole, partial and interleaved vectors."""

from __future__ import annotations

from functools import partial

from acl_gen.dsl.dtypes import DType, u8, u16, u32, u64
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly, poly

from ..c.code import Line, call, code, number, pointer
from ..c.render import render
from ..lower.ir.statements import LaneStore
from .instructions import transfers
from .instructions.lanes import GET_LANE, REINTERPRET, REPEAT
from .instructions.rows import Instruction
from .registers import (
    Registers,
    count_for,
    from_half,
    group_type,
    half_intrinsic,
    held,
    intrinsic,
    lanes_in,
    low,
    register_type,
    reinterpret,
)
from .selector import Selector

_FIELD_LOADS = {2: transfers.LOAD_2_FIELDS, 3: transfers.LOAD_3_FIELDS, 4: transfers.LOAD_4_FIELDS}
_FIELD_STORES = {2: transfers.STORE_2_FIELDS, 3: transfers.STORE_3_FIELDS, 4: transfers.STORE_4_FIELDS}
_PIECES = (u64, u32, u16, u8)  # in which part of a register moves


def load(neon: Selector, node: Node) -> Registers:
    """A load's position is its address and, if only some lanes may be read, their count."""
    buffer, (address, *given_count), _ = node.attr
    stored, dtype = held(neon.buffers[buffer].dtype), held(node.dtype)
    elements = node.lanes * node.dtype.size // stored.size
    readable = given_count[0] if given_count else poly(elements)
    computed = [neon.scalar(arg) for arg in node.args[1:]]
    step, registers = lanes_in(stored), []
    for at, first in enumerate(range(0, elements, step)):
        source, count = pointer(buffer, address + first, *computed), readable - first
        if _fills_register(count, stored):
            read = intrinsic(transfers.LOAD, stored, source, hint=buffer)
        elif count == step // 2:
            read = from_half(half_intrinsic(transfers.LOAD_HALF, stored, source, hint=buffer), stored)
        elif count * stored.size == u32.size and not given_count:
            word = call(neon.helper("word", "load_word_u32", "uint32_t"), "uint32_t", source)
            read = reinterpret(intrinsic(REPEAT, u32, word, hint=buffer), u32, stored)
        else:
            read = load_partial(neon, stored, source, count, hint=buffer)
        fill = partial(_register_of, neon, at)
        registers.append(neon.guarded(node, reinterpret(read, stored, dtype), fill, register_type(dtype)))
    return registers


def _register_of(neon: Selector, at: int, node: Node) -> Node:
    return neon.parts(node)[at]


def _fills_register(count: Poly, dtype: DType) -> bool:
    return count.value is not None and count.value >= lanes_in(dtype)


def load_partial(neon: Selector, dtype: DType, source: Node, count: Poly, hint: str) -> Node:
    name = _partial_helper(neon, "load", transfers.LOAD, dtype)
    return call(name, register_type(dtype), source, number(count), hint=hint)


def reload(neon: Selector, node: Node) -> Registers:
    """A load that is never shared with another of the same address."""
    (value,), dtype = node.args, held(node.dtype)
    pin = Node("pin", dtype, (), node.attr)
    if value.op == "splat":
        number = value.args[0].value
        name = f"load_anew_{dtype}_{number % (1 << dtype.bits):x}"
        lanes = ", ".join([str(number)] * lanes_in(dtype))
        neon.helper("reload_number", name, register_type(dtype), element=neon.ctype(dtype), lanes=lanes)
        return [code(f"{name}()", register_type(dtype), pin)] * count_for(dtype, node.lanes)
    buffer, (address,), _ = value.attr
    name = neon.helper("reload", f"load_anew_{dtype}", register_type(dtype), element=neon.ctype(dtype))
    return [
        code(f"{name}({{0}})", register_type(dtype), pointer(buffer, address + first), pin)
        for first in range(0, node.lanes, lanes_in(dtype))
    ]


def field(neon: Selector, node: Node) -> Registers:
    """One field of interleaved records. The loads of a record's fields are equal nodes, and so are shared."""
    (fields, place), dtype = node.attr, held(node.dtype)
    buffer, (address,), _ = node.args[0].attr
    registers = []
    for at in range(count_for(dtype, node.lanes)):
        source = pointer(
            buffer, address + at * fields * lanes_in(dtype), *map(neon.scalar, node.args[0].args[1:])
        )
        group = intrinsic(_FIELD_LOADS[fields], dtype, source, ctype=group_type(dtype, fields), hint=buffer)
        registers.append(code(f"{{0}}.val[{place}]", register_type(dtype), group, form="free"))
    return registers


def store(neon: Selector, write: LaneStore) -> list[Line]:
    dtype, fields = held(write.values[0].dtype), len(write.values)
    writable = poly(write.values[0].lanes) if write.count is None else write.count
    step, lines = lanes_in(dtype), []
    for at, registers in enumerate(neon.side_by_side(*write.values)):
        target = pointer(write.buffer, write.address + at * step * fields, *map(neon.scalar, write.computed))
        count = writable - at * step
        if fields > 1:
            line = _statement(_FIELD_STORES[fields].of(dtype).name, target, _group(neon, registers, dtype))
        elif _fills_register(count, dtype):
            line = _statement(transfers.STORE.of(dtype).name, target, registers[0])
        elif count == step // 2:
            line = _statement(transfers.STORE_HALF.of(dtype).name, target, low(registers[0], dtype))
        else:
            name = _partial_helper(neon, "store", transfers.STORE, dtype)
            line = _statement(name, target, registers[0], number(count))
        lines.append(line)
    return lines


def places(count: int) -> str:
    """For a template that lists so many values: {0}, {1}..."""
    return ", ".join(f"{{{place}}}" for place in range(count))


def _statement(function: str, *args: Node) -> Line:
    return Line(f"{function}({places(len(args))});", args)


def _group(neon: Selector, registers: tuple[Node, ...], dtype: DType) -> Node:
    """A struct of registers. It has a name, since its braces can only initialise a variable."""
    template = "{{{{" + places(len(registers)) + "}}}}"
    group = code(template, group_type(dtype, len(registers)), *registers, hint="fields")
    neon.names.setdefault(group, "fields")
    return group


def _partial_helper(neon: Selector, direction: str, whole: Instruction, dtype: DType) -> str:
    """The name of a C function that loads or stores the first lanes of a register."""
    name = f"{direction}_partial_{dtype}"
    if name not in neon.helpers:
        pieces = [piece for piece in _PIECES if piece.size >= dtype.size]
        neon.helpers[name] = render(
            "neon/partial.c.j2",
            name=name,
            direction=direction,
            vector=register_type(dtype),
            element=neon.ctype(dtype),
            size=dtype.size,
            whole=whole.of(dtype).name,
            widths=[piece.size for piece in pieces],
            lanes_as_vector=_reinterpreted("lanes", u64, dtype),
            value_as_bytes=_reinterpreted("value", dtype, u8),
            first_of_rest={
                piece.size: f"{GET_LANE.of(piece).name}({_reinterpreted('rest', u8, piece)}, 0)"
                for piece in pieces
            },
        ).strip()
    return name


def _reinterpreted(text: str, source: DType, target: DType) -> str:
    return text if source == target else f"{REINTERPRET.of(source, target).name}({text})"
