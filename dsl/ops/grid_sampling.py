"""Values of an image at positions that come with the call."""

import functools
import itertools
import math
from typing import Literal

from acl_gen import dsl

from .common.types import FLOATS

Mode = Literal["linear", "nearest", "cubic"]
Outside = Literal["zeros", "border", "reflection"]
_CUBIC_SLOPE = -0.75
_FAR = 2.0**30  # positions beyond this lie outside any image, and still fit in s32


def _reflected(x: dsl.Value, low: float, high: dsl.Value) -> dsl.Value:
    period = dsl.maximum(2 * (high - low), 1)
    phase = abs(x - low)
    phase -= dsl.floor(phase / period) * period
    return low + dsl.minimum(phase, period - phase)


def _cubic_weight(distance: dsl.Value, is_near: bool) -> dsl.Value:
    if is_near:
        return ((_CUBIC_SLOPE + 2) * distance - (_CUBIC_SLOPE + 3)) * distance * distance + 1
    return (((distance - 5) * distance + 8) * distance - 4) * _CUBIC_SLOPE


def _taps(
    position: dsl.Value, extent: dsl.Value, mode: Mode, outside: Outside, align_corners: bool
) -> list[tuple[dsl.Value, dsl.Value | int]]:
    """Along one axis: the indices to read, each with its weight."""
    size = extent.astype(dsl.f32)
    x = (position + 1) / 2 * (size - 1) if align_corners else ((position + 1) * size - 1) / 2

    def index(at: dsl.Value) -> dsl.Value:
        if outside == "reflection":
            at = _reflected(at, 0, size - 1) if align_corners else _reflected(at, -0.5, size - 0.5)
        return dsl.clip(at, -_FAR, _FAR).astype(dsl.s32)

    if mode == "nearest":
        return [(index(dsl.rint(x)), 1)]
    first = dsl.floor(x)
    fraction = x - first
    if mode == "linear":
        return [(index(first), 1 - fraction), (index(first + 1), fraction)]
    return [(index(first + at), _cubic_weight(abs(fraction - at), at in (0, 1))) for at in range(-1, 3)]


@functools.cache
def _kernel(rank: int) -> dsl.Kernel:
    inputs, outputs = (" ".join(names[-rank:]) for names in (("d", "h", "w"), ("od", "oh", "ow")))
    operands: dict[str, dsl.Input | dsl.Output] = {
        "src": dsl.Input(f"n {inputs} c"),
        "grid": dsl.Input(f"n {outputs} {rank}"),
        "dst": dsl.Output(f"n {outputs} c"),
    }

    @dsl.kernel(operands=operands, dtypes=FLOATS, name=f"sample_{rank}d")
    def sample(
        src: dsl.Tensor,
        grid: dsl.Tensor,
        dst: dsl.Tensor,
        mode: Mode = "linear",
        outside: Outside = "zeros",
        aligned: bool = False,
    ) -> None:
        n, *point, c = dst.axes
        image = src.border("constant" if outside == "zeros" else "edge")
        by_axis = [
            _taps(grid[n, *point, rank - 1 - axis].astype(dsl.f32), extent, mode, outside, aligned)
            for axis, extent in enumerate(src.shape[1:-1])
        ]
        first, *others = (
            image[n, *(index for index, _ in corner), c].astype(dsl.f32)
            * math.prod(weight for _, weight in corner)
            for corner in itertools.product(*by_axis)
        )
        dst[...] = sum(others, first).astype(dst.dtype)

    return sample


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.f16, {"mode": "nearest", "outside": "border", "align_corners": True}),
    ]
)
def grid_sample(
    plan: dsl.Plan,
    src: dsl.View,
    grid: dsl.View,
    *,
    mode: Mode = "linear",
    outside: Outside = "zeros",
    align_corners: bool = False,
) -> None:
    """src (n, h, w, c) at the points of grid (n, oh, ow, 2), which are (x, y) from -1 to 1.

    Both may have one spatial axis more or less. -1 and 1 are the outer edges of the corner pixels, or with
    `align_corners`, their centres.
    """
    rank = src.rank - 2
    if not 1 <= rank <= 3 or grid.rank != src.rank or (grid.shape[0], grid.shape[-1]) != (src.shape[0], rank):
        raise dsl.ArgumentError(f"src {src.shape} must be (n, h, w, c), and grid {grid.shape} (n, oh, ow, 2)")
    dst = plan.output((*grid.shape[:-1], src.shape[-1]), src.dtype)
    plan.launch(_kernel(rank), src, grid, dst, mode=mode, outside=outside, aligned=align_corners)
