"""An LSTM of bytes with a cell of 16 bits, which gives LiteRT's bits. Qm.n has m whole bits and n below."""

import math

import numpy as np

from acl_gen import dsl

from ..quantized import multiply_fixed, shift_away
from .common import fraction_functions as fractions
from .common.products import centred
from .movement import copy_kernel
from .recurrence import Recurrence, check_shapes

_ROUNDED_EXPONENT = 1e-3  # how far from a whole number that of a stored power of two may be
_GATE_WHOLE_BITS = 3
_GATE_SCALE = 2.0 ** (_GATE_WHOLE_BITS - 15)
_MOST_WHOLE_BITS = 6  # of the cell
_NORM_BITS = 10  # that a normalized value has below its point
_LEAST_VARIANCE = 10000  # times the scale of the gains, where the variance rounds to 0
_BYTES = dsl.qasymm8_signed
_WEIGHTS = dsl.Input("ci co", (dsl.qsymm8, _BYTES), constant=True, scales_along="co")
_BIAS = dsl.Input("co", dsl.s32, constant=True, optional=True)


def _product(
    src: dsl.Tensor, weights: dsl.Tensor, bias: dsl.Tensor | None, unit: dsl.Value | float
) -> dsl.Value:
    """In steps of `unit`."""
    ci, co = weights.axes
    total = dsl.sum(centred(src, ..., ci) * weights[ci, co].astype(dsl.s32), ci)
    return dsl.rescale(total if bias is None else total + bias[co], weights.scales[co] * src.scale / unit)


@dsl.kernel(
    operands={
        "src": dsl.Input("... ci"),
        "weights": _WEIGHTS,
        "bias": _BIAS,
        "units": dsl.Input("co", dsl.f32, constant=True, optional=True),
        "onto": dsl.Input("... co", dsl.s16, optional=True),
        "dst": dsl.Output("... co", dsl.s16),
    },
    dtypes=[_BYTES],
)
def gate_sums(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    units: dsl.Tensor | None,
    onto: dsl.Tensor | None,
    dst: dsl.Tensor,
) -> None:
    """In Q3.12, unless `units` has other scales."""
    total = _product(src, weights, bias, _GATE_SCALE if units is None else units[...])
    dst[...] = (total if onto is None else total + onto[...].astype(dsl.s32)).astype(dsl.s16, saturate=True)


