"""The values of the loop IR: the nodes of a trace, with lanes. The arguments of a primitive have its lanes.

A load has the `position` (address,), or (address, count) where only the first `count` lanes are read and the
rest are zero. Its guards hold for all lanes or for none. These operations are new:

    variable    the present value of the variable `attr.name`
    reload      the aligned load or the number args[0], loaded again for `attr.name` even if its value is at
    hand splat       args[0] in every lane vector      one scalar argument for each lane lane        lane
    `attr` of args[0] shuffle     the lanes `attr` of the arguments laid end to end field       every
    attr[0]th lane of the load args[0], from lane attr[1] lookup      the bytes args[0] of the `attr.size`
    bytes at `attr.address` regroup     the bits of args[0] as lanes of another width pair_sums   the sums of
    neighbouring lanes of args[0], twice as wide across      the lanes of args[0] combined with the primitive
    `attr` team        the values of args[0] in the work items of a team, combined with the primitive `attr`
    rows        the dot products of two scalars with each lane of a vector, in the target's own order row
    those of the first or second scalar (`attr`) from a sum of `rows`

And these last only from one pass to a later one:

    within      args[0], such as an index into a table, which lies in the inclusive range `attr`
    step        one state of a scan after this position; args are the first states and then their steps
    before      a state before this position, in those steps; `attr` is a `Carried` in all three
    running     args[0], with args[1] at each position so far combined onto it
    gather      a load whose lanes do not lie side by side; `attr` is a `Gather`
    terms       args[0] combined over the range of a `Terms`
    accumulate  args[0], with each further argument combined onto it; `attr` is an `Accumulation`
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, plain
from acl_gen.dsl.graph import Access, Names, Node, walk
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.primitives import CONVERSIONS, MEANING
from acl_gen.dsl.spans import span

LANE = "%lane"  # in the address of a store, and while a value is vectorised
EACH = "%each"  # the lane, in a gather
IN_ORDER = "add_in_order"  # a kind of reduction: floats that the author has added one by one
DOTS = ("sdot", "udot", "bfdot", "hdot")
CARRIED = ("step", "running")
LANEWISE = frozenset((*MEANING, *CONVERSIONS, "call", "quotient", "truncate", "within"))


class Variable(NamedTuple):
    name: str

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset((self.name,))


class Terms(NamedTuple):
    kind: str  # the primitive that combines them
    name: str
    start: Poly
    end: Poly

    @property
    def binds(self) -> tuple[str]:
        return (self.name,)

    @property
    def symbols(self) -> frozenset[str]:
        return self.start.symbols | self.end.symbols


class Accumulation(NamedTuple):
    kind: str


class Carried(NamedTuple):
    """States that the loop over `axis` carries. `time` counts its steps, and `place` has the other axes."""

    axis: str
    states: tuple[str, ...]
    time: Poly
    place: tuple[Poly, ...]
    component: int = 0
    kind: str = ""  # the primitive of a "running"
    is_open: bool = False  # in a step, where its state is not bound

    @property
    def binds(self) -> tuple[str, ...]:
        return self.states

    @property
    def symbols(self) -> frozenset[str]:
        own = self.states if self.is_open else ()
        return self.time.symbols.union(own, *(index.symbols for index in self.place))

    def moved(self, move: Callable[[Poly], Poly]) -> Carried:
        return self._replace(time=move(self.time), place=tuple(map(move, self.place)))

    def state(self, name: str, dtype: DType) -> Node:
        return Node("before", dtype, (), self._replace(states=(name,), is_open=True))


class Gather(NamedTuple):
    """An `Access` with the symbol EACH in it. With `wanted`, only so many lanes are read."""

    buffer: str
    address: Poly
    guards: tuple[Poly, ...] = ()
    wanted: Poly | None = None

    @property
    def symbols(self) -> frozenset[str]:
        parts = (self.address, *self.guards, *filter(None, [self.wanted]))
        used = {name for part in parts for name in part.symbols if name != EACH and name[0] != "@"}
        return frozenset((self.buffer, *used))


class TableBytes(NamedTuple):
    buffer: str
    address: Poly
    size: int

    @property
    def symbols(self) -> frozenset[str]:
        return self.address.symbols | {self.buffer}


def variable(name: str, like: Node) -> Node:
    return Node("variable", like.dtype, (), Variable(name), like.lanes)


def bounded(value: Node, bounds: tuple[int, int]) -> Node:
    """An integer, marked with its range where that says more than its type."""
    is_whole_type = bounds[0] <= value.dtype.min and value.dtype.max <= bounds[1]
    return value if is_whole_type else Node("within", value.dtype, (value,), bounds)


def narrowest(value: Node) -> DType:
    """The smallest type that holds a value."""
    return narrowest_for(*span(value), value.dtype) if value.dtype.is_integer else value.dtype


def narrowest_for(low: int, high: int, widest: DType) -> DType:
    smaller = (plain(kind, bits) for bits in (8, 16, 32) if bits < widest.bits for kind in ("uint", "int"))
    return next((dtype for dtype in smaller if dtype.min <= low and high <= dtype.max), widest)


def splat(value: Node, lanes: int) -> Node:
    return value if value.lanes == lanes else Node("splat", value.dtype, (value,), None, lanes)


def lane_of(value: Node, lane: int) -> Node:
    if value.op in ("splat", "vector"):
        return value.args[lane if value.op == "vector" else 0]
    return value if value.lanes == 1 else Node("lane", value.dtype, (value,), lane)


def vector(lanes: Sequence[Node]) -> Node:
    if all(lane is lanes[0] for lane in lanes):
        return splat(lanes[0], len(lanes))
    return Node("vector", lanes[0].dtype, tuple(lanes), None, len(lanes))


def shuffle(sources: Sequence[Node], lanes: Iterable[int]) -> Node:
    chosen = tuple(lanes)
    if sources[0].lanes == 1:
        return vector([sources[lane] for lane in chosen])
    if len(sources) == 1 and chosen == tuple(range(sources[0].lanes)):
        return sources[0]
    return Node("shuffle", sources[0].dtype, tuple(sources), chosen, len(chosen))


def wide_load(access: Access, like: Node, lanes: int) -> Node:
    """A load of so many lanes, with the type, the fill and the computed indices of `like`."""
    load = build.load(access, like.dtype, *like.args)
    if like.args and load is like.args[0]:
        return splat(load, lanes)
    fill = [splat(arg, lanes) for arg in load.args[:1]]
    return Node("load", load.dtype, (*fill, *load.args[1:]), load.attr, lanes)


def all_of(conditions: Iterable[Poly]) -> Node:
    """Whether each is >= 0."""
    return reduce(lambda a, b: build.make("and", a, b), map(build.test, conditions), build.TRUE)


def combine(node: Node, args: tuple[Node, ...]) -> Node:
    """The lanewise operation of `node` on arguments of which some are scalars."""
    lanes = max(arg.lanes for arg in args)
    if node.op == "call":
        return build.call(node.attr, *(splat(arg, lanes) for arg in args))
    return _evened(build.rebuild(node, args))


def lanewise(op: str, *args: Node) -> Node:
    """`build.make`, for arguments of which some are scalars."""
    return _evened(build.make(op, *args))


def converted(value: Node, dtype: DType) -> Node:
    if value.op == "splat":
        return splat(build.cast(value.args[0], dtype), value.lanes)
    return splat(_evened(build.cast(value, dtype)), value.lanes)


def regrouped(value: Node, dtype: DType) -> Node:
    """The bits of a vector as lanes of another type."""
    lanes = value.lanes * value.dtype.size // dtype.size
    return value if value.dtype == dtype else Node("regroup", dtype, (value,), None, lanes)


def _evened(node: Node) -> Node:
    """With scalar arguments in every lane. A simplification may have made its arguments too."""
    if node.op not in LANEWISE:
        return node
    args = [_evened(arg) if any(each.lanes != arg.lanes for each in arg.args) else arg for arg in node.args]
    lanes = max(arg.lanes for arg in args)
    return Node(node.op, node.dtype, tuple(splat(arg, lanes) for arg in args), node.attr, lanes)


def with_lanes(root: Node, given: Mapping[Node, Node]) -> Node:
    """An expression of scalars, with the given nodes, which may be vectors, in the place of some."""
    done = dict(given)
    for node in walk([root], lambda node: node not in given and node.op in LANEWISE):
        done[node] = combine(node, tuple(done.get(arg, arg) for arg in node.args))
    return done.get(root, root)


def inlined(call: Node) -> Node:
    """The body of a called function, with the call's arguments."""
    given = dict(zip(call.attr.parameters, call.args, strict=True))
    return splat(with_lanes(call.attr.body, given), call.lanes)


