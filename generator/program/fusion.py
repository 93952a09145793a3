"""Chooses the layers to compose.

Composing takes time with the size of both layers, so taking in a long chain link by link would cost the
square of its length. Instead a chain is fused in rounds: into short pieces, then those into longer ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from acl_gen.dsl.graph import find
from acl_gen.dsl.sizes import Undecided, largest

from ..progress import counted
from . import compose
from .copies import without_copies
from .layers import Block, Layer, Program
from .naming import unnumbered

# A layer stops growing here, so that its values stay in registers and its addresses stay cheap.
_MAX_OPERATIONS = 200
_MAX_BUFFERS = 10
_MAX_INDEX_OPERATIONS = 12  # of one load

_MOST_LOADS_OF_A_COPY = 2  # each repeats the arithmetic of the copy's address
_TERMS_OF_A_LONG_PRODUCT = 128
_MOST_CONSTANTS_BESIDE_A_PRODUCT = 6
_FIRST_ROUND_LAUNCHES = 16  # in one layer; ordinary models need no second round
_GROWTH_PER_ROUND = 4


class _Layers:
    """Layers by their place in the running order, and those that read and write each block."""

    def __init__(self, program: Program) -> None:
        self.at: dict[int, Layer] = {}
        self.readers: dict[Block, set[int]] = defaultdict(set)
        self.writers: dict[Block, set[int]] = defaultdict(set)
        self.launches: dict[int, int] = {}  # how many each layer is made of
        self._last_writers: dict[Block, int] = {}
        self._finders = [at for at, layer in enumerate(program.layers) if layer.found_size]
        for at, layer in enumerate(program.layers):
            self.put(at, layer, launches=1)

    def put(self, at: int, layer: Layer, launches: int) -> None:
        self.at[at], self.launches[at] = layer, launches
        for block in layer.reads:
            self.readers[block].add(at)
        for block in layer.writes:
            self.writers[block].add(at)
            self._last_writers.pop(block, None)

    def remove(self, at: int) -> None:
        layer = self.at.pop(at)
        for block in layer.reads:
            self.readers[block].remove(at)
        for block in layer.writes:
            self.writers[block].remove(at)
            self._last_writers.pop(block, None)

    def private_producers(self, at: int) -> Iterator[int]:
        """The layers whose one result only this layer reads, latest first."""
        private = [b for b in self.at[at].reads if b.kind == "arena" and self.readers[b] == {at}]
        writers = [min(self.writers[block]) for block in private if len(self.writers[block]) == 1]
        return (
            writer
            for writer in sorted(writers, reverse=True)
            if writer < at
            and self.at[writer].loops == self.at[at].loops
            and self.at[writer].may_be_extended
            and self.is_ready(self.at[writer], writer, at + 1)
        )

    def is_ready(self, layer: Layer, first: int, stop: int) -> bool:
        """Whether all that the layer reads stays as it is while the layers from `first` up to `stop` run."""
        changing = (block for block in layer.reads if self._last_writer(block) >= first)
        return not any(first <= writer < stop for block in changing for writer in self.writers[block])

    def may_run_early(self, layer: Layer, first: int, stop: int) -> bool:
        """Whether it may run at `first` in the place of `stop`."""
        is_read_before = any(first < at < stop for block in layer.writes for at in self.readers[block])
        lacks_sizes = any(first < at <= stop for at in self._finders)
        return not (layer.loops or is_read_before or lacks_sizes) and self.is_ready(layer, first, stop)

    def _last_writer(self, block: Block) -> int:
        if block not in self._last_writers:
            self._last_writers[block] = max(self.writers[block], default=-1)
        return self._last_writers[block]


class _Round:
    """Makes layers of up to `max_launches`, and notes those that have a producer left for a later round."""

    def __init__(self, layers: _Layers, max_launches: int) -> None:
        self._layers, self._max_launches = layers, max_launches
        self.postponed: set[int] = set()

    def absorb_producers(self, first: int) -> None:
        at = first if first in self._layers.at else None
        while at is not None:
            at = self._absorb_producer(at)

    def _absorb_producer(self, at: int) -> int | None:
        """Fuse one producer into the layer, and return where the result runs."""
        layers, consumer = self._layers, self._layers.at[at]
        if not consumer.is_simple or len(consumer.reads) > _MAX_BUFFERS:
            return None
        # Cheap producers first: once a convolution has been taken in, nothing more can be.
        for source in sorted(layers.private_producers(at), key=lambda at: bool(layers.at[at].reductions)):
            launches = layers.launches[source] + layers.launches[at]
            if launches > self._max_launches:
                self.postponed.add(at)
                return None
            if fused := _within_limits(layers.at[source], consumer):
                layers.remove(source)
                layers.remove(at)
                # Running late would keep the producer's inputs alive.
                position = source if layers.may_run_early(fused, source, at) else at
                layers.put(position, fused, launches)
                return position
        return None


def fuse(program: Program) -> Program:
    layers = _Layers(program)
    waiting, max_launches = set(layers.at), _FIRST_ROUND_LAUNCHES
    while waiting:
        this_round = _Round(layers, max_launches)
        for at in counted("fusing layers", sorted(waiting)):
            this_round.absorb_producers(at)
        waiting, max_launches = this_round.postponed, max_launches * _GROWTH_PER_ROUND
    kept = without_copies([layers.at[at] for at in sorted(layers.at)])
    return replace(program, layers=tuple(map(unnumbered, kept)))


def _within_limits(producer: Layer, consumer: Layer) -> Layer | None:
    try:
        fused = _composed(producer, consumer)
    except Undecided:  # they would fit together for some sizes only
        return None
    if fused is None or len(fused.places) > _MAX_BUFFERS or _operations(fused) > _MAX_OPERATIONS:
        return None
    allowed = max(_MAX_INDEX_OPERATIONS, _index_operations(producer), _index_operations(consumer))
    if _index_operations(fused) > allowed:
        fused = compose.resolved(fused)  # a slice may have cut off all that a pad added
    return fused if _index_operations(fused) <= allowed else None


def _index_operations(layer: Layer) -> int:
    """The guards, divisions and border modes of the load or the test that has most."""
    counts = [0]
    for node in layer.trace.nodes():
        if node.op == "load":
            _, position, guards = node.attr
            counts.append(len(guards) + sum(1 for part in position + guards for _ in part.applications()))
        elif node.op in ("index", "test"):
            counts.append(sum(1 for _ in node.attr.applications()))
    return max(counts)


def _operations(layer: Layer) -> int:
    return sum(node.op != "const" for node in layer.trace.nodes())


def _composed(producer: Layer, consumer: Layer) -> Layer | None:
    if producer.is_simple and not producer.reductions and _worth_inlining(producer, consumer):
        fused = compose.inline(producer, consumer)
        if fused:
            return fused
    if consumer.reductions or _would_crowd(producer, consumer):
        return None
    return compose.extend(producer, consumer)


def _would_crowd(producer: Layer, consumer: Layer) -> bool:
    """Whether the consumer's constants would take the registers of a product whose loop is the main work."""
    if largest(producer.multiply_adds) < _TERMS_OF_A_LONG_PRODUCT * largest(producer.points):
        return False
    bodies = [node.attr.body for node in find(consumer.trace.roots, "call")]
    numbers = [node for node in find([*consumer.trace.roots, *bodies], "const") if node.dtype.is_float]
    return len(numbers) > _MOST_CONSTANTS_BESIDE_A_PRODUCT


def _worth_inlining(producer: Layer, consumer: Layer) -> bool:
    """Whether no value would be computed twice, and the inner loop of a product keeps its plain loads."""
    loads = compose.loads_of(consumer, producer.writes[0])
    once = largest(sum(map(consumer.evaluations, loads))) <= largest(producer.points)
    if consumer.reductions:
        return once and not consumer.multiply_adds and not any(load.args for load in producer.loads)
    return once or (producer.trace.stores[0].value.op == "load" and len(loads) <= _MOST_LOADS_OF_A_COPY)
