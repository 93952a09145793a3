"""What follows from a kernel's scalars alone is computed once on the host, so that a device needs no f64."""

from __future__ import annotations

import itertools
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import boolean, f64, s32
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.trace import Trace


def on_host(trace: Trace) -> tuple[Trace, dict[str, Node]]:
    """The trace with new scalars in the place of costly values, and the values by the scalars' names."""
    values: dict[str, Node] = {}
    done: dict[Node, Node] = {}
    names = dict(trace.names)

    def is_costly(node: Node) -> bool:
        if not node.args or not node.free or not node.free <= trace.sources.keys():
            return False
        parts = list(walk([node]))
        return all(part.op != "reduce" for part in parts) and any(
            part.dtype == f64 or part.op in ("div", "sqrt", "call") for part in parts
        )

    def passed(node: Node) -> Node:
        wanted, taken = names.get(node, "derived"), {*trace.sources, *trace.buffers, *values}
        numbered = (f"{wanted}.{number}" for number in itertools.count())
        name = next(name for name in numbered if name not in taken)
        if node.dtype != boolean:
            values[name] = node
            return Node("scalar", node.dtype, attr=name)
        values[name] = build.make("select", node, build.const(1, s32), build.const(0, s32))
        return build.make("lt", build.const(0, s32), Node("scalar", s32, attr=name))

    def is_left(node: Node) -> bool:
        if is_costly(node):
            done[node] = done.get(node) or passed(node)
        return node not in done

    for node in walk(trace.roots, is_left):
        done[node] = build.rebuild(node, tuple(done[arg] for arg in node.args))
    for node, new in done.items():
        if node in trace.names:
            names.setdefault(new, trace.names[node])
    return replace(trace.with_roots([done[root] for root in trace.roots]), names=names), values
