"""TFLite's LSTM, RNN and SVDF, which keep their states in variable tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array

from ...errors import need
from ...graph import GraphTensor, constant
from .. import movement
from . import quantizing
from .operation import Converter, TfliteOperation

# Where an LSTM has its operands. Each group is for the input gate, the forget gate, the candidate and the
# output gate, in that order. The candidate has no peephole, and the row that stands in for it is not read.
_WEIGHTS, _RECURRENT, _PEEPHOLES, _BIASES, _GAINS = (
    (1, 2, 3, 4),
    (5, 6, 7, 8),
    (9, 10, 10, 11),
    (12, 13, 14, 15),
    (20, 21, 22, 23),
)
_PROJECTION, _PROJECTION_BIAS, _HIDDEN, _CELL = 16, 17, 18, 19
_INTERMEDIATES = 5  # of an LSTM of bytes: the sum of each gate, and the output before its projection


def _stacked(op: TfliteOperation, positions: Sequence[int], what: str) -> tuple[Array, Array]:
    """The integers of these operands along one first axis, and the scale of each entry of that."""
    steps, scales = [], []
    for position in positions:
        stored, scaling = quantizing.hybrid(op, position)
        need(not scaling.zero_points.any(), f"its {what} must be quantized symmetrically")
        steps.append(movement.known(stored, what))
        scales.append(np.broadcast_to(scaling.quantization(0).scales, len(steps[-1])))
    return np.concatenate(steps), np.concatenate(scales)


def _matrix(op: TfliteOperation, positions: Sequence[int]) -> GraphTensor:
    """Side by side, with a column for each output. Bytes stay bytes."""
    if op[positions[0]].dtype.is_float:
        return op.graph.transpose(_joined(op, positions), (1, 0))
    steps, scales = _stacked(op, positions, "weights")
    scaling = dsl.Quantization(scales if np.ptp(scales) else scales[0])
    return constant(steps.T, dsl.qsymm8, scaling, op[positions[0]].name)


def _joined(op: TfliteOperation, positions: Sequence[int]) -> GraphTensor:
    return op.graph.apply(ops.concatenate, *(op[at] for at in positions), axis=0)


def _by_gate(op: TfliteOperation, positions: Sequence[int]) -> GraphTensor | None:
    """Peepholes or gains: floats beside floats, and else 16 bits with a scale for each gate."""
    if not op.optional(positions[-1]):
        return None
    if op[0].dtype.is_float:
        rows = op.graph.apply(ops.concatenate, *(quantizing.real(op, at) for at in positions), axis=0)
        return op.graph.reshape(rows, (len(positions), -1))
    steps, scales = (
        each.reshape(len(positions), -1) for each in _stacked(op, positions, "peepholes and gains")
    )
    return constant(steps, dsl.qsymm16, dsl.Quantization(scales[:, 0], axis=0))


def _clip(op: TfliteOperation, name: str) -> float | None:
    return op.option(name) if op.option(name) > 0 else None


def _float_lstm(op: TfliteOperation, operands: list[GraphTensor | None], first: int) -> list[GraphTensor]:
    graph, function = op.graph, op.activation()
    bias, gains, norm = operands.pop(), _by_gate(op, _GAINS[first:]), None
    if gains and bias:
        both = graph.apply(ops.concatenate, gains, graph.reshape(bias, gains.shape), axis=0)
        bias, norm = None, graph.reshape(both, (2, *gains.shape))
    arguments = {
        "coupled": "input" if first else None,
        "activations": ("logistic", function, function),
        "cell_clip": _clip(op, "cellClip"),
        "projection_clip": _clip(op, "projClip"),
    }
    return graph.add(
        ops.lstm, [*operands, bias, None, _by_gate(op, _PEEPHOLES[first:]), norm, *_projection(op)], arguments
    )


def _projection(op: TfliteOperation) -> list[GraphTensor | None]:
    return [op.optional(_PROJECTION) and _matrix(op, [_PROJECTION]), op.optional(_PROJECTION_BIAS)]


def _integer_lstm(op: TfliteOperation, operands: list[GraphTensor | None], first: int) -> list[GraphTensor]:
    need(op.activation() == "tanh", "an LSTM of integers must have the activation TANH")
    inner, gains, units = op.intermediates(), _by_gate(op, _GAINS[first:]), None
    need(
        len(inner) == _INTERMEDIATES and inner[-1] and op[0].dtype == dsl.qasymm8_signed,
        f"an LSTM of integers needs INT8 inputs, and the scales of {_INTERMEDIATES} intermediates; "
        "quantize it again",
    )
    if gains:
        scales = [each.scales[:1] for each in inner[first:-1] if each]
        units = constant(np.broadcast_to(scales, gains.shape), dsl.f32)
    arguments = {
        "coupled": bool(first),
        "cell_clip": op.option("cellClip"),
        "projection_clip": op.option("projClip"),
        "unprojected": inner[-1] and inner[-1].quantization(int(inner[-1].zero_points[0])),
    }
    extras = [_by_gate(op, _PEEPHOLES[first:]), gains, units, *_projection(op)]
    return op.graph.add(ops.integer_lstm, operands + extras, arguments)


def _by_time(op: TfliteOperation, x: GraphTensor) -> GraphTensor:
    """Between the node's order of axes and (time, batch, n), in either direction."""
    return x if op.option("timeMajor") else op.graph.transpose(x, (1, 0, 2))


