"""A graph as layers, one for each launch of each node, with a block of memory for each tensor."""

from __future__ import annotations

import pickle
from collections.abc import Hashable
from dataclasses import replace

from acl_gen.dsl import Plan, build, operators, ops, s32
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.poly import ONE, ZERO
from acl_gen.dsl.trace import Buffer, Trace
from acl_gen.dsl.view import Storage, View

from ...runtime.progress import counted
from ..graph import Graph, GraphNode, GraphTensor
from .index_checks import planned_checks
from .layers import Block, Layer, Place, Port, Program
from .naming import tidied

# Other constants than weights are packed too up to this size, with all that is computed from them.
_SMALL_BYTES = 16 << 10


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
        self._traces: dict[Hashable, Trace] = {}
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
        storage: dict[str, list[Place]] = {
            "input": [Place(self.block(tensor or node.result)) for tensor in node.inputs],
            "output": outputs,
            "scratch": [Place(Block(name, "arena", info.nbytes)) for info in plan.scratch],
            "constant": [_constant(name, data) for data in plan.constants],
        }
        for launch in plan.launches:
            places = {key: _constant(name, data) for key, data in launch.call.scales().items()}
            for key, view in launch.views.items():
                block, offset = storage[view.storage.kind][view.storage.position]
                places[key] = Place(block, offset + view.offset * view.dtype.size)
            if 0 not in launch.call.extents:
                trace, operator = self._known_trace(launch, places), launch.call.variant.kernel.name
                self.layers.append(tidied(Layer(trace, places, node.origins, operator)))

    def _known_trace(self, launch: Launch, places: dict[str, Place]) -> Trace:
        """Deep models repeat their launches, so each is worked out once."""
        constants = tuple((name, _known_of(place.block)) for name, place in places.items())
        values = pickle.dumps(launch.call.values)  # their bits, since -0.0 == 0.0
        key = (launch.call.trace, values, constants)
        if key not in self._traces:
            self._traces[key] = _with_all_known(launch, places)
        return self._traces[key]


def _known_of(block: Block) -> bytes | bool | None:
    """All that a trace takes from a block: a constant's one number, or else whether it is small."""
    if block.data is None:
        return None
    return block.data.tobytes() if block.data.size == 1 else block.nbytes <= _SMALL_BYTES


def _constant(name: str, data: Array) -> Place:
    return Place(Block(name, "constant", data.nbytes, data))


def _with_all_known(launch: Launch, places: dict[str, Place]) -> Trace:
    """The launch with all that is known put in: single numbers, broadcasts, and tests that cannot fail."""
    trace = launch.call.bound()

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "load":
            return build.rebuild(node, args)
        data, strides = places[node.attr.buffer].block.data, trace.buffers[node.attr.buffer].strides
        if data is not None and data.size == 1 and not args:
            return build.const(data.view(node.dtype.numpy).item(), node.dtype)
        position = [ZERO if step == 0 else at for at, step in zip(node.attr.position, strides, strict=True)]
        return build.load(node.attr._replace(position=tuple(position)), node.dtype, *args)

    facts, names = trace.facts(), dict(trace.names)
    roots = build.rewrite([build.resolve(root, facts, names) for root in trace.roots], rule, names)
    buffers = {name: _buffer(buffer, places[name].block) for name, buffer in trace.buffers.items()}
    return replace(trace.with_roots(roots), buffers=buffers, names=names)


def _buffer(buffer: Buffer, block: Block) -> Buffer:
    packed = block.data is not None and (buffer.constant or block.nbytes <= _SMALL_BYTES)
    shape = [ONE if step == 0 and n != 0 else n for n, step in zip(buffer.shape, buffer.strides, strict=True)]
    return replace(buffer, shape=tuple(shape), constant=packed, scales_of=None)
