"""Which points of a window each work item computes.

Items are numbered in one dimension, so that no extent has to suit the size of a work group.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Literal

from acl_gen.dsl.graph import Names
from acl_gen.dsl.poly import ONE, ZERO, Poly, ceil_div, least, poly
from acl_gen.dsl.trace import Trace

from ..lower.ir.program import Namespace, stem_of
from ..lower.ir.statements import Let, Range, Statement, WorkItem
from . import costs
from .choices import GridSchedule
from .structure import DeviceStructure


class Grid:
    """`prologue` gathers the statements that find an item's place, and `facts` what is known of their
    symbols."""

    def __init__(self, trace: Trace, schedule: GridSchedule) -> None:
        self.schedule, self.names = schedule, Namespace()
        self.prologue: list[Statement] = []
        self.value_names: Names = {}
        self.facts = trace.facts()
        # By axis, the symbols of the start and the end that a kernel for any shape is given.
        self.bounds = {
            name: (f"{name}_start'", f"{name}_end'") for name, _ in trace.axes if trace.is_windowed
        }
        self.window = {name: Range(ZERO, extent) for name, extent in trace.axes}
        for name, (start, end) in self.bounds.items():
            self.window[name] = Range(poly(start), poly(end))
            self.facts = self.facts.bounding(start, 0).bounding(end, poly(start) + 1)
        # Each item, or each team, takes these whole.
        self.served = {name: self.window[name] for name in DeviceStructure(trace).served_axes}
        self.steps = {name: schedule.tile.get(name, 1) for name in self.window if name not in self.served}
        self.ragged = self.overlaps = False
        self._address = trace.stores[0].position[0]
        if vector := schedule.vector:
            step = self.steps[vector] = schedule.step
            self.ragged = schedule.skewed or (
                self.length(vector) % step != 0 and schedule.leftover != "padded"
            )
            is_wide = schedule.lanes > 1 and (self.length(vector).value or math.inf) > step
            self.overlaps = self.ragged and schedule.leftover == "overlap" and is_wide
        self.counts = {name: self._count(name) for name in self.steps}
        self.factors = [*self.counts.values()]  # of the number of all items
        if schedule.members > 1:
            self.factors.append(poly(schedule.members))
        self.first: dict[str, Poly] = {}  # by axis, the item's first position
        self.is_last = ZERO  # 1 for the item at the end of the vector axis
        self.is_needed = ZERO  # below 0 for a spare team of the last group, which repeats another's work

    def length(self, name: str) -> Poly:
        return self.window[name].end - self.window[name].start

    def _count(self, name: str) -> Poly:
        length, step = self.length(name), self.steps[name]
        if name == self.schedule.vector and self.overlaps:
            # The last whole step takes the rest too, so that no item reads what another writes.
            return 1 + (length - least(length, step)) // step
        return ceil_div(
            length + (step - 1 if name == self.schedule.vector and self.schedule.skewed else 0), step
        )

    def locate_item(self) -> None:
        """Find the item's place, and end the spare items of the last group."""
        self._locate(self._identity("item", "global_id", self._name_counts(), has_spares=True))

    def locate_member(self) -> Poly:
        """Find the team's place. Gives the item's number within its team."""
        unnamed = math.prod(self.counts.values(), start=ONE)  # as the host counts them
        teams, members, total = self.schedule.teams, self.schedule.members, self._name_counts()
        groups = ceil_div(total, teams)
        group = ZERO if groups == 1 else self._identity("group", "group_id", groups)
        item = self._identity("item" if teams > 1 else "member", "local_id", poly(members * teams))
        number = group * teams + self.facts.simplify(
            item % teams if self.schedule.vector else item // members
        )
        if total % teams != 0:
            self.factors = [ceil_div(unnamed, teams), poly(members * teams)]
            self.is_needed = total - 1 - number
            number = self.named("team", least(number, total - 1), 0, total - 1)
        self._locate(number)
        return self.named("member", self.schedule.member_of(item), 0, members - 1) if teams > 1 else item

    def locate_group(self, counts: Mapping[str, int]) -> tuple[dict[str, Poly], Poly]:
        """For groups that lie in a box of these counts: a group's place there, and an item's number in it."""
        total, size = math.prod(counts.values()), self.schedule.group_size
        number = ZERO if total == 1 else self._identity("group", "group_id", poly(total))
        self.factors, places = [poly(total), poly(size)], {}
        for name, count in reversed([*counts.items()]):
            places[name], number = self.named(f"{name}_tile", number % count, 0, count - 1), number // count
        return places, self._identity("item", "local_id", poly(size))

    def _name_counts(self) -> Poly:
        """Gives their product."""
        self.counts = {
            name: self.named(f"{name}_steps", count, 1, None) for name, count in self.counts.items()
        }
        return math.prod(self.counts.values(), start=ONE)

    def named(self, wanted: str, value: Poly, low: Poly | int, high: Poly | int | None) -> Poly:
        """A variable with the value, which lies within these bounds."""
        value = self.facts.simplify(value)
        if not value.symbols:
            return value
        for earlier in self.prologue:
            if isinstance(earlier, Let) and (stem_of(earlier.name), earlier.value) == (wanted, value):
                return poly(earlier.name)
        name = self.names.fresh(wanted)
        self.prologue.append(Let(name, value))
        self.facts = self.facts.bounding(name, low, high)
        return poly(name)

    def _identity(
        self,
        wanted: str,
        query: Literal["global_id", "local_id", "group_id"],
        count: Poly,
        has_spares: bool = False,
    ) -> Poly:
        name = self.names.fresh(wanted)
        self.prologue.append(WorkItem(name, query, count if has_spares else None))
        self.facts = self.facts.bounding(name, 0, count - 1)
        return poly(name)

    def _digits(self) -> list[tuple[str, Poly]]:
        """The axis and the base of each digit of an item's number, the lowest first."""
        counts = dict(reversed(self.counts.items()))
        vector, across = str(self.schedule.vector), self.schedule.across
        if not self.schedule.columns or across not in counts:
            return [*counts.items()]
        width, height = int(counts[vector]), int(counts[across])
        columns, rows = math.gcd(self.schedule.columns, width), math.gcd(costs.MOST_ROWS_IN_A_PATCH, height)
        if not 1 < columns < width or rows == 1:
            return [*counts.items()]
        counts |= {vector: poly(width // columns), across: poly(height // rows)}
        return [(vector, poly(columns)), (across, poly(rows)), *counts.items()]

    def _locate(self, number: Poly) -> None:
        places, scales, below = dict.fromkeys(self.counts, ZERO), dict.fromkeys(self.counts, ONE), ONE
        digits = self._digits()
        for at, (name, base) in enumerate(digits):
            digit = number // below
            places[name] += scales[name] * (digit if at == len(digits) - 1 else digit % base)
            scales[name], below = scales[name] * base, below * base
        for name, place in places.items():
            (start, end), step, count = self.window[name], self.steps[name], self.counts[name]
            place = ZERO if count == 1 else place
            self.is_last = (place + 1) // count
            if step == 1:
                self.first[name] = self.named(name, start + place, start, end - 1)
            elif start == 0:
                word = "block" if name == self.schedule.vector else "tile"
                self.first[name] = self.named(f"{name}_{word}", place, 0, count - 1) * step
            else:
                self.first[name] = self.named(f"{name}_first", start + place * step, start, end - 1)
        if self.schedule.skewed:
            vector = str(self.schedule.vector)
            row = self._address.substitute({**self.first, vector: ZERO})
            step, end = self.steps[vector], self.window[vector].end
            self.first[vector] = self.named(
                f"{vector}_first", self.first[vector] - row % step, 1 - step, end + 2 * step
            )