def _steps(op: TfliteOperation) -> GraphTensor:
    return _by_time(op, op[0]) if op[0].rank == 3 else movement.unsqueeze(op.graph, op[0], [0])


def _result(op: TfliteOperation, steps: GraphTensor) -> GraphTensor:
    return _by_time(op, steps) if op[0].rank == 3 else movement.squeeze(op.graph, steps, [0])


def _lstm(op: TfliteOperation) -> GraphTensor:
    src, first = (
        _steps(op),
        0 if op.optional(_WEIGHTS[0]) else 1,
    )  # without an input gate, the two are coupled
    states = (op.graph.reshape(op[at], (src.shape[1], -1)) for at in (_HIDDEN, _CELL))
    operands: list[GraphTensor | None] = [
        src,
        _matrix(op, _WEIGHTS[first:]),
        _matrix(op, _RECURRENT[first:]),
        *states,
        _joined(op, _BIASES[first:]),
    ]
    steps, hidden, cell = (_float_lstm if src.dtype.is_float else _integer_lstm)(op, operands, first)
    op.update(_HIDDEN, hidden)
    op.update(_CELL, cell)
    return _result(op, steps)


def _rnn(op: TfliteOperation) -> GraphTensor:
    operands = [_steps(op), _matrix(op, [1]), _matrix(op, [2]), op[4], op[3]]
    steps, hidden = op.graph.add(ops.rnn, operands, {"activation": op.activation()})
    op.update(4, hidden)
    return _result(op, steps)


def _svdf(op: TfliteOperation) -> GraphTensor:
    src, function = op[0], op.activation()
    taps = quantizing.real(op, 2) if src.dtype.is_float else op[2]
    memory = op.graph.reshape(op[4], (*src.shape[:1], *taps.shape))
    # Of bytes LiteRT wants RELU, and leaves its work to the output's range.
    arguments = (
        {"activation": function} if src.dtype.is_float else {"quantization": op.declared[0].quantization}
    )
    result, following = op.graph.add(
        ops.svdf,
        [src, _matrix(op, [1]), taps, memory, op.optional(3)],
        {"rank": op.option("rank"), **arguments},
    )
    op.update(4, following)
    return result


CONVERTERS: dict[str, Converter] = {
    "LSTM": _lstm,
    "RNN": _rnn,
    "SVDF": _svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _rnn,
}
