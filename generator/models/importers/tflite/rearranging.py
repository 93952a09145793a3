"""TFLite's operators that move data or work on shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from acl_gen.dsl import ops

from ...errors import need
from ...graph import GraphTensor, constant
from .. import gathering, movement, offsets, scattering
from ..movement import axes_of, axis_of
from . import quantizing
from .operation import Converter, TfliteOperation

_MASKS = {
    "begin": "begin",
    "end": "end",
    "ellipsis": "ellipsis",
    "new_axis": "newAxis",
    "shrink_axis": "shrinkAxis",
}


def _reshape(op: TfliteOperation) -> GraphTensor:
    """An operand with one axis overrides the option. In old files the option [0] means no axes."""
    target, option = op.optional(1), op.option("newShape", None)
    if target and target.rank == 1:
        return op.graph.reshape(op[0], op.integers(1, "new shape"))
    if option is None:
        return op.graph.reshape(op[0], op.declared[0].shape)
    return op.graph.reshape(op[0], [] if option.tolist() == [0] else option.tolist())


def _squeeze(op: TfliteOperation) -> GraphTensor:
    axes = op.option("squeezeDims", None)
    return movement.squeeze(op.graph, op[0], None if axes is None else axes.tolist() or None)


def _pack(op: TfliteOperation) -> GraphTensor:
    op.confirm_count("valuesCount", len(op.operands))
    pieces = [movement.unsqueeze(op.graph, piece, [op.option("axis")]) for piece in op.inputs]
    return op.apply(ops.concatenate, *pieces, axis=op.option("axis"))


def _unpack(op: TfliteOperation) -> list[GraphTensor]:
    op.confirm_count("num", len(op.declared))
    axis = axis_of(op.option("axis"), op[0].rank)
    pieces = movement.split(op.graph, op[0], axis, [1] * len(op.declared))
    return [movement.squeeze(op.graph, piece, [axis]) for piece in pieces]


def _split(op: TfliteOperation) -> list[GraphTensor]:
    op.confirm_count("numSplits", len(op.declared))
    axis, count = axis_of(op.integers(0, "axis", 1)[0], op[1].rank), len(op.declared)
    return movement.split(op.graph, op[1], axis, [op[1].shape[axis] // count] * count)


def _split_v(op: TfliteOperation) -> list[GraphTensor]:
    op.confirm_count("numSplits", len(op.declared))
    axis, sizes = axis_of(op.integers(2, "axis", 1)[0], op[0].rank), op.integers(1, "sizes")
    rest = op[0].shape[axis] - sum(sizes) - 1
    return movement.split(op.graph, op[0], axis, [rest if size == -1 else size for size in sizes])


def _slice_at_run_time(op: TfliteOperation) -> GraphTensor:
    need(op[1].shape == (op[0].rank,), f"its begin must have {op[0].rank} number(s)")
    graph, result = op.graph, op[0]
    starts = offsets.known_elements(graph, op[1])
    for axis, (start, count) in enumerate(zip(starts, op.integers(2, "size", op[0].rank), strict=True)):
        need(count >= 0 or start is not None, "with a begin that is not constant, its size cannot be -1")
        count = op[0].shape[axis] - (start or 0) if count == -1 else count
        if (start, count) != (0, op[0].shape[axis]):
            first = movement.sliced(graph, op[1], {0: slice(axis, axis + 1)})
            result = gathering.take_run(graph, result, first, count, 1, axis)
    return result


def _slice(op: TfliteOperation) -> GraphTensor:
    if op[1].values is None:
        return _slice_at_run_time(op)
    pairs = zip(
        op.integers(1, "begin", op[0].rank), op.integers(2, "size", op[0].rank), op[0].shape, strict=True
    )
    key = {}
    for axis, (start, size, extent) in enumerate(pairs):
        key[axis] = slice(start, extent if size == -1 else start + size)
        need(0 <= start <= key[axis].stop <= extent, f"the slice leaves axis {axis} of shape {op[0].shape}")
    return movement.sliced(op.graph, op[0], key)


def _strided_slice(op: TfliteOperation) -> GraphTensor:
    begin, end, strides = (op.integers(at, "bounds", op[1].info.size) for at in (1, 2, 3))
    masks = {f"{name}_mask": mask for name, field in _MASKS.items() if (mask := op.option(f"{field}Mask"))}
    if op.option("offset"):
        end = _ends_from_offsets(op[0].shape, begin, end, strides, masks)
    return op.graph.apply(ops.strided_slice, op[0], begin=begin, end=end, strides=strides, **masks)


def _ends_from_offsets(
    shape: tuple[int, ...], begin: list[int], lengths: list[int], strides: list[int], masks: dict[str, int]
) -> list[int]:
    """With `offset`, each end is a distance from where the slice starts, once that is resolved."""

    def is_marked(mask: str, at: int) -> bool:
        return bool(masks.get(f"{mask}_mask", 0) >> at & 1)

    addressing = [
        at for at in range(len(begin)) if not (is_marked("ellipsis", at) or is_marked("new_axis", at))
    ]
    need(len(addressing) <= len(shape), f"its bounds address more axes than shape {shape} has")
    ellipsis = next((at for at in range(len(begin)) if is_marked("ellipsis", at)), len(begin))
    end = list(lengths)
    for count, at in enumerate(addressing):
        extent = shape[count if at < ellipsis else count - len(addressing)]
        need(strides[at], "its strides must not be zero")
        start = slice(None if is_marked("begin", at) else begin[at], None, strides[at]).indices(extent)[0]
        stop = start + lengths[at]
        end[at] = stop if stop >= 0 else -1 - extent  # before the first element, and not from the end
    return end


def _reverse(op: TfliteOperation) -> GraphTensor:
    axes = axes_of(op.integers(1, "axes"), op[0].rank)
    return movement.sliced(op.graph, op[0], dict.fromkeys(axes, slice(None, None, -1)))


def _pairs(op: TfliteOperation, position: int, what: str, count: int) -> list[tuple[int, int]]:
    sides = op.integers(position, what, 2 * count)
    return list(zip(sides[::2], sides[1::2], strict=True))


def _pad(op: TfliteOperation) -> GraphTensor:
    value = op.number(2, "value").item() if op.optional(2) else None
    padding = tuple(_pairs(op, 1, "paddings", op[0].rank))
    return op.graph.apply(ops.pad, op.as_result(op[0]), padding=padding, value=value)


def _mirror_pad(op: TfliteOperation) -> GraphTensor:
    mode = op.choice("mode", ("reflect", "symmetric"))
    return op.graph.apply(ops.pad, op[0], padding=tuple(_pairs(op, 1, "paddings", op[0].rank)), mode=mode)


def _block_shape(op: TfliteOperation) -> list[int]:
    need(op[0].rank in (3, 4), f"shape {op[0].shape} needs 3 or 4 axes")
    block = op.integers(1, "block shape", op[0].rank - 2)
    need(min(block) > 0, "its block shape must be at least 1")
    return [*block, 1][:2]


def _space_to_batch(op: TfliteOperation) -> GraphTensor:
    (rows, columns), graph = _block_shape(op), op.graph
    padded = graph.apply(ops.pad, op[0], padding=((0, 0), *_pairs(op, 2, "paddings", op[0].rank - 2), (0, 0)))
    n, h, *_, c = padded.shape
    blocks = graph.transpose(graph.reshape(padded, (n, h // rows, rows, -1, columns, c)), (2, 4, 0, 1, 3, 5))
    return graph.reshape(blocks, (-1, *blocks.shape[3 : 1 + padded.rank], c))


def _batch_to_space(op: TfliteOperation) -> GraphTensor:
    (rows, columns), graph = _block_shape(op), op.graph
    h, w, c = op[0].shape[1], math.prod(op[0].shape[2:-1]), op[0].shape[-1]
    blocks = graph.transpose(graph.reshape(op[0], (rows, columns, -1, h, w, c)), (2, 3, 0, 4, 1, 5))
    whole = graph.reshape(blocks, (-1, *(h * rows, w * columns)[: op[0].rank - 2], c))
    crops = enumerate(_pairs(op, 2, "crops", op[0].rank - 2), 1)
    return movement.sliced(
        graph, whole, {a: slice(before, whole.shape[a] - after) for a, (before, after) in crops}
    )


def _concatenation(op: TfliteOperation) -> GraphTensor:
    """LiteRT rescales 8-bit operands only."""
    operands = (x if x.dtype.bits == 8 else op.as_result(x) for x in op.inputs)
    return op.activated(ops.concatenate, *operands, axis=op.option("axis"))


def _gather(op: TfliteOperation) -> GraphTensor:
    batch_axes = op.option("batchDims")
    if not batch_axes:
        return gathering.take(op.graph, _stored(op, 0), op[1], op.option("axis"), from_end=False)
    if batch_axes < 0:
        batch_axes += op[1].rank
    return gathering.take_in_batches(op.graph, _stored(op, 0), op[1], op.option("axis"), batch_axes)


def _embedding_lookup(op: TfliteOperation) -> GraphTensor:
    """A quantized table stays small. Only the rows that are looked up become floats."""
    graph, wanted = op.graph, op.declared[0].dtype

    def rows(table: GraphTensor) -> GraphTensor:
        return gathering.take(graph, table, op[0], 0, from_end=False)

    if op[1].dtype.is_float and wanted.is_float:
        return movement.cast(graph, rows(op[1]), wanted)
    if not wanted.is_float:
        op.ignore_scalings()
        return rows(_stored(op, 1))
    if op[1].format:  # the pass that keeps weights small puts its integers in pairs again
        return movement.cast(graph, rows(quantizing.real(op, 1)), wanted)
    table, scaling = quantizing.hybrid(op, 1)
    factors = (rows(each) if each.shape[0] > 1 else each for each in quantizing.factors(scaling, table.rank))
    return movement.cast(graph, quantizing.scaled(graph, rows(table), *factors), wanted)


def _stored(op: TfliteOperation, position: int) -> GraphTensor:
    """Without the scales of its channels, which would have to move with them."""
    x = op[position]
    has_channels = x.quantization and len(x.quantization.scales) > 1
    return op.graph.retype(x, x.dtype.storage) if has_channels else x


def _shape(op: TfliteOperation) -> GraphTensor:
    op.confirm_result_type("outType")
    return movement.from_sizes(op.graph, op[0].shape, op.declared[0].dtype)


def _range(op: TfliteOperation) -> GraphTensor:
    """As LiteRT, it divides in the elements' type, and adds the step again and again."""
    start, limit, step = (op.number(at, "bound") for at in range(3))
    need(limit == start or (limit > start) == (step > 0), "its step must lead from start to limit")
    steps = np.full(movement.range_length(start, limit, step), step, op[0].dtype.numpy)
    steps[:1] = start
    return constant(np.cumsum(steps, dtype=steps.dtype))


