"""TFLite's convolutions, products, pools, reductions and normalizations."""

from __future__ import annotations

import math
import struct
from functools import partial
from typing import Any

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import need
from ...graph import GraphTensor
from .. import formulas, movement
from ..movement import axes_of
from . import kernels, quantizing
from .operation import Converter, TfliteOperation

_TRANSPOSE_OPTIONS = struct.Struct("<3i")
_SAME, _VALID = 1, 2


def _weights(op: TfliteOperation, src: GraphTensor, order: tuple[int, ...]) -> GraphTensor:
    """Operand 1 in the catalogue's layout."""
    return op.graph.transpose(quantizing.weights_for(op, 1, src), order)


def _bias(op: TfliteOperation, position: int = 2) -> GraphTensor | None:
    bias = op.optional(position)
    return bias and op.graph.reshape(bias, (-1,))


def _geometry(op: TfliteOperation, axes: str) -> dict[str, Any]:
    return {
        "stride": tuple(op.option(f"stride{axis}") for axis in axes),
        "dilation": tuple(op.option(f"dilation{axis}Factor", 1) for axis in axes),
        "padding": op.choice("padding", ("same", "valid")),
    }


def _conv2d(op: TfliteOperation) -> GraphTensor:
    weights = _weights(op, op[0], (1, 2, 3, 0))
    need(op[0].rank == 4 and weights.shape[2], f"weights {op[1].shape} do not suit shape {op[0].shape}")
    groups = op[0].shape[-1] // weights.shape[2]
    return op.activated(ops.conv2d, op[0], weights, _bias(op), groups=groups, **_geometry(op, "HW"))


def _depthwise(op: TfliteOperation) -> GraphTensor:
    weights = movement.squeeze(op.graph, _weights(op, op[0], (0, 1, 2, 3)), [0])
    return op.activated(ops.depthwise_conv2d, op[0], weights, _bias(op), **_geometry(op, "HW"))


