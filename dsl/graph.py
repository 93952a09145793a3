"""The typed expression graph. Nodes are interned: equal expressions are the same object.

Beside the primitives there are these operations, with their `attr`:

    const   the value's bytes          scalar  a parameter's name
    index   a Poly, as `dtype`         test    a Poly; true where it is >= 0
    load    an Access                  reduce  a Reduction of args[0]
    call    a Function of args         table   an Axis; args[1] at that axis = args[0]
    stage   a Stage: args[0] at a position     state   a State, in the step of a scan
    entry   a TableEntry; args as for a load
    scan    a Scan; args are the first values of its states, and then their steps
    known   nothing; true only if the generator finds that args[0] holds everywhere, so that it can choose
            the cheaper of two equal expressions
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .dtypes import Array, DType
from .poly import Poly, poly


class Axis(NamedTuple):
    name: str
    extent: Poly


class Reduction(NamedTuple):
    kind: str  # the primitive that combines: add, mul, min or max
    axis: Axis


class Access(NamedTuple):
    """One element of a buffer. The load gives args[0] instead where any guard is negative.

    The symbols "@1", "@2"... in `position` and `guards` stand for args[1], args[2]...: computed indices.
    """

    buffer: str
    position: tuple[Poly, ...]
    guards: tuple[Poly, ...] = ()


class Stage(NamedTuple):
    """args[0], which depends on no axis but the `parameters`, with `position` in their place.

    "@1", "@2"... stand for args[1], args[2]... `shape` has the extents of the parameters that have one.
    """

    name: str
    parameters: tuple[str, ...]
    position: tuple[Poly, ...]
    shape: tuple[Poly | None, ...]
    place: str | None = None  # where the author wants its values kept

    @property
    def binds(self) -> tuple[str, ...]:
        return self.parameters

    @property
    def symbols(self) -> frozenset[str]:
        parts = (*self.position, *filter(None, self.shape))
        return frozenset(name for part in parts for name in part.symbols if name[0] != "@")

    def moved(self, move: Callable[[Poly], Poly]) -> Stage:
        shape = tuple(extent and move(extent) for extent in self.shape)
        return self._replace(position=tuple(map(move, self.position)), shape=shape)


class TableEntry(NamedTuple):
    """An element of a table of numbers, which `data` holds in C order. The rest is as in an Access."""

    data: bytes
    shape: tuple[Poly, ...]
    position: tuple[Poly, ...]
    guards: tuple[Poly, ...] = ()

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset(
            name for part in self.position + self.guards for name in part.symbols if name[0] != "@"
        )

    def moved(self, move: Callable[[Poly], Poly]) -> TableEntry:
        return self._replace(position=tuple(map(move, self.position)), guards=tuple(map(move, self.guards)))

    def array(self, dtype: DType) -> Array:
        return np.frombuffer(self.data, dtype.numpy).reshape([*map(int, self.shape)])


class Scan(NamedTuple):
    """State number `component`, after the step at which `axis` is at `position`."""

    axis: Axis
    states: tuple[str, ...]
    component: int
    position: Poly
    reverse: bool = False

    @property
    def binds(self) -> tuple[str, ...]:
        return (self.axis.name, *self.states)

    @property
    def symbols(self) -> frozenset[str]:
        return self.position.symbols | self.axis.extent.symbols

    def moved(self, move: Callable[[Poly], Poly]) -> Scan:
        return self._replace(axis=Axis(self.axis.name, move(self.axis.extent)), position=move(self.position))


class State(NamedTuple):
    """A state of a scan, before the step at this position of `axis`."""

    name: str
    axis: str

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset(self)

    def moved(self, move: Callable[[Poly], Poly]) -> State:
        return self._replace(axis=str(move(poly(self.axis))))


@dataclass(frozen=True, eq=False)
class Function:
    """A named expression of its parameters, emitted once as an inline function."""

    name: str
    parameters: tuple[Node, ...]
    body: Node
    names: dict[Node, str] = field(repr=False)
    summary: str = ""
    shipped: bool = True  # with acl-gen, so that no other function has its name


class Node:
    """`free` names all that the value depends on: index symbols, scalars and buffers.

    `inside` has the `operation_bits` of the node and of all below it, so that a search can skip the rest.
    """

    __slots__ = ("__weakref__", "args", "attr", "depth", "dtype", "free", "inside", "lanes", "op", "span")
    _interned: ClassVar[weakref.WeakValueDictionary[Any, Node]] = weakref.WeakValueDictionary()

    op: str
    dtype: DType
    args: tuple[Node, ...]
    attr: Any
    lanes: int
    free: frozenset[str]
    inside: int
    depth: int
    span: tuple[int, int] | None  # kept by spans.span

    def __new__(
        cls, op: str, dtype: DType, args: tuple[Node, ...] = (), attr: Any = None, lanes: int = 1
    ) -> Node:
        key = (op, dtype, args, attr, lanes)
        node = cls._interned.get(key)
        if node is None:
            node = super().__new__(cls)
            node.op, node.dtype, node.args, node.attr, node.lanes = key
            node.free = _free(op, args, attr)
            node.depth, node.inside = 1, operation_bits(op)
            for arg in args:
                node.depth = max(node.depth, arg.depth + 1)
                node.inside |= arg.inside
            node.span = None
            cls._interned[key] = node
        return node

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Node, (self.op, self.dtype, self.args, self.attr, self.lanes)

    def __repr__(self) -> str:
        attr = [] if self.attr is None else [self.value if self.op == "const" else self.attr]
        return f"{self.op}:{self.dtype}({', '.join(map(str, [*attr, *self.args]))})"

    @property
    def array(self) -> Array:
        return np.frombuffer(self.attr, self.dtype.numpy).reshape(())

    @property
    def value(self) -> Any:
        """A constant's Python number; None for any other node."""
        return self.array.item() if self.op == "const" else None


