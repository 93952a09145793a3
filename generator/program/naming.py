"""The names of a layer's buffers and axes: kept apart for composing, and plain for reading."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count
from string import digits

from acl_gen.dsl import build
from acl_gen.dsl.graph import Axis, Node, Reduction
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.trace import SourceLine, Trace

from .layers import Layer, Place


def tidied(layer: Layer) -> Layer:
    """The layer with one buffer for each view that it uses, and no buffer or name that it does not."""
    trace = layer.trace
    first: dict[object, str] = {}
    same = {}
    for name in (load.attr.buffer for load in layer.loads):
        buffer = trace.buffers[name]
        key = (layer.places[name], buffer.dtype, buffer.shape, buffer.strides, buffer.constant)
        same[name] = first.setdefault(key, name)
    if len(first) < len(same):
        trace = trace.rewritten(_renaming(same))
    used = {*first.values(), *(store.buffer for store in trace.stores)}
    inputs_first = sorted(trace.buffers.values(), key=lambda buffer: buffer.role != "input")
    buffers = {buffer.name: buffer for buffer in inputs_first if buffer.name in used}
    places: dict[str, Place] = {name: layer.places[name] for name in buffers}
    names = {node: trace.names[node] for node in trace.nodes() if node in trace.names}
    origins = (origin._replace(buffer=same.get(origin.buffer, origin.buffer)) for origin in trace.origins)
    kept = dict.fromkeys(origin for origin in origins if not origin.buffer or origin.buffer in used)
    return replace(layer, trace=replace(trace, buffers=buffers, names=names, origins=(*kept,)), places=places)


def moved_origins(trace: Trace, axes: Mapping[str, Poly]) -> tuple[SourceLine, ...]:
    """The trace's source lines, with these in the place of its axes."""
    return tuple(
        origin._replace(position=tuple(index.substitute(axes) for index in origin.position))
        if origin.position
        else origin
        for origin in trace.origins
    )


def _symbols(layer: Layer) -> set[str]:
    tables = (node.attr.name for node in layer.trace.nodes() if node.op == "table")
    reduced = (node.attr.axis.name for node in layer.reductions)
    bound = (name for node in layer.trace.nodes() for name in getattr(node.attr, "binds", ()))
    looped = (axis.name for part in layer.trace.by_window() for axis in part.axes)
    return {*layer.places, *looped, *reduced, *tables, *bound}


def _renaming(new: Mapping[str, str]) -> Callable[[Node, tuple[Node, ...]], Node]:
    symbols = {old: poly(name) for old, name in new.items()}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "reduce":
            kind, (name, extent) = node.attr
            return Node(node.op, node.dtype, args, Reduction(kind, Axis(new.get(name, name), extent)))
        if node.op == "table":
            name, extent = node.attr
            return Node(node.op, node.dtype, args, Axis(new.get(name, name), extent))
        if node.op == "load":
            buffer = new.get(node.attr.buffer, node.attr.buffer)
            node = Node(node.op, node.dtype, node.args, node.attr._replace(buffer=buffer))
        return build.rebuild(node, args, lambda index: index.substitute(symbols))

    return rule


def apart(layer: Layer, other: Layer) -> Layer:
    """The same layer, with no buffer or axis named like one of the other's."""
    own, others = _symbols(layer), _symbols(other)
    taken, new = own | others, {}
    for name in sorted(own & others):
        new[name] = next(free for n in count(2) if (free := f"{name.rstrip(digits)}{n}") not in taken)
        taken.add(new[name])
    return _renamed(layer, new)


def unnumbered(layer: Layer) -> Layer:
    """The same layer, without the numbers that its buffers no longer need."""
    taken = _symbols(layer)
    stems = {name.rstrip(digits): name for name in reversed(list(layer.places))}
    return _renamed(
        layer, {name: stem for stem, name in stems.items() if stem not in taken and stem[-1] != "_"}
    )


def _renamed(layer: Layer, new: Mapping[str, str]) -> Layer:
    if not new:
        return layer
    symbols = {old: poly(name) for old, name in new.items()}
    trace = layer.trace.rewritten(_renaming(new))
    buffers = [
        replace(b, name=new.get(b.name, b.name), axes=tuple(new.get(axis, axis) for axis in b.axes))
        for b in trace.buffers.values()
    ]
    stores = [
        s._replace(
            buffer=new.get(s.buffer, s.buffer), position=tuple(i.substitute(symbols) for i in s.position)
        )
        for s in trace.stores
    ]
    trace = replace(
        trace,
        buffers={buffer.name: buffer for buffer in buffers},
        axes=tuple(Axis(new.get(name, name), extent) for name, extent in trace.axes),
        stores=tuple(stores),
        steps={
            target: {new.get(axis, axis): step for axis, step in steps.items()}
            for target, steps in trace.steps.items()
        },
        wishes=tuple(wish._replace(axis=new.get(wish.axis, wish.axis)) for wish in trace.wishes),
        origins=tuple(
            origin._replace(buffer=new.get(origin.buffer, origin.buffer))
            for origin in moved_origins(trace, symbols)
        ),
    )
    places = {new.get(name, name): place for name, place in layer.places.items()}
    return replace(layer, trace=trace, places=places)
