"""Sizes that only the values of a run decide, such as the number of boxes that a detector keeps."""

from __future__ import annotations

from dataclasses import replace

from acl_gen import dsl
from acl_gen.dsl import ops, sizes
from acl_gen.dsl.ops.movement import copy_kernel
from acl_gen.dsl.poly import poly

from ..graph import Graph, GraphTensor, Origin
from . import movement


@dsl.operator()
def counted_rows(plan: dsl.Plan, src: dsl.View, count: dsl.View, *, size: int) -> None:
    """Its first launch reports the count, which `size` stands for."""
    plan.launch(copy_kernel, count, plan.temporary(count.shape, count.dtype))
    plan.launch(copy_kernel, src[:size], plan.output((size, *src.shape[1:]), src.dtype, src.quantization))


def first_rows(graph: Graph, tensor: GraphTensor, count: GraphTensor) -> GraphTensor:
    """`count` is one s32, from 0 to the number of rows."""
    if count.data is not None or tensor.shape[0] == 0:
        return movement.sliced(graph, tensor, {0: slice(0 if count.data is None else count.data.item())})
    dim = sizes.Dim(f"found{len(graph.found_sizes)}", 0, sizes.largest(tensor.shape[0]))
    graph.found_sizes.append(dim)
    rows = graph.apply(counted_rows, tensor, count, size=sizes.lesser(sizes.ranged(*dim), tensor.shape[0]))
    graph.nodes[-1] = replace(graph.nodes[-1], found_size=dim)
    return rows


def bound_outputs(graph: Graph) -> None:
    """Fills each output up along the axes that such sizes decide, and adds an output that has each extent.

    The filling is -1 for signed integers, which are mostly indices, and 0 for other types.
    """
    found, counted = {dim.symbol for dim in graph.found_sizes}, list[int]()
    for at, (name, tensor) in enumerate([*zip(graph.output_names, graph.outputs, strict=True)]):
        open_axes = {axis: n for axis, n in enumerate(tensor.shape) if poly(n).symbols & found}
        if not open_axes:
            continue
        graph.origins = (Origin("Pad", name),)
        padding = [
            (0, sizes.largest(n) - n if axis in open_axes else 0) for axis, n in enumerate(tensor.shape)
        ]
        is_signed = tensor.dtype.is_integer and tensor.dtype.min < 0
        graph.outputs[at] = graph.apply(
            ops.pad, tensor, padding=tuple(padding), value=-1 if is_signed else None
        )
        if extents := [extent for extent in open_axes.values() if extent not in counted]:
            counted += extents
            graph.outputs.append(movement.from_sizes(graph, extents))
            graph.output_names.append(f"{name}_count")
