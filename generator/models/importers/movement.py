"""Operators that every format has and that only rearrange data, in terms of the catalogue's."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops, sizes
from acl_gen.dsl.dtypes import Array

from .. import kernels
from ..errors import MAX_FOLDED_BYTES, ModelError, need
from ..graph import Graph, GraphTensor, constant

_Number = TypeVar("_Number")


def axis_of(axis: int, rank: int) -> int:
    need(-rank <= axis < rank, f"there is no axis {axis} among {rank}")
    return int(axis) % rank


def axes_of(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    return tuple(sorted({axis_of(axis, rank) for axis in axes}))


def known(tensor: GraphTensor | None, what: str) -> Array:
    if tensor is None or tensor.data is None:
        raise ModelError(
            f"its {what} must be constant, since the code is specialised to the model; "
            "export the model with a fixed value there"
        )
    return tensor.data


def numbers(tensor: GraphTensor, what: str) -> list[Any]:
    """The elements of a constant, or of a tensor that follows from shapes, which may be Sizes."""
    return list((known(tensor, what) if tensor.sizes is None else tensor.sizes).ravel().tolist())


def from_sizes(graph: Graph, values: Sequence[int], dtype: dsl.DType = dsl.s64) -> GraphTensor:
    """A tensor with one axis that holds these extents."""
    if not sizes.is_variable(*values):
        return constant(values, dtype)
    tensor = graph.apply(kernels.listing, values=tuple(values))
    tensor.sizes = np.array(values, object)
    return cast(graph, tensor, dtype)


def counting(graph: Graph, start: int, count: int, step: int, dtype: dsl.DType) -> GraphTensor:
    if not sizes.is_variable(start, count, step):
        return constant(start + np.arange(range_length(0, count, 1)) * step, dtype)
    return cast(graph, graph.apply(kernels.counting, start=start, count=count, step=step), dtype)


def counted(numbers: Sequence[_Number], count: int, what: str) -> Sequence[_Number]:
    need(len(numbers) == count, f"its {what} must have {count} number(s), not {len(numbers)}")
    return numbers


def range_length(start: float, limit: float, step: float) -> int:
    need(step, "its step is zero")
    if sizes.is_variable(start, limit):
        return sizes.greater(-((start - limit) // step), 0)  # type: ignore[arg-type]
    count = (limit - start) / step
    need(count <= MAX_FOLDED_BYTES // 8, f"a range of {count:.3g} elements is too long")
    return math.ceil(max(count, 0))


def sliced(graph: Graph, tensor: GraphTensor, key: dict[int, slice]) -> GraphTensor:
    """Python's slices, by axis."""
    whole = [key.get(axis, slice(None)) for axis in range(tensor.rank)]
    slices = tuple((part.start, part.stop, part.step) for part in whole)
    if sizes.is_variable(tensor.shape, slices):
        taken = [sizes.sliced(extent, part) for extent, part in zip(tensor.shape, whole, strict=True)]
        is_all = taken == [(0, extent, 1) for extent in tensor.shape]
        return tensor if is_all else graph.apply(kernels.part_of, tensor, slices=slices)
    ranges = [range(extent)[part] for extent, part in zip(tensor.shape, whole, strict=True)]
    if ranges == [*map(range, tensor.shape)]:
        return tensor
    ranges = [*map(_plainest, ranges)]
    begin, strides = tuple(each.start for each in ranges), tuple(each.step for each in ranges)
    end = tuple(each.stop if each.stop >= 0 else None for each in ranges)
    return graph.apply(ops.strided_slice, tensor, begin=begin, end=end, strides=strides)


def _plainest(chosen: range) -> range:
    """A step means nothing to fewer than two entries, and may be too large for the kernel."""
    if len(chosen) > 1:
        return chosen
    return range(chosen[0], chosen[0] + 1) if chosen else range(0)


def split(graph: Graph, tensor: GraphTensor, axis: int, counts: Sequence[int]) -> list[GraphTensor]:
    fits = counts and all(count >= 0 for count in counts) and sum(counts) == tensor.shape[axis]
    need(fits, f"axis {axis} of shape {tensor.shape} cannot be split into {list(counts)}")
    ends = zip(accumulate(counts), counts, strict=True)
    return [sliced(graph, tensor, {axis: slice(end - size, end)}) for end, size in ends]


