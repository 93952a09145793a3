"""Reads the sums out of the tiles, works out the rest of the stored value, and stores it."""

from __future__ import annotations

from acl_gen.dsl.dtypes import s32
from acl_gen.dsl.graph import Node, walk

from .scope import StreamingScope, indented, with_those_used
from .vectors import ALL, store_tiles

_TILE_OF_SCALED_SUMS = 2  # as in the header


def epilogue(scope: StreamingScope, tiles: int) -> list[str]:
    product, rows = scope.product, scope.product.rows.name
    store, total = product.store, product.total
    declarations, each_tile = scope.tiles(tiles)
    of_columns = []
    if biased := _with_a_bias(store.value, total, rows):
        bias, total = next(arg for arg in biased.args if arg is not total), biased
    for tile, vectors in enumerate(each_tile):
        if biased:
            added = vectors.value(bias)
            of_columns += [*vectors.take_lines(), f"svaddha_za32_m({tile}, {ALL}, {ALL}, {added});"]
        sums = f"svget4(sums, {_TILE_OF_SCALED_SUMS if product.blocks else tile})"
        vectors.give({total: f"svreinterpret_{total.dtype}({sums})"})
        # What is the same for all rows is worked out before the loop over them.
        vectors.prepare(store.value, lambda node: rows not in node.free and total not in walk([node]))
        of_columns += vectors.take_lines()
    count = f"{scope.scalars.index(scope.ranges[product.columns.name].end)} - first_column"
    stores = store_tiles(each_tile, store, count)
    of_a_row = [line for vectors in each_tile for line in vectors.take_lines()]
    read = "const svuint8x4_t sums = acl_gen_sme_rows(at);"
    lines = [*of_columns, *scope.each_row([read, *of_a_row, *stores])]
    return indented("", with_those_used(declarations, lines))


def _with_a_bias(value: Node, total: Node, rows: str) -> Node | None:
    """The one use of an integer sum, if it adds the same to each row of a tile."""
    first, *others = [node for node in walk([value]) if total in node.args] or [total]
    if others or first is total or first.op != "add" or first.dtype != s32:
        return None
    (bias,) = {*first.args} - {total} or {total}
    return None if rows in bias.free or total in walk([bias]) else first
