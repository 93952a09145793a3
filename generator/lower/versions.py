"""Plans the versions of a kernel for a CPU: which layouts get their own loops, and their schedules."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import ZERO, Poly, ceil_div, greatest, poly
from acl_gen.dsl.trace import Trace

from . import addresses
from .fit.fields import roll_fields
from .layouts import (
    ANY_STRIDES,
    Layout,
    dense_layouts,
    matrices_of,
    strides_that_matter,
    transposed_layouts,
    without_batch_strides,
)
from .packed import Packed
from .panels import Panels
from .pixels import joined_rows, vectors_of_fields
from .planning import Planner, may_run_in_place
from .schedule import costs
from .schedule.choices import SCALAR, Schedule
from .schedule.cpu import cpu_schedule
from .schedule.wishes import Lowering, with_warnings
from .stages.placement import inline_stages, place_stages, warn_of_places
from .stages.sharing import share_sliding_terms
from .stages.tile_sizes import tile_sizes
from .stages.tiles import Tiles, tiles_of
from .structure import Structure
from .target import HOST, Target
from .version import Version, Versions
from .watching import Watcher


def plan_versions(
    trace: Trace, target: Target, constants: Mapping[str, Array] | None, watcher: Watcher
) -> Versions:
    """Of one phase."""
    shared = share_sliding_terms(trace)
    placed, places = place_stages(shared, target, may_be_whole=False)
    warn_of_places(trace, places)
    if places and all(extent != 0 for _, extent in trace.axes):
        watcher.saw("trace", trace)
        watcher.saw(share_sliding_terms.__name__, shared)
        result = _in_tiles(
            tiles_of(placed, places, tile_sizes([*places], placed.axes, target)), target, constants, watcher
        )
        result = replace(result, in_place=may_run_in_place(trace))
    else:
        planner = Planner.of(trace, target, constants, watcher)
        result = _with_other_layouts(_usual(trace, planner, may_align=True), trace, planner)
    watcher.saw("schedule", result)
    return result


def _in_tiles(
    tiles: Tiles, target: Target, constants: Mapping[str, Array] | None, watcher: Watcher
) -> Versions:
    """The versions of the outputs, with those of each step before them."""
    arrays: dict[object, Packed] = {}
    steps = []
    for step in tiles.steps:
        own = watcher if step is tiles.steps[-1] else Watcher()
        planner = replace(Planner.of(step.trace, target, constants, own), _arrays=arrays)
        steps.append(_usual(step.trace, planner, may_align=False))
    *earlier, outputs = steps
    reasons = (*tiles.reasons, *outputs.main.schedule.reasons)
    main = outputs.main._replace(schedule=replace(outputs.main.schedule, reasons=reasons))
    packed = tuple(dict.fromkeys(array for each in steps for array in each.packed))
    return replace(outputs, main=main, packed=packed, tiles=tiles, earlier=tuple(earlier))


def _usual(trace: Trace, planner: Planner, may_align: bool) -> Versions:
    """Those for dense tensors, and one for any other."""
    general, schedule, packed, blocked = _scheduled(planner, planner.dense, may_align)
    schedule = with_warnings(schedule, trace, Lowering(general, planner.target.key))
    if dense := _dense_that_matters(general, schedule, planner):
        usual = [
            Version.of(layout, general, schedule) for layout in dense_layouts(general, dense, schedule.vector)
        ]
        plain = next(version for version in usual if version.layout.name == "dense")
        versions = (*usual, Version(ANY_STRIDES, general, SCALAR))
    else:
        plain = Version.of(Layout(""), general, schedule, may_limit=False)
        versions = (plain,)
    return Versions(versions, plain, plain, planner.target, packed, blocked, planner.in_place)


def _dense_that_matters(general: Trace, schedule: Schedule, planner: Planner) -> dict[str, int]:
    dense = strides_that_matter(general, planner.dense)
    return without_batch_strides(general, dense) if _reduces_along_terms(general, schedule) else dense


def _with_other_layouts(versions: Versions, trace: Trace, planner: Planner) -> Versions:
    dense, key = versions.plain.layout.values, planner.target.key
    if not dense or Structure(planner.trace).is_ordered:
        return versions
    if versions.plain.schedule.leftover != "padded":
        versions = _with_transposed(versions, planner, dense)
    if not trace.steps.get(key) and key not in trace.leftover:
        versions = _with_short_rows(_with_panels(versions, planner, dense), trace, planner, dense)
    return versions


def plain_version(trace: Trace) -> Versions:
    """Scalar loops, for work that is done once."""
    planner = Planner.of(trace, HOST, None, Watcher())
    flat, packed, _ = planner.packed(planner.fitted(planner.dense)[0], None, 1)
    version = Version(Layout(""), flat, SCALAR)
    return Versions((version,), version, version, HOST, packed, frozenset(), planner.in_place)


def _reduces_along_terms(trace: Trace, schedule: Schedule) -> bool:
    return any(schedule.dot_form or schedule.vector not in node.free for node in Structure(trace).reductions)


def _also_reading(versions: Versions, arrays: tuple[Packed, ...]) -> Versions:
    return replace(versions, packed=tuple(dict.fromkeys(versions.packed + arrays)))


def _with_transposed(versions: Versions, planner: Planner, dense: Mapping[str, int]) -> Versions:
    for layout in transposed_layouts(planner.trace, dense):
        turned, schedule, arrays, _ = _scheduled(planner, layout.values, may_align=False)
        *earlier, fallback = versions.all
        versions = replace(
            _also_reading(versions, arrays), all=(*earlier, Version.of(layout, turned, schedule), fallback)
        )
    return versions


def _with_panels(versions: Versions, planner: Planner, dense: Mapping[str, int]) -> Versions:
    if Panels.of(planner.trace, dense, planner.target) is None:
        return versions
    # Constants are packed along the window's own axes, before the panels count from their starts.
    packed, arrays, _ = planner.packed(planner.trace, None, 1)
    if (panels := Panels.of(packed, dense, planner.target)) is None:
        return versions
    multiplying = planner.in_narrow_lanes(panels.trace)
    matrices = matrices_of(Structure(planner.trace))
    theirs = {str(stride) for name in matrices for stride in planner.trace.buffers[name].strides}
    layout = Layout("panels", {name: value for name, value in dense.items() if name not in theirs})
    version = Version.of(layout, multiplying, panels.schedule)._replace(panels=panels)
    return replace(
        _also_reading(versions, arrays),
        all=(version, *versions.all),
        blocked=versions.blocked | panels.blocked,
    )


def _with_short_rows(
    versions: Versions, trace: Trace, planner: Planner, dense: Mapping[str, int]
) -> Versions:
    """With the fields of a pixel as an axis, or with the last two axes joined, as the last may be short."""
    needs_packing = any(buffer.constant for buffer in trace.buffers.values()) or find(trace.roots, "table")
    trace = inline_stages(trace)
    if needs_packing or any(buffer.batch_rank > 1 for buffer in trace.buffers.values()) or not trace.axes:
        return versions
    rolled = planner.watcher.apply(roll_fields, trace) if len(trace.stores) > 1 else trace
    if rolled is trace:
        joined = joined_rows(planner, dense) if len(trace.stores) == 1 else None
        return replace(versions, all=(joined, *versions.all)) if joined else versions
    planner = Planner.of(rolled, planner.target, None, planner.watcher)
    version = joined_rows(planner, dense) or vectors_of_fields(planner, dense)
    if version is None:
        return versions
    # With no further condition, it takes every call of the version that it improves on.
    others = [each for each in versions.all if each is not versions.plain or version.layout.limits]
    return replace(versions, all=(version, *others), main=version)


def _scheduled(
    planner: Planner, strides: Mapping[str, int], may_align: bool
) -> tuple[Trace, Schedule, tuple[Packed, ...], frozenset[str]]:
    """Only with `may_align` are constants packed in blocks, at whose starts a caller must then cut its
    windows."""
    target, (trace, direction) = planner.target, planner.fitted(strides)
    structure, vector = Structure(addresses.specialize(trace, strides)), direction.vector
    if vector and not direction.dot_form and (period := _narrow_period(structure, vector, target)):
        trace, packed, blocked = planner.packed(trace, None, 1)
        trace = addresses.merge(trace, len(trace.axes) - 2)
        schedule = cpu_schedule(Structure(trace), direction, target)
        unroll = max(1, schedule.lanes * schedule.unroll // period)
        schedule = replace(schedule, lanes=period, unroll=unroll, aligned=True, period=1)
        reason = (
            f"Rows are too narrow for whole vectors, so they are joined, and {period} elements make a vector."
        )
        return trace, schedule.because(reason), packed, blocked
    schedule = cpu_schedule(structure, direction, target)
    in_blocks = may_align and not direction.dot_form
    trace, packed, blocked = planner.packed(trace, vector if in_blocks else None, schedule.lanes)
    schedule = replace(schedule, aligned=bool(blocked))
    if vector and structure.matrix_product(vector) and not schedule.inner_axes:
        size = sum((array.size * array.dtype.size for array in packed if array.name in blocked), ZERO)
        schedule = _with_chunk(schedule, trace, size, target)
    return trace, schedule, packed, blocked


def _narrow_period(structure: Structure, vector: str, target: Target) -> int | None:
    """For rows too narrow to fill vectors: the lanes after which a flat loop's broadcast operands repeat."""
    trace, width = structure.trace, structure.extents[vector]
    lanes = structure.natural_lanes(vector, target.vector_bytes)
    if trace.sources or len(trace.axes) < 2 or not width or width % lanes == 0:
        return None
    if (
        math.lcm(width, lanes) > costs.LONGEST_PERIOD * lanes
        or trace.steps.get(target.key)
        or structure.contractions
        or structure.is_ordered
    ):
        return None
    row = trace.axes[-2].name
    data = [load for load in addresses.loads(trace.roots) if row in load.free]
    if any(addresses.is_constant(trace, load) or load.args for load in data):
        return None
    for address in [load.attr.position[0] for load in data] + [store.position[0] for store in trace.stores]:
        if (address.slope(vector), address.slope(row)) != (1, width):
            return None
    return math.lcm(width, lanes)


