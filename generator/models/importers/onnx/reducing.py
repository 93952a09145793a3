"""ONNX's reductions and normalizations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import need
from ...graph import Graph, Tensor, constant
from .. import formulas
from ..movement import axes_of
from .layers import channels_first, channels_last
from .operation import Converter, Operation, in_f32

_Step = Callable[[Graph, Tensor], Tensor]


def _unchanged(graph: Graph, x: Tensor) -> Tensor:
    return x


def _function(operator: dsl.Operator) -> _Step:
    return lambda graph, x: graph.apply(operator, x)


def _square(graph: Graph, x: Tensor) -> Tensor:
    return graph.apply(ops.mul, x, x)


def _axes(op: Operation) -> tuple[int, ...]:
    everything = () if op.attribute("noop_with_empty_axes") else range(op[0].rank)
    return axes_of(op.setting("axes", 1) or everything, op[0].rank)


def _reduce(
    operator: dsl.Operator, op: Operation, before: _Step = _unchanged, after: _Step = _unchanged
) -> Tensor:
    x, axes = before(op.graph, op[0]), _axes(op)
    reduced = op.graph.apply(operator, x, axis=axes, keepdims=op.attribute("keepdims", 1)) if axes else x
    return after(op.graph, reduced)


def _log_sum_exp(op: Operation) -> Tensor:
    """The largest element is taken out first, unless it is infinite."""
    graph, limit = op.graph, 3e38
    largest = graph.apply(ops.reduce_max, op[0], axis=_axes(op), keepdims=True)
    largest = graph.apply(ops.activation, largest, function="lu_bounded_relu", a=limit, b=-limit)
    powers = graph.apply(ops.exp, graph.apply(ops.sub, op[0], largest))
    total = graph.apply(ops.reduce_sum, powers, axis=_axes(op), keepdims=op.attribute("keepdims", 1))
    return graph.apply(ops.add, graph.apply(ops.log, total), graph.reshape(largest, total.shape))


def _position(operator: dsl.Operator, op: Operation) -> Tensor:
    options = {"keepdims": op.attribute("keepdims", 1), "last": op.attribute("select_last_index", 0)}
    return op.graph.apply(operator, op[0], axis=op.axis(0), dtype=dsl.s64, **options)


def _cumulative_sum(op: Operation) -> Tensor:
    (axis,) = op.integers(1, "axis", 1)
    return formulas.cumulative_sum(op.graph, op[0], axis, op.attribute("exclusive"), op.attribute("reverse"))


def _global_pool(operator: dsl.Operator, op: Operation) -> Tensor:
    return op.graph.apply(operator, op[0], axis=tuple(range(2, op[0].rank)), keepdims=True)


def _softmax(operator: dsl.Operator, op: Operation) -> Tensor:
    """Before opset 13 it spans all the axes from `axis` on."""
    axis, shape = op.axis(-1 if op.opset >= 13 else 1), op[0].shape
    if op.opset >= 13 or math.prod(shape[axis + 1 :]) == 1:
        return op.graph.apply(operator, op[0], axis=axis)
    rows = op.graph.reshape(op[0], (math.prod(shape[:axis]), math.prod(shape[axis:])))
    return op.graph.reshape(op.graph.apply(operator, rows, axis=1), shape)


def _lp_normalization(op: Operation) -> Tensor:
    graph, tiny = op.graph, 1e-37
    if op.attribute("p", 2) == 2:
        return graph.apply(ops.l2_normalize, op[0], axis=op.axis(-1), epsilon=tiny)
    need(op.attribute("p") == 1, "p must be 1 or 2")
    total = graph.apply(ops.reduce_sum, graph.apply(ops.abs, op[0]), axis=op.axis(-1), keepdims=True)
    return graph.apply(ops.div, op[0], graph.apply(ops.maximum, total, constant(tiny, total.dtype)))


def _local_response_normalization(op: Operation) -> Tensor:
    graph, size, x = op.graph, op.attribute("size"), channels_last(op.graph, op[0])
    need(size > 0, "its size must be at least 1")
    formula = op.attribute("bias", 1), op.attribute("alpha", 1e-4) / size, op.attribute("beta", 0.75)
    return channels_first(graph, formulas.local_response(graph, x, ((size - 1) // 2, size // 2), *formula))


def _by_channel(op: Operation, position: int) -> Tensor:
    return op.graph.reshape(op[position], (*op[position].shape, *[1] * (op[0].rank - 1 - op[position].rank)))


def _scale_and_shift(op: Operation, x: Tensor) -> Tensor:
    return op.graph.apply(ops.add, op.graph.apply(ops.mul, x, _by_channel(op, 1)), _by_channel(op, 2))


def _batch_normalization(op: Operation) -> Tensor:
    need(not op.attribute("training_mode") and op.output_count == 1, "training mode is not supported")
    graph, (scale, shift, mean, variance) = op.graph, (_by_channel(op, at) for at in range(1, 5))
    factor = graph.apply(
        ops.mul, scale, formulas.inverse_root(graph, variance, op.attribute("epsilon", 1e-5))
    )
    return formulas.recentred(graph, op[0], mean, factor, shift)


def _instance_normalization(op: Operation) -> Tensor:
    axes = tuple(range(2, op[0].rank))
    return _scale_and_shift(op, formulas.standardize(op.graph, op[0], axes, op.attribute("epsilon", 1e-5))[0])


def _group_normalization(op: Operation) -> Tensor:
    need(
        op[0].rank > 1 and op[1].shape == op[0].shape[1:2],
        "it needs a scale for each channel, as from opset 21",
    )
    groups = op.graph.reshape(op[0], (op[0].shape[0], op.attribute("num_groups"), -1))
    normal = formulas.standardize(op.graph, groups, (2,), op.attribute("epsilon", 1e-5))[0]
    return _scale_and_shift(op, op.graph.reshape(normal, op[0].shape))


def _layer_normalization(op: Operation) -> list[Tensor]:
    axes = tuple(range(op.axis(-1), op[0].rank))
    normal, *statistics = formulas.standardize(op.graph, op[0], axes, op.attribute("epsilon", 1e-5))
    scaled = op.graph.apply(ops.mul, normal, op[1])
    return [op.graph.apply(ops.add, scaled, op[2]) if op.optional(2) else scaled, *statistics]


def _mean_variance_normalization(op: Operation) -> Tensor:
    """ONNX adds 1e-9 to the deviation, lest it divide by zero. Here its square is added to the variance."""
    axes = axes_of(op.attribute("axes", (0, 2, 3)), op[0].rank)
    return formulas.standardize(op.graph, op[0], axes, 1e-18)[0]


def _rms_normalization(op: Operation) -> Tensor:
    axes = tuple(range(op.axis(-1), op[0].rank))
    normal = formulas.over_root_mean_square(op.graph, op[0], axes, op.attribute("epsilon", 1e-5))[0]
    return op.graph.apply(ops.mul, normal, op[1])


_FORMULAS: dict[str, Converter] = {
    "CumSum": _cumulative_sum,
    "GroupNormalization": _group_normalization,
    "InstanceNormalization": _instance_normalization,
    "LRN": _local_response_normalization,
    "LayerNormalization": _layer_normalization,
    "LpNormalization": _lp_normalization,
    "MeanVarianceNormalization": _mean_variance_normalization,
    "RMSNormalization": _rms_normalization,
    "ReduceL2": partial(_reduce, ops.reduce_sum, before=_square, after=_function(ops.sqrt)),
    "ReduceLogSum": partial(_reduce, ops.reduce_sum, after=_function(ops.log)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceSumSquare": partial(_reduce, ops.reduce_sum, before=_square),
}

CONVERTERS: dict[str, Converter] = {
    **{name: partial(in_f32, converter) for name, converter in _FORMULAS.items()},
    "ArgMax": partial(_position, ops.argmax),
    "ArgMin": partial(_position, ops.argmin),
    "BatchNormalization": _batch_normalization,
    "GlobalAveragePool": partial(_global_pool, ops.reduce_mean),
    "GlobalMaxPool": partial(_global_pool, ops.reduce_max),
    "LogSoftmax": partial(_softmax, ops.log_softmax),
    "ReduceL1": partial(_reduce, ops.reduce_sum, before=_function(ops.abs)),
    "ReduceMax": partial(_reduce, ops.reduce_max),
    "ReduceMean": partial(_reduce, ops.reduce_mean),
    "ReduceMin": partial(_reduce, ops.reduce_min),
    "ReduceProd": partial(_reduce, ops.reduce_prod),
    "ReduceSum": partial(_reduce, ops.reduce_sum),
    "Softmax": partial(_softmax, ops.softmax),
}
