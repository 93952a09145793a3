"""ONNX's LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.ops.common.activation import Activation

from ... import kernels
from ...errors import need, printable
from ...graph import GraphTensor, constant
from .. import movement
from .operation import Converter, Operation

_Function = Activation | Callable[[dsl.Value], dsl.Value]
_DIRECTIONS = {
    "forward": (False,),
    "reverse": (True,),
    "bidirectional": (False, True),
}  # whether each runs backwards
_INPUT, _OUTPUT, _FORGET, _CANDIDATE = range(4)  # as an LSTM's weights hold its gates


@dataclass(frozen=True)
class _HardSigmoid:
    alpha: float
    beta: float

    def __call__(self, x: dsl.Value) -> dsl.Value:
        return dsl.clip(self.alpha * x + self.beta, 0, 1)


@dataclass(frozen=True)
class _ThresholdedRelu:
    alpha: float

    def __call__(self, x: dsl.Value) -> dsl.Value:
        return dsl.where(x > self.alpha, x, 0)


# Each with the defaults of the alpha and the beta that it takes.
_FUNCTIONS: dict[str, tuple[Callable[..., _Function], tuple[float, ...]]] = {
    "affine": (lambda alpha, beta: Activation("linear", alpha, beta), (1, 0)),
    "elu": (lambda alpha: Activation("elu", alpha), (1,)),
    "hardsigmoid": (_HardSigmoid, (0.2, 0.5)),
    "leakyrelu": (lambda alpha: Activation("leaky_relu", alpha), (0.01,)),
    "relu": (lambda: Activation("relu"), ()),
    "scaledtanh": (lambda alpha, beta: Activation("tanh", alpha, beta), (1, 1)),
    "sigmoid": (lambda: Activation("logistic"), ()),
    "softplus": (lambda: Activation("soft_relu"), ()),
    "softsign": (lambda: kernels.softsign, ()),
    "tanh": (lambda: Activation("tanh"), ()),
    "thresholdedrelu": (_ThresholdedRelu, (1,)),
}


def _activations(op: Operation, defaults: Sequence[str], directions: int) -> list[tuple[_Function, ...]]:
    """For each direction. The lists of alphas and betas have entries only for the functions that take one."""
    names = [name.decode(errors="replace") for name in op.attribute("activations", [])] or [
        *defaults
    ] * directions
    need(len(names) >= len(defaults) * directions, f"it needs {len(defaults)} activations for each direction")
    numbers, functions = [iter(op.attribute(f"activation_{name}", [])) for name in ("alpha", "beta")], []
    for name in names:
        need(
            name.lower() in _FUNCTIONS, f"its activation {printable(name)} is none of {', '.join(_FUNCTIONS)}"
        )
        make, usual = _FUNCTIONS[name.lower()]
        functions.append(make(*map(next, numbers, usual)))
    return [tuple(functions[at * len(defaults) :][: len(defaults)]) for at in range(directions)]


class _OneWay:
    """The operands of one direction of a node, as the catalogue takes them."""

    def __init__(self, op: Operation, position: int, src: GraphTensor, gates: int) -> None:
        self.op, self.src, self._position, self._gates, self._size = op, src, position, gates, op[2].shape[-1]

    def _own(self, tensor: GraphTensor, axis: int = 0) -> GraphTensor:
        part = movement.sliced(self.op.graph, tensor, {axis: slice(self._position, self._position + 1)})
        return movement.squeeze(self.op.graph, part, [axis])

    def by_gate(self, tensor: GraphTensor, count: int, order: Sequence[int]) -> GraphTensor:
        """The chosen ones of the `count` gates that lie along its first axis."""
        parts = movement.split(self.op.graph, tensor, 0, [self._size] * count)
        return (
            tensor
            if [*order] == [*range(count)]
            else self.op.graph.apply(ops.concatenate, *(parts[at] for at in order), axis=0)
        )

    def weights(self, order: Sequence[int]) -> list[GraphTensor]:
        matrices = (self.by_gate(self._own(self.op[at]), self._gates, order) for at in (1, 2))
        return [self.op.graph.transpose(matrix, (1, 0)) for matrix in matrices]

    def biases(self, order: Sequence[int]) -> list[GraphTensor | None]:
        """Those of the input and of the state."""
        if not self.op.optional(3):
            return [None, None]
        halves = movement.split(self.op.graph, self._own(self.op[3]), 0, [self._gates * self._size] * 2)
        return [self.by_gate(half, self._gates, order) for half in halves]

    def bias(self, order: Sequence[int]) -> GraphTensor | None:
        first, second = self.biases(order)
        return first and self.op.graph.apply(ops.add, first, second)

    def state(self, position: int) -> GraphTensor:
        if given := self.op.optional(position):
            return self._own(given, self.op.attribute("layout", 0))
        return movement.broadcast(self.op.graph, constant(0, self.src.dtype), (self.src.shape[1], self._size))

    def peepholes(self, order: Sequence[int]) -> GraphTensor | None:
        """The candidate has none, and its row is not read."""
        if not self.op.optional(7):
            return None
        rows = self.by_gate(
            self._own(self.op[7]), 3, [_INPUT if gate == _CANDIDATE else gate for gate in order]
        )
        return self.op.graph.reshape(rows, (len(order), self._size))


_Layer = Callable[[_OneWay, tuple[_Function, ...], dict[str, Any]], list[GraphTensor]]


def _lstm(own: _OneWay, functions: tuple[_Function, ...], arguments: dict[str, Any]) -> list[GraphTensor]:
    op, is_coupled = own.op, own.op.attribute("input_forget")
    order = (_INPUT, _CANDIDATE, _OUTPUT) if is_coupled else (_INPUT, _FORGET, _CANDIDATE, _OUTPUT)
    operands = [own.src, *own.weights(order), own.state(5), own.state(6), own.bias(order), op.optional(4)]
    arguments |= {"activations": functions, "coupled": "forget" if is_coupled else None}
    return op.graph.add(ops.lstm, [*operands, own.peepholes(order)], arguments)


def _gru(own: _OneWay, functions: tuple[_Function, ...], arguments: dict[str, Any]) -> list[GraphTensor]:
    op, order = own.op, range(3)
    operands = [own.src, *own.weights(order), own.state(5), *own.biases(order), op.optional(4)]
    arguments |= {"activations": functions, "reset_first": not op.attribute("linear_before_reset")}
    return op.graph.add(ops.gru, operands, arguments)


def _rnn(own: _OneWay, functions: tuple[_Function, ...], arguments: dict[str, Any]) -> list[GraphTensor]:
    operands = [own.src, *own.weights([0]), own.state(5), own.bias([0]), own.op.optional(4)]
    return own.op.graph.add(ops.rnn, operands, arguments | {"activation": functions[0]})


def _recurrent(op: Operation, layer: _Layer, gates: int, defaults: Sequence[str]) -> list[GraphTensor]:
    graph, directions = op.graph, _DIRECTIONS[op.choice("direction", _DIRECTIONS, "forward")]
    is_batch_first = op.choice("layout", (0, 1), 0)
    fits = op[0].rank == op[1].rank == op[2].rank == 3 and op[1].shape[0] == op[2].shape[0] == len(directions)
    need(fits, f"weights {op[1].shape} and {op[2].shape} do not suit shape {op[0].shape} and its direction")
    size = op[2].shape[-1]
    need(op.attribute("hidden_size", size) == size, f"its hidden_size must be {size}, as in its weights")
    op.ignore("output_sequence")  # of opset 6, where it only says whether the first output is there
    src = graph.transpose(op[0], (1, 0, 2)) if is_batch_first else op[0]
    each_direction = enumerate(zip(directions, _activations(op, defaults, len(directions)), strict=True))
    results = [
        layer(_OneWay(op, at, src, gates), functions, {"reverse": reverse, "clip": op.attribute("clip")})
        for at, (reverse, functions) in each_direction
    ]
    joined = []
    for parts in zip(*results, strict=True):
        first, *others = (movement.unsqueeze(graph, part, [-3]) for part in parts)
        whole = graph.apply(ops.concatenate, first, *others, axis=-3) if others else first
        batch_first = (whole.rank - 2, *range(whole.rank - 2), whole.rank - 1)
        joined.append(graph.transpose(whole, batch_first) if is_batch_first else whole)
    return joined


CONVERTERS: dict[str, Converter] = {
    "GRU": lambda op: _recurrent(op, _gru, 3, ("sigmoid", "tanh")),
    "LSTM": lambda op: _recurrent(op, _lstm, 4, ("sigmoid", "tanh", "tanh")),
    "RNN": lambda op: _recurrent(op, _rnn, 1, ("tanh",)),
}
