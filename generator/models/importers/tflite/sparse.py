"""TFLite's sparse tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from acl_gen.dsl import TensorInfo
from acl_gen.dsl.dtypes import Array

from ...errors import MAX_FOLDED_BYTES, ModelError, need
from ..importer import MALFORMED
from .schema import circle


def densified(data: Any, info: TensorInfo, sparsity: Any) -> Array:
    need(info.nbytes <= MAX_FOLDED_BYTES, f"a sparse tensor of shape {info.shape} is too large")
    try:
        return _scattered(np.frombuffer(data, info.dtype.numpy), info.shape, sparsity)
    except MALFORMED:  # numpy checks each index and each length
        raise ModelError("a sparse tensor is damaged") from None


def _scattered(values: Array, shape: tuple[int, ...], sparsity: Any) -> Array:
    """Each level of the format lists the entries, under each of the level before, of an axis or a block."""
    paths: dict[int, Array] = {}  # by axis, then by block: the index of each stored value
    sizes, count = {}, 1
    for axis, level in zip(sparsity.traversalOrder.tolist(), sparsity.dimMetadata, strict=True):
        sizes[axis] = level.denseSize
        is_dense = level.format == circle.DimensionType.DimensionType.DENSE
        if is_dense:
            children = np.full(count, level.denseSize)
        else:
            children = np.diff(level.arraySegments.values.astype(np.int64))
        need(len(children) == count and 0 <= children.sum() <= np.prod(shape), "a sparse tensor is damaged")
        own = np.tile(np.arange(level.denseSize), count) if is_dense else level.arrayIndices.values
        paths = {key: np.repeat(path, children) for key, path in paths.items()} | {axis: own.astype(np.int64)}
        count = len(own)
    for block, axis in enumerate(() if sparsity.blockMap is None else sparsity.blockMap.tolist(), len(shape)):
        paths[axis] = paths[axis] * sizes[block] + paths[block]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(paths[axis] for axis in range(len(shape)))] = values
    return dense