def with_args(node: Node, args: tuple[Node, ...]) -> Node:
    """`node` with other arguments of the same lanes. It simplifies where one of them has become a number."""
    if args == node.args:
        return node
    if node.op in LANEWISE:
        numbers = tuple(arg.args[0] if is_number(arg) and arg.lanes > 1 else arg for arg in args)
        if any(new.op == "const" and not is_number(old) for old, new in zip(node.args, numbers, strict=True)):
            return splat(combine(node, numbers), node.lanes)
    if node.op == "lane":
        return lane_of(args[0], node.attr)
    return Node(node.op, node.dtype, args, node.attr, node.lanes)


def is_number(node: Node) -> bool:
    return node.op == "const" or (node.op == "splat" and node.args[0].op == "const")


Rule = Callable[[Node, tuple[Node, ...]], Node]


def rewritten(
    roots: Iterable[Node], enter: Callable[[Node], bool], rule: Rule, names: Names
) -> dict[Node, Node]:
    """What becomes of each node that `enter` takes: rule(node, its new arguments). Names follow."""
    done: dict[Node, Node] = {}
    for node in walk(roots, enter):
        new = done[node] = rule(node, tuple([done.get(arg, arg) for arg in node.args]))
        if node in names:
            names.setdefault(new, names[node])
    return done


