"""Where numpy checks a layer that is too large for it to compute whole."""

from __future__ import annotations

import itertools
import math

import numpy as np

from acl_gen.dsl.dtypes import Array

from ..program.layers import Layer

Window = tuple[tuple[int, int], ...]

# In multiply-adds. numpy takes about a second for the most work.
_MOST_WORK = 1 << 28
_POINT_WORK = 256
# By axis, from the innermost. Either half spans a border and a whole step, with its leftover.
_FEWEST = (256, 32, 8, 4, 2, 2)


def whole(layer: Layer) -> Window:
    return tuple((0, int(axis.extent)) for axis in layer.trace.axes)


def windows_to_check(layer: Layer) -> list[Window]:
    """The whole layer; or parts that do not overlap, and hold both ends of every axis."""
    if layer.trace.whole_axes() or len(layer.trace.by_window()) > 1:
        return [whole(layer)]
    extents = [int(axis.extent) for axis in layer.trace.axes]
    excess = (_POINT_WORK * layer.points + layer.multiply_adds) / _MOST_WORK
    pieces = []
    for at, extent in enumerate(extents):
        fewest = _FEWEST[min(len(extents) - 1 - at, len(_FEWEST) - 1)]
        half = math.ceil(max(extent / max(excess, 1), fewest) / 2)
        if 2 * half < extent:
            pieces.append([(0, half), (extent - half, extent)])
            excess *= 2 * half / extent
        else:
            pieces.append([(0, extent)])
    return list(itertools.product(*pieces))


def mark_stores(layer: Layer, windows: list[Window], masks: dict[str, Array]) -> None:
    """In a view of each output, sets the elements that the windows compute, and clears the others."""
    names = [axis.name for axis in layer.trace.axes]
    for mask in masks.values():
        mask[...] = len(windows) == 1
    for window in windows if len(windows) > 1 else ():
        points = dict(zip(names, np.ix_(*(range(*ends) for ends in window)), strict=True))
        for store in layer.trace.stores:
            masks[store.buffer][tuple(part.evaluate(points) for part in store.position)] = 1
