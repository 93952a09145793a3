"""LSTM, GRU and plain RNN layers of floats.

The inputs of all steps meet their weights in one product. Each step is then a product of the last output,
and one kernel for the gates.
"""

from collections.abc import Callable
from typing import Literal

from acl_gen import dsl

from .common.activation import Activation, ActivationLike, as_activation
from .common.fused import Fused
from .common.types import FLOATS
from .movement import copy_kernel
from .recurrence import Recurrence, check_shapes, is_active, launch_product

Function = Callable[[dsl.Value], dsl.Value]
# The gate that is 1 minus the other, and has no weights of its own.
Coupled = Literal["input", "forget"] | None

Limit = tuple[float, ...]  # of a magnitude, or none

_NORM_EPSILON = 1e-8
_LENGTHS = dsl.Input("b", dsl.s32, optional=True)
_LOGISTIC, _TANH = Activation("logistic"), Activation("tanh")


def _function(given: ActivationLike | Function) -> Activation | Function:
    return given if callable(given) else as_activation(given)


def _limit(clip: float | None) -> Limit:
    return () if clip is None else (clip,)


def _limited(x: dsl.Value, limit: Limit) -> dsl.Value:
    return dsl.clip(x, -limit[0], limit[0]) if limit else x


def _applied(function: Activation | Function, x: dsl.Value, limit: Limit = ()) -> dsl.Value:
    x = _limited(x, limit)
    if callable(function):
        return function(x)
    given = function.arguments()
    return Fused(
        given.get("clip"), given.get("activation", "identity"), given.get("coefficients", ())
    ).of_real(x)


def _store_output(
    new: dsl.Value,
    before: dsl.Tensor,
    after: dsl.Tensor,
    dst: dsl.Tensor,
    lengths: dsl.Tensor | None,
    time: int,
) -> None:
    """Past the end of its sequence, a row keeps its state and gives zeros."""
    if lengths is None:
        after[...], dst[...] = new, new
    else:
        after[...] = dsl.where(is_active(lengths, time), new, before[...])
        dst[...] = dsl.where(is_active(lengths, time), new, 0)


def _normalized(x: dsl.Value, axis: dsl.Value) -> dsl.Value:
    centred = x - dsl.mean(x, axis)
    return centred * (1 / dsl.sqrt(dsl.mean(centred * centred, axis) + _NORM_EPSILON))


@dsl.kernel(
    operands={
        "inputs": dsl.Input("b gate k"),
        "recurrent": dsl.Input("b gate k"),
        "peep": dsl.Input("gate k", optional=True),
        "norm": dsl.Input("2 gate k", optional=True),
        "mask": _LENGTHS,
        "hidden": dsl.Input("b k"),
        "cell": dsl.Input("b k"),
        "next_hidden": dsl.Output("b k"),
        "next_cell": dsl.Output("b k"),
        "dst": dsl.Output("b k"),
    },
    dtypes=FLOATS,
    name="lstm_step",
)
def _lstm_step(
    inputs: dsl.Tensor,
    recurrent: dsl.Tensor,
    peep: dsl.Tensor | None,
    norm: dsl.Tensor | None,
    mask: dsl.Tensor | None,
    hidden: dsl.Tensor,
    cell: dsl.Tensor,
    next_hidden: dsl.Tensor,
    next_cell: dsl.Tensor,
    dst: dsl.Tensor,
    time: int,
    limit: Limit = (),
    cell_limit: Limit = (),
    coupled: Coupled = None,
    functions: tuple[Activation | Function, ...] = (_LOGISTIC, _TANH, _TANH),
) -> None:
    """`limit` is that of a gate's sum. `norm` holds the gains, then the offsets."""
    b, k = dst.axes
    dsl.require(inputs.shape[1] == (3 if coupled else 4), "an LSTM has 4 gates, or 3 if two are coupled")

    def gate(at: int, function: Activation | Function, seen: dsl.Value | None = None) -> dsl.Value:
        x = inputs[b, at, k] + recurrent[b, at, k]
        if peep is not None and seen is not None:
            x += peep[at, k] * seen
        if norm is not None:
            x = _normalized(x, k) * norm[0, at, k] + norm[1, at, k]
        return _applied(function, x, limit)

    of_gates, of_candidate, of_cell = functions
    last, first = 2 if coupled else 3, gate(0, of_gates, cell[...])
    admitted = 1 - first if coupled == "input" else first
    kept = first if coupled == "input" else 1 - first if coupled else gate(1, of_gates, cell[...])
    new = _limited(kept * cell[...] + admitted * gate(last - 1, of_candidate), cell_limit)
    _store_output(gate(last, of_gates, new) * _applied(of_cell, new), hidden, next_hidden, dst, mask, time)
    next_cell[...] = new if mask is None else dsl.where(is_active(mask, time), new, cell[...])