def _copying(converter: Converter, op: TfliteOperation) -> GraphTensor | Sequence[GraphTensor]:
    op.ignore_scalings()
    return converter(op)


# These copy the stored elements, or read only a shape, so no scale or zero point matters to them.
_COPYING: dict[str, Converter] = {
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_ARGS": lambda op: constant(
        movement.common_shape(op.integers(0, "shapes"), op.integers(1, "shapes")), op.declared[0].dtype
    ),
    "BROADCAST_TO": lambda op: movement.broadcast(op.graph, op[0], op.integers(1, "shape")),
    "DENSIFY": lambda op: op[0],  # it was made dense as it was read
    "DEPTH_TO_SPACE": lambda op: movement.depth_to_space(op.graph, op[0], op.option("blockSize")),
    "EXPAND_DIMS": lambda op: movement.unsqueeze(op.graph, op[0], op.integers(1, "axis")),
    "FILL": lambda op: movement.broadcast(op.graph, op[1], op.integers(0, "shape")),
    "GATHER": _gather,
    "GATHER_ND": lambda op: gathering.take_points(op.graph, _stored(op, 0), op[1], from_end=False),
    "MIRROR_PAD": _mirror_pad,
    "RANK": lambda op: constant(op[0].rank, op.declared[0].dtype),
    "RESHAPE": _reshape,
    "REVERSE_V2": _reverse,
    "SHAPE": _shape,
    "SLICE": _slice,
    "SPACE_TO_DEPTH": lambda op: movement.space_to_depth(op.graph, op[0], op.option("blockSize")),
    "SPLIT": _split,
    "SPLIT_V": _split_v,
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TILE": lambda op: movement.tile(op.graph, op[0], op.integers(1, "multiples")),
    "TRANSPOSE": lambda op: op.graph.transpose(
        op[0], [axis_of(a, op[0].rank) for a in op.integers(1, "order")]
    ),
    "UNPACK": _unpack,
    "ZEROS_LIKE": lambda op: movement.broadcast(op.graph, constant(0, op[0].dtype.storage), op[0].shape),
}

CONVERTERS: dict[str, Converter] = {
    **{kind: partial(_copying, converter) for kind, converter in _COPYING.items()},
    "CONCATENATION": _concatenation,
    "DYNAMIC_UPDATE_SLICE": lambda op: scattering.put_box(op.graph, op[0], op[1], op[2]),
    "EMBEDDING_LOOKUP": _embedding_lookup,
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "RANGE": _range,
    "SPACE_TO_BATCH_ND": _space_to_batch,
}
