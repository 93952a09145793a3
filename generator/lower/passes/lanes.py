"""Expressions on the lanes of a vector, which the symbol LANE counts. Two passes vectorise with this."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import plain, s64
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Access, Node, walk
from acl_gen.dsl.poly import ZERO, Poly, greatest, least, poly

from ..addresses import recombine
from ..ir.program import LoopProgram
from ..ir.values import (
    EACH,
    LANE,
    Gather,
    combine,
    lanewise,
    moved,
    splat,
    vector,
    wide_load,
)

_MAX_RAMP = 100  # how far a test's value may move across a vector, to be compared in any type of lanes


@cache
def _lane_facts(lanes: int) -> Facts:
    return Facts().bounding(LANE, 0, lanes - 1)


def progression(value: Poly, lanes: int) -> tuple[Poly, Poly | None]:
    """`value` in the first lane, and its change from each lane to the next if that is steady."""
    if LANE not in value.symbols:
        return value, ZERO
    if value.slope(LANE) is None:
        value = _lane_facts(lanes).simplify(recombine(value))
    return value.substitute({LANE: 0}), value.slope(LANE)


def lane_offsets(value: Poly, symbol: str, lanes: int) -> list[int] | None:
    """How far the value in each lane is from that in the first, if those distances are numbers."""
    if (slope := value.slope(symbol)) is not None:
        return None if slope.value is None else [slope.value * lane for lane in range(lanes)]
    value = value.map_atoms(_remainder_from_quotient)
    first, offsets = value.substitute({symbol: 0}), []
    for lane in range(lanes):
        if (offset := (value.substitute({symbol: lane}) - first).value) is None:
            return None
        offsets.append(offset)
    return offsets


def _remainder_from_quotient(atom: str) -> Poly | None:
    """The quotients of neighbouring lanes simplify alike, where their remainders may not."""
    if getattr(atom, "op", None) != "mod":
        return None
    dividend, divisor = atom.args  # type: ignore[attr-defined]
    return dividend - divisor * (dividend // divisor)  # type: ignore[no-any-return]


def wanted_lane(lane: int, count: Poly | None) -> Poly:
    """Lanes past the count repeat the last, so that they stay inside the tensors."""
    return poly(lane) if count is None or lane == 0 else least(lane, count - 1)


class Vectoriser:
    """Makes vectors of so many lanes, of which the first `count` are wanted."""

    def __init__(self, program: LoopProgram, lanes: int, count: Poly | None = None) -> None:
        self._program, self._lanes, self._count = program, lanes, count

    def values(self, roots: Sequence[Node], name: str, first: Poly) -> list[Node]:
        """The expressions for the symbol `name` from `first` on.

        What is the same in all lanes stays a scalar.
        """
        names = self._program.names
        placed = moved(roots, {name: first + poly(LANE) if self._lanes > 1 else first}, names)
        roots = [placed.get(root, root) for root in roots]
        done: dict[Node, Node] = {}

        def is_next(node: Node) -> bool:
            return LANE in node.free and node not in done

        self._combine_lanes_apart(roots, done)
        for node in walk(roots, is_next):
            done[node] = self._node(node, tuple([done.get(arg, arg) for arg in node.args]))
            if node in names:
                names.setdefault(done[node], names[node])
        return [done.get(root, root) for root in roots]

    def _combine_lanes_apart(self, roots: Sequence[Node], done: dict[Node, Node]) -> None:
        """A reduction that runs in vectors of its own is made once for each lane."""
        found: list[Node] = []

        def is_above(node: Node) -> bool:
            if node.op == "across" and LANE in node.free:
                found.append(node)
            return LANE in node.free and node.op != "across"

        for _ in walk(roots, is_above):
            pass
        if found:
            lanes = [{LANE: wanted_lane(lane, self._count)} for lane in range(self._lanes)]
            copies = [moved(found, lane, self._program.names) for lane in lanes]
            done |= {node: vector([copy[node] for copy in copies]) for node in found}

    def _node(self, node: Node, args: tuple[Node, ...]) -> Node:
        match node.op:
            case "index":
                return self._index(node)
            case "test":
                return self._test(node)
            case "load":
                return self._load(node, args)
            case "terms" | "accumulate" | "team":
                wide = tuple(splat(arg, self._lanes) for arg in args)
                return Node(node.op, node.dtype, wide, node.attr, self._lanes)
            case "step" | "running" | "before":
                in_first_lane = node.attr.moved(lambda index: index.substitute({LANE: 0}))
                wide = tuple(splat(arg, self._lanes) for arg in args)
                return Node(node.op, node.dtype, wide, in_first_lane, self._lanes)
        return combine(node, args)

    def _each_lane(self, node: Node) -> Node:
        places = [{LANE: wanted_lane(lane, self._count)} for lane in range(self._lanes)]
        return vector([build.substitute(node, place) for place in places])

    def _index(self, node: Node) -> Node:
        """An index of floats has been proved exact, so its lanes can be added up in floats."""
        first, slope = progression(node.attr, self._lanes)
        start = build.index(first, node.dtype)
        if slope == 0:
            return start
        if (offsets := lane_offsets(node.attr, LANE, self._lanes)) is not None:
            ramp = self._numbers(offsets, node)
        elif slope is not None and node.dtype.is_integer and node.dtype != s64:
            ramp = lanewise("mul", self._numbers(range(self._lanes), node), build.index(slope, node.dtype))
        else:
            return self._each_lane(node)
        return ramp if start.value == 0 else lanewise("add", start, ramp)

    @staticmethod
    def _numbers(numbers: Sequence[int], like: Node) -> Node:
        return vector([build.index(poly(number), like.dtype) for number in numbers])

    def _test(self, node: Node) -> Node:
        first, slope = progression(node.attr, self._lanes)
        if slope == 0:
            return build.test(first)
        offsets = lane_offsets(node.attr, LANE, self._lanes) if self._program.target.packs_lanes else None
        if offsets is None or not first.symbols or (reach := max(map(abs, offsets))) > _MAX_RAMP:
            return self._each_lane(node)
        # Beyond the reach of the offsets all lanes agree, so the first can be held to a narrow type.
        bits = min(max(8 * self._program.target.vector_bytes // self._lanes, 8), 32)
        held = build.index(
            least(greatest(first, -reach - 1), reach), plain("int", 1 << bits.bit_length() - 1)
        )
        return lanewise("le", self._numbers([-offset for offset in offsets], held), held)

    def _load(self, node: Node, args: tuple[Node, ...]) -> Node:
        if not any(arg.lanes > 1 for arg in args[1:]) and (whole := self._whole_load(node, args)):
            return whole
        buffer, (address, *_), guards = node.attr
        address, *guards = (part.substitute({LANE: poly(EACH)}) for part in (address, *guards))
        return Node(
            "gather", node.dtype, args, Gather(buffer, address, tuple(guards), self._count), self._lanes
        )

    def _whole_load(self, node: Node, args: tuple[Node, ...]) -> Node | None:
        """One load for all lanes, if they lie side by side or are all the same."""
        buffer, (address, *ragged), guards = node.attr
        first, slope = progression(address, self._lanes)
        count = None if buffer in self._program.blocked else self._count
        agreed = []
        for guard in guards:
            start, change = progression(guard, self._lanes)
            if change == 0 or self._lanes_agree(start, change):
                agreed.append(start)
            elif change == -1 and slope == 1 and args[0].op == "const" and not any(args[0].attr):
                count = start + 1 if count is None else least(count, start + 1)
            else:
                return None
        like = Node("load", node.dtype, args, node.attr)
        if slope == 0 and not any(arg.lanes > 1 for arg in args):
            return wide_load(Access(buffer, (first, *ragged), tuple(agreed)), like, 1)
        step = node.dtype.size // self._program.buffers[buffer].dtype.size
        if slope != step:
            return None
        position = (first,) if count is None else (first, count * step)
        return wide_load(Access(buffer, position, tuple(agreed)), like, self._lanes)

    def _lanes_agree(self, start: Poly, change: Poly | None) -> bool:
        if start.symbols or change is None or change.symbols:
            return False
        return (start.offset >= 0) == (start.offset + change.offset * (self._lanes - 1) >= 0)
