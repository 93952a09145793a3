"""Finds the layer norms, RMS norms and GELUs that an exporter has spelled out, and makes each one node."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops, sizes

from .. import kernels, moments
from ..graph import Graph, GraphNode, GraphTensor, constant
from ..transformer_kernels import quick_gelu
from .kinds import activation_of
from .matching import Matcher


def fuse_norms(graph: Graph) -> Graph:
    return _Norms(graph).run()


def fuse_gelus(graph: Graph) -> Graph:
    return _Gelus(graph).run()


class _Normal(NamedTuple):
    """`source` over its deviation along the last axis, times the scale, plus the bias."""

    source: GraphTensor
    centres: bool
    epsilon: float
    scale: GraphTensor | None = None
    bias: GraphTensor | None = None


class _Norms(Matcher):
    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        result = node.result
        if result.dtype not in (dsl.f32, dsl.f16) or not result.rank or sizes.is_variable(result.shape[-1]):
            return None
        found = self._biased(result) or self._scaled(result) or self._plain(result) or self._folded(result)
        if found is None or found.source.shape != result.shape:
            return None
        length = result.shape[-1]
        scale = self.current(found.scale) if found.scale else constant(np.ones(length), result.dtype)
        vectors = [self.graph.reshape(self.current(each), (length,)) for each in (scale, found.bias) if each]
        operator = ops.layer_norm if found.centres else ops.rms_norm
        return [self.graph.apply(operator, self.current(found.source), *vectors, epsilon=found.epsilon)]

    @staticmethod
    def _is_along_rows(vector: GraphTensor, x: GraphTensor) -> bool:
        return vector.shape[-1:] == x.shape[-1:] and vector.info.size == x.shape[-1]

    def _biased(self, tensor: GraphTensor) -> _Normal | None:
        for x, bias in self.pairs(tensor, ops.add):
            found = (
                self.is_private(x) and self._is_along_rows(bias, x) and (self._scaled(x) or self._plain(x))
            )
            if found and found.centres:
                return found._replace(bias=bias)
        return None

    def _scaled(self, tensor: GraphTensor) -> _Normal | None:
        for x, scale in self.pairs(tensor, ops.mul):
            if self.is_private(x) and self._is_along_rows(scale, x) and (found := self._plain(x)):
                return found._replace(scale=scale)
        return None

    def _plain(self, tensor: GraphTensor) -> _Normal | None:
        if (node := self.node_of(tensor, moments.standardize)) and self._reduces_rows(node):
            return _Normal(node.source, True, node.arguments["epsilon"])
        quotients = [(x, self._under(root, ops.sqrt)) for x, root in self.pairs(tensor, ops.div)]
        products = [(x, self._under_inverse_root(factor)) for x, factor in self.pairs(tensor, ops.mul)]
        for x, variance in quotients + products:
            if found := self._variance(variance):
                is_centred = found.centres and self._centred(x) is found.source
                if is_centred or (not found.centres and x is found.source):
                    return found
        return None

    def _folded(self, tensor: GraphTensor) -> _Normal | None:
        """x * factor + (bias - mean * factor), as Keras has it."""
        for product, shift in self.pairs(tensor, ops.add):
            for (x, factor), (bias, moved) in (
                (a, b) for a in self.pairs(product, ops.mul) for b in self.pairs(shift, ops.sub)
            ):
                if not any(
                    other is factor and self._averaged(mean) is x
                    for mean, other in self.pairs(moved, ops.mul)
                ):
                    continue
                for inverse, scale in self.pairs(factor, ops.mul):
                    found = self._variance(self._under_inverse_root(inverse))
                    fits = self._is_along_rows(scale, x) and self._is_along_rows(bias, x)
                    if found and found.centres and found.source is x and fits:
                        return found._replace(scale=scale, bias=bias)
        return None

    def _under(self, tensor: GraphTensor | None, operator: object) -> GraphTensor | None:
        node = self.node_of(tensor, operator)
        return node.source if node else None

    def _under_inverse_root(self, factor: GraphTensor) -> GraphTensor | None:
        if (node := self.node_of(factor, kernels.pointwise)) and node.arguments[
            "function"
        ] is kernels.reciprocal:
            return self._under(node.source, ops.sqrt)
        for one, root in self.pairs(factor, ops.div):
            if one.data is not None and (one.data == 1).all():
                return self._under(root, ops.sqrt)
        return self._under(factor, ops.rsqrt)

    def _variance(self, tensor: GraphTensor | None) -> _Normal | None:
        """Of mean(x * x) + epsilon, where x may be centred."""
        if (found := self.with_number(tensor, ops.add)) is None:
            return None
        squares, epsilon = self._averaged(found[0]), found[1]
        for x, mean in self.pairs(squares, ops.squared_difference):
            if self._averaged(mean) is x:
                return _Normal(x, True, epsilon)
        for x, other in self.pairs(squares, ops.mul):
            if x is other:
                source = self._centred(x)
                return _Normal(source or x, source is not None, epsilon)
        return None

    def _centred(self, tensor: GraphTensor) -> GraphTensor | None:
        """The x of x - mean(x)."""
        return next((x for x, mean in self.pairs(tensor, ops.sub) if self._averaged(mean) is x), None)

    def _averaged(self, mean: GraphTensor) -> GraphTensor | None:
        node = self.node_of(mean, ops.reduce_mean)
        return node.source if node and node.arguments.get("keepdims") and self._reduces_rows(node) else None

    @staticmethod
    def _reduces_rows(node: GraphNode) -> bool:
        axes = node.arguments.get("axis")
        return axes is not None and [axis % node.source.rank for axis in np.ravel(axes)] == [
            node.source.rank - 1
        ]


class _Gelus(Matcher):
    """x * (1 + erf(x / sqrt(2))) / 2, with its factors in any order. Fast math takes a cheaper formula."""

    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        if not self.graph.fast_math or node.result.dtype != dsl.f32:
            return None
        is_named = node.operator is ops.activation and activation_of(node).function == "gelu"
        x = node.source if is_named else self._argument(node.result)
        return [self.graph.apply(kernels.pointwise, self.current(x), function=quick_gelu)] if x else None

    def _halved(self, tensor: GraphTensor) -> GraphTensor | None:
        found = self.scaled(tensor)
        return found[0] if found and found[1] == 0.5 else None

    def _argument(self, tensor: GraphTensor) -> GraphTensor | None:
        pairs = self.pairs(tensor, ops.mul)
        candidates: list[tuple[GraphTensor | None, GraphTensor | None]] = [
            *self.pairs(self._halved(tensor), ops.mul)
        ]
        candidates += [(self._halved(x), gate) for x, gate in pairs] + [
            (x, self._halved(gate)) for x, gate in pairs
        ]
        for x, gate in candidates:
            raised = self.with_number(gate, ops.add)
            erf = self.node_of(raised[0], ops.erf) if raised and raised[1] == 1 else None
            inner = self.scaled(erf.source) if erf else None
            if inner and inner[0] is x and math.isclose(inner[1], math.sqrt(0.5), rel_tol=1e-6):
                return x
        return None
