"""Checks of the indices that are known only when the model runs."""

from __future__ import annotations

from collections.abc import Iterator

from acl_gen.dsl import Plan, operators

from ..program.faults import IndexCheck
from . import kernels
from .errors import printable
from .graph import Graph, GraphNode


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