def _transpose_conv(op: TfliteOperation) -> GraphTensor:
    src, geometry = op[2], _geometry(op, "HW")
    weights, padding = _weights(op, src, (1, 2, 3, 0)), []
    need(src.rank == 4, f"shape {src.shape} needs 4 axes")
    need(min(geometry["stride"]) > 0, "its strides must be at least 1")
    wanted = op.integers(0, "output shape", 4)[1:3]
    for new, old, taps, step in zip(
        wanted, src.shape[1:3], weights.shape[:2], geometry["stride"], strict=True
    ):
        # The padding is that of the convolution that would lead from the output to the input.
        windows = -(-new // step) if geometry["padding"] == "same" else (new - taps + step) // step
        before = max((windows - 1) * step + taps - new, 0) // 2
        padding.append((before, (old - 1) * step + taps - new - before))
    return op.activated(ops.transpose_conv2d, src, weights, _bias(op, 3), **geometry | {"padding": padding})


def _transpose_conv_with_bias(op: TfliteOperation) -> GraphTensor:
    """MediaPipe's. Its options are a C struct."""
    src, options, weights = op[0], op.custom_options(), _weights(op, op[0], (1, 2, 3, 0))
    need(len(options) >= _TRANSPOSE_OPTIONS.size, "its options must hold a padding and two strides")
    mode, across, down = _TRANSPOSE_OPTIONS.unpack_from(options)
    need(
        mode in (_SAME, _VALID) and min(across, down) > 0 and src.rank == 4,
        "its options or its shapes are damaged",
    )
    padding = []
    for extent, taps, step in zip(src.shape[1:3], weights.shape, (down, across), strict=False):
        total = max(taps - (extent - 1) % step - 1, 0) if mode == _SAME else 0
        padding.append((total // 2, total - total // 2))
    return op.apply(ops.transpose_conv2d, src, weights, _bias(op), stride=(down, across), padding=padding)


def _fully_connected(op: TfliteOperation) -> GraphTensor:
    weights = _weights(op, op[0], (1, 0))
    rows = op[0] if op.option("keepNumDims") else op.graph.reshape(op[0], (-1, weights.shape[0]))
    return op.activated(ops.fully_connected, rows, weights, _bias(op))


def _batch_matmul(op: TfliteOperation) -> GraphTensor:
    rhs = _weights(op, op[0], tuple(range(op[1].rank)))
    transposed = {"transpose_lhs": op.option("adjointLhs"), "transpose_rhs": op.option("adjointRhs")}
    return op.apply(ops.batch_matmul, op[0], rhs, constant_rhs=rhs.data is not None, **transposed)


def _pool(operator: dsl.Operator, op: TfliteOperation) -> GraphTensor:
    geometry, size = _geometry(op, "HW"), (op.option("filterHeight"), op.option("filterWidth"))
    arguments = {"size": size, "stride": geometry["stride"], "padding": geometry["padding"]}
    if op[0].dtype.storage != dsl.s16:
        return quantizing.on_stored(op, lambda src: op.activated(operator, src, **arguments))
    stored = quantizing.on_stored(op, lambda src: op.graph.apply(operator, src, **arguments))
    pooled, function = (
        op.graph.retype(stored, op.declared[0].dtype, op.declared[0].quantization),
        op.activation(),
    )
    return pooled if function == "none" else op.apply(ops.activation, pooled, function=function)


def _reduce(operator: dsl.Operator, op: TfliteOperation) -> GraphTensor:
    arguments = {"axis": axes_of(op.integers(1, "axes"), op[0].rank), "keepdims": op.option("keepDims")}
    if op[0].dtype == dsl.qsymm16:
        return quantizing.as_declared(op, op.graph.apply(operator, quantizing.real(op, 0), **arguments))
    return op.apply(operator, op[0], **arguments)


def _position(operator: dsl.Operator, op: TfliteOperation) -> GraphTensor:
    op.confirm_result_type("outputType")
    op.ignore_scalings()
    return op.apply(operator, op[0], axis=op.integers(1, "axis", 1)[0], dtype=op.declared[0].dtype)


def _resize(mode: str, op: TfliteOperation) -> GraphTensor:
    corners, centres = op.option("alignCorners"), op.option("halfPixelCenters")
    need(
        not (corners and centres),
        "align_corners and half_pixel_centers exclude each other; export the model with one",
    )
    coordinates = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    if mode == "nearest" and centres:
        coordinates = "centres"
    rounding = "round_prefer_ceil" if corners else "floor"
    size = op.integers(1, "size")
    resize = partial(
        op.graph.apply, ops.resize, size=size, mode=mode, coordinates=coordinates, rounding=rounding
    )
    if mode == "bilinear":
        return quantizing.on_stored(op, resize)
    return resize(op.graph.retype(op[0], dsl.s16) if op[0].dtype == dsl.qsymm16 else op[0])


def _local_response(op: TfliteOperation) -> GraphTensor:
    formula = map(op.option, ("bias", "alpha", "beta"))
    return formulas.local_response(op.graph, op[0], (op.option("radius"),) * 2, *formula)


def _instance_norm(op: TfliteOperation) -> GraphTensor:
    """Circle's, of (n, h, w, c) or of (n, c, w)."""
    graph, (x, gain, shift) = op.graph, (quantizing.real(op, at) for at in range(3))
    need(x.rank in (3, 4), f"shape {x.shape} must be (n, h, w, c) or (n, c, w)")
    if x.rank == 3:
        gain, shift = (graph.reshape(each, (-1, 1)) for each in (gain, shift))
    normal = formulas.standardize(graph, x, (2,) if x.rank == 3 else (1, 2), op.option("epsilon"))[0]
    result = graph.apply(ops.add, graph.apply(ops.mul, normal, gain), shift, activation=op.activation())
    return quantizing.as_declared(op, result)


def _rms_norm(op: TfliteOperation) -> GraphTensor:
    """Circle's. Its first version had an offset too."""
    graph, x = op.graph, quantizing.real(op, 0)
    normal = formulas.over_root_mean_square(graph, x, (-1,), op.option("epsilon"))[0]
    result = graph.apply(ops.mul, normal, quantizing.real(op, 1))
    if op.optional(2):
        result = graph.apply(ops.add, result, quantizing.real(op, 2))
    return quantizing.as_declared(op, result)


def _softmax(op: TfliteOperation) -> GraphTensor:
    x, beta = op[0], op.option("beta")
    if op.result_kind != "INT16":
        return op.apply(ops.softmax, x, beta=beta)
    scaling = op.result_scaling()
    if (
        x.dtype.bits == 8
        and scaling
        and math.isclose(scaling.scales[0], 2**-16, rel_tol=1e-3)
        and scaling.zero_points[0] == dsl.s16.min
    ):
        return op.graph.apply(kernels.wide_softmax, x, beta=beta)
    return quantizing.as_declared(op, op.graph.apply(ops.softmax, quantizing.real(op, 0), beta=beta))


def _cumulative_sum(op: TfliteOperation) -> GraphTensor:
    (axis,) = op.integers(1, "axis", 1)
    return formulas.cumulative_sum(op.graph, op[0], axis, op.option("exclusive"), op.option("reverse"))


CONVERTERS: dict[str, Converter] = {
    "ARG_MAX": partial(_position, ops.argmax),
    "ARG_MIN": partial(_position, ops.argmin),
    "AVERAGE_POOL_2D": partial(_pool, ops.average_pool),
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _conv2d,
    "CONV_3D": lambda op: op.activated(ops.conv3d, op[0], op[1], _bias(op), **_geometry(op, "DHW")),
    "CUMSUM": _cumulative_sum,
    "DEPTHWISE_CONV_2D": _depthwise,
    "FULLY_CONNECTED": _fully_connected,
    "INSTANCE_NORM": _instance_norm,
    "L2_NORMALIZATION": lambda op: op.activated(ops.l2_normalize, op[0]),
    "LOCAL_RESPONSE_NORMALIZATION": _local_response,
    "LOG_SOFTMAX": lambda op: op.apply(ops.log_softmax, op[0]),
    "MAX_POOL_2D": partial(_pool, ops.max_pool),
    "MEAN": partial(_reduce, ops.reduce_mean),
    "REDUCE_MAX": partial(_reduce, ops.reduce_max),
    "REDUCE_MIN": partial(_reduce, ops.reduce_min),
    "REDUCE_PROD": partial(_reduce, ops.reduce_prod),
    "RESIZE_BILINEAR": partial(_resize, "bilinear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, "nearest"),
    "RMS_NORM": _rms_norm,
    "SOFTMAX": _softmax,
    "SUM": partial(_reduce, ops.reduce_sum),
    "TRANSPOSE_CONV": _transpose_conv,
}
BY_NAME: dict[str, Converter] = {"Convolution2DTransposeBias": _transpose_conv_with_bias}
