"""What the parts of a streaming function share: names, the ranges of its axes, and loops."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from acl_gen.dsl.graph import Axis
from acl_gen.dsl.poly import ZERO, ceil_div, least, poly

from ...c.names import Namer
from ...c.routine import Routine
from ...c.scalar import ScalarC
from ...lower.ir.program import stem_of
from ...lower.ir.statements import Range
from ...lower.stages.footprints import typical
from ...lower.version import Versions
from .product import TILE_COLUMNS, StreamedProduct, Unsuited
from .vectors import Scalars, Vectors

TILES = 4  # of 32-bit sums
_LOCALS = (
    "lanes", "rows", "panel", "next", "at", "tile", "active", "first_row", "first_column", "sums", "args"
)  # fmt: skip


def indented(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in lines), "}"]


def with_those_used(declarations: Sequence[str], lines: list[str]) -> list[str]:
    """Each declaration is `const TYPE NAME = ...`, and may use those before it."""
    for declaration in reversed(declarations):
        name = declaration.split()[2]
        if any(re.search(rf"\b{name}\b", line) for line in lines):
            lines = [declaration, *lines]
    return lines


class StreamingScope:
    """Knows what each symbol is called in the streaming function, and writes its loops."""

    def __init__(self, routine: Routine, versions: Versions, product: StreamedProduct) -> None:
        self._routine, self.product, self.version = routine, product, versions.plain
        self.blocked, trace = versions.blocked, versions.plain.trace
        if {each.name for each in routine.arguments} & {*_LOCALS} and not routine.struct:
            raise Unsuited
        self.namer = Namer([*_LOCALS, *(each.name for each in routine.arguments)])
        self._spellings = {name: name for name in _LOCALS}
        for each in routine.arguments:
            symbol = f"{each.key} {each.kind}" if each.kind in ("start", "end") else each.key
            self._spellings[symbol] = f"args->{each.name}" if routine.struct else each.name
        self._spellings |= {name: name for name, buffer in trace.buffers.items() if buffer.data is not None}
        self.scalars = Scalars(ScalarC(trace.buffers), self._spell)
        self.ranges = self._window()

    @property
    def helpers(self) -> dict[str, str]:
        return self.scalars.dialect.helpers

    def knows(self, symbol: str) -> bool:
        return symbol in self._spellings

    def _spell(self, symbol: str) -> str:
        if symbol not in self._spellings:
            raise Unsuited  # the NEON loops had no use for it, so it is no argument
        return self._spellings[symbol]

    def name(self, axis: Axis) -> str:
        if axis.name not in self._spellings:
            self._spellings[axis.name] = self.namer.fresh(stem_of(axis.name))
        return self._spellings[axis.name]

    def _window(self) -> dict[str, Range]:
        """The caller's range of each axis. Of parts, the axis with the most steps takes its share."""
        product, axes = self.product, self.version.trace.axes
        if "part start" not in self._spellings:
            return {
                name: Range(poly(f"{name} start"), poly(f"{name} end"))
                if f"{name} start" in self._spellings
                else Range(ZERO, extent)
                for name, extent in axes
            }
        steps = {product.rows: TILE_COLUMNS, product.columns: TILES * TILE_COLUMNS}
        cut = max(axes, key=lambda axis: typical(axis.extent) / steps.get(axis, 1))
        step = steps.get(cut, 1)
        start, end = (
            ceil_div(cut.extent, step) * poly(f"part {side}") // self._routine.parts * step
            for side in ("start", "end")
        )
        return {name: Range(ZERO, extent) for name, extent in axes} | {
            cut.name: Range(start, least(end, cut.extent))
        }

    def loop(self, axis: Axis, lines: Iterable[str], span: Range | None = None) -> list[str]:
        name, (start, end) = self.name(axis), map(self.scalars.index, span or (ZERO, axis.extent))
        return indented(f"for (ptrdiff_t {name} = {start}; {name} < {end}; ++{name})", lines)

    def nest(self, axes: Sequence[Axis], lines: list[str]) -> list[str]:
        for axis in reversed(axes):
            lines = self.loop(axis, lines)
        return lines

    def each_row(self, lines: Iterable[str]) -> list[str]:
        row = f"const ptrdiff_t {self.name(self.product.rows)} = first_row + at;"
        loop = indented("for (ptrdiff_t at = 0; at < rows; ++at)", with_those_used([row], [*lines]))
        return ["#pragma GCC unroll 4", *loop]

    def vectors(self, axis: str, active: str) -> Vectors:
        return Vectors(self.scalars, self.namer, self.version.trace.names, axis, active)

    def tiles(self, count: int) -> tuple[list[str], list[Vectors]]:
        """Each tile has its own columns, and its own lanes that exist. The lines declare those."""
        columns, lines, each_tile = self.product.columns, [], []
        end = self.scalars.index(self.ranges[columns.name].end)
        for tile in range(count):
            own = self.namer.fresh(f"{stem_of(columns.name)}{tile}")
            active = self.namer.fresh(f"active{tile}")
            lines.append(f"const ptrdiff_t {own} = first_column + {tile} * lanes;")
            lines.append(f"const svbool_t {active} = acl_gen_sme_active({own}, {end});")
            scalars = self.scalars.renaming(columns.name, own)
            each_tile.append(Vectors(scalars, self.namer, self.version.trace.names, columns.name, active))
        return lines, each_tile
