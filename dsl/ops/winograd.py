"""Winograd's form of a 3x3 convolution, which trades most multiplications for a few additions.

The output is cut into square tiles. The patch of input under a tile and the weights are both taken as
polynomials, and evaluated at 0, 1, -1 and infinity, or for tiles of 4, at 2 and -2 as well. There the
convolution is one matrix product over the channels for each point, from which the tile is interpolated.
A tile of 4 by 4 takes 36 products in the place of 144.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from .common.fused import Clip, Coefficients, Curve, Fused
from .common.products import BIAS
from .common.sliding import Pair

Line = Sequence[dsl.Value]

_TAPS = 3
_HALO = _TAPS - 1  # by which a patch is wider than its tile

# By the side of a tile: what each point takes of the three taps.
_WEIGHTS_AT_POINTS = {
    2: np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
    4: np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
}

# The cost model, in modelled cycles of the Neoverse N1 for one vector.
_LANES = 4
_MULTIPLY_ADD = 0.5
_FETCHING_A_WEIGHT = 1.0  # once for each image, from beyond the first cache
_TO_A_POINT = {2: 2.0, 4: 3.9}  # by the side of a tile
_FROM_A_POINT = {2: 2.5, 4: 3.4}  # with starting and storing its sum
_LEAST_GAIN = 1.2  # that pays for the scratch memory and the larger weights


def _at_points(d: Line) -> Line:
    """A line of a patch, evaluated at each point."""
    if len(d) == 2 + _HALO:
        return d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]
    even_at_1, odd_at_1 = d[4] - 4 * d[2], d[3] - 4 * d[1]
    even_at_2, odd_at_2 = d[4] - d[2], d[3] - d[1]
    return (
        even_at_2 + 4 * (d[0] - d[2]),
        even_at_1 + odd_at_1,
        even_at_1 - odd_at_1,
        even_at_2 + 2 * odd_at_2,
        even_at_2 - 2 * odd_at_2,
        (d[5] - d[3]) - 4 * odd_at_2,
    )


def _interpolated(m: Line) -> Line:
    """A line of a tile, from the products at each point."""
    even_at_1, odd_at_1 = m[1] + m[2], m[1] - m[2]
    if len(m) == 2 + _HALO:
        return m[0] + even_at_1, odd_at_1 - m[3]
    even_at_2, odd_at_2 = m[3] + m[4], m[3] - m[4]
    return (
        m[0] + even_at_1 + even_at_2,
        odd_at_1 + 2 * odd_at_2,
        even_at_1 + 4 * even_at_2,
        m[5] + odd_at_1 + 8 * odd_at_2,
    )


def _both_ways(transform: Callable[[Line], Line], columns: Sequence[Line]) -> list[Line]:
    """The rows of a square that is transformed down its columns, and then along its rows."""
    return [transform(row) for row in zip(*map(transform, columns), strict=True)]


@dsl.kernel(operands={"src": dsl.Input("n h w c"), "dst": dsl.Output("n th tw p c")}, static=["tile"])
def winograd_input(src: dsl.Tensor, dst: dsl.Tensor, tile: int, before: Pair) -> None:
    """The patch under each tile, at each of the points p."""
    n, th, tw, _, c = dst.axes
    side, top, left = tile + _HALO, th * tile - before[0], tw * tile - before[1]
    dst.resize(p=side * side)
    padded = src.border("constant")
    columns = [[padded[n, top + y, left + x, c] for y in range(side)] for x in range(side)]
    for y, row in enumerate(_both_ways(_at_points, columns)):
        for x, value in enumerate(row):
            dst[n, th, tw, y * side + x, c] = value


@dsl.kernel(
    operands={
        "src": dsl.Input("p t ci"),
        "weights": dsl.Input("3 3 ci co", constant=True),
        "shares": dsl.Input("p 3 3", constant=True),
        "dst": dsl.Output("p t co"),
    },
    static=["p"],
)
def winograd_products(src: dsl.Tensor, weights: dsl.Tensor, shares: dsl.Tensor, dst: dsl.Tensor) -> None:
    """A matrix product for each point. The weights at the points are constants, and so are computed ahead."""
    p, t, co = dst.axes
    ci = src.axes[2]
    weight = sum(shares[p, y, x] * weights[y, x, ci, co] for y, x in np.ndindex(_TAPS, _TAPS))
    dst[p, t, co] = dsl.sum(src[p, t, ci] * weight, ci)


@dsl.kernel(
    operands={"src": dsl.Input("n th tw p co"), "bias": BIAS, "dst": dsl.Output("n th y tw x co")},
    static=["p", "y", "x"],
)
def winograd_output(
    src: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
) -> None:
    """The first rows y and columns x of each tile."""
    n, th, _, tw, _, co = dst.axes
    side = math.isqrt(int(src.shape[3]))
    columns = [[src[n, th, tw, y * side + x, co] for y in range(side)] for x in range(side)]
    if bias is not None:
        columns[1][1] += bias[co]  # every output takes the point (1, 1) once
    rows = _both_ways(_interpolated, columns)
    for y, x in np.ndindex(int(dst.shape[2]), int(dst.shape[4])):
        dst[n, th, y, tw, x, co] = Fused(clip, activation, coefficients).of_real(rows[y][x])


def best_tile(weights: dsl.View, dst: dsl.View, stride: Pair, dilation: Pair) -> int | None:
    """The side of the tiles that cost least, or None where the plain convolution is as good or is needed."""
    if (weights.dtype, weights.shape[:2], stride, dilation) != (dsl.f32, (_TAPS, _TAPS), (1, 1), (1, 1)):
        return None
    _, height, width, outputs = dst.shape
    inputs = weights.shape[2]
    if not all(isinstance(extent, int) and extent for extent in (height, width, inputs, outputs)):
        return None  # there is nothing to compute, or the extents are not known yet
    vectors_in, vectors_out = math.ceil(inputs / _LANES), math.ceil(outputs / _LANES)

    def cycles_of_product(rows: int) -> float:
        return inputs * vectors_out * (rows * _MULTIPLY_ADD + _FETCHING_A_WEIGHT)

    def cycles(tile: int) -> float:
        tiles = math.ceil(height / tile) * math.ceil(width / tile)
        transforms = vectors_in * _TO_A_POINT[tile] + vectors_out * _FROM_A_POINT[tile]
        return (tile + _HALO) ** 2 * (cycles_of_product(tiles) + tiles * transforms)

    best = min(_WEIGHTS_AT_POINTS, key=cycles)
    return best if cycles(best) * _LEAST_GAIN < _TAPS**2 * cycles_of_product(height * width) else None


def launch(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None,
    dst: dsl.View,
    tile: int,
    padding: Sequence[Pair],
    stage: dict[str, Any],
) -> None:
    images, height, width, outputs = dst.shape
    tiles, points = (images, -(-height // tile), -(-width // tile)), (tile + _HALO) ** 2
    patches = plan.temporary((*tiles, points, src.shape[3]), dsl.f32)
    products = plan.temporary((*tiles, points, outputs), dsl.f32)
    shares = np.kron(*[_WEIGHTS_AT_POINTS[tile]] * 2).reshape(points, _TAPS, _TAPS).astype(np.float32)
    plan.launch(winograd_input, src, patches, tile=tile, before=(padding[0][0], padding[1][0]))
    plan.launch(winograd_products, _by_point(patches), weights, plan.constant(shares), _by_point(products))
    for tile_rows, rows, tall in _runs_of_tiles(height, tile):
        for tile_columns, columns, wide in _runs_of_tiles(width, tile):
            part = products[:, tile_rows, tile_columns]
            tiled = dst[:, rows, columns].reshape((images, part.shape[1], tall, part.shape[2], wide, outputs))
            plan.launch(winograd_output, part, bias, tiled, **stage)


def _by_point(scratch: dsl.View) -> dsl.View:
    tiles = scratch.reshape((math.prod(scratch.shape[:3]), *scratch.shape[3:]))
    assert tiles, "scratch is dense"
    return tiles.transpose((1, 0, 2))


def _runs_of_tiles(extent: int, tile: int) -> Iterator[tuple[slice, slice, int]]:
    """Along one axis, the whole tiles and then a cut one: which they are, what they cover, and their side."""
    whole, rest = divmod(extent, tile)
    if whole:
        yield slice(whole), slice(whole * tile), tile
    if rest:
        yield slice(whole, None), slice(whole * tile, None), rest
