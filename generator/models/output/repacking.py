"""Weights that are stored as one CPU packs them, and laid out again during a run for another."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from acl_gen.dsl import u32

from ...lower.packed import Packed

_GROUP = 4  # columns; their words fill a register


class Repacking(NamedTuple):
    """Both arrays are [block][term][column of the block]. A stored element is one word or two."""

    groups: int
    terms: int
    words: int
    stored_columns: int
    wanted_columns: int


def repacking(stored: Packed, wanted: Packed) -> Repacking | None:
    """None unless that gives just the wanted array."""
    shapes = [[int(axis.extent) for axis in array.trace.axes] for array in (stored, wanted)]
    if wanted.dtype.size != u32.size or stored.dtype.size < u32.size or min(map(len, shapes)) < 3:
        return None
    (blocks, *terms, columns), (wanted_blocks, *wanted_terms, wanted_columns) = shapes
    words, count = stored.dtype.size // u32.size, math.prod(terms)
    if count * words != math.prod(wanted_terms) or columns % _GROUP or wanted_columns % _GROUP:
        return None
    assert stored.data is not None and wanted.data is not None
    # One may have more columns of padding than the other. Nothing is stored of what those give.
    width = min(blocks * columns, wanted_blocks * wanted_columns)
    given = stored.data.view(np.uint32).reshape(blocks, count, columns, words).transpose(0, 2, 1, 3)
    needed = wanted.data.view(np.uint32).reshape(wanted_blocks, -1, wanted_columns).transpose(0, 2, 1)
    is_same = np.array_equal(
        given.reshape(-1, count * words)[:width], needed.reshape(-1, count * words)[:width]
    )
    return Repacking(width // _GROUP, count, words, columns, wanted_columns) if is_same else None
