"""The layers that carry a state from step to step."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from ...dtypes import Array
from ..common.activation import as_activation
from ..filtered_memory import svdf
from ..recurrent import gru, lstm, rnn
from ..recurrent_bytes import integer_lstm
from . import exact
from .reals import activate

States = tuple[Array, ...]
_ONE = 2**15  # in Q0.15


def _reals(*arrays: Array | None) -> list[Any]:
    return [0 if array is None else array.astype(np.float64) for array in arrays]


def _limited(x: Array, clip: float | None) -> Array:
    return x if clip is None else np.clip(x, -clip, clip)


def _functions(activations: Sequence[Any], clip: float | None) -> list[Callable[[Array], Array]]:
    def function(given: Any) -> Callable[[Array], Array]:
        return lambda x: activate(_limited(x, clip), as_activation(given))

    return [*map(function, activations)]


def _steps(
    step: Callable[..., States], src: Array, states: States, lengths: Array | None, reverse: bool
) -> States:
    """All outputs, then the last states. Those are stored in the type of the first ones after each step."""
    outputs = np.zeros((len(src), *states[0].shape), states[0].dtype)
    for time in range(len(src))[:: -1 if reverse else 1]:
        is_active = np.True_ if lengths is None else time < lengths[:, None]
        following = zip(step(*_reals(src[time], *states)), states, strict=True)
        states = tuple(np.where(is_active, new, old).astype(old.dtype) for new, old in following)
        outputs[time] = np.where(is_active, states[0], 0)
    return outputs, *states


@lstm.reference
def _lstm(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    recurrent: Array,
    hidden: Array,
    cell: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    peepholes: Array | None = None,
    norm: Array | None = None,
    projection: Array | None = None,
    projection_bias: Array | None = None,
    **options: Any,
) -> States:
    gate, squash, _ = _functions(options["activations"], options["clip"])
    _, _, of_cell = _functions(options["activations"], None)
    names = [name for name in ("input", "forget", "candidate", "output") if name != options["coupled"]]
    offsets, projection_offsets = _reals(bias, projection_bias)

    def step(x: Array, h: Array, c: Array) -> States:
        sums = np.split(x @ weights + h @ recurrent + offsets, len(names), axis=-1)

        def total(name: str, seen: Array | int = 0) -> Array:
            at = names.index(name)
            found = sums[at] if peepholes is None else sums[at] + peepholes[at] * seen
            if norm is None:
                return found
            spread = np.sqrt(found.var(-1, keepdims=True) + 1e-8)
            return np.asarray((found - found.mean(-1, keepdims=True)) / spread * norm[0, at] + norm[1, at])

        admitted = gate(total("input", c)) if "input" in names else 1 - gate(total("forget", c))
        kept = gate(total("forget", c)) if "forget" in names else 1 - admitted
        c = _limited(kept * c + admitted * squash(total("candidate")), options["cell_clip"])
        h = gate(total("output", c)) * of_cell(c)
        if projection is not None:
            h = _limited(h @ projection + projection_offsets, options["projection_clip"])
        return h, c

    return _steps(step, src, (hidden, cell), lengths, options["reverse"])


@gru.reference
def _gru(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    recurrent: Array,
    hidden: Array,
    bias: Array | None = None,
    recurrent_bias: Array | None = None,
    lengths: Array | None = None,
    **options: Any,
) -> States:
    gate, squash = _functions(options["activations"], options["clip"])
    offsets, recurrent_offsets = _reals(bias, recurrent_bias)

    def step(x: Array, h: Array) -> States:
        def remembered(state: Array) -> list[Array]:
            return np.split(state @ recurrent + recurrent_offsets, 3, axis=-1)

        given = np.split(x @ weights + offsets, 3, axis=-1)
        update, reset = (gate(given[at] + remembered(h)[at]) for at in range(2))
        memory = remembered(reset * h)[2] if options["reset_first"] else reset * remembered(h)[2]
        return ((1 - update) * squash(given[2] + memory) + update * h,)

    return _steps(step, src, (hidden,), lengths, options["reverse"])


@rnn.reference
def _rnn(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    recurrent: Array,
    hidden: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    **options: Any,
) -> States:
    (squash,), (offsets,) = _functions([options["activation"]], options["clip"]), _reals(bias)
    return _steps(
        lambda x, h: (squash(x @ weights + h @ recurrent + offsets),),
        src,
        (hidden,),
        lengths,
        options["reverse"],
    )


def _short(x: Any) -> Array:
    return np.asarray(np.clip(x, -_ONE, _ONE - 1))


def _high(a: Any, b: Any) -> Array:
    return _short((a * b + _ONE // 2) >> 15)


def _exp(x: Array, whole_bits: int) -> Array:
    """In Q0.15, of x <= 0. It is a series for the last quarter, times a factor for each bit of the rest."""
    quarters, rest = np.divmod(-x - 1, 1 << 13 - whole_bits)
    near = _ONE // 8 - (rest + 1 << whole_bits)
    square = _high(near, near)
    higher = _high(exact.divide_away(_high(square, square), 4) + _high(square, near), round(_ONE / 3))
    centre = round(math.exp(-1 / 8) * _ONE)
    result = _short(centre + _high(centre, near + exact.divide_away(higher + square, 2)))
    for bit in range(whole_bits + 2):
        result = np.where(quarters >> bit & 1, _high(result, round(math.exp(-(2**bit) / 4) * _ONE)), result)
    return result


def _twice_logistic(x: Array, whole_bits: int) -> Array:
    """Of |x|, in Q2.13, by three of Newton's steps."""
    half, one = (_exp(-abs(x), whole_bits) + _ONE) // 2, _ONE // 4
    estimate = round(48 / 17 * one) + _high(half, round(-32 / 17 * one))
    for _ in range(3):
        estimate = estimate + _short(4 * _high(estimate, one - _high(half, estimate)))
    return estimate


