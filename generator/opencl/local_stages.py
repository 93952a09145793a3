"""Stages in local memory. A work group computes what a tile of the outputs needs of each, then the tile.

A read that runs across the rows of its tensor, as in a transpose, is made such a stage too.
"""

from __future__ import annotations

import itertools
import math
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node, Stage, find
from acl_gen.dsl.poly import ZERO, Poly, least, poly
from acl_gen.dsl.trace import Trace

from ..lower.addresses import address_of, loads, substitute
from ..lower.ir.program import stem_of
from ..lower.ir.statements import Barrier, Body, For, Let, Nest, Range, Statement, Write, when
from ..lower.ir.values import all_of
from ..lower.packed import Packed
from ..lower.passes.window_loops import write_of
from ..lower.planning import Planner
from ..lower.stages.footprints import Footprint, first, last
from ..lower.stages.placement import place_stages, suits_local_tiles
from ..lower.stages.sharing import share_sliding_terms
from ..lower.stages.tile_sizes import TileSizes, tile_bytes
from ..lower.stages.tiles import Tiles, tiles_of
from ..lower.watching import Watcher
from . import costs
from .choices import GridSchedule
from .device import Device
from .grid import Grid
from .promotion import promoted
from .structure import DeviceStructure


class GroupTiles(NamedTuple):
    """`traces` are those of the steps, flat and with their constants packed."""

    tiles: Tiles
    traces: list[Trace]
    packed: tuple[Packed, ...]


def group_tiles(trace: Trace, device: Device, constants: Mapping[str, Array] | None) -> GroupTiles | None:
    """If the kernel keeps a stage in local memory."""
    if not suits_local_tiles(trace, device):
        return None
    trace, places = place_stages(
        _with_transposes_staged(share_sliding_terms(trace)), device, may_be_whole=False
    )
    if not places or not (sizes := _tile_sizes([*places], trace, device)):
        return None
    tiles = tiles_of(
        trace, dict.fromkeys(places, "tile"), TileSizes(sizes, None, odd_rows=_is_turned(places, trace))
    )
    arrays, traces = dict[object, Packed](), []
    for step in tiles.steps:
        planner = replace(Planner.of(step.trace, device, constants, Watcher()), _arrays=arrays)
        if planner.trace.serial:
            return None
        traces.append(promoted(planner.packed(planner.trace, None, 1)[0]))
    return GroupTiles(tiles, traces, tuple(arrays.values()))


def _is_turned(footprints: Iterable[Footprint], trace: Trace) -> bool:
    return any(trace.axes[-1].name not in (each.spreads or [])[-1].slopes for each in footprints)


def _with_transposes_staged(trace: Trace) -> Trace:
    """Where rows start at aligned addresses, an item transposes a block in its registers instead."""
    if find(trace.roots, "stage", "reduce"):
        return trace
    extents, row, stages = dict(trace.axes), trace.axes[-1].name, {}
    for load in loads(trace.roots):
        buffer = trace.buffers[load.attr.buffer]
        address, lanes = (
            address_of(load.attr.position, buffer.strides),
            costs.VECTOR_BYTES // buffer.dtype.size,
        )
        across = next((axis for axis in extents if address.slope(axis) in (1, -1)), row)
        pitch = address.slope(row)
        is_large = min(int(extents[row]), int(extents[across])) >= costs.WARP
        if across == row or not is_large or not pitch or len(load.args) > 1 or buffer.constant:
            continue
        if pitch % lanes != 0 or extents[row] % lanes != 0:
            order = sorted(load.free & extents.keys(), key=lambda axis: (axis == across, axis == row, axis))
            own = {axis: f"{stem_of(axis)}_turned" for axis in order}
            stage = Stage(
                f"{buffer.name}", (*own.values(),), (*map(poly, order),), (None,) * len(own), "tile"
            )
            body = build.substitute(load, {axis: poly(name) for axis, name in own.items()})
            stages[load] = Node("stage", load.dtype, (body,), stage)
    return trace.replaced(stages)


def _tile_sizes(kept: list[Footprint], trace: Trace, device: Device) -> dict[str, int] | None:
    """The largest tile that fits.

    It spans the last axis, and the last other one along which values repeat.
    """
    *outer, (row, width) = trace.axes
    is_turned = _is_turned(kept, trace)
    spreads = [spread for each in kept for spread in (each.spreads or [])[-1 if is_turned else 0 :]]
    tall = [axis for axis in outer if any(axis.name in each.slopes for each in spreads)][-1:]
    for height, length in costs.TRANSPOSED_TILES if is_turned else costs.STAGE_TILES:
        sizes = {name: 1 for name, _ in outer} | {name: min(height, int(extent)) for name, extent in tall}
        sizes[row] = min(length if tall else length * height, int(width))
        if tile_bytes(kept, sizes) <= device.local_bytes // 2:
            return sizes
    return None