_BITS: dict[str, int] = {}


@functools.cache
def operation_bits(*ops: str) -> int:
    """A set of operations as a mask, to compare with `Node.inside`."""
    return sum(_BITS.setdefault(op, 1 << len(_BITS)) for op in ops)


def _free(op: str, args: tuple[Node, ...], attr: Any) -> frozenset[str]:
    free: frozenset[str] = frozenset()
    for arg in args:
        # Most nodes can share the set of one argument.
        if not arg.free <= free:
            free = arg.free if free <= arg.free else free | arg.free
    if attr is None:
        return free
    if op == "scalar":
        return frozenset((attr,))
    if op == "reduce":
        return free - {attr.axis.name} | attr.axis.extent.symbols  # type: ignore[no-any-return]
    if op == "table":
        return args[0].free | args[1].free - {attr.name}
    if isinstance(attr, Access):
        symbols = (name for part in attr.position + attr.guards for name in part.symbols if name[0] != "@")
        return free | {attr.buffer, *symbols}
    # Any other attribute says which symbols it `binds` and which `symbols` it reads. If it holds
    # polynomials, `moved(move)` gives it with a function applied to each.
    return free.difference(getattr(attr, "binds", ())).union(getattr(attr, "symbols", ()))


Names = dict[Node, str]


def walk(roots: Iterable[Node], enter: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Each node once, after its arguments. Nodes that `enter` refuses are left out with all below them."""
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(list(roots)))]
    while stack:
        parent, remaining = stack[-1]
        for node in remaining:
            if node not in seen and enter(node):
                seen.add(node)
                if node.args:
                    stack.append((node, iter(node.args)))
                    break
                yield node
        else:
            stack.pop()
            if parent is not None:
                yield parent


def find(roots: Iterable[Node], *ops: str) -> list[Node]:
    """The nodes that have one of these operations, each after its arguments."""
    wanted = operation_bits(*ops)
    return [node for node in walk(roots, lambda node: node.inside & wanted != 0) if node.op in ops]
