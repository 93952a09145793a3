"""The sizes of a tile: as large as the stack allows, in the shape that repeats the least work."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from acl_gen.dsl.graph import Axis

from ..schedule import costs
from ..target import Target
from .footprints import Footprint
from .keeping import kept_as

_ROW_ALIGNMENT = 16  # bytes
_WORD_BYTES = 4


class TileSizes(NamedTuple):
    """`sizes` has the axes that are cut, in the order of their loops. Bands move along `sliding`."""

    sizes: dict[str, int]
    sliding: str | None
    odd_rows: bool = False  # a row has an odd number of words, so that a column is spread over memory banks


def shape_in_tile(footprint: Footprint, sizes: Mapping[str, int], odd_rows: bool = False) -> list[int]:
    *outer, row = (spread.count(sizes) for spread in footprint.spreads or ())
    if odd_rows:
        per_word = max(1, _WORD_BYTES // kept_as(footprint.body).size)
        return [*outer, (-(-row // per_word) | 1) * per_word]
    unit = _ROW_ALIGNMENT // kept_as(footprint.body).size
    return [*outer, -(-row // unit) * unit]


def fitting_in_a_tile(found: Sequence[Footprint], room: int) -> list[Footprint]:
    """Those that have room in the smallest tile, where the smallest go first."""
    bounded = [each for each in found if each.spreads]
    axes = {axis for each in bounded for spread in each.spreads or () for axis in spread.slopes}
    smallest = dict.fromkeys(axes, costs.STRIP_WIDTHS[0] if len(axes) == 1 else 1)
    fitting: list[Footprint] = []
    for each in sorted(bounded, key=lambda each: tile_bytes([each], smallest)):
        if tile_bytes([*fitting, each], smallest) <= room // 2:
            fitting.append(each)
    return fitting


def tile_sizes(kept: Sequence[Footprint], window: Sequence[Axis], target: Target) -> TileSizes:
    """An axis that no stage depends on is not cut."""
    spreads = [spread for each in kept for spread in each.spreads or ()]
    limits = {
        name: extent.value or math.inf for name, extent in window if any(name in s.slopes for s in spreads)
    }
    row = window[-1].name if window[-1].name in limits else None
    outer = [axis for axis in limits if axis != row]
    # Even with nothing to share, a band of rows spreads the cost of starting its nests.
    shared = [axis for axis in outer if _is_shared(axis, kept)] or outer[-1:]
    sliding = shared[-1] if shared else None

    def fits(sizes: Mapping[str, int]) -> bool:
        return tile_bytes(kept, sizes) <= target.scratch_bytes

    choices = []
    for width in (1, *costs.STRIP_WIDTHS):
        sizes = {axis: 1 for axis in limits if axis not in (row, sliding)}
        sizes |= {axis: int(min(size, limits[axis])) for axis, size in ((row, width), (sliding, 1)) if axis}
        for axis in shared:
            most = int(min(costs.TALLEST_BAND if axis == sliding else costs.TILE_SIDE, limits[axis]))
            sizes[axis] = max((n for n in range(1, most + 1) if fits({**sizes, axis: n})), default=1)
        if fits(sizes):
            choices.append(sizes)
    return TileSizes(min(choices, key=lambda sizes: _cost(kept, sizes, row)), sliding)


def _is_shared(axis: str, kept: Sequence[Footprint]) -> bool:
    """Whether two positions along an axis need fewer values together than apart."""
    spreads = [spread for each in kept for spread in each.spreads or () if axis in spread.slopes]
    return any(spread.halo + 1 > spread.slopes[axis] or len(spread.slopes) > 1 for spread in spreads)


def tile_bytes(kept: Sequence[Footprint], sizes: Mapping[str, int]) -> int:
    return sum(math.prod(shape_in_tile(each, sizes)) * kept_as(each.body).size for each in kept)


def _cost(kept: Sequence[Footprint], sizes: Mapping[str, int], row: str | None) -> float:
    """For each point: the values that are computed or copied, and the ends of rows and of nests."""
    points, nests = math.prod(sizes.values()), len(kept) + 1
    values = sum(math.prod(spread.count(sizes) for spread in each.spreads or ()) for each in kept)
    rows = points // sizes[row] if row else 1
    return (
        costs.COST_OF_KEEPING * values + nests * (costs.COST_OF_A_ROW * rows + costs.COST_OF_A_TILE)
    ) / points
