"""A kernel for a CPU as versions: one for each layout that is worth a schedule and loops of its own."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.poly import ZERO, Poly, ceil_div, greatest, poly
from acl_gen.dsl.trace import Trace

from . import addresses
from .fit.float_indices import with_exact_indices
from .layouts import ANY_STRIDES, Layout, dense_layouts, strides_that_matter, transposed_layouts
from .packed import Packed
from .panels import Panels
from .planning import Planner
from .schedule import costs
from .schedule.choices import SCALAR, Schedule
from .schedule.cpu import cpu_schedule, natural_lanes
from .schedule.wishes import Lowering, with_warnings
from .structure import Structure
from .target import HOST, Target
from .watching import Watcher


class Version(NamedTuple):
    """`trace` has the layout's strides in it, and reads packed arrays in the place of constants."""

    layout: Layout
    trace: Trace
    schedule: Schedule
    panels: Panels | None = None


@dataclass(frozen=True, eq=False)
class Versions:
    """The first whose layout fits a call runs, and the last fits any. `main` is the one for dense tensors."""

    all: tuple[Version, ...]
    main: Version
    target: Target
    packed: tuple[Packed, ...]
    blocked: frozenset[str]
    in_place: bool


def plan_versions(
    trace: Trace, target: Target, constants: Mapping[str, Array] | None, watcher: Watcher
) -> Versions:
    planner = Planner.of(trace, target, constants, watcher)
    general, schedule, packed, blocked = _scheduled(planner, planner.dense, may_align=True)
    schedule = with_warnings(schedule, trace, Lowering(general, target.key))
    dense = strides_that_matter(general, planner.dense)
    has_fallback = bool(dense)
    versions = [
        _version(layout, general, schedule, has_fallback)
        for layout in dense_layouts(general, dense, schedule.vector)
    ]
    main = next(version for version in versions if version.layout.name == "dense")
    for layout in transposed_layouts(planner.trace, dense) if schedule.leftover != "padded" else ():
        turned, own_schedule, more, _ = _scheduled(planner, layout.values, may_align=False)
        versions.append(_version(layout, turned, own_schedule, has_fallback))
        packed += tuple(array for array in more if array not in packed)
    if (
        not trace.steps.get(target.key)
        and target.key not in trace.leftover
        and (panels := Panels.of(planner.trace, dense, target))
    ):
        multiplying, more, _ = planner.packed(planner.in_narrow_lanes(panels.trace), None, 1)
        operands = {
            read.buffer for read in Structure(planner.trace).reads if read.depends_on(panels.depth.name)
        }
        theirs = {str(stride) for name in operands for stride in trace.buffers[name].strides}
        layout = Layout("panels", {name: value for name, value in dense.items() if name not in theirs})
        versions.insert(
            0, _version(layout, multiplying, panels.schedule, has_fallback)._replace(panels=panels)
        )
        packed, blocked = (
            packed + tuple(array for array in more if array not in packed),
            blocked | panels.blocked,
        )
    if has_fallback:
        versions.append(Version(ANY_STRIDES, general, SCALAR))
    else:
        versions = [main := main._replace(layout=Layout(""))]
    result = Versions(tuple(versions), main, target, packed, blocked, planner.in_place)
    watcher.saw("schedule", result)
    return result


def plain_version(trace: Trace) -> Versions:
    """Scalar loops, for work that is done once."""
    planner = Planner.of(trace, HOST, None, Watcher())
    flat, packed, _ = planner.packed(planner.fitted(planner.dense)[0], None, 1)
    version = Version(Layout(""), flat, SCALAR)
    return Versions((version,), version, HOST, packed, frozenset(), planner.in_place)


def _version(layout: Layout, general: Trace, schedule: Schedule, may_limit: bool) -> Version:
    trace, limits = with_exact_indices(
        addresses.specialize(general, layout.values), schedule.vector, may_limit
    )
    return Version(layout._replace(limits=layout.limits + limits), trace, schedule)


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
    lanes = natural_lanes(structure, vector, target)
    if trace.sources or len(trace.axes) < 2 or not width or width % lanes == 0:
        return None
    if (
        math.lcm(width, lanes) > costs.LONGEST_PERIOD * lanes
        or trace.steps.get(target.key)
        or structure.contractions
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
    if trace.sources:
        blocks = math.lcm(schedule.unroll, schedule.edge_unroll)
        bytes_in_step = greatest(size // ceil_div(width, schedule.lanes) * blocks, 1)
        chunk = greatest(poly(target.cache_bytes) // bytes_in_step, 1) * blocks * schedule.lanes
        return replace(schedule, chunk=chunk).because(reason)
    # Equal chunks share one body.
    fewest = math.ceil(int(size) / target.cache_bytes)
    counts = range(fewest, costs.MOST_CHUNKS_OVER_FEWEST * fewest)
    count = next((each for each in counts if width % (each * schedule.lanes) == 0), 1)
    return schedule if count == 1 else replace(schedule, chunk=width // count).because(reason)
