"""Chooses where each stage lives, and puts those in line that are not worth keeping.

    dst[h] = stage twice(2 * src[y] at y = h) + 1    =>    dst[h] = 2 * src[h] + 1

A stage is kept where computing each value once, and loading it for each use, takes clearly fewer operations
than computing it for each use. It is kept in a tile if the target has a stack and a tile fits on it.
Otherwise it takes a whole buffer, which has to save more.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.errors import ScheduleWarning
from acl_gen.dsl.graph import Node, Stage, find
from acl_gen.dsl.trace import Trace

from ..schedule import costs
from ..target import Target
from .footprints import Footprint, density, first, footprints, last, own_nodes, typical
from .sharing import SHARED
from .tile_sizes import fitting_in_a_tile

IN_TILES = ("rows", "tile")


def place_stages(trace: Trace, target: Target, may_be_whole: bool) -> tuple[Trace, dict[Footprint, str]]:
    """The trace with the stages that are kept, and the place of each footprint."""
    count = 0  # of the stages, before any was put in line
    while find(trace.roots, "stage"):
        trace = _without_fixed_parameters(inline_stages(trace, _must_be_in_line))
        found = footprints(trace)
        count = max(count, len(found))
        tiled = _in_a_tile(found, trace, target) if _may_be_tiled(trace) else []
        places = {
            each: _place(each, each in tiled, may_be_whole, trace, _worth(each, count, target))
            for each in found
        }
        # One at a time and from the outputs on, as each changes how often those that it reads are read.
        inline = next((each.body for each, place in places.items() if place == "inline"), None)
        if inline is None:
            return trace, places
        trace = inline_stages(trace, lambda node, body=inline: node.args[0] is body)  # type: ignore[misc]
    return trace, {}


def warn_of_places(trace: Trace, places: Mapping[Footprint, str]) -> None:
    """Of each stage that its author wants in a tile, and that a CPU cannot keep there."""
    kept = {each.stage.name for each in places}
    stages = (node.attr for node in find(trace.roots, "stage"))
    for stage in {
        each.name: each for each in stages if each.place in IN_TILES and each.name not in kept
    }.values():
        where = next((origin[:2] for origin in trace.origins if origin.op == "stage"), (trace.name, 0))
        message = (
            f'{trace.name}: place="{stage.place}" is not honoured for {stage.name}, because a tile '
            "takes a kernel with no scan and no scatter, and a region of a fixed size that fits the stack"
        )
        warnings.warn_explicit(message, ScheduleWarning, *where)


def inline_stages(trace: Trace, is_chosen: Callable[[Node], bool] = lambda node: True) -> Trace:
    names = dict(trace.names)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "stage" or not is_chosen(node):
            return build.rebuild(node, args)
        assert len(args) == 1, "a stage that is read at a computed index has been computed ahead"
        return build.substitute(
            args[0], dict(zip(node.attr.parameters, node.attr.position, strict=True)), names
        )

    if not find(trace.roots, "stage"):
        return trace
    return replace(trace.with_roots(build.rewrite(trace.roots, rule, names)), names=names)


def _must_be_in_line(node: Node) -> bool:
    """A scan runs along a whole axis, whatever part of it is read, so it is placed by itself."""
    has_scan = node.attr.place != "whole" and bool(find(node.args[:1], "scan"))
    return len(node.args) == 1 and (node.attr.place == "inline" or has_scan or not node.attr.parameters)


def _without_fixed_parameters(trace: Trace) -> Trace:
    """A stage that is read at a number along one of its axes is a stage of its own, with one axis less."""
    names = dict(trace.names)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "stage":
            return build.rebuild(node, args)
        stage: Stage = node.attr
        axes = [*zip(stage.parameters, stage.position, stage.shape, strict=True)]
        scanned = {name for scan in find(args[:1], "scan") for name in scan.attr.position.symbols}
        fixed = {name: index for name, index, _ in axes if not index.symbols and name not in scanned}
        body = build.substitute(args[0], fixed, names)
        kept = [axis for axis in axes if axis[0] in body.free]
        if not kept:
            return body
        parameters, position, shape = zip(*kept, strict=True)
        return Node(
            "stage",
            node.dtype,
            (body, *args[1:]),
            Stage(stage.name, parameters, position, shape, stage.place),
        )

    return replace(trace.with_roots(build.rewrite(trace.roots, rule, names)), names=names)


def _may_be_tiled(trace: Trace) -> bool:
    """A tile would start a scan anew, and change the order of a scatter."""
    has_scan = any(node.op == "scan" for node in own_nodes(trace.roots))
    return bool(trace.axes) and not has_scan and not trace.stores[0].is_scatter


def suits_local_tiles(trace: Trace, target: Target) -> bool:
    """Whether the work groups of this target may keep the stages of this kernel in their local memory."""
    extents = (node.attr.axis.extent.value for node in find(trace.roots, "reduce"))
    is_short = all(
        extent is not None and extent <= costs.LONGEST_REDUCTION_IN_A_LOCAL_TILE for extent in extents
    )
    has_points = not trace.sources and all(extent != 0 for _, extent in trace.axes)
    return bool(target.local_bytes) and is_short and has_points and _may_be_tiled(trace)


def _in_a_tile(found: list[Footprint], trace: Trace, target: Target) -> list[Footprint]:
    if suits_local_tiles(trace, target):
        return fitting_in_a_tile([each for each in found if not each.is_computed], target.local_bytes // 2)
    return fitting_in_a_tile(found, target.scratch_bytes)


def _worth(footprint: Footprint, stages: int, target: Target) -> float:
    """The saving from which a tile pays."""
    if target.local_bytes:
        return costs.WORTH_A_LOCAL_TILE if stages == 1 else costs.WORTH_SEVERAL_LOCAL_TILES
    return costs.WORTH_SHARING if footprint.stage.place == SHARED else costs.WORTH_A_TILE


def _place(
    footprint: Footprint, fits_a_tile: bool, may_be_whole: bool, trace: Trace, worth_a_tile: float
) -> str:
    wanted = footprint.stage.place
    if footprint.region is None:
        return "inline"
    if wanted in IN_TILES and fits_a_tile:
        return str(wanted)
    is_scanned = bool(find([footprint.body], "scan"))
    if footprint.is_computed:
        return "tile" if fits_a_tile and wanted != "whole" and not is_scanned else "whole"
    if wanted == "whole":
        return "whole" if may_be_whole else "inline"
    saving = _saving(footprint, trace)
    if fits_a_tile:
        return "rows" if saving >= worth_a_tile else "inline"
    return "whole" if may_be_whole and wanted != SHARED and saving >= costs.WORTH_A_PHASE else "inline"


def _saving(footprint: Footprint, trace: Trace) -> float:
    """The operations that a stage takes in line, over those that it takes if it is kept."""
    work, values = operations(footprint.body), density(footprint, trace)
    # In line too, what neither a reduction nor the inner loops change is computed outside them.
    used = {name for reach in footprint.region or () for name in reach.low.symbols | reach.high.symbols}
    reads = footprint.reads
    for name, extent in reversed(trace.axes) if footprint.reads <= len(footprint.uses) else ():
        if first(name) in used or last(name) in used:
            break
        reads /= max(typical(extent), 1)
    return reads * work / (values * (work + costs.COST_OF_KEEPING) + reads)


def operations(body: Node) -> int:
    """Of one value. A stage that it reads counts as a load."""
    nodes = own_nodes([body])
    terms = {node.attr.axis.name: typical(node.attr.axis.extent) for node in nodes if node.op == "reduce"}

    def repeats(node: Node) -> int:
        summed = {node.attr.axis.name} if node.op == "reduce" else set()
        return math.prod(terms[name] for name in node.free & terms.keys() | summed)

    costly = (node for node in nodes if node.op not in ("const", "scalar", "cast"))
    return sum((costs.CALL_OPERATIONS if node.op == "call" else 1) * repeats(node) for node in costly)
