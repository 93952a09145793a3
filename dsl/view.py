"""Tensors in a plan: strided views of its inputs, outputs, scratch and constants."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from . import sizes
from .dtypes import DType
from .errors import ArgumentError
from .info import Described, Quantization, TensorInfo, dense_strides


class Storage(NamedTuple):
    kind: Literal["input", "output", "scratch", "constant"]
    position: int  # in the plan's list of that kind


@dataclass(frozen=True)
class View(Described):
    """A view copies nothing. `offset` counts elements from the storage's first."""

    storage: Storage
    info: TensorInfo
    offset: int = 0

    def _laid_out(self, shape: Sequence[int], strides: Sequence[int], scales_axis: int | None) -> View:
        quantization = self.quantization
        if quantization and len(quantization.scales) > 1:
            if scales_axis is None:
                raise ArgumentError("a tensor with several scales cannot be cut or reshaped along their axis")
            quantization = Quantization(quantization.scales, quantization.zero_point, scales_axis)
        return replace(self, info=TensorInfo(shape, self.dtype, quantization, strides=strides))

    @property
    def _scales_axis(self) -> int:
        return self.quantization.axis % max(self.rank, 1) if self.quantization else 0

    def __getitem__(self, key: Any) -> View:
        """numpy's basic indexing: integers, slices, None and one Ellipsis."""
        entries = list(key) if isinstance(key, tuple) else [key]
        if entries.count(...) > 1 or sum(entry not in (None, ...) for entry in entries) > self.rank:
            raise ArgumentError(f"{key} has too many indices for a view of shape {self.shape}")
        at = entries.index(...) if ... in entries else len(entries)
        entries[at : at + 1] = [slice(None)] * (self.rank - sum(e not in (None, ...) for e in entries))
        shape: list[int] = []
        strides, offset, scales_axis = [], self.offset, None
        axes = iter(enumerate(zip(self.shape, self.info.strides, strict=True)))
        for entry in entries:
            axis, (extent, stride) = (-1, (1, 0)) if entry is None else next(axes)
            try:
                if not isinstance(entry, slice | None):
                    offset += _position(entry, extent) * stride
                    continue
                start, count, step = sizes.sliced(extent, entry or slice(None))
            except (IndexError, TypeError, ValueError):
                raise ArgumentError(f"{entry!r} is no index or slice of an axis of {extent}") from None
            if axis == self._scales_axis and count == extent and (step == 1 or count < 2):
                scales_axis = len(shape)
            offset += start * stride if count else 0
            shape.append(count)
            strides.append(stride if count in (0, 1) else stride * step)
        return replace(self._laid_out(shape, strides, scales_axis), offset=offset)

    def transpose(self, order: Sequence[int]) -> View:
        if sorted(order) != [*range(self.rank)]:
            raise ArgumentError(f"{order} must hold each of the {self.rank} axes of the view once, from 0")
        shape, strides = [self.shape[at] for at in order], [self.info.strides[at] for at in order]
        return self._laid_out(shape, strides, list(order).index(self._scales_axis) if self.rank else None)

    def broadcast_to(self, shape: Sequence[int]) -> View:
        added = len(shape) - self.rank
        pairs = zip(reversed(self.shape), reversed(shape), strict=False)
        if added < 0 or (all(shape) and any(own not in (1, wanted) for own, wanted in pairs)):
            raise ArgumentError(f"a view of shape {self.shape} does not broadcast to {tuple(shape)}")
        strides = [0] * added + [
            0 if n == 1 else s for n, s in zip(self.shape, self.info.strides, strict=True)
        ]
        return self._laid_out(shape, strides, self._scales_axis + added)

    def reshape(self, shape: Sequence[int]) -> View | None:
        """The same elements in C order, or None where the strides do not allow that without a copy."""
        if math.prod(shape) != self.info.size or any(extent < 0 for extent in shape):
            raise ArgumentError(f"a view of shape {self.shape} cannot take the shape {tuple(shape)}")
        strides = list(dense_strides(shape))
        old = [(n, stride) for n, stride in zip(self.shape, self.info.strides, strict=True) if n != 1]
        left, step = 1, 1  # the elements of the current contiguous run that are still to give out
        is_dense = sizes.is_variable(self.shape) and self.info.strides == dense_strides(self.shape)
        for axis in reversed(range(len(shape) if self.info.size and not is_dense else 0)):
            if left == 1 and shape[axis] != 1:
                left, step = old.pop()
            while left % shape[axis]:
                if not old:  # with sizes, an extent may divide another only for some of their values
                    return None
                extent, stride = old.pop()
                if stride != left * step:
                    return None
                left *= extent
            strides[axis], left, step = step, left // shape[axis], step * shape[axis]
        inside = self.shape[self._scales_axis :]
        same = (
            a
            for a in range(len(shape))
            if (shape[a],) == inside[:1] and math.prod(shape[a:]) == math.prod(inside)
        )
        return self._laid_out(shape, strides, next(same, None))

    def retyped(self, dtype: DType, quantization: Quantization | None = None) -> View:
        """The same bits as another type of the same width."""
        if dtype.bits != self.dtype.bits:
            raise ArgumentError(f"{self.dtype} cannot be viewed as {dtype}, which has another width")
        layout = {field: getattr(self.info, field) for field in ("strides", "padding", "valid")}
        return replace(self, info=TensorInfo(self.shape, dtype, quantization, **layout))


def _position(index: int, extent: int) -> int:
    index = index if sizes.is_variable(index) else operator.index(index)
    if not -extent <= index < extent:
        raise IndexError(index)
    return index + extent if index < 0 else index
