"""What recurrent layers share: their steps, their states, and their products."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.loops import Chunk

from .block_products import block_matmul_kernel
from .common.products import check_operands
from .matmul import fully_connected_kernel
from .movement import copy_kernel


def check_shapes(**operands: tuple[dsl.View | None, Sequence[int]]) -> None:
    for name, (view, shape) in operands.items():
        if view and view.shape != tuple(shape):
            raise dsl.ArgumentError(f"{name} has shape {view.shape}, but needs {tuple(shape)}")


def is_active(lengths: dsl.Tensor, time: int) -> dsl.Value:
    return lengths[...] > time


def _joined_gates(view: dsl.View, leading: int) -> dsl.View:
    """Of scratch, with all axes after the first few as one."""
    joined = view.reshape((*view.shape[:leading], math.prod(view.shape[leading:])))
    assert joined, "scratch is dense"
    return joined


def launch_product(
    plan: dsl.Plan, src: dsl.View, weights: dsl.View, bias: dsl.View | None, dst: dsl.View, fast_math: bool
) -> None:
    """dst may have an axis for the gates.

    With `fast_math`, rows that meet signed bytes are rounded to bytes.
    """
    dst = _joined_gates(dst, src.rank - 1) if dst.rank > src.rank else dst
    check_operands(src, weights, bias, "..., ci", "ci, co")
    check_shapes(weights=(weights, (src.shape[-1], dst.shape[-1])))
    scales = weights.quantization
    if not (fast_math and scales and weights.dtype.storage == dsl.s8 and scales.zero_point == 0):
        plan.launch(fully_connected_kernel, src, weights, bias, dst)
        return
    by_row = plan.constant(np.broadcast_to(np.array(scales.scales, np.float32), weights.shape[1:]))
    rows = weights.retyped(dsl.s8).transpose((1, 0))
    plan.launch(block_matmul_kernel, src, rows[:, None], by_row[:, None], None, bias, dst, bits=8, q8=True)


class TimeStep(NamedTuple):
    """`dst` is its part of the output."""

    chunk: Chunk
    time: int
    dst: dsl.View
    reverse: bool

    def of(self, view: dsl.View) -> dsl.View:
        """Its part of a view whose first axis is time."""
        return self.chunk.of(view[::-1] if self.reverse else view)[0]


class Recurrence:
    """It makes the plan's first output, which has the states of all steps. Each carried state is one more."""

    def __init__(self, plan: dsl.Plan, src: dsl.View, hidden: dsl.View, reverse: bool) -> None:
        if src.rank != 3 or hidden.rank != 2 or hidden.shape[0] != src.shape[1]:
            raise dsl.ArgumentError(
                f"src {src.shape} must be (time, batch, ci), and hidden {hidden.shape} (batch, n)"
            )
        self._plan, self._reverse = plan, reverse
        self.length, self.batch = src.shape[:2]
        self._dst = plan.output((self.length, *hidden.shape), hidden.dtype, hidden.quantization)

    def products(
        self, src: dsl.View, weights: dsl.View, bias: dsl.View | None, shape: Sequence[int], fast_math: bool
    ) -> dsl.View:
        """(time, batch, *shape)"""
        sums = self._plan.temporary((self.length, self.batch, *shape), src.dtype)
        launch_product(self._plan, src, weights, bias, sums, fast_math)
        return sums

    def carried(self, first: dsl.View) -> tuple[dsl.View, dsl.View]:
        """Where each step reads a state, and where it writes the next.

        With several steps, that is one place.
        """
        last = self._plan.output(first.shape, first.dtype, first.quantization)
        if self.length == 1:
            return first, last
        self._plan.launch(copy_kernel, first, last)
        return last, last

    def steps(self) -> Iterator[TimeStep]:
        for chunk in self._plan.chunks(self.length):
            step = TimeStep(
                chunk,
                self.length - 1 - chunk.start if self._reverse else chunk.start,
                self._dst,
                self._reverse,
            )
            yield step._replace(dst=step.of(self._dst))
