"""Finds the attention that an exporter has spelled out, so that its scores are never stored whole."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from acl_gen import dsl
from acl_gen.dsl import ops

from .. import kernels
from ..graph import Graph, GraphNode, GraphTensor, constant
from ..importers import formulas, movement
from .matching import Matcher

_SWALLOWS_ANY_SCORE = -1e30  # to add a number below this gives that number, as to choose it does
_RANK = 4


def fuse_attention(graph: Graph) -> Graph:
    return _Attention(graph).run()


@dataclass
class _Scores:
    """`product` times the scale, plus each mask times its factor. `shape` is theirs where the masks are."""

    product: GraphNode
    scale: float
    shape: tuple[int, ...] | None = None
    masks: list[tuple[GraphNode, GraphTensor, float]] = field(default_factory=list)


class _Attention(Matcher):
    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        if self.node_of(node.result, ops.batch_matmul) is None or node.result.dtype not in (dsl.f32, dsl.f16):
            return None
        softmax = None if node.arguments.get("transpose_lhs") else self._softmax(node.source)
        scores = softmax and self._scores(softmax.source, softmax.arguments.get("beta", 1.0))
        if (
            not scores
            or not 3 <= node.result.rank <= _RANK
            or scores.product.result.dtype != node.result.dtype
        ):
            return None
        leading = (scores.shape or node.result.shape)[:-2]
        factors = [*filter(None, (*scores.product.inputs, node.inputs[1]))]
        if len(leading) > _RANK - 2 or any(math.prod(x.shape[:-2]) != math.prod(leading) for x in factors):
            return None
        flips = (
            scores.product.arguments.get("transpose_lhs"),
            not scores.product.arguments.get("transpose_rhs"),
            node.arguments.get("transpose_rhs"),
        )
        self.graph.origins = tuple(dict.fromkeys(scores.product.origins + softmax.origins + node.origins))  # type: ignore[union-attr]
        query, key, value = self._in_heads(factors, flips, (1,) * (_RANK - 2 - len(leading)) + leading)
        masks = [self._mask(*each, query.dtype) for each in scores.masks]
        mask = formulas.combined(self.graph, ops.add, masks) if masks else None
        result = self.graph.apply(ops.attention, query, key, value, mask, scale=scores.scale)
        return [self.graph.reshape(result, node.result.shape)]

    def _same_values(self, tensor: GraphTensor) -> GraphTensor | None:
        """What a cast between floats, or a reshape of the leading axes, was made from."""
        node = self.node_of(tensor, None, ops.cast)
        is_alike = node and node.source.dtype.is_float and node.source.shape[-2:] == tensor.shape[-2:]
        return node.source if node and is_alike else None

    def _softmax(self, weights: GraphTensor | None) -> GraphNode | None:
        while weights and self.is_private(weights):
            if guarded := self._zero_if_nan(weights):
                weights = guarded
            elif self.node_of(weights, ops.softmax) is None:
                weights = self._same_values(weights)
                continue
            node = self.node_of(weights, ops.softmax)
            return node if node and node.arguments.get("axis", -1) in (-1, weights.rank - 1) else None
        return None

    def _zero_if_nan(self, tensor: GraphTensor) -> GraphTensor | None:
        """PyTorch's guard for a query that sees no key, which the operator has too."""
        if (node := self.node_of(tensor, ops.select)) is None:
            return None
        condition, zero, weights = filter(None, node.inputs)
        is_guard = (
            (weights, weights) in self.pairs(condition, ops.not_equal)
            and zero.data is not None
            and not zero.data.any()
        )
        return weights if is_guard else None

    def _scores(self, tensor: GraphTensor, factor: float, depth: int = 8) -> _Scores | None:
        if not depth or not self.is_private(tensor):
            return None
        if product := self.node_of(tensor, ops.batch_matmul):
            return _Scores(product, factor)
        if same := self._same_values(tensor):
            return self._scores(same, factor, depth - 1)
        if scaled := self.scaled(tensor):
            return self._scores(scaled[0], factor * scaled[1], depth - 1)
        for inner, mask in self.pairs(tensor, ops.add) or self._chosen(tensor):
            found = (
                self._scores(inner, factor, depth - 1) if inner.shape == tensor.shape and factor > 0 else None
            )
            if found and found.shape in (None, tensor.shape):
                found.shape = tensor.shape
                found.masks.append((self.producers[tensor], mask, factor))
                return found
        return None

    def _chosen(self, tensor: GraphTensor) -> list[tuple[GraphTensor, GraphTensor]]:
        """The scores of a choice between them and a number that hides them, and that number."""
        node = self.node_of(tensor, ops.select)
        choices = [*filter(None, node.inputs[1:])] if node else []
        return [
            (scores, number)
            for scores, number in zip(choices, choices[::-1], strict=True)
            if number.data is not None and (number.data.astype(float) <= _SWALLOWS_ANY_SCORE).all()
        ]

    def _mask(self, node: GraphNode, mask: GraphTensor, factor: float, dtype: dsl.DType) -> GraphTensor:
        if node.operator is ops.select:
            choices = (each if each is mask else constant(0, mask.dtype) for each in node.inputs[1:])
            mask = self.graph.apply(ops.select, self.current(node.source), *choices)
        return formulas.scaled(self.graph, movement.cast(self.graph, self.current(mask), dsl.f32), factor)

    def _in_heads(
        self, factors: list[GraphTensor], flips: Sequence[object], leading: tuple[int, ...]
    ) -> list[GraphTensor]:
        """The query, the key and the value. Heads that an exporter has repeated are taken once."""
        parts = []
        for tensor, flip in zip(factors, flips, strict=True):
            swap = (*range(tensor.rank - 2), tensor.rank - 1, tensor.rank - 2)
            node = self.node_of(tensor, ops.transpose)
            if flip and node and tuple(node.arguments["order"]) == swap:
                tensor, flip = node.source, False
            parts.append((tensor, swap if flip else range(tensor.rank)))
        whole = [self.graph.transpose(self.current(tensor), order) for tensor, order in parts]
        query, key, value = (self.graph.reshape(each, (*leading, *each.shape[-2:])) for each in whole)
        once = [
            self._once(tensor) if isinstance(order, range) and tensor.shape[:2] == leading else None
            for tensor, order in parts[1:]
        ]
        if once[0] and once[1] and once[0].shape[:2] == once[1].shape[:2]:
            key, value = once[0], once[1]
        return [query, key, value]

    def _once(self, tensor: GraphTensor) -> GraphTensor | None:
        view = self.node_of(tensor, None)
        repeat = self.node_of(view.source, kernels.broadcast) if view else None
        if repeat is None or tensor.rank != _RANK or repeat.source.rank != _RANK + 1:
            return None
        batch, groups, _, positions, size = repeat.result.shape
        fits = repeat.source.shape == (batch, groups, 1, positions, size) and tensor.shape[2:] == (
            positions,
            size,
        )
        return (
            self.graph.reshape(self.current(repeat.source), (batch, groups, positions, size))
            if fits
            else None
        )
