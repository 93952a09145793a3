"""Pooling and resizing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from ...dtypes import Array
from ..common.activation import ActivationLike
from ..grid_sampling import grid_sample
from ..pooling import average_pool, max_pool
from ..resizing import resize
from . import exact, windows
from .reals import nearest


def _cells(
    x: Array,
    fills: tuple[float, float],
    *,
    size: Sequence[int],
    stride: Sequence[int] | None,
    padding: Any,
    rounding: str,
    dilation: Sequence[int] | None = None,
) -> Array:
    """The cells of every window, along a new first axis. `fills` are for the padding and for beyond it."""
    stride, dilation = stride or size, dilation or [1] * len(size)
    sides, outputs = windows.padding_pairs(padding, x.shape[1:-1], size, stride, dilation), []
    for n, k, s, d, (before, after) in zip(x.shape[1:-1], size, stride, dilation, sides, strict=True):
        steps = (before + n + after - (k - 1) * d - 1) / s
        if rounding == "floor":
            outputs.append(math.floor(steps) + 1)
        else:
            outputs.append(sum(at * s < before + n for at in range(math.ceil(steps) + 1)))
    padded = windows.covering(windows.pad(x, sides, fills[0]), size, stride, dilation, outputs, fills[1])
    return np.stack([seen for _, seen in windows.taps(padded, size, stride, dilation, outputs)])


def _finished(plan: dsl.Plan, values: Array, activation: ActivationLike) -> Array:
    return exact.activated(exact.quantized(values, plan.outputs[0]), plan, activation)


@max_pool.reference
def _max_pool(plan: dsl.Plan, src: Array, *, activation: ActivationLike, **window: Any) -> Array:
    info = plan.inputs[0]
    lowest = -np.inf if src.dtype.kind == "f" else float(exact.real(np.array(np.iinfo(src.dtype).min), info))
    return _finished(plan, _cells(exact.real(src, info), (lowest, lowest), **window).max(0), activation)


@average_pool.reference
def _average_pool(
    plan: dsl.Plan, src: Array, *, count_include_pad: bool, activation: ActivationLike, **window: Any
) -> Array:
    (info,), (out,) = plan.inputs, plan.outputs
    total = _cells(exact.centred(src, info), (0, 0), **window).sum(0)
    count = _cells(np.ones(src.shape, np.int64), (count_include_pad, 0), **window).sum(0)
    given = exact.quantization_of(info)
    if out.quantization == given:
        return exact.activated(exact.divide_away(total + given.zero_point * count, count), plan, activation)
    return _finished(plan, total * given.scale / count, activation)


def _positions(old: int, new: int, scale: float | None, coordinates: str) -> Array:
    """In f32, because that decides on which side of a tie a position falls."""
    at = np.arange(new, dtype=np.float32)
    if coordinates == "align_corners":
        return at * (old - 1) / max(new - 1, 1) if scale else at * (np.float32(old - 1) / max(new - 1, 1))
    at += 0.5 * (coordinates != "asymmetric")
    at = at / np.float32(scale) if scale else at * (np.float32(old) / new)
    if coordinates == "half_pixel_symmetric" and scale:
        at += old / 2 * (1 - new / (np.float32(scale) * old))
    if coordinates == "pytorch_half_pixel" and new == 1:
        return at * 0
    return at - 0.5 * ("half_pixel" in coordinates)


def _exact_positions(old: int, new: int, coordinates: str) -> Array:
    """One division in f64 keeps every tie."""
    at = np.arange(new)
    if coordinates == "align_corners":
        return at * (old - 1) / max(new - 1, 1)
    if coordinates == "pytorch_half_pixel" and new == 1:
        return at * 0.0
    return (at + 0.5 * (coordinates != "asymmetric")) * old / new - 0.5 * ("half_pixel" in coordinates)


def _fixed_positions(old: int, new: int, coordinates: str) -> Array:
    """In steps of 1/1024."""
    old, gaps = (old - 1, max(new - 1, 1)) if coordinates == "align_corners" else (old, new)
    step = exact.divide_away(old * 1024, gaps)
    return np.asarray((np.arange(new) * step + (step // 2 - 512) * (coordinates == "half_pixel")) / 1024)


_NEAREST: dict[str, Any] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
}


@resize.reference
def _resize(
    plan: dsl.Plan,
    src: Array,
    *,
    size: Any,
    scales: Any,
    mode: str,
    coordinates: str,
    rounding: str,
    exact: bool,
) -> Array:
    image = src
    for axis, scale in zip((1, 2), scales or (None, None), strict=True):
        old = src.shape[axis]
        new = size[axis - 1] if size else int(old * scale)
        at = _positions(old, new, scale, coordinates).astype(np.float64)
        if exact:
            at = _exact_positions(old, new, coordinates)
        if mode == "nearest":
            if scale and rounding.startswith("round"):
                at = np.where(abs(at % 1 - 0.5) <= 1e-6, np.floor(at) + 0.5, at)
            image = image.take(_NEAREST[rounding](at).astype(int), axis, mode="clip")
            continue
        if (
            src.dtype == np.int8
            and not (scale or exact)
            and coordinates in ("half_pixel", "asymmetric", "align_corners")
        ):
            at = _fixed_positions(old, new, coordinates)
        blend = np.maximum(1 - abs(np.clip(at, 0, old - 1)[:, None] - np.arange(old)), 0)
        image = np.moveaxis(np.tensordot(blend, image, (1, axis)), 0, axis)
    return image if src.dtype.kind == "f" else nearest(image).astype(src.dtype)


def _sampling_weights(x: Array, extent: int, mode: str, outside: str, align_corners: bool) -> Array:
    """For each position, the weight of every pixel along one axis."""
    half = np.float32(0.5)
    x = (x + 1) * half * (extent - 1) if align_corners else ((x + 1) * extent - 1) * half
    taps = np.floor(x)[..., None] + np.arange(-1, 3)
    far = abs(taps - x[..., None])
    weights = {
        "nearest": taps == np.rint(x)[..., None],
        "linear": np.maximum(1 - far, 0),
        "cubic": np.where(far <= 1, 1.25 * far**3 - 2.25 * far**2 + 1, -0.75 * (far - 1) * (far - 2) ** 2),
    }[mode]
    if outside == "reflection":
        there_and_back = np.pad(np.arange(extent), (0, extent), "reflect" if align_corners else "symmetric")
        taps = there_and_back[taps.astype(int) % max(2 * (extent - align_corners), 1)]
    pixels = taps if outside == "zeros" else np.clip(taps, 0, extent - 1)
    return np.asarray(((pixels[..., None] == np.arange(extent)) * weights[..., None]).sum(-2))


@grid_sample.reference
def _grid_sample(plan: dsl.Plan, src: Array, grid: Array, **options: Any) -> Array:
    points = grid.astype(np.float32).reshape(len(grid), math.prod(grid.shape[1:-1]), grid.shape[-1])
    found = src.astype(np.float64)[:, None]
    for axis, extent in enumerate(src.shape[1:-1]):
        weights = _sampling_weights(points[..., -1 - axis], extent, **options)
        found = np.einsum("npi,npi...->np...", weights, found)
    return found.reshape(plan.outputs[0].shape)
