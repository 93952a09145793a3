"""Launches that are repeated for each chunk of an axis."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from . import sizes
from .errors import ArgumentError
from .info import TensorInfo
from .poly import Poly, least, poly
from .view import View


class Chunk(NamedTuple):
    """`count` positions from `start` on, of an axis of `extent`."""

    start: int
    count: int  # type: ignore[assignment]
    extent: int

    def of(self, view: View, axis: int = 0) -> View:
        """This part of a view's axis."""
        if not -view.rank <= axis < view.rank or not self.extent <= view.shape[axis]:
            raise ArgumentError(
                f"axis {axis} of shape {view.shape} does not have the loop's {self.extent} positions"
            )
        shape, strides = [*view.shape], view.info.strides
        shape[axis] = self.count
        info = TensorInfo(shape, view.dtype, view.quantization, strides=strides)
        return replace(view, info=info, offset=view.offset + self.start * strides[axis])


@dataclass(frozen=True, eq=False)
class Loop:
    """Its turns take `step` positions of `extent` each. The symbols `start` and `count` say which."""

    extent: int
    step: int
    start: sizes.Dim
    count: sizes.Dim | None  # None where every turn has a whole step

    @classmethod
    def over(cls, extent: int, step: int, name: str) -> Loop:
        """Loops inside each other need different names."""
        longest = max(sizes.largest(extent), 2)
        is_even = step == 1 or (not sizes.is_variable(extent) and extent % step == 0)
        count = None if is_even else sizes.Dim(f"{name}_count", 1, min(step, longest))
        return cls(extent, step, sizes.Dim(f"{name}_start", 0, longest - 1), count)

    @property
    def dims(self) -> tuple[sizes.Dim, ...]:
        return (self.start, self.count) if self.count else (self.start,)

    @property
    def length(self) -> Poly:
        """The value of `count`."""
        return least(self.step, poly(self.extent) - poly(self.start.symbol))

    @property
    def chunk(self) -> Chunk:
        count = sizes.Size(poly(self.count.symbol)) if self.count else self.step
        return Chunk(sizes.Size(poly(self.start.symbol)), count, self.extent)


Loops = tuple[Loop, ...]  # those around a launch, outermost first


class Mark(NamedTuple):
    """One line of a listing: where a loop opens or closes, or the launch at `position`."""

    kind: Literal["open", "launch", "close"]
    depth: int
    loop: Loop | None = None
    position: int = -1


def listing(around: Sequence[Loops]) -> Iterator[Mark]:
    """The launches that have these loops around them, in order."""
    opened: Loops = ()
    for position, loops in enumerate([*around, ()]):
        while opened != loops[: len(opened)]:
            yield Mark("close", len(opened) - 1, opened[-1])
            opened = opened[:-1]
        for depth in range(len(opened), len(loops)):
            yield Mark("open", depth, loops[depth])
        opened = loops
        if position < len(around):
            yield Mark("launch", len(loops), loops[-1] if loops else None, position)
