"""The kernels of the convolutions. Padding stands for real zero, and kernels are not flipped."""

from acl_gen import dsl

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
from .common.sliding import Pair, Rounding, Sliding, Triple


def _operands(src: str, weights: str, dst: str) -> dict[str, dsl.Input | dsl.Output]:
    return {"src": dsl.Input(src), "weights": declare_weights(weights), "bias": BIAS, "dst": dsl.Output(dst)}


def _sum_over_window(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    dst: dsl.Tensor,
    window: Sliding,
    src_channel: tuple[dsl.Value, ...],
    co: dsl.Value,
) -> dsl.Value:
    """The products for output channel `co`, summed over every other axis of the weights."""
    rank, summed = len(window.size), weights.axes[:-1]
    n, *outputs = dst.axes[: 1 + rank]
    x = centred(src.border("constant"), n, *window.positions(outputs, summed[:rank]), *src_channel)
    return weighted_sum(x, weight_at(weights, *summed, co), summed, src, weights, co)


_DEPTHWISE = _operands("n h w c", "kh kw co", "n oh ow co")


@dsl.kernel(operands=_DEPTHWISE, dtypes=PRODUCT_TYPES, static=["multiplier"])
def depthwise_conv2d(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: Pair = (1, 1),
    padding: tuple[Pair, Pair] = ((0, 0), (0, 0)),
    dilation: Pair = (1, 1),
    rounding: Rounding = "floor",
    multiplier: int = 1,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """Output channel co is a convolution of input channel co // multiplier."""
    window = Sliding(weights.shape[:2], stride, padding, dilation)
    window.fit(src, dst, rounding)
    dsl.require(weights.shape[2] == src.shape[3] * multiplier, "weights need c * multiplier channels")
    n, oh, ow, co = dst.axes
    total = _sum_over_window(src, weights, dst, window, (co // multiplier,), co)
    dst[n, oh, ow, co] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


# With its window fixed, neighbouring outputs share their loads.
fixed_depthwise = dsl.kernel(
    operands=_DEPTHWISE,
    dtypes=PRODUCT_TYPES,
    static=["kh", "kw", "stride", "dilation", "multiplier"],
    name="depthwise",
)(depthwise_conv2d.body)


@dsl.kernel(operands=_operands("n h w ci", "kh kw ci co", "n oh ow co"), dtypes=PRODUCT_TYPES)
def conv2d(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: Pair = (1, 1),
    padding: tuple[Pair, Pair] = ((0, 0), (0, 0)),
    dilation: Pair = (1, 1),
    rounding: Rounding = "floor",
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """A convolution over height and width."""
    window = Sliding(weights.shape[:2], stride, padding, dilation)
    window.fit(src, dst, rounding)
    n, oh, ow, co = dst.axes
    total = _sum_over_window(src, weights, dst, window, (weights.axes[2],), co)
    dst[n, oh, ow, co] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


@dsl.kernel(operands=_operands("n h w g ci", "kh kw ci co", "n oh ow g o"), dtypes=PRODUCT_TYPES)
def grouped_conv2d(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: Pair = (1, 1),
    padding: tuple[Pair, Pair] = ((0, 0), (0, 0)),
    dilation: Pair = (1, 1),
    rounding: Rounding = "floor",
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """A convolution for each group. The channels of src and dst are split in two axes, the group first."""
    window = Sliding(weights.shape[:2], stride, padding, dilation)
    window.fit(src, dst, rounding)
    groups, channels = src.shape[3], weights.shape[3]
    dst.resize(o=channels // groups)
    dsl.require(groups * dst.shape[4] == channels, "the groups must share the output channels equally")
    n, oh, ow, g, o = dst.axes
    co = g * dst.shape[4] + o
    total = _sum_over_window(src, weights, dst, window, (g, weights.axes[2]), co)
    dst[n, oh, ow, g, o] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


@dsl.kernel(operands=_operands("n h w ci", "kh kw ci co", "n oh ow co"), dtypes=PRODUCT_TYPES)
def transpose_conv2d(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: Pair = (1, 1),
    padding: tuple[Pair, Pair] = ((0, 0), (0, 0)),
    output_padding: Pair = (0, 0),
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """A transposed convolution. Each output gathers every stride-th tap, from where its phase says."""
    n, oh, ow, co = dst.axes
    axes = zip(src.shape[1:3], weights.shape[:2], stride, padding, output_padding, strict=True)
    rounds, inputs, taps = [], [], []
    for name, output, (extent, size, step, (before, after), extra) in zip("hw", (oh, ow), axes, strict=True):
        dsl.require(step >= 1, "a stride must be at least 1")
        dsl.require((extent >= 1) & (size >= 1), "src and weights need a height and a width")
        dst.resize(**{f"o{name}": (extent - 1) * step + size + extra - before - after})
        rounds.append(dsl.axis((size + step - 1) // step, f"j{name}"))
        inputs.append((output + before) // step - rounds[-1])
        taps.append((output + before) % step + rounds[-1] * step)
    ci = weights.axes[2]
    x = centred(src.border("constant"), n, *inputs, ci)
    total = weighted_sum(
        x, weight_at(weights.border("constant"), *taps, ci, co), (*rounds, ci), src, weights, co
    )
    dst[n, oh, ow, co] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


@dsl.kernel(operands=_operands("n d h w ci", "kd kh kw ci co", "n od oh ow co"), dtypes=PRODUCT_TYPES)
def conv3d(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: Triple = (1, 1, 1),
    padding: tuple[Pair, Pair, Pair] = ((0, 0), (0, 0), (0, 0)),
    dilation: Triple = (1, 1, 1),
    rounding: Rounding = "floor",
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """A convolution over depth, height and width."""
    window = Sliding(weights.shape[:3], stride, padding, dilation)
    window.fit(src, dst, rounding)
    n, od, oh, ow, co = dst.axes
    total = _sum_over_window(src, weights, dst, window, (weights.axes[3],), co)
    dst[n, od, oh, ow, co] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


@dsl.kernel(
    operands=_operands("n d h w c", "kd kh kw co", "n od oh ow co"),
    dtypes=PRODUCT_TYPES,
    static=["multiplier"],
)
def depthwise_conv3d(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: Triple = (1, 1, 1),
    padding: tuple[Pair, Pair, Pair] = ((0, 0), (0, 0), (0, 0)),
    dilation: Triple = (1, 1, 1),
    rounding: Rounding = "floor",
    multiplier: int = 1,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """As depthwise_conv2d, over depth, height and width."""
    window = Sliding(weights.shape[:3], stride, padding, dilation)
    window.fit(src, dst, rounding)
    dsl.require(weights.shape[3] == src.shape[4] * multiplier, "weights need c * multiplier channels")
    n, od, oh, ow, co = dst.axes
    total = _sum_over_window(src, weights, dst, window, (co // multiplier,), co)
    dst[n, od, oh, ow, co] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


@dsl.kernel(operands=_operands("n d h w g ci", "kd kh kw ci co", "n od oh ow g o"), dtypes=PRODUCT_TYPES)
def grouped_conv3d(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: Triple = (1, 1, 1),
    padding: tuple[Pair, Pair, Pair] = ((0, 0), (0, 0), (0, 0)),
    dilation: Triple = (1, 1, 1),
    rounding: Rounding = "floor",
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """As grouped_conv2d, over depth, height and width."""
    window = Sliding(weights.shape[:3], stride, padding, dilation)
    window.fit(src, dst, rounding)
    groups, channels = src.shape[4], weights.shape[4]
    dst.resize(o=channels // groups)
    dsl.require(groups * dst.shape[5] == channels, "the groups must share the output channels equally")
    n, od, oh, ow, g, o = dst.axes
    co = g * dst.shape[5] + o
    total = _sum_over_window(src, weights, dst, window, (g, weights.axes[3]), co)
    dst[n, od, oh, ow, g, o] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )
