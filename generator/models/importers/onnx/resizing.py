"""ONNX's Resize and Upsample. The usual modes are the catalogue's; the rest resample one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.ops.resizing import TIE_TOLERANCE

from ... import kernels
from ...errors import MAX_FOLDED_BYTES, MAX_TENSOR_BYTES, need
from ...graph import Graph, GraphTensor, constant
from ..gathering import take
from ..movement import axis_of, cast, counted
from .layers import channels_first, channels_last
from .operation import Converter, Operation

_CROP = "tf_crop_and_resize"
# With the catalogue's name for each.
_COORDINATES = {
    "align_corners": "align_corners",
    "asymmetric": "asymmetric",
    "half_pixel": "half_pixel",
    "half_pixel_symmetric": "half_pixel_symmetric",
    "pytorch_half_pixel": "pytorch_half_pixel",
    "tf_half_pixel_for_nn": "centres",
    _CROP: None,
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}
_WHOLE = (Fraction(0), Fraction(1))  # as a crop
_POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}
_REACH = {"linear": 1, "cubic": 2}  # the inputs on each side of a position that are blended
# An f32 with more bits than this below the point is taken for the rounding of some other number, such as 0.6.
_MAX_EXACT_DENOMINATOR = 1 << 10
_CHANNELS_FIRST, _CHANNELS_LAST = (2, 3), (1, 2)  # the axes of the height and the width


class _ResizedAxis(NamedTuple):
    old: int
    new: int
    scale: Fraction
    crop: tuple[Fraction, Fraction] = _WHOLE
    is_exact: bool = True  # whether the scale and the crop are the very numbers that were meant


class _ResizeMethod(NamedTuple):
    mode: str
    coordinates: str
    rounding: str | None  # None is the rule before opset 11
    antialias: bool
    exclude_outside: bool
    cubic_coefficient: float
    extrapolation: float

    def rounding_of(self, axis: _ResizedAxis) -> str:
        return self.rounding or ("floor" if axis.scale >= 1 else "ceil")


def _method(op: Operation) -> _ResizeMethod:
    mode = op.choice("mode", ("nearest", "linear", "bilinear", "cubic"), "nearest").replace(
        "bilinear", "linear"
    )
    if op.opset < 11 or op.node.kind == "Upsample":
        return _ResizeMethod(mode, "asymmetric", None, False, False, -0.75, 0)
    return _ResizeMethod(
        mode,
        op.choice("coordinate_transformation_mode", _COORDINATES, "half_pixel"),
        op.choice("nearest_mode", _ROUNDINGS, "round_prefer_floor"),
        bool(op.attribute("antialias")) and mode != "nearest",
        bool(op.attribute("exclude_outside")),
        op.attribute("cubic_coeff_a", -0.75),
        op.attribute("extrapolation_value", 0),
    )


def _scales_and_sizes(op: Operation, method: _ResizeMethod) -> tuple[list[float], list[int]]:
    if op.opset < 7:
        return [1, 1, op.attribute("height_scale", 0), op.attribute("width_scale", 0)], []
    if method.rounding is None:
        return op.setting("scales", 1) or [], []
    op.optional(1)  # the region counts only for a crop
    scales, sizes = op.setting("scales", 2) or [], op.setting("sizes", 3) or []
    need(not (scales and sizes), "it has both scales and sizes; export the model with one of them")
    return scales, sizes


def _is_short(*numbers: Fraction) -> bool:
    return all(number.denominator <= _MAX_EXACT_DENOMINATOR for number in numbers)


def _scaled_extent(old: int, scale: float) -> int:
    """An axis that stays as it is may be a range."""
    return old if scale == 1 else int(np.float32(int(old)) * np.float32(scale))


def _ratio(new: int, old: int) -> Fraction:
    return Fraction(1) if new == old else Fraction(int(new), int(old))


def _axes(op: Operation, method: _ResizeMethod) -> dict[int, _ResizedAxis]:
    """Those that change."""
    shape, (given_scales, sizes) = op[0].shape, _scales_and_sizes(op, method)
    named = [axis_of(axis, len(shape)) for axis in op.attribute("axes", range(len(shape)))]
    need(len(set(named)) == len(named), "its axes name one twice")
    olds = [shape[axis] for axis in named]
    given = counted(sizes or given_scales, len(named), "sizes or scales")
    need(named and all(old > 0 for old in olds), "it needs an input that is not empty")
    need(all(0 < number <= MAX_TENSOR_BYTES for number in given), f"it cannot resize by {given}")
    common_scale = _POLICIES[op.choice("keep_aspect_ratio_policy", _POLICIES, "stretch")]
    if given_scales:
        scales = [Fraction(scale) for scale in given_scales]
        sizes = [*map(_scaled_extent, olds, given_scales)]
    else:
        scales = [*map(_ratio, sizes, olds)]
        if common_scale:
            scales = [common_scale(scales)] * len(scales)
            sizes = [math.floor(scales[0] * old + Fraction(1, 2)) for old in olds]
    need(all(size > 0 for size in sizes), "it needs an output that is not empty")
    region = [0] * len(named) + [1] * len(named)
    if method.coordinates == _CROP:
        region = op.setting("roi", 1, count=2 * len(named))
        need(all(abs(end) <= MAX_TENSOR_BYTES for end in region), f"its roi cannot be {region}")
    axes = {}
    for at, (axis, old, new, scale) in enumerate(zip(named, olds, sizes, scales, strict=True)):
        crop = Fraction(region[at]), Fraction(region[len(named) + at])
        if new != old or scale != 1 or crop != _WHOLE:
            axes[axis] = _ResizedAxis(
                old, new, scale, crop, _is_short(*crop) and (not given_scales or _is_short(scale))
            )
    return axes


def _resize(op: Operation) -> GraphTensor:
    graph, x, method = op.graph, op[0], _method(op)
    need(method.mode == "nearest" or not op.booleans[0], "booleans cannot be blended; cast them first")
    axes = _axes(op, method)
    if not axes:
        return x
    for spatial in (_CHANNELS_FIRST, _CHANNELS_LAST):
        if x.rank == 4 and axes.keys() <= set(spatial):
            image = [axes.get(at, _ResizedAxis(x.shape[at], x.shape[at], Fraction(1))) for at in spatial]
            if arguments := _catalogue_arguments(method, image, x.dtype):
                if spatial == _CHANNELS_LAST:
                    return graph.apply(ops.resize, x, **arguments)
                return channels_first(graph, graph.apply(ops.resize, channels_last(graph, x), **arguments))
    return _axis_by_axis(graph, x, method, axes)


def _catalogue_arguments(
    method: _ResizeMethod, image: list[_ResizedAxis], dtype: dsl.DType
) -> dict[str, Any] | None:
    """None if `ops.resize` cannot give this result."""
    coordinates, is_nearest = _COORDINATES[method.coordinates], method.mode == "nearest"
    changed = [axis for axis in image if axis.scale != 1]
    roundings = {method.rounding_of(axis) for axis in changed} if is_nearest else {"floor"}
    takes_type = dtype in (dsl.f32, dsl.f16, dsl.u8) or (is_nearest and dtype in (dsl.s8, dsl.s16, dsl.s32))
    if method.mode == "cubic" or method.antialias or not coordinates or len(roundings) != 1 or not takes_type:
        return None
    if coordinates == "centres" and len(changed) < len(image):  # it would move the axis that stays as it is
        return None
    arguments = {
        "size": [axis.new for axis in image],
        "mode": "nearest" if is_nearest else "bilinear",
        "coordinates": coordinates,
        "rounding": roundings.pop(),
    }
    if coordinates == "align_corners" or all(
        axis.is_exact and axis.scale * axis.old == axis.new for axis in image
    ):
        return arguments | {"exact": True}
    # From here on positions are in f32, which must not decide a tie that is exactly defined.
    loses_ties = any(axis.is_exact and not _is_f32(axis.scale) for axis in image)
    if is_nearest and (loses_ties or coordinates == "half_pixel_symmetric"):
        return None
    return arguments | {"scales": [float(axis.scale) for axis in image]}


def _is_f32(number: Fraction) -> bool:
    return float(np.float32(float(number))) == number


def _axis_by_axis(
    graph: Graph, x: GraphTensor, method: _ResizeMethod, axes: dict[int, _ResizedAxis]
) -> GraphTensor:
    dtype, outside = x.dtype, []
    blends_integers = method.mode != "nearest" and dtype.is_integer
    if blends_integers:
        x = cast(graph, x, dsl.f32)
    for at, axis in axes.items():
        need(axis.new * (4 + 4 / axis.scale) * 8 <= MAX_FOLDED_BYTES, f"an axis of {axis.new} is too long")
        positions = _positions(method.coordinates, axis)
        if method.mode == "nearest":
            x = take(graph, x, constant(_nearest(method, positions, axis), dsl.s32), at)
        else:
            indices, weights = _taps(method, positions, axis)
            rows = graph.reshape(x, (math.prod(x.shape[:at]), axis.old, math.prod(x.shape[at + 1 :])))
            blended = graph.apply(
                kernels.resample, rows, constant(indices, dsl.s32), constant(weights, dsl.f32)
            )
            x = graph.reshape(blended, (*x.shape[:at], axis.new, *x.shape[at + 1 :]))
        outside.append(((positions < 0) | (positions > axis.old - 1)).reshape(-1, *[1] * (x.rank - 1 - at)))
    if blends_integers:  # to the nearest, with ties up as in the catalogue; the cast saturates
        x = graph.apply(ops.floor, graph.apply(ops.add, x, constant(0.5, dsl.f32)))
        x = graph.apply(ops.cast, x, dtype=dtype)
    if method.coordinates == _CROP:
        for mask in outside:
            x = graph.apply(ops.select, constant(mask), constant(method.extrapolation, dtype), x)
    return x


def _position(coordinates: str, at: Any, old: int, new: int, scale: Any, start: Any, end: Any) -> Any:
    """Where an output lies in the input, in the arithmetic of the numbers that it is given."""
    half_pixel = (2 * at + 1) / scale / 2 - type(scale)(0.5)
    match coordinates:
        case "asymmetric":
            return at / scale
        case "tf_half_pixel_for_nn":
            return (2 * at + 1) / scale / 2
        case "pytorch_half_pixel" if new == 1:
            return at * 0
        case "half_pixel_symmetric":
            return old * (1 - new / (old * scale)) / 2 + half_pixel
        case "align_corners":
            return at * (old - 1) / max(new - 1, 1)
        case "tf_crop_and_resize" if new == 1:
            return at * 0 + (start + end) * (old - 1) / 2
        case "tf_crop_and_resize":
            return start * (old - 1) + at * (end - start) * (old - 1) / (new - 1)
    return half_pixel


def _positions(coordinates: str, axis: _ResizedAxis) -> Array:
    """Of every output, as f64. Where the file's numbers are already rounded, ties fall as in ONNX Runtime."""
    numbers = (axis.scale, *axis.crop)
    if not axis.is_exact:
        rounded = (np.float32(float(number)) for number in numbers)
        at = np.arange(axis.new, dtype=np.float32)
        return np.asarray(_position(coordinates, at, axis.old, axis.new, *rounded), np.float64)
    first, second = (_position(coordinates, Fraction(at), axis.old, axis.new, *numbers) for at in range(2))
    denominator = math.lcm(first.denominator, second.denominator)
    start, step = float(first * denominator), float((second - first) * denominator)
    # The numerators are whole, and one division keeps every whole number and every half.
    return np.asarray((start + np.arange(axis.new) * step) / denominator)


