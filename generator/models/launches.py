"""A graph as layers, one for each launch of each node, with a place in memory for each tensor."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from acl_gen.dsl import Plan, TensorInfo, View, operators, ops, s32, sizes
from acl_gen.dsl.loops import Loops
from acl_gen.dsl.view import Storage

from ..program.faults import IndexCheck
from ..program.launches import SMALL_BYTES, LayerMaker, copy_layer
from ..program.layers import Block, Layer, Place, Port, Program
from ..progress import counted
from . import kernels
from .caches import caches_of, counters_of
from .graph import Body, Graph, GraphNode, GraphTensor
from .index_checks import keep_first_fault, planned_checks


@dataclass
class _Made:
    """What the builders of a graph and of the bodies inside it share."""

    splits_concatenations: bool
    layers: list[Layer] = field(default_factory=list)
    checks: list[IndexCheck] = field(default_factory=list)
    faults: Block = field(default_factory=lambda: Block("index faults", "arena", 0))
    constants: dict[GraphTensor, Place] = field(default_factory=dict)
    maker: LayerMaker = field(default_factory=LayerMaker)


def launches(graph: Graph, *, split_concatenations: bool) -> Program:
    builder = _LayerBuilder(graph, _Made(split_concatenations))
    builder.add_nodes(counted("making layers", graph.nodes))
    made = builder.made
    made.faults.nbytes = len(made.checks) * s32.size
    if any(layer.loops and made.faults in layer.writes for layer in made.layers):
        zeros = Block("no faults", "constant", made.faults.nbytes, np.zeros(made.faults.nbytes, np.uint8))
        made.layers.insert(0, copy_layer(Place(zeros), Place(made.faults), zeros.nbytes))
    outputs = [builder.output(at) for at in range(len(graph.outputs))]
    counters = counters_of(builder.caches)
    extents = (extent for tensor in graph.inputs for extent in tensor.shape if isinstance(extent, sizes.Size))
    used = {symbol for extent in extents for symbol in extent.polynomial.symbols}
    used |= {symbol for layer in made.layers for symbol in layer.trace.sources}
    return Program(
        tuple(Port(tensor.name, tensor.info, builder.place(tensor).block) for tensor in graph.inputs),
        tuple(outputs),
        tuple(made.layers),
        index_checks=tuple(made.checks),
        index_faults=made.faults if made.checks else None,
        signature=graph.signature,
        sizes=tuple(dim for dim in graph.dims if dim.symbol in used and dim not in counters),
        counters=counters,
        relations=tuple(graph.relations),
    )


class _LayerBuilder:
    """Most tensors are dense, in a block of their own. The others have a layout: they are views of a cache,
    or of weights that two nodes share."""

    def __init__(self, graph: Graph, made: _Made, loops: Loops = (), inputs: Sequence[Place] = ()) -> None:
        """A body has `loops` around it, and is given the places of its inputs."""
        self.made, self.caches = made, caches_of(graph)
        self._graph, self._loops, self._consumers = graph, loops, graph.consumers()
        self._checks = {node: (check, plan) for node, check, plan in planned_checks(graph)}
        places = inputs or [Place(Block(each.name, "input", each.info.nbytes)) for each in graph.inputs]
        self._places = dict(zip(graph.inputs, places, strict=True))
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
            place = Place(Block(tensor.name, "arena", tensor.info.nbytes))
            if tensor.data is not None:
                place = Place(Block(tensor.name, "constant", tensor.info.nbytes, tensor.data))
                place = self.made.constants.setdefault(tensor, place)
            self._places[tensor] = place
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

    def add_nodes(self, nodes: Iterable[GraphNode]) -> None:
        for node in nodes:
            if node in self._checks:
                self._add_check(node, *self._checks[node])
            first = len(self.made.layers)
            self._add_node(node)
            if node.found_size:
                self.made.layers[first] = replace(self.made.layers[first], found_size=node.found_size)

    def _add_check(self, node: GraphNode, check: IndexCheck, plan: Plan) -> None:
        kept = Place(self.made.faults, len(self.made.checks) * s32.size)
        found = Place(Block("index fault", "arena", s32.size)) if self._loops else kept
        self.made.checks.append(check)
        self.add_plan(plan, node, [self.dense(node.inputs[1] or node.source, node)], [found])
        if self._loops:
            keeping = Plan([plan.outputs[0]] * 2)
            keeping.launch(keep_first_fault, *keeping.input_views())
            self.add_plan(keeping, node, [found, kept], [])

    def _add_node(self, node: GraphNode) -> None:
        is_strided = any(tensor in self._layouts for tensor in node.inputs)
        if node.bodies:
            for body in node.bodies:
                self._add_loop(node, body)
        elif node.plan is None or node.operator is None:
            self._add_view(node)
        elif node.result in self._layouts:  # a cache, whose old rows are there already
            self._add_pieces(node, skipped=1)
        elif is_strided and node.operator is ops.transpose:
            view = View(Storage("input", 0), self._info(node.source)).transpose(node.arguments["order"])
            self._places[node.result], self._layouts[node.result] = self.place(node.source), view.info
        elif (
            self.made.splits_concatenations and node.operator is ops.concatenate and self._pays_to_split(node)
        ):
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

    def _add_loop(self, node: GraphNode, body: Body) -> None:
        def of_turn(place: Place, part: GraphTensor) -> Place:
            return Place(place.block, place.offset + body.loop.chunk.start * part.info.nbytes)

        results, operands = [*map(self.place, node.outputs)], [*filter(None, node.inputs)]
        for first, place in zip(operands[: body.carried], results, strict=False):
            self._copy(first, node, place)
        inputs = [*results[: body.carried], *(self.dense(each, node) for each in operands[body.carried :])]
        for at in range(body.carried, body.carried + body.scanned):
            inputs[at] = of_turn(inputs[at], body.graph.inputs[at])
        for at in range(len(results) - body.stacked, len(results)):
            results[at] = of_turn(results[at], body.graph.outputs[1 + at])
        _LayerBuilder(body.graph, self.made, (*self._loops, body.loop), inputs)._add_turn(node, results)

    def _add_turn(self, node: GraphNode, results: Sequence[Place]) -> None:
        """Of the body that this builds: its test, its other nodes, and the copies of its results."""
        goes_on, *values = self._graph.outputs
        testing = {*replace(self._graph, outputs=[goes_on]).pruned().nodes}
        self.add_nodes(each for each in self._graph.nodes if each in testing)
        if goes_on.data is None or not goes_on.data.item():
            self._copy(goes_on, node, Place(Block(goes_on.name, "arena", 1)))
            self.made.layers[-1] = replace(self.made.layers[-1], is_test=True)
        self.add_nodes(each for each in self._graph.nodes if each not in testing)
        changed = [
            (value, place) for value, place in zip(values, results, strict=True) if self.place(value) != place
        ]
        overwritten = {place.block for _, place in changed}
        for value, _ in changed:
            if self.place(value).block in overwritten:  # as where two values swap
                aside = Place(Block(value.name, "arena", value.info.nbytes))
                self._copy(value, node, aside)
                self._places[value] = aside
        for value, place in changed:
            self._copy(value, node, place)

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
        for layer in self.made.maker.layers(plan, inputs, outputs, name, node.origins):
            self.made.layers.append(replace(layer, loops=self._loops + layer.loops) if self._loops else layer)


def _is_transposed(weights: GraphTensor, table: GraphTensor) -> bool:
    if weights.data is None or table.data is None or table.shape != (1, *weights.shape[::-1]):
        return False
    return weights.dtype.storage == table.dtype.storage and np.array_equal(weights.data.T, table.data[0])
