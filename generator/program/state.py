"""Tensors that last from one run to the next, in memory that the caller owns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .arena import aligned, may_overwrite
from .copies import copies_a_run
from .launches import copy_layer
from .layers import Block, Layer, Place, Port, Program, Signature

COUNTER_BYTES = 8  # the state starts with the value of each size that it keeps


def with_state(program: Program, pairs: Sequence[tuple[int, int]]) -> Program:
    """Each pair is the position of an output, and that of the input which it is in the next run.

    Both leave the lists. They share one block of the state, in place wherever the layers' order allows.
    """
    layers, offsets = list(program.layers), dict[Block, int]()
    end = aligned(COUNTER_BYTES * len(program.counters))
    for new, old in ((program.outputs[out].block, program.inputs[into].block) for out, into in pairs):
        kept = old
        if old is not new:  # or else it grows, and only what is new is written
            kept = Block(old.name, "state", old.nbytes)
            layers = _in_one_block(layers, old, new, kept)
        offsets[kept], end = end, end + aligned(kept.nbytes)
    inputs, input_names = _without(program.inputs, program.signature.inputs, {into for _, into in pairs})
    outputs, output_names = _without(program.outputs, program.signature.outputs, {out for out, _ in pairs})
    return replace(
        program,
        inputs=inputs,
        outputs=outputs,
        signature=Signature(input_names, output_names),
        layers=tuple(layers),
        state_offsets=offsets,
    )


def _in_one_block(layers: list[Layer], old: Block, new: Block, kept: Block) -> list[Layer]:
    first_write = next((at for at, layer in enumerate(layers) if new in layer.writes), None)
    if first_write is None:  # it is empty
        return layers
    writer = layers[first_write]
    later = layers if writer.loops else layers[first_write + 1 :]
    is_read_later = any(old in layer.reads for layer in later)
    if is_read_later or (old in writer.reads and not may_overwrite(writer, old, new)):
        waiting = Block(new.name, "arena", new.nbytes)
        moved = [_moved(layer, {old: kept, new: waiting}) for layer in layers]
        return [*moved, copy_layer(Place(waiting), Place(kept), new.nbytes)]
    is_needless = old in writer.reads and copies_a_run(writer)
    return [_moved(each, {old: kept, new: kept}) for each in layers if not (each is writer and is_needless)]


def _moved(layer: Layer, blocks: Mapping[Block, Block]) -> Layer:
    if not any(block in blocks for block, _ in layer.places.values()):
        return layer
    places = {name: Place(blocks.get(block, block), offset) for name, (block, offset) in layer.places.items()}
    return replace(layer, places=places)


def _without(
    ports: Sequence[Port], names: Mapping[str, int], dropped: set[int]
) -> tuple[tuple[Port, ...], dict[str, int]]:
    kept = [at for at in range(len(ports)) if at not in dropped]
    return tuple(ports[at] for at in kept), {name: kept.index(at) for name, at in names.items() if at in kept}
