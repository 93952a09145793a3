"""Adds to the tiles, for each term of the sum, the outer product of the panel and the weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from acl_gen.dsl.poly import ZERO, poly

from .product import TILE_COLUMNS, Factors, Run
from .scope import TILES, StreamingScope, indented
from .vectors import Vectors

_KINDS = {"mul": "f32", "hdot": "f16", "bfdot": "bf16", "sdot": "s8", "udot": "u8"}


def add_outer_products(scope: StreamingScope) -> list[str]:
    product, blocks = scope.product, scope.product.blocks
    if not blocks:
        return [line for run in product.runs for line in _packed_run(scope, run) or _run(scope, run)]
    declarations, (vectors,) = scope.tiles(1)
    lines = []
    for run in product.runs:
        lines += _products(scope, run, [vectors.afresh()])
    scales = vectors.value(blocks.scales.column)
    row_words = (product.words - blocks.axis.extent + poly(blocks.axis.name)) * poly("lanes")
    add_block = f"acl_gen_sme_add_block_of_{blocks.dtype}"
    lines += [*vectors.take_lines(), f"{add_block}(panel + {scope.scalars.index(row_words)}, {scales});"]
    return indented("", [*declarations, *scope.loop(blocks.axis, lines)])


def _packed_run(scope: StreamingScope, run: Run) -> list[str] | None:
    """A call of the header's loop, where the weights are words in the order of the terms."""
    (op, _, weights), *others = run.factors
    if others or weights.op != "load" or weights.attr.buffer not in scope.blocked or weights.args:
        return None
    (address,), step, columns = weights.attr.position, poly(TILE_COLUMNS), scope.product.columns
    for name, extent in reversed(run.axes):
        if extent != 1 and address.slope(name) != step:
            return None
        step *= extent
    first, second = (
        address.substitute({name: ZERO for name, _ in run.axes} | {columns.name: poly(at)})
        for at in (0, TILE_COLUMNS)
    )
    index, end = scope.scalars.index, scope.ranges[columns.name].end
    start = scope.scalars.address(weights.attr.buffer, first)
    given = f"{start}, {index(second - first)}, first_column, {index(end)}"
    return [f"next = acl_gen_sme_add_{_KINDS[op]}(next, {index(run.words)}, {given});"]


def _run(scope: StreamingScope, run: Run) -> list[str]:
    lines, each_tile = scope.tiles(TILES)
    return indented("", [*lines, *_products(scope, run, each_tile)])


def _products(scope: StreamingScope, run: Run, each_tile: Sequence[Vectors]) -> list[str]:
    return scope.nest(run.axes, [*_term(scope, run.factors, each_tile)])


def _term(scope: StreamingScope, factors: Sequence[Factors], each_tile: Sequence[Vectors]) -> Iterator[str]:
    for at, (op, _, column) in enumerate(factors):
        kind, left = _KINDS[op], scope.namer.fresh("of_rows")
        yield f"const svuint32_t {left} = acl_gen_sme_term(next, {at});"
        for tile, vectors in enumerate(each_tile):
            right = vectors.value(column)
            yield from vectors.take_lines()
            yield f"ACL_GEN_SME_OUTER_PRODUCT({kind}, {tile}, {left}, {right});"
    yield f"next += {len(factors)} * lanes;"
