"""Chooses the layers to compose, and drops the copies that a choice of address makes needless."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.info import dense_strides

from . import compose
from .layers import Block, Layer, Place, Program, shape_of, strides_of
from .naming import unnumbered

# A layer stops growing here, so that its values stay in registers and long chains compile in linear time.
_MAX_OPERATIONS = 200
_MAX_BUFFERS = 10


class _Layers:
    """Layers by their place in the running order, and those that read and write each block."""

    def __init__(self, program: Program) -> None:
        self.at: dict[int, Layer] = {}
        self.readers: dict[Block, set[int]] = defaultdict(set)
        self.writers: dict[Block, set[int]] = defaultdict(set)
        for at, layer in enumerate(program.layers):
            self.put(at, layer)

    def put(self, at: int, layer: Layer) -> None:
        self.at[at] = layer
        for block in layer.reads:
            self.readers[block].add(at)
        for block in layer.writes:
            self.writers[block].add(at)

    def take(self, at: int) -> Layer:
        layer = self.at.pop(at)
        for block in layer.reads:
            self.readers[block].remove(at)
        for block in layer.writes:
            self.writers[block].remove(at)
        return layer

    def private_producers(self, at: int) -> Iterator[int]:
        """The layers whose one result only this layer reads, latest first."""
        private = [b for b in self.at[at].reads if b.kind == "arena" and self.readers[b] == {at}]
        writers = [min(self.writers[block]) for block in private if len(self.writers[block]) == 1]
        return (
            writer
            for writer in sorted(writers, reverse=True)
            if _is_simple(self.at[writer]) and self.is_ready(self.at[writer], writer)
        )

    def is_ready(self, layer: Layer, at: int) -> bool:
        """Whether all that the layer reads has its last value by then."""
        return all(writer < at for block in layer.reads for writer in self.writers[block])

    def move(self, block: Block, to: Place) -> None:
        for at in self.readers[block] | self.writers[block]:
            layer = self.take(at)
            places = {
                name: Place(to.block, to.offset + place.offset) if place.block is block else place
                for name, place in layer.places.items()
            }
            self.put(at, replace(layer, places=places))


def fuse(program: Program) -> Program:
    layers = _Layers(program)
    for first in range(len(program.layers)):
        at: int | None = first
        while at is not None:
            at = _absorb_producer(layers, at)
    for at in sorted(layers.at):
        _drop_copy(layers, at)
    return replace(program, layers=tuple(unnumbered(layers.at[at]) for at in sorted(layers.at)))


def _is_simple(layer: Layer) -> bool:
    """Whether it stores one value at each point of its window, under no schedule of its author's."""
    trace = layer.trace
    scheduled = any(trace.steps.values()) or trace.leftover
    plain = len(trace.stores) == 1 and trace.stores[0].condition is build.TRUE
    return plain and layer.result.role == "output" and not scheduled


def _absorb_producer(layers: _Layers, at: int) -> int | None:
    """Fuse one producer into the layer, and return where the result runs."""
    consumer = layers.at[at]
    if not _is_simple(consumer):
        return None
    # Cheap producers first: once a convolution has been taken in, nothing more can be.
    for source in sorted(layers.private_producers(at), key=lambda source: bool(layers.at[source].reductions)):
        fused = _composed(layers.at[source], consumer)
        if fused and len(fused.places) <= _MAX_BUFFERS and _operations(fused) <= _MAX_OPERATIONS:
            layers.take(source)
            layers.take(at)
            # Running late would keep the producer's inputs alive.
            ready = layers.is_ready(fused, source)
            layers.put(source if ready else at, fused)
            return source if ready else at
    return None


def _operations(layer: Layer) -> int:
    return sum(node.op != "const" for node in layer.trace.nodes())


def _composed(producer: Layer, consumer: Layer) -> Layer | None:
    if not producer.reductions and _worth_inlining(producer, consumer):
        fused = compose.inline(producer, consumer)
        if fused:
            return fused
    return None if consumer.reductions else compose.extend(producer, consumer)


def _worth_inlining(producer: Layer, consumer: Layer) -> bool:
    """Whether no value would be computed twice, and the inner loop of a product keeps its plain loads."""
    loads = compose.loads_of(consumer, producer.writes[0])
    once = sum(map(consumer.evaluations, loads)) <= producer.points
    if consumer.reductions:
        return once and not consumer.multiply_adds and not any(load.args for load in producer.loads)
    return once or (producer.trace.stores[0].value.op == "load" and len(loads) == 1)


def _drop_copy(layers: _Layers, at: int) -> None:
    """Where a layer copies a run of bytes, let one of its two blocks lie inside the other."""
    layer = layers.at[at]
    store = layer.trace.stores[0]
    if not _is_simple(layer) or store.value.op != "load" or store.value.args:
        return
    names = (store.value.attr.buffer, store.buffer)
    extents = shape_of(layer.result)
    for name, position in zip(names, (store.value.attr.position, store.position), strict=True):
        buffer = layer.trace.buffers[name]
        if shape_of(buffer) != extents:
            return
        axes = zip(extents, strides_of(buffer), dense_strides(extents), position, store.position, strict=True)
        if any(n > 1 and (stride != dense or index != own) for n, stride, dense, index, own in axes):
            return
    source, target = (layer.places[name] for name in names)
    if any(
        layers.at[w].result.role == "inout" for place in (source, target) for w in layers.writers[place.block]
    ):
        return
    nbytes = layer.points * layer.result.dtype.size
    for inner, outer in ((source, target), (target, source)):
        whole = inner.block.nbytes == nbytes
        if whole and inner.block.kind == "arena" and outer.block.kind != "constant":
            layers.take(at)
            layers.move(inner.block, outer)
            return
