"""ONNX's operators that work on each element alone."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.formats import StoredFormat
from acl_gen.dsl.ops.matmul import to_bf16

from ... import kernels
from ...errors import need
from ...graph import Graph, GraphTensor, constant
from ...transformer_kernels import from_bf16
from .. import formulas, movement
from .integers import integer_power
from .operation import Converter, Operation, in_f32
from .tensors import BOOL, FORMATS, element_type

_SAME_NAME = "Abs Ceil Cos Erf Exp Floor Log Neg Round Sin Sqrt"
_BINARY = {
    "Add": ops.add,
    "And": ops.logical_and,
    "Div": ops.div,
    "Mul": ops.mul,
    "Or": ops.logical_or,
    "Sub": ops.sub,
}
_ACTIVATIONS = {
    "Elu": "elu",
    "HardSwish": "hard_swish",
    "LeakyRelu": "leaky_relu",
    "Relu": "relu",
    "Sigmoid": "logistic",
    "Softplus": "soft_relu",
    "Swish": "swish",
    "Tanh": "tanh",
}
_WITH_ALPHA = ("elu", "leaky_relu", "swish")
_COMPARISONS = {
    "Equal": ops.equal,
    "Greater": ops.greater,
    "GreaterOrEqual": ops.greater_equal,
    "Less": ops.less,
    "LessOrEqual": ops.less_equal,
    "Xor": ops.not_equal,
}
_POINTWISE = {"Reciprocal": kernels.reciprocal, "Softsign": kernels.softsign}


def _aligned(op: Operation) -> list[GraphTensor]:
    """The two operands. Before opset 7 the second broadcasts only if asked to, and may start at any axis."""
    a, b = op[0], op[1]
    if op.opset >= 7:
        return [a, b]
    axis = op.attribute("axis", a.rank - b.rank)
    if not op.attribute("broadcast"):
        need(a.shape == b.shape, f"without its attribute broadcast, shape {b.shape} does not suit {a.shape}")
        return [a, b]
    need(0 <= axis <= a.rank - b.rank, f"shape {b.shape} cannot start at its axis {axis} of {a.shape}")
    return [a, op.graph.reshape(b, (*b.shape, *[1] * (a.rank - b.rank - axis)))]


def _unary(operator: dsl.Operator, op: Operation) -> GraphTensor:
    return op.graph.apply(operator, op[0])


def _binary(operator: dsl.Operator, op: Operation) -> GraphTensor:
    return op.graph.apply(operator, *_aligned(op))


def _activation(function: str, op: Operation) -> GraphTensor:
    alpha = op.attribute("alpha") if function in _WITH_ALPHA else None
    return op.graph.apply(ops.activation, op[0], function=function, a=alpha)


def _comparison(operator: dsl.Operator, op: Operation) -> GraphTensor:
    return op.graph.apply(operator, *_aligned(op), true_value=1)


def _prelu(op: Operation) -> GraphTensor:
    x, slope = op[0], op[1]
    if op.opset < 7 and slope.rank == 1 and x.rank > 2:  # one for each channel
        slope = op.graph.reshape(slope, (-1, *[1] * (x.rank - 2)))
    if x.dtype.is_float:
        return op.graph.apply(ops.prelu, x, slope)
    is_negative = op.graph.apply(ops.less, x, constant(0, x.dtype))
    return op.graph.apply(ops.select, is_negative, op.graph.apply(ops.mul, x, slope), x)


def _pointwise(function: Callable[[dsl.Value], dsl.Value], op: Operation) -> GraphTensor:
    return op.graph.apply(kernels.pointwise, op[0], function=function)


def _clip(op: Operation) -> GraphTensor:
    x = op[0]
    if x.dtype.is_float and all(bound.data is not None for bound in op.operands[1:] if bound):
        (low,), (high,) = (
            op.setting("min", 1, [-math.inf], count=1),
            op.setting("max", 2, [math.inf], count=1),
        )
        return op.graph.apply(ops.activation, x, function="lu_bounded_relu", a=high, b=min(low, high))
    for operator, bound in ((ops.maximum, op.optional(1)), (ops.minimum, op.optional(2))):
        x = op.graph.apply(operator, x, bound) if bound else x
    return x


def _hard_sigmoid(op: Operation) -> GraphTensor:
    line = {"a": op.attribute("alpha", 0.2), "b": op.attribute("beta", 0.5)}
    return op.graph.apply(
        ops.activation,
        op.graph.apply(ops.activation, op[0], function="linear", **line),
        function="relu_0_to_1",
    )


def _selu(op: Operation) -> GraphTensor:
    elu = op.graph.apply(ops.activation, op[0], function="elu", a=op.attribute("alpha", 1.6732632423543772))
    return formulas.scaled(op.graph, elu, op.attribute("gamma", 1.0507009873554805))


def _celu(op: Operation) -> GraphTensor:
    alpha = op.attribute("alpha", 1)
    need(alpha, "its alpha must not be 0")
    graph, x = op.graph, op[0]
    scaled = formulas.scaled(graph, x, 1 / alpha)
    if alpha > 0:
        return formulas.scaled(graph, graph.apply(ops.activation, scaled, function="elu"), alpha)
    curve = formulas.scaled(graph, graph.apply(kernels.pointwise, scaled, function=dsl.expm1), alpha)
    return graph.apply(ops.select, graph.apply(ops.greater, x, constant(0, x.dtype)), x, curve)


def _sign(op: Operation) -> GraphTensor:
    x = op[0]
    if x.dtype.is_float:
        return _pointwise(kernels.sign, op)
    capped = op.graph.apply(ops.minimum, x, constant(1, x.dtype))
    return op.graph.apply(ops.maximum, capped, constant(max(x.dtype.min, -1), x.dtype))


def _thresholded_relu(op: Operation) -> GraphTensor:
    above = op.graph.apply(ops.greater, op[0], constant(op.attribute("alpha", 1), op[0].dtype))
    return op.graph.apply(ops.select, above, op[0], constant(0, op[0].dtype))


def _mish(op: Operation) -> GraphTensor:
    gate = op.graph.apply(ops.activation, _activation("soft_relu", op), function="tanh")
    return op.graph.apply(ops.mul, op[0], gate)


def _gelu(op: Operation) -> GraphTensor:
    return (
        _pointwise(kernels.tanh_gelu, op)
        if op.choice("approximate", ("none", "tanh"), "none") == "tanh"
        else _activation("gelu", op)
    )


def _power(op: Operation) -> GraphTensor:
    base, exponent = _aligned(op)
    if (
        exponent.data is not None
        and exponent.rank <= base.rank
        and exponent.data.ravel().tolist() in ([2], [3])
    ):
        return formulas.combined(op.graph, ops.mul, [base] * int(exponent.data.item()))
    if base.dtype.is_integer:
        return op.graph.apply(integer_power, base, exponent)
    # An exponent of another type may have more digits than an f16 holds.
    dtype = dsl.f32 if base.dtype == dsl.f16 and exponent.dtype != dsl.f16 else base.dtype
    operands = (movement.cast(op.graph, x, dtype) for x in (base, exponent))
    return movement.cast(op.graph, op.graph.apply(ops.power, *operands), base.dtype)


def _mod(op: Operation) -> GraphTensor:
    if op.choice("fmod", (0, 1), 0):
        return formulas.truncated_remainder(op.graph, op[0], op[1])
    return formulas.floored(op.graph, op[0], op[1])[1]


def _mean(op: Operation) -> GraphTensor:
    return formulas.scaled(op.graph, formulas.combined(op.graph, ops.add, op.inputs), 1 / len(op.inputs))


def _is_infinite(op: Operation) -> GraphTensor:
    graph, ends = op.graph, {"detect_positive": math.inf, "detect_negative": -math.inf}
    # Nothing equals NaN.
    sought = (constant(end if op.attribute(name, 1) else math.nan, op[0].dtype) for name, end in ends.items())
    return graph.apply(ops.logical_or, *(graph.apply(ops.equal, op[0], end, true_value=1) for end in sought))


def as_booleans(graph: Graph, x: GraphTensor) -> GraphTensor:
    if x.dtype == dsl.f64:  # comparisons take no f64, so compare its bits but for the sign
        x = graph.apply(ops.mul, graph.retype(x, dsl.u64), constant(2, dsl.u64), overflow="wrap")
    return graph.apply(ops.not_equal, x, constant(0, x.dtype), true_value=1)


def _cast(op: Operation) -> GraphTensor:
    code = op.attribute("to")
    return _rounded_as(op, _converted(op, element_type(code), code == BOOL), FORMATS.get(code))


def _rounded_as(op: Operation, x: GraphTensor, stored: StoredFormat | None) -> GraphTensor:
    if stored is None:
        return x
    need(stored is dsl.bf16, "a cast to 4 bits is not supported; use QuantizeLinear")
    bits = op.graph.apply(to_bf16, x)
    rounded = op.graph.apply(from_bf16, bits)
    rounded.format, rounded.quantized = stored, None if bits.data is None else bits
    return rounded


def _converted(op: Operation, dtype: dsl.DType, to_booleans: bool) -> GraphTensor:
    op.ignore("round_mode", "saturate")  # they are for 8-bit floats, which are refused
    op.makes_booleans = to_booleans
    if to_booleans and not op.booleans[0]:
        return as_booleans(op.graph, op[0])
    return movement.cast(op.graph, op[0], dtype)


CONVERTERS: dict[str, Converter] = {
    **{name: partial(_unary, ops.CATALOGUE[name.lower()]) for name in _SAME_NAME.split()},
    **{name: partial(_binary, operator) for name, operator in _BINARY.items()},
    **{name: partial(_activation, function) for name, function in _ACTIVATIONS.items()},
    **{name: partial(_comparison, operator) for name, operator in _COMPARISONS.items()},
    **{name: partial(_pointwise, function) for name, function in _POINTWISE.items()},
    "Cast": _cast,
    "CastLike": lambda op: _rounded_as(op, _converted(op, op[1].dtype, op.booleans[1]), op[1].format),
    "Celu": _celu,
    "Clip": _clip,
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "IsInf": _is_infinite,
    "IsNaN": lambda op: op.graph.apply(ops.not_equal, op[0], op[0], true_value=1),
    "Max": lambda op: formulas.combined(op.graph, ops.maximum, op.inputs),
    "Mean": partial(in_f32, _mean),
    "Min": lambda op: formulas.combined(op.graph, ops.minimum, op.inputs),
    "Mish": _mish,
    "Mod": _mod,
    "Not": partial(_unary, ops.logical_not),
    "PRelu": _prelu,
    "Pow": _power,
    "Sign": _sign,
    "Selu": _selu,
    "Sum": lambda op: formulas.combined(op.graph, ops.add, op.inputs),
    "ThresholdedRelu": _thresholded_relu,
    "Where": lambda op: op.graph.apply(ops.select, op[0], op[1], op[2]),
}
