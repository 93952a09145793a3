"""Moves transposes down the graph, where they meet their inverses. What is left lies at the edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from acl_gen.dsl import ops

from ..graph import Graph, GraphNode, GraphTensor, Origin
from .kinds import ALONG_AXES, ELEMENTWISE
from .rewriter import Rewriter

_PER_AXIS: dict[object, tuple[str, ...]] = {
    ops.pad: ("padding",),
    ops.strided_slice: ("begin", "end", "strides"),
}


class _Pending(NamedTuple):
    """A tensor that is `base`, once that is transposed to `order`."""

    base: GraphTensor
    order: tuple[int, ...]
    origins: tuple[Origin, ...] = ()


def sink_transposes(graph: Graph) -> Graph:
    return _Sinker(graph).run()


class _Sinker(Rewriter):
    def __init__(self, old: Graph) -> None:
        super().__init__(old)
        self._pending: dict[GraphTensor, _Pending] = {}
        self._producers = old.producers()
        self._states = {old.inputs[into] for _, into in old.states}  # which are updated as they lie
        self._made: dict[tuple[GraphTensor, tuple[int, ...]], GraphTensor] = {}

    def current(self, tensor: GraphTensor) -> GraphTensor:
        if tensor in self._pending:
            return self._transposed(tensor, range(tensor.rank))
        return super().current(tensor)

    def _composed(self, tensor: GraphTensor, order: Sequence[int]) -> _Pending:
        as_it_is = tuple(range(tensor.rank))
        base, inner, origins = self._pending.get(tensor) or _Pending(self.current(tensor), as_it_is)
        return _Pending(base, tuple(inner[axis] for axis in order), origins or self.graph.origins)

    def _transposed(self, tensor: GraphTensor, order: Sequence[int]) -> GraphTensor:
        base, order, origins = self._composed(tensor, order)
        if (base, order) not in self._made:
            moved = [axis for axis in order if base.shape[axis] not in (0, 1)]
            outer, self.graph.origins = self.graph.origins, origins
            if moved == sorted(moved) and base.data is None:
                self._made[base, order] = self.graph.reshape(base, [base.shape[axis] for axis in order])
            else:
                self._made[base, order] = self.graph.transpose(base, order)
            self.graph.origins = outer
        return self._made[base, order]

    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        if node.operator is ops.transpose:
            pending = self._composed(node.source, node.arguments["order"])
            if list(pending.order) == sorted(pending.order):
                return [pending.base]
            self._pending[node.result] = pending._replace(origins=_as_transposes(node.origins))
            return []
        if node.operator is ops.fully_connected:
            return self._reorder_weights(node)
        inputs = [tensor for tensor in node.inputs if tensor]
        whole = [t for t in inputs if t.shape == node.result.shape or node.operator not in ELEMENTWISE]
        leader = next((self._pending[tensor] for tensor in whole if tensor in self._pending), None)
        by_channel = any(t.quantization and len(t.quantization.scales) > 1 for t in (*inputs, *node.outputs))
        appends = node.operator is ops.concatenate and node.source in self._states
        if leader is None or by_channel or appends:
            return None
        order = leader.order
        inverse = [order.index(axis) for axis in range(len(order))]
        if node.operator is None:
            if node.result.shape != node.source.shape:
                return None
            result = self.graph.retype(leader.base, node.result.dtype, node.result.quantization)
        elif (arguments := _reordered(node, order, inverse)) is None:
            return None
        else:
            operands = [self._transposed(self._widened(tensor, len(order)), inverse) for tensor in inputs]
            result = self.graph.apply(node.operator, *operands, **arguments)
        if result.rank < len(order):
            kept = [axis for axis in order if axis not in arguments["axis"]]  # type: ignore[index]
            order = tuple(sorted(kept).index(axis) for axis in kept)
        self._pending[node.result] = _Pending(result, order, leader.origins)
        return []

    def _reorder_weights(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        """After a transpose and a flatten, reorder the rows of the weights in the place of the data."""
        flatten, weights = self._producers.get(node.source), node.inputs[1]
        if not (flatten and flatten.operator is None and flatten.source in self._pending):
            return None
        (base, order, _), shape = self._pending[flatten.source], flatten.source.shape
        whole_rows = order[0] == 0 and math.prod(shape[1:]) == node.source.shape[-1] != 0
        if not (whole_rows and weights and weights.data is not None and base.dtype == node.source.dtype):
            return None
        by_axis = self.graph.reshape(weights, (*shape[1:], weights.shape[1]))
        moved = self.graph.transpose(
            by_axis, [*(order.index(axis) - 1 for axis in range(1, len(order))), len(order) - 1]
        )
        operands = [self.graph.view(base, node.source.info), self.graph.reshape(moved, weights.shape)]
        bias = [tensor and self.current(tensor) for tensor in node.inputs[2:]]
        return self.graph.add(ops.fully_connected, [*operands, *bias], node.arguments)

    def _widened(self, tensor: GraphTensor, rank: int) -> GraphTensor:
        if tensor.rank == rank:
            return tensor
        return self.graph.reshape(self.current(tensor), (*[1] * (rank - tensor.rank), *tensor.shape))


def _as_transposes(origins: tuple[Origin, ...]) -> tuple[Origin, ...]:
    """Importers add transposes of their own, which are not the work of the node that they came with."""
    return tuple(o if o.kind.lower() == "transpose" else Origin("Transpose", o.name) for o in origins)


def _reordered(node: GraphNode, order: Sequence[int], inverse: Sequence[int]) -> dict[str, Any] | None:
    """The node's arguments for inputs that are not yet transposed, if it can take those."""
    arguments = dict(node.arguments)
    if node.operator in ALONG_AXES:
        axis = arguments.get("axis", -1)
        if isinstance(axis, int) and "keepdims" not in node.operator.parameters:
            return arguments | {"axis": order[axis]}
        axes = (axis,) if isinstance(axis, int) else axis
        return arguments | {"axis": tuple(order[each] for each in axes)}
    keys = _PER_AXIS.get(node.operator, ())
    if (
        keys
        and all(len(arguments[key]) == len(order) for key in keys)
        and not any("mask" in key for key in arguments)
    ):
        return arguments | {key: tuple(arguments[key][axis] for axis in inverse) for key in keys}
    return arguments if node.operator in ELEMENTWISE else None
