"""A graph as layers, one for each launch of each node, with a place in memory for each tensor."""

from __future__ import annotations

import numpy as np

from acl_gen.dsl import Plan, TensorInfo, View, operators, ops, s32, sizes
from acl_gen.dsl.view import Storage

from ..program.launches import SMALL_BYTES, LayerMaker
from ..program.layers import Block, Layer, Place, Port, Program
from ..progress import counted
from . import kernels
from .caches import caches_of, counters_of
from .graph import Graph, GraphNode, GraphTensor
from .index_checks import planned_checks


def launches(graph: Graph, *, split_concatenations: bool) -> Program:
    builder = _LayerBuilder(graph)
    checked = {node: (at, check, plan) for at, (node, check, plan) in enumerate(planned_checks(graph))}
    faults = Block("index faults", "arena", len(checked) * s32.size)
    for node in counted("making layers", graph.nodes):
        if node in checked:
            at, _, plan = checked[node]
            indices = builder.dense(node.inputs[1] or node.source, node)
            builder.add_plan(plan, node, [indices], [Place(faults, at * s32.size)])
        builder.add_node(node, split_concatenations)
    outputs = [builder.output(at) for at in range(len(graph.outputs))]
    counters = counters_of(builder.caches)
    extents = (extent for tensor in graph.inputs for extent in tensor.shape if isinstance(extent, sizes.Size))
    used = {symbol for extent in extents for symbol in extent.polynomial.symbols}
    used |= {symbol for layer in builder.layers for symbol in layer.trace.sources}
    return Program(
        tuple(Port(tensor.name, tensor.info, builder.place(tensor).block) for tensor in graph.inputs),
        tuple(outputs),
        tuple(builder.layers),
        index_checks=tuple(check for _, check, _ in checked.values()),
        index_faults=faults if checked else None,
        signature=graph.signature,
        sizes=tuple(dim for dim in graph.dims if dim.symbol in used and dim not in counters),
        counters=counters,
        relations=tuple(graph.relations),
    )


