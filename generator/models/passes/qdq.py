"""Turns float operators between a dequantize and a quantize into quantized operators."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops

from ..graph import Graph, GraphNode, GraphTensor, constant
from .kinds import MOVEMENTS, QUANTIZABLE, WEIGHTED, activation_of
from .rewriter import Rewriter


def use_quantized_operators(graph: Graph) -> Graph:
    return _Quantizer(graph).run()


class _Quantizer(Rewriter):
    """Float nodes stay beside the quantized ones, and are pruned if nothing needs them."""

    def __init__(self, old: Graph) -> None:
        super().__init__(old)
        self._twins: dict[GraphTensor, GraphTensor] = {}  # the quantized tensor that a float one equals

    def _twin(self, tensor: GraphTensor | None) -> GraphTensor | None:
        twin = tensor and (self._twins.get(tensor) or tensor.quantized)
        return twin if twin and twin.dtype.bits == 8 else None

    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        twin = self._twin(next(iter(node.inputs), None))
        if node.operator is ops.dequantize and len(node.source.quantization.scales) == 1:  # type: ignore[union-attr]
            self._twins[node.result] = self.current(node.source)
        elif node.operator is ops.quantize:
            return [twin] if twin and twin.info == node.result.info else None
        elif node.operator is None:
            if twin and node.result.dtype == node.source.dtype:
                self._twins[node.result] = self.graph.reshape(twin, node.result.shape)
        elif node.operator in MOVEMENTS:
            arguments = {key: value for key, value in node.arguments.items() if key != "value"}
            if twin and not node.arguments.get("value") and activation_of(node).function == "identity":
                self._twins[node.result] = self.graph.apply(node.operator, twin, **arguments)
        elif node.operator in QUANTIZABLE and twin:
            self._quantize(node, twin)
        return None

    def _quantize(self, node: GraphNode, src: GraphTensor) -> None:
        assert node.operator
        arguments, origins, last = dict(node.arguments), node.origins, self.only_consumer(node.result)
        fusable = "activation" in node.operator.parameters and activation_of(node).function == "identity"
        if last and fusable and last.operator is ops.activation and activation_of(last).bounds:
            arguments["activation"], origins = activation_of(last), origins + last.origins
            last = self.only_consumer(last.result)
        if last is None or last.operator is not ops.quantize or last.result.dtype != src.dtype:
            return
        operands = self._weighted(node, src) if node.operator in WEIGHTED else [*map(self._twin, node.inputs)]
        if operands and all(operands):
            self.graph.origins, arguments["quantization"] = origins, last.result.quantization
            try:
                self.replaced[last.result] = self.graph.apply(node.operator, *operands, **arguments)
            except dsl.ArgumentError:  # the catalogue has no such quantized form, so the floats stay
                return

    def _weighted(self, node: GraphNode, src: GraphTensor) -> list[GraphTensor | None]:
        weights, bias = self._twin(node.inputs[1]), [*node.inputs, None][2]
        if not (weights and weights.quantization and src.quantization):
            return []
        if weights.dtype == dsl.qasymm8_signed and not weights.quantization.zero_point:
            weights = self.graph.retype(weights, dsl.qsymm8, weights.quantization)
        if bias is None:
            return [src, weights]
        if bias.data is None or weights.quantization is None:
            return []
        steps = np.rint(bias.data / (src.quantization.scale * np.array(weights.quantization.scales)))
        return [src, weights, constant(steps, dsl.s32)] if (np.abs(steps) <= dsl.s32.max).all() else []
