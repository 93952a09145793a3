"""A trace as an OpenCL kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from acl_gen.dsl.dtypes import Array, s32, s64
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ZERO, Poly, poly
from acl_gen.dsl.trace import Trace

from ..c.names import Namer
from ..c.printer import Printer, signature
from ..c.render import render
from ..c.routine import Argument
from ..lower import addresses
from ..lower.loops import Builder
from ..lower.machine import Machine
from ..lower.packed import Packed
from ..lower.rows import Range
from ..lower.work import Work, prepare
from .device import PORTABLE, Device
from .grid import Grid
from .host_values import on_host
from .index_types import index_type
from .promotion import promoted
from .schedule import TARGET, VECTOR_BYTES, GridSchedule, default_schedule, tuned
from .selection import OpenCL

Adjust = Callable[[GridSchedule], GridSchedule]


@dataclass(frozen=True, eq=False)
class Routine:
    """A kernel that checks nothing: the call must be valid. Enqueue it in one dimension, if it has work items.

    A trace with unbound symbols gives a kernel over any window whose starts are multiples of `steps`, and a
    bound one a kernel over the whole window. Each buffer and packed array is a cl_mem, followed by its
    "offset", a long. Without `team`, any smaller group serves as well as one of `local_size`.
    """

    name: str
    text: str
    arguments: tuple[Argument, ...]
    helpers: Mapping[str, str]  # inline functions by name, callees first; equal names, equal text
    packed: tuple[Packed, ...]
    steps: Mapping[str, int]  # by window axis; 1 where absent
    padding: Mapping[str, int]  # by buffer: what the last axis must be padded up to a multiple of
    counts: tuple[
        Poly, ...
    ]  # the factors of the number of work items, in the trace's symbols and those of `window`
    window: Mapping[str, tuple[str, str]]  # by axis, the symbols of its start and end
    schedule: GridSchedule

    @property
    def local_size(self) -> int:
        return self.schedule.group_size

    @property
    def team(self) -> bool:
        """Whether the items of a group work together."""
        return self.schedule.teams > 0

    def items(self, values: Mapping[str, Any] | None = None) -> int:
        return math.prod(int(count.evaluate(values or {})) for count in self.counts)

    def global_size(self, values: Mapping[str, Any] | None = None) -> int:
        return -(-self.items(values) // self.local_size) * self.local_size


def program(routines: Iterable[Routine], opening: str = "") -> str:
    """The source of a program that holds these kernels."""
    routines = list(routines)
    helpers = {name: text for kernel in routines for name, text in kernel.helpers.items()}
    texts = [*helpers.values(), *(kernel.text for kernel in routines)]
    return render("opencl/program.cl.j2", opening=opening, texts=texts)


def routine(
    trace: Trace,
    name: str,
    device: Device | None = None,
    *,
    constants: Mapping[str, Array] | None = None,
    alignment: Mapping[str, int] | None = None,
    adjust: Adjust | None = None,
) -> Routine:
    """`constants` are the arrays of a bound trace's constant buffers; with them, packing is done now.

    `alignment` promises, by buffer, how many bytes its offset is a multiple of; up to 16 count. Packed arrays
    are always aligned to 16. `adjust` may change the default schedule.
    """
    work, schedule = scheduled(trace, device or PORTABLE, constants, adjust)
    lowered, derived = on_host(work.trace)
    work = replace(work, trace=lowered)
    packed, index = {array.name for array in work.packed}, index_type(lowered)

    builder = Builder({*lowered.sources, *lowered.buffers, *derived}, {})
    symbols = {
        a: (builder.fresh(f"{a}_start"), builder.fresh(f"{a}_end")) for a, _ in trace.axes if trace.sources
    }
    builder.root.defines.update(symbol for bounds in symbols.values() for symbol in bounds)
    window = {a: Range(*map(poly, symbols[a])) if symbols else Range(ZERO, n) for a, n in lowered.axes}
    grid = Grid(work, schedule, builder, window, index)
    counts = (ZERO,) if any(extent == 0 for _, extent in trace.axes) else grid.counts
    for start, end in symbols.values():
        grid.facts = grid.facts.bounding(start, 0).bounding(end, poly(start) + 1)
    if ZERO not in counts:
        grid.emit()

    known = {key: min(n, VECTOR_BYTES) for key, n in (alignment or {}).items()} | dict.fromkeys(
        packed, VECTOR_BYTES
    )
    dialect = OpenCL(lowered.buffers, builder.names, index, known, (schedule.group_size, schedule.teams))
    dialect.above_lowest = {
        a.name
        for a in work.packed
        if a.data is not None and a.dtype == s32 and a.data.min(initial=0) > s32.min
    }
    namer = Namer([name])
    for symbol in [*lowered.buffers, *lowered.sources]:
        namer[symbol]  # operands and parameters choose their names first
    printer = Printer(dialect, namer)
    lines = printer.items(builder.root, grid.facts)

    shared = {key for pair in trace.in_place_pairs() for key in pair} if work.in_place else set()
    arguments, moves = [], []
    for key, buffer in sorted(lowered.buffers.items(), key=lambda item: item[1].role != "input"):
        if key in printer.used:
            ctype = dialect.pointer_type(key) + "restrict " * (key not in shared)
            offset = namer.fresh(f"{key}_offset")
            arguments.append(
                Argument("packed" if key in packed else "buffer", key, namer[key], ctype, buffer.dtype)
            )
            arguments.append(Argument("offset", key, offset, "long ", s64))
            moves.append(f"{namer[key]} += {offset};")
    scalars = {
        key: Node("scalar", s.dtype, attr=key) for key, s in lowered.sources.items() if s.dtype
    } | derived
    for key in [*lowered.sources, *derived]:
        if key in printer.used and (node := scalars.get(key)):
            arguments.append(
                Argument("scalar", key, namer[key], f"{dialect.ctype(node.dtype)} ", node.dtype, node)
            )
        elif key in printer.used:
            arguments.append(Argument("symbol", key, namer[key], "long ", s64))
    for axis, (start, end) in symbols.items():
        arguments.append(Argument("start", axis, namer[start], "long ", s64))
        arguments.append(Argument("end", axis, namer[end], "long ", s64))

    sized = f"__attribute__((reqd_work_group_size({schedule.group_size}, 1, 1)))\n" * bool(schedule.teams)
    head = sized + signature(
        f"__kernel void {name}", [argument.ctype + argument.name for argument in arguments]
    )
    step = schedule.lanes * schedule.unroll
    padded = _moving(lowered, schedule.vector) if schedule.vector and schedule.leftover == "padded" else set()
    return Routine(
        name=name,
        text=render(
            "project/function.c.j2",
            signature=head,
            items=[*dialect.scratch.values(), *moves, *lines],
            summary="",
        ),
        arguments=tuple(arguments),
        helpers=dialect.helpers,
        packed=tuple(array for array in work.packed if array.name in printer.used),
        steps={str(schedule.vector): step} if padded else {},
        padding=dict.fromkeys(sorted(padded - packed), step),
        counts=counts,
        window=symbols,
        schedule=schedule,
    )


def _moving(trace: Trace, axis: str) -> set[str]:
    read = {load.attr.buffer for load in addresses.loads(trace.roots) if axis in load.free}
    return read | {store.buffer for store in trace.stores}


def scheduled(
    trace: Trace, device: Device, constants: Mapping[str, Array] | None, adjust: Adjust | None = None
) -> tuple[Work, GridSchedule]:
    chosen: list[GridSchedule] = []

    def scheduler(flat: Trace, vector: str | None, _: Machine) -> GridSchedule:
        empty = any(extent == 0 for _, extent in flat.axes)
        schedule = GridSchedule() if empty else tuned(default_schedule(flat, vector, device), flat)
        chosen.append(schedule := adjust(schedule) if adjust else schedule)
        # Packed rows are padded to whole steps, which the `padded` policy reads.
        return replace(
            schedule, lanes=schedule.lanes * (schedule.unroll if schedule.leftover == "padded" else 1)
        )

    is_tuned = not (trace.sources or device.is_cpu)  # for a GPU, and for these very shapes and scales
    machine = Machine(TARGET, dot_bytes=4 * is_tuned, packs_rows=True)
    work = prepare(trace, machine, constants, scheduler)
    (schedule,), flat = chosen, work.trace
    step = schedule.lanes * schedule.unroll
    while schedule.flat and len(flat.axes) > 1 and flat.axes[-1].extent % step != 0 and _continues(flat):
        flat = addresses.merge(flat, len(flat.axes) - 2)
    schedule = replace(schedule, flat=flat is not work.trace)
    flat = promoted(flat) if is_tuned else flat
    return replace(work, trace=flat, schedule=schedule, blocked=frozenset()), schedule


def _continues(trace: Trace) -> bool:
    """Whether each row of the outputs starts where the one before it ends."""
    (outer, _), (inner, width) = trace.axes[-2:]
    slopes = [(store.position[0].slope(inner), store.position[0].slope(outer)) for store in trace.stores]
    return all(along == 1 and across == width for along, across in slopes)