def group_schedule(group: GroupTiles, device: Device) -> GridSchedule:
    sizes = group.tiles.sizes.sizes
    shape = " by ".join(str(size) for size in sizes.values() if size > 1)
    schedule = GridSchedule(
        tile=sizes,
        teams=1,
        group_size=min(device.max_group_size, 2 * costs.LARGE_GROUP),
        unroll_budget=costs.UNROLLED_STENCIL,
        reduces_in_vectors=False,
        skips_border=False,
        shares_terms=True,
    )
    names = " and ".join(step.name for step in group.tiles.steps[:-1])
    return schedule.because(
        f"A work group takes {shape} outputs, and keeps the stage {names} in local memory."
    )


def stages_program(group: GroupTiles, grid: Grid) -> Body:
    tiles, sizes = group.tiles, group.tiles.sizes.sizes
    extents = dict(tiles.whole.axes)
    places, item = grid.locate_group(
        {axis: math.ceil(int(extents[axis]) / size) for axis, size in sizes.items()}
    )
    known = {first(axis): places[axis] * size for axis, size in sizes.items()}
    for axis, size in sizes.items():
        known[last(axis)] = grid.facts.simplify(least(known[first(axis)] + size, extents[axis]) - 1)
    arrays, nests = [replace(array, is_local=True) for array in tiles.scratch], list[Statement]()
    for step, trace in zip(tiles.steps, group.traces, strict=True):
        known |= {let.name: let.value.substitute(known) for let in step.lets}
        window = {
            axis: Range(*(bound.substitute(known) for bound in span)) for axis, span in step.window.items()
        }
        is_last = step is tiles.steps[-1]
        shape = [sizes[axis] for axis in window] if is_last else step.shape
        trace = substitute(trace, known, trace.axes)
        loop = _shared_points(trace, window, dict(zip(window, shape, strict=True)), item, grid, is_last)
        waits = (
            ()
            if is_last
            else (Barrier(frozenset(store.buffer for store in trace.stores), orders_operands=True),)
        )
        nests += [replace(loop, name=step.name, note=step.note), *waits]
    return (*arrays, *grid.prologue, *nests)


def _shared_points(
    trace: Trace,
    window: Mapping[str, Range],
    shape: Mapping[str, int],
    item: Poly,
    grid: Grid,
    is_output: bool,
) -> Nest:
    """The items take turns at the blocks of a box. Neighbouring items take neighbouring blocks."""
    structure, row = DeviceStructure(trace), [*window][-1]
    block = {axis: costs.POINTS_OF_A_STAGE_BLOCK if structure.slides_along(axis) else 1 for axis in window}
    if (
        is_output
        and structure.has_aligned_rows(row)
        and all(not read.is_far_along(row) for read in structure.reads)
    ):
        block[row] = max(block[row], costs.LANES_OF_SUMS)
    for axis in window:
        while block[axis] > 1 and (
            block[axis] > shape[axis] or math.prod(block.values()) > costs.MOST_POINTS_OF_A_STAGE_BLOCK
        ):
            block[axis] //= 2
    counts = {axis: math.ceil(shape[axis] / block[axis]) for axis in window}
    name, total = grid.names.fresh("block"), math.prod(counts.values())
    number, facts, lets, choices = poly(name), grid.facts.bounding(name, 0, total - 1), [], []
    tests = []
    for axis, (start, end) in reversed([*window.items()]):
        lets.append(Let(grid.names.fresh(axis), facts.simplify(number % counts[axis])))
        facts, number = facts.bounding(lets[-1].name, 0, counts[axis] - 1), number // counts[axis]
        own = start + poly(lets[-1].name) * block[axis]
        tests.append(end - 1 - own)
        is_even = is_output and dict(trace.axes)[axis] % block[axis] == 0 == shape[axis] % block[axis]
        choices.append(
            [_position(axis, own, at, None if is_even or not at else end) for at in range(block[axis])]
        )
    points = tuple(dict(ChainMap(*chosen)) for chosen in itertools.product(*reversed(choices)))
    write, wanted = write_of(trace), all_of(poly(f"%inside_{axis}") for axis in window)
    stores = tuple(
        replace(store, condition=build.make("and", store.condition, wanted)) for store in write.stores
    )
    is_inside = all_of(test for test in tests if not facts.holds(test))
    body = (*lets, *when(is_inside, Write(stores, points=points), sealed=True))
    grid.value_names |= trace.names
    loop = For(name, item, poly(total), body, poly(grid.schedule.group_size))
    return Nest("", "", grid.schedule, facts, {}, (loop,))


def _position(axis: str, start: Poly, offset: int, end: Poly | None) -> dict[str, Poly]:
    """Past the `end`, the last position stands in, and is not stored again."""
    if end is None:
        return {axis: start + offset, f"%inside_{axis}": ZERO}
    return {axis: least(start + offset, end - 1), f"%inside_{axis}": end - 1 - start - offset}
