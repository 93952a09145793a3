"""Matrices of small integers with a scale for each block of a row, as `ops.block_matmul` takes them."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from acl_gen.dsl.dtypes import Array

_NIBBLE = 15


class BlockWeights(NamedTuple):
    """`axis` says along which axis of their floats, -1 or -2, the blocks lie.

    The last block may be padded.
    """

    packed: Array  # (rows, blocks, bytes), of u8 or s8
    scales: Array  # (rows, blocks)
    zero_points: Array | None
    bits: Literal[4, 8]
    axis: int = -1

    @classmethod
    def of(
        cls, steps: Array, scales: Array, zero_points: Array | None, bits: Literal[4, 8], block: int
    ) -> BlockWeights:
        """From rows of u8 or s8 with one integer in each element. Without zero points, they are 0."""
        block += block % 2 if bits == 4 and block >= steps.shape[1] else 0
        padded = np.pad(steps, ((0, 0), (0, -steps.shape[1] % block))).reshape(len(steps), -1, block)
        scales = np.broadcast_to(scales, padded.shape[:2])
        zeros = np.broadcast_to(0 if zero_points is None else zero_points, scales.shape).astype(steps.dtype)
        is_usual = (zeros == (0 if steps.dtype.kind == "i" else 1 << bits - 1)).all()
        return cls(paired(padded) if bits == 4 else padded, scales, None if is_usual else zeros, bits)

    @property
    def size(self) -> int:
        """Of a block."""
        return int(self.packed.shape[2] * 8 // self.bits)

    @property
    def length(self) -> int:
        """Of a row, with its padding."""
        return int(self.packed.shape[1] * self.size)

    @property
    def steps(self) -> Array:
        """(rows, blocks, size), with one integer in each element."""
        return unpaired(self.packed) if self.bits == 4 else self.packed

    def reals(self) -> Array:
        """(rows, length), as f32."""
        usual = 0 if self.packed.dtype.kind == "i" else 1 << self.bits - 1
        steps = self.steps.astype(np.float32) - (
            usual if self.zero_points is None else self.zero_points[..., None]
        )
        return np.asarray(steps * self.scales[..., None], np.float32).reshape(len(steps), -1)

    def is_like(self, other: BlockWeights) -> bool:
        pairs = zip(self[:4], other[:4], strict=True)
        return self.packed.dtype == other.packed.dtype and all(np.array_equal(a, b) for a, b in pairs)  # type: ignore[arg-type]


def paired(steps: Array) -> Array:
    """Integers of 4 bits, two to a byte along the last axis, the first in the low half."""
    return np.asarray((steps[..., ::2] & _NIBBLE) | (steps[..., 1::2] << 4))


def unpaired(packed: Array) -> Array:
    """The halves of s8 are signed."""
    return np.stack([(packed << 4) >> 4, packed >> 4], -1).reshape(*packed.shape[:-1], 2 * packed.shape[-1])
