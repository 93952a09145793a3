"""The statements of the loop IR. They never change: a pass makes new ones.

A symbol is an integer that a `For` or a `Let` names; indices are polynomials of symbols. A variable holds a
value, scalar or vector. Both are known from their statement to the end of its block. The names that the
passes make up have a prime in them, which keeps them apart from the author's and does not reach C.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import ONE, ZERO, Poly

from ..schedule.choices import Schedule

# A write "stores" the states of scans here, so that each step advances them, even if it stores nothing else.
KEPT_STATES = "%states"

LoopKind = Literal["serial", "vector", "terms"]


class Range(NamedTuple):
    start: Poly
    end: Poly

    @property
    def length(self) -> Poly:
        return self.end - self.start


@dataclass(frozen=True)
class For:
    """Runs while `scale * name < end`. With no `start`, it goes on with the counter of a mutable `Let`.

    A "vector" loop is yet to be cut into vectors, and a loop over "terms" is yet to be unrolled.
    """

    name: str
    start: Poly | None
    end: Poly
    body: Body
    step: Poly = ONE
    scale: int = 1
    kind: LoopKind = "serial"
    axis: str = ""  # the axis of the window that it walks, if any


class Branch(NamedTuple):
    condition: Node  # TRUE for "else"
    body: Body


@dataclass(frozen=True)
class If:
    """Runs the first branch whose condition holds.

    What depends on a counter stays in its branch. Other values may be hoisted out, unless it is `sealed`.
    """

    branches: tuple[Branch, ...]
    sealed: bool = False


@dataclass(frozen=True)
class Let:
    name: str
    value: Poly
    mutable: bool = False


@dataclass(frozen=True)
class Skip:
    """Where the condition holds, the innermost loop, which counts `name` in ones, goes on at `position`."""

    condition: Node
    name: str
    position: Poly


@dataclass(frozen=True)
class Declare:
    """A new variable. `hint` is what to call it in C."""

    name: str
    value: Node
    hint: str


@dataclass(frozen=True)
class Assign:
    name: str
    value: Node


@dataclass(frozen=True)
class LaneStore:
    """Stores the lanes of a value side by side from `address`, or of several values interleaved.

    An address with the symbol LANE in it gives each lane's own place. Only the lanes from `skipped` up to
    `count` are stored. "@1", "@2"... in the address stand for the `computed` indices, which are scalars.
    """

    buffer: str
    address: Poly
    values: tuple[Node, ...]
    condition: Node = build.TRUE
    count: Poly | None = None
    skipped: Poly = ZERO
    computed: tuple[Node, ...] = ()
    combine: str = ""  # a primitive that joins the value with the element, with no other item in between

    @property
    def lanes(self) -> int:
        return self.values[0].lanes


class Stretch(NamedTuple):
    """One vector along the vector axis. Only the lanes from `skipped` up to `wanted` count."""

    start: Poly
    lanes: int
    wanted: Poly | None = None
    skipped: Poly = ZERO


@dataclass(frozen=True)
class Write:
    """Computes all that its stores take, and only then stores it, so that it is safe in place.

    Until the passes expand them, it does so for each of its `stretches` of the vector axis at once, and again
    at each of its `points`, which give values to the symbols of the other axes.
    """

    stores: tuple[LaneStore, ...]
    stretches: tuple[Stretch, ...] = ()
    points: tuple[Mapping[str, Poly], ...] = ()
    mostly_whole: bool = False  # the count of its stores is rarely short of their lanes


@dataclass(frozen=True)
class Evaluate:
    """Computes now what these stores will take later."""

    stores: tuple[LaneStore, ...]


@dataclass(frozen=True)
class Keep:
    """What is read from these buffers is not hoisted out of this block."""

    buffers: frozenset[str]


@dataclass(frozen=True)
class Reread:
    """These buffers have been stored to, so what is read from them is read anew, and in this block."""

    buffers: frozenset[str]


@dataclass(frozen=True)
class Allocate:
    """A new buffer of scratch memory. The items of a work group share one that is local."""

    name: str
    dtype: DType
    size: int
    is_local: bool = False


@dataclass(frozen=True)
class Barrier:
    """The items of a work group wait for each other, and then see what the others stored in `buffers`."""

    buffers: frozenset[str]
    orders_operands: bool = False  # their loads and stores do not pass it either


@dataclass(frozen=True)
class WorkItem:
    """A symbol for the work item's place, which `query` tells. Items from `count` on have nothing to do."""

    name: str
    query: Literal["global_id", "local_id", "group_id"]
    count: Poly | None = None


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Nest:
    """Loops that follow one schedule. Nests hold no other nests, and nothing is hoisted out of one.

    `facts` hold at every point of the window. `solid` gives, by buffer, the longest step from lane to lane
    at which all the elements in between are sure to be the buffer's own.
    """

    name: str
    note: str
    schedule: Schedule
    facts: Facts
    solid: Mapping[str, int]
    body: Body


Statement = (
    For
    | If
    | Let
    | Skip
    | Declare
    | Assign
    | Write
    | Evaluate
    | LaneStore
    | Keep
    | Reread
    | Allocate
    | Barrier
    | WorkItem
    | Note
) | Nest
Body = tuple[Statement, ...]


def when(condition: Node, *body: Statement, sealed: bool = False) -> Body:
    """The statements, under the condition unless that is known."""
    if condition is build.FALSE or not body:
        return ()
    return body if condition is build.TRUE else (If((Branch(condition, body),), sealed),)
