"""Layer norm and RMS norm along the last axis, each with a residual in the same launch."""

from acl_gen import dsl

from .common.types import FLOATS

# A plain sum of values near 1000 drops the digits in which they differ, so their distances from one of them
# are summed. That is the median of the elements at these percentages of the axis, so one outlier cannot be
# it.
PIVOT_PERCENTS = (21, 52, 83)
_ROW = {"src": dsl.Input("... k"), "scale": dsl.Input("k"), "bias": dsl.Input("k", optional=True)}


def median(first: dsl.Value, middle: dsl.Value, last: dsl.Value) -> dsl.Value:
    return dsl.clip(middle, dsl.minimum(first, last), dsl.maximum(first, last))


def _sum_at(terms: list[dsl.Tensor], at: dsl.Value) -> dsl.Value:
    first, *others = (each.border("edge")[..., at].astype(dsl.f32) for each in terms)
    return sum(others, first)


def _normalized(
    terms: list[dsl.Tensor], scale: dsl.Tensor, bias: dsl.Tensor | None, epsilon: float, centres: bool
) -> dsl.Value:
    """An element of the sum of the terms, over the deviation of its row."""
    (k,), (length,) = scale.axes, scale.shape
    x, share = _sum_at(terms, k), 1 / length.astype(dsl.f32)
    if centres:
        pivot = median(*(_sum_at(terms, length * percent // 100) for percent in PIVOT_PERCENTS))
        distance = dsl.rounded(dsl.sum(x - pivot, k) * share)
        mean = pivot + distance
        excess = mean - pivot - distance  # how far rounding has moved the mean up
        variance = dsl.maximum(dsl.sum((x - mean) ** 2, k) * share - excess**2, 0)
        normal = (x - mean + excess) * (1 / dsl.sqrt(variance + epsilon))
    else:
        normal = x * (1 / dsl.sqrt(dsl.sum(x * x, k) * share + epsilon))
    scaled = normal * scale[k].astype(dsl.f32)
    return (scaled if bias is None else scaled + bias[k].astype(dsl.f32)).astype(scale.dtype)


@dsl.kernel(operands={**_ROW, "dst": dsl.Output("... k")}, dtypes=FLOATS)
def row_norm(
    src: dsl.Tensor,
    scale: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    epsilon: float,
    centres: bool,
) -> None:
    """Each row over its deviation, times the scale, plus the bias."""
    dst[...] = _normalized([src], scale, bias, epsilon, centres)


@dsl.kernel(
    operands={
        **_ROW,
        "residual": dsl.Input("... k"),
        "dst": dsl.Output("... k"),
        "total": dsl.Output("... k"),
    },
    dtypes=FLOATS,
)
def residual_norm(
    src: dsl.Tensor,
    scale: dsl.Tensor,
    bias: dsl.Tensor | None,
    residual: dsl.Tensor,
    dst: dsl.Tensor,
    total: dsl.Tensor,
    epsilon: float,
    centres: bool,
) -> None:
    """The same of src plus the residual, and that sum too."""
    dst[...] = _normalized([src, residual], scale, bias, epsilon, centres)
    total[...] = src[...] + residual[...]


def _launch(
    plan: dsl.Plan,
    src: dsl.View,
    scale: dsl.View,
    bias: dsl.View | None,
    residual: dsl.View | None,
    epsilon: float,
    centres: bool,
) -> None:
    for name, view in {"scale": scale, "bias": bias}.items():
        if view and (not src.rank or view.shape != src.shape[-1:]):
            raise dsl.ArgumentError(
                f"{name} has shape {view.shape}, but needs the last axis of src {src.shape}"
            )
    dst = plan.output(src.shape, src.dtype)
    if residual:
        operands = (residual.broadcast_to(src.shape), dst, plan.output(src.shape, src.dtype))
        plan.launch(residual_norm, src, scale, bias, *operands, epsilon=epsilon, centres=centres)
    else:
        plan.launch(row_norm, src, scale, bias, dst, epsilon=epsilon, centres=centres)


@dsl.operator(
    forms=[dsl.Form(dsl.f32, {"bias": True}), dsl.Form(dsl.f16, {"bias": True, "residual": True})],
    acl="NEMeanStdDevNormalizationLayer",
)
def layer_norm(
    plan: dsl.Plan,
    src: dsl.View,
    scale: dsl.View,
    bias: dsl.View | None = None,
    residual: dsl.View | None = None,
    *,
    epsilon: float = 1e-5,
) -> None:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias along the last axis, computed in f32.

    With a residual, x is src + residual, and that sum is a second output.
    """
    _launch(plan, src, scale, bias, residual, epsilon, centres=True)


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.f32, {"residual": True}), dsl.Form(dsl.f16)])
def rms_norm(
    plan: dsl.Plan, src: dsl.View, scale: dsl.View, residual: dsl.View | None = None, *, epsilon: float = 1e-5
) -> None:
    """x / sqrt(mean(x * x) + epsilon) * scale along the last axis, computed in f32.

    With a residual, x is src + residual, and that sum is a second output.
    """
    _launch(plan, src, scale, None, residual, epsilon, centres=False)
