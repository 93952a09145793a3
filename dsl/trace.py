"""A traced kernel: what it stores where, over which buffers and symbols, under which conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from . import build
from .dtypes import DType
from .facts import Facts
from .graph import Axis, Names, Node, find, walk
from .poly import Poly, poly
from .sizes import Dim

MAX_RANK = 6


@dataclass(frozen=True)
class Buffer:
    """An operand as the graph sees it. Strides count elements."""

    name: str
    dtype: DType
    role: Literal["input", "output", "inout", "scratch"]  # the last is the generator's own
    shape: tuple[Poly, ...]
    strides: tuple[Poly, ...]
    slot: int = -1
    axes: tuple[str, ...] = ()
    batch_rank: int = 0  # how many of the leading axes stand for "..."
    constant: bool = False
    with_padding: bool = False
    scales_of: str | None = None  # not an operand: the scales of that one, with stride 0 if it has just one
    data: bytes | None = None  # not an operand: a table that is a part of the code
    is_symmetric: bool = False  # a constant whose values are known not to include the lowest of its type

    @property
    def declared_axes(self) -> list[str]:
        """As the author wrote them."""
        named = [*self.axes[self.batch_rank :]]
        return ["...", *named] if self.batch_rank else named

    def moved(self, move: Callable[[Poly], Poly]) -> Buffer:
        return replace(self, shape=tuple(map(move, self.shape)), strides=tuple(map(move, self.strides)))


class Source(NamedTuple):
    """Where a call finds the value of a symbol or a scalar.

    `owner` is an operand, with `path` the axis, or a parameter, with `path` the place in its tuples.
    An extent's owner is the first operand with that axis; others may broadcast it to more than 1.
    "before" and "after" count the positions of the axis `owner` that lie outside the caller's window.
    A "size" is one of a whole program's, which `sizes.Dim` describes.
    """

    kind: Literal[
        "extent",
        "stride",
        "valid_start",
        "valid_end",
        "scale",
        "zero_point",
        "parameter",
        "before",
        "after",
        "size",
    ]
    owner: str
    path: tuple[int, ...] = ()
    dtype: DType | None = None  # None for an index symbol


class Store(NamedTuple):
    """Each entry of `position` is one of the window's axes or a number, unless the store is a scatter.

    A scatter has loops of its own, `over`, which it walks in C order after all stores that are no scatters.
    Its position may be any, with "@1", "@2"... for the `computed` indices, and its condition keeps that
    inside the buffer. Its value may read the element that it replaces.
    """

    buffer: str
    position: tuple[Poly, ...]
    value: Node
    condition: Node = build.TRUE
    computed: tuple[Node, ...] = ()
    over: tuple[Axis, ...] | None = None

    @property
    def is_scatter(self) -> bool:
        return self.over is not None

    @property
    def axes(self) -> frozenset[str]:
        return frozenset(name for index in self.position for name in index.symbols)

    @property
    def roots(self) -> tuple[Node, ...]:
        return self.value, self.condition, *self.computed

    def moved(self, move: Callable[[Poly], Poly]) -> Store:
        """With a function applied to the polynomials of its position and its loops."""
        over = self.over and tuple(Axis(name, move(extent)) for name, extent in self.over)
        return self._replace(position=tuple(map(move, self.position)), over=over)

    def is_apart_from(self, other: Store) -> bool:
        """Whether the two write different fields of one buffer."""
        gaps = ((mine - theirs).value for mine, theirs in zip(self.position, other.position, strict=True))
        numbered = (not at.symbols for at in self.position)
        return any(gap and is_number for gap, is_number in zip(gaps, numbered, strict=True))


class Requirement(NamedTuple):
    """`condition` is a boolean node without loads. Earlier requirements make it safe to evaluate."""

    condition: Node
    message: str


class SourceLine(NamedTuple):
    """A line of the author's that computes `op`, or with the op "load", reads `buffer` at `position`.

    For a division, `position` has the axes that the divisor depends on, and `number` a constant divisor.
    """

    filename: str
    line: int
    op: str
    buffer: str = ""
    position: tuple[Poly, ...] = ()
    dtype: DType | None = None  # of an operation's operands
    number: float | None = None


class Wish(NamedTuple):
    """A step or a leftover policy as its author declared it, to say so if it is not honoured."""

    kernel: str
    where: tuple[str, int]
    target: str
    value: int | str  # the step, or the policy
    label: str = ""  # of the step's axis
    axis: str = ""  # what the trace calls that axis, if it has it
    lost_in_fusion: bool = False


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    buffers: Mapping[str, Buffer]
    axes: tuple[Axis, ...]  # of the window, outermost first; other stores than the first may have others
    stores: tuple[Store, ...]
    sources: Mapping[str, Source] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()
    names: Names = field(default_factory=dict)  # the author's variable names
    steps: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by target, then axis
    leftover: Mapping[str, str] = field(default_factory=dict)  # by target
    declaration: str = ""
    origins: tuple[SourceLine, ...] = ()  # for messages that point at the source
    wishes: tuple[Wish, ...] = ()  # those of `steps` and `leftover` that are an author's, not a tuning file's
    keeps_factors: bool = False  # the author rounds products, so no factor may leave a sum of floats
    allows_half_sums: bool = False  # products of f16 may be summed in f16
    serial: tuple[str, ...] = ()  # axes whose points must run in order, each once; lowering finds them
    is_phase: bool = False  # one of several loop nests that lowering has made of a kernel

    @property
    def is_windowed(self) -> bool:
        """Whether it is for any call, whose caller gives a window. If not, only sizes may be open."""
        return any(source.kind != "size" for source in self.sources.values())

    @property
    def roots(self) -> list[Node]:
        return [node for store in self.stores for node in store.roots]

    def nodes(self) -> Iterator[Node]:
        return walk(self.roots)

    def with_roots(self, roots: list[Node]) -> Trace:
        stores, start = [], 0
        for store in self.stores:
            value, condition, *computed = roots[start : start + len(store.roots)]
            stores.append(store._replace(value=value, condition=condition, computed=tuple(computed)))
            start += len(store.roots)
        return replace(self, stores=tuple(stores))

    def rewritten(self, rule: build.Rule) -> Trace:
        names = dict(self.names)
        return replace(self.with_roots(build.rewrite(self.roots, rule, names)), names=names)

    def replaced(self, values: Mapping[Node, Node]) -> Trace:
        """With these in the place of some nodes."""
        return self.rewritten(lambda node, args: values.get(node) or build.rebuild(node, args))

    def by_window(self) -> tuple[Trace, ...]:
        """The loops of the kernel in their order: those of each set of output axes, then of each scatter."""
        groups: dict[frozenset[str], list[Store]] = {}
        scatters: list[list[Store]] = []
        for store in self.stores:
            if not store.is_scatter:
                groups.setdefault(store.axes, []).append(store)
            elif scatters and all(_are_fields(store, other) for other in scatters[-1]):
                scatters[-1].append(store)
            else:
                scatters.append([store])
        if (len(groups) < 2 or self.is_phase) and not scatters:
            return (self,)
        traces = []
        for stores in groups.values():
            pairs = zip(stores[0].position, self.buffers[stores[0].buffer].shape, strict=True)
            axes = tuple(Axis(str(index), extent) for index, extent in pairs if index.symbols)
            traces.append(replace(self, axes=axes, stores=tuple(stores)))
        traces += [replace(self, axes=stores[0].over or (), stores=tuple(stores)) for stores in scatters]
        return tuple(traces)

    def own_axes(self) -> frozenset[str]:
        """The axes of the window along which every store is at its own place."""
        shared = frozenset(axis.name for axis in self.axes)
        for store in self.stores:
            pairs = zip(store.position, self.buffers[store.buffer].axes, strict=False)
            shared &= {axis for at, axis in pairs if str(at) == axis} if store.is_scatter else store.axes
        return shared

    def whole_axes(self) -> frozenset[str]:
        """The axes along which the window cannot be cut: those of scans, and those that a store lacks."""
        scanned = {name for scan in find(self.roots, "scan") for name in scan.attr.position.symbols}
        return frozenset(axis.name for axis in self.axes) - (self.own_axes() - scanned)

    def optional_axes(self) -> frozenset[str]:
        """The axes of the window that some output lacks, so that it has elements though they are empty."""
        outputs = [self.buffers[store.buffer].axes for store in self.stores]
        is_one_window = len(self.by_window()) == 1
        lacking = (axis.name for axis in self.axes if any(axis.name not in own for own in outputs))
        return frozenset(() if is_one_window else lacking)

    def facts(self) -> Facts:
        """What holds at every point of a valid call's window."""
        facts = Facts(regional=frozenset(axis.name for axis in self.axes if self.is_windowed))
        for name, source in self.sources.items():
            if source.kind in ("extent", "valid_start", "valid_end", "before", "after"):
                facts = facts.bounding(name, 0)
            elif source.kind == "size":
                facts = facts.bounding(name, *Dim.of(name)[1:])
        for requirement in self.requirements:
            facts = facts.assuming(*conjuncts(requirement.condition))
        for name, extent in self.axes:
            facts = facts.assuming(extent - 1).bounding(name, 0, extent - 1)
        return facts

    def bind(self, values: Mapping[str, Any]) -> Trace:
        """This trace with the given symbols and scalars as constants or sizes. Other names are ignored."""
        sources = {name: source for name, source in self.sources.items() if name in values}
        numbers = {name: poly(values[name]) for name, source in sources.items() if source.dtype is None}
        names = dict(self.names)

        def move(value: Poly) -> Poly:
            return value.substitute(numbers)

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node.op == "scalar" and node.attr in sources:
                return build.const(values[node.attr], node.dtype)
            return build.rebuild(node, args, move, names)

        conditions = build.rewrite((condition for condition, _ in self.requirements), rule)
        bound = self.with_roots(build.rewrite(self.roots, rule, names))
        return replace(
            bound,
            stores=tuple(store.moved(move) for store in bound.stores),
            buffers={name: buffer.moved(move) for name, buffer in self.buffers.items()},
            axes=tuple(Axis(name, move(extent)) for name, extent in self.axes),
            sources={name: source for name, source in self.sources.items() if name not in sources}
            | {
                size: Source("size", size)
                for size in sorted({s for n in numbers.values() for s in n.symbols})
            },
            requirements=tuple(
                Requirement(condition, message)
                for condition, (_, message) in zip(conditions, self.requirements, strict=True)
                if condition is not build.TRUE
            ),
            names=names,
        )

    def in_place_pairs(self) -> frozenset[tuple[str, str]]:
        """The (input, output) pairs that may be the same memory: each point reads only where it writes."""
        if len(self.by_window()) > 1 or self.stores[0].is_scatter:
            return frozenset()
        units = {name: 0 for name, extent in self.axes if extent == 1}
        loads = [node.attr for node in self.nodes() if node.op == "load"]
        accesses = [load for load in loads if self.buffers[load.buffer].role == "input"] + list(self.stores)
        places: dict[str, set[tuple[Poly, ...]]] = {name: set() for name in self.buffers}
        for access in accesses:
            places[access.buffer].add(tuple(at.substitute(units) for at in access.position))
        return frozenset(
            (source.name, target.name)
            for target in self.buffers.values()
            for source in self.buffers.values()
            if source.role == "input"
            and target.role != "input"
            and not source.constant
            and source.dtype.bits == target.dtype.bits
            and places[source.name] <= places[target.name]
        )


def _are_fields(store: Store, other: Store) -> bool:
    return (store.buffer, store.over) == (other.buffer, other.over) and store.is_apart_from(other)


def conjuncts(condition: Node) -> list[Poly]:
    """Polynomials that are >= 0 wherever `condition` is true."""
    if condition.op == "and":
        return [part for arg in condition.args for part in conjuncts(arg)]
    return [condition.attr] if condition.op == "test" else []
