"""Floats that a kernel quantizes while it runs, in blocks that each have a scale."""

from __future__ import annotations

from collections.abc import Callable

from . import reductions
from .dtypes import f32, s8
from .errors import KernelError
from .functions import require, rint
from .stages import StageFunction
from .tensor import Tensor
from .value import Operand, Value


def quantize_blocks(
    src: Tensor, blocks: Operand, size: Operand
) -> tuple[Callable[..., Value], Callable[..., Value]]:
    """The last axis of `src` as `blocks` blocks of `size` steps of s8, and the f32 scale of each block.

    Both are stages, which are computed once. With the other named axes first, `src[m, size * b + j]` is
    about `steps(m, b, j) * scales(m, b)`. The largest magnitude of a block takes 127 steps.
    """
    if not (isinstance(src, Tensor) and src.dtype.is_float and src.shape):
        raise KernelError("quantize_blocks takes a tensor of floats", 'pass one such as dsl.Input("... k")')
    *leading, length = src.shape
    require(length == blocks * size, f"the last axis of {src.name} must be whole blocks, as many as are used")
    labels = [f"row{at}" if at else "row" for at in range(len(leading))]

    def element(*indices: Value) -> Value:
        *row, block, position = indices
        return src[..., *row, block * size + position].astype(f32)

    def largest_of(*indices: Value) -> Value:
        position = reductions.axis(size, "position")
        return reductions.max(abs(element(*indices, position)), position)

    largest = StageFunction(largest_of, "largest", [*labels, "block"], [*leading, blocks], "whole")

    def step_of(*indices: Value) -> Value:
        # A block of zeros gives NaN here, and that converts to 0.
        return rint(element(*indices) * (s8.max / largest(*indices[:-1]))).astype(s8)

    def scales(*indices: Operand) -> Value:
        scale: Value = largest(*indices) * (1 / s8.max)
        return scale

    steps = StageFunction(step_of, "steps", [*labels, "block", "position"], [*leading, blocks, size], "whole")
    return steps, scales
