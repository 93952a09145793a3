"""ONNX's Resize and Upsample. The usual modes are the catalogue's; the rest resample one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array

from ... import kernels
from ...errors import MAX_FOLDED_BYTES, MAX_TENSOR_BYTES, ModelError, need
from ...graph import Tensor, constant
from ..movement import axis_of, counted
from .layers import channels_first, channels_last
from .operation import Converter, Operation

_CROP = "tf_crop_and_resize"
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


class _ResizedAxis(NamedTuple):
    old: int
    new: int
    scale: float
    crop: tuple[float, float] = (0, 1)


def _axes(op: Operation, scales: list[float], sizes: list[int]) -> dict[int, _ResizedAxis]:
    """Those that change."""
    shape = op[0].shape
    named = [axis_of(axis, len(shape)) for axis in op.attribute("axes", range(len(shape)))]
    olds, crops = [shape[axis] for axis in named], [(0.0, 1.0)] * len(named)
    if op.attribute("coordinate_transformation_mode") == _CROP:
        region = op.setting("roi", 1, count=2 * len(named))
        crops = list(zip(region[: len(named)], region[len(named) :], strict=True))
    given = counted(sizes or scales or (), len(named), "sizes or scales")
    need(named and min(olds) > 0, "it needs an input that is not empty")
    need(all(0 < number <= MAX_TENSOR_BYTES for number in given), f"it cannot resize by {given}")
    if not sizes:
        sizes = [int(np.float32(old) * np.float32(scale)) for old, scale in zip(olds, scales, strict=True)]
    else:
        scales = [new / old for new, old in zip(sizes, olds, strict=True)]
        if choose := {"not_larger": min, "not_smaller": max}.get(op.attribute("keep_aspect_ratio_policy")):
            scales = [choose(scales)] * len(scales)
            sizes = [int(scales[0] * old + 0.5) for old in olds]
    need(min(sizes) > 0, "it needs an output that is not empty")
    axes = dict(zip(named, starmap(_ResizedAxis, zip(olds, sizes, scales, crops, strict=True)), strict=True))
    return {axis: entry for axis, entry in axes.items() if entry != _ResizedAxis(entry.old, entry.old, 1)}


def _resize(op: Operation) -> Tensor:
    graph, mode = op.graph, op.attribute("mode", "nearest").replace("bilinear", "linear")
    if op.opset < 11:
        axes, coordinates = _axes(op, op.setting("scales", 1), []), "asymmetric"
        rounding = "floor" if all(axis.scale >= 1 for axis in axes.values()) else "ceil"
    else:
        axes = _axes(op, op.setting("scales", 2), op.setting("sizes", 3))
        coordinates = op.attribute("coordinate_transformation_mode", "half_pixel")
        coordinates = coordinates.replace("tf_half_pixel_for_nn", "centres")
        rounding = op.attribute("nearest_mode", "round_prefer_floor")
    need(mode in ("nearest", "linear", "cubic"), f"the mode {mode!r:.40} is not supported")
    need(rounding in _ROUNDINGS, f"the nearest_mode {rounding!r:.40} is not supported")
    x = op[0]
    usual = mode != "cubic" and coordinates != _CROP and not op.attribute("antialias")
    if usual and x.rank == 4 and axes.keys() <= {2, 3}:
        image = [axes.get(axis, _ResizedAxis(x.shape[axis], x.shape[axis], 1)) for axis in (2, 3)]
        arguments = {"size": [axis.new for axis in image], "scales": [axis.scale for axis in image]}
        options = {
            "mode": mode.replace("linear", "bilinear"),
            "coordinates": coordinates,
            "rounding": rounding,
        }
        return channels_first(graph, graph.apply(ops.resize, channels_last(graph, x), **arguments, **options))
    outside = []
    for at, axis in axes.items():
        need(axis.new * (4 + 4 / axis.scale) * 8 <= MAX_FOLDED_BYTES, f"an axis of {axis.new} is too long")
        positions = _positions(coordinates, axis)
        indices, weights = _taps(op, mode, rounding, positions, axis)
        rows = graph.reshape(x, (math.prod(x.shape[:at]), axis.old, -1))
        blended = graph.apply(kernels.resample, rows, constant(indices, dsl.s32), constant(weights, dsl.f32))
        x = graph.reshape(blended, (*x.shape[:at], axis.new, *x.shape[at + 1 :]))
        outside.append(((positions < 0) | (positions > axis.old - 1)).reshape(-1, *[1] * (x.rank - 1 - at)))
    for mask in outside if coordinates == _CROP else ():
        x = graph.apply(
            ops.select, constant(mask), constant(op.attribute("extrapolation_value", 0), x.dtype), x
        )
    return x


def _positions(coordinates: str, axis: _ResizedAxis) -> Any:
    """Where each output lies in the input."""
    at, (old, new, scale, (start, end)) = np.arange(axis.new), axis
    centres, span = (at + 0.5) / scale, old * scale
    match coordinates:
        case "asymmetric":
            return at / scale
        case "centres":
            return centres
        case "half_pixel":
            return centres - 0.5
        case "pytorch_half_pixel":
            return centres - 0.5 if new > 1 else at * 0.0
        case "half_pixel_symmetric":
            return old / 2 * (1 - new / span) + centres - 0.5
        case "align_corners" | "tf_crop_and_resize":
            share = at / (new - 1) if new > 1 else at + 0.5 * (coordinates == _CROP)
            return (start + share * (end - start)) * (old - 1)
    raise ModelError(f"the coordinate transformation {coordinates} is not supported")


def _taps(
    op: Operation, mode: str, rounding: str, positions: Array, axis: _ResizedAxis
) -> tuple[Array, Array]:
    """The inputs that each output blends, and their weights."""
    if mode == "nearest":
        return _ROUNDINGS[rounding](positions)[:, None].clip(0, axis.old - 1), np.ones((axis.new, 1))
    stretch = min(axis.scale, 1) if op.attribute("antialias") else 1
    reach = math.ceil({"linear": 1, "cubic": 2}[mode] / stretch)
    indices = np.floor(positions)[:, None] + np.arange(1 - reach, reach + 1)
    gap, a = np.abs(indices - positions[:, None]) * stretch, op.attribute("cubic_coeff_a", -0.75)
    if mode == "linear":
        weights = np.maximum(1 - gap, 0)
    else:
        near, far = ((a + 2) * gap - (a + 3)) * gap**2 + 1, a * (gap - 1) * (gap - 2) ** 2
        weights = np.where(gap <= 1, near, np.where(gap < 2, far, 0))
    if op.attribute("exclude_outside"):
        weights *= (indices >= 0) & (indices < axis.old)
    totals = weights.sum(1, keepdims=True)
    return indices.clip(0, axis.old - 1), weights / np.where(totals, totals, 1)


CONVERTERS: dict[str, Converter] = {"Resize": _resize, "Upsample": _resize}
