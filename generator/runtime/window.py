"""Windows: the part of an operator's work that one call of `run` does."""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

from acl_gen.dsl import ArgumentError
from acl_gen.dsl.call import Call

Box = tuple[tuple[int, int], ...]  # the (start, end) of each axis


@dataclass(frozen=True)
class Dimension:
    """A half-open range that may be cut at multiples of `step`. Its last step may be short.

    A collapsed dimension counts through several axes in C order, and has their extents in `merged`.
    """

    start: int = 0
    end: int = 1
    step: int = 1
    merged: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end or self.step < 1:
            raise ArgumentError(f"a dimension needs 0 <= start <= end and step >= 1, got {self}")

    @property
    def iterations(self) -> int:
        return -((self.start - self.end) // self.step)


@dataclass(frozen=True, init=False)
class Window:
    """One Dimension, or (start, end), for each axis, outermost first."""

    dimensions: tuple[Dimension, ...]

    def __init__(self, dimensions: Iterable[Dimension | tuple[int, int]] = ()) -> None:
        given = tuple(part if isinstance(part, Dimension) else Dimension(*part) for part in dimensions)
        object.__setattr__(self, "dimensions", given)

    def __len__(self) -> int:
        return len(self.dimensions)

    def __iter__(self) -> Iterator[Dimension]:
        return iter(self.dimensions)

    def __getitem__(self, axis: int) -> Dimension:
        return self.dimensions[self._axis(axis)]

    def _axis(self, axis: int) -> int:
        if not -len(self) <= axis < len(self):
            raise ArgumentError(f"the window has {len(self)} axes, so it has no axis {axis}")
        return axis % len(self)

    @property
    def size(self) -> int:
        """The number of points."""
        return math.prod(part.end - part.start for part in self)

    def narrow(self, axis: int, start: int, end: int) -> Window:
        """This window with one axis cut to [start, end)."""
        parts = list(self)
        parts[axis] = replace(self[axis], start=start, end=end)
        return Window(parts)

    def split(self, parts: int, axis: int | None = None) -> list[Window]:
        """Exactly `parts` windows that cover this one and differ by at most a step. Some may be empty.

        The default axis is the outermost that has a step for each part, or else the one with most steps.
        """
        if parts < 1:
            raise ArgumentError(f"a window splits into 1 part or more, not {parts}")
        if not self.dimensions:
            return Window([(0, 1)]).split(parts)
        if axis is None:
            axis = max(range(len(self)), key=lambda at: min(self[at].iterations, parts))
        whole = self[axis]
        each, extra = divmod(whole.iterations, parts)
        cuts = [
            min(whole.start + (at * each + min(at, extra)) * whole.step, whole.end) for at in range(parts)
        ]
        return [self.narrow(axis, start, end) for start, end in itertools.pairwise([*cuts, whole.end])]

    def slices(self, rank: int) -> Iterator[Window]:
        """The windows that keep the innermost `rank` axes and take one step of each other, in C order."""
        if rank < 0:
            raise ArgumentError(f"a slice keeps 0 axes or more, not {rank}")
        cut = max(len(self) - rank, 0)
        steps = [
            [replace(d, start=at, end=min(at + d.step, d.end)) for at in range(d.start, d.end, d.step)]
            for d in self.dimensions[:cut]
        ]
        return (Window(outer + self.dimensions[cut:]) for outer in itertools.product(*steps))

    def collapse_if_possible(self, full: Window, first: int = 0, last: int = -1) -> Window:
        """Like `collapse`, but gives this window where that fails."""
        if len(self) != len(full):
            raise ArgumentError(f"this window has {len(self)} axes, but the full one has {len(full)}")
        if len(self) < 2:
            return self
        first, last = self._axis(first), self._axis(last)
        parts, wholes = self.dimensions[first : last + 1], full.dimensions[first : last + 1]
        if (
            len(parts) < 2
            or any((p.start, p.end) != (0, w.end) for p, w in zip(parts[1:], wholes[1:], strict=True))
            or any(whole.step > 1 and whole.end >= whole.step for whole in wholes[:-1])
            or any(whole.merged for whole in wholes)
        ):
            return self
        row = wholes[-1]
        inner = math.prod(whole.end for whole in wholes[1:])
        step = row.end if row.end % row.step else row.step
        extents = tuple(whole.end for whole in wholes)
        flat = Dimension(parts[0].start * inner, parts[0].end * inner, step, extents)
        return Window((*self.dimensions[:first], flat, *self.dimensions[last + 1 :]))

    def collapse(self, full: Window, first: int = 0, last: int = -1) -> Window:
        """This window with the axes `first` to `last` as one, which splits more evenly than any of them.

        All but the first of them must be whole, as in the maximal window `full`. Strides do not matter.
        """
        collapsed = self.collapse_if_possible(full, first, last)
        if collapsed is self and len(self) > 1 and self._axis(first) != self._axis(last):
            raise ArgumentError(
                f"axes {first} to {last} do not collapse: all but the first must be whole, "
                "and all but the last must have step 1"
            )
        return collapsed

    def boxes(self, full: Window) -> list[Box]:
        """This window as non-empty boxes over the axes of `full`, of which it must be a part."""
        if not full.dimensions and len(self) == 1 and self[0].end <= 1:
            return [()] * self.size  # a part of the single point of a window with no axes
        rank = sum(len(part.merged) or 1 for part in self)
        if rank != len(full):
            raise ArgumentError(f"the window has {rank} axes, but the operator's has {len(full)}")
        if any(part.merged and part.end > math.prod(part.merged) for part in self):
            raise ArgumentError("a collapsed axis of the window runs past the axes that it stands for")
        pieces = [_unflatten(part.start, part.end, part.merged or (part.end,)) for part in self]
        boxes = [sum(chosen, ()) for chosen in itertools.product(*pieces)]
        for box in boxes:
            for axis, ((start, end), whole) in enumerate(zip(box, full, strict=True)):
                if end > whole.end:
                    raise ArgumentError(f"axis {axis} of the window ends at {end}, past {whole.end}")
                if start % whole.step or (end % whole.step and end != whole.end):
                    raise ArgumentError(
                        f"axis {axis} of the window is [{start}, {end}), but can be cut only at multiples "
                        f"of {whole.step}; use Window.split"
                    )
        return boxes


def window_of(call: Call, cut: Container[str]) -> Window:
    """The maximal window of a call that may be cut anywhere along these axes, and nowhere else."""
    pairs = zip(call.trace.axes, call.extents, strict=True)
    return Window(Dimension(0, extent, 1 if axis.name in cut else max(extent, 1)) for axis, extent in pairs)


def _unflatten(start: int, end: int, extents: tuple[int, ...]) -> list[Box]:
    """The boxes that hold the points [start, end) of `extents`, counted in C order."""
    if start >= end:
        return []
    if len(extents) == 1:
        return [((start, end),)]
    inner = math.prod(extents[1:])
    first, last = -(-start // inner), end // inner  # the whole rows

    def within(row: int, low: int, high: int) -> list[Box]:
        return [
            ((row, row + 1), *box) for box in _unflatten(low - row * inner, high - row * inner, extents[1:])
        ]

    if first > last:
        return within(last, start, end)
    rows = [((first, last), *((0, extent) for extent in extents[1:]))] if first < last else []
    return within(first - 1, start, first * inner) + rows + within(last, last * inner, end)
