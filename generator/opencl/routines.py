"""A trace as an OpenCL kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ZERO, Poly
from acl_gen.dsl.trace import Source, Trace

from ..c.names import Namer
from ..c.printer import Printer
from ..c.render import render
from ..c.routine import Argument
from ..c.wrapping import signature
from ..lower import addresses
from ..lower.addresses import flatten
from ..lower.fit.float_indices import with_exact_indices
from ..lower.index_widths import fits_32_bits
from ..lower.ir.program import LoopProgram
from ..lower.ir.statements import Body
from ..lower.packed import Packed
from ..lower.passes import STEP_PASSES, Pass, run_passes
from ..lower.planning import Planner, may_run_in_place
from ..lower.schedule.wishes import with_warnings
from ..lower.stages.placement import inline_stages
from ..lower.watching import Watcher
from .align_loads import align_loads
from .align_stores import align_stores
from .bytes_in_words import bytes_in_words
from .choices import GridSchedule
from .combine_teams import combine_teams, with_arrays
from .costs import VECTOR_BYTES
from .device import PORTABLE, Device
from .exchange_stores import exchange_stores
from .grid import Grid
from .host_values import on_host
from .items import ItemWork, item_program
from .local_bins import local_bins_program
from .local_stages import group_schedule, group_tiles, stages_program
from .long_pairs import holds_longs
from .products import product_program
from .promotion import promoted
from .schedule import device_schedule
from .selection import OpenCL
from .structure import DeviceStructure
from .team_scans import team_scan_program
from .wishes import lowering_of

_DOT_BYTES = 4
# Loads and stores are joined while the writes still hold them together.
DEVICE_PASSES: tuple[Pass, ...] = (
    *STEP_PASSES[:-1],
    align_loads,
    bytes_in_words,
    align_stores,
    exchange_stores,
    STEP_PASSES[-1],
    combine_teams,
)


@dataclass(frozen=True, eq=False)
class DeviceRoutine:
    """A kernel that checks nothing: the call must be valid. Enqueue it in one dimension, if it has items.

    A trace with unbound symbols gives a kernel over any window whose starts are multiples of `steps`, and a
    bound one a kernel over the whole window. Each buffer and packed array is a cl_mem, followed by its
    "offset", of the device's `number_type`. Without `team`, any smaller group serves as well as one of
    `local_size`.
    """

    name: str
    text: str
    arguments: tuple[Argument, ...]
    helpers: Mapping[str, str]  # inline functions by name, callees first; equal names, equal text
    packed: tuple[Packed, ...]
    steps: Mapping[str, int]  # by window axis; 1 where absent
    padding: Mapping[str, int]  # by buffer: what the last axis must be padded up to a multiple of
    counts: tuple[Poly, ...]  # the factors of its work items, in the symbols of the trace and of `window`
    window: Mapping[str, tuple[str, str]]  # by axis, the symbols of its start and end
    schedule: GridSchedule

    @property
    def local_size(self) -> int:
        return self.schedule.group_size

    @property
    def team(self) -> bool:
        """Whether the items of a group work together."""
        return self.schedule.teams > 0 or self.schedule.exchanges

    def items(self, values: Mapping[str, Any] | None = None) -> int:
        return math.prod(int(count.evaluate(values or {})) for count in self.counts)


def program(routines: Iterable[DeviceRoutine], opening: str = "") -> str:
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
) -> DeviceRoutine:
    """`constants` are the arrays of a bound trace's constant buffers; with them, packing is done now.

    `alignment` promises, by buffer, how many bytes its offset is a multiple of; up to 16 count. Packed arrays
    are always aligned to 16.
    """
    watcher = Watcher(name)
    device, is_empty = device or PORTABLE, any(extent == 0 for _, extent in trace.axes)
    derived: dict[str, Node] = {}
    if group := group_tiles(trace, device, constants):
        buffers = {name: buffer for each in group.traces for name, buffer in each.buffers.items()}
        lowered, arrays = replace(group.traces[-1], buffers=buffers, sources={}), group.packed
        work, schedule = ItemWork(lowered, device, {}, may_run_in_place(trace)), group_schedule(group, device)
        watcher.saw("trace", trace)
        watcher.saw("schedule", schedule)
        body = stages_program(group, grid := Grid(lowered, schedule))
    else:
        work, schedule, arrays = scheduled(trace, device, constants, watcher)
        lowered, derived = on_host(work.trace) if trace.is_windowed else (work.trace, {})
        grid = Grid(lowered, schedule)
        body = () if is_empty else _program_for(schedule)(replace(work, trace=lowered), grid)
    schedule = with_warnings(schedule, trace, lowering_of(lowered, grid, body))
    parameters = {key: Source("parameter", key, (), node.dtype) for key, node in derived.items()}
    sources = {**lowered.sources, **parameters}
    loops = LoopProgram(
        body, work.target, lowered.buffers, sources, grid.bounds, grid.facts, grid.value_names
    )
    aligned = {key: math.gcd(size, VECTOR_BYTES) for key, size in (alignment or {}).items()}
    aligned |= {array.name: VECTOR_BYTES for array in arrays}
    if not device.has_long and holds_longs(lowered):
        aligned = {}  # so that no loads are joined into vectors
    loops = with_arrays(replace(loops, alignment=aligned, in_place=work.in_place))
    loops = run_passes(loops, DEVICE_PASSES, watcher)
    is_small = not lowered.sources and fits_32_bits(flatten(inline_stages(trace)) if group else lowered)
    indices = "long" if device.has_long and not is_small else "int"
    dialect = OpenCL(loops, arrays, device, indices)
    namer, packed = Namer([name]), {array.name for array in arrays}
    candidates = _candidates(lowered, packed, derived, _unshared(trace, lowered), dialect, namer)
    text, arguments = _printed(name, loops, schedule, dialect, candidates, namer)
    padded: set[str] = set()
    if schedule.vector and schedule.leftover == "padded":
        padded = addresses.moving_buffers(lowered, schedule.vector)
    return DeviceRoutine(
        name=name,
        text=text,
        arguments=tuple(arguments),
        helpers=dialect.helpers,
        packed=tuple(array for array in arrays if any(each.key == array.name for each in arguments)),
        steps={str(schedule.vector): schedule.step} if padded else {},
        padding=dict.fromkeys(sorted(padded - packed), schedule.step),
        counts=(ZERO,) if is_empty else tuple(grid.factors),
        window=grid.bounds,
        schedule=schedule,
    )


def _program_for(schedule: GridSchedule) -> Callable[[ItemWork, Grid], Body]:
    if schedule.panels:
        return product_program
    if schedule.bins:
        return local_bins_program
    return team_scan_program if schedule.serial and schedule.teams else item_program


def _unshared(trace: Trace, lowered: Trace) -> set[str]:
    """The buffers that no call in place can give the memory of another."""
    return lowered.buffers.keys() - {key for pair in trace.in_place_pairs() for key in pair}


def _candidates(
    trace: Trace,
    packed: set[str],
    derived: Mapping[str, Node],
    unshared: set[str],
    dialect: OpenCL,
    namer: Namer,
) -> list[Argument]:
    """All that the kernel might take but the bounds of its window."""
    scalars = {key: Node("scalar", s.dtype, attr=key) for key, s in trace.sources.items() if s.dtype}
    for symbol in [*trace.buffers, *trace.sources]:
        namer[symbol]  # operands and parameters choose their names first
    candidates = []
    for key, buffer in sorted(trace.buffers.items(), key=lambda item: item[1].role != "input"):
        if buffer.data is not None or key in dialect.arrays:
            continue
        ctype = dialect.pointer_type(key) + ("restrict " if key in unshared else "")
        candidates.append(
            Argument("packed" if key in packed else "buffer", key, namer[key], ctype, buffer.dtype)
        )
        candidates.append(_number("offset", key, namer.fresh(f"{key}_offset"), dialect))
    for key in [*trace.sources, *derived]:
        if node := scalars.get(key) or derived.get(key):
            candidates.append(
                Argument("scalar", key, namer[key], f"{dialect.ctype(node.dtype)} ", node.dtype, node)
            )
        else:
            candidates.append(_number("symbol", key, namer[key], dialect))
    return candidates


def _number(
    kind: Literal["offset", "symbol", "start", "end"], key: str, name: str, dialect: OpenCL
) -> Argument:
    dtype = dialect.device.number_type
    return Argument(kind, key, name, f"{dialect.ctype(dtype)} ", dtype)


def _printed(
    name: str,
    loops: LoopProgram,
    schedule: GridSchedule,
    dialect: OpenCL,
    candidates: list[Argument],
    namer: Namer,
) -> tuple[str, list[Argument]]:
    """The kernel takes only what its text uses, and the bounds of its window."""
    bounds = []
    for axis, (start, end) in loops.window.items():
        bounds += [
            _number("start", axis, namer[start], dialect),
            _number("end", axis, namer[end], dialect),
        ]

    printer = Printer(dialect, namer)
    lines = printer.lines(loops.body, loops.facts)
    dialect.define_tables(printer.used)
    arguments = [argument for argument in candidates if argument.key in printer.used] + bounds
    moves = [
        f"{namer[argument.key]} += {argument.name};" for argument in arguments if argument.kind == "offset"
    ]
    head = signature(f"__kernel void {name}", [argument.ctype + argument.name for argument in arguments])
    if schedule.teams or schedule.exchanges:
        head = f"__attribute__((reqd_work_group_size({schedule.group_size}, 1, 1)))\n{head}"
    unused = [
        f"(void){namer[key]};" for pair in loops.window.values() for key in pair if key not in printer.used
    ]
    items = [*unused, *moves, *lines]
    return render("project/function.c.j2", signature=head, items=items, summary=""), arguments


def scheduled(
    trace: Trace, device: Device, constants: Mapping[str, Array] | None, watcher: Watcher | None = None
) -> tuple[ItemWork, GridSchedule, tuple[Packed, ...]]:
    is_tuned = not (trace.sources or device.is_cpu)  # for a GPU, and for these very shapes and scales
    target = replace(device, dot_bytes=_DOT_BYTES if is_tuned and device.dot_extensions else 0)
    planner = Planner.of(trace, target, constants, watcher or Watcher())
    flat, direction = planner.fitted(planner.dense)
    schedule = GridSchedule()
    if not device.has_long and holds_longs(flat):
        reason = (
            "The device has no 64-bit integers, so each work item computes one point, with pairs of words."
        )
        schedule = GridSchedule(group_size=device.max_group_size, reduces_in_vectors=False, leftover="scalar")
        schedule = schedule.because(reason).in_order_for(flat)
    elif not any(extent == 0 for _, extent in flat.axes):
        structure = DeviceStructure(addresses.specialize(flat, planner.dense))
        schedule = device_schedule(structure, direction, device).in_order_for(flat)
    # Packed rows are padded to whole steps, which the `padded` policy reads.
    block = schedule.step if schedule.leftover == "padded" else schedule.lanes
    flat, packed, _ = planner.packed(flat, schedule.vector, block)
    if schedule.flat:
        flat, schedule = _with_joined_rows(flat, schedule)
    flat, _ = with_exact_indices(flat, schedule.vector, may_limit=False)
    planner.watcher.saw("schedule", schedule)
    work = ItemWork(promoted(flat) if is_tuned else flat, target, planner.dense, planner.in_place)
    return work, schedule, packed


def _with_joined_rows(trace: Trace, schedule: GridSchedule) -> tuple[Trace, GridSchedule]:
    joined = trace
    while len(joined.axes) > 1 and joined.axes[-1].extent % schedule.step != 0 and _continues(joined):
        joined = addresses.merge(joined, len(joined.axes) - 2)
    if joined is trace:
        return trace, replace(schedule, flat=False)
    return joined, schedule.because("The rows are no whole vectors, so they are joined.")


def _continues(trace: Trace) -> bool:
    """Whether each row of the outputs starts where the one before it ends."""
    (outer, _), (inner, width) = trace.axes[-2:]
    slopes = [(store.position[0].slope(inner), store.position[0].slope(outer)) for store in trace.stores]
    return all(along == 1 and across == width for along, across in slopes)
