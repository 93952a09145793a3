"""Drops the copies that a choice of address makes needless."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from acl_gen.dsl.info import dense_strides

from .layers import Block, Layer, Place, shape_of, strides_of


class _Nesting:
    """Blocks that lie inside others, which may lie inside others again."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.inside: dict[Block, Place] = {}
        self.last_updates = {
            block: at for at, layer in enumerate(layers) if layer.updates for block in layer.writes
        }
        self.last_uses = {block: at for at, layer in enumerate(layers) for block, _ in layer.places.values()}

    def put(self, inner: Block, outer: Place) -> None:
        self.inside[inner] = outer
        self.last_uses[outer.block] = max(self.last_uses[outer.block], self.last_uses[inner])

    def outermost(self, place: Place) -> Place:
        chain, block = [], place.block
        while block in self.inside:
            chain.append(block)
            block = self.inside[block].block
        offset = 0
        for inner in reversed(chain):  # so that no chain is followed twice
            offset += self.inside[inner].offset
            self.inside[inner] = Place(block, offset)
        return Place(block, offset + place.offset)


def without_copies(layers: Sequence[Layer]) -> list[Layer]:
    """Where a layer copies a run of bytes, let one of its two blocks lie inside the other."""
    nesting = _Nesting(layers)
    kept = [layer for at, layer in enumerate(layers) if not _nest(layer, at, nesting)]
    return [
        replace(layer, places={name: nesting.outermost(place) for name, place in layer.places.items()})
        for layer in kept
    ]


def _nest(layer: Layer, at: int, nesting: _Nesting) -> bool:
    """Whether the layer is a copy, and is now needless."""
    if layer.loops or layer.reports or not copies_a_run(layer):
        return False
    source = nesting.outermost(layer.places[layer.loads[0].attr.buffer])
    target = nesting.outermost(layer.places[layer.result.name])
    if source == target:
        return True
    if nesting.last_updates.get(source.block, -1) > at:
        return False
    choices = [(source, target), (target, source)]
    if nesting.last_updates.get(target.block, -1) > at:  # which only a source that is done with can share
        choices = [(source, target)] if nesting.last_uses[source.block] == at else []
    nbytes = layer.points * layer.result.dtype.size
    for inner, outer in choices:
        is_whole = inner.block.nbytes == nbytes and inner.block.kind == "arena"
        if is_whole and outer.block.kind != "constant":
            nesting.put(inner.block, outer)
            return True
    return False


def copies_a_run(layer: Layer) -> bool:
    store = layer.trace.stores[0]
    if not layer.is_simple or store.value.op != "load" or store.value.args:
        return False
    extents = shape_of(layer.result)
    for access in (store.value.attr, store):
        buffer = layer.trace.buffers[access.buffer]
        if shape_of(buffer) != extents:
            return False
        for axis, dense in enumerate(dense_strides(extents)):
            in_step = strides_of(buffer)[axis] == dense and access.position[axis] == store.position[axis]
            if extents[axis] != 1 and not in_step:
                return False
    return True
