"""A matrix product in tiles of local memory, for factors in any layout.

A work group computes a tile of the outputs, and each of its items a few rows by a few columns of that. In
each turn the items fetch the next terms of both factors, multiply those that lie in local memory, and then
put the new ones beside them. A factor may be any expression, and is computed once, as it is fetched.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f32
from acl_gen.dsl.graph import Access, Axis, Node
from acl_gen.dsl.poly import ZERO, Poly, least, poly
from acl_gen.dsl.trace import Trace

from ..lower.canonical.short_reductions import chain_of
from ..lower.ir.statements import (
    Allocate,
    Assign,
    Barrier,
    Body,
    Declare,
    For,
    LaneStore,
    Let,
    Nest,
    Reread,
    Stretch,
    Write,
)
from ..lower.ir.values import DOTS, all_of, lane_of, moved, splat, variable
from ..lower.passes.window_loops import write_of
from . import costs
from .choices import ProductTile
from .grid import Grid
from .items import ItemWork
from .structure import DeviceStructure

_LANES = 4
_HALVES = 2  # of a panel: one is read while the other is written


class Factor(NamedTuple):
    """`axes` are those of the window that only this factor has. They count as one, in C order."""

    value: Node
    axes: tuple[Axis, ...]

    @property
    def length(self) -> int:
        return math.prod(int(axis.extent) for axis in self.axes)


class Product(NamedTuple):
    total: Node
    term: Node
    reduced: tuple[Axis, ...]
    rows: Factor
    columns: Factor
    batch: tuple[Axis, ...]

    @property
    def terms(self) -> int:
        return math.prod(int(axis.extent) for axis in self.reduced)


def product_in(structure: DeviceStructure, vector: str) -> Product | None:
    """If the kernel's only reduction sums products, one factor of which alone has the vector axis."""
    trace, reductions = structure.trace, structure.data_reductions
    if trace.sources or structure.is_ordered or not reductions or reductions[-1].attr.kind != "add":
        return None
    reduced, term = chain_of(reductions[-1])
    if len(reduced) != len(reductions) or term.op not in ("mul", *DOTS) or term.dtype.bits != 32:
        return None
    left, right = sorted(term.args, key=lambda side: vector in side.free)
    rows, columns = (
        tuple(axis for axis in trace.axes if axis.name in one.free - other.free)
        for one, other in ((left, right), (right, left))
    )
    if not (rows and columns and columns[-1].name == vector):
        return None
    batch = tuple(axis for axis in trace.axes if axis not in rows + columns)
    return Product(reductions[-1], term, tuple(reduced), Factor(left, rows), Factor(right, columns), batch)


def panel_bytes(panels: ProductTile) -> int:
    """At most, as a factor has at most 32 bits."""
    return _HALVES * panels.depth * (panels.height + panels.width + 2 * _LANES) * f32.size


def product_program(work: ItemWork, grid: Grid) -> Body:
    product = product_in(DeviceStructure(work.trace), str(grid.schedule.vector))
    assert product and grid.schedule.panels
    return _TiledProduct(product, grid.schedule.panels, work.trace, grid).statements()


