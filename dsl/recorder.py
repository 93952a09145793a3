"""The state that builds up while a kernel's body runs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple

from . import build
from .dtypes import DType
from .errors import KernelError, author_frame, author_line
from .facts import Facts
from .graph import Names, Node
from .intervals import interval
from .poly import Poly, greatest, least, poly
from .trace import Buffer, Requirement, Source, SourceLine, Store, conjuncts

MAX_VALUES = 100_000  # so that a runaway Python loop is stopped as it runs

_OPERATORS = (f"{__package__}.value", f"{__package__}.functions")
_active: ContextVar[Recorder] = ContextVar("recorder")


def recorder() -> Recorder:
    if (active := _active.get(None)) is None:
        raise KernelError(
            "this works on traced values, and no kernel is being traced",
            "call it in the body of a @dsl.kernel; in a reference, use numpy",
        )
    return active


def count_value() -> None:
    if active := _active.get(None):
        active.values_made += 1
        if active.values_made > MAX_VALUES:
            raise KernelError(
                f"the body computes over {MAX_VALUES} values", "use reductions, not Python loops"
            )


def note_origin(op: str, buffer: str = "", position: tuple[Poly, ...] = ()) -> None:
    if active := _active.get(None):
        active.origins[SourceLine(*author_line(), op, buffer, position)] = None


def note_operation(op: str, operands: Sequence[Node]) -> None:
    if active := _active.get(None):
        origin, last = SourceLine(*author_line(), op, dtype=operands[-1].dtype), operands[-1]
        if op == "div":
            axes = sorted(last.free & active.extents.keys())
            origin = origin._replace(position=tuple(map(poly, axes)), number=last.value)
        active.origins[origin] = None


def note_rounded_product() -> None:
    if active := _active.get(None):
        active.keeps_factors = True


def note_frame() -> None:
    """Hold on to the author's frame, so that its variables' names can be read after it has returned."""
    active = _active.get(None)
    if active is None or active.frames is None:
        return
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in _OPERATORS:
        frame = frame.f_back
    if frame not in active.frames:
        active.frames.append(frame)


class DeferredCheck(NamedTuple):
    """`check` is to see `position` once the parameters of a stage in it are known."""

    position: Poly
    check: Callable[[Poly], object]
    where: tuple[str, int]


class Recorder:
    def __init__(self, taken: set[str]) -> None:
        self.extents: dict[str, Poly] = {}  # of every axis
        self.window_axes: set[str] = set()  # the axes that all outputs have
        self.numbered_axes: dict[str, tuple[int, int]] = {}  # declared as numbers: place from the end, extent
        self.limits: dict[str, Poly] = {}  # the ends of the axes that stop early at some points
        self.copied_from: dict[str, str] = {}  # by the axis of a reduction, the one that the author named
        self.open_states: set[str] = set()  # of the scans whose steps are running
        self.open_stages: list[tuple[str, list[DeferredCheck]]] = []  # those whose functions are running
        self._unbounded: set[str] = set()  # the parameters of stages without a shape
        # Reads of written tensors that only the update of that very element may use, as in hist[i] += 1.
        self.doubtful_reads: dict[Node, KernelError] = {}
        self.updated_reads: set[Node] = set()
        self.sources: dict[str, Source] = {}
        self.buffers: dict[str, Buffer] = {}
        self.requirements: list[Requirement] = []
        self.stores: list[Store] = []
        self.names: Names = {}
        self.origins: dict[SourceLine, None] = {}  # in order
        self.keeps_factors = False
        self.allows_half_sums = False
        self.values_made = 0
        self.frames: list[FrameType] | None = None  # where it is a list: those that have computed values
        self._taken = taken
        self._facts: tuple[object, Facts] = None, Facts()

    def __enter__(self) -> Recorder:
        self._token = _active.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _active.reset(self._token)

    def unique(self, wanted: str) -> str:
        name, count = wanted, 1
        while name in self._taken:
            count += 1
            name = f"{wanted}{count}"
        self._taken.add(name)
        return name

    def axis(self, name: str, extent: Poly) -> str:
        name = self.unique(name)
        self.extents[name] = extent
        return name

    def stage_axis(self, name: str, extent: Poly | None) -> str:
        """Without an extent it takes any value."""
        name = self.axis(name, poly(1) if extent is None else extent)
        if extent is None:
            self._unbounded.add(name)
        return name

    def bounded_extent(self, axis: str) -> Poly | None:
        return None if axis in self._unbounded else self.extents[axis]

    @contextmanager
    def in_stage(self, name: str) -> Iterator[list[DeferredCheck]]:
        self.open_stages.append((name, []))
        try:
            yield self.open_stages[-1][1]
        finally:
            self.open_stages.pop()

    @contextmanager
    def in_scan(self, states: Sequence[str]) -> Iterator[None]:
        self.open_states.update(states)
        try:
            yield
        finally:
            self.open_states.difference_update(states)

    def defer(
        self, index: Poly, check: Callable[[Poly], object], where: tuple[str, int] | None = None
    ) -> bool:
        """Whether an index depends on where a stage is called. If so, it is checked at each call."""
        if self._unbounded.isdisjoint(index.symbols):
            return False
        if not self.open_stages:
            raise KernelError("a parameter of a stage is used outside it", "return the value from the stage")
        checks = self.open_stages[-1][1]
        if not any(each.position == index and each.check == check for each in checks):
            checks.append(DeferredCheck(index, check, where or author_line()))
        return True

    def check_at(self, deferred: DeferredCheck, position: Mapping[str, Poly], stage: str) -> None:
        index = deferred.position.substitute(position)
        try:
            if not self.defer(index, deferred.check, deferred.where):
                deferred.check(index)
        except KernelError as error:
            problem = f"{error.problem}, where line {author_line()[1]} calls {stage}"
            raise KernelError(problem, error.fix, deferred.where) from None

    def symbol(self, wanted: str, source: Source) -> str:
        known = (name for name, other in self.sources.items() if other == source)
        name = next(known, None) or self.unique(wanted)
        self.sources[name] = source
        return name

    def scalar(self, wanted: str, source: Source, dtype: DType) -> Node:
        return Node("scalar", dtype, attr=self.symbol(wanted, source._replace(dtype=dtype)))

    def require(self, condition: Node, message: str) -> None:
        proved = condition.op == "test" and self.facts(in_window=False).holds(condition.attr)
        repeated = any(condition is other.condition for other in self.requirements)
        if condition is not build.TRUE and not proved and not repeated:
            self.requirements.append(Requirement(condition, message))

    def require_to_fit(self, index: Poly, dtype: DType) -> None:
        """An index that takes a narrow type must fit it, as a literal must."""
        if self.facts().holds(index - dtype.min) and self.facts().holds(dtype.max - index):
            return
        if self.defer(index, lambda placed: self.require_to_fit(placed, dtype)):
            return
        if (extremes := self.extremes(index)) is None:
            raise KernelError(
                f"{index} may not fit in {dtype}",
                f"widen the other operand, or wrap with .astype(dsl.{dtype})",
            )
        fits = build.make("and", build.test(extremes[0] - dtype.min), build.test(dtype.max - extremes[1]))
        for axis in sorted(index.symbols & self.extents.keys()):
            fits = build.make("or", fits, build.test(-self.extents[axis]))
        self.require(fits, f"{index} must fit in {dtype}")

    def facts(self, in_window: bool = True) -> Facts:
        """What holds for every valid call; with `in_window`, at every point that is computed."""
        state = (in_window, len(self.sources), len(self.requirements), tuple(self.extents.values()))
        if self._facts[0] != state:
            facts = Facts()
            for name, source in self.sources.items():
                if source.dtype is None:
                    facts = facts.bounding(name, None if source.kind in ("stride", "parameter") else 0)
            facts = facts.assuming(*(part for r in self.requirements for part in conjuncts(r.condition)))
            if in_window:
                facts = facts.assuming(*(self.extents[name] - 1 for name in sorted(self.window_axes)))
                for name, extent in self.extents.items():
                    if name not in self._unbounded:
                        facts = facts.bounding(name, 0, extent - 1)
                    if name in self.limits:
                        facts = facts.bounding(name, None, self.limits[name] - 1)
            self._facts = state, facts
        return self._facts[1]

    def extremes(self, index: Poly) -> tuple[Poly, Poly] | None:
        """The lowest and highest value of an index over its axes, where it is monotonic in each."""
        axes = sorted(index.symbols & self.extents.keys())
        if not self._unbounded.isdisjoint(axes):
            return None
        if any(index.slope(name) is None for name in axes):
            is_exact = all(atom.op == "div" for atom in index.applications()) and len(index.varying) == 1
            ranges = {name: (poly(0), self.extents[name] - 1) for name in axes}
            return interval(index, ranges, self.facts()) if is_exact else None
        low = high = index.substitute(dict.fromkeys(axes, 0))
        for name in axes:
            slope = index.slope(name)
            if slope is None or slope.symbols & self.extents.keys():
                return None
            travel = slope * (self.extents[name] - 1)
            low, high = low + least(travel, 0), high + greatest(travel, 0)
        return self.facts().simplify(low), self.facts().simplify(high)

    def name(self, **nodes: Node) -> None:
        for name, node in nodes.items():
            if node.op not in ("index", "scalar"):
                self.names.setdefault(node, name)

    def note_names(self, frame: FrameType | None = None) -> None:
        """Remember the author's names for the values in the running body, to use in the emitted code."""
        values = (frame or author_frame()).f_locals.items()
        nodes = {name: getattr(value, "node", None) for name, value in values if name not in ("_", "self")}
        self.name(**{name: node for name, node in nodes.items() if isinstance(node, Node)})
