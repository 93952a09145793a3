"""The order in which a program's layers run, once its loops are counted out."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from acl_gen.dsl import sizes
from acl_gen.dsl.dtypes import Array

from .layers import Block, Layer
from .sizing import layer_at

Turn = tuple[int, Mapping[str, int]]  # the position of a layer, and the value of each symbol
# It gets the position of a layer that reports and has just run, and gives the number which that wrote.
ReportReader = Callable[[int], int]


def turns(layers: Sequence[Layer], values: Mapping[str, int], report_of: ReportReader) -> Iterator[Turn]:
    def body(positions: Sequence[int], depth: int, values: Mapping[str, int]) -> Generator[Turn, None, bool]:
        for inner, run in groupby(positions, lambda at: layers[at].loops[depth : depth + 1]):
            own = [*run]
            for at in () if inner else own:
                yield at, values
                if layers[at].is_test and not report_of(at):
                    return False
                if size := layers[at].found_size:
                    values = {**values, size.symbol: report_of(at)}
            for loop in inner:
                for start in range(0, sizes.at(loop.extent, values), loop.step):
                    here = {**values, loop.start.symbol: start}
                    here |= {loop.count.symbol: int(loop.length.evaluate(here))} if loop.count else {}
                    if not (yield from body(own, depth + 1, here)):
                        break
        return True

    yield from body(range(len(layers)), 0, values)


def unrolled(layers: Sequence[Layer], report_of: ReportReader) -> Iterator[tuple[int, Layer]]:
    """The layers of a program of fixed sizes with their positions, each once for every turn that runs it."""
    for at, values in turns(layers, {}, report_of):
        yield at, replace(layer_at(layers[at], values), loops=(), is_test=False) if values else layers[at]


def report_in(memory: Mapping[Block, Array], layer: Layer) -> int:
    return int(layer.view(layer.result.name, memory[layer.writes[0]]).item())
