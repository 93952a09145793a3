"""The function that runs a product in streaming mode, and the one that chooses between it and NEON."""

from __future__ import annotations

from dataclasses import replace

from ...c.render import render
from ...c.routine import Routine
from ...c.wrapping import signature
from ...lower.version import Versions
from ..library_headers import SME_HEADER
from .epilogue import epilogue
from .outer_products import add_outer_products
from .panel import fill_panel
from .product import TILE_COLUMNS, Unsuited, product_in
from .scope import TILES, StreamingScope, indented

_FEWEST_ROWS, _FEWEST_COLUMNS = 4, 8  # a smaller product leaves most of a tile idle
_MOST_WORDS = 4608  # of a row; the panel then takes 288 KB of the stack


def with_streaming_function(routine: Routine, versions: Versions) -> Routine | None:
    """None unless the routine is a matrix product whose arithmetic streaming mode has."""
    try:
        if versions.tiles or versions.plain.schedule.lanes != TILE_COLUMNS:
            raise Unsuited
        scope = StreamingScope(routine, versions, product_in(versions.plain.trace))
        test, body = _test(scope), _body(scope)
    except Unsuited:
        return None
    parameters = (
        {"args": f"const {routine.struct} *"}
        if routine.struct
        else {each.name: each.ctype for each in routine.arguments}
    )
    declared = [ctype + name for name, ctype in parameters.items()]
    text = render(
        "neon/streaming.c.j2",
        name=routine.name,
        neon=routine.text.replace(f"static void {routine.name}(", f"static void {routine.name}_neon("),
        streaming_head=signature(f"static void {routine.name}_streaming", declared),
        head=signature(f"static void {routine.name}", declared),
        parameters=parameters,
        test=test,
        body=body,
    )
    helpers = {**routine.helpers, **scope.helpers, SME_HEADER: f'#include "{SME_HEADER}"'}
    return replace(routine, text=text, helpers=helpers)


def _test(scope: StreamingScope) -> str:
    """Whether a call takes the streaming function, which may round a sum of floats differently from NEON."""
    product = scope.product
    wanted = [product.words - 1, _MOST_WORDS - product.words]
    for (name, extent), fewest in ((product.rows, _FEWEST_ROWS), (product.columns, _FEWEST_COLUMNS)):
        if all(map(scope.knows, extent.symbols)):
            wanted.append(extent - fewest)
        elif product.total.dtype.is_integer:  # so the window may decide
            wanted.append(scope.ranges[name].end - scope.ranges[name].start - fewest)
    conditions = [*scope.version.layout.conditions, *wanted]
    if any(each.offset < 0 for each in conditions if not each.symbols):
        raise Unsuited
    return scope.scalars.holds([each for each in conditions if each.symbols])


def _body(scope: StreamingScope) -> list[str]:
    product, index = scope.product, scope.scalars.index
    (first_row, last_row), (first, last) = (
        map(index, scope.ranges[axis.name]) for axis in (product.rows, product.columns)
    )
    for axis in (*product.outer, product.rows, product.columns):
        scope.name(axis)
    tiles = 1 if product.blocks else TILES
    columns = (
        f"for (ptrdiff_t first_column = {first}; first_column < {last}; first_column += {tiles} * lanes)"
    )
    lines = [
        f"const ptrdiff_t rows = acl_gen_sme_least({last_row} - first_row, lanes);",
        "uint32_t *next = panel;",
        *fill_panel(scope),
        *indented(
            columns, ["svzero_za();", "next = panel;", *add_outer_products(scope), *epilogue(scope, tiles)]
        ),
    ]
    lines = indented(
        f"for (ptrdiff_t first_row = {first_row}; first_row < {last_row}; first_row += lanes)", lines
    )
    for axis in reversed(product.outer):
        lines = scope.loop(axis, lines, scope.ranges[axis.name])
    size = index(product.words * TILE_COLUMNS)
    return ["const ptrdiff_t lanes = acl_gen_sme_lanes();", f"uint32_t panel[{size}];", *lines]
