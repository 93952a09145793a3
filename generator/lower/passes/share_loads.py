"""Reads neighbouring scalar factors as one vector, since a multiplication can take its factor from a lane.

    sum' = fma(splat(x[k]), w0, sum')               t1 = x[k : 4]
    ...                                       =>    sum' = fma(splat(t1.0), w0, sum')
    sum' = fma(splat(x[k + 3]), w3, sum')           ...
                                                    sum' = fma(splat(t1.3), w3, sum')

What is computed from such a factor before it is multiplied is computed on the whole vector.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from acl_gen.dsl.dtypes import boolean, plain
from acl_gen.dsl.graph import Node, find, operation_bits, walk

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import (
    DOTS,
    LANEWISE,
    combine,
    converted,
    lane_of,
    regrouped,
    rewritten,
    wide_load,
    with_args,
)

_PRODUCTS = ("mul", "fma", "rows", *DOTS)
_LOAD = operation_bits("load")


def share_loads(program: LoopProgram) -> LoopProgram:
    def shared_block(body: Body, nest: Nest) -> Body:
        roots = values_of(body)
        factors = shared_factors(roots)
        lanes = _in_lanes(factors, program)
        if not lanes:
            return body
        inside_factors = set(walk(factors, lambda node: node.op in LANEWISE))

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node in lanes:
                return lanes[node]
            if node in inside_factors:
                return _on_whole_vector(node, args) or with_args(node, args)
            if _is_widening(node) and args[0].op == "lane":
                return _widened_lane(node, args[0])
            return with_args(node, args)

        return with_values(body, rewritten(roots, lambda node: node.inside & _LOAD != 0, rule, program.names))

    return program.map_blocks(shared_block)


def _is_widening(node: Node) -> bool:
    is_conversion = node.op == "cast" and node.lanes == 1 and node.dtype.is_integer
    return is_conversion and node.args[0].dtype.is_integer and node.args[0].dtype.bits < node.dtype.bits


def shared_factors(roots: Iterable[Node]) -> list[Node]:
    """The scalars that vectors are multiplied by, in the order of their use, before any last widening."""
    factors: dict[Node, None] = {}
    for product in find(roots, *_PRODUCTS):
        for arg in product.args[:2] if product.lanes > 1 else ():
            scalar = arg.args[0] if arg.op == "splat" else arg
            if scalar.lanes == 1 and scalar.inside & _LOAD and product.dtype.bits > 8:
                factors[scalar.args[0] if _is_widening(scalar) else scalar] = None
    return [*factors]


def _in_lanes(factors: list[Node], program: LoopProgram) -> dict[Node, Node]:
    """For each load in a factor that has neighbours there, its lane of a vector."""
    widths: dict[Node, int] = {}
    for factor in factors:
        for load in walk([factor], lambda node: node.op in LANEWISE or node.op == "load"):
            if load.op == "load" and len(load.attr.position) == 1 and len(load.args) < 2:
                size = load.dtype.size if factor.op == "join" else max(factor.dtype.size, load.dtype.size)
                widths.setdefault(load, program.target.vector_bytes // size)
    rows: dict[object, dict[int, Node]] = {}
    for load in widths:
        rows.setdefault(_row_of(load), {})[load.attr.position[0].offset] = load
    lanes: dict[Node, Node] = {}
    for load, width in widths.items():
        if load not in lanes:
            step = load.dtype.size // program.buffers[load.attr.buffer].dtype.size
            run = _run(rows[_row_of(load)], load.attr.position[0].offset, step, width, lanes)
            if run:
                whole = wide_load(run[0].attr, run[0], len(run))
                lanes |= {each: lane_of(whole, at) for at, each in enumerate(run)}
    return lanes


def _row_of(load: Node) -> tuple[object, ...]:
    """Equal for loads that differ by a number of elements."""
    buffer, (address,), guards = load.attr
    return buffer, load.dtype, address - address.offset, guards, load.args


def _run(
    row: Mapping[int, Node], offset: int, step: int, width: int, taken: Mapping[Node, Node]
) -> list[Node]:
    """The loads for a vector that starts or ends at `offset`: a whole one, else a half, else a quarter."""
    for count in (width, width // 2, width // 4):
        for first in (offset, offset - (count - 1) * step) if count > 1 else ():
            run = [row.get(first + at * step) for at in range(count)]
            if all(load is not None and load not in taken for load in run):
                return [*filter(None, run)]
    return []


def _on_whole_vector(node: Node, args: tuple[Node, ...]) -> Node | None:
    """An operation on lanes as a lane of the operation on their vectors."""
    picked = [arg for arg in args if arg.op == "lane"]
    if not picked or boolean in (node.dtype, args[0].dtype):
        return None
    lane, whole = picked[0].attr, picked[0].args[0]
    count = len(args)
    starts_word = node.op == "join" and lane % count == 0 and whole.lanes >= 2 * count
    if starts_word and args == tuple(lane_of(whole, lane + at) for at in range(count)):
        return lane_of(regrouped(whole, node.dtype), lane // count)
    if any((arg.attr, arg.args[0].lanes) != (lane, whole.lanes) for arg in picked):
        return None
    return lane_of(combine(node, tuple(arg.args[0] if arg.op == "lane" else arg for arg in args)), lane)


def _widened_lane(cast: Node, lane: Node) -> Node:
    """A widening multiplication takes its factor from a lane of half its width."""
    bits = cast.dtype.bits // 2
    half = lane.dtype if lane.dtype.bits == bits else plain("int", bits)
    return Node("cast", cast.dtype, (lane_of(converted(lane.args[0], half), lane.attr),))
