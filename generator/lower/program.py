"""A kernel as one function of nested loops, with a path for each layout that is worth one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.poly import ZERO, Poly, poly

from .addresses import loads, specialize
from .lanes import EXACT_IN_F32
from .loops import Block, Builder, If
from .nest import Nest
from .rows import Range, Share
from .schedule import Schedule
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
    paths = _paths(work)
    for values, limits, path in paths:
        block = builder.block(sealed=True) if len(paths) > 1 else builder.root
        with builder.inside(block):
            if len(paths) > 1 and (note := _describe(path, values)):
                builder.note(note)
            bound = specialize(path.trace, values)
            Nest(path, bound, bound.facts().assuming(*limits), builder, share).emit(ranges)
        equal = [side for name, value in values.items() for side in (poly(name) - value, value - poly(name))]
        tests = [build.test(condition) for condition in equal + limits]
        branches.append((reduce(lambda a, b: build.make("and", a, b), tests) if tests else None, block))
    if len(paths) > 1:
        builder.add(If(tuple(branches)))
    return Program(work, builder.root, builder.names, symbols, share.parts if share else 1)


def _describe(path: Work, values: dict[str, int]) -> str:
    if not values:
        return "Any other strides: one element at a time."
    repeated = [path.trace.sources[name].owner for name, value in values.items() if value == 0]
    return f"One element of {repeated[0]} serves a whole row." if repeated else ""


def _paths(work: Work) -> list[tuple[dict[str, int], list[Poly], Work]]:
    """Each as the symbols' values and the limits that select it. The last takes any call."""
    trace, vector, dense = work.trace, work.schedule.vector, dict(work.dense)
    used = {name for root in trace.roots for name in root.free} | {
        n for s in trace.stores for n in s.position[0].symbols
    }
    if vector is None:
        # Only the reduced axes count, or the order of a sum would change with the window's layout.
        summed = [node.attr.axis.name for node in trace.nodes() if node.op == "reduce"]
        addresses = [load.attr.position[0] for load in loads(trace.roots)]
        used = {name for address in addresses for axis in summed for name in address.split(axis)[0].symbols}
    dense = {name: value for name, value in dense.items() if name in used}
    if not dense or not (vector or work.schedule.vectorizes_reductions):
        return [({}, [], work)]
    counts_in_floats = any(n.op == "index" and n.dtype.is_float and vector in n.free for n in trace.nodes())
    limits = [EXACT_IN_F32 - dict(trace.axes)[vector]] if vector and counts_in_floats else []
    layouts = [dense]
    reads = [
        load
        for load in loads(trace.roots)
        if vector in load.free and not trace.buffers[load.attr.buffer].constant
    ]
    slopes = [load.attr.position[0].slope(str(vector)) for load in reads]
    if steps := {name for slope in slopes if slope for name in slope.symbols} - dense.keys():
        if all(trace.sources[name].kind == "parameter" for name in steps if name in trace.sources):
            layouts.insert(0, dense | dict.fromkeys(sorted(steps & trace.sources.keys()), 1))
    strides = list(dict.fromkeys(str(slope) for slope in slopes if str(slope) in dense))
    elementwise = not any(node.op == "reduce" or node.op == "test" for node in trace.nodes())
    if elementwise and len(strides) == 2 and all(trace.buffers[r.attr.buffer].batch_rank == 2 for r in reads):
        layouts += [dense | {stride: 0} for stride in strides]
    scalar = replace(work, schedule=Schedule(unroll_budget=0, vectorizes_reductions=False))
    return [*((layout, limits, work) for layout in layouts), ({}, [], scalar)]