class _LayerBuilder:
    """Most tensors are dense, in a block of their own. The others have a layout: they are views of a cache,
    or of weights that two nodes share."""

    def __init__(self, graph: Graph) -> None:
        self.layers: list[Layer] = []
        self.caches = caches_of(graph)
        self._graph, self._maker, self._consumers = graph, LayerMaker(), graph.consumers()
        self._places = {each: Place(Block(each.name, "input", each.info.nbytes)) for each in graph.inputs}
        self._layouts: dict[GraphTensor, TensorInfo] = {}
        self._dense_copies: dict[GraphTensor, Place] = {}
        for old, cache in self.caches.items():
            place = Place(Block(old.name, "state", cache.room.nbytes))
            for tensor in (old, cache.append.result):
                self._places[tensor], self._layouts[tensor] = place, cache.layout(tensor)
        self._tie_weights()

    def _tie_weights(self) -> None:
        """A product whose weights are a table of embeddings reads that table, so that it is stored once."""
        tables = [node.source for node in self._graph.nodes if node.operator is kernels.gather]
        products = [node for node in self._graph.nodes if node.operator is ops.fully_connected]
        for table in (each for each in tables if each.data is not None and each.info.nbytes > SMALL_BYTES):
            for weights in (node.inputs[1] for node in products):
                if weights and _is_transposed(weights, table):
                    self._places[weights] = self.place(table)
                    self._places[weights].block.is_packable = False
                    strides = (1, weights.shape[0])
                    self._layouts[weights] = TensorInfo(
                        weights.shape, weights.dtype, weights.quantization, strides=strides
                    )

    def place(self, tensor: GraphTensor) -> Place:
        if tensor not in self._places:
            block = Block(tensor.name, "arena", tensor.info.nbytes)
            if tensor.data is not None:
                block = Block(tensor.name, "constant", tensor.info.nbytes, tensor.data)
            self._places[tensor] = Place(block)
        return self._places[tensor]

    def dense(self, tensor: GraphTensor, reader: GraphNode) -> Place:
        """Where it lies in C order, in a copy if need be."""
        if tensor not in self._layouts:
            return self.place(tensor)
        if tensor not in self._dense_copies:
            self._dense_copies[tensor] = Place(Block(tensor.name, "arena", tensor.info.nbytes))
            self._copy(tensor, reader, self._dense_copies[tensor])
        return self._dense_copies[tensor]

    def output(self, position: int) -> Port:
        name, tensor = self._graph.output_names[position], self._graph.outputs[position]
        into = dict(self._graph.states).get(position)
        if into is not None and self._graph.inputs[into] in self.caches:
            return Port(name, tensor.info, self.place(tensor).block)
        port = Port(name, tensor.info, Block(name, "output", tensor.info.nbytes))
        self._copy(tensor, GraphNode(ops.copy, (tensor,), (), {}, ()), Place(port.block))
        return port

    def _copy(self, tensor: GraphTensor, node: GraphNode, target: Place) -> None:
        plan = operators.plan(ops.copy, [self._info(tensor)], {}, [tensor.info])
        self.add_plan(plan, node, [self.place(tensor)], [target])

    def _info(self, tensor: GraphTensor) -> TensorInfo:
        return self._layouts.get(tensor, tensor.info)

    def add_node(self, node: GraphNode, split_concatenations: bool) -> None:
        is_strided = any(tensor in self._layouts for tensor in node.inputs)
        if node.plan is None or node.operator is None:
            self._add_view(node)
        elif node.result in self._layouts:  # a cache, whose old rows are there already
            self._add_pieces(node, skipped=1)
        elif is_strided and node.operator is ops.transpose:
            view = View(Storage("input", 0), self._info(node.source)).transpose(node.arguments["order"])
            self._places[node.result], self._layouts[node.result] = self.place(node.source), view.info
        elif split_concatenations and node.operator is ops.concatenate and self._pays_to_split(node):
            self._add_pieces(node, skipped=0)
        else:
            plan = node.plan
            if is_strided:
                infos = [self._info(tensor) if tensor else None for tensor in node.inputs]
                plan = operators.plan(
                    node.operator,
                    infos,
                    node.arguments,
                    [each.info for each in node.outputs],
                    keeps_loops=True,
                )
            inputs = [self.place(tensor or node.result) for tensor in node.inputs]
            self.add_plan(plan, node, inputs, [*map(self.place, node.outputs)])

    def _add_view(self, node: GraphNode) -> None:
        source, result = node.source, node.result
        view = None
        if (
            source in self._layouts
            and source.dtype == result.dtype
            and source.quantization == result.quantization
        ):
            view = View(Storage("input", 0), self._layouts[source]).reshape(result.shape)
        if view:
            self._layouts[result] = view.info
        self._places[result] = self.place(source) if view else self.dense(source, node)

    def _pays_to_split(self, node: GraphNode) -> bool:
        """Whether the producer of some input can write its piece of a concatenation itself."""
        contiguous = all(n == 1 for n in node.result.shape[: node.arguments["axis"] % node.result.rank])
        return any(
            self.place(piece).block.kind == "arena" and (contiguous or len(self._consumers[piece]) == 1)
            for piece in filter(None, node.inputs)
        )

    def _add_pieces(self, node: GraphNode, skipped: int) -> None:
        """A concatenation as one copy for each input after the first few, which fusion can then remove."""
        whole, pieces = self._info(node.result), [*filter(None, node.inputs)]
        axis = node.arguments["axis"] % whole.rank
        for at, piece in [*enumerate(pieces)][skipped:]:
            part = TensorInfo(piece.shape, whole.dtype, whole.quantization, strides=whole.strides)
            plan = operators.plan(ops.concatenate, [self._info(piece)], node.arguments, [part])
            offset = sum(each.shape[axis] for each in pieces[:at]) * whole.strides[axis] * whole.dtype.size
            self.add_plan(plan, node, [self.place(piece)], [Place(self.place(node.result).block, offset)])

    def add_plan(self, plan: Plan, node: GraphNode, inputs: list[Place], outputs: list[Place]) -> None:
        name = node.origins[-1].name if node.origins else outputs[0].block.name
        self.layers += self._maker.layers(plan, inputs, outputs, name, node.origins)


def _is_transposed(weights: GraphTensor, table: GraphTensor) -> bool:
    if weights.data is None or table.data is None or table.shape != (1, *weights.shape[::-1]):
        return False
    return weights.dtype.storage == table.dtype.storage and np.array_equal(weights.data.T, table.data[0])