def _logistic(x: Array) -> Array:
    upper = _short(2 * _twice_logistic(x, 3))
    return np.select([x > 0, x < 0], [upper, _ONE - 1 - upper], _ONE // 2)


def _tanh(x: Array, whole_bits: int) -> Array:
    return np.asarray(np.sign(x) * _short(4 * _twice_logistic(x, whole_bits + 1) - _ONE))


def _rescaled(x: Array, factor: Any) -> Array:
    return exact.round_twice(x, *exact.fixed_point(np.float64(np.float32(factor))))


@integer_lstm.reference
def _integer_lstm(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    recurrent: Array,
    hidden: Array,
    cell: Array,
    bias: Array | None = None,
    **options: Any,
) -> States:
    """Without peepholes, norms and a projection, which the tests compare with LiteRT itself."""
    of_src, of_weights, of_recurrent, of_hidden, of_cell = map(exact.quantization_of, plan.inputs[:5])
    whole_bits, limit = 15 + round(math.log2(of_cell.scale)), np.trunc(options["cell_clip"] / of_cell.scale)

    def product(x: Array, of_x: dsl.Quantization, w: Array, of_w: dsl.Quantization, offsets: Any) -> Array:
        total = (x.astype(np.int64) - of_x.zero_point) @ w + offsets
        return _rescaled(total, np.array(of_w.scales) * of_x.scale * 2**12)

    def step(x: Array, h: Array, c: Array) -> States:
        given = _short(product(x, of_src, weights, of_weights, 0 if bias is None else bias))
        sums = _short(given + product(h, of_hidden, recurrent, of_recurrent, 0))
        *gates, candidate, output = np.split(sums, 3 if options["coupled"] else 4, axis=-1)
        kept = _logistic(gates[-1])
        admitted = _ONE - 1 - kept if options["coupled"] else _logistic(gates[0])
        added = exact.divide_away(admitted * _tanh(candidate, 3), _ONE << whole_bits)
        c = _limited(
            _short(exact.divide_away(kept * c.astype(np.int64), _ONE) + added),
            int(limit) if 0 < limit < _ONE else None,
        )
        steps = _rescaled(_logistic(output) * _tanh(c, whole_bits), 2.0**-30 / of_hidden.scale)
        return exact.stored(steps, plan.outputs[0]), c

    return _steps(step, src, (hidden, cell), None, reverse=False)


@svdf.reference
def _svdf(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    taps: Array,
    memory: Array,
    bias: Array | None = None,
    *,
    rank: int,
    activation: Any,
    fast_math: bool,
) -> States:
    # LiteRT combines these in f32.
    of_src, of_weights, of_taps, of_memory = np.array(
        [exact.quantization_of(each).scale for each in plan.inputs[:4]], np.float32
    )
    features = exact.centred(src, plan.inputs[0]) @ weights
    if plan.outputs[0].quantization:
        features = _short(_rescaled(features, of_src * of_weights / of_memory))
    following = np.concatenate([memory[..., 1:], features[..., None]], axis=-1)
    total = (following * taps).reshape(len(src), len(taps) // rank, rank * taps.shape[1]).sum(-1)
    total = total if bias is None else total + bias
    if scaling := plan.outputs[0].quantization:
        return exact.stored(_rescaled(total, of_memory * of_taps / scaling.scale), plan.outputs[0]), following
    return activate(total, as_activation(activation)), following
