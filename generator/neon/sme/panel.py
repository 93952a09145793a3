"""Turns the factors of a few rows into a panel, in which a vector holds one term of all the rows."""

from __future__ import annotations

from collections.abc import Sequence

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import u32
from acl_gen.dsl.graph import Axis, Node, walk

from .product import Factors, Run, Unsuited
from .scope import StreamingScope, indented, with_those_used
from .vectors import ALL, as_type, lane_type

_IN_SCALAR_WORDS = ("join", "load", "const", "scalar", "test", "select", "and", "xor", "bitcast")


def fill_panel(scope: StreamingScope) -> list[str]:
    """The words lie in the order in which the products take them. The scales of blocks come last."""
    blocks = scope.product.blocks
    for axis in [
        *(axis for run in scope.product.runs for axis in run.axes),
        *([blocks.axis] if blocks else []),
    ]:
        scope.name(axis)
    lines = [line for run in scope.product.runs for line in _fill(scope, run)]
    if not blocks:
        return lines
    return [*scope.loop(blocks.axis, lines), *_fill(scope, Run((blocks.axis,), (blocks.scales,)))]


def _fill(scope: StreamingScope, run: Run) -> list[str]:
    try:
        if run.axes:
            return scope.nest(run.axes[:-1], _fill_through_a_tile(scope, run.axes[-1], run.factors))
    except Unsuited:
        pass
    lines = []
    for each in run.factors:
        if any(node.op not in _IN_SCALAR_WORDS for node in walk([each.row])):
            raise Unsuited
        word = scope.scalars.value(
            each.row if each.row.dtype == u32 else build.make("bitcast", each.row, dtype=u32)
        )
        lines += [*scope.each_row([f"next[at] = {word};"]), "next += lanes;"]
    return scope.nest(run.axes, lines)


def _fill_through_a_tile(scope: StreamingScope, axis: Axis, factors: Sequence[Factors]) -> list[str]:
    """Rows go into a tile, and its columns come out."""
    name, end, count = scope.name(axis), scope.scalars.index(axis.extent), len(factors)
    lines, terms = [], f"acl_gen_sme_least({end} - {name}, lanes)"
    for at, each in enumerate(factors):
        lines += scope.each_row(_row_into_tile(scope, each.row, axis.name))
        lines.append(f"acl_gen_sme_store_columns(next + {at} * lanes, {terms}, {count});")
    lines.append(f"next += {count} * lanes * {terms};")
    lines = with_those_used([f"const svbool_t active = acl_gen_sme_active({name}, {end});"], lines)
    return indented(f"for (ptrdiff_t {name} = 0; {name} < {end}; {name} += lanes)", lines)


def _row_into_tile(scope: StreamingScope, word: Node, axis: str) -> list[str]:
    vectors = scope.vectors(axis, "active")
    for node in walk([word]):
        if node.op == "join" or (node is word and node.op == "load"):
            first = _first_of_a_word(node, axis)
            source = f"(const void *)({scope.scalars.address(first.attr.buffer, first.attr.position[0])})"
            if node is word and not first.attr.guards:
                return [f"svld1_hor_za32(0, (uint32_t)at, active, {source});"]
            read = f"svld1_{node.dtype}(active, {source})"
            if first.attr.guards:
                fill = build.rewrite(
                    [node], lambda each, args: args[0] if each.op == "load" else build.rebuild(each, args)
                )[0]
                outside = f"svdup_n_{node.dtype}({scope.scalars.value(fill)})"
                read = f"({scope.scalars.holds(first.attr.guards)} ? {read} : {outside})"
            vectors.give({node: read})
    value = as_type(vectors.value(word), lane_type(word.dtype), u32)
    return [*vectors.take_lines(), f"svwrite_hor_za32_u32_m(0, (uint32_t)at, {ALL}, {value});"]


def _first_of_a_word(word: Node, axis: str) -> Node:
    """The load of its first element, if the words along the axis lie side by side."""
    parts = [
        part.args[0] if part.op == "bitcast" else part
        for part in (word.args if word.op == "join" else [word])
    ]
    first = parts[0]
    for at, part in enumerate(parts):
        if part.op != "load" or part.args[1:] or any(axis in guard.symbols for guard in part.attr.guards):
            raise Unsuited
        buffer, (address,), guards = part.attr
        if (buffer, address - at, guards) != (first.attr.buffer, first.attr.position[0], first.attr.guards):
            raise Unsuited
        if address.slope(axis) != len(parts):
            raise Unsuited
    return first
