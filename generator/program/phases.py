"""Makes each phase of a layer a layer of its own, so that threads and launches wait for the one before."""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl.sizes import sized

from ..lower.phases import elements_of, split_phases
from ..lower.target import Target
from .arena import aligned
from .layers import Block, Layer, Place, Program


def with_phases(program: Program, target: Target) -> Program:
    """What phases pass to each other lies after the rest of the arena, where all layers share it."""
    layers: list[Layer] = []
    offsets = dict(program.offsets)
    for layer in program.layers:
        phases, places, end = split_phases(layer.trace, target), dict(layer.places), program.arena_bytes
        for scratch in phases.scratch:
            block = Block(scratch.name, "arena", sized(elements_of(scratch)) * scratch.dtype.size)
            places[scratch.name], offsets[block] = Place(block), aligned(end)
            end = offsets[block] + block.capacity
        layers += [
            layer
            if trace is layer.trace
            else replace(
                layer,
                trace=trace,
                places={n: places[n] for n in trace.buffers},
                is_test=layer.is_test and trace is phases.traces[-1],
                found_size=layer.found_size if trace is phases.traces[-1] else None,
            )
            for trace in phases.traces
        ]
    return replace(program, layers=tuple(layers), offsets=offsets)