@dsl.kernel(
    operands={"dst": dsl.InOut("..."), "hidden": dsl.Output("...")}, dtypes=FLOATS, name="lstm_projected"
)
def _keep_projection(dst: dsl.Tensor, hidden: dsl.Tensor, limit: Limit = ()) -> None:
    dst[...] = hidden[...] = _limited(dst[...], limit)


@dsl.operator(
    forms=[dsl.Form(dsl.f32), dsl.Form(dsl.f16, {"lengths": True, "reverse": True})], acl="NELSTMLayer"
)
def lstm(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    recurrent: dsl.View,
    hidden: dsl.View,
    cell: dsl.View,
    bias: dsl.View | None = None,
    lengths: dsl.View | None = None,
    peepholes: dsl.View | None = None,
    norm: dsl.View | None = None,
    projection: dsl.View | None = None,
    projection_bias: dsl.View | None = None,
    *,
    reverse: bool = False,
    coupled: Coupled = None,
    activations: tuple[ActivationLike | Function, ...] = ("logistic", "tanh", "tanh"),
    clip: float | None = None,
    cell_clip: float | None = None,
    projection_clip: float | None = None,
    fast_math: bool = False,
) -> None:
    """An LSTM over src (time, batch, ci). It gives the outputs of all steps, then its last two states.

    It starts from the states `hidden` and `cell` (batch, n). The weights (ci, 4 n), `recurrent` (n, 4 n) and
    the bias hold the input, forget, candidate and output gates side by side. They may be as narrow as those
    of fully_connected. A `coupled` gate is 1 minus the other, and is left out. `activations` are those of the
    gates, the candidate and the cell. Past its entry of `lengths`, a row keeps its state and gives zeros.
    `peepholes` (gates, n) weigh the cell. `norm` (2, gates, n) has the gains and offsets of a layer norm of
    each gate. A `projection` (n, m) makes `hidden` and the outputs m wide.
    """
    layer = Recurrence(plan, src, hidden, reverse)
    gates, size, width = 3 if coupled else 4, cell.shape[-1] if cell.rank else 0, hidden.shape[1]
    check_shapes(
        cell=(cell, (layer.batch, size if projection else width)),
        peepholes=(peepholes, (gates, size)),
        norm=(norm, (2, gates, size)),
        projection=(projection, (size, width)),
    )
    if len(activations) != 3 or (projection and lengths):
        raise dsl.ArgumentError("it takes 3 activations, and no lengths together with a projection")
    inputs = layer.products(src, weights, bias, (gates, size), fast_math)
    sums = plan.temporary(inputs.shape[1:], src.dtype)
    (last_hidden, next_hidden), (last_cell, next_cell) = layer.carried(hidden), layer.carried(cell)
    unprojected, unused, old_cell = (plan.temporary(cell.shape, src.dtype) for _ in range(3))
    settings = {
        "limit": _limit(clip),
        "cell_limit": _limit(cell_clip),
        "coupled": coupled,
        "functions": tuple(map(_function, activations)),
    }
    for step in layer.steps():
        launch_product(plan, last_hidden, recurrent, None, sums, fast_math)
        if norm:  # each point reads the whole row of the cell, so that cannot be updated in place
            plan.launch(copy_kernel, last_cell, old_cell)
        seen = old_cell if norm else last_cell
        before = (seen, seen) if projection else (last_hidden, seen)
        after = (unprojected, next_cell, unused) if projection else (next_hidden, next_cell, step.dst)
        plan.launch(
            _lstm_step,
            step.of(inputs),
            sums,
            peepholes,
            norm,
            lengths,
            *before,
            *after,
            time=step.time,
            **settings,
        )
        if projection:
            launch_product(plan, unprojected, projection, projection_bias, step.dst, fast_math)
            plan.launch(_keep_projection, step.dst, next_hidden, limit=_limit(projection_clip))


@dsl.kernel(
    operands={
        "inputs": dsl.Input("b 3 k"),
        "recurrent": dsl.Input("b 3 k"),
        "hidden": dsl.Input("b k"),
        "dst": dsl.Output("b k"),
    },
    dtypes=FLOATS,
    name="gru_reset",
)
def _gru_reset(
    inputs: dsl.Tensor,
    recurrent: dsl.Tensor,
    hidden: dsl.Tensor,
    dst: dsl.Tensor,
    limit: Limit = (),
    function: Activation | Function = _LOGISTIC,
) -> None:
    """The last output times the reset gate."""
    b, k = dst.axes
    dst[...] = _applied(function, inputs[b, 1, k] + recurrent[b, 1, k], limit) * hidden[...]


