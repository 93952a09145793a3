"""A kernel for a CPU is several versions: one for each layout that is worth loops of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from acl_gen.dsl.graph import Axis, find
from acl_gen.dsl.trace import Trace

from .addresses import specialize
from .fit.float_indices import with_exact_indices
from .fit.neighbours import with_room_for_pairs
from .fit.offsets import with_vector_offsets
from .ir.values import CARRIED
from .layouts import Layout
from .packed import Packed
from .panels import Panels
from .schedule.choices import Schedule
from .stages.tiles import Tiles
from .target import Target


class Version(NamedTuple):
    """`trace` has the layout's strides in it, and reads packed arrays in the place of constants."""

    layout: Layout
    trace: Trace
    schedule: Schedule
    panels: Panels | None = None
    joined: tuple[Axis, Axis] | None = None  # two axes that the trace has as one, with the name of the second

    @classmethod
    def of(cls, layout: Layout, general: Trace, schedule: Schedule, may_limit: bool = True) -> Version:
        """From a trace for any strides.

        With `may_limit`, a later version takes the calls that this refuses.
        """
        trace, limits = with_exact_indices(specialize(general, layout.values), schedule.vector, may_limit)
        trace, pairs = with_room_for_pairs(trace) if may_limit else (trace, ())
        trace, offsets = with_vector_offsets(trace, schedule.vector, may_limit)
        return cls(layout._replace(limits=(*layout.limits, *limits, *pairs, *offsets)), trace, schedule)

    def axes_in_order(self) -> list[Axis]:
        """The outermost first. The axis whose loop carries states is the innermost."""
        scanned = {node.attr.axis for node in find(self.trace.roots, *CARRIED)}
        return sorted(self.trace.axes, key=lambda axis: axis.name in {*self.schedule.inner_axes, *scanned})


@dataclass(frozen=True, eq=False)
class Versions:
    """The first whose layout fits a call runs, and the last fits any."""

    all: tuple[Version, ...]
    main: Version  # the usual one for dense tensors
    plain: Version  # the one for dense tensors over the author's own axes, whether or not it is needed
    target: Target
    packed: tuple[Packed, ...]
    blocked: frozenset[str]
    in_place: bool
    tiles: Tiles | None = None  # where stages are kept; these versions are then those of its last step
    earlier: tuple[Versions, ...] = ()  # those of its other steps
