"""A device's schedule: how a kernel's window is shared out among work items."""

from __future__ import annotations

import math
from dataclasses import dataclass

from acl_gen.dsl.trace import Trace

from ..lower.schedule.choices import Schedule

TARGET = "opencl"


@dataclass(frozen=True)
class GridSchedule(Schedule):
    """One work item computes `unroll` vectors at each point of a tile."""

    group_size: int = 64
    teams: int = 0  # if not 0, a group is so many teams of items, and each team shares its reductions
    columns: int = 0  # if not 0, a group's items cover so many steps of the vector axis, then go `across`
    across: str = ""  # an axis
    flat: bool = False  # rows are joined until they are whole vectors

    @property
    def step(self) -> int:
        """Of one item, along the vector axis."""
        return self.lanes * self.unroll

    @property
    def members(self) -> int:
        """Of one team."""
        return self.group_size // self.teams if self.teams else 1

    def items(self, trace: Trace) -> int:
        """How many tiles cover the window of a bound trace."""
        steps = {**self.tile, str(self.vector): self.step}
        return math.prod(math.ceil(int(extent) / steps.get(name, 1)) for name, extent in trace.axes)
