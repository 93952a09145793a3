"""Loads and stores of whole, partial and interleaved vectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from acl_gen.dsl.dtypes import DType, u8
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly, poly

from ..c.code import call, code, number, pointer
from ..c.render import render
from ..lower.loops import Line, Write
from .registers import count_for, from_half, held, intrinsic, lanes_in, low, register_type, reinterpret

if TYPE_CHECKING:
    from .selection import Neon


def _partial(neon: Neon, direction: str, dtype: DType) -> str:
    name = f"{direction}_partial_{dtype}"
    if name not in neon.helpers:
        types = {"vector": register_type(dtype), "element": neon.ctype(dtype), "suffix": dtype.name}
        neon.helpers[name] = render(
            "neon/partial.c.j2", name=name, direction=direction, size=dtype.size, **types
        ).strip()
    return name


def load(neon: Neon, node: Node) -> list[Node]:
    buffer, (address, *partial), _ = node.attr
    if any(arg.lanes > 1 for arg in node.args[1:]):
        return _look_up(neon, node)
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
        else:
            read = call(
                _partial(neon, "load", stored), register_type(stored), source, number(count), hint=buffer
            )
        read = reinterpret(read, stored, held(node.dtype))
        registers.append(neon.guarded(node, read, lambda fill, at=at: neon.parts(fill)[at], ctype))  # type: ignore[misc]
    return registers


def reload(neon: Neon, node: Node) -> list[Node]:
    (buffer, (address,), _), dtype = node.args[0].attr, held(node.dtype)
    name = neon.helper("reload", f"load_anew_{dtype}", register_type(dtype), element=neon.ctype(dtype))
    sources = [pointer(buffer, address + first) for first in range(0, node.lanes, lanes_in(dtype))]
    return [
        code(f"{name}({{0}})", register_type(dtype), at, Node("pin", dtype, (), node.attr)) for at in sources
    ]


def _look_up(neon: Neon, node: Node) -> list[Node]:
    """A table of 256 bytes as four lookups, each in a quarter that four registers hold."""
    buffer, dtype = node.attr.buffer, held(node.dtype)
    sources = [pointer(buffer, poly(first)) for first in range(0, 256, 64)]
    if dtype != u8:
        sources = [code("(const uint8_t *){0}", "", source, form="prefix") for source in sources]
    quarters = [call("vld1q_u8_x4", "uint8x16x4_t", source, hint="table") for source in sources]
    found = []
    for keys in neon.parts(node.args[1]):
        keys = reinterpret(keys, node.args[1].dtype, u8)
        entries = intrinsic("vqtbl4q", u8, quarters[0], keys, hint="entries")
        for at, quarter in enumerate(quarters[1:], 1):
            within = intrinsic("veorq", u8, keys, intrinsic("vdupq_n", u8, 64 * at), hint="keys")
            entries = intrinsic("vqtbx4q", u8, entries, quarter, within, hint="entries")
        found.append(reinterpret(entries, u8, dtype))
    return found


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


def store(neon: Neon, write: Write) -> list[Line]:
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