@dsl.kernel(
    operands={
        "inputs": dsl.Input("b 3 k"),
        "recurrent": dsl.Input("b 3 k"),
        "mask": _LENGTHS,
        "hidden": dsl.Input("b k"),
        "next_hidden": dsl.Output("b k"),
        "dst": dsl.Output("b k"),
    },
    dtypes=FLOATS,
    name="gru_step",
)
def _gru_step(
    inputs: dsl.Tensor,
    recurrent: dsl.Tensor,
    mask: dsl.Tensor | None,
    hidden: dsl.Tensor,
    next_hidden: dsl.Tensor,
    dst: dsl.Tensor,
    time: int,
    limit: Limit = (),
    resets: bool = True,
    functions: tuple[Activation | Function, ...] = (_LOGISTIC, _TANH),
) -> None:
    """With `resets`, the reset gate has yet to weigh the recurrent part of the candidate."""
    b, k = dst.axes
    update, reset = (_applied(functions[0], inputs[b, at, k] + recurrent[b, at, k], limit) for at in range(2))
    remembered = reset * recurrent[b, 2, k] if resets else recurrent[b, 2, k]
    candidate = _applied(functions[1], inputs[b, 2, k] + remembered, limit)
    _store_output(candidate + update * (hidden[...] - candidate), hidden, next_hidden, dst, mask, time)


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.f32, {"reset_first": True, "lengths": True})])
def gru(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    recurrent: dsl.View,
    hidden: dsl.View,
    bias: dsl.View | None = None,
    recurrent_bias: dsl.View | None = None,
    lengths: dsl.View | None = None,
    *,
    reverse: bool = False,
    reset_first: bool = False,
    activations: tuple[ActivationLike | Function, ...] = ("logistic", "tanh"),
    clip: float | None = None,
    fast_math: bool = False,
) -> None:
    """As lstm, with one state, and the update gate, the reset gate and the candidate side by side.

    The reset gate weighs the recurrent product, as in PyTorch, or with `reset_first`, the state before it.
    """
    layer, size = Recurrence(plan, src, hidden, reverse), hidden.shape[-1]
    check_shapes(recurrent=(recurrent, (size, 3 * size)), recurrent_bias=(recurrent_bias, (3 * size,)))
    if len(activations) != 2:
        raise dsl.ArgumentError("it takes 2 activations: of the gates, and of the candidate")
    inputs, functions = (
        layer.products(src, weights, bias, (3, size), fast_math),
        tuple(map(_function, activations)),
    )
    sums, reset = plan.temporary(inputs.shape[1:], src.dtype), plan.temporary(hidden.shape, src.dtype)
    last, following = layer.carried(hidden)

    def multiply(state: dsl.View, first: int, stop: int) -> None:
        columns = slice(first * size, stop * size)
        own_bias = recurrent_bias and recurrent_bias[columns]
        launch_product(plan, state, recurrent[:, columns], own_bias, sums[:, first:stop], fast_math)

    for step in layer.steps():
        multiply(last, 0, 2 if reset_first else 3)
        if reset_first:
            plan.launch(
                _gru_reset, step.of(inputs), sums, last, reset, limit=_limit(clip), function=functions[0]
            )
            multiply(reset, 2, 3)
        settings = {
            "time": step.time,
            "limit": _limit(clip),
            "resets": not reset_first,
            "functions": functions,
        }
        plan.launch(_gru_step, step.of(inputs), sums, lengths, last, following, step.dst, **settings)


@dsl.kernel(
    operands={
        "inputs": dsl.Input("b k"),
        "recurrent": dsl.Input("b k"),
        "mask": _LENGTHS,
        "hidden": dsl.Input("b k"),
        "next_hidden": dsl.Output("b k"),
        "dst": dsl.Output("b k"),
    },
    dtypes=FLOATS,
    name="rnn_step",
)
def _rnn_step(
    inputs: dsl.Tensor,
    recurrent: dsl.Tensor,
    mask: dsl.Tensor | None,
    hidden: dsl.Tensor,
    next_hidden: dsl.Tensor,
    dst: dsl.Tensor,
    time: int,
    limit: Limit = (),
    function: Activation | Function = _TANH,
) -> None:
    _store_output(
        _applied(function, inputs[...] + recurrent[...], limit), hidden, next_hidden, dst, mask, time
    )


@dsl.operator(forms=[dsl.Form(dsl.f32)], acl="NERNNLayer")
def rnn(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    recurrent: dsl.View,
    hidden: dsl.View,
    bias: dsl.View | None = None,
    lengths: dsl.View | None = None,
    *,
    reverse: bool = False,
    activation: ActivationLike | Function = "tanh",
    clip: float | None = None,
    fast_math: bool = False,
) -> None:
    """As lstm, with one state and no gates: each output is activation(src · weights + the last · recurrent +
    bias).
    """
    layer = Recurrence(plan, src, hidden, reverse)
    inputs = layer.products(src, weights, bias, hidden.shape[1:], fast_math)
    sums, (last, following) = plan.temporary(hidden.shape, src.dtype), layer.carried(hidden)
    for step in layer.steps():
        launch_product(plan, last, recurrent, None, sums, fast_math)
        settings = {"time": step.time, "limit": _limit(clip), "function": _function(activation)}
        plan.launch(_rnn_step, step.of(inputs), sums, lengths, last, following, step.dst, **settings)