def moved(roots: Iterable[Node], values: Mapping[str, Poly], names: Names) -> dict[Node, Node]:
    """What becomes of each node that depends on these symbols, with polynomials in their place.

    A variable is renamed to the symbol that is given for it.
    """

    def move(value: Poly) -> Poly:
        return value.substitute(values)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.attr is None:
            return with_args(node, args)
        if node.op == "terms" and node.attr.name in values:
            outer = {name: value for name, value in values.items() if name != node.attr.name}
            args = (moved(node.args, outer, names).get(node.args[0], node.args[0]),)
        return with_indices(node, args, move)

    symbols = frozenset(values)
    return rewritten(roots, lambda node: not symbols.isdisjoint(node.free), rule, names)


def with_indices(node: Node, args: tuple[Node, ...], move: Callable[[Poly], Poly]) -> Node:
    """`node` with other arguments, and with `move` applied to each polynomial that it holds."""
    attr = node.attr
    match node.op:
        case "index" | "test":
            return build.rebuild(node, args, move)
        case "load":
            access = Access(attr.buffer, tuple(map(move, attr.position)), tuple(map(move, attr.guards)))
            if not args:
                return Node("load", node.dtype, (), access, node.lanes)
            return wide_load(access, Node("load", node.dtype, args, access), node.lanes)
        case "gather":
            guards = tuple(guard for guard in map(move, attr.guards) if guard.symbols or guard.offset < 0)
            if any(not guard.symbols for guard in guards):
                return splat(args[0], node.lanes)
            attr = Gather(attr.buffer, move(attr.address), guards, attr.wanted and move(attr.wanted))
        case "terms":
            attr = Terms(attr.kind, attr.name, move(attr.start), move(attr.end))
        case "step" | "running" | "before":
            attr = attr.moved(move)
        case "variable" | "reload":
            attr = Variable(str(move(Poly({(attr.name,): 1}))))
        case _:
            return with_args(node, args)
    return Node(node.op, node.dtype, args, attr, node.lanes)
