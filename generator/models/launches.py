"""A graph as layers, one for each launch of each node, with a block of memory for each tensor."""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import Plan, operators, ops, s32
from acl_gen.dsl.view import Storage, View

from ..program.launches import LayerMaker
from ..program.layers import Block, Layer, Place, Port, Program
from ..progress import counted
from .graph import Graph, GraphNode, GraphTensor
from .index_checks import planned_checks


def launches(graph: Graph, *, split_concatenations: bool) -> Program:
    builder = _LayerBuilder(graph)
    checked = {node: (at, check, plan) for at, (node, check, plan) in enumerate(planned_checks(graph))}
    faults = Block("index faults", "arena", len(checked) * s32.size)
    for node in counted("making layers", graph.nodes):
        if node in checked:
            at, _, plan = checked[node]
            builder.add(plan, replace(node, inputs=node.inputs[1:]), [Place(faults, at * s32.size)])
        if node.plan is None:
            builder.blocks[node.result] = builder.block(node.source)
        elif split_concatenations and node.operator is ops.concatenate and builder.pays_to_split(node):
            builder.add_pieces(node)
        else:
            builder.add(node.plan, node, [Place(builder.block(tensor)) for tensor in node.outputs])
    outputs = []
    for name, tensor in zip(graph.output_names, graph.outputs, strict=True):
        outputs.append(Port(name, tensor.info, Block(name, "output", tensor.info.nbytes)))
        plan = operators.plan(ops.copy, [tensor.info])
        builder.add(plan, GraphNode(ops.copy, (tensor,), (), {}, ()), [Place(outputs[-1].block)])
    return Program(
        builder.inputs,
        tuple(outputs),
        tuple(builder.layers),
        index_checks=tuple(check for _, check, _ in checked.values()),
        index_faults=faults if checked else None,
        signature=graph.signature,
    )


class _LayerBuilder:
    def __init__(self, graph: Graph) -> None:
        self.blocks = {tensor: Block(tensor.name, "input", tensor.info.nbytes) for tensor in graph.inputs}
        self.inputs = tuple(Port(tensor.name, tensor.info, self.blocks[tensor]) for tensor in graph.inputs)
        self.layers: list[Layer] = []
        self._maker = LayerMaker()
        self._consumers = graph.consumers()

    def block(self, tensor: GraphTensor) -> Block:
        if tensor not in self.blocks:
            kind = "arena" if tensor.data is None else "constant"
            self.blocks[tensor] = Block(tensor.name, kind, tensor.info.nbytes, tensor.data)  # type: ignore[arg-type]
        return self.blocks[tensor]

    def pays_to_split(self, node: GraphNode) -> bool:
        """Whether the producer of some input can write its piece of a concatenation itself."""
        contiguous = all(n == 1 for n in node.result.shape[: node.arguments["axis"] % node.result.rank])
        return any(
            self.block(piece).kind == "arena" and (contiguous or len(self._consumers[piece]) == 1)
            for piece in filter(None, node.inputs)
        )

    def add_pieces(self, node: GraphNode) -> None:
        """A concatenation as one copy for each input, which fusion can then remove."""
        whole, start = View(Storage("output", 0), node.result.info), 0
        axis = node.arguments["axis"] % whole.rank
        for piece in filter(None, node.inputs):
            end = start + piece.shape[axis]
            part, start = whole[(*[slice(None)] * axis, slice(start, end))], end
            plan = operators.plan(ops.concatenate, [piece.info], node.arguments, [part.info])
            place = Place(self.block(node.result), part.offset * part.dtype.size)
            self.add(plan, replace(node, inputs=(piece,)), [place])

    def add(self, plan: Plan, node: GraphNode, outputs: list[Place]) -> None:
        name = node.origins[-1].name if node.origins else outputs[0].block.name
        inputs = [Place(self.block(tensor or node.result)) for tensor in node.inputs]
        self.layers += self._maker.layers(plan, inputs, outputs, name, node.origins)
