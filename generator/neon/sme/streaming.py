"""The function that runs a product in streaming mode, and the one that chooses between it and NEON.

For each few rows it turns their factors into a panel, in which a vector holds one term of all the rows. For
each few columns it then adds an outer product to a tile for each term, and runs the epilogue on the tile.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import s32, u32
from acl_gen.dsl.graph import Axis, Node, walk
from acl_gen.dsl.poly import ZERO, ceil_div, least, poly

from ...c.names import Namer
from ...c.render import render
from ...c.routine import Routine
from ...c.scalar import ScalarC
from ...c.wrapping import signature
from ...lower.ir.program import stem_of
from ...lower.ir.statements import Range
from ...lower.stages.footprints import typical
from ...lower.version import Versions
from ..library_headers import SME_HEADER
from .product import TILE_COLUMNS, Factors, Product, Run, Unsuited, product_in
from .vectors import ALL, Scalars, Vectors, as_type, lane_type, store_tiles

_TILES = 4  # of 32-bit sums
_FEWEST_ROWS, _FEWEST_COLUMNS = 4, 8  # a smaller product leaves most of a tile idle
_MOST_WORDS = 4608  # of a row; the panel then takes 288 KB of the stack
_KINDS = {"mul": "f32", "hdot": "f16", "bfdot": "bf16", "sdot": "s8", "udot": "u8"}
_IN_SCALAR_WORDS = ("join", "load", "const", "scalar", "test", "select", "and", "xor", "bitcast")
_TILE_OF_SCALED_SUMS = 2  # as in the header
_LOCALS = (
    "lanes", "rows", "panel", "next", "at", "tile", "active", "first_row", "first_column", "sums", "args"
)  # fmt: skip


def with_streaming_function(routine: Routine, versions: Versions) -> Routine | None:
    """None unless the routine is a matrix product whose arithmetic streaming mode has."""
    try:
        if versions.tiles or versions.plain.schedule.lanes != TILE_COLUMNS:
            raise Unsuited
        writer = _Writer(routine, versions, product_in(versions.plain.trace))
        test, body = writer.test(), writer.body()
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
    helpers = {**routine.helpers, **writer.helpers, SME_HEADER: f'#include "{SME_HEADER}"'}
    return replace(routine, text=text, helpers=helpers)


def _indented(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in lines), "}"]


class _Writer:
    def __init__(self, routine: Routine, versions: Versions, product: Product) -> None:
        self._routine, self._product, self._version = routine, product, versions.plain
        self._blocked, trace = versions.blocked, versions.plain.trace
        if {each.name for each in routine.arguments} & {*_LOCALS} and not routine.struct:
            raise Unsuited
        self._namer = Namer([*_LOCALS, *(each.name for each in routine.arguments)])
        self._spellings = {name: name for name in _LOCALS} | {
            f"{each.key} {each.kind}" if each.kind in ("start", "end") else each.key: "args->"
            * bool(routine.struct)
            + each.name
            for each in routine.arguments
        }
        self._spellings |= {name: name for name, buffer in trace.buffers.items() if buffer.data is not None}
        self._scalars = Scalars(ScalarC(trace.buffers), self._spell)
        self._ranges = self._window()

    @property
    def helpers(self) -> dict[str, str]:
        return self._scalars.dialect.helpers

    def _spell(self, symbol: str) -> str:
        if symbol not in self._spellings:
            raise Unsuited  # the NEON loops had no use for it, so it is no argument
        return self._spellings[symbol]

    def _name(self, axis: Axis) -> str:
        if axis.name not in self._spellings:
            self._spellings[axis.name] = self._namer.fresh(stem_of(axis.name))
        return self._spellings[axis.name]

    def _window(self) -> dict[str, Range]:
        """The caller's range of each axis. Of parts, the axis with the most steps takes its share."""
        product, axes = self._product, self._version.trace.axes
        if "part start" not in self._spellings:
            return {
                name: Range(poly(f"{name} start"), poly(f"{name} end"))
                if f"{name} start" in self._spellings
                else Range(ZERO, extent)
                for name, extent in axes
            }
        steps = {product.rows: TILE_COLUMNS, product.columns: _TILES * TILE_COLUMNS}
        cut = max(axes, key=lambda axis: typical(axis.extent) / steps.get(axis, 1))
        step = steps.get(cut, 1)
        start, end = (
            ceil_div(cut.extent, step) * poly(f"part {side}") // self._routine.parts * step
            for side in ("start", "end")
        )
        return {name: Range(ZERO, extent) for name, extent in axes} | {
            cut.name: Range(start, least(end, cut.extent))
        }

    def test(self) -> str:
        """Whether a call takes the streaming function. All parts of one call must agree."""
        product = self._product
        sizes = [
            self._ranges[name].end - self._ranges[name].start
            if extent.symbols and f"{name} start" in self._spellings
            else extent
            for name, extent in (product.rows, product.columns)
        ]
        wanted = [
            sizes[0] - _FEWEST_ROWS,
            sizes[1] - _FEWEST_COLUMNS,
            product.words - 1,
            _MOST_WORDS - product.words,
        ]
        conditions = [*self._version.layout.conditions, *wanted]
        if any(each.offset < 0 for each in conditions if not each.symbols):
            raise Unsuited
        return self._scalars.holds([each for each in conditions if each.symbols])

    def body(self) -> list[str]:
        product, index = self._product, self._scalars.index
        (first_row, last_row), (first, last) = (
            map(index, self._ranges[axis.name]) for axis in (product.rows, product.columns)
        )
        for axis in (*product.outer, product.rows, product.columns):
            self._name(axis)
        tiles = 1 if product.blocks else _TILES
        columns = (
            f"for (ptrdiff_t first_column = {first}; first_column < {last}; first_column += {tiles} * lanes)"
        )
        lines = [
            f"const ptrdiff_t rows = acl_gen_sme_least({last_row} - first_row, lanes);",
            "uint32_t *next = panel;",
            *self._filling(),
            *_indented(
                columns, ["svzero_za();", "next = panel;", *self._multiplying(), *self._epilogue(tiles)]
            ),
        ]
        lines = _indented(
            f"for (ptrdiff_t first_row = {first_row}; first_row < {last_row}; first_row += lanes)", lines
        )
        for axis in reversed(product.outer):
            lines = self._loop(axis, lines, self._ranges[axis.name])
        size = index(product.words * TILE_COLUMNS)
        return ["const ptrdiff_t lanes = acl_gen_sme_lanes();", f"uint32_t panel[{size}];", *lines]

    def _loop(self, axis: Axis, lines: Iterable[str], span: Range | None = None) -> list[str]:
        name, (start, end) = self._name(axis), map(self._scalars.index, span or (ZERO, axis.extent))
        return _indented(f"for (ptrdiff_t {name} = {start}; {name} < {end}; ++{name})", lines)

    def _nest(self, axes: Sequence[Axis], lines: list[str]) -> list[str]:
        for axis in reversed(axes):
            lines = self._loop(axis, lines)
        return lines

    def _each_row(self, lines: Iterable[str]) -> list[str]:
        row = f"const ptrdiff_t {self._name(self._product.rows)} = first_row + at;"
        loop = _indented("for (ptrdiff_t at = 0; at < rows; ++at)", _with_those_used([row], [*lines]))
        return ["#pragma GCC unroll 4", *loop]

    def _vectors(self, axis: str, active: str) -> Vectors:
        return Vectors(self._scalars, self._namer, self._version.trace.names, axis, active)

    # The panel

    def _filling(self) -> list[str]:
        """The words lie in the order in which the products take them. The scales of blocks come last."""
        blocks = self._product.blocks
        for axis in [
            *(axis for run in self._product.runs for axis in run.axes),
            *([blocks.axis] if blocks else []),
        ]:
            self._name(axis)
        lines = [line for run in self._product.runs for line in self._fill(run)]
        if not blocks:
            return lines
        return [*self._loop(blocks.axis, lines), *self._fill(Run((blocks.axis,), (blocks.scales,)))]

    def _fill(self, run: Run) -> list[str]:
        try:
            if run.axes:
                return self._nest(run.axes[:-1], self._fill_through_a_tile(run.axes[-1], run.factors))
        except Unsuited:
            pass
        lines = []
        for each in run.factors:
            if any(node.op not in _IN_SCALAR_WORDS for node in walk([each.row])):
                raise Unsuited
            word = self._scalars.value(
                each.row if each.row.dtype == u32 else build.make("bitcast", each.row, dtype=u32)
            )
            lines += [*self._each_row([f"next[at] = {word};"]), "next += lanes;"]
        return self._nest(run.axes, lines)

    def _fill_through_a_tile(self, axis: Axis, factors: Sequence[Factors]) -> list[str]:
        """Rows go into a tile, and its columns come out."""
        name, end, count = self._name(axis), self._scalars.index(axis.extent), len(factors)
        lines, terms = [], f"acl_gen_sme_least({end} - {name}, lanes)"
        for at, each in enumerate(factors):
            lines += self._each_row(self._row_into_tile(each.row, axis.name))
            lines.append(f"acl_gen_sme_store_columns(next + {at} * lanes, {terms}, {count});")
        lines.append(f"next += {count} * lanes * {terms};")
        lines = _with_those_used([f"const svbool_t active = acl_gen_sme_active({name}, {end});"], lines)
        return _indented(f"for (ptrdiff_t {name} = 0; {name} < {end}; {name} += lanes)", lines)

    def _row_into_tile(self, word: Node, axis: str) -> list[str]:
        vectors = self._vectors(axis, "active")
        for node in walk([word]):
            if node.op == "join" or (node is word and node.op == "load"):
                first = _first_of_a_word(node, axis)
                source = f"(const void *)({self._scalars.address(first.attr.buffer, first.attr.position[0])})"
                if node is word and not first.attr.guards:
                    return [f"svld1_hor_za32(0, (uint32_t)at, active, {source});"]
                read = f"svld1_{node.dtype}(active, {source})"
                if first.attr.guards:
                    fill = build.rewrite(
                        [node], lambda each, args: args[0] if each.op == "load" else build.rebuild(each, args)
                    )[0]
                    outside = f"svdup_n_{node.dtype}({self._scalars.value(fill)})"
                    read = f"({self._scalars.holds(first.attr.guards)} ? {read} : {outside})"
                vectors.give({node: read})
        value = as_type(vectors.value(word), lane_type(word.dtype), u32)
        return [*vectors.take_lines(), f"svwrite_hor_za32_u32_m(0, (uint32_t)at, {ALL}, {value});"]

    # The products

    def _multiplying(self) -> list[str]:
        product, blocks = self._product, self._product.blocks
        if not blocks:
            return [line for run in product.runs for line in self._packed_run(run) or self._run(run)]
        declarations, (vectors,) = self._tiles(1)
        lines = []
        for run in product.runs:
            lines += self._products(run, [vectors.afresh()])
        scales = vectors.value(blocks.scales.column)
        row_words = (product.words - blocks.axis.extent + poly(blocks.axis.name)) * poly("lanes")
        add_block = f"acl_gen_sme_add_block_of_{blocks.dtype}"
        lines += [*vectors.take_lines(), f"{add_block}(panel + {self._scalars.index(row_words)}, {scales});"]
        return _indented("", [*declarations, *self._loop(blocks.axis, lines)])

    def _packed_run(self, run: Run) -> list[str] | None:
        """A call of the header's loop, where the weights are words in the order of the terms."""
        (op, _, weights), *others = run.factors
        if others or weights.op != "load" or weights.attr.buffer not in self._blocked or weights.args:
            return None
        (address,), step, columns = weights.attr.position, poly(TILE_COLUMNS), self._product.columns
        for name, extent in reversed(run.axes):
            if extent != 1 and address.slope(name) != step:
                return None
            step *= extent
        first, second = (
            address.substitute({name: ZERO for name, _ in run.axes} | {columns.name: poly(at)})
            for at in (0, TILE_COLUMNS)
        )
        index, end = self._scalars.index, self._ranges[columns.name].end
        start = self._scalars.address(weights.attr.buffer, first)
        given = f"{start}, {index(second - first)}, first_column, {index(end)}"
        return [f"next = acl_gen_sme_add_{_KINDS[op]}(next, {index(run.words)}, {given});"]

    def _run(self, run: Run) -> list[str]:
        lines, each_tile = self._tiles(_TILES)
        return _indented("", [*lines, *self._products(run, each_tile)])

    def _tiles(self, count: int) -> tuple[list[str], list[Vectors]]:
        """Each tile has its own columns, and its own lanes that exist. The lines declare those."""
        columns, lines, each_tile = self._product.columns, [], []
        end = self._scalars.index(self._ranges[columns.name].end)
        for tile in range(count):
            own = self._namer.fresh(f"{stem_of(columns.name)}{tile}")
            active = self._namer.fresh(f"active{tile}")
            lines.append(f"const ptrdiff_t {own} = first_column + {tile} * lanes;")
            lines.append(f"const svbool_t {active} = acl_gen_sme_active({own}, {end});")
            scalars = self._scalars.renaming(columns.name, own)
            each_tile.append(Vectors(scalars, self._namer, self._version.trace.names, columns.name, active))
        return lines, each_tile

    def _products(self, run: Run, each_tile: Sequence[Vectors]) -> list[str]:
        return self._nest(run.axes, [*self._term(run.factors, each_tile)])

    def _term(self, factors: Sequence[Factors], each_tile: Sequence[Vectors]) -> Iterator[str]:
        for at, (op, _, column) in enumerate(factors):
            kind, left = _KINDS[op], self._namer.fresh("of_rows")
            yield f"const svuint32_t {left} = acl_gen_sme_term(next, {at});"
            for tile, vectors in enumerate(each_tile):
                right = vectors.value(column)
                yield from vectors.take_lines()
                yield f"ACL_GEN_SME_OUTER_PRODUCT({kind}, {tile}, {left}, {right});"
        yield f"next += {len(factors)} * lanes;"

    # The epilogue

    def _epilogue(self, tiles: int) -> list[str]:
        product, rows = self._product, self._product.rows.name
        store, total = product.store, product.total
        declarations, each_tile = self._tiles(tiles)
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
        count = f"{self._scalars.index(self._ranges[product.columns.name].end)} - first_column"
        stores = store_tiles(each_tile, store, count)
        of_a_row = [line for vectors in each_tile for line in vectors.take_lines()]
        read = "const svuint8x4_t sums = acl_gen_sme_rows(at);"
        lines = [*of_columns, *self._each_row([read, *of_a_row, *stores])]
        return _indented("", _with_those_used(declarations, lines))


