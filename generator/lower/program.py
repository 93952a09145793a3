"""A kernel as one function of nested loops, with a path for each layout that is worth one."""

from __future__ import annotations

from dataclasses import dataclass

from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.poly import ZERO, poly

from .addresses import specialize
from .loops import Block, Builder, If
from .nest import Nest
from .paths import choose_paths
from .rows import Range, Share
from .work import Work

_PART = "part"


@dataclass(frozen=True, eq=False)
class Program:
    work: Work
    body: Block
    names: Names
    window: dict[str, tuple[str, str]]  # by axis, the symbols of its start and end
    parts: int = 1


def loop_program(work: Work, *, windowed: bool, splittable: bool = False) -> Program:
    """With `windowed`, the caller gives a range of each axis; with `splittable`, a range of equal parts."""
    trace, schedule = work.trace, work.schedule
    builder = Builder({*trace.sources, *trace.buffers}, {})
    symbols, share = {}, None
    ranges = {name: Range(ZERO, extent) for name, extent in trace.axes}
    if windowed:
        symbols = {name: (builder.fresh(f"{name}_start"), builder.fresh(f"{name}_end")) for name in ranges}
        ranges = {name: Range(*map(poly, bounds)) for name, bounds in symbols.items()}
    elif splittable:
        symbols = {_PART: (builder.fresh("part_start"), builder.fresh("part_end"))}
        if trace.axes:
            name, extent = trace.axes[0]
            step = schedule.lanes * schedule.unroll if name == schedule.vector else schedule.tile.get(name, 1)
            share = Share(name, max(1, int(extent) // step), Range(*map(poly, symbols[_PART])))
    builder.root.defines.update(symbol for bounds in symbols.values() for symbol in bounds)
    if any(extent == 0 for _, extent in trace.axes):
        return Program(work, builder.root, builder.names, symbols)
    branches: list[tuple[Node | None, Block]] = []
    paths = choose_paths(work)
    for path in paths:
        block = builder.block(sealed=True) if len(paths) > 1 else builder.root
        with builder.inside(block):
            if path.note:
                builder.note(path.note)
            bound = specialize(trace, path.values)
            Nest(path.work, bound, bound.facts().assuming(*path.limits), builder, share).emit(ranges)
        branches.append((path.condition, block))
    if len(paths) > 1:
        builder.add(If(tuple(branches)))
    return Program(work, builder.root, builder.names, symbols, share.parts if share else 1)
