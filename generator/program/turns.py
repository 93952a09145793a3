"""The order in which a program's layers run, once its loops are counted out."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from acl_gen.dsl import sizes

from .layers import Layer
from .sizing import layer_at

Turn = tuple[int, Mapping[str, int]]  # the position of a layer, and the value of each symbol


def turns(
    layers: Sequence[Layer], values: Mapping[str, int], goes_on: Callable[[int], bool]
) -> Iterator[Turn]:
    """`goes_on` is asked after a layer that is its loop's test has run, and gets that layer's position."""

    def body(positions: Sequence[int], depth: int, values: Mapping[str, int]) -> Generator[Turn, None, bool]:
        for inner, run in groupby(positions, lambda at: layers[at].loops[depth : depth + 1]):
            own = [*run]
            for at in () if inner else own:
                yield at, values
                if layers[at].is_test and not goes_on(at):
                    return False
            for loop in inner:
                for start in range(0, sizes.at(loop.extent, values), loop.step):
                    here = {**values, loop.start.symbol: start}
                    here |= {loop.count.symbol: int(loop.length.evaluate(here))} if loop.count else {}
                    if not (yield from body(own, depth + 1, here)):
                        break
        return True

    yield from body(range(len(layers)), 0, values)


def unrolled(layers: Sequence[Layer], goes_on: Callable[[int], bool]) -> Iterator[Layer]:
    """The layers of a program of fixed sizes, each once for every turn in which it runs."""
    for at, values in turns(layers, {}, goes_on):
        yield replace(layer_at(layers[at], values), loops=(), is_test=False) if values else layers[at]