def _with_a_bias(value: Node, total: Node, rows: str) -> Node | None:
    """The one use of an integer sum, if it adds the same to each row of a tile."""
    first, *others = [node for node in walk([value]) if total in node.args] or [total]
    if others or first is total or first.op != "add" or first.dtype != s32:
        return None
    (bias,) = {*first.args} - {total} or {total}
    return None if rows in bias.free or total in walk([bias]) else first


def _with_those_used(declarations: Sequence[str], lines: list[str]) -> list[str]:
    """Each declaration is `const TYPE NAME = ...`, and may use those before it."""
    for declaration in reversed(declarations):
        name = declaration.split()[2]
        if any(re.search(rf"\b{name}\b", line) for line in lines):
            lines = [declaration, *lines]
    return lines


def _first_of_a_word(word: Node, axis: str) -> Node:
    """The load of its first element, if the words along the axis lie side by side."""
    parts = [
        part.args[0] if part.op == "bitcast" else part
        for part in (word.args if word.op == "join" else [word])
    ]
    first = parts[0]
    for at, part in enumerate(parts):
        if part.op != "load" or part.args[1:] or any(axis in guard.symbols for guard in part.attr.guards):
            raise Unsuited
        buffer, (address,), guards = part.attr
        if (buffer, address - at, guards) != (first.attr.buffer, first.attr.position[0], first.attr.guards):
            raise Unsuited
        if address.slope(axis) != len(parts):
            raise Unsuited
    return first
