"""Reorders straight code that keeps more values alive than there are registers.

Values are placed as their first user asks for them. That leaves both operands of a butterfly waiting beside
its first half. Here a value or a store that frees as many registers as it takes goes as soon as it can:

    sum = a + b                   sum = a + b
    ...                     =>    difference = a - b
    difference = a - b            ...
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from .placed import Placed, PlacedBlock, Stored

_SPARE_REGISTERS = 4  # for values that have no name, and for constants


@dataclass(eq=False)
class _Step:
    """One line of C. Its `items` are the values that are written inside it, and then its own."""

    items: list[Placed | Stored]
    operands: Counter[Placed]  # the named values that it reads
    registers: int  # that its result takes
    waits_for: set[_Step] = field(default_factory=set)


def order_for_registers(block: PlacedBlock, registers_of: Callable[[str], int], available: int) -> None:
    """`registers_of` says how many of the `available` registers a C type takes."""
    items = []
    for is_straight, run in itertools.groupby(block.items, _may_move):
        straight = list(run)
        if is_straight and len(straight) > available:
            straight = _ordered(straight, registers_of, available - _SPARE_REGISTERS)
        items += straight
    block.items[:] = items


def _may_move(item: object) -> bool:
    return isinstance(item, Stored) or (isinstance(item, Placed) and not item.mutable)


def _ordered(
    items: list[Placed | Stored], registers_of: Callable[[str], int], available: int
) -> list[Placed | Stored]:
    steps = _steps(items, registers_of)
    before = _Registers(steps, registers_of).peak(steps)
    if before <= available:
        return items
    eager = [*_eagerly(steps, _Registers(steps, registers_of))]
    if _Registers(steps, registers_of).peak(eager) >= before:
        return items
    in_order = dict.fromkeys(item for step in eager for item in step.items)
    return [*in_order, *(item for item in items if item not in in_order)]  # the rest is for later statements


def _steps(items: Sequence[Placed | Stored], registers_of: Callable[[str], int]) -> list[_Step]:
    """Stores keep their order among themselves and against loads, since they may touch the same memory."""
    own, steps = set(items), dict[Placed | Stored, _Step]()
    last_store: list[_Step] = []
    loads_since: list[_Step] = []
    for item in items:
        if isinstance(item, Placed) and not item.is_named:
            continue
        parts = [*_parts(item.args)]
        inline = [part for part in parts if not part.is_named]
        step = steps[item] = _Step(
            [*(part for part in inline if part in own), item],
            Counter(part for part in parts if part.is_named),
            registers_of(item.code.ctype) if isinstance(item, Placed) else 0,
        )
        step.waits_for.update(steps[operand] for operand in step.operands if operand in own)
        if isinstance(item, Stored):
            step.waits_for.update(last_store + loads_since)
            last_store, loads_since = [step], []
        elif any(part.is_address for part in inline):
            step.waits_for.update(last_store)
            loads_since.append(step)
    return [*steps.values()]


def _parts(values: Sequence[Placed]) -> Iterator[Placed]:
    """What the text of these values is made of, down to the names. Each comes after its own parts."""
    for value in values:
        if not value.is_named:
            yield from _parts(value.args)
        yield value


class _Registers:
    """Counts the registers that steps take and free, as they are run one by one."""

    def __init__(self, steps: Sequence[_Step], registers_of: Callable[[str], int]) -> None:
        self._registers_of = registers_of
        results = {step.items[-1] for step in steps}
        self._uses_left = Counter(
            value for step in steps for value in step.operands.elements() if value in results
        )

    def freed_by(self, step: _Step) -> int:
        last_used = (value for value, uses in step.operands.items() if self._uses_left.get(value) == uses)
        return sum(self._registers_of(value.code.ctype) for value in last_used)

    def run(self, step: _Step) -> int:
        """How many more registers are taken afterwards."""
        growth = step.registers - self.freed_by(step)
        for value in step.operands.keys() & self._uses_left.keys():
            self._uses_left[value] -= step.operands[value]
        return growth

    def peak(self, steps: Sequence[_Step]) -> int:
        return max(itertools.accumulate(map(self.run, steps)), default=0)


def _eagerly(steps: Sequence[_Step], registers: _Registers) -> Iterator[_Step]:
    affected: dict[_Step, list[_Step]] = {step: [] for step in steps}
    for step in steps:
        for earlier in step.waits_for:
            affected[earlier].append(step)
    done: set[_Step] = set()

    def costs_nothing(step: _Step) -> bool:
        return (
            step not in done and step.waits_for <= done and registers.freed_by(step) >= max(step.registers, 1)
        )

    position = {step: at for at, step in enumerate(steps)}
    for step in steps:
        candidates: set[_Step] = set()
        following = None if step in done else step
        while following:
            done.add(following)
            registers.run(following)
            yield following
            # Its users may be ready now, and another user of its operands may have become the last.
            candidates.update(*(affected[each] for each in (following, *following.waits_for)))
            candidates = set(filter(costs_nothing, candidates))
            following = min(candidates, key=position.__getitem__, default=None)
