"""What passes that look for a formula ask of a graph."""

from __future__ import annotations

import math

from acl_gen.dsl import ops

from ..graph import Graph, GraphNode, GraphTensor
from .kinds import activation_of
from .rewriter import Rewriter


class Matcher(Rewriter):
    """It looks back from the node that ends a formula. The nodes before it stay, until they are pruned."""

    def __init__(self, old: Graph) -> None:
        super().__init__(old)
        self.producers = old.producers()

    def node_of(self, tensor: GraphTensor | None, *operators: object) -> GraphNode | None:
        """The node that gives a tensor, if it is one of these, with no activation of its own."""
        node = self.producers.get(tensor) if tensor else None
        if node is None or node.operator not in operators:
            return None
        return node if node.operator is ops.activation or activation_of(node).function == "identity" else None

    def pairs(self, tensor: GraphTensor | None, operator: object) -> list[tuple[GraphTensor, GraphTensor]]:
        """The two operands, in each order that gives the same."""
        if (node := self.node_of(tensor, operator)) is None:
            return []
        first, second = filter(None, node.inputs)
        commutes = operator in (ops.add, ops.mul, ops.squared_difference)
        return [(first, second), (second, first)] if commutes else [(first, second)]

    def with_number(self, tensor: GraphTensor | None, operator: object) -> tuple[GraphTensor, float] | None:
        """The operands of an operation of a tensor and one number, which keeps the tensor's shape."""
        for x, other in self.pairs(tensor, operator):
            if other.data is not None and other.data.size == 1 and tensor and x.shape == tensor.shape:
                return x, float(other.data.item())
        return None

    def scaled(self, tensor: GraphTensor | None) -> tuple[GraphTensor, float] | None:
        """As a tensor times a number that is finite and not 0."""
        found = self.with_number(tensor, ops.mul) or self.with_number(tensor, ops.div)
        if found is None or not found[1] or not math.isfinite(found[1]):
            return None
        return found if self.node_of(tensor, ops.mul) else (found[0], 1 / found[1])

    def is_private(self, tensor: GraphTensor) -> bool:
        return len(self.consumers[tensor]) == 1
