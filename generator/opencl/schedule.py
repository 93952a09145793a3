"""How a kernel's window is shared out among work items, and the default choice for a device."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Trace

from ..lower.addresses import is_constant, loads
from ..lower.ir.values import DOTS
from ..lower.schedule.choices import Schedule
from ..lower.structure import Structure
from .device import Device
from .teams import dense_axes, reductions, served_axes, split_axis

TARGET = "opencl"
VECTOR_BYTES = 16
MAX_LANES = 16
# A tuning file's steps stand under this key of Trace.steps, with the size of a work group beside the axes.
TUNED, GROUP_SIZE = "tuned opencl", "group size"
_WARP = 32
_MAX_TAPS = 49
_MAX_STENCIL = 250  # vector operations in the reductions of a tile
_MIN_SHARE = 8  # the fewest terms worth a member of a team
_MAX_UNROLLED = 32  # terms of a matrix product


@dataclass(frozen=True)
class GridSchedule(Schedule):
    """One work item computes `unroll` vectors at each point of a tile."""

    group_size: int = 64
    teams: int = 0  # if not 0, a group is so many teams of items, and each team shares its reductions
    columns: int = 0  # if not 0, a group's items cover so many steps of the vector axis, then go `across`
    across: str = ""  # an axis
    flat: bool = False  # rows are joined until they are whole vectors


def summed_axes(trace: Trace) -> dict[str, int | None]:
    return {n.attr.axis.name: n.attr.axis.extent.value for n in reductions(trace)}


def default_schedule(trace: Trace, vector: str | None, device: Device) -> GridSchedule:
    summed, served = summed_axes(trace), served_axes(trace)
    leftover = trace.leftover.get(TARGET, "scalar" if trace.sources else "partial")
    schedule = GridSchedule(
        leftover=leftover,
        unroll_budget=0 if trace.sources else 16,
        reduces_in_vectors=False,
        group_size=min(device.max_group_size, 64 if device.is_cpu or summed else 128),
    )
    if vector is None or vector in served:
        return _row_schedule(schedule, trace, device)
    data = [load for load in loads(trace.roots) if vector in load.free and not is_constant(trace, load)]
    lanes = VECTOR_BYTES // max(node.dtype.size for node in data + [store.value for store in trace.stores])
    schedule = replace(schedule, vector=vector, lanes=lanes)
    steps = {
        name: n for name, n in trace.steps.get(TARGET, {}).items() if name in dict(trace.axes).keys() - served
    }
    if steps:
        return replace(
            _with_steps(schedule, steps, not trace.sources), group_size=min(schedule.group_size, 64)
        )
    if not summed and (across := _transposed_axis(trace, data, vector)):
        return replace(schedule, columns=8, across=across)
    if not summed:
        return replace(schedule, flat=not (trace.sources or device.is_cpu or TARGET in trace.leftover))
    schedule = replace(schedule, lanes=min(lanes, 4))
    if product := Structure(trace).matrix_product(vector):
        schedule = _matrix_schedule(schedule, trace, product.axes_across(vector), device)
    elif not trace.sources:
        schedule = _stencil_schedule(schedule, trace, device)
    return schedule if trace.sources or device.is_cpu else _split(schedule, trace, device)


def _transposed_axis(trace: Trace, data: list[Node], vector: str) -> str | None:
    """The axis along which an input is dense, if that is far from being the output's."""
    addresses = [] if trace.sources else [load.attr.position[0] for load in data]
    slopes = {address: slope.value for address in addresses if (slope := address.slope(vector))}
    strided = [address for address, slope in slopes.items() if abs(slope or 0) > VECTOR_BYTES]
    return next((name for address in strided for name, _ in trace.axes if address.slope(name) == 1), None)


