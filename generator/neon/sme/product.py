"""A fitted and packed trace, taken apart as a matrix product."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, f32, s32
from acl_gen.dsl.graph import Axis, Node, find, walk
from acl_gen.dsl.poly import ONE, ZERO, Poly
from acl_gen.dsl.trace import Store, Trace

from ...lower.ir.values import DOTS

TILE_COLUMNS = 16  # words in a vector of 512 bits, which is what the cores with SME have


class Unsuited(Exception):
    """The kernel stays NEON."""


class Factors(NamedTuple):
    """One outer product. Each side has a word of 32 bits in a lane."""

    op: str
    row: Node
    column: Node


class Run(NamedTuple):
    """A nest of sums, with the products that one term of it has."""

    axes: tuple[Axis, ...]
    factors: tuple[Factors, ...]

    @property
    def words(self) -> Poly:
        """How many each row has in all."""
        return math.prod((axis.extent for axis in self.axes), start=ONE) * len(self.factors)


class Blocks(NamedTuple):
    """The sum of each block, a `dtype`, is multiplied by `scales` and then summed again."""

    axis: Axis
    dtype: DType
    scales: Factors


class StreamedProduct(NamedTuple):
    """`total` is the node of the store's value that the tiles compute."""

    store: Store
    total: Node
    runs: tuple[Run, ...]
    blocks: Blocks | None
    outer: tuple[Axis, ...]
    rows: Axis
    columns: Axis

    @property
    def words(self) -> Poly:
        words = sum((run.words for run in self.runs), ZERO)
        return (words + 1) * self.blocks.axis.extent if self.blocks else words


def product_in(trace: Trace) -> StreamedProduct:
    (store, *others), (*axes, columns) = trace.stores, trace.axes
    if others or trace.serial or store.is_scatter or store.condition is not build.TRUE:
        raise Unsuited
    total, vector = _total_in(store.value), columns.name
    if total.op == "reduce" and total.dtype == f32 and (scaled := _scaled_sum(total.args[0], vector)):
        inner, scales = scaled
        runs, blocks = tuple(_runs(inner, (), vector)), Blocks(total.attr.axis, inner.dtype, scales)
    else:
        runs, blocks = tuple(_runs(total, (), vector)), None
    factors = [*(each for run in runs for each in run.factors), *([blocks.scales] if blocks else [])]
    on_columns = frozenset().union(*(each.column.free for each in factors))
    rows = [axis for axis in axes if axis.name not in on_columns and axis.extent != 1]
    summed = [axis for run in runs for axis in run.axes]
    has_fixed_lengths = not any(
        axis.extent.symbols & {name for name, _ in (*trace.axes, *summed)} for axis in summed
    )
    if not rows or not has_fixed_lengths:
        raise Unsuited
    return StreamedProduct(
        store, total, runs, blocks, tuple(axis for axis in axes if axis != rows[-1]), rows[-1], columns
    )


def _total_in(value: Node) -> Node:
    """The smallest part of a value that has all of its sums of products."""

    def is_term(node: Node) -> bool:
        return node.op in ("reduce", *DOTS) or (node.op == "add" and all(map(is_term, node.args)))

    inside = walk([value], lambda node: not is_term(node))
    found = {each for node in inside for each in node.args if is_term(each)} or {value}
    if len(found) > 1 or not is_term(total := found.pop()) or total.dtype not in (f32, s32):
        raise Unsuited
    return total


def _addends(value: Node) -> list[Node]:
    return [each for arg in value.args for each in _addends(arg)] if value.op == "add" else [value]


def _runs(value: Node, axes: tuple[Axis, ...], vector: str) -> Iterator[Run]:
    products = []
    for addend in _addends(value):
        if addend.op == "reduce" and addend.attr.kind == "add":
            yield from _runs(addend.args[0], (*axes, addend.attr.axis), vector)
        elif addend.op in DOTS or (addend.op == "mul" and addend.dtype == f32):
            row, column = sorted(addend.args, key=lambda factor: vector in factor.free)
            if (
                vector in row.free
                or vector not in column.free
                or row.dtype.size != 4
                or find([addend], "reduce")
            ):
                raise Unsuited
            products.append(Factors(addend.op, row, column))
        else:
            raise Unsuited
    if products:
        yield Run(axes, tuple(products))


def _scaled_sum(term: Node, vector: str) -> tuple[Node, Factors] | None:
    """For a sum that is multiplied: that sum, and the factors of each side."""
    factors = [*_factors(term)]
    sums = [each for each in factors if find([each], "reduce", *DOTS)]
    if len(sums) != 1 or len(factors) == 1:
        return None
    total, unit = _converted_sum(sums[0]) or (sums[0], 1)
    others = [each for each in factors if each is not sums[0]]
    row, column = (
        reduce(lambda a, b: build.make("mul", a, b), side, build.const(first, f32))
        for side, first in (
            ([each for each in others if vector not in each.free], unit),
            ([each for each in others if vector in each.free], 1),
        )
    )
    return total, Factors("mul", row, column)


def _factors(term: Node) -> Iterator[Node]:
    if term.op == "mul":
        for arg in term.args:
            yield from _factors(arg)
    else:
        yield term


def _converted_sum(value: Node) -> tuple[Node, float] | None:
    """The integer that a float is, and what one step of it is worth. See also `convert_small_sums`."""
    if value.op == "cast" and value.args[0].dtype == s32:
        return value.args[0], 1
    if value.op != "sub" or value.args[0].op != "bitcast" or value.args[1].op != "const":
        return None
    (moved,), start = value.args[0].args, value.args[1].array
    if moved.op != "add" or moved.args[1].value != int(start.view(s32.numpy)):
        return None
    return moved.args[0], math.ulp(float(start)) * 2**29  # an f32 has 29 bits fewer than a Python float
