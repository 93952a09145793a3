"""A kernel as statements, and the ways in which passes walk and rebuild them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.trace import Buffer, Source

from ..target import Target
from .statements import (
    Assign,
    Body,
    Branch,
    Declare,
    Evaluate,
    For,
    If,
    LaneStore,
    Let,
    Nest,
    Range,
    Skip,
    Statement,
    WorkItem,
    Write,
)


class Parts(NamedTuple):
    """The caller takes the `wanted` range of `total` equal parts of an axis."""

    axis: str
    total: int
    wanted: Range


class Remark(NamedTuple):
    """Something slow that a pass could not avoid: the load or the store of a buffer, or an operation."""

    nest: str
    op: str
    buffer: str = ""
    cause: str = ""


@dataclass(frozen=True, eq=False)
class LoopProgram:
    """`facts` hold in the whole program. `names` only ever grows, as names follow their values."""

    body: Body
    target: Target
    buffers: Mapping[str, Buffer]
    sources: Mapping[str, Source]  # the symbols and scalars of the trace
    window: Mapping[str, tuple[str, str]]  # by axis, the symbols of the start and the end that a caller gives
    facts: Facts = field(default_factory=Facts)
    names: Names = field(default_factory=dict)
    blocked: frozenset[str] = frozenset()  # the buffers that hold whole vectors, also past the end of a row
    in_place: bool = False  # an output may be an input too, so nothing may be computed twice
    parts: Parts | None = None
    remarks: tuple[Remark, ...] = ()
    alignment: Mapping[str, int] = field(default_factory=dict)  # by buffer, in bytes, where it is known

    def nests(self) -> list[Nest]:
        return [statement for statement in statements(self.body) if isinstance(statement, Nest)]

    def replace_nests(self, change: Callable[[Nest], Body]) -> LoopProgram:
        """With the statements that `change` gives in the place of each nest."""

        def changed(body: Body) -> Body:
            parts = (
                change(each) if isinstance(each, Nest) else (with_bodies(each, changed),) for each in body
            )
            return joined(parts)

        return replace(self, body=changed(self.body))

    def map_blocks(self, change: Callable[[Body, Nest], Body]) -> LoopProgram:
        """With `change` applied to each block of each nest, the innermost first."""

        def changed(body: Body, nest: Nest) -> Body:
            return change(tuple(with_bodies(each, lambda inner: changed(inner, nest)) for each in body), nest)

        return self.replace_nests(lambda nest: (with_bodies(nest, lambda body: changed(body, nest)),))

    def map_writes(self, change: Callable[[Write, Nest], Body]) -> LoopProgram:
        def changed(body: Body, nest: Nest) -> Body:
            return joined(change(each, nest) if isinstance(each, Write) else (each,) for each in body)

        return self.map_blocks(changed)


def joined(bodies: Iterable[Iterable[Statement]]) -> Body:
    return tuple(statement for body in bodies for statement in body)


def bodies_of(statement: Statement) -> list[Body]:
    if isinstance(statement, For | Nest):
        return [statement.body]
    return [branch.body for branch in statement.branches] if isinstance(statement, If) else []


def with_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    if isinstance(statement, For | Nest):
        body = change(statement.body)
        is_same = len(body) == len(statement.body) and all(map(operator.is_, body, statement.body))
        return statement if is_same else replace(statement, body=body)
    if isinstance(statement, If):
        return If(tuple(Branch(test, change(body)) for test, body in statement.branches), statement.sealed)
    return statement


def statements(body: Body) -> Iterator[Statement]:
    """All of them, each before those that it holds."""
    for statement in body:
        yield statement
        for inner in bodies_of(statement):
            yield from statements(inner)


def counters_of(body: Body) -> set[str]:
    return {statement.name for statement in body if isinstance(statement, Let) and statement.mutable}


def with_writes(body: Body, change: Callable[[Write], Write]) -> Body:
    """With `change` applied to the writes at any depth."""
    return tuple(
        change(each)
        if isinstance(each, Write)
        else with_bodies(each, lambda inner: with_writes(inner, change))
        for each in body
    )


def values_of(body: Iterable[Statement]) -> list[Node]:
    """The values that the statements of one block compute, but not the blocks in it."""
    values: list[Node] = []
    for statement in body:
        if isinstance(statement, Declare | Assign):
            values.append(statement.value)
        elif isinstance(statement, Write | Evaluate):
            values += values_of(statement.stores)
        elif isinstance(statement, LaneStore):
            values += [*statement.values, statement.condition, *statement.computed]
        elif isinstance(statement, Skip):
            values.append(statement.condition)
        elif isinstance(statement, If):
            values += [branch.condition for branch in statement.branches]
    return values


def with_values(body: Body, new: Mapping[Node, Node]) -> Body:
    """One block, with these in the place of some of the values that `values_of` finds."""
    if not new:
        return body

    def changed(statement: Statement) -> Statement:
        if isinstance(statement, Declare):
            return Declare(statement.name, new.get(statement.value, statement.value), statement.hint)
        if isinstance(statement, Assign):
            return Assign(statement.name, new.get(statement.value, statement.value))
        if isinstance(statement, Write):
            return replace(statement, stores=tuple(stored_with(store, new) for store in statement.stores))
        if isinstance(statement, If):
            branches = (Branch(new.get(test, test), body) for test, body in statement.branches)
            return If(tuple(branches), statement.sealed)
        return statement

    return tuple(map(changed, body))


def stored_with(store: LaneStore, new: Mapping[Node, Node]) -> LaneStore:
    values = tuple(new.get(value, value) for value in store.values)
    condition = new.get(store.condition, store.condition)
    computed = tuple(new.get(index, index) for index in store.computed)
    return LaneStore(
        store.buffer, store.address, values, condition, store.count, store.skipped, computed, store.combine
    )


def stem_of(name: str) -> str:
    """A name as a reader should see it, without the prime and the number that keep it apart."""
    return name.partition("'")[0]


class Namespace:
    """Makes up names that are new to a program."""

    def __init__(self, program: LoopProgram | None = None) -> None:
        self._counts: dict[str, int] = {}
        for statement in statements(program.body if program else ()):
            if isinstance(statement, For | Let | Declare | WorkItem):
                stem, _, number = statement.name.partition("'")
                if number.isdecimal():  # other names cannot collide with fresh ones
                    self._counts[stem] = max(self._counts.get(stem, 0), int(number))

    def fresh(self, wanted: str) -> str:
        stem = stem_of(wanted)
        self._counts[stem] = self._counts.get(stem, 0) + 1
        return f"{stem}'{self._counts[stem]}"

    def let(self, body: list[Statement], wanted: str, value: Poly) -> Poly:
        """A name for `value`, unless it is a number or a symbol already. Its `Let` is added to `body`."""
        if not value.symbols or str(value) in value.symbols:
            return value
        name = self.fresh(wanted)
        body.append(Let(name, value))
        return poly(name)
