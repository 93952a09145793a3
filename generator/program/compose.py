"""Makes one layer of two, by putting what the first stores in the place of the second's loads of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import ONE, ZERO, Poly, poly
from acl_gen.dsl.sizes import is_size_symbol, largest
from acl_gen.dsl.trace import Buffer, Store, Trace

from .guests import with_guest
from .layers import Block, Layer, shape_of, strides_of
from .naming import apart, tidied


def inline(producer: Layer, consumer: Layer) -> Layer | None:
    """The consumer's window, with the producer's value computed wherever it is read."""
    producer = apart(producer, consumer)
    (store,), (block,) = producer.trace.stores, producer.writes
    names = {**producer.trace.names, **consumer.trace.names}
    values, placings = {}, []
    for load in loads_of(consumer, block):
        position = _coordinates(consumer, load.attr.buffer, load.attr.position, producer, store.buffer)
        if position is None or len(load.args) > 1 or load.dtype != store.value.dtype:
            return None
        axes = {
            str(axis): index for axis, index in zip(store.position, position, strict=True) if axis.symbols
        }
        value = build.substitute(store.value, axes, names)
        if load.attr.guards:
            fill = load.args[0]
            if value.op != "load" or value.args not in ((), (fill,)):
                return None
            guards = (*load.attr.guards, *value.attr.guards)
            value = build.load(value.attr._replace(guards=guards), value.dtype, fill)
        values[load] = value
        placings.append(axes)
    trace = replace(consumer.trace, names=names).replaced(values)
    trace = with_guest(trace, producer.trace, placings)
    return _joined(producer, consumer, trace, consumer.operator if consumer.origins else producer.operator)


def extend(producer: Layer, consumer: Layer) -> Layer | None:
    """The producer's window, with the consumer applied to each value before it is stored."""
    consumer = apart(consumer, producer)
    (store,), (block,) = producer.trace.stores, producer.writes
    loads = loads_of(consumer, block)
    mappings = [_window_of(consumer, load, producer) for load in loads]
    axes = mappings[0]
    if axes is None or any(other != axes for other in mappings):
        return None
    if consumer.points != producer.points or any(load.dtype != store.value.dtype for load in loads):
        return None
    names = {**consumer.trace.names, **producer.trace.names}
    trace = replace(consumer.trace, names=names).replaced(dict.fromkeys(loads, store.value))
    trace = trace.with_roots([build.substitute(root, axes, trace.names) for root in trace.roots])
    (result,) = trace.stores
    buffers = dict(trace.buffers)
    along = [index.substitute(axes) for index in result.position]
    target = _along(buffers[result.buffer], along, producer.result, store.position)
    if target is None or _inner_stride(target) != _inner_stride(producer.result):
        return None
    buffers[target.name] = target
    plain = {}
    for name in consumer.places:
        own = [node for node in trace.nodes() if node.op == "load" and node.attr.buffer == name]
        if len(own) == 1 and not own[0].args:
            buffer = _along(buffers[name], own[0].attr.position, producer.result, store.position)
            if buffer:
                position = [
                    at if stride != 0 else ZERO
                    for at, stride in zip(store.position, buffer.strides, strict=True)
                ]
                buffers[name] = buffer
                plain[own[0]] = build.load(Access(name, tuple(position)), own[0].dtype)
    stores = (Store(result.buffer, store.position, result.value),)
    trace = replace(producer.trace, buffers=buffers, stores=stores, names=trace.names).replaced(plain)
    return _joined(producer, consumer, with_guest(trace, consumer.trace, [axes]), producer.operator)


def resolved(layer: Layer) -> Layer:
    """The layer without the guards and border modes that no point of its window needs."""
    trace = layer.trace
    facts, names = trace.facts(), dict(trace.names)
    roots = [build.resolve(root, facts, names) for root in trace.roots]
    return tidied(replace(layer, trace=replace(trace.with_roots(roots), names=names)))


def loads_of(layer: Layer, block: Block) -> list[Node]:
    return [load for load in layer.loads if layer.places[load.attr.buffer].block is block]


