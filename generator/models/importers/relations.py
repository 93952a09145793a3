"""Finds what a node needs of the sizes beyond their ranges, such as that two are equal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from acl_gen.dsl import Error, KernelError
from acl_gen.dsl.sizes import Relation, assuming

from ..graph import Graph

_Result = TypeVar("_Result")

_MOST_FOR_A_NODE = 4
_MOST_TO_TRY = 3  # of the doubts of one failed attempt, from the last


def under_relations(convert: Callable[[], _Result], graph: Graph) -> _Result:
    """Convert a node. If it works only under further relations, those are added to the graph's."""
    result, needed = _attempt(convert, graph.relations, _MOST_FOR_A_NODE, {dim.symbol for dim in graph.dims})
    graph.relations[:] = needed
    return result


def _attempt(
    convert: Callable[[], _Result], relations: Sequence[Relation], room: int, given: set[str]
) -> tuple[_Result, Sequence[Relation]]:
    with assuming(relations) as assumptions:
        try:
            return convert(), relations
        except KernelError:
            raise
        except Error as error:
            failure = error
    doubts = [doubt for doubt in dict.fromkeys(reversed(assumptions.doubts)) if _is_relation(doubt, given)]
    for doubt in doubts[:_MOST_TO_TRY] if room else ():
        working = []
        for side in [doubt] if doubt.is_equality else [doubt, doubt.opposite]:
            try:
                working.append(_attempt(convert, [*relations, side], room - 1, given))
            except Error:
                continue
        if len(working) == 1:  # if both sides work, they need different code
            return working[0]
    raise failure


def _is_relation(doubt: Relation, given: set[str]) -> bool:
    """A mere bound on one size is none: the user is told to narrow its range."""
    if not doubt.value.symbols <= given:  # or else it could not be checked before the run
        return False
    return len(doubt.value.symbols) > 1 or any(atom.op == "div" for atom in doubt.value.applications())
