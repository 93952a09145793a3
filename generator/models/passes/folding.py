"""Folds the neighbours of a convolution into its weights and its padding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.ops.common.sliding import explicit_padding

from ..graph import Graph, GraphNode, GraphTensor, constant
from .kinds import CONVOLUTIONS, WEIGHTED, activation_of
from .rewriter import Rewriter


def fold_into_weights(graph: Graph) -> Graph:
    """A factor and an offset for each output channel, as batch normalization has, cost nothing there."""
    with np.errstate(all="ignore"):  # weights may be infinite or NaN
        return _Affine(graph).run()


def fold_padding(graph: Graph) -> Graph:
    return _Padding(graph).run()


class _Affine(Rewriter):
    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        if node.operator not in WEIGHTED or not node.result.dtype.is_float:
            return None
        src, weights, bias = [*self.inputs(node), None][:3]
        if (
            weights is None
            or weights.data is None
            or weights.dtype != node.result.dtype
            or (bias and bias.data is None)
        ):
            return None
        factor = np.ones(weights.shape[-1])
        offset = factor * (bias.data if bias and bias.data is not None else 0)
        last, origins = node, list(node.origins)
        while activation_of(last).function == "identity" and (following := self.only_consumer(last.result)):
            if (step := _affine(following, last.result)) is None:
                break
            factor, offset, last = factor * step[0], offset * step[0] + step[1], following
            origins += following.origins
            self.replaced[last.result] = last.result  # nothing else reads it
        if last is node:
            return None
        self.graph.origins = tuple(dict.fromkeys(origins))
        folded = (
            constant(data, weights.dtype, name=weights.name) for data in (weights.data * factor, offset)
        )
        arguments = {**node.arguments, "activation": activation_of(last)}
        self.replaced[last.result] = self.graph.apply(node.operator, src, *folded, **arguments)
        return []


def _affine(node: GraphNode, x: GraphTensor) -> tuple[Array | int, Array | int] | None:
    """The factor and the offset that the node applies to each channel of `x`, if that is all it does."""
    if node.operator not in (ops.add, ops.sub, ops.mul, ops.div) or node.result.info != x.info:
        return None
    first = node.inputs[0] is x
    other = node.inputs[1 if first else 0]
    if other is None or other.data is None or any(extent != 1 for extent in other.shape[:-1]):
        return None
    values = other.data.astype(np.float64).ravel()
    if not np.isfinite(values).all():
        return None
    if node.operator is ops.div:
        return (1 / values, 0) if first and values.all() else None
    if node.operator is ops.sub:
        return (1, -values) if first else (-1, values)
    return (values, 0) if node.operator is ops.mul else (1, values)


class _Padding(Rewriter):
    def __init__(self, old: Graph) -> None:
        super().__init__(old)
        self._producers = old.producers()

    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        pad = self._producers.get(node.source) if node.operator in CONVOLUTIONS else None
        if pad is None or pad.operator is not ops.pad or node.operator is None:
            return None
        batch, *spatial, channels = pad.arguments["padding"]
        zero = pad.source.quantization.zero_point if pad.source.quantization else 0
        is_constant = pad.arguments.get("mode", "constant") == "constant"
        if not is_constant or pad.arguments.get("value") not in (None, zero) or any((*batch, *channels)):
            return None
        _, weights, *bias = self.inputs(node)
        assert weights
        geometry = (weights.shape[: len(spatial)], node.arguments["stride"], node.arguments["dilation"])
        own = explicit_padding(node.arguments["padding"], node.source.view, *geometry)
        padding = tuple((a + c, b + d) for (a, b), (c, d) in zip(own, spatial, strict=True))
        self.graph.origins = pad.origins + node.origins
        inputs = [self.current(pad.source), weights, *bias]
        return self.graph.add(node.operator, inputs, {**node.arguments, "padding": padding})
