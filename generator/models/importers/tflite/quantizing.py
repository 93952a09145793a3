"""Ways between a file's integers and the reals that they stand for."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import ModelError, need, printable
from ...graph import Graph, GraphTensor, constant
from .. import formulas, movement
from . import kernels
from .operation import TfliteOperation
from .tensors import Scaling

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")


def _scaling_of(op: TfliteOperation, position: int) -> Scaling:
    if (scaling := op.scaling(position)) is None:
        raise ModelError(f"the tensor {printable(op[position].name)} has no scale; quantize the model again")
    return scaling


def scaled(graph: Graph, stored: GraphTensor, zero_points: GraphTensor, scales: GraphTensor) -> GraphTensor:
    """(stored - zero_points) * scales, as f32. Both are f32, and broadcast."""
    steps = movement.cast(graph, stored, dsl.f32)
    if zero_points.data is None or zero_points.data.any():
        steps = graph.apply(ops.sub, steps, zero_points)
    return graph.apply(ops.mul, steps, scales)


def factors(scaling: Scaling, rank: int) -> tuple[GraphTensor, GraphTensor]:
    """The zero points and the scales for `scaled`."""
    zero_points, scales = (scaling.spread(values, rank) for values in (scaling.zero_points, scaling.scales))
    return constant(zero_points, dsl.f32), constant(scales, dsl.f32)


def real(op: TfliteOperation, position: int, dtype: dsl.DType = dsl.f32) -> GraphTensor:
    """An operand as floats."""
    x = op[position]
    if x.dtype.is_float or x.quantization:
        return formulas.dequantize(op.graph, x, dtype)
    reals = scaled(op.graph, x, *factors(_scaling_of(op, position), x.rank))
    return movement.cast(op.graph, reals, dtype)


def as_declared(op: TfliteOperation, x: GraphTensor) -> GraphTensor:
    """Floats as the nearest elements of the first output's type."""
    wanted, scaling = op.declared[0], op.result_scaling()
    if wanted.quantization:
        return op.apply(ops.quantize, x, dtype=wanted.dtype)
    if wanted.dtype.is_float:
        return movement.cast(op.graph, x, wanted.dtype)
    if scaling is None:
        raise ModelError(f"its {wanted.dtype} output has no scale; quantize the model again")
    return op.graph.apply(kernels.quantize_plain, x, *factors(scaling, x.rank), dtype=wanted.dtype)


def on_stored(op: TfliteOperation, compute: Callable[[GraphTensor], GraphTensor]) -> GraphTensor:
    """For operators that average operand 0's elements as they are stored, whatever the result's scale says.

    Their kernels take floats and quantized bytes. 16-bit elements go through floats, which hold them exactly.
    """
    graph, x, wanted = op.graph, op[0], op.declared[0]
    if x.dtype.is_float or x.dtype.bits > 16:
        return compute(x)
    if x.dtype.bits == 16:
        reals, zero, one = (
            compute(movement.cast(graph, x, dsl.f32)),
            constant(0, dsl.f32),
            constant(1, dsl.f32),
        )
        return graph.apply(kernels.quantize_plain, reals, zero, one, dtype=x.dtype.storage)
    dtype = dsl.qasymm8 if x.dtype.storage == dsl.u8 else dsl.qasymm8_signed
    is_alike = wanted.dtype == dtype
    return compute(graph.retype(x, dtype, wanted.quantization if is_alike else dsl.Quantization(1)))


def quantize(op: TfliteOperation) -> GraphTensor:
    x, wanted = op[0], op.declared[0]
    if x.quantization and wanted.quantization:
        return op.apply(ops.requantize, x, dtype=wanted.dtype)
    old, new = op.scaling(0), op.result_scaling()
    if old and new and len(old.scales) == len(new.scales) == 1 and new.scales[0] > 0:
        scales = old.scales.item(), new.scales.item()
        zero_points = old.zero_points.item(), new.zero_points.item()
        stored = op.graph.retype(x, x.dtype.storage)
        return op.graph.apply(
            kernels.requantize_plain,
            stored,
            scales=scales,
            zero_points=zero_points,
            dtype=wanted.dtype.storage,
        )
    return as_declared(op, x if x.dtype.is_float else real(op, 0))


def hybrid(op: TfliteOperation, position: int) -> tuple[GraphTensor, Scaling]:
    """The integers and the scaling of weights that meet floats.

    LiteRT takes such bytes as signed, since old files had no INT8 and call them UINT8. Weights with a zero
    point are from other tools, such as Circle's quantizer. LiteRT refuses them, but its convolutions drop it.
    """
    stored, scaling = op[position], _scaling_of(op, position)
    stored = op.graph.retype(stored, stored.dtype.storage)
    if scaling.zero_points.any():
        need(
            op.is_circle or op.kind not in _CONVOLUTIONS,
            f"the weights {printable(stored.name)} meet floats and have a zero_point, which LiteRT ignores "
            "there; quantize them symmetrically, or put a DEQUANTIZE after them",
        )
    elif stored.dtype == dsl.u8 and not stored.format:
        stored = op.graph.retype(stored, dsl.s8)
    return stored, scaling


def weights_for(op: TfliteOperation, position: int, src: GraphTensor) -> GraphTensor:
    """An operand in a type that the catalogue multiplies with `src`.

    Beside floats, weights become floats, until a pass makes them small again.
    """
    graph, weights = op.graph, op[position]
    if src.dtype.is_float and weights.dtype.is_float:
        return movement.cast(graph, weights, src.dtype)
    if src.dtype.is_float:
        stored, own = hybrid(op, position)
        if len(own.zero_points) == 1 and stored.dtype.bits == 8:
            dtype = dsl.qasymm8 if stored.dtype == dsl.u8 else dsl.qasymm8_signed
            stored = graph.retype(stored, dtype, own.quantization(int(own.zero_points[0])))
            return formulas.dequantize(graph, stored, src.dtype)
        return movement.cast(graph, scaled(graph, stored, *factors(own, stored.rank)), src.dtype)
    scaling = op.scaling(position)
    if scaling is None or len(scaling.zero_points) == 1:
        return op[position]
    need(weights.dtype.bits == 8, "weights with a zero_point for each channel must have 8 bits")
    # The steps from each channel's own zero point need 9 bits.
    data = movement.known(weights, "weights, which have a zero_point for each channel,")
    steps = data.astype(np.int16) - scaling.spread(scaling.zero_points, weights.rank)
    return constant(steps, dsl.qsymm16, scaling.quantization(0), weights.name)
