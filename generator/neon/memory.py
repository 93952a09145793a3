"""Loads and stores of whole, partial and interleaved vectors."""

from __future__ import annotations

from acl_gen.dsl.dtypes import DType, u8, u32
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly, poly

from ..c.code import Line, call, code, number, pointer
from ..c.render import render
from ..lower.ir.statements import LaneStore
from ..lower.ir.values import TableBytes
from .registers import (
    REGISTER_BYTES,
    Registers,
    count_for,
    from_half,
    held,
    intrinsic,
    lanes_in,
    low,
    register_type,
    reinterpret,
)
from .selector import Selector

# By the registers of a table: the lookup that gives 0 beyond it, the one that keeps a lane there, and its
# load.
_LOOKUPS = {
    1: ("vqtbl1q", "vqtbx1q", "vld1q_u8"),
    2: ("vqtbl2q", "vqtbx2q", "vld1q_u8_x2"),
    3: ("vqtbl3q", "vqtbx3q", "vld1q_u8_x3"),
    4: ("vqtbl4q", "vqtbx4q", "vld1q_u8_x4"),
}
_MOST_TABLE_REGISTERS = max(_LOOKUPS)


def _partial(neon: Selector, direction: str, dtype: DType) -> str:
    name = f"{direction}_partial_{dtype}"
    if name not in neon.helpers:
        types = {"vector": register_type(dtype), "element": neon.ctype(dtype), "suffix": dtype.name}
        neon.helpers[name] = render(
            "neon/partial.c.j2", name=name, direction=direction, size=dtype.size, **types
        ).strip()
    return name


def load(neon: Selector, node: Node) -> list[Node]:
    buffer, (address, *partial), _ = node.attr
    stored = held(neon.buffers[buffer].dtype)
    elements, step = node.lanes * node.dtype.size // stored.size, lanes_in(stored)
    computed, ctype, registers = (
        [neon.scalar(arg) for arg in node.args[1:]],
        register_type(held(node.dtype)),
        [],
    )
    for at, first in enumerate(range(0, elements, step)):
        count = (partial[0] if partial else poly(elements)) - first
        source = pointer(buffer, address + first, *computed)
        if count.value is not None and count.value >= step:
            read = intrinsic("vld1q", stored, source, hint=buffer)
        elif count == step // 2:
            read = from_half(call(f"vld1_{stored}", register_type(stored, 64), source, hint=buffer), stored)
        elif count * stored.size == u32.size and not partial:
            word = call(neon.helper("word", "load_word_u32", "uint32_t"), "uint32_t", source)
            read = reinterpret(intrinsic("vdupq_n", u32, word, hint=buffer), u32, stored)
        else:
            read = call(
                _partial(neon, "load", stored), register_type(stored), source, number(count), hint=buffer
            )
        read = reinterpret(read, stored, held(node.dtype))
        registers.append(neon.guarded(node, read, lambda fill, at=at: neon.parts(fill)[at], ctype))  # type: ignore[misc]
    return registers


def reload(neon: Selector, node: Node) -> list[Node]:
    (buffer, (address,), _), dtype = node.args[0].attr, held(node.dtype)
    name = neon.helper("reload", f"load_anew_{dtype}", register_type(dtype), element=neon.ctype(dtype))
    sources = [pointer(buffer, address + first) for first in range(0, node.lanes, lanes_in(dtype))]
    return [
        code(f"{name}({{0}})", register_type(dtype), at, Node("pin", dtype, (), node.attr)) for at in sources
    ]


def look_up(neon: Selector, node: Node) -> Registers:
    """One lookup in each piece of the table: in up to four registers at once, then in the bytes that are
    left."""
    tables, first = [], 0
    while first < node.attr.size:
        registers = min((node.attr.size - first) // REGISTER_BYTES, _MOST_TABLE_REGISTERS)
        tables.append((first, max(registers, 1), _table(neon, node.attr, first, registers)))
        first += max(registers, 1) * REGISTER_BYTES
    found = []
    for keys in neon.parts(node.args[0]):
        entries = intrinsic(_LOOKUPS[tables[0][1]][0], u8, tables[0][2], keys, hint="entries")
        for first, registers, table in tables[1:]:
            # Keys of earlier pieces wrap round to beyond this one, and leave their lanes alone.
            within = intrinsic("vsubq", u8, keys, intrinsic("vdupq_n", u8, first), hint="keys")
            entries = intrinsic(_LOOKUPS[registers][1], u8, entries, table, within, hint="entries")
        found.append(entries)
    return found


def _table(neon: Selector, table: TableBytes, first: int, registers: int) -> Node:
    dtype = held(neon.buffers[table.buffer].dtype)
    source = pointer(table.buffer, table.address + first // dtype.size)
    if dtype != u8:
        source = code("(const uint8_t *)({0})", "", source, form="free")
    if not registers:
        rest = number(poly(table.size - first))
        return call(_partial(neon, "load", u8), register_type(u8), source, rest, hint="table")
    ctype = _group_type(u8, registers) if registers > 1 else register_type(u8)
    return call(_LOOKUPS[registers][2], ctype, source, hint="table")


def field(node: Node) -> list[Node]:
    (stride, place), dtype = node.attr, held(node.dtype)
    buffer, (address,), _ = node.args[0].attr
    fields = []
    for at in range(count_for(dtype, node.lanes)):
        source = pointer(buffer, address + at * stride * lanes_in(dtype))
        group = call(f"vld{stride}q_{dtype}", _group_type(dtype, stride), source, hint=buffer)
        fields.append(code(f"{{0}}.val[{place}]", register_type(dtype), group, form="free"))
    return fields


def _group_type(dtype: DType, count: int) -> str:
    return register_type(dtype).replace("_t", f"x{count}_t")


def store(neon: Selector, write: LaneStore) -> list[Line]:
    dtype, lanes, fields = held(write.values[0].dtype), write.values[0].lanes, len(write.values)
    step, lines = lanes_in(dtype), []
    for at, registers in enumerate(zip(*map(neon.parts, write.values), strict=True)):
        target = pointer(write.buffer, write.address + at * step * fields)
        count: Poly = (poly(lanes) if write.count is None else write.count) - at * step
        if fields > 1:
            listed = ", ".join(f"{{{place}}}" for place in range(fields))
            ctype = _group_type(dtype, fields)
            group = code("{{{{" + listed + "}}}}", ctype, *registers, hint="fields")
            neon.names.setdefault(group, "fields")
            lines.append(Line(f"vst{fields}q_{dtype}({{0}}, {{1}});", (target, group)))
        elif count.value is not None and count.value >= step:
            lines.append(Line(f"vst1q_{dtype}({{0}}, {{1}});", (target, *registers)))
        elif count == step // 2:
            lines.append(Line(f"vst1_{dtype}({{0}}, {{1}});", (target, low(registers[0], dtype))))
        else:
            lines.append(
                Line(
                    f"{_partial(neon, 'store', dtype)}({{0}}, {{1}}, {{2}});",
                    (target, *registers, number(count)),
                )
            )
    return lines