def _with_chunk(schedule: Schedule, trace: Trace, size: Poly, target: Target) -> Schedule:
    """With chunks of the vector axis whose packed constants, of `size` bytes in all, stay in the cache."""
    extents = dict(trace.axes)
    width = extents.pop(str(schedule.vector))
    rows = math.prod(extents.values(), start=poly(1))
    if size == 0 or (rows.value is not None and rows.value <= math.prod(schedule.tile.values())):
        return schedule
    reason = (
        f"Packed constants are walked in chunks of {target.cache_bytes // 1024} KB, which stay in the cache."
    )
    if trace.is_windowed:
        blocks = math.lcm(schedule.unroll, schedule.edge_unroll)
        bytes_in_step = greatest(size // ceil_div(width, schedule.lanes) * blocks, 1)
        chunk = greatest(poly(target.cache_bytes) // bytes_in_step, 1) * blocks * schedule.lanes
        return replace(schedule, chunk=chunk).because(reason)
    # Equal chunks share one body.
    fewest = math.ceil(int(size) / target.cache_bytes)
    counts = range(fewest, costs.MOST_CHUNKS_OVER_FEWEST * fewest)
    if rows.symbols and not width.symbols:
        # Few rows take several blocks in a step, so a chunk must hold whole steps of those.
        steps = int(width) // (schedule.lanes * schedule.edge_unroll)
        counts = range(min(fewest, steps) or 1, counts.stop)
    step = schedule.lanes * (schedule.edge_unroll if rows.symbols else 1)
    even = [each for each in counts if width % (each * step) == 0] or [1]
    count = next((each for each in even if each % costs.USUAL_CORES == 0 or fewest == 1), even[0])
    return schedule if count == 1 else replace(schedule, chunk=width // count).because(reason)
