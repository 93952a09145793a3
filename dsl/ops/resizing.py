"""Nearest and bilinear resizing of images."""

import math
from typing import Any, Literal, NamedTuple

from pydantic import PositiveFloat

from acl_gen import dsl

from .common.elements import require_same_quantization
from .common.sliding import Pair
from .common.types import LAYER_TYPES

Coordinates = Literal[
    "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric", "centres"
]
Nearest = Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]

_OPERANDS = {"src": dsl.Input("n h w c"), "dst": dsl.Output("n oh ow c")}
_FRACTION = 10  # the bits below the point in a position between signed bytes
_FIXED_POINT_COORDINATES = ("half_pixel", "asymmetric", "align_corners")
_MAX_EXTENT = 1 << 20
TIE_TOLERANCE = 1e-6  # ONNX Runtime takes a position this near to a half as a tie, since a scale is rounded


class _ImageAxis(NamedTuple):
    """The height or the width."""

    output: dsl.Value
    old: dsl.Value  # the extent of src
    new: Any  # the extent of dst
    scale: float | None


def _axes(
    src: dsl.Tensor, dst: dsl.Tensor, size: Pair, scales: tuple[float, float] | None
) -> list[_ImageAxis]:
    dst.resize(oh=size[0], ow=size[1])
    for extent in src.shape[1:3] + dst.shape[1:3]:
        dsl.require(
            (extent >= 1) & (extent <= _MAX_EXTENT), f"heights and widths run from 1 to {_MAX_EXTENT}"
        )
    for scale in scales or ():
        dsl.require((scale > 0) & (scale < math.inf), "scales must be finite and above 0")
    return list(map(_ImageAxis, dst.axes[1:3], src.shape[1:3], size, scales or (None, None)))


def _position(coordinates: Coordinates, axis: _ImageAxis) -> dsl.Value:
    """Where an output lies in the input. Ties depend on the order of these f32 operations, which is
    LiteRT's without a scale, and ONNX Runtime's with one."""
    output, old, new, scale = axis
    at = output.astype(dsl.f32)
    if coordinates == "align_corners":
        gaps = dsl.maximum(new - 1, 1)
        return dsl.rounded(at * ((old - 1) / gaps)) if scale is None else at * (old - 1) / gaps
    if coordinates != "asymmetric":
        at = at + 0.5
    position = dsl.rounded(at * (old / new)) if scale is None else at / scale
    if coordinates in ("asymmetric", "centres"):
        return position
    if coordinates == "half_pixel_symmetric" and scale is not None:
        position = position + dsl.rounded(0.5 * old * (1 - new / (scale * old)))
    return dsl.where(new > 1, position - 0.5, 0) if coordinates == "pytorch_half_pixel" else position - 0.5


def _exact_position(coordinates: Coordinates, axis: _ImageAxis) -> tuple[dsl.Value, dsl.Value]:
    """The same by the ratio of the extents, as a numerator that is not negative and a denominator."""
    at, old, new, _ = axis
    match coordinates:
        case "asymmetric":
            return at * old, new
        case "align_corners":
            return at * (old - 1), dsl.maximum(new - 1, 1)
        case "centres":
            return (2 * at + 1) * old, 2 * new
    numerator = dsl.maximum((2 * at + 1) * old - new, 0)
    if coordinates == "pytorch_half_pixel":  # a single output lies at 0
        numerator = numerator * dsl.minimum(new - 1, 1)
    return numerator, 2 * new


@dsl.kernel(
    operands=_OPERANDS, dtypes=(*LAYER_TYPES, dsl.u8, dsl.s8, dsl.s16, dsl.s32), name="resize_nearest"
)
def _nearest(
    src: dsl.Tensor,
    dst: dsl.Tensor,
    size: Pair,
    scales: tuple[float, float] | None = None,
    coordinates: Coordinates = "half_pixel",
    rounding: Nearest = "round_prefer_ceil",
    exact: bool = False,
) -> None:
    """Each output is a copy of one input pixel."""
    require_same_quantization(dst, src)
    choose = _exactly_nearest if exact else _nearest_in_f32
    h, w = (choose(coordinates, axis, rounding) for axis in _axes(src, dst, size, scales))
    n, oh, ow, c = dst.axes
    dst[n, oh, ow, c] = src.border("edge")[n, h, w, c]


