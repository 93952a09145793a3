"""Makes a loop take several positions of its axis at once, as the schedule's tile says.

    for h in 0..8:                for h in 0..8 step 2:
      for w in ...:         =>      for w in ...:
        dst[h, w] = ...               at (h = h), (h = h + 1):
                                        dst[h, w] = ...

`split_borders` has left whole tiles, or else the last one may step back over the one before it. A serial
axis ends with single positions.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl.poly import Poly, greatest, least, poly

from ..ir.program import LoopProgram, Namespace, joined, statements, with_writes
from ..ir.statements import Body, For, Let, Nest, Range, Skip, Statement, Write


def tile(program: LoopProgram) -> LoopProgram:
    names = Namespace(program)

    def tiled_block(body: Body, nest: Nest) -> Body:
        return joined(
            _tiled(each, nest, program, names) if isinstance(each, For) else (each,) for each in body
        )

    return program.map_blocks(tiled_block)


def may_step_back(program: LoopProgram, axis: str, span: Range, step: int) -> bool:
    """Whether the last tile of an axis may compute again some of what the one before it did."""
    length = span.length.value
    return length is not None and length >= step and not _is_shared(program, axis) and not program.in_place


def _is_shared(program: LoopProgram, axis: str) -> bool:
    return program.parts is not None and program.parts.axis == axis


def _tiled(loop: For, nest: Nest, program: LoopProgram, names: Namespace) -> Body:
    if loop.kind == "vector" or loop.start is None:
        return (loop,)
    axis, step = loop.axis, nest.schedule.tile.get(loop.axis, 1)
    length = (loop.end - loop.start).value
    has_skip = any(isinstance(statement, Skip) for statement in statements(loop.body))
    if length == step and not (loop.start.symbols or has_skip or _is_shared(program, axis)):
        return _at(loop.body, axis, loop.start, step)
    if step == 1:
        return (loop,)
    body = _at(loop.body, axis, poly(axis), step)
    if axis in nest.schedule.serial and (length is None or length % step):
        whole = loop.start + nest.facts.simplify(greatest(loop.end - loop.start, 0)) // step * step
        lets: list[Statement] = []
        stop = names.let(lets, f"{axis}_stop", whole)
        tiles = replace(loop, end=stop, step=poly(step), body=body)
        return (*lets, tiles, replace(loop, start=stop)) if stop != loop.start else (loop,)
    if length is None or length % step == 0:
        return (replace(loop, step=poly(step), body=body),)
    name = names.fresh(f"{axis}_tile")
    stepped_back = Let(axis, least(poly(name), loop.end - step))
    return (replace(loop, name=name, step=poly(step), body=(stepped_back, *body)),)


def _at(body: Body, axis: str, first: Poly, count: int) -> Body:
    """The statements, with each write done at so many positions of the axis."""

    def changed(write: Write) -> Write:
        inner = write.points or ({},)
        points = tuple({axis: first + offset, **point} for offset in range(count) for point in inner)
        return replace(write, points=points)

    return with_writes(body, changed)