def _inner_stride(buffer: Buffer) -> int:
    pairs = zip(shape_of(buffer), strides_of(buffer), strict=True)
    return [1, *(stride for extent, stride in pairs if extent != 1)][-1]


def _window_of(consumer: Layer, load: Node, producer: Layer) -> dict[str, Poly] | None:
    """The point of the consumer's window at which `load` reads what the producer has just computed."""
    store = producer.trace.stores[0]
    position = _coordinates(producer, store.buffer, store.position, consumer, load.attr.buffer)
    if position is None or load.args:
        return None
    extents = dict(consumer.trace.axes)
    axes = {name: ZERO for name, extent in extents.items() if extent == 1}
    for index, value in zip(load.attr.position, position, strict=True):
        if str(index) in extents and str(index) not in axes:
            axes[str(index)] = value
        elif index.substitute(axes) != value:
            return None
    return axes if len(axes) == len(extents) else None


def _coordinates(
    layer: Layer, name: str, position: Sequence[Poly], other: Layer, other_name: str
) -> list[Poly] | None:
    """An element of one buffer as an element of another in the same block, where no division is needed."""
    buffer, target = layer.trace.buffers[name], other.trace.buffers[other_name]
    extents, strides = shape_of(target), strides_of(target)
    widest_first = sorted(
        (a for a, n in enumerate(extents) if n != 1), key=lambda axis: -largest(strides[axis])
    )
    rest, misaligned = divmod(layer.places[name].offset - other.places[other_name].offset, target.dtype.size)
    if (
        misaligned
        or buffer.dtype.size != target.dtype.size
        or any(largest(strides[a]) < 1 for a in widest_first)
    ):
        return None
    low = [0] * len(extents)
    for axis in widest_first:
        low[axis], rest = divmod(rest, strides[axis]) if rest else (0, 0)
    high, found = list(low), [poly(start) for start in low]
    for index, extent, stride in zip(position, shape_of(buffer), strides_of(buffer), strict=True):
        if extent == 1 or stride == 0:
            continue
        home = next((axis for axis in widest_first if stride % strides[axis] == 0), None)
        if home is None:
            return None
        step = stride // strides[home]
        found[home] += index * step
        (high if step >= 0 else low)[home] += step * (extent - 1)
    inside = all(first >= 0 and last < n for first, last, n in zip(low, high, extents, strict=True))
    return found if inside and not rest else None


def _along(buffer: Buffer, position: Sequence[Poly], like: Buffer, axes: Sequence[Poly]) -> Buffer | None:
    """`buffer` with the shape of `like`, so that its element at `axes` is the one now at `position`."""
    address = sum((index * stride for index, stride in zip(position, buffer.strides, strict=True)), ZERO)
    strides = [address.slope(str(axis)) if axis.symbols else ZERO for axis in axes]
    steady = [stride for stride in strides if stride is not None and all(map(is_size_symbol, stride.symbols))]
    if len(steady) < len(axes) or address != sum((a * s for a, s in zip(axes, steady, strict=True)), ZERO):
        return None
    # What is packed must have one shape for every size.
    shape = tuple(
        ONE if buffer.constant and n.symbols and step == 0 else n
        for n, step in zip(like.shape, steady, strict=True)
    )
    constant = buffer.constant and not any(each.symbols for each in (*shape, *steady))
    return replace(
        buffer,
        constant=constant,
        shape=shape,
        strides=tuple(steady),
        axes=like.axes,
        batch_rank=like.batch_rank,
    )


def _joined(producer: Layer, consumer: Layer, trace: Trace, operator: str) -> Layer:
    buffers = {**producer.trace.buffers, **consumer.trace.buffers, **trace.buffers}
    origins = tuple(dict.fromkeys(producer.origins + consumer.origins))
    places = {**producer.places, **consumer.places}
    sources = {**producer.trace.sources, **consumer.trace.sources}
    trace = replace(trace, buffers=buffers, sources=sources)
    return tidied(replace(consumer, trace=trace, places=places, origins=origins, operator=operator))