def _exactly_nearest(coordinates: Coordinates, axis: _ImageAxis, rounding: Nearest) -> dsl.Value:
    numerator, denominator = _exact_position(coordinates, axis)
    match rounding:
        case "floor":
            return numerator // denominator
        case "ceil":
            return (numerator + denominator - 1) // denominator
        case "round_prefer_floor":
            return (numerator + (denominator - 1) // 2) // denominator
        case "round_prefer_ceil":
            return (numerator + denominator // 2) // denominator


def _nearest_in_f32(coordinates: Coordinates, axis: _ImageAxis, rounding: Nearest) -> dsl.Value:
    position = _position(coordinates, axis)
    if axis.scale is not None and rounding.startswith("round"):
        half = dsl.floor(position) + 0.5
        position = dsl.where(abs(position - half) <= TIE_TOLERANCE, half, position)
    match rounding:
        case "floor":
            return dsl.floor(position).astype(dsl.s32)
        case "ceil":
            return dsl.ceil(position).astype(dsl.s32)
        case "round_prefer_floor":
            return dsl.ceil(position - 0.5).astype(dsl.s32)
        case "round_prefer_ceil":  # below zero it is the other way round, but all of that is the edge
            return dsl.round_away(position).astype(dsl.s32)


@dsl.kernel(operands=_OPERANDS, dtypes=(*LAYER_TYPES, dsl.u8), name="resize_bilinear")
def _bilinear(
    src: dsl.Tensor,
    dst: dsl.Tensor,
    size: Pair,
    scales: tuple[float, float] | None = None,
    coordinates: Coordinates = "half_pixel",
    exact: bool = False,
) -> None:
    """Each output is a blend of the four input pixels around it."""
    require_same_quantization(dst, src)
    as_litert = scales is None and not exact
    in_integers = src.dtype.kind == "int" and as_litert and coordinates in _FIXED_POINT_COORDINATES
    neighbours = _exact_neighbours if exact else _fixed_neighbours if in_integers else _neighbours
    rows, columns = (neighbours(coordinates, axis) for axis in _axes(src, dst, size, scales))
    n, oh, ow, c = dst.axes
    corners = [
        (src.border("edge")[n, h, w, c], row_weight, column_weight)
        for w, column_weight in columns
        for h, row_weight in rows
    ]
    if in_integers:
        total = _added([x.astype(dsl.s32) * (down * across) for x, down, across in corners])
        dst[n, oh, ow, c] = dsl.rounding_shift(total + (total >> 31), 2 * _FRACTION).astype(dst.dtype)
    elif src.dtype.is_float:
        total = _added([x.astype(dsl.f32) * (down * across) for x, down, across in corners])
        dst[n, oh, ow, c] = total.astype(dst.dtype)
    else:
        total = _added([dsl.rounded(x.astype(dsl.f32) * down * across) for x, down, across in corners])
        dst[n, oh, ow, c] = dsl.floor(total + 0.5).astype(dst.dtype)


def _added(terms: list[dsl.Value]) -> dsl.Value:
    return sum(terms[1:], terms[0])


def _neighbours(coordinates: Coordinates, axis: _ImageAxis) -> list[tuple[dsl.Value, dsl.Value]]:
    """The index and the weight of the input on either side of an output."""
    position = _position(coordinates, axis)
    if axis.scale is not None:  # a scale can put it far outside, where the weights would grow and cancel
        position = dsl.maximum(position, 0)
    before = dsl.maximum(dsl.floor(position), 0)
    past = position - before
    return [(before.astype(dsl.s32), 1 - past), (dsl.ceil(position).astype(dsl.s32), past)]


def _exact_neighbours(coordinates: Coordinates, axis: _ImageAxis) -> list[tuple[dsl.Value, dsl.Value]]:
    """The same with exact indices. Only the weights are rounded."""
    numerator, denominator = _exact_position(coordinates, axis)
    past = (numerator % denominator).astype(dsl.f32) / denominator
    return [(numerator // denominator, 1 - past), ((numerator + denominator - 1) // denominator, past)]


def _fixed_neighbours(coordinates: Coordinates, axis: _ImageAxis) -> list[tuple[dsl.Value, dsl.Value]]:
    """The same in LiteRT's fixed point, whose rounded step drifts along a row."""
    at, old, new, _ = axis
    if coordinates == "align_corners":
        old, new = old - 1, dsl.maximum(new - 1, 1)
    one = 1 << _FRACTION
    step = (old * one + new // 2) // new
    start = step // 2 - one // 2 if coordinates == "half_pixel" else 0
    position = dsl.maximum((at * step + start).astype(dsl.s32), 0)
    before, past = position >> _FRACTION, position & (one - 1)
    return [(before, one - past), (before + 1, past)]


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32, {"mode": "bilinear"}),
        dsl.Form(dsl.f32, {"mode": "nearest", "coordinates": "asymmetric", "rounding": "floor"}),
        dsl.Form(dsl.qasymm8, {"mode": "bilinear", "coordinates": "align_corners"}),
        dsl.Form(dsl.qasymm8_signed, {"mode": "bilinear"}),
        dsl.Form(dsl.qasymm8_signed, {"mode": "nearest"}),
    ],
    acl="NEScale",
)
def resize(
    plan: dsl.Plan,
    src: dsl.View,
    *,
    size: Pair | None = None,
    scales: tuple[PositiveFloat, PositiveFloat] | None = None,
    mode: Literal["nearest", "bilinear"] = "bilinear",
    coordinates: Coordinates = "half_pixel",
    rounding: Nearest = "round_prefer_ceil",
    exact: bool = False,
) -> None:
    """src (n, h, w, c) at another height and width: `size`, or else the extents times `scales`, rounded down.

    `coordinates` and, for "nearest", `rounding` are ONNX's; "centres" is its tf_half_pixel_for_nn. TFLite's
    modes are "asymmetric", "align_corners" and "half_pixel", and its nearest rounds with "floor",
    "round_prefer_ceil" and "round_prefer_ceil" in that order. With `scales`, positions are divided by them as
    in ONNX; without, they are multiplied by the ratio of the extents as in TFLite. Both are done in f32,
    whose rounding can move a tie. With `exact`, positions follow from that ratio in integers, as ONNX defines
    them for its `sizes`. Edges repeat.
    """
    if src.rank != 4:
        raise dsl.ArgumentError(f"src must have the axes (n, h, w, c), but has shape {src.shape}")
    if exact and scales is not None:
        raise dsl.ArgumentError("exact positions follow from size=, so leave scales= out")
    if size is None:
        if scales is None:
            raise dsl.ArgumentError("give size=(height, width), or scales=")
        height, width = (
            int(min(n * scale, _MAX_EXTENT + 1)) for n, scale in zip(src.shape[1:3], scales, strict=True)
        )
        size = height, width
    kernel, options = (_nearest, {"rounding": rounding}) if mode == "nearest" else (_bilinear, {})
    arguments = {"size": size, "scales": scales, "coordinates": coordinates, "exact": exact, **options}
    dst = plan.output(plan.infer(kernel, src, **arguments), src.dtype, src.quantization)
    plan.launch(kernel, src, dst, **arguments)
