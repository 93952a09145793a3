"""Examples of the layers that carry a state from step to step. `width` is that of the state."""

import math
from typing import Any

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array

from ..filtered_memory import svdf
from ..recurrent import gru, lstm, rnn
from ..recurrent_bytes import integer_lstm
from .sampling import Rng, example_of, integers, layer_info, normal, random_data

# Each step rounds its sums and its states, and the next one builds on those.
_OF_STEPS = {dsl.f32: dsl.Tolerance(absolute=4e-6), dsl.f16: dsl.Tolerance(absolute=8e-3)}


def _layer(dtype: dsl.DType, width: int, rng: Rng, gates: int, states: int) -> list[Array | None]:
    """The input, both weights, the states and a bias."""
    (time, batch), (inputs,), columns = integers(rng, 1, 3, 2), integers(rng, 1, 9), gates * width
    weights = [normal(rng, dtype, rows, columns) / math.sqrt(rows + 1) for rows in (inputs, width)]
    first = [normal(rng, dtype, batch, width) / 2 for _ in range(states)]
    return [normal(rng, dtype, time, batch, inputs), *weights, *first, normal(rng, dtype, columns)]


def _lengths(src: Array | None, rng: Rng, is_wanted: bool) -> Array | None:
    assert src is not None
    return rng.integers(0, len(src) + 1, src.shape[1], np.int32) if is_wanted else None


@lstm.example
def _lstm_example(
    dtype: dsl.DType, width: int, rng: Rng, *, lengths: bool = False, peepholes: bool = False, **options: Any
) -> dsl.Example:
    gates = 3 if options.get("coupled") else 4
    arrays = _layer(dtype, width, rng, gates, states=2)
    arrays += [_lengths(arrays[0], rng, lengths), normal(rng, dtype, gates, width) if peepholes else None]
    return example_of(arrays, options, _OF_STEPS[dtype])


@gru.example
def _gru_example(
    dtype: dsl.DType, width: int, rng: Rng, *, lengths: bool = False, **options: Any
) -> dsl.Example:
    arrays = _layer(dtype, width, rng, gates=3, states=1)
    arrays += [normal(rng, dtype, 3 * width), _lengths(arrays[0], rng, lengths)]
    return example_of(arrays, options, _OF_STEPS[dtype])


@rnn.example
def _rnn_example(
    dtype: dsl.DType, width: int, rng: Rng, *, lengths: bool = False, **options: Any
) -> dsl.Example:
    arrays = _layer(dtype, width, rng, gates=1, states=1)
    return example_of([*arrays, _lengths(arrays[0], rng, lengths)], options, _OF_STEPS[dtype])


def _symmetric(shape: tuple[int, ...], dtype: dsl.DType, scale: float) -> dsl.TensorInfo:
    return dsl.TensorInfo(shape, dtype, dsl.Quantization(scale))


@integer_lstm.example
def _integer_lstm_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    (time, batch), (inputs,) = integers(rng, 1, 3, 2), integers(rng, 1, 9)
    columns = (3 if options.get("coupled") else 4) * width
    infos = [
        layer_info((time, batch, inputs), dtype, rng),
        *(_symmetric((rows, columns), dsl.qsymm8, 2**-6 / math.sqrt(rows + 1)) for rows in (inputs, width)),
        dsl.TensorInfo((batch, width), dtype, dsl.Quantization(2**-7, *integers(rng, -9, 9))),
        _symmetric((batch, width), dsl.qsymm16, 2**-12),
    ]
    data = [*(random_data(info, rng) for info in infos), rng.integers(-9999, 9999, columns, np.int32)]
    return dsl.Example([*infos, dsl.TensorInfo((columns,), dsl.s32)], options, dict(enumerate(data)))


@svdf.example
def _svdf_example(dtype: dsl.DType, width: int, rng: Rng, *, rank: int = 2, **options: Any) -> dsl.Example:
    (batch,), (inputs, steps), features = integers(rng, 1, 3), integers(rng, 2, 9, 2), rank * width
    shapes = (batch, inputs), (inputs, features), (features, steps), (batch, features, steps), (width,)
    if dtype.is_float:
        arrays = [normal(rng, dtype, *shape) / 2 for shape in shapes]
        return example_of(arrays, {"rank": rank, **options}, _OF_STEPS[dtype])
    infos = [
        layer_info(shapes[0], dtype, rng),
        _symmetric(shapes[1], dsl.qsymm8, 0.01),
        *(_symmetric(shape, dsl.qsymm16, 0.002) for shape in shapes[2:4]),
        dsl.TensorInfo(shapes[4], dsl.s32),
    ]
    data = [random_data(info, rng) for info in infos[:2]]
    data += [rng.integers(-999, 999, info.shape, info.dtype.numpy) for info in infos[2:]]
    arguments = {"rank": rank, "quantization": dsl.Quantization(0.07, -5), **options}
    return dsl.Example(infos, arguments, dict(enumerate(data)))
