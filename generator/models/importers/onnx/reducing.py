"""ONNX's reductions and normalizations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from onnx import TensorProto

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import need
from ...graph import Graph, GraphTensor, constant
from .. import formulas
from ..movement import axes_of, cast
from .arithmetic import as_booleans
from .layers import channels_first, channels_last
from .operation import FOR_INFERENCE, Converter, Operation, in_f32, widened
from .tensors import element_type

_Step = Callable[[Graph, GraphTensor], GraphTensor]

_TINY_DEVIATION = 1e-9


def _unchanged(graph: Graph, x: GraphTensor) -> GraphTensor:
    return x


def _function(operator: dsl.Operator) -> _Step:
    return lambda graph, x: graph.apply(operator, x)


def _square(graph: Graph, x: GraphTensor) -> GraphTensor:
    return graph.apply(ops.mul, x, x)


def _axes(op: Operation) -> tuple[int, ...]:
    everything = () if op.attribute("noop_with_empty_axes") else range(op[0].rank)
    return axes_of(op.setting("axes", 1) or everything, op[0].rank)


def _reduce(
    operator: dsl.Operator, op: Operation, before: _Step = _unchanged, after: _Step = _unchanged
) -> GraphTensor:
    x, axes, keepdims = before(op.graph, op[0]), _axes(op), op.attribute("keepdims", 1)
    reduced = op.graph.apply(operator, x, axis=axes, keepdims=keepdims) if axes else x
    return after(op.graph, reduced)


def _of_floats(converter: Converter, op: Operation) -> list[GraphTensor]:
    need(op[0].dtype.is_float, "integers are not supported; cast its input to FLOAT")
    return op.run(converter)


def _minimum(op: Operation) -> GraphTensor:
    smallest = _reduce(ops.reduce_min, op)
    # Over nothing it is the highest u8.
    return as_booleans(op.graph, smallest) if op.booleans[0] and not op[0].info.size else smallest


def _log_sum_exp(op: Operation) -> GraphTensor:
    """The largest element is taken out first, unless it is infinite."""
    graph, limit = op.graph, 3e38
    largest = graph.apply(ops.reduce_max, op[0], axis=_axes(op), keepdims=True)
    largest = graph.apply(ops.activation, largest, function="lu_bounded_relu", a=limit, b=-limit)
    powers = graph.apply(ops.exp, graph.apply(ops.sub, op[0], largest))
    total = graph.apply(ops.reduce_sum, powers, axis=_axes(op), keepdims=op.attribute("keepdims", 1))
    return graph.apply(ops.add, graph.apply(ops.log, total), graph.reshape(largest, total.shape))


def _position(operator: dsl.Operator, op: Operation) -> GraphTensor:
    options = {"keepdims": op.attribute("keepdims", 1), "last": op.attribute("select_last_index", 0)}
    return op.graph.apply(operator, op[0], axis=op.axis(0), dtype=dsl.s64, **options)


def _cumulative_sum(op: Operation) -> GraphTensor:
    (axis,) = op.integers(1, "axis", 1)
    return formulas.cumulative_sum(op.graph, op[0], axis, op.attribute("exclusive"), op.attribute("reverse"))


def _global_pool(operator: dsl.Operator, op: Operation) -> GraphTensor:
    return op.graph.apply(operator, op[0], axis=tuple(range(2, op[0].rank)), keepdims=True)


def softmax(operator: dsl.Operator, op: Operation, old_default_axis: int = 1) -> GraphTensor:
    """Before opset 13 it spans all the axes from `axis` on."""
    axis, shape = op.axis(-1 if op.opset >= 13 else old_default_axis), op[0].shape
    if op.opset >= 13 or math.prod(shape[axis + 1 :]) == 1:
        return op.graph.apply(operator, op[0], axis=axis)
    rows = op.graph.reshape(op[0], (math.prod(shape[:axis]), math.prod(shape[axis:])))
    return op.graph.reshape(op.graph.apply(operator, rows, axis=1), shape)


def _lp_normalization(op: Operation) -> GraphTensor:
    graph, tiny = op.graph, 1e-37
    if op.choice("p", (1, 2), 2) == 2:
        return graph.apply(ops.l2_normalize, op[0], axis=op.axis(-1), epsilon=tiny)
    total = graph.apply(ops.reduce_sum, graph.apply(ops.abs, op[0]), axis=op.axis(-1), keepdims=True)
    return graph.apply(ops.div, op[0], graph.apply(ops.maximum, total, constant(tiny, total.dtype)))


def _local_response_normalization(op: Operation) -> GraphTensor:
    graph, size, x = op.graph, op.attribute("size"), channels_last(op.graph, op[0])
    need(size > 0, "its size must be at least 1")
    formula = op.attribute("bias", 1), op.attribute("alpha", 1e-4) / size, op.attribute("beta", 0.75)
    return channels_first(graph, formulas.local_response(graph, x, ((size - 1) // 2, size // 2), *formula))


def _by_channel(op: Operation, position: int) -> GraphTensor:
    return op.graph.reshape(op[position], (*op[position].shape, *[1] * (op[0].rank - 1 - op[position].rank)))


def _scale_and_shift(op: Operation, x: GraphTensor) -> GraphTensor:
    return op.graph.apply(ops.add, op.graph.apply(ops.mul, x, _by_channel(op, 1)), _by_channel(op, 2))


def _batch_normalization(op: Operation) -> GraphTensor:
    need(not op.attribute("training_mode"), f"its training_mode is not supported; {FOR_INFERENCE}")
    need(op.output_count == 1, f"its outputs of a mean and a variance are for training; {FOR_INFERENCE}")
    # With one output it does not train, and the shapes of the operands tell whether they are spatial.
    op.ignore("is_test", "momentum", "spatial")
    graph = op.graph
    scale, shift, mean, variance = (_by_channel(op, at) for at in range(1, 5))
    factor = graph.apply(
        ops.mul, scale, formulas.inverse_root(graph, variance, op.attribute("epsilon", 1e-5))
    )
    return formulas.recentred(graph, op[0], mean, factor, shift)


def _instance_normalization(op: Operation) -> GraphTensor:
    axes = tuple(range(2, op[0].rank))
    return _scale_and_shift(op, formulas.standardize(op.graph, op[0], axes, op.attribute("epsilon", 1e-5))[0])


def _stash_type(op: Operation) -> dsl.DType:
    """The type of the statistics. They are computed in f32, which is at least as exact."""
    return element_type(op.choice("stash_type", (TensorProto.FLOAT, TensorProto.FLOAT16), TensorProto.FLOAT))


def _group_normalization(op: Operation) -> GraphTensor:
    """Before opset 21 the scale and the bias are for each group, not each channel."""
    graph, x, count = op.graph, op[0], op.attribute("num_groups")
    need(x.rank > 1 and count > 0 and x.shape[1] % count == 0, f"{count} groups cannot share shape {x.shape}")
    _stash_type(op)
    groups = graph.reshape(x, (x.shape[0], count, math.prod(x.shape[1:]) // count))
    normal = formulas.standardize(graph, groups, (2,), op.attribute("epsilon", 1e-5))[0]
    if op.opset < 21 and op[1].shape == (count,):
        return graph.reshape(_scale_and_shift(op.on([normal, op[1], op[2]]), normal), x.shape)
    need(op[1].shape == x.shape[1:2], f"its scale must have shape {x.shape[1:2]}, not {op[1].shape}")
    return _scale_and_shift(op, graph.reshape(normal, x.shape))


def _layer_normalization(op: Operation) -> list[GraphTensor]:
    axes = tuple(range(op.axis(-1), op[0].rank))
    normal, *statistics = formulas.standardize(op.graph, op[0], axes, op.attribute("epsilon", 1e-5))
    statistics = [cast(op.graph, each, _stash_type(op)) for each in statistics]
    scaled = op.graph.apply(ops.mul, normal, op[1])
    return [op.graph.apply(ops.add, scaled, op[2]) if op.optional(2) else scaled, *statistics]


def _mean_variance_normalization(op: Operation) -> GraphTensor:
    """ONNX adds epsilon to the deviation. For the tiny default, its square goes to the variance."""
    graph, epsilon = op.graph, op.attribute("epsilon", _TINY_DEVIATION)
    axes = axes_of(op.attribute("axes", (0, 2, 3)) or range(op[0].rank), op[0].rank)
    normal, _, factor = formulas.standardize(graph, op[0], axes, _TINY_DEVIATION**2)
    if epsilon <= _TINY_DEVIATION:
        return normal
    return graph.apply(
        ops.div, normal, graph.apply(ops.activation, factor, function="linear", a=epsilon, b=1)
    )


def _rms_normalization(op: Operation) -> GraphTensor:
    """The result has the type of the scale."""
    graph, axes = op.graph, tuple(range(op.axis(-1), op[0].rank))
    _stash_type(op)
    x, scale = (widened(graph, op[at]) for at in range(2))
    normal = formulas.over_root_mean_square(graph, x, axes, op.attribute("epsilon", 1e-5))[0]
    return cast(graph, graph.apply(ops.mul, normal, scale), op[1].dtype)


_FORMULAS: dict[str, Converter] = {
    "BatchNormalization": _batch_normalization,
    "CumSum": _cumulative_sum,
    "GroupNormalization": _group_normalization,
    "InstanceNormalization": _instance_normalization,
    "LRN": _local_response_normalization,
    "LayerNormalization": _layer_normalization,
    "LpNormalization": _lp_normalization,
    "MeanVarianceNormalization": _mean_variance_normalization,
    "ReduceL2": partial(
        _of_floats, partial(_reduce, ops.reduce_sum, before=_square, after=_function(ops.sqrt))
    ),
    "ReduceLogSum": partial(_of_floats, partial(_reduce, ops.reduce_sum, after=_function(ops.log))),
    "ReduceLogSumExp": partial(_of_floats, _log_sum_exp),
    "ReduceSumSquare": partial(_reduce, ops.reduce_sum, before=_square),
}

CONVERTERS: dict[str, Converter] = {
    **{name: partial(in_f32, converter) for name, converter in _FORMULAS.items()},
    "ArgMax": partial(_position, ops.argmax),
    "ArgMin": partial(_position, ops.argmin),
    "GlobalAveragePool": partial(_global_pool, ops.reduce_mean),
    "GlobalMaxPool": partial(_global_pool, ops.reduce_max),
    "LogSoftmax": partial(softmax, ops.log_softmax),
    "RMSNormalization": _rms_normalization,
    "ReduceL1": partial(_reduce, ops.reduce_sum, before=_function(ops.abs)),
    "ReduceMax": partial(_reduce, ops.reduce_max),
    "ReduceMean": partial(_reduce, ops.reduce_mean),
    "ReduceMin": _minimum,
    "ReduceProd": partial(_reduce, ops.reduce_prod),
    "ReduceSum": partial(_reduce, ops.reduce_sum),
    "Softmax": partial(softmax, ops.softmax),
}
