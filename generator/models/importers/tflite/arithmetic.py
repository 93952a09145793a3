"""TFLite's operators that work on each element alone."""

from __future__ import annotations

import math
from functools import partial

from acl_gen import dsl
from acl_gen.dsl import ops

from ... import kernels
from ...graph import GraphTensor, constant
from .. import formulas, movement
from . import kernels as own_kernels
from . import quantizing
from .operation import Converter, TfliteOperation

_SAME_NAME = (
    "ABS CEIL COS DIV EXP FLOOR LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR MUL ROUND RSQRT SIN SQUARED_DIFFERENCE"
)
_ACTIVATIONS = "ELU HARD_SWISH LOGISTIC RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SQUARE TANH"
_COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"

_POWER_OF_TWO_TOLERANCE = 1e-3  # LiteRT's, in the exponent
_MAX_SHIFT = 17  # from here on every s16 rounds to 0


def _plain(operator: dsl.Operator, op: TfliteOperation) -> GraphTensor:
    return op.activated(operator, *op.inputs)


def _sum(operator: dsl.Operator, op: TfliteOperation) -> GraphTensor:
    operands = op.inputs
    if op.option("potScaleInt16") and (shifts := _shifts_to_result(op)):
        operands = [
            op.graph.apply(own_kernels.shift_right, _stored(op, at), count=count)
            if count
            else _stored(op, at)
            for at, count in enumerate(shifts)
        ]
        operands = [op.graph.retype(x, dsl.qsymm16, op.declared[0].quantization) for x in operands]
    return op.activated(operator, *operands)


def _shifts_to_result(op: TfliteOperation) -> list[int] | None:
    """If all scales are powers of two, LiteRT first rounds one 16-bit operand to the result's scale."""
    exponents = []
    for info in (op.declared[0], op[0].info, op[1].info):
        if info.dtype != dsl.qsymm16 or info.quantization is None:
            return None
        exponent = math.log2(info.quantization.scale)
        if abs(exponent - round(exponent)) >= _POWER_OF_TWO_TOLERANCE:
            return None
        exponents.append(round(exponent))
    shifts = [min(exponents[0] - exponent, _MAX_SHIFT) for exponent in exponents[1:]]
    return shifts if min(shifts) == 0 else None  # LiteRT runs no others this way


def _picking(operator: dsl.Operator, op: TfliteOperation) -> GraphTensor:
    return op.apply(operator, *map(op.as_result, op.inputs))


def _stored(op: TfliteOperation, position: int) -> GraphTensor:
    return op.graph.retype(op[position], op[position].dtype.storage)


def _activation(function: str, op: TfliteOperation) -> GraphTensor:
    return op.apply(ops.activation, op[0], function=function)


def _comparison(operator: dsl.Operator, op: TfliteOperation) -> GraphTensor:
    """LiteRT rescales 8-bit operands only."""
    operands = (op[at] if op[at].dtype.bits == 8 else _stored(op, at) for at in range(2))
    return op.apply(operator, *operands, true_value=1)


def _gelu(op: TfliteOperation) -> GraphTensor:
    if op.option("approximate"):
        return op.apply(kernels.pointwise, op[0], function=kernels.tanh_gelu)
    return _activation("gelu", op)


def _prelu(op: TfliteOperation) -> GraphTensor:
    x, slope, scaling = op[0], op[1], op.scaling(1)
    if scaling and (len(scaling.scales) > 1 or x.dtype.is_float):  # as Circle's quantizer writes it
        reals = (quantizing.real(op, at) for at in range(2))
        return quantizing.as_declared(op, op.graph.apply(ops.prelu, *reals))
    is_wide = x.dtype == dsl.qsymm16 and slope.dtype == dsl.qasymm8_signed
    return op.apply(own_kernels.wide_prelu if is_wide else ops.prelu, x, slope)


def _sign(op: TfliteOperation) -> GraphTensor:
    x = op[0]
    if x.dtype.is_float or x.quantization:
        return op.apply(kernels.pointwise, x, function=kernels.sign)
    return op.apply(ops.minimum, op.apply(ops.maximum, x, constant(-1, x.dtype)), constant(1, x.dtype))


def _select(op: TfliteOperation) -> GraphTensor:
    """A condition with one axis runs along the first."""
    condition = op.graph.reshape(op[0], (*op[0].shape, *[1] * (op[1].rank - op[0].rank)))
    return op.apply(ops.select, condition, op.as_result(op[1]), op.as_result(op[2]))


def _cast(op: TfliteOperation) -> GraphTensor:
    op.ignore_scalings()
    x = _stored(op, 0)
    if op.result_kind == "BOOL":
        return op.apply(ops.not_equal, x, constant(0, x.dtype), true_value=1)
    return movement.cast(op.graph, x, op.declared[0].dtype.storage)


CONVERTERS: dict[str, Converter] = {
    **{name: partial(_plain, ops.CATALOGUE[name.lower()]) for name in _SAME_NAME.split()},
    **{name: partial(_activation, name.lower()) for name in _ACTIVATIONS.split()},
    **{name: partial(_comparison, ops.CATALOGUE[name.lower()]) for name in _COMPARISONS.split()},
    "ADD": partial(_sum, ops.add),
    "ADD_N": lambda op: formulas.combined(op.graph, ops.add, op.inputs),
    "CAST": _cast,
    "DEQUANTIZE": lambda op: quantizing.real(op, 0, op.declared[0].dtype),
    "FLOOR_DIV": lambda op: formulas.floored(op.graph, _stored(op, 0), _stored(op, 1))[0],
    "FLOOR_MOD": lambda op: formulas.floored(op.graph, _stored(op, 0), _stored(op, 1))[1],
    "GELU": _gelu,
    "LEAKY_RELU": lambda op: op.apply(ops.activation, op[0], function="leaky_relu", a=op.option("alpha")),
    "MAXIMUM": partial(_picking, ops.maximum),
    "MINIMUM": partial(_picking, ops.minimum),
    "NEG": lambda op: op.graph.apply(ops.neg, _stored(op, 0)),
    "POW": lambda op: op.apply(
        own_kernels.integer_power if op[0].dtype == dsl.s32 else ops.power, *op.inputs
    ),
    "PRELU": _prelu,
    "QUANTIZE": quantizing.quantize,
    "SELECT": _select,
    "SELECT_V2": partial(_picking, ops.select),
    "SIGN": _sign,
    "SQRT": lambda op: op.apply(kernels.truncated_sqrt if op[0].quantization else ops.sqrt, op[0]),
    "SUB": partial(_sum, ops.sub),
}
