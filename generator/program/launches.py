"""The launches of a plan as layers."""

from __future__ import annotations

import pickle
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from acl_gen.dsl import Plan, TensorInfo, build, operators, ops, u8
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.poly import ONE, ZERO
from acl_gen.dsl.sizes import is_variable
from acl_gen.dsl.trace import Buffer, Trace

from .layers import Block, Layer, Origin, Place
from .naming import tidied

# Other constants than weights are packed too up to this size, with all that is computed from them.
SMALL_BYTES = 16 << 10


class LayerMaker:
    """One serves all the plans of a program."""

    def __init__(self) -> None:
        self._traces: dict[Hashable, Trace] = {}

    def layers(
        self,
        plan: Plan,
        inputs: Sequence[Place],
        outputs: Sequence[Place],
        name: str,
        origins: tuple[Origin, ...] = (),
    ) -> Iterator[Layer]:
        """One for each launch that computes something. The plan's own blocks are called `name`."""
        storage: dict[str, Sequence[Place]] = {
            "input": inputs,
            "output": outputs,
            "scratch": [Place(Block(name, "arena", info.nbytes)) for info in plan.scratch],
            "constant": [_constant(name, data) for data in plan.constants],
        }
        for at, (launch, loops) in enumerate(zip(plan.launches, plan.loops, strict=True)):
            places = {key: _constant(name, data) for key, data in launch.call.scales().items()}
            for key, view in launch.views.items():
                block, offset = storage[view.storage.kind][view.storage.position]
                places[key] = Place(block, offset + view.offset * view.dtype.size)
            if 0 not in launch.call.extents:
                trace, operator = self._known_trace(launch, places), launch.call.variant.kernel.name
                yield tidied(Layer(trace, places, origins, operator, loops, at in plan.tests))

    def _known_trace(self, launch: Launch, places: dict[str, Place]) -> Trace:
        """Deep models repeat their launches, so each is worked out once."""
        constants = tuple(
            (name, _known_of(place.block), place.block.is_packable, is_variable(place.offset))
            for name, place in places.items()
        )
        values = pickle.dumps(launch.call.values)  # their bits, since -0.0 == 0.0
        key = (launch.call.trace, values, constants)
        if key not in self._traces:
            self._traces[key] = _with_all_known(launch, places)
        return self._traces[key]


def copy_layer(source: Place, target: Place, nbytes: int) -> Layer:
    plan = operators.plan(ops.copy, [TensorInfo((nbytes,), u8)])
    (layer,) = LayerMaker().layers(plan, [source], [target], target.block.name)
    return layer


def _known_of(block: Block) -> bytes | bool | None:
    """All that a trace takes from a block: a constant's one number, or else whether it is small."""
    if block.data is None:
        return None
    return block.data.tobytes() if block.data.size == 1 else block.nbytes <= SMALL_BYTES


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
    buffers = {name: _buffer(buffer, places[name]) for name, buffer in trace.buffers.items()}
    return replace(trace.with_roots(roots), buffers=buffers, names=names)


def _buffer(buffer: Buffer, place: Place) -> Buffer:
    block = place.block
    packed = block.data is not None and block.is_packable and (buffer.constant or block.nbytes <= SMALL_BYTES)
    shape = [ONE if step == 0 and n != 0 else n for n, step in zip(buffer.shape, buffer.strides, strict=True)]
    is_fixed = not is_variable(place.offset) and not any(each.symbols for each in (*shape, *buffer.strides))
    return replace(buffer, shape=tuple(shape), constant=packed and is_fixed, scales_of=None)
