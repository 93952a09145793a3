"""The search for one kernel's steps, whatever the target and the measure of cost."""

from __future__ import annotations

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acl_gen.dsl.kernels import MAX_STEP_POINTS

from ..lower.schedule.choices import Schedule
from ..project.tuning import Choices
from ..runtime.errors import BuildError, CrashError
from .errors import WrongResultError

_REACH = 2  # how many places a candidate may be from the best so far, over all knobs
_TILE_STEPS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12)
_TILED_AXES = 2
_POLICIES = ("partial", "overlap", "scalar")


Meter = Callable[[], float]  # each call measures again


class Knob(NamedTuple):
    """`name` is an axis, or a field of Choices. Neighbouring values give similar code."""

    name: str
    is_axis: bool
    values: Sequence[Any]
    default: Any


class Tunable(ABC):
    """One kernel on one machine."""

    unit: str
    margin: float  # a smaller gain than this share may be noise

    @abstractmethod
    def knobs(self) -> list[Knob]: ...

    @abstractmethod
    def built(self, choices: Choices) -> Meter | None:
        """Checked against numpy. None for code that was built already, or is not wanted."""


@dataclass
class Outcome:
    unit: str
    default_cost: float
    cost: float
    choices: Choices = field(default_factory=Choices)
    measured: int = 1
    rejected: list[str] = field(default_factory=list)  # why each of some candidates failed
    is_complete: bool = False

    @property
    def gain(self) -> float:
        return self.default_cost / self.cost if self.cost else 1


def schedule_knobs(
    schedule: Schedule, extents: Mapping[str, int | None], widths: Sequence[int]
) -> list[Knob]:
    """The step along the vectors, those of the axes next to it, and the leftover policy."""
    if schedule.vector is None:
        return []
    others = [name for name, extent in extents.items() if name != schedule.vector and extent != 1]
    tiled = [name for name in others if name in others[-_TILED_AXES:] or name in schedule.tile]
    knobs = [_axis(schedule.vector, widths, schedule.lanes * schedule.unroll, extents[schedule.vector])]
    knobs += [_axis(name, _TILE_STEPS, schedule.tile.get(name, 1), extents[name]) for name in reversed(tiled)]
    if schedule.leftover in _POLICIES:
        knobs.append(Knob("leftover", False, _POLICIES, schedule.leftover))
    return knobs


def _axis(name: str, steps: Sequence[int], default: int, extent: int | None) -> Knob:
    """One step past the extent is enough."""
    largest = min((step for step in steps if step >= (extent or math.inf)), default=math.inf)
    return Knob(name, True, sorted({default, *(step for step in steps if step <= largest)}), default)


def search(
    tunable: Tunable, deadline: float, first: Choices | None, tried: Callable[[Outcome, Choices], None]
) -> Outcome:
    """Walks from the default, or from `first` if that is better, to the nearest better candidate,
    until none is near or time is up."""
    default = tunable.built(Choices())
    assert default
    best, baseline, knobs = default, default(), tunable.knobs()
    outcome = Outcome(tunable.unit, baseline, baseline)
    centre = _place(knobs, Choices())
    seen = {centre}

    def wins(meter: Meter) -> bool:
        """Twice, with the best so far measured again in between, since a busy machine slows both."""
        if (cost := meter()) >= outcome.cost * (1 - tunable.margin):
            return False
        outcome.cost = min(outcome.cost, best())
        if best is default:
            outcome.default_cost = outcome.cost
        if (cost := max(cost, meter())) >= outcome.cost * (1 - tunable.margin):
            return False
        outcome.cost = cost
        return True

    def improves(choices: Choices) -> bool:
        nonlocal best
        try:
            meter = tunable.built(choices)
            if meter and wins(meter):
                best, outcome.choices = meter, choices
        except (WrongResultError, BuildError, CrashError) as error:
            outcome.rejected.append(f"{choices}: {str(error).splitlines()[0]}")
            return False
        if meter:
            outcome.measured += 1
        tried(outcome, choices)
        return best is meter

    if first and improves(first):
        centre = _place(knobs, first)
    while place := next((place for place in _around(centre, knobs) if place not in seen), None):
        if time.monotonic() >= deadline:
            return outcome
        seen.add(place)
        if (choices := _choices(knobs, place)) and improves(choices):
            centre = place
    outcome.is_complete = True
    return outcome


def _around(centre: tuple[int, ...], knobs: Sequence[Knob]) -> Iterator[tuple[int, ...]]:
    """Nearest first; among equals, those that turn the earlier knobs."""
    moves = itertools.product(range(-_REACH, _REACH + 1), repeat=len(knobs))
    near = (move for move in moves if sum(map(abs, move)) <= _REACH)
    for move in sorted(near, key=lambda move: (sum(map(abs, move)), [not step for step in move])):
        place = tuple(at + step for at, step in zip(centre, move, strict=True))
        if all(0 <= at < len(knob.values) for at, knob in zip(place, knobs, strict=True)):
            yield place


def _place(knobs: Sequence[Knob], choices: Choices) -> tuple[int, ...]:
    """The position of each knob. One that the choices do not set to one of its values is at its default."""
    place = []
    for knob in knobs:
        value = choices.steps.get(knob.name) if knob.is_axis else getattr(choices, knob.name)
        place.append(knob.values.index(value if value in knob.values else knob.default))
    return tuple(place)


def _choices(knobs: Sequence[Knob], place: Sequence[int]) -> Choices | None:
    """It names only the kinds of choice that differ from the default."""
    values = [(knob, knob.values[at]) for knob, at in zip(knobs, place, strict=True)]
    turned = any(knob.is_axis and value != knob.default for knob, value in values)
    steps = {knob.name: value for knob, value in values if knob.is_axis and turned}
    others = {knob.name: value for knob, value in values if not knob.is_axis and value != knob.default}
    return Choices(steps=steps, **others) if math.prod(steps.values()) <= MAX_STEP_POINTS else None
