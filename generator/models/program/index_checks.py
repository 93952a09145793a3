"""Checks of the indices that are known only when the model runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from acl_gen.dsl import ArgumentError, Plan, operators, s32
from acl_gen.dsl.dtypes import Array

from .. import kernels
from ..errors import printable
from ..graph import Graph, GraphNode


class IndexCheck(NamedTuple):
    """It leaves one s32: an index that is out of range, or else 0."""

    description: str  # of the node
    extents: tuple[int, ...]
    from_end: bool  # whether a negative index counts from the end

    def refuse(self, index: int) -> ArgumentError:
        ranges = ", ".join(f"{-n if self.from_end else 0} to {n - 1}" for n in self.extents)
        beyond = " or beyond" if index in (s32.min, s32.max) else ""  # wider indices saturate
        return ArgumentError(
            f"an index is out of range: {self.description} got {index}{beyond}, but takes {ranges}; "
            "check the inputs that its indices come from"
        )


def planned_checks(graph: Graph) -> Iterator[tuple[GraphNode, IndexCheck, Plan]]:
    """Each node that gathers at run-time indices, its check, and the plan that makes it from operand 1."""
    for node in graph.nodes:
        if node.operator not in (kernels.gather, kernels.gather_along, kernels.gather_points):
            continue
        table, indices = filter(None, node.inputs)
        if indices.data is not None or not indices.info.size:
            continue
        origins = (f'{origin.kind} "{origin.name}"' for origin in node.origins)
        extents = tuple(node.arguments.get("extents", table.shape[1:2]))
        check = IndexCheck(printable(" + ".join(origins)), extents, node.arguments.get("from_end", True))
        arguments = {"extents": check.extents, "from_end": check.from_end}
        yield node, check, operators.plan(kernels.index_outside, [indices.info], arguments)


def refuse_faults(checks: tuple[IndexCheck, ...], faults: Array) -> None:
    """`faults` are the bytes that the checks left. The first is the cause, and others may follow from it."""
    for check, index in zip(checks, faults.view(s32.numpy).tolist(), strict=True):
        if index:
            raise check.refuse(index)