def _split(schedule: GridSchedule, trace: Trace, device: Device) -> GridSchedule:
    """Where few outputs have long reductions, several work items share each."""
    width = int(dict(trace.axes)[str(schedule.vector)])
    # All items must take one path, as they meet at barriers, so the lanes have to divide the row.
    even = replace(schedule, lanes=math.gcd(schedule.lanes, width))
    items, axis = _items(even, trace), split_axis(trace, str(schedule.vector))
    terms, members = math.prod(n or 1 for n in summed_axes(trace).values()), 1
    while (
        axis
        and int(axis.extent) % (2 * members) == 0
        and terms >= 2 * members * (_MIN_SHARE if members < _WARP else _MIN_SHARE * members // 2)
        and members * items < device.busy_items * (1 if schedule.tile else 2)
        and 2 * members < device.max_group_size
    ):
        members *= 2
    if members == 1 or served_axes(trace):
        return schedule
    teams = math.gcd(items, _WARP, device.max_group_size // members)
    return replace(even, group_size=members * teams, teams=teams, columns=0)


def tuned(schedule: GridSchedule, trace: Trace) -> GridSchedule:
    """Unlike an author's steps, these leave the rest of the default schedule as it is."""
    given, axes = trace.steps.get(TUNED, {}), dict(trace.axes).keys() - served_axes(trace)
    schedule = replace(schedule, group_size=given.get(GROUP_SIZE, schedule.group_size))
    steps = {name: n for name, n in given.items() if name in axes}
    if given:
        schedule = replace(schedule, teams=0 if schedule.vector else min(schedule.teams, 1))
    if not (steps and schedule.vector):
        return schedule
    schedule = _with_steps(schedule, steps, bound=not trace.sources)
    return replace(schedule, flat=schedule.flat and not schedule.tile)


def _with_steps(schedule: GridSchedule, steps: Mapping[str, int], bound: bool) -> GridSchedule:
    tile = {name: n for name, n in steps.items() if name != schedule.vector and n > 1}
    step = steps.get(str(schedule.vector), schedule.lanes)
    lanes = math.gcd(step, schedule.lanes if bound else MAX_LANES)
    return replace(schedule, tile=tile, lanes=lanes, unroll=step // lanes)


def _row_schedule(schedule: GridSchedule, trace: Trace, device: Device) -> GridSchedule:
    """The data is densest along a reduction, so neighbouring work items take neighbouring terms of it."""
    length = max((extent.value or 1024 for _, extent in dense_axes(trace)), default=0)
    served = served_axes(trace)
    rows = math.prod(extent.value or device.busy_items for name, extent in trace.axes if name not in served)
    teams = 1 if trace.sources or rows < device.busy_items else math.gcd(rows, 4)
    if device.is_cpu or device.max_group_size < _WARP or length < (24 if teams > 1 else _WARP):
        return schedule
    if teams > 1 and length <= 8 * _WARP:  # a group for each short row would mostly wait
        members = min(8 if length <= 2 * _WARP else 16, device.max_group_size // teams)
        return replace(schedule, group_size=members * teams, teams=teams)
    size = _WARP
    while 2 * size <= min(device.max_group_size, length) and (
        length > 16 * size or rows * size < device.busy_items
    ):
        size *= 2
    return replace(schedule, group_size=size, teams=1)


def _items(schedule: GridSchedule, trace: Trace) -> int:
    steps = {**schedule.tile, str(schedule.vector): schedule.lanes * schedule.unroll}
    return math.prod(math.ceil(int(extent) / steps.get(name, 1)) for name, extent in trace.axes)


def _waste(extent: int, step: int) -> float:
    return math.ceil(extent / step) * step / extent


def _matrix_schedule(
    schedule: GridSchedule, trace: Trace, axes: tuple[str, ...], device: Device
) -> GridSchedule:
    """Rows of one factor against columns of the other: the largest tile that leaves the device busy."""
    if not axes:
        return schedule
    if trace.sources:
        return replace(schedule, tile={axes[-1]: 2})
    extents = dict(trace.axes)
    height, width = int(extents[axes[-1]]), int(extents[str(schedule.vector)])

    def cost(choice: GridSchedule) -> float:
        rows, step = choice.tile.get(axes[-1], 1), choice.lanes * choice.unroll
        idle = max(1, device.busy_items / _items(choice, trace))
        return _waste(height, rows) * idle * (1 + 4 / rows + 4 / step)

    choices = [
        replace(
            schedule, unroll=unroll, tile={axes[-1]: rows} if rows > 1 else {}, columns=16, across=axes[-1]
        )
        for unroll in (1, 2)
        for rows in range(1, min(height, 8) + 1)
        if rows * unroll * schedule.lanes <= device.accumulators
        and (unroll == 1 or width % (unroll * schedule.lanes) == 0)
    ]
    best = min(choices, key=cost)
    vectors = math.prod(best.tile.values()) * best.unroll
    return replace(best, unroll_budget=_MAX_UNROLLED * vectors, group_size=min(device.max_group_size, 128))


def _stencil_schedule(schedule: GridSchedule, trace: Trace, device: Device) -> GridSchedule:
    """Tiles along the axes where neighbouring outputs read the same elements."""
    summed = summed_axes(trace)
    data = [load for load in loads(trace.roots) if not is_constant(trace, load) and load.free & summed.keys()]
    guards = [guard for load in data for guard in load.attr.guards]
    positions = guards or [load.attr.position[0] for load in data]
    sliding = [
        axis
        for axis in trace.axes
        if axis.name != schedule.vector and any(axis.name in position.symbols for position in positions)
    ]
    if (taps := math.prod(extent or math.inf for extent in summed.values())) > _MAX_TAPS:
        return schedule
    schedule = replace(schedule, unroll_budget=1000, skips_border=False)
    best, tiles, room = schedule, [(2,), (2, 2), (2, 4), (4, 4)], device.accumulators
    if sliding and _is_dense_in_bytes(trace, positions, sliding[-1].name, summed):
        # Four bytes share a register, so more outputs fit, and more loads are needed to fill the memory bus.
        width = int(sliding[-1].extent)
        tiles, room = [*tiles, (min((7, 8), key=lambda step: _waste(width, step)), 3)], 2 * room
    for steps in tiles:
        tile = {name: min(n, int(extent)) for (name, extent), n in zip(sliding[::-1], steps, strict=False)}
        choice, points = replace(schedule, tile=tile), math.prod(steps)
        fits = points * schedule.lanes <= room and points * taps <= _MAX_STENCIL
        if fits and _items(choice, trace) >= 2 * device.busy_items:
            best = choice
    return best


def _is_dense_in_bytes(trace: Trace, positions: list[Poly], axis: str, summed: Iterable[str]) -> bool:
    """Whether a stencil takes dot products of bytes, and moves along `axis` by one tap."""
    has_dots = any(node.op in DOTS for node in trace.nodes())
    slopes = [(at.slope(axis), at.slope(name)) for at in positions for name in summed if axis in at.symbols]
    return has_dots and any(own == tap for own, tap in slopes)
