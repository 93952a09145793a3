"""Drops the copies that a choice of address makes needless."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from acl_gen.dsl.info import dense_strides

from .layers import Block, Layer, Place, shape_of, strides_of


class _Nesting:
    """Blocks that lie inside others, which may lie inside others again."""

    def __init__(self) -> None:
        self.inside: dict[Block, Place] = {}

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
    updates = ((block, at) for at, layer in enumerate(layers) if layer.updates for block in layer.writes)
    last_updates = dict(updates)
    nesting = _Nesting()
    kept = [layer for at, layer in enumerate(layers) if not _nest(layer, at, nesting, last_updates)]
    return [
        replace(layer, places={name: nesting.outermost(place) for name, place in layer.places.items()})
        for layer in kept
    ]


def _nest(layer: Layer, at: int, nesting: _Nesting, last_updates: Mapping[Block, int]) -> bool:
    """Whether the layer is a copy, and is now needless."""
    if layer.loops or layer.reports or not copies_a_run(layer):
        return False
    source = nesting.outermost(layer.places[layer.loads[0].attr.buffer])
    target = nesting.outermost(layer.places[layer.result.name])
    if source == target:
        return True
    if any(last_updates.get(block, -1) > at for block, _ in (source, target)):
        return False
    nbytes = layer.points * layer.result.dtype.size
    for inner, outer in ((source, target), (target, source)):
        is_whole = inner.block.nbytes == nbytes and inner.block.kind == "arena"
        if is_whole and outer.block.kind != "constant":
            nesting.inside[inner.block] = outer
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