def _nearest(method: _ResizeMethod, positions: Array, axis: _ResizedAxis) -> Array:
    rounding = method.rounding_of(axis)
    if rounding.startswith("round") and not axis.is_exact:
        halves = np.floor(positions) + 0.5
        positions = np.where(np.abs(positions - halves) <= TIE_TOLERANCE, halves, positions)
    return _ROUNDINGS[rounding](positions).clip(0, axis.old - 1)


def _taps(method: _ResizeMethod, positions: Array, axis: _ResizedAxis) -> tuple[Array, Array]:
    """The inputs that each output blends, and their weights."""
    stretch = min(float(axis.scale), 1.0) if method.antialias else 1
    reach = math.ceil(_REACH[method.mode] / stretch)
    indices = np.floor(positions)[:, None] + np.arange(1 - reach, reach + 1)
    gap, a = np.abs(indices - positions[:, None]) * stretch, method.cubic_coefficient
    if method.mode == "linear":
        weights = np.maximum(1 - gap, 0)
    else:
        near, far = ((a + 2) * gap - (a + 3)) * gap**2 + 1, a * (gap - 1) * (gap - 2) ** 2
        weights = np.where(gap <= 1, near, np.where(gap < 2, far, 0))
    # Between two inputs, leaving out the one past the edge is the same as repeating the edge.
    if method.exclude_outside and reach > 1:
        weights *= (indices >= 0) & (indices < axis.old)
    totals = weights.sum(1, keepdims=True)
    return indices.clip(0, axis.old - 1), weights / np.where(totals, totals, 1)


CONVERTERS: dict[str, Converter] = {"Resize": _resize, "Upsample": _resize}
