"""Which values of each stage a box of the window needs, and how often each is read.

The box runs from `first(axis)` to `last(axis)` along each axis. A stage that is read at positions which
differ by more than numbers, such as (h, w) and (w, h), has a footprint for each.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Node, Stage, walk
from acl_gen.dsl.intervals import Interval, interval
from acl_gen.dsl.poly import ZERO, Apply, Poly, atom_symbols, poly
from acl_gen.dsl.trace import Trace

from ..schedule import costs


def first(axis: str) -> str:
    return f"{axis}_first'"


def last(axis: str) -> str:
    return f"{axis}_last'"


class Spread(NamedTuple):
    """How far apart an index's values lie: `halo`, and so much for each further step of the box's axes."""

    slopes: Mapping[str, Fraction] = {}
    halo: Fraction = Fraction(0)

    def plus(self, other: Spread) -> Spread:
        axes = {**self.slopes, **other.slopes}
        slopes = {axis: Fraction(self.slopes.get(axis, 0) + other.slopes.get(axis, 0)) for axis in axes}
        return Spread(slopes, self.halo + other.halo)

    def times(self, factor: Fraction) -> Spread:
        return Spread({axis: slope * factor for axis, slope in self.slopes.items()}, self.halo * factor)

    def widened(self, halo: int) -> Spread:
        return Spread(self.slopes, self.halo + halo)

    def count(self, sizes: Mapping[str, int]) -> int:
        """How many values the index takes in a box of these sizes, at most."""
        return 1 + math.floor(
            self.halo + sum(slope * (sizes[axis] - 1) for axis, slope in self.slopes.items())
        )


class Reach(NamedTuple):
    """The values of an index. Without a `spread`, their count has no bound that is known ahead."""

    low: Poly
    high: Poly
    spread: Spread | None


@dataclass(eq=False)
class Footprint:
    """`uses` are the nodes that read it, each with the footprint in whose body it stands, if any."""

    stage: Stage
    body: Node
    region: tuple[Reach, ...] | None  # None where some index has no bounds
    uses: list[tuple[Footprint | None, Node]] = field(default_factory=list)
    reads: float = 0  # for each point of the window
    level: int = 0  # how many stages lie between it and the outputs, at most

    @property
    def is_computed(self) -> bool:
        """Whether it is read at an index that comes from the data."""
        return any(len(node.args) > 1 for _, node in self.uses)

    @property
    def spreads(self) -> list[Spread] | None:
        spreads = [reach.spread for reach in self.region or () if reach.spread is not None]
        return spreads if self.region is not None and len(spreads) == len(self.region) else None


def footprints(trace: Trace) -> list[Footprint]:
    """Each before those of the stages that it reads."""
    facts = trace.facts()
    window = {
        name: Reach(poly(first(name)), poly(last(name)), Spread({name: Fraction(1)}))
        for name, _ in trace.axes
    }
    pending: dict[object, Footprint] = {}
    done: list[Footprint] = []

    def note(
        reader: Footprint | None, roots: Iterable[Node], axes: Mapping[str, Reach], density: float
    ) -> None:
        nodes = own_nodes(roots)
        inner = {
            node.attr.axis.name: node.attr.axis.extent for node in nodes if node.op in ("reduce", "scan")
        }
        reaches = {**axes, **{name: _whole(extent) for name, extent in inner.items()}}
        for node in (node for node in nodes if node.op == "stage"):
            region = _region(node.attr, reaches, trace, facts)
            shape = tuple((reach.low.varying, reach.high.varying) for reach in region or ())
            found = pending.setdefault(
                (node.args[0], node.attr.place, shape), Footprint(node.attr, node.args[0], region)
            )
            found.region = region and found.region and tuple(map(_hull, found.region, region))
            found.uses.append((reader, node))
            found.reads += density * math.prod(typical(inner[name]) for name in node.free & inner.keys())
            found.level = max(found.level, reader.level + 1 if reader else 0)

    note(None, trace.roots, window, 1)
    while pending:
        footprint = pending.pop(max(pending, key=lambda key: pending[key].body.depth))
        done.append(footprint)
        if footprint.region is not None:
            axes = dict(zip(footprint.stage.parameters, footprint.region, strict=True))
            note(footprint, [footprint.body], axes, density(footprint, trace))
    return done


def own_nodes(roots: Iterable[Node]) -> list[Node]:
    """Those that a trace computes itself: its stages and their computed indices, but not their bodies."""
    stages: dict[Node, None] = {}

    def is_own(node: Node) -> bool:
        if node.op == "stage":
            stages[node] = None
        return node.op != "stage"

    nodes = [*walk(roots, is_own)]
    indices = [index for stage in stages for index in stage.args[1:]]
    return [*dict.fromkeys([*nodes, *stages, *(own_nodes(indices) if indices else ())])]


def typical(extent: Poly) -> int:
    return costs.UNKNOWN_EXTENT if extent.value is None else extent.value


def whole_region(footprint: Footprint, trace: Trace) -> list[Interval]:
    """What the whole window needs."""
    ends = {first(name): ZERO for name, _ in trace.axes} | {last(name): n - 1 for name, n in trace.axes}
    simplify = trace.facts().simplify
    return [
        (simplify(low.substitute(ends)), simplify(high.substitute(ends)))
        for low, high, _ in footprint.region or ()
    ]


def density(footprint: Footprint, trace: Trace) -> float:
    """How many values there are for each point of the window, at typical extents."""
    sizes = {
        name: costs.UNKNOWN_EXTENT if source.kind == "extent" else 1 for name, source in trace.sources.items()
    }
    values = math.prod(
        max(1, (high - low + 1).evaluate(sizes)) for low, high in whole_region(footprint, trace)
    )
    return float(values / math.prod(max(1, extent.evaluate(sizes)) for _, extent in trace.axes))


def _whole(extent: Poly) -> Reach:
    spread = None if extent.value is None else Spread({}, Fraction(max(extent.value - 1, 0)))
    return Reach(ZERO, extent - 1, spread)


def _region(
    stage: Stage, reaches: Mapping[str, Reach], trace: Trace, facts: Facts
) -> tuple[Reach, ...] | None:
    ranges = {name: (reach.low, reach.high) for name, reach in reaches.items()}
    region = []
    for index, extent in zip(stage.position, stage.shape, strict=True):
        is_known = index.symbols <= {*reaches, *trace.sources}
        if is_known and (bounds := interval(index, ranges, facts)):
            region.append(Reach(*bounds, _spread(index, reaches)))
        elif extent is not None and all(
            name[0] == "@" for name in index.symbols - {*reaches, *trace.sources}
        ):
            region.append(_whole(extent))
        else:
            return None
    return tuple(region)


def _hull(one: Reach, other: Reach) -> Reach:
    """Of two that differ by numbers."""
    low, high = min(one.low, other.low, key=_offset), max(one.high, other.high, key=_offset)
    spreads = [
        each.spread.widened(int(each.low - low + high - each.high)) for each in (one, other) if each.spread
    ]
    is_alike = len(spreads) == 2 and spreads[0].slopes == spreads[1].slopes
    return Reach(low, high, max(spreads, key=lambda spread: spread.halo) if is_alike else None)


def _offset(bound: Poly) -> int:
    return bound.offset


def _spread(index: Poly, reaches: Mapping[str, Reach]) -> Spread | None:
    total = Spread()
    for atoms, number in index.terms.items():
        if all(atom_symbols(atom).isdisjoint(reaches) for atom in atoms):
            continue
        if len(atoms) > 1 or (own := _spread_of_atom(atoms[0], reaches)) is None:
            return None
        total = total.plus(own.times(Fraction(abs(number))))
    return total


def _spread_of_atom(atom: str, reaches: Mapping[str, Reach]) -> Spread | None:
    if not isinstance(atom, Apply):
        return reaches[atom].spread
    left, right = (_spread(arg, reaches) for arg in atom.args)
    if atom.op not in ("min", "max", "edge", "div"):
        return _whole(atom.args[1]).spread
    if left is None or right is None:
        return None
    if atom.op != "div":
        return left.plus(right)
    divisor = atom.args[1].value
    return left.times(Fraction(1, divisor)).widened(1) if divisor else None
