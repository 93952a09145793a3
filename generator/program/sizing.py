"""A program whose sizes are ranges, at one value of each."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from acl_gen.dsl import ArgumentError, TensorInfo, sizes
from acl_gen.dsl.loops import Loop

from .layers import Block, Layer, Place, Port, Program

SizeValues = Mapping[str, int]  # by symbol
NO_SIZES: SizeValues = MappingProxyType({})


def deduced(program: Program, shapes: Sequence[Sequence[int]], known: SizeValues) -> dict[str, int]:
    """The sizes that give the inputs these shapes, as far as any do. They are checked too."""
    values = dict(known)
    axes = [
        (extent.polynomial, given)
        for port, shape in zip(program.inputs, shapes, strict=True)
        for extent, given in zip(port.info.shape, shape, strict=False)
        if isinstance(extent, sizes.Size)
    ]
    for extent, given in axes * len(program.sizes):  # one size may have to be known to find the next
        rest = extent.substitute(values)
        if len(rest.symbols) == 1 and (slope := rest.slope(symbol := min(rest.symbols))) and slope.value:
            values[symbol] = (given - rest.offset) // slope.offset
    for dim in program.sizes:
        if dim.symbol not in values:
            raise ArgumentError(f"{dim.name} does not follow from the shapes of these inputs")
    check_sizes(program, values)
    return values


def check_sizes(program: Program, values: SizeValues) -> None:
    for dim in (*program.sizes, *program.counters):
        if not dim.low <= values[dim.symbol] <= dim.high:
            fix = "the state is full, so reset it" if dim in program.counters else "widen its range"
            raise ArgumentError(
                f"{dim.name} is {values[dim.symbol]}, but must be from {dim.low} to {dim.high}; {fix}"
            )
    for relation in program.relations:
        if not relation.holds_at(values):
            dims = map(sizes.Dim.of, sorted(relation.value.symbols))
            given = ", ".join(f"{dim.name} = {values[dim.symbol]}" for dim in dims)
            raise ArgumentError(f"the sizes must have {relation}, but {given}")


def info_at(info: TensorInfo, values: SizeValues) -> TensorInfo:
    if not sizes.is_variable(info.shape):
        return info
    return TensorInfo([sizes.at(extent, values) for extent in info.shape], info.dtype, info.quantization)


def layer_at(layer: Layer, values: SizeValues) -> Layer:
    """With numbers for these symbols, in the same blocks."""
    places = {name: Place(block, sizes.at(offset, values)) for name, (block, offset) in layer.places.items()}
    is_open = not values.keys().isdisjoint(layer.trace.sources)
    return replace(layer, trace=layer.trace.bind(values) if is_open else layer.trace, places=places)


def program_at(program: Program, values: SizeValues) -> Program:
    """With numbers for all sizes. Each block stays where it is, and a layer that is empty stays too."""
    if not values:
        return program
    blocks: dict[Block, Block] = {}

    def block_at(block: Block) -> Block:
        if block not in blocks:
            is_variable = sizes.is_variable(block.nbytes)
            blocks[block] = replace(block, nbytes=sizes.at(block.nbytes, values)) if is_variable else block
        return blocks[block]

    @functools.cache
    def loop_at(loop: Loop) -> Loop:
        return replace(loop, extent=sizes.at(loop.extent, values))

    def moved(layer: Layer) -> Layer:
        places = {name: Place(block_at(block), offset) for name, (block, offset) in layer.places.items()}
        return layer_at(replace(layer, places=places, loops=tuple(map(loop_at, layer.loops))), values)

    def port_at(port: Port) -> Port:
        return Port(port.name, info_at(port.info, values), block_at(port.block))

    return replace(
        program,
        inputs=tuple(map(port_at, program.inputs)),
        outputs=tuple(map(port_at, program.outputs)),
        layers=tuple(map(moved, program.layers)),
        offsets={block_at(block): offset for block, offset in program.offsets.items()},
        index_checks=tuple(
            check._replace(extents=tuple(sizes.at(extent, values) for extent in check.extents))
            for check in program.index_checks
        ),
        sizes=(),
        counters={},
        relations=(),
    )


def chosen_sizes(program: Program, given: Mapping[str, int]) -> dict[str, int]:
    """`given` has some by their names. The others are at their largest."""
    dims = {dim.name: dim for dim in (*program.sizes, *program.counters)}
    for name in given.keys() - dims.keys():
        raise ArgumentError(f"{name!r:.80} is no size with a range; give it one with --dim NAME=LOW:HIGH")
    return {dim.symbol: given.get(name, dim.high) for name, dim in dims.items()}
