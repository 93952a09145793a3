"""Chooses the axis along which threads share a layer of a program."""

from __future__ import annotations

import math
from typing import NamedTuple

from acl_gen.dsl import sizes
from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import Poly

from .schedule import costs
from .version import Version, Versions


class Cut(NamedTuple):
    """An axis that is cut between its steps."""

    axis: str
    extent: Poly
    step: int

    @property
    def parts(self) -> int:
        """How many there are. Below the largest size, some are empty."""
        return max(1, sizes.largest(sizes.sized(self.extent)) // self.step)

    @property
    def balance(self) -> float:
        """The share of the time for which the usual number of cores are all busy, at the smallest size."""
        steps = max(1, sizes.smallest(sizes.sized(self.extent)) // self.step)
        return steps / (math.ceil(steps / costs.USUAL_CORES) * costs.USUAL_CORES)


def cut_for_threads(versions: Versions) -> Cut | None:
    """The outermost axis that keeps the cores busy, or else the best. None if all points run in order."""
    if tiles := versions.tiles:
        cuts = [Cut(name, extent, tiles.sizes.sizes.get(name, 1)) for name, extent in tiles.whole.axes]
    else:
        cuts = _cuts(versions.main)
    if not versions.tiles and _work(versions.main) < costs.LEAST_WORK_TO_SHARE_INNER_LOOPS:
        cuts = cuts[:1]
    return max(
        cuts, key=lambda cut: (min(cut.balance, costs.GOOD_BALANCE), bool(cut.extent.symbols)), default=None
    )


def _cuts(version: Version) -> list[Cut]:
    schedule, cuts = version.schedule, []
    for axis, extent in version.axes_in_order():
        if axis in version.trace.serial or axis in schedule.inner_axes:
            break
        step = schedule.tile.get(axis, 1)
        if axis == schedule.vector:
            step = int(schedule.chunk) if schedule.chunk else schedule.lanes * schedule.unroll
        cuts.append(Cut(axis, extent, step))
    return cuts


def _work(version: Version) -> int:
    """About how many terms it computes at the largest size."""
    trace = version.trace
    terms = [node.attr.axis.extent for node in find(trace.roots, "reduce")]
    extents = [extent for _, extent in trace.axes] + [n for n in terms if n.symbols <= trace.sources.keys()]
    return math.prod(sizes.largest(sizes.sized(extent)) for extent in extents)
