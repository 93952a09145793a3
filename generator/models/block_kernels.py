"""Rows of a table of quantized embeddings, and the product that shares such a table.

A product's weights are packed in an order that only it can read. So a table that serves both lies in *tiles*,
(tile, block, word, column, byte), in which a product is as fast with no packing. Its integers are signed, and
with 4 bits, a byte holds one of each half of its block.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.ops.block_products import Bits, Column, row_times_column, usual_zero_point, weight_steps
from acl_gen.dsl.ops.common.types import FLOATS

from .block_weights import BlockWeights
from .kernels import from_start

TILE_COLUMNS = 16
WORD_BYTES = 4
_TILES = {
    "tiles": dsl.Input(f"tile block word column {WORD_BYTES}", dsl.s8),
    "scales": dsl.Input("tile block column", FLOATS),
    "zero_points": dsl.Input("tile block column", dsl.s8, optional=True),
}


@dsl.kernel(
    operands={
        "table": dsl.Input("entry block byte", (dsl.u8, dsl.s8)),
        "indices": dsl.Input("n", dsl.s32),
        "scales": dsl.Input("entry block", FLOATS),
        "zero_points": dsl.Input("entry block", (dsl.u8, dsl.s8), optional=True),
        "dst": dsl.Output("n block position"),
    },
    dtypes=FLOATS,
)
def gather_blocks(
    table: dsl.Tensor,
    indices: dsl.Tensor,
    scales: dsl.Tensor,
    zero_points: dsl.Tensor | None,
    dst: dsl.Tensor,
    bits: Bits,
    from_end: bool = True,
) -> None:
    """As gather, with the rows dequantized."""
    dst.resize(position=table.shape[2] * (8 // bits))
    n, block, position = dst.axes
    entry = from_start(indices[n], table.shape[0], from_end)
    steps = weight_steps(table.border("edge"), bits, entry, block, position)
    if zero_points is None:
        steps -= usual_zero_point(table.dtype, bits)
    else:
        steps -= zero_points.border("edge")[entry, block].astype(dsl.s32)
    dst[...] = (steps.astype(dsl.f32) * scales.border("edge")[entry, block].astype(dsl.f32)).astype(dst.dtype)


def in_tiles(weights: BlockWeights) -> tuple[Array, Array, Array | None]:
    """The integers, the scales and the zero points. The rows are padded to whole tiles."""
    middle = usual_zero_point(dsl.dtypes.as_dtype(weights.packed.dtype), weights.bits)

    def signed(stored: Array) -> Array:
        return np.asarray((stored - stored.dtype.type(middle)).view(np.int8))

    def tiled(rows: Array, place: int) -> Array:
        padded = np.pad(rows, [(0, -len(rows) % TILE_COLUMNS)] + [(0, 0)] * (rows.ndim - 1))
        return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, TILE_COLUMNS, *rows.shape[1:]), 1, place))

    steps = signed(weights.steps)
    if weights.bits == 4:
        low, high = np.split(steps, 2, axis=-1)
        steps = (low & 15) | (high << 4)
    zero_points = None if weights.zero_points is None else tiled(signed(weights.zero_points), 2)
    return tiled(steps.reshape(*steps.shape[:2], -1, WORD_BYTES), 3), tiled(weights.scales, 2), zero_points


def _tiled_step(
    tiles: dsl.Tensor, bits: Bits, tile: dsl.Value, block: dsl.Value, column: dsl.Value, position: dsl.Value
) -> dsl.Value:
    length = int(tiles.shape[2]) * WORD_BYTES
    at = position % length
    byte = tiles[tile, block, at // WORD_BYTES, column, at % WORD_BYTES]
    return (byte if bits == 8 else dsl.where(position < length, byte << 4, byte) >> 4).astype(dsl.s32)


@dsl.kernel(
    operands={
        "tiles": _TILES["tiles"],
        "indices": dsl.Input("n", dsl.s32),
        "scales": _TILES["scales"],
        "zero_points": _TILES["zero_points"],
        "dst": dsl.Output("n block position"),
    },
    dtypes=FLOATS,
    static=["word"],
)
def gather_tiles(
    tiles: dsl.Tensor,
    indices: dsl.Tensor,
    scales: dsl.Tensor,
    zero_points: dsl.Tensor | None,
    dst: dsl.Tensor,
    bits: Bits,
    extents: tuple[int],
    from_end: bool = True,
) -> None:
    """As gather_blocks, from so many rows in tiles."""
    dst.resize(position=tiles.shape[2] * WORD_BYTES * (8 // bits))
    n, block, position = dst.axes
    entry = from_start(indices[n], extents[0], from_end)
    tile, column = entry // TILE_COLUMNS, entry % TILE_COLUMNS
    steps = _tiled_step(tiles.border("edge"), bits, tile, block, column, position)
    if zero_points is not None:
        steps -= zero_points.border("edge")[tile, block, column].astype(dsl.s32)
    scale = scales.border("edge")[tile, block, column].astype(dsl.f32)
    dst[...] = (steps.astype(dsl.f32) * scale).astype(dst.dtype)


@dsl.kernel(
    operands={"src": dsl.Input("... ci"), **_TILES, "dst": dsl.Output("... tile column")},
    dtypes=FLOATS,
    static=["word"],
)
def tiled_matmul(
    src: dsl.Tensor,
    tiles: dsl.Tensor,
    scales: dsl.Tensor,
    zero_points: dsl.Tensor | None,
    dst: dsl.Tensor,
    bits: Bits,
    quantize: bool,
) -> None:
    """As block_matmul, with its weights in tiles."""
    (tile, block, column), length = scales.axes, int(tiles.shape[2]) * WORD_BYTES
    size = length * 8 // bits

    def product(row: Callable[[dsl.Value], dsl.Value]) -> dsl.Value:
        at = dsl.axis(length, "position")
        byte = tiles[tile, block, at // WORD_BYTES, column, at % WORD_BYTES]
        if bits == 8:
            return dsl.sum(row(at) * byte.astype(dsl.s32), at)
        # At the top of a byte, each of its halves is 16 times too large.
        low, high = (byte << 4).astype(dsl.s32), (byte & -16).astype(dsl.s32)
        return dsl.sum(row(at) * low + row(at + length) * high, at) >> 4

    zero = None if zero_points is None else zero_points[tile, block, column].astype(dsl.s32)
    weights = Column(
        block,
        scales.shape[1],
        size,
        partial(_tiled_step, tiles, bits, tile, block, column),
        zero,
        scales[...],
    )
    dst[..., tile, column] = row_times_column(src, weights, quantize, product).astype(dst.dtype)
