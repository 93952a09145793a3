"""Makes a stage of the part of a reduction's term that the next position along an axis needs again.

    add(add(src[h + i, w + j] for j in 0..15) for i in 0..15)
      =>  add(stage rows(add(src[y, x + j] for j in 0..15) at y = h + i, x = w) for i in 0..15)

placement.py puts it back in line, unless a tile saves much work.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node, Stage, find, walk
from acl_gen.dsl.poly import ZERO, poly
from acl_gen.dsl.trace import Trace

from ..ir.program import stem_of
from ..serial.running import slides_along

SHARED = "shared"  # the place of such a stage: never a whole buffer, which would ask callers for a workspace
_COSTLY = ("reduce", "call", "div", "sqrt")


def share_sliding_terms(trace: Trace) -> Trace:
    names, window = dict(trace.names), [axis.name for axis in trace.axes]
    known = {*window, *trace.sources, *trace.buffers}
    constant = {name for name, buffer in trace.buffers.items() if buffer.constant}
    stages: dict[Node, Node] = {}
    for reduction in find(trace.roots, "reduce"):
        if not reduction.free <= known:
            continue
        taps = [node.attr.axis.name for node in find([reduction], "reduce")]

        def is_above(node: Node, taps: list[str] = taps) -> bool:
            if node.op in ("stage", "scan", "table") or node.free.isdisjoint(taps):
                return False
            if node.free & trace.buffers.keys() - constant and find([node], *_COSTLY):
                if stage := _as_stage(node, window, taps, len(stages), names):
                    stages[node] = stage
                return stage is None
            return False

        for _ in walk(reduction.args, is_above):
            pass
    return replace(trace, names=names).replaced(stages) if stages else trace


def _as_stage(
    value: Node, window: list[str], taps: list[str], number: int, names: dict[Node, str]
) -> Node | None:
    """The value as a stage, if it depends on each tap only through its sum with an axis of the window."""
    if find([value], "stage", "scan", "state"):
        return None
    position = {axis: poly(axis) for axis in window if axis in value.free}
    own_taps = [tap for tap in dict.fromkeys(taps) if tap in value.free]
    for tap in own_taps:
        axis = next((axis for axis in position if slides_along(value, axis, tap)), None)
        if axis is None:
            return None
        position[axis] += poly(tap)
    parameters = {axis: f"{stem_of(axis)}_shared{number}" for axis in position}
    moved = {axis: poly(name) for axis, name in parameters.items()} | dict.fromkeys(own_taps, ZERO)
    name = names.get(value, "shared")
    stage = Stage(name, (*parameters.values(),), (*position.values(),), (None,) * len(position), SHARED)
    return Node("stage", value.dtype, (build.substitute(value, moved, names),), stage)
