"""Checks of the indices that are known only when the model runs."""

from __future__ import annotations

from collections.abc import Iterator

from acl_gen import dsl
from acl_gen.dsl import Plan, operators

from ..program.faults import IndexCheck
from . import block_kernels, kernels, scatter_kernels
from .errors import printable
from .graph import Graph, GraphNode

# Unless its arguments say otherwise.
_INDEXED_AXES: dict[object, int] = {
    block_kernels.gather_blocks: 0,
    block_kernels.gather_tiles: 0,
    kernels.gather: 1,
    kernels.gather_along: 1,
    kernels.gather_points: 1,
    scatter_kernels.put_along: 0,
    scatter_kernels.put_points: 0,
    scatter_kernels.put_rows: 2,
}


def planned_checks(graph: Graph) -> Iterator[tuple[GraphNode, IndexCheck, Plan]]:
    """Each node with run-time indices, its check, and the plan that makes it from operand 1."""
    for node in graph.nodes:
        if node.operator not in _INDEXED_AXES:
            continue
        table, indices, *_ = filter(None, node.inputs)
        if indices.data is not None or not indices.info.size:
            continue
        origins = (f'{origin.kind} "{origin.name}"' for origin in node.origins)
        axis = node.arguments.get("axis", _INDEXED_AXES[node.operator])
        extents = tuple(node.arguments.get("extents", table.shape[axis : axis + 1]))
        from_end = node.arguments.get("from_end", node.operator is not scatter_kernels.put_rows)
        check = IndexCheck(printable(" + ".join(origins)), extents, from_end)
        arguments = {"extents": check.extents, "from_end": check.from_end}
        yield node, check, operators.plan(kernels.index_outside, [indices.info], arguments)


@dsl.kernel(operands={"found": dsl.Input("n"), "kept": dsl.InOut("n")}, dtypes=[dsl.s32])
def keep_first_fault(found: dsl.Tensor, kept: dsl.Tensor) -> None:
    """For a check that runs in each turn of a loop."""
    kept[...] = dsl.where(kept[...] != 0, kept[...], found[...])