def squeeze(graph: Graph, tensor: GraphTensor, axes: Iterable[int] | None) -> GraphTensor:
    """With no axes named, all those of extent 1."""
    ones = [axis for axis, extent in enumerate(tensor.shape) if extent == 1]
    dropped = ones if axes is None else axes_of(axes, tensor.rank)
    need(set(dropped) <= set(ones), f"only axes of extent 1 can be squeezed from shape {tensor.shape}")
    return graph.reshape(tensor, [n for axis, n in enumerate(tensor.shape) if axis not in dropped])


def unsqueeze(graph: Graph, tensor: GraphTensor, axes: Sequence[int]) -> GraphTensor:
    shape = list(tensor.shape)
    for axis in axes_of(axes, tensor.rank + len(axes)):
        shape.insert(axis, 1)
    return graph.reshape(tensor, shape)


def common_shape(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...]:
    try:
        return sizes.broadcast_shapes(first, second)
    except ValueError:
        raise ModelError(f"the shapes {tuple(first)} and {tuple(second)} do not broadcast") from None


def broadcast(graph: Graph, tensor: GraphTensor, shape: Sequence[int]) -> GraphTensor:
    shape = common_shape(tensor.shape, shape)
    return tensor if shape == tensor.shape else graph.apply(kernels.broadcast, tensor, shape=shape)


def tile(graph: Graph, tensor: GraphTensor, repeats: Sequence[int]) -> GraphTensor:
    need(len(repeats) == tensor.rank, f"it needs one count for each axis of shape {tensor.shape}")
    for axis, count in enumerate(repeats):
        shape = tensor.shape
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis:])
        copies = graph.reshape(tensor, (outer, 1, inner))
        copies = graph.apply(kernels.broadcast, copies, shape=(outer, count, inner)) if count != 1 else copies
        tensor = graph.reshape(copies, (*shape[:axis], shape[axis] * count, *shape[axis + 1 :]))
    return tensor


def cast(graph: Graph, tensor: GraphTensor, dtype: dsl.DType) -> GraphTensor:
    tensor = graph.retype(tensor, tensor.dtype.storage)
    if tensor.dtype == dtype:
        return tensor
    if tensor.data is not None:
        with np.errstate(all="ignore"):
            result = constant(tensor.data.astype(dtype.numpy), name=tensor.name)
        if (tensor.dtype, dtype) == (dsl.f16, dsl.f32):
            result.quantized = tensor
        return result
    return graph.apply(ops.cast, tensor, dtype=dtype)


def _image_shape(tensor: GraphTensor, block: int) -> tuple[int, ...]:
    need(tensor.rank == 4, f"shape {tensor.shape} needs 4 axes")
    need(block > 0, f"its block size must be at least 1, not {block}")
    return tensor.shape


def depth_to_space(graph: Graph, tensor: GraphTensor, block: int, channel_major: bool = False) -> GraphTensor:
    """NHWC. The channel axis is (row, column, channel), or with `channel_major` (channel, row, column)."""
    n, h, w, c = _image_shape(tensor, block)
    parts = (-1, block, block) if channel_major else (block, block, -1)
    order = (0, 1, 4, 2, 5, 3) if channel_major else (0, 1, 3, 2, 4, 5)
    moved = graph.transpose(graph.reshape(tensor, (n, h, w, *parts)), order)
    return graph.reshape(moved, (n, h * block, w * block, c // block**2))


def space_to_depth(graph: Graph, tensor: GraphTensor, block: int, channel_major: bool = False) -> GraphTensor:
    n, h, w, c = _image_shape(tensor, block)
    blocks = graph.reshape(tensor, (n, h // block, block, w // block, block, c))
    order = (0, 1, 3, 5, 2, 4) if channel_major else (0, 1, 3, 2, 4, 5)
    return graph.reshape(graph.transpose(blocks, order), (n, h // block, w // block, -1))


def as_matrices(
    graph: Graph, lhs: GraphTensor, rhs: GraphTensor
) -> tuple[GraphTensor, GraphTensor, list[int]]:
    """The factors of a product, with a vector as a row or a column, and the axes that the result gains."""
    added = []
    if lhs.rank == 1:
        lhs = unsqueeze(graph, lhs, [0])
        added.append(-2)
    if rhs.rank == 1:
        rhs = unsqueeze(graph, rhs, [1])
        added.append(-1)
    return lhs, rhs, added
