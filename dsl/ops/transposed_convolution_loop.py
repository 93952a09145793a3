"""Transposed convolution in two launches, whatever the stride.

Along an axis, the taps that reach one output lie a fixed number apart, so the taps fall into sets. The first
launch loops over the sets, with a plain convolution for each. The second puts its results in their places.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from acl_gen import dsl

from ..dtypes import Array
from ..info import dense_strides
from .common.fused import Clip, Coefficients, Curve, Fused
from .common.products import (
    BIAS,
    PRODUCT_TYPES,
    Scaling,
    centred,
    declare_weights,
    finish,
    weight_at,
    weighted_sum,
)
from .common.sliding import Pair, Triple
from .convolution import by_group


class SpatialAxis(NamedTuple):
    """One spatial axis of a transposed convolution."""

    extent: int  # of src
    size: int  # of the weights
    stride: int
    padding: Pair
    dilation: int
    outputs: int


_UNIT_AXIS = SpatialAxis(extent=1, size=1, stride=1, padding=(0, 0), dilation=1, outputs=1)


class _TapSets(NamedTuple):
    """Along one axis, sum q of set t takes the taps t + j * tap_step and the inputs q - j * input_step."""

    number: int
    tap_step: int
    input_step: int
    sums: range  # those that some output needs
    sum_of_output: Array  # counted from the first of those
    set_of_output: Array


def _tap_sets(axis: SpatialAxis) -> _TapSets:
    common = math.gcd(axis.stride, axis.dilation)
    tap_step, input_step = axis.stride // common, axis.dilation // common
    last_sum = axis.extent - 1 + (axis.size - 1) // tap_step * input_step
    # Sum q of set t is the element q * stride + t * dilation of the full result.
    places = np.arange(axis.outputs) + axis.padding[0]
    sets = places // common % tap_step * pow(input_step, -1, tap_step) % tap_step
    sums = (places - sets * axis.dilation) // axis.stride
    reached = (places % common == 0) & (sets < axis.size) & (sums >= 0) & (sums <= last_sum)
    # Sum -1 lies before the first input, so it holds the bias alone.
    sums, sets = np.where(reached, sums, -1), np.where(reached, sets, 0)
    needed = range(int(sums.min()), int(sums.max()) + 1)
    return _TapSets(int(sets.max()) + 1, tap_step, input_step, needed, sums - needed.start, sets)


@dsl.kernel(
    operands={
        "src": dsl.Input("n d h w c"),
        "weights": declare_weights("kd kh kw ci co"),
        "bias": BIAS,
        "dst": dsl.Output("plane g part qh qw o"),
    },
    dtypes=PRODUCT_TYPES,
    static=["kd", "kh", "kw", "co", "groups", "multiplier", "sets", "tap_step", "input_step"],
    name="transpose_conv_sums",
)
def _sums(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    groups: int,
    multiplier: int,
    sets: Triple,
    tap_step: Triple,
    input_step: Triple,
    first_sum: Triple,
    sum_count: Triple,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """A plane is a batch entry and a sum along the depth, and a part is a set of taps along each axis.

    A `multiplier` makes it depthwise, with all channels in one group.
    """
    channels, depth = weights.shape[4] // groups, sum_count[0]
    dsl.require(depth >= 1, "it needs a sum along the depth")
    dst.resize(plane=src.shape[0] * depth, g=groups, part=math.prod(sets), o=channels)
    dst.resize(qh=sum_count[1], qw=sum_count[2])
    plane, g, part, qh, qw, o = dst.axes
    n, qd = plane // depth, plane % depth
    earlier_sets: Any = 0  # the digits of `part` that come before this axis's
    rounds, inputs, taps = [], [], []
    for at, q in enumerate((qd, qh, qw)):
        j = dsl.axis((weights.shape[at] + tap_step[at] - 1) // tap_step[at], f"j{'dhw'[at]}")
        rounds.append(j)
        inputs.append(first_sum[at] + q - j * input_step[at])
        number = part // math.prod(sets[at + 1 :])
        taps.append(number - earlier_sets * sets[at] + j * tap_step[at])
        earlier_sets = number
    ci, co = weights.axes[3], g * channels + o
    channel = co // multiplier if multiplier else g * weights.shape[3] + ci
    x = centred(src.border("constant"), n, *inputs, channel)
    for at, tap in enumerate(taps):
        # Some sets are a tap short, and an infinite input times the zero in its place would be NaN.
        if src.dtype.is_float and weights.shape[at] % tap_step[at]:
            x = dsl.where(tap < weights.shape[at], x, 0)
    total = weighted_sum(
        x, weight_at(weights.border("constant"), *taps, ci, co), (*rounds, ci), src, weights, co
    )
    dst[plane, g, part, qh, qw, o] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


@dsl.kernel(
    operands={
        "sums": dsl.Input("n entry o"),
        "planes": dsl.Input("od", dsl.s32),
        "rows": dsl.Input("oh", dsl.s32),
        "columns": dsl.Input("ow", dsl.s32),
        "dst": dsl.Output("n od oh ow g o"),
    },
    dtypes=PRODUCT_TYPES,
    name="transpose_conv_places",
)
def _places(
    sums: dsl.Tensor,
    planes: dsl.Tensor,
    rows: dsl.Tensor,
    columns: dsl.Tensor,
    dst: dsl.Tensor,
    groups: int,
    group_stride: int,
) -> None:
    """Each output is a copy of one sum. The tables give each axis's share of its entry."""
    dst.resize(g=groups)
    n, od, oh, ow, g, o = dst.axes
    dst[n, od, oh, ow, g, o] = sums.border("edge")[
        n, planes[od] + rows[oh] + columns[ow] + g * group_stride, o
    ]


def launch_as_loop(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None,
    dst: dsl.View,
    groups: int,
    axes: Sequence[SpatialAxis],
    stage: dict[str, Any],
) -> None:
    """Over two or three spatial axes."""
    if not dst.info.size:
        return
    if len(axes) == 2:
        src, weights, dst, axes = src[:, None], weights[None], dst[:, None], [_UNIT_AXIS, *axes]
    along = [_tap_sets(axis) for axis in axes]
    sets, sum_count = [each.number for each in along], [len(each.sums) for each in along]
    multiplier = 0
    if groups > 1 and weights.shape[3] == 1:  # depthwise, so that vectors run across the groups
        groups, multiplier = 1, weights.shape[4] // groups
    batch, channels = src.shape[0], dst.shape[4] // groups
    shape = (batch * sum_count[0], groups, math.prod(sets), *sum_count[1:], channels)
    sums = plan.temporary(shape, dst.dtype, dst.quantization)
    geometry = {
        "sets": sets,
        "tap_step": [each.tap_step for each in along],
        "input_step": [each.input_step for each in along],
        "first_sum": [each.sums.start for each in along],
        "sum_count": sum_count,
    }
    plan.launch(_sums, src, weights, bias, sums, groups=groups, multiplier=multiplier, **geometry, **stage)

    grid = (sum_count[0], groups, *sets, *sum_count[1:])
    plane_stride, group_stride, *set_strides, row_stride, column_stride = dense_strides(grid)
    sum_strides = (plane_stride, row_stride, column_stride)
    tables = [
        plan.constant((each.set_of_output * set_stride + each.sum_of_output * sum_stride).astype(np.int32))
        for each, set_stride, sum_stride in zip(along, set_strides, sum_strides, strict=True)
    ]
    by_entry = sums.reshape((batch, math.prod(grid), channels))
    plan.launch(_places, by_entry, *tables, by_group(dst, groups), groups=groups, group_stride=group_stride)
