"""ONNX Runtime's operators on weights that are quantized in blocks."""

from __future__ import annotations

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array

from ...block_weights import BlockWeights, unpaired
from ...errors import need
from ...graph import GraphTensor, constant
from .. import blocks, gathering
from ..movement import axis_of, known
from .operation import Converter, Operation

_ROWS_OF_BYTES = 4  # the accuracy_level at which the input may be quantized


def _sized(op: Operation, position: int, what: str, *shape: int) -> Array:
    data = known(op[position], what)
    need(data.size == np.prod(shape), f"its {what} must have {np.prod(shape)} elements, not {data.size}")
    return data.reshape(shape)


def _zero_points(op: Operation, rows: int, count: int, bits: int) -> Array | None:
    if not op.optional(3):
        return None
    if op[3].dtype.is_float:
        given = _sized(op, 3, "zero points", rows, count)
        need(
            np.isin(given, range(1 << bits)).all(),
            "its zero_points must be whole steps; quantize the model again",
        )
        return given.astype(np.uint8)
    packed = _sized(op, 3, "zero points", rows, -(-count * bits // 8))
    return unpaired(packed)[:, :count] if bits == 4 else packed


def _matmul(op: Operation) -> GraphTensor:
    length, rows, block = (op.attribute(name) for name in ("K", "N", "block_size"))
    bits = op.choice("bits", (4, 8), 4)
    need(
        min(length, rows) > 0 and block > 0 and block % 2 == 0,
        "its K, N and block_size must be above 0, the last even",
    )
    need(op[0].shape[-1:] == (length,), f"shape {op[0].shape} must end in its K, {length}")
    need(op[1].dtype == dsl.u8, "its weights must be UINT8")
    count = -(-length // block)
    packed, scales = (
        _sized(op, 1, "weights", rows, count, block * bits // 8),
        _sized(op, 2, "scales", rows, count),
    )
    weights = BlockWeights(packed, scales, _zero_points(op, rows, count, bits), bits)
    # At the other levels it may compute with halves, and f32 is at least as exact.
    quantize = op.choice("accuracy_level", range(_ROWS_OF_BYTES + 1), 0) == _ROWS_OF_BYTES
    return blocks.product(op.graph, op[0], weights, op.optional(5), quantize)


def _gather(op: Operation) -> GraphTensor:
    data, scales, block = known(op[0], "data"), known(op[2], "scales"), op.attribute("block_size", 128)
    along, across = (
        axis_of(op.attribute(*each), data.ndim) for each in (("gather_axis", 0), ("quantize_axis", 1))
    )
    bits, zero_points = op.choice("bits", (4, 8), 4), known(op[3], "zero points") if op.optional(3) else None
    need(block > 0 and block % 2 == 0 and data.itemsize == 1, "it needs integer data and an even block_size")
    if op[0].format is None:  # bytes, which hold their integers in pairs
        data = unpaired(data) if bits == 4 else data
        if zero_points is None:
            zero_points = np.full(scales.shape, 1 << bits - 1, np.uint8)
        elif bits == 4:
            zero_points = unpaired(zero_points)[..., : scales.shape[-1]]
    wanted = tuple(-(-extent // block) if at == across else extent for at, extent in enumerate(data.shape))
    fits = scales.shape == wanted and (zero_points is None or zero_points.shape == wanted)
    need(fits, f"with its block_size, its scales and zero points need shape {wanted}")
    if (data.ndim, along, across) == (2, 0, 1):
        weights = BlockWeights.of(data, scales, zero_points, 4 if op[0].format else bits, block)
        return blocks.rows(op.graph, weights, op[1], data.shape[1], op[2].dtype)
    entries = np.arange(data.shape[across]) // block
    steps = data.astype(np.float32) - (0 if zero_points is None else zero_points.take(entries, across))
    return gathering.take(op.graph, constant(steps * scales.take(entries, across), op[2].dtype), op[1], along)


EXTENSIONS: dict[str, Converter] = {"GatherBlockQuantized": _gather, "MatMulNBits": _matmul}
