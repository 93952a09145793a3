"""What a device needs to know of a kernel beyond its `Structure`: the reductions that items may share."""

from __future__ import annotations

import math
from functools import cached_property

from acl_gen.dsl.dtypes import f32
from acl_gen.dsl.graph import Axis, Node, find

from ..lower.addresses import loads
from ..lower.regions import MAX_SEGMENTS, Threshold, without_border_modes
from ..lower.schedule.costs import LONGEST_RECORD
from ..lower.structure import Structure
from . import costs


class DeviceStructure(Structure):
    @cached_property
    def data_reductions(self) -> list[Node]:
        """All but those of constants alone, which packing takes away."""
        constants = {name for name, buffer in self.trace.buffers.items() if buffer.constant}
        varying = self.trace.buffers.keys() - constants
        return [node for node in self.reductions if node.free & varying or not node.free & constants]

    @cached_property
    def summed(self) -> dict[str, int | None]:
        """The extent of each axis of those, where it is known."""
        return {node.attr.axis.name: node.attr.axis.extent.value for node in self.data_reductions}

    @cached_property
    def served_axes(self) -> list[str]:
        """The axes along which reduced values stay the same, as in softmax, and are too dear to repeat."""
        if self.is_ordered:  # and those whose points run in order
            return [*self.trace.serial]
        reduced = {node.attr.axis for node in self.data_reductions}
        terms = math.prod(axis.extent.value or 1 for axis in reduced)
        served = []
        for name, extent in self.trace.axes:
            changes = any(name in node.free for node in self.data_reductions)
            is_reduced_too = any(extent == axis.extent for axis in reduced)
            if not changes and (is_reduced_too or (extent.value or math.inf) < terms):
                served.append(name)
        return served

    @cached_property
    def dense_axes(self) -> list[Axis]:
        """The reduced axes along which the data lies side by side, or in records of a few fields."""
        axes = []
        for reduction in self.data_reductions:
            axis, inside = reduction.attr.axis, set(loads(reduction.args))
            reads = [read for read in self.reads if read.load in inside]
            if any(0 < (read.bytes_along(axis.name) or 0) <= LONGEST_RECORD for read in reads):
                axes.append(axis)
        return axes

    def run_along(self, axis: Axis) -> int:
        """How many neighbouring positions of an axis fill an aligned vector of what it mostly reads."""
        reads = [read for read in self.reads if read.bytes_along(axis.name)]
        reads = [read for read in reads if any(map(read.depends_on, self.extents))] or reads
        if not reads or self.trace.is_windowed or axis.extent.symbols:
            return 1
        step = max(math.gcd(costs.VECTOR_BYTES, read.bytes_along(axis.name) or 0) for read in reads)
        run = math.gcd(costs.VECTOR_BYTES // step, int(axis.extent))
        for read in reads:
            if read.size >= f32.size:  # narrower elements are worth shifting out of their words
                rest = without_border_modes(read.address).substitute({axis.name: 0})
                run = math.gcd(run, *(n // read.step for _, n in rest.varying))
        return run

    def slides_along(self, axis: str) -> bool:
        """Whether neighbouring points along an axis read some of the same elements."""
        inside = self.without_borders
        pairs = (
            (read.address.slope(axis), read.address.slope(tap))
            for read in inside.reads
            for tap in self.summed
        )
        return bool(inside.shared_reads(axis)) or any(
            own and tap and own in (tap, -tap) for own, tap in pairs
        )

    def has_aligned_rows(self, vector: str) -> bool:
        """Whether each row of the outputs starts a whole number of vectors after the one before."""
        starts = ((each.address.substitute({vector: 0}), each.size) for each in self.stores)
        return all(n * size % costs.VECTOR_BYTES == 0 for start, size in starts for _, n in start.varying)

    def has_calls_for_whole_rows(self, vector: str) -> bool:
        """Whether a function, such as exp, gives one value for all of a row and another for the next."""
        calls = find(self.trace.roots, "call")
        return any(vector not in call.free and not call.free.isdisjoint(self.extents) for call in calls)

    def split_axis(self, vector: str) -> Axis | None:
        """The reduced axis that can be cut into the most equal parts; of equals, the outermost."""
        axes: list[Axis] = [node.attr.axis for node in self.data_reductions if vector in node.free]
        return max(
            reversed(axes), key=lambda axis: math.gcd(axis.extent.value or 1, costs.WARP), default=None
        )

    def borders_worth_paths(self, vector: str, tests_lanes: bool) -> list[Threshold]:
        """Those on each side of which items take a path of their own. Without any, each lane is tested."""
        found = self.borders.get(vector, [])
        cuts = {threshold.position for threshold in found}
        if len(cuts) >= MAX_SEGMENTS and any(threshold.chooses for threshold in found):
            return []
        # Items on different paths take turns, which costs more than a few tests do.
        if tests_lanes and not any(threshold.chooses for threshold in found):
            return []
        return [] if self.data_reductions and not self._reduces_at_a_border(vector) else found

    def _reduces_at_a_border(self, axis: str) -> bool:
        reads = loads(self.data_reductions)
        tested = [atom.args[0] for read in reads for atom in read.attr.position[0].applications()]
        tested += [guard for read in reads for guard in read.attr.guards]
        return any(axis in value.symbols for value in tested)
