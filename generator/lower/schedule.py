"""How a kernel covers its window, and the default choice for a CPU with vector registers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from acl_gen.dsl.graph import Node
from acl_gen.dsl.trace import Trace

from .addresses import is_constant, loads
from .machine import Machine
from .products import product_terms
from .regions import reduction_facts, thresholds


@dataclass(frozen=True)
class Schedule:
    vector: str | None = None  # the axis that runs along the lanes
    lanes: int = 1  # of one vector; also the block in which constants are packed
    unroll: int = 1  # vectors in one step
    tile: Mapping[str, int] = field(default_factory=dict)  # the steps of the other axes
    edge_unroll: int = 1  # vectors in one step at the points that no tile covers
    leftover: str = "partial"
    one_by_one: bool = False  # finish each point of a tile before the next, to need fewer registers
    unroll_budget: int = 100  # a reduction of up to this many vector operations has no loop
    vectorizes_reductions: bool = True


SCALAR = Schedule(unroll_budget=0, vectorizes_reductions=False)


def choose_vector_axis(trace: Trace) -> str | None:
    """The axis along which the output is densest, unless the data is denser along a reduction."""
    address = trace.stores[0].position[0]
    slopes = {name: address.slope(name) for name, _ in trace.axes}
    known = {name: abs(slope.value) for name, slope in slopes.items() if slope and slope.value}
    vector = min(known, key=known.__getitem__) if known else trace.axes[-1].name if trace.axes else None
    for reduction in (node for node in trace.nodes() if node.op == "reduce"):
        name, extent = reduction.attr.axis
        for load in loads(reduction.args):
            if vector in load.free and not is_constant(trace, load) and (extent.value or 5) > 4:
                (address,) = load.attr.position
                if address.slope(name) == 1 and address.slope(str(vector)) != 1:
                    return None
    return vector


def natural_lanes(trace: Trace, vector: str, machine: Machine) -> int:
    """Enough to fill one register with the narrowest type that is read or written."""
    data = [load for load in loads(trace.roots) if vector in load.free and not is_constant(trace, load)]
    return machine.vector_bytes // min(node.dtype.size for node in data + [s.value for s in trace.stores])


def default_schedule(trace: Trace, vector: str | None, machine: Machine) -> Schedule:
    # For any shape, "overlap" would be one more copy of the body.
    leftover = trace.leftover.get(machine.target, "partial" if trace.sources else "overlap")
    if vector is None:
        return Schedule(leftover=leftover)
    lanes = natural_lanes(trace, vector, machine)
    terms = [term for term in product_terms(trace) if vector in term.free]
    if shared := next((term for term in terms if any(vector not in arg.free for arg in term.args)), None):
        schedule = _matrix_schedule(trace, vector, shared, machine)
    elif any(node.op == "reduce" and vector in node.free for node in trace.nodes()) or terms:
        schedule = _stencil_schedule(trace, vector, lanes, terms)
    else:
        schedule = Schedule(vector, lanes, _elementwise_unroll(trace, vector, lanes, machine))
    return with_steps(replace(schedule, leftover=leftover), trace, trace.steps.get(machine.target, {}))


def with_steps(schedule: Schedule, trace: Trace, steps: Mapping[str, int]) -> Schedule:
    """The schedule with the author's steps."""
    if tile := {
        name: step for name, step in steps.items() if name != schedule.vector and name in dict(trace.axes)
    }:
        schedule = replace(schedule, tile={name: step for name, step in tile.items() if step > 1})
    if step := steps.get(str(schedule.vector)):
        lanes = schedule.lanes if step % schedule.lanes == 0 else step
        schedule = replace(schedule, lanes=lanes, unroll=step // lanes, edge_unroll=step // lanes)
    return schedule


def _elementwise_unroll(trace: Trace, vector: str, lanes: int, machine: Machine) -> int:
    varying = [node for node in trace.nodes() if vector in node.free]
    operations = sum(20 if node.op == "call" else 1 for node in varying)
    widest = max((node.dtype.size for node in varying if node.op != "index"), default=1)
    registers = max(1, lanes * widest // machine.vector_bytes)
    return max(1, (4 if operations < 50 else 2) // registers)


def _interior(trace: Trace, name: str) -> int | None:
    """How many positions of an axis are clear of the border, if that is known."""
    extent = dict(trace.axes)[name].value
    if extent is None or trace.sources:
        return None
    found = thresholds(trace, reduction_facts(trace, trace.facts())).get(name, [])
    low = max([0, *(int(t.position) for t in found if t.rising)])
    return max(0, min([extent, *(int(t.position) for t in found if not t.rising)]) - low)


def _waste(extent: int | None, step: int) -> float:
    """How much longer an axis takes in tiles for the rest that they leave, which runs at about half speed."""
    return 1 + min(extent % step, -extent % step) / extent if extent else 1


def _matrix_schedule(trace: Trace, vector: str, term: Node, machine: Machine) -> Schedule:
    """Rows of one factor against a block of the other: the tile that needs the fewest issue slots."""
    shared, streamed = sorted(term.args, key=lambda arg: vector in arg.free)
    row_axes = [name for name, _ in trace.axes if name in shared.free and name not in streamed.free]
    per_register = machine.vector_bytes // term.dtype.size
    columns = dict(trace.axes)[vector].value
    needed = math.ceil(columns / per_register) if columns else None
    extents = {name: _interior(trace, name) for name in row_axes[-1:]}
    rows_axis, extent = next(iter(extents.items()), (None, 1))
    axes = dict(trace.axes).keys()
    paired = term.args[0].dtype.size == 8
    narrow = term.op == "mul" and term.dtype.is_integer

    # Constants of the epilogue stay in registers too.
    uniform = {
        arg
        for n in trace.nodes()
        if vector in n.free and n.op != "load"
        for arg in n.args
        if not arg.free & axes and not loads([arg])
    }
    free_registers = machine.registers - 3 - min(len(uniform), 5)

    def cost(choice: tuple[int, int]) -> float:
        rows, registers = choice
        loads_per_product = 1 / rows + 1 / (4 * registers)
        latency = max(1, 8 / (rows * registers))
        ragged = 1.02 if needed and needed % registers else 1
        # Narrow results fill whole registers only in fours.
        packing = 1.03 if term.dtype.is_integer and registers % 4 else 1
        return _waste(extent, rows) * latency * ragged * packing * (1 + 0.25 * loads_per_product)

    choices = [
        (rows, registers)
        for registers in range(1, 9)
        for rows in range(1, 9)
        if rows * registers + rows + registers * (2 if paired else 1) <= free_registers
        and rows <= max(extent if extent is not None else rows, 1)
        and registers <= (needed or 4)
        and not (paired and rows % 2 and rows > 1)
        and not (narrow and registers % 2 and registers != needed)
        and (needed or registers == 4)
    ]
    rows, registers = min(choices, key=cost)
    edge_unroll = max(1, 8 // registers) if needed else 1
    unroll = edge_unroll if rows == 1 else 1
    tile = {rows_axis: rows} if rows_axis and rows > 1 else {}
    return Schedule(vector, registers * per_register, unroll, tile, edge_unroll)


def _stencil_schedule(trace: Trace, vector: str, lanes: int, terms: list[Node]) -> Schedule:
    """Tiles along the axes where neighbouring outputs read the same elements."""
    summed = {
        node.attr.axis.name: node.attr.axis.extent.value for node in trace.nodes() if node.op == "reduce"
    }
    data = [load for load in loads(trace.roots) if not is_constant(trace, load) and load.free & summed.keys()]
    sliding = [name for name, _ in trace.axes if name != vector and any(name in load.free for load in data)]
    taps = math.prod(extent or 1000 for extent in summed.values())
    integer = any(node.op == "reduce" and node.dtype.size > 16 // lanes for node in trace.nodes())
    if not sliding or taps > 49:
        return Schedule(vector, lanes, 1 if integer else 4, edge_unroll=1 if integer else 4)
    extent, width = _interior(trace, sliding[-1]), dict(trace.axes)[vector].value or 0
    steps = range(1, min(extent or 6, 7 if integer else 6) + 1)
    step = min(steps, key=lambda n: _waste(extent, n) * (1 + 0.7 / n))
    tile = {sliding[-1]: step} if step > 1 else {}
    if integer:
        return Schedule(
            vector, min(lanes, 8) if terms else lanes, 1, tile, 2 if terms else 1, one_by_one=True
        )
    # Two registers side by side make paired loads and stores.
    lanes *= 2 if lanes == 4 and (width > 4 or not width) else 1
    return Schedule(vector, lanes, max(1, 4 // step), tile, 2)
