"""What the rows of an elementwise kernel can share: work in a tile, or all that is hoisted from a column."""

from __future__ import annotations

from collections.abc import Iterable

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.poly import poly

from ..structure import Structure
from . import costs


def sharing_rows(structure: Structure, vector: str) -> tuple[str, int] | None:
    """The axis along which a few points take much less together than apart, and how many."""
    inside = structure.without_borders
    roots = inside.trace.roots
    alone = _work(roots, vector)
    for axis in reversed(
        [axis for axis in structure.extents if axis != vector and inside.shared_reads(axis)]
    ):
        count = min(costs.ROWS_THAT_SHARE, structure.interior(axis) or costs.ROWS_THAT_SHARE)
        points = [
            root for at in range(count) for root in build.substitute_all(roots, {axis: poly(axis) + at})
        ]
        if (
            alone <= costs.MOST_WORK_OF_SHARING_ROWS
            and _work(points, vector) <= costs.WORTH_SHARING_ROWS * count * alone
        ):
            return axis, count
    return None


def axis_inside_columns(structure: Structure, vector: str) -> str | None:
    """The axis to walk inside the loop over vectors, where computed indices stay the same all along it."""
    others = [axis for axis in structure.extents if axis != vector]
    indices = [
        index for read in structure.reads if read.load for index in read.load.args[1:] if vector in index.free
    ]
    if not others or not indices or structure.borders or any(others[-1] in index.free for index in indices):
        return None
    return others[-1]


def _work(roots: Iterable[Node], vector: str) -> float:
    nodes = walk(roots, lambda node: vector in node.free)
    weights = {"load": costs.COST_OF_A_STENCIL_LOAD, "call": costs.CALL_OPERATIONS, "within": 0}
    return sum(weights.get(node.op, 1) * node.dtype.size for node in nodes)