def _digits(axes: Sequence[Axis], number: Poly, run: int = 1) -> dict[str, Poly]:
    """Where the run with this number starts. Runs lie along the last axis."""
    places = {}
    for at, (name, extent) in reversed([*enumerate(axes)]):
        unit = run if at == len(axes) - 1 else 1
        places[name] = (number % (extent // unit) if at else number) * unit
        number //= extent // unit
    return places


class _Fetch(NamedTuple):
    """One element of a panel: its value in a given turn, and its place."""

    value: Callable[[Poly], Node]
    address: Poly


class _TiledProduct:
    def __init__(self, product: Product, panels: ProductTile, trace: Trace, grid: Grid) -> None:
        self._product, self._panels, self._trace, self._grid = product, panels, trace, grid
        self._sides = {"rows": (product.rows, panels.height), "columns": (product.columns, panels.width)}
        counts = {axis.name: int(axis.extent) for axis in product.batch}
        counts |= {name: math.ceil(factor.length / size) for name, (factor, size) in self._sides.items()}
        self._tile, self._item = grid.locate_group(counts)
        self._batch = {axis.name: self._tile[axis.name] for axis in product.batch}
        # A warp covers a patch, so that it reads few different values of either panel.
        across, down = panels.width // panels.columns, panels.height // panels.rows
        warp, lane = self._item // costs.WARP, self._item % costs.WARP
        wide = min(across, costs.ITEMS_ACROSS_A_WARP)
        self._place = {
            "rows": grid.named(
                "down", warp // (across // wide) * (costs.WARP // wide) + lane // wide, 0, down - 1
            ),
            "columns": grid.named("across", warp % (across // wide) * wide + lane % wide, 0, across - 1),
        }
        self._arrays = {
            name: Allocate(f"{name}_panel'", factor.value.dtype, _HALVES * self._half(name), is_local=True)
            for name, (factor, _) in self._sides.items()
        }
        grid.value_names |= trace.names

    def _pitch(self, side: str) -> int:
        """A little more than a tile's side, so that a column of a panel is spread over the banks."""
        return self._sides[side][1] + _LANES

    def _half(self, side: str) -> int:
        return self._panels.depth * self._pitch(side)

    def statements(self) -> Body:
        grid, panels, total = self._grid, self._panels, self._product.total
        fetches = {side: [*self._fetches(side)] for side in self._sides}
        turns, turn = math.ceil(self._product.terms / panels.depth), grid.names.fresh("turn")
        zero = splat(build.const(0, total.dtype), _LANES)
        sums = [
            variable(grid.names.fresh("sum"), zero) for _ in range(panels.rows * panels.columns // _LANES)
        ]
        wait = Barrier(frozenset(array.name for array in self._arrays.values()))
        following, half = (
            Let(grid.names.fresh("next"), least(poly(turn) + 1, turns - 1)),
            Let(grid.names.fresh("half"), poly(turn) % _HALVES),
        )
        first_loads, first_stores = self._fetched(fetches, ZERO, ZERO)
        loads, stores = self._fetched(fetches, poly(following.name), 1 - poly(half.name))
        loop = For(
            turn,
            ZERO,
            poly(turns),
            (following, half, *loads, *self._multiplied(sums, poly(half.name)), stores, wait),
        )

        results = Allocate("sums'", total.dtype, panels.rows * panels.columns)
        kept = Write(
            tuple(LaneStore(results.name, poly(at * _LANES), (each,)) for at, each in enumerate(sums))
        )
        starts = (Declare(each.attr.name, zero, "sum") for each in sums)
        outputs = [*self._outputs(results)]
        body: Body = (
            *first_loads,
            first_stores,
            wait,
            *starts,
            loop,
            kept,
            Reread(frozenset([results.name])),
            *outputs,
        )
        nest = Nest("product", "", grid.schedule, grid.facts, {}, body)
        return (*self._arrays.values(), results, *grid.prologue, nest)

    def _named_digits(self, factor: Factor, number: Poly, run: int) -> dict[str, Poly]:
        """Past the end of the axes, the last run stands in."""
        last = factor.length // run - 1
        number = least(number, last)
        if len(factor.axes) > 1:
            number = self._grid.named("place", number, 0, last)
        extents = dict(factor.axes)
        units = {name: run if name == factor.axes[-1].name else 1 for name in extents}
        return {
            name: self._grid.named(name, place // units[name], 0, extents[name] // units[name] - 1)
            * units[name]
            for name, place in _digits(factor.axes, number, run).items()
        }

    def _fetches(self, side: str) -> Iterator[_Fetch]:
        """An item's share of a panel, in runs along whichever axis the factor's data lies."""
        (factor, size), depth, grid = self._sides[side], self._panels.depth, self._grid
        last, inner = factor.axes[-1], self._product.reduced[-1]
        reads = DeviceStructure(self._trace.with_roots([factor.value] * len(self._trace.roots))).reads
        is_deep = any(
            read.is_dense_along(inner.name) and not read.is_dense_along(last.name) for read in reads
        )
        share = size * depth // grid.schedule.group_size
        run = math.gcd(_LANES, share, int((inner if is_deep else last).extent))
        per_row = (depth if is_deep else size) // run
        for number in range(share // run):
            runs_before = number * grid.schedule.group_size
            slow = grid.named(
                "line", (self._item + runs_before) // per_row, 0, (size if is_deep else depth) - 1
            )
            fast = grid.named("run", (self._item + runs_before) % per_row, 0, per_row - 1)
            across, unit = (slow, 1) if is_deep else (fast, run)
            places = self._batch | self._named_digits(
                factor, self._tile[side] * (size // unit) + across, unit
            )
            for at in range(run):
                term, offset = (fast * run + at, 0) if is_deep else (slow, at)
                own = places | {last.name: places[last.name] + offset}
                address = term * self._pitch(side) + across * unit + offset
                yield _Fetch(partial(self._element, factor.value, own, term), address)

    def _element(self, value: Node, places: dict[str, Poly], term: Poly, turn: Poly) -> Node:
        """Terms past the end are zero."""
        reduced, depth, terms = self._product.reduced, self._panels.depth, self._product.terms
        if reduced[-1].extent % depth == 0:
            summed = _digits(reduced, turn, depth)
            summed[reduced[-1].name] += term
        else:
            summed = _digits(reduced, least(turn * depth + term, terms - 1))
        element = moved([value], places | summed, self._grid.value_names).get(value, value)
        is_inside = build.test(terms - 1 - turn * depth - term) if terms % depth else build.TRUE
        return build.make("select", is_inside, element, build.const(0, value.dtype))

    def _fetched(
        self, fetches: dict[str, list[_Fetch]], turn: Poly, half: Poly
    ) -> tuple[list[Declare], Write]:
        loads, stores = [], []
        for side, own in fetches.items():
            for value, address in own:
                loads.append(Declare(self._grid.names.fresh("fetched"), value(turn), "fetched"))
                kept = variable(loads[-1].name, loads[-1].value)
                stores.append(LaneStore(self._arrays[side].name, half * self._half(side) + address, (kept,)))
        return loads, Write(tuple(stores))

    def _starts(self, side: str) -> list[Poly]:
        """Of an item's vectors within the tile, in vectors. Neighbouring items take neighbouring ones."""
        count = (self._panels.rows if side == "rows" else self._panels.columns) // _LANES
        return [self._place[side] + at * (self._sides[side][1] // _LANES // count) for at in range(count)]

    def _multiplied(self, sums: list[Node], half: Poly) -> Iterator[Assign]:
        term = self._product.term

        def vectors(side: str, depth: int) -> list[Node]:
            array, line = self._arrays[side], half * self._half(side) + depth * self._pitch(side)
            places = (Access(array.name, (line + start * _LANES,)) for start in self._starts(side))
            return [Node("load", array.dtype, (), access, _LANES) for access in places]

        for depth in range(self._panels.depth):
            rows = [
                splat(lane_of(each, lane), _LANES)
                for each in vectors("rows", depth)
                for lane in range(_LANES)
            ]
            for total, pair in zip(sums, itertools.product(rows, vectors("columns", depth)), strict=True):
                if term.dtype.is_float:
                    following = Node("fma", term.dtype, (*pair, total), None, _LANES)
                else:
                    product = Node(term.op, term.dtype, pair, term.attr, _LANES)
                    following = Node("add", term.dtype, (total, product), None, _LANES)
                yield Assign(total.attr.name, following)

    def _outputs(self, results: Allocate) -> Iterator[Write]:
        """The rest of the kernel, which reads its sums from `results`."""
        product, vector = self._product, str(self._grid.schedule.vector)
        lanes = math.gcd(_LANES, int(product.columns.axes[-1].extent))
        total = build.load(Access(results.name, (poly(vector) + poly("%slot"),)), results.dtype)
        write = write_of(self._trace.replaced({product.total: total}))
        is_wanted = all_of([poly("%row"), poly("%column")])
        stores = tuple(
            replace(each, condition=build.make("and", each.condition, is_wanted)) for each in write.stores
        )

        def placed(side: str, run: int) -> Iterator[tuple[dict[str, Poly], Poly]]:
            """Where each run of the item starts, and what is >= 0 if it lies inside."""
            factor, size = self._sides[side]
            for start, at in itertools.product(self._starts(side), range(_LANES // run)):
                number = self._tile[side] * (size // run) + start * (_LANES // run) + at
                inside = factor.length // run - 1 - number if factor.length % size else ZERO
                yield self._named_digits(factor, number, run), inside

        rows = [*placed("rows", 1)]
        for column, (places, is_inside) in enumerate(placed("columns", lanes)):
            first = places.pop(vector)
            shared = self._batch | places | {"%column": is_inside}
            points = tuple(
                shared | own | {"%row": inside, "%slot": row * self._panels.columns + column * lanes - first}
                for row, (own, inside) in enumerate(rows)
            )
            yield Write(stores, (Stretch(first, lanes),), points)
