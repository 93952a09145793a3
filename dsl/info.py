"""Descriptions of tensors: everything about one but its data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field, NonNegativeInt, WrapValidator

from .declared import Declared
from .dtypes import DType, as_dtype
from .errors import ArgumentError
from .sizes import Size, smallest
from .trace import MAX_RANK

_MAX_BYTES = 1 << 62
_or_size = WrapValidator(lambda value, validate: value if isinstance(value, Size) else validate(value))
_Extent = Annotated[NonNegativeInt, _or_size]
_Pairs = tuple[tuple[_Extent, _Extent], ...]


class Quantization(Declared):
    """real = (q - zero_point) * scale. Several scales run along `axis`. Scales are held as f32."""

    scales: Annotated[tuple[Annotated[float, Field(gt=0, allow_inf_nan=False)], ...], Field(min_length=1)]
    zero_point: int = 0
    axis: int = -1

    def __init__(self, scale: float | Sequence[float] | Any, zero_point: int = 0, axis: int = -1) -> None:
        try:
            scales = np.asarray(scale, np.float32).ravel().tolist()
        except (TypeError, ValueError):
            raise ArgumentError(f"a scale is a number or a sequence of numbers, got {scale!r:.80}") from None
        super().__init__(scales=scales, zero_point=zero_point, axis=axis)

    @property
    def scale(self) -> float:
        if len(self.scales) > 1:
            raise ArgumentError(f"one scale is needed here, but the tensor has {len(self.scales)}")
        return self.scales[0]


class TensorInfo(Declared):
    """Axes are in numpy order and strides count elements.

    `padding` is the (before, after) elements of each axis that belong to the tensor but lie outside its
    shape. `valid` is the (start, end) of each axis that holds meaningful values; by default all of it.
    """

    shape: tuple[_Extent, ...]
    dtype: DType
    quantization: Quantization | None
    strides: tuple[Annotated[int, _or_size], ...]
    padding: _Pairs
    valid: _Pairs

    def __init__(
        self,
        shape: Sequence[int],
        dtype: Any,
        quantization: Quantization | None = None,
        *,
        strides: Sequence[int] | None = None,
        padding: Sequence[tuple[int, int]] | None = None,
        valid: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        try:
            padding = [(0, 0)] * len(shape) if padding is None else padding
            whole = [extent + sum(sides) for extent, sides in zip(shape, padding, strict=False)]
        except TypeError:
            raise ArgumentError(f"a shape is a sequence of integers, got {shape!r:.80}") from None
        super().__init__(
            shape=shape,
            dtype=as_dtype(dtype),
            quantization=quantization,
            strides=dense_strides(whole) if strides is None else strides,
            padding=padding,
            valid=[(0, extent) for extent in shape] if valid is None else valid,
        )
        self._check_layout()
        self._check_quantization()

    def _check_layout(self) -> None:
        if self.rank > MAX_RANK:
            raise ArgumentError(f"shape {self.shape} has {self.rank} axes; a tensor has at most {MAX_RANK}")
        for field in ("padding", "strides", "valid"):
            if len(getattr(self, field)) != self.rank:
                raise ArgumentError(f"{field} needs one entry for each axis of shape {self.shape}")
        if math.prod(max(smallest(extent), 1) for extent in self.shape) * self.dtype.size >= _MAX_BYTES:
            raise ArgumentError(f"shape {self.shape} is too large: its size in bytes overflows")
        if any(isinstance(extent, Size) and extent < 0 for extent in self.shape):
            raise ArgumentError(f"shape {self.shape} has a negative extent")
        if any(not start <= end <= n for (start, end), n in zip(self.valid, self.shape, strict=True)):
            raise ArgumentError(f"the valid region {self.valid} must lie inside shape {self.shape}")

    def _check_quantization(self) -> None:
        dtype, quantization = self.dtype, self.quantization
        if quantization is None:
            if dtype.is_quantized:
                raise ArgumentError(f"a {dtype} tensor needs a Quantization(scale, zero_point)")
            return
        if not dtype.is_quantized:
            raise ArgumentError(f"a {dtype} tensor has no quantization; use a quantized type such as qasymm8")
        low, high = (dtype.min, dtype.max) if dtype.scheme == "asymmetric" else (0, 0)
        if not low <= quantization.zero_point <= high:
            raise ArgumentError(
                f"a {dtype} zero point lies in [{low}, {high}], got {quantization.zero_point}"
            )
        count, axis = len(quantization.scales), quantization.axis
        if count > 1 and not (-self.rank <= axis < self.rank and self.shape[axis] == count):
            raise ArgumentError(
                f"{count} scales do not match axis {axis} of shape {self.shape}; "
                "give one scale, or one for each entry of that axis"
            )

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.size

    def dense(self) -> TensorInfo:
        return TensorInfo(self.shape, self.dtype, self.quantization)

    def with_padding(self) -> tuple[TensorInfo, int]:
        """The tensor that has this one's padding inside its shape, and its offset from this one."""
        if not any(map(any, self.padding)):
            return self, 0
        axes = list(zip(self.shape, self.padding, self.valid, strict=True))
        whole = TensorInfo(
            [before + extent + after for extent, (before, after), _ in axes],
            self.dtype,
            self.quantization,
            strides=self.strides,
            valid=[(before + start, before + end) for _, (before, _), (start, end) in axes],
        )
        return whole, -sum(
            before * step for (before, _), step in zip(self.padding, self.strides, strict=True)
        )


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class _HasInfo(Protocol):
    @property
    def info(self) -> TensorInfo: ...


class Described:
    """Shortcuts into the `info` of a subclass."""

    @property
    def shape(self: _HasInfo) -> tuple[int, ...]:
        return self.info.shape

    @property
    def rank(self: _HasInfo) -> int:
        return self.info.rank

    @property
    def dtype(self: _HasInfo) -> DType:
        return self.info.dtype

    @property
    def quantization(self: _HasInfo) -> Quantization | None:
        return self.info.quantization
