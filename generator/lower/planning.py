"""The steps that both targets share, from a trace to what its loops compute and the schedule of those."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import poly
from acl_gen.dsl.trace import Trace

from . import addresses
from .canonical import canonicalise
from .canonical.long_sums import roll_float_sums
from .fit.byte_sums import with_short_byte_sums
from .fit.division import by_reciprocals
from .fit.entries import load_entries
from .fit.halves import sum_halves
from .fit.narrowing import narrow
from .fit.neighbours import pair_neighbours
from .fit.nibbles import pair_nibbles
from .fit.packing import Packer
from .fit.products import dot_products, narrow_products
from .fit.small_sums import convert_small_sums
from .fit.tables import mark_tables
from .fit.weights import keep_weights_small
from .layouts import dense_strides
from .packed import Packed
from .schedule.direction import Direction, choose_direction
from .serial.running import run_sums
from .serial.scans import carry_scans, forwards
from .stages.placement import inline_stages
from .structure import Structure
from .target import Target
from .watching import Watcher


@dataclass(frozen=True, eq=False)
class Planner:
    """Holds a canonical trace with flat addresses, and fits it to the target for each layout that is asked
    for."""

    trace: Trace
    target: Target
    constants: Mapping[str, Array] | None
    dense: Mapping[str, int]  # values of the stride symbols that put the last axis side by side
    in_place: bool  # an output may be an input too, so nothing may be computed twice
    watcher: Watcher
    _arrays: dict[object, Packed] = field(default_factory=dict)

    @classmethod
    def of(
        cls, trace: Trace, target: Target, constants: Mapping[str, Array] | None, watcher: Watcher
    ) -> Planner:
        """The trace is one phase, and those of its stages that are kept have become loads."""
        watcher.saw("trace", trace)
        if any(axis.extent == 0 for axis in trace.axes):
            # Nothing runs, and the passes may take it that every element which a kernel reads exists.
            trace = trace.with_roots([build.const(0, root.dtype) for root in trace.roots])
        if trace.leftover.get(target.key) == "padded" and not _padding_suffices(trace):
            trace = replace(trace, leftover={**trace.leftover, target.key: "partial"})
        trace = watcher.apply(inline_stages, trace)
        in_place = may_run_in_place(trace)
        trace = watcher.apply(load_entries, watcher.apply(carry_scans, trace, target))
        if target.packs_lanes and not trace.sources and not trace.serial:
            trace = watcher.apply(with_short_byte_sums, trace)
        if target.packs_lanes:
            trace = watcher.apply(pair_neighbours, trace)
        canonical = canonicalise(watcher.apply(mark_tables, trace, target), constants, watcher)
        canonical = watcher.apply(run_sums, canonical, target)
        if target.packs_lanes:  # a device would share such a sum among its work items, and so lose the order
            canonical = watcher.apply(roll_float_sums, canonical)
        flat = forwards(addresses.flatten(canonical))
        if not trace.is_windowed:
            flat = addresses.collapse(flat, target.key)
        watcher.saw("flatten", flat)
        return cls(flat, target, constants, dense_strides(trace), in_place, watcher)

    def fitted(self, strides: Mapping[str, int]) -> tuple[Trace, Direction]:
        """The trace in the target's arithmetic, with the vector axis last. It stays right for any strides."""
        target, watcher = self.target, self.watcher
        direction = choose_direction(Structure(addresses.specialize(self.trace, strides)), target)
        trace = self.trace
        if target.sums_f16 or target.dots_bf16 or target.tile_columns:
            trace = watcher.apply(sum_halves, trace, direction, target)
        trace = watcher.apply(keep_weights_small, watcher.apply(pair_nibbles, trace))
        if target.packs_lanes:
            trace = watcher.apply(convert_small_sums, trace)
        if target.dot_bytes or target.packs_lanes:
            trace = watcher.apply(dot_products, trace, direction, target, strides)
        trace = self.in_narrow_lanes(trace, None if direction.dot_form else direction.vector)
        trace = replace(trace, axes=tuple(sorted(trace.axes, key=lambda axis: axis.name == direction.vector)))
        watcher.saw("fit", trace)
        return trace, direction

    def in_narrow_lanes(self, trace: Trace, across: str | None = None) -> Trace:
        """`across` is the axis along which sums have an output in each lane."""
        if not self.target.divides_integers:
            trace = self.watcher.apply(by_reciprocals, trace)
        if self.target.packs_lanes:
            trace = self.watcher.apply(narrow, trace, across)
        return self.watcher.apply(narrow_products, trace)

    def packed(
        self, trace: Trace, vector: str | None, lanes: int
    ) -> tuple[Trace, tuple[Packed, ...], frozenset[str]]:
        """The trace without constants, the arrays that it reads, and those that are in blocks of the
        lanes."""
        result = Packer(trace, vector, lanes, self.target, self.constants, self._arrays).run()
        self.watcher.saw("pack", result[0])
        return result


def may_run_in_place(trace: Trace) -> bool:
    pairs = [(trace.buffers[source], trace.buffers[target]) for source, target in trace.in_place_pairs()]
    updates = any(buffer.role == "inout" for buffer in trace.buffers.values())
    return updates or any(len(source.shape) == len(target.shape) for source, target in pairs)


def _padding_suffices(trace: Trace) -> bool:
    """Whether steps past the end of a row reach only the padding after each tensor's last axis.

    Bound code has its own lanes and merged rows, for which no caller was asked for padding.
    """
    if find(trace.roots, "stage", "scan", "entry") or any(
        b.role == "scratch" for b in trace.buffers.values()
    ):
        return False
    if not trace.sources or not trace.axes or any(buffer.with_padding for buffer in trace.buffers.values()):
        return False
    last = trace.axes[-1].name
    reads = [load for load in addresses.loads(trace.roots) if last in load.free]
    for position in [store.position for store in trace.stores] + [read.attr.position for read in reads]:
        if position[-1:] != (poly(last),) or any(last in index.symbols for index in position[:-1]):
            return False
    for read in reads:
        # A constant that is read with anything but its axes may be copied as it is, with no padding.
        is_at_axes = all(str(index) in index.symbols for index in read.attr.position)
        if read.args or (addresses.is_constant(trace, read) and not is_at_axes):
            return False
    return not any(last in test.free for test in find(trace.roots, "test"))
