"""Transposed convolution, as one plain convolution for each phase of the stride."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import NonNegativeInt, PositiveInt

from acl_gen import dsl
from acl_gen.dsl.sizes import is_variable

from . import convolution_kernels as kernels
from .common.activation import ActivationLike
from .common.products import stage_arguments
from .common.sliding import Pair
from .convolution import UNPADDED, check_grouped, launch_conv2d
from .matmul import fully_connected_kernel
from .transposed_convolution_loop import SpatialAxis, launch_as_loop

# A launch for each phase is the faster way, but each takes time to generate, and each new shape takes code.
_MAX_PHASES = 16
_MAX_PHASE_SHAPES = 4
_MAX_EXTENT = 1 << 26  # the loop keeps a table of 4 bytes for each output along an axis


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32, {"one_launch": True, "bias": True}),
        dsl.Form(dsl.qasymm8_signed, {"one_launch": True, "per_channel": True}),
    ],
    acl="NEDeconvolutionLayer",
)
def transpose_conv2d(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None = None,
    *,
    stride: tuple[PositiveInt, PositiveInt] = (1, 1),
    padding: tuple[Pair, Pair] = UNPADDED,
    dilation: tuple[PositiveInt, PositiveInt] = (1, 1),
    output_padding: tuple[NonNegativeInt, NonNegativeInt] = (0, 0),
    groups: PositiveInt = 1,
    activation: ActivationLike = None,
    fast_math: bool = False,
    one_launch: bool = False,
) -> None:
    """src (n, h, w, ci) with weights (kh, kw, ci / groups, co): input i adds to output i * stride + tap.

    `padding` is cut from each side of the full result, or added where negative, and `output_padding` is
    added at its end. Each phase of the stride is one convolution over the taps that reach it, so nothing is
    multiplied by an inserted zero. Where the phases are many, one launch loops over them into scratch memory
    and a second puts the results in place. `one_launch` takes a single kernel instead, which is the one to
    call from C; it shares fewer loads, and has no groups or dilation.
    """
    check_grouped(src, weights, bias, groups)
    axes = _axes(src, weights, stride, padding, dilation, output_padding)
    dst = plan.output((src.shape[0], *(axis.outputs for axis in axes), weights.shape[3]), src.dtype)
    stage = stage_arguments(src.dtype, activation, fast_math)
    if one_launch:
        if (groups, dilation) != (1, (1, 1)):
            raise dsl.ArgumentError("one_launch has no groups or dilation; leave it out")
        sides = {"padding": padding, "output_padding": output_padding}
        plan.launch(kernels.transpose_conv2d, src, weights, bias, dst, stride=stride, **sides, **stage)
        return
    if not _has_few_phases(axes):
        launch_as_loop(plan, src, weights, bias, dst, groups, axes, stage)
        return
    rows, columns = (list(_phases(axis)) for axis in axes)
    for row, column in itertools.product(rows, columns):
        part = dst[:, row.outputs, column.outputs]
        if row.taps is None or column.taps is None:  # a sum of no products leaves the bias
            nothing = src[:, :1, :1, :0].broadcast_to((*part.shape[:3], 0))
            plan.launch(fully_connected_kernel, nothing, weights[0, 0, :0], bias, part, **stage)
            continue
        geometry = {
            "stride": (1, 1),
            "padding": (row.padding, column.padding),
            "dilation": (row.dilation, column.dilation),
        }
        read, taps = src[:, row.inputs, column.inputs], weights[row.taps, column.taps]
        launch_conv2d(plan, read, taps, bias, part, groups, geometry, stage)


@dsl.operator()
def transpose_conv3d(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None = None,
    *,
    stride: tuple[PositiveInt, PositiveInt, PositiveInt],
    padding: tuple[Pair, Pair, Pair],
    dilation: tuple[PositiveInt, PositiveInt, PositiveInt],
    groups: PositiveInt,
) -> None:
    """As transpose_conv2d, over depth, height and width. It serves models, and is not in the catalogue."""
    check_grouped(src, weights, bias, groups, "n, d, h, w, ci", "kd, kh, kw, ci / groups, co")
    axes = _axes(src, weights, stride, padding, dilation, (0, 0, 0))
    dst = plan.output((src.shape[0], *(axis.outputs for axis in axes), weights.shape[4]), src.dtype)
    launch_as_loop(plan, src, weights, bias, dst, groups, axes, {})


def _axes(
    src: dsl.View,
    weights: dsl.View,
    stride: Sequence[int],
    padding: Sequence[Pair],
    dilation: Sequence[int],
    output_padding: Sequence[int],
) -> list[SpatialAxis]:
    axes = []
    for at, (extent, size) in enumerate(zip(src.shape[1:-1], weights.shape[:-2], strict=True)):
        full = (extent - 1) * stride[at] + (size - 1) * dilation[at] + 1
        outputs = full + output_padding[at] - sum(padding[at])
        if min(extent, size, outputs) < 1:
            raise dsl.ArgumentError(
                f"src {src.shape} and weights {weights.shape} leave no output "
                f"after cutting the padding {padding}"
            )
        if max(outputs, stride[at]) > _MAX_EXTENT:
            raise dsl.ArgumentError(f"a stride, and an axis of the output, may be at most {_MAX_EXTENT}")
        axes.append(SpatialAxis(extent, size, stride[at], padding[at], dilation[at], outputs))
    return axes


class _Phase(NamedTuple):
    """Along one axis, what gives every stride-th output; with no taps if none reaches them."""

    outputs: slice
    taps: slice | None = None
    inputs: slice | None = None
    padding: Pair = (0, 0)
    dilation: int = 1


def _has_few_phases(axes: Sequence[SpatialAxis]) -> bool:
    if is_variable([axis.outputs for axis in axes]):
        return False
    if math.prod(min(axis.stride, axis.outputs) for axis in axes) > _MAX_PHASES:
        return False
    shapes_by_axis = [{_shape_of(phase, axis) for phase in _phases(axis)} for axis in axes]
    return math.prod(map(len, shapes_by_axis)) <= _MAX_PHASE_SHAPES


def _shape_of(phase: _Phase, axis: SpatialAxis) -> tuple[int, int, Pair]:
    """Phases that agree in this share their code."""
    tap_count = len(range(axis.size)[phase.taps]) if phase.taps else 0
    return len(range(axis.outputs)[phase.outputs]), tap_count, phase.padding


def _phases(axis: SpatialAxis) -> Iterator[_Phase]:
    extent, size, stride, padding, dilation, outputs = axis
    common = math.gcd(stride, dilation)
    for phase in range(min(stride, outputs)):
        written = slice(phase, None, stride)
        # Output y of the phase takes input y + offsets[tap].
        offsets = {
            tap: (phase + padding[0] - tap * dilation) // stride
            for tap in range(size)
            if (phase + padding[0] - tap * dilation) % stride == 0
        }
        start = min(offsets.values(), default=0)
        end = max(offsets.values(), default=0) + len(range(outputs)[written])
        if not offsets or start >= extent or end <= 0:
            yield _Phase(written)
            continue
        taps = slice(max(offsets), None, -(stride // common))
        sides = (max(-start, 0), max(end - extent, 0))
        yield _Phase(written, taps, slice(max(start, 0), end), sides, dilation // common)