def _normalized(
    x: dsl.Value, k: dsl.Value, count: dsl.Value, gain: dsl.Value, scale: dsl.Value, offset: dsl.Value
) -> dsl.Value:
    wide, count = x.astype(dsl.s64), count.astype(dsl.s64)
    mean = dsl.truncate_divide(dsl.sum(wide, k) << _NORM_BITS, count)
    squares = dsl.sum(wide * wide, k) * ((1 << 2 * _NORM_BITS) // count)
    variance = dsl.truncate_divide(squares - mean * mean, 1 << 2 * _NORM_BITS).astype(dsl.s32)
    variance = dsl.where(variance < 1, dsl.maximum((scale * _LEAST_VARIANCE).astype(dsl.s32), 1), variance)
    normal = multiply_fixed(
        (x.astype(dsl.s32) << _NORM_BITS) - mean.astype(dsl.s32), *fractions.inverse_sqrt(variance)
    )
    scaled = shift_away(normal * gain.astype(dsl.s32) + offset, dsl.constant(_NORM_BITS, dsl.s32))
    return dsl.rescale(scaled, scale / _GATE_SCALE).astype(dsl.s16, saturate=True)


def _times(a: dsl.Value, b: dsl.Value, shift: int) -> dsl.Value:
    return shift_away(a.astype(dsl.s32) * b.astype(dsl.s32), dsl.constant(shift, dsl.s32)).astype(dsl.s16)


_BY_GATE = dsl.Input("gate k", dsl.qsymm16, optional=True, scales_along="gate")


@dsl.kernel(
    operands={
        "sums": dsl.Input("b gate k", dsl.s16),
        "peep": _BY_GATE,
        "gain": _BY_GATE,
        "offsets": dsl.Input("gate k", dsl.s32),
        "units": dsl.Input("gate k", dsl.f32),
        "cell": dsl.Input("b k", dsl.qsymm16),
        "next_cell": dsl.Output("b k", dsl.qsymm16),
        "dst": dsl.Output("b k"),
    },
    dtypes=[_BYTES],
    static=["whole_bits"],
)
def qlstm(
    sums: dsl.Tensor,
    peep: dsl.Tensor | None,
    gain: dsl.Tensor | None,
    offsets: dsl.Tensor,
    units: dsl.Tensor,
    cell: dsl.Tensor,
    next_cell: dsl.Tensor,
    dst: dsl.Tensor,
    whole_bits: int,
    cell_clip: float,
    coupled: bool = False,
) -> None:
    """One step. The cell has so many whole bits."""
    b, k = dst.axes
    dsl.require(sums.shape[1] == (3 if coupled else 4), "an LSTM has 4 gates, or 3 if two are coupled")

    def total(at: int, seen: dsl.Value | None = None) -> dsl.Value:
        x = sums[b, at, k]
        if peep is not None and seen is not None:
            factor = peep.scales[at] * 2.0 ** (whole_bits - 15) / units[at, k]
            peeped = dsl.rescale(peep[at, k].astype(dsl.s32) * seen.astype(dsl.s32), factor)
            x = (x.astype(dsl.s32) + peeped).astype(dsl.s16, saturate=True)
        if gain is None:
            return x
        return _normalized(x, k, dst.shape[1], gain[at, k], gain.scales[at], offsets[at, k])

    last, old = 2 if coupled else 3, cell[...]
    kept = fractions.logistic(total(last - 2, old))
    admitted = dsl.s16.max - kept if coupled else fractions.logistic(total(0, old))
    candidate = fractions.tanh(total(last - 1), _GATE_WHOLE_BITS)
    new = dsl.saturating_add(_times(kept, old, 15), _times(admitted, candidate, 15 + whole_bits))
    limit = (cell_clip / cell.scale).astype(dsl.s16)
    new = next_cell[...] = dsl.where(limit > 0, dsl.clip(new, -limit, limit), new)
    output = fractions.logistic(total(last, new)).astype(dsl.s32) * fractions.tanh(new, whole_bits).astype(
        dsl.s32
    )
    dst[...] = dsl.requantize(output, 2.0**-30 / dst.scale, dst)


@dsl.kernel(
    operands={"src": dsl.Input("... ci"), "weights": _WEIGHTS, "bias": _BIAS, "dst": dsl.Output("... co")},
    dtypes=[_BYTES],
)
def qlstm_projection(
    src: dsl.Tensor, weights: dsl.Tensor, bias: dsl.Tensor | None, dst: dsl.Tensor, clip: float
) -> None:
    """As in LiteRT, the clip is of the stored bytes, and not of their distance from the zero point."""
    stored = (_product(src, weights, bias, dst.scale) + dst.zero_point).astype(dsl.s8, saturate=True)
    limit = (clip / dst.scale).astype(dsl.s8)
    dst[...] = dsl.where(limit > 0, dsl.clip(stored, -limit, limit), stored)


def _whole_bits(cell: dsl.View) -> int:
    exponent = math.log2(cell.quantization.scale) if cell.quantization and cell.dtype == dsl.qsymm16 else 0.5
    if (
        abs(exponent - round(exponent)) > _ROUNDED_EXPONENT
        or not 0 <= 15 + round(exponent) <= _MOST_WHOLE_BITS
    ):
        raise dsl.ArgumentError("cell must be qsymm16, with a power of two from 2**-15 to 2**-9 as its scale")
    return 15 + round(exponent)


@dsl.operator(forms=[dsl.Form(_BYTES)], acl="NEQLSTMLayer")
def integer_lstm(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    recurrent: dsl.View,
    hidden: dsl.View,
    cell: dsl.View,
    bias: dsl.View | None = None,
    peepholes: dsl.View | None = None,
    gains: dsl.View | None = None,
    units: dsl.View | None = None,
    projection: dsl.View | None = None,
    projection_bias: dsl.View | None = None,
    *,
    coupled: bool = False,
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
    unprojected: dsl.Quantization | None = None,
) -> None:
    """As lstm, of signed bytes with a qsymm16 cell and an s32 bias. It gives the bits of LiteRT's.

    If `coupled`, the input gate is left out. `peepholes` and the `gains` of a layer norm are qsymm16 (gates,
    n), with a scale for each gate. With gains, `units` (gates, n) has the scale of each sum before the norm,
    and the bias comes after it. `unprojected` is the quantization of a step's output before any projection;
    by default that of `hidden`. Only a clip above 0 clips.
    """
    layer = Recurrence(plan, src, hidden, reverse=False)
    shape = (3 if coupled else 4, cell.shape[-1] if cell.rank else 0)
    columns, width = math.prod(shape), hidden.shape[1]
    check_shapes(
        weights=(weights, (src.shape[2], columns)),
        recurrent=(recurrent, (width, columns)),
        cell=(cell, (layer.batch, shape[1] if projection else width)),
        bias=(bias, (columns,)),
        units=(units, shape),
    )
    flat_units = units and units.reshape((columns,))
    if gains and not (bias and flat_units):
        raise dsl.ArgumentError("a layer norm needs a bias, and units that lie side by side")
    offsets = (
        bias.reshape(shape) if bias and gains else plan.constant(np.zeros((), np.int32)).broadcast_to(shape)
    )
    units = units or plan.constant(np.array(_GATE_SCALE, np.float32)).broadcast_to(shape)
    inputs, sums = (
        plan.temporary((*leading, columns), dsl.s16) for leading in (src.shape[:2], src.shape[1:2])
    )
    plan.launch(gate_sums, src, weights, None if gains else bias, flat_units, None, inputs)
    (last_hidden, next_hidden), (last_cell, next_cell) = layer.carried(hidden), layer.carried(cell)
    old_cell = plan.temporary(cell.shape, cell.dtype, cell.quantization) if gains else last_cell
    scaling = unprojected or hidden.quantization
    output = (
        plan.temporary(cell.shape, hidden.dtype, scaling)
        if projection
        else next_hidden.retyped(hidden.dtype, scaling)
    )
    settings = {"whole_bits": _whole_bits(cell), "cell_clip": cell_clip, "coupled": coupled}
    for step in layer.steps():
        plan.launch(gate_sums, last_hidden, recurrent, None, flat_units, step.of(inputs), sums)
        if gains:  # each point reads the whole row of the cell, so that cannot be updated in place
            plan.launch(copy_kernel, last_cell, old_cell)
        by_gate = sums.reshape((layer.batch, *shape))
        plan.launch(qlstm, by_gate, peepholes, gains, offsets, units, old_cell, next_cell, output, **settings)
        if projection:
            plan.launch(
                qlstm_projection, output, projection, projection_bias, next_hidden, clip=projection_clip
            )
        plan.launch(copy_kernel, next_hidden.retyped(dsl.s8), step.dst.retyped(dsl.s8))
