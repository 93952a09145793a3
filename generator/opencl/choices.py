"""A device's schedule: how a kernel's window is shared out among work items."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Trace

from ..lower.schedule.choices import Schedule


class ProductTile(NamedTuple):
    """The tile of a matrix product that a work group computes, and the part of it that an item does."""

    height: int
    width: int
    depth: int  # how many terms a turn takes
    rows: int
    columns: int

    @property
    def items(self) -> int:
        return self.height // self.rows * (self.width // self.columns)


@dataclass(frozen=True)
class GridSchedule(Schedule):
    """One work item computes `unroll` vectors at each point of a tile."""

    group_size: int = 64
    teams: int = 0  # if not 0, a group is so many teams of items, and each team shares its reductions
    columns: int = 0  # if not 0, a group's items cover so many steps of the vector axis, then go `across`
    across: str = ""  # an axis
    flat: bool = False  # rows are joined until they are whole vectors
    skewed: bool = False  # each row is cut into steps where the output is aligned, so its first step is short
    exchanges: bool = False  # the items of a group pass each other what they store
    tests_lanes: bool = False  # items beside a border take no path of their own; each lane is tested
    run: int = 1  # how many neighbouring terms, or steps of a scan, an item takes at once
    panels: ProductTile | None = None  # it is a matrix product through local memory
    bins: int = 0  # if not 0, it is a scatter into so many elements of local memory

    @property
    def step(self) -> int:
        """Of one item, along the vector axis."""
        return self.lanes * self.unroll

    @property
    def members(self) -> int:
        """Of one team."""
        return self.group_size // self.teams if self.teams else 1

    @property
    def member_gap(self) -> int:
        """How many items apart the members of a team are. Neighbouring items read neighbouring data."""
        return self.teams if self.vector else 1

    def member_of(self, item: Poly) -> Poly:
        if self.teams == 1:
            return item
        return item // self.teams if self.vector else item % self.members

    def items(self, trace: Trace) -> int:
        """How many tiles cover the window of a bound trace."""
        steps = {**self.tile, str(self.vector): self.step}
        return math.prod(math.ceil(int(extent) / steps.get(name, 1)) for name, extent in trace.axes)
