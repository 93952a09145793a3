"""Finds what a node needs of the sizes beyond their ranges, such as that two are equal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from acl_gen.dsl import Error, KernelError
from acl_gen.dsl.sizes import Relation, assuming

_Result = TypeVar("_Result")

_MOST_FOR_A_NODE = 4
_MOST_TO_TRY = 3  # of the doubts of one failed attempt, from the last


def under_relations(convert: Callable[[], _Result], relations: list[Relation]) -> _Result:
    """Convert a node. If it works only under further relations, those are added to the list."""
    result, needed = _attempt(convert, relations, _MOST_FOR_A_NODE)
    relations[:] = needed
    return result


def _attempt(
    convert: Callable[[], _Result], relations: Sequence[Relation], room: int
) -> tuple[_Result, Sequence[Relation]]:
    with assuming(relations) as assumptions:
        try:
            return convert(), relations
        except KernelError:
            raise
        except Error as error:
            failure = error
    doubts = [doubt for doubt in dict.fromkeys(reversed(assumptions.doubts)) if _is_relation(doubt)]
    for doubt in doubts[:_MOST_TO_TRY] if room else ():
        working = []
        for side in [doubt] if doubt.is_equality else [doubt, doubt.opposite]:
            try:
                working.append(_attempt(convert, [*relations, side], room - 1))
            except Error:
                continue
        if len(working) == 1:  # if both sides work, they need different code
            return working[0]
    raise failure


def _is_relation(doubt: Relation) -> bool:
    """A mere bound on one size is none: the user is told to narrow its range."""
    return len(doubt.value.symbols) > 1 or any(atom.op == "div" for atom in doubt.value.applications())
