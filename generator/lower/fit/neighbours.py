"""Reads two neighbours at a computed index from one place, so that a single load can later take both.

    src[edge(@1, n)] of x, and of x + 1
      =>  src[@1] and src[@1 + min(n - 1, 1)] of min(x, n - 2) from 0 on, with a choice at each end

That is how an image is sampled between its pixels. A version for dense tensors asks for n >= 2.
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.build import const, make
from acl_gen.dsl.graph import Access, Node, find
from acl_gen.dsl.poly import Apply, Poly, greatest, least, poly
from acl_gen.dsl.trace import Trace
from acl_gen.dsl.writing import MAX_FIELDS


def pair_neighbours(trace: Trace) -> Trace:
    """src[edge(x)], src[edge(x + 1)]    =>    a choice between src[@1] and src[@1 + 1] for each"""
    reads = {load: found for load in find(trace.roots, "load") if (found := _at_an_edge(load, trace))}
    new: dict[Node, Node] = {}
    for right, (axis, number, extent) in reads.items():
        index = right.args[number]
        if index.op != "add" or index.args[1].value != 1:
            continue
        x = index.args[0]
        left = Node("load", right.dtype, (*right.args[:number], x, *right.args[number + 1 :]), right.attr)
        if left not in reads or left in new or right in new:
            continue
        last_pair = build.index(least(greatest(extent - 2, 0), x.dtype.max - 1), x.dtype)
        first = make("max", make("min", x, last_pair), const(0, x.dtype))
        low, high = (_moved(left, axis, number, first, offset) for offset in (poly(0), least(extent - 1, 1)))
        new[left] = make("select", make("lt", first, x), high, low)
        new[right] = make("select", make("le", index, first), low, high)
    return trace.replaced(new) if new else trace


def _at_an_edge(load: Node, trace: Trace) -> tuple[int, int, Poly] | None:
    """If a row is read at a computed index with an edge: the axis, the index's number, and the extent."""
    buffer, (_, position, guards) = trace.buffers[load.attr.buffer], load.attr
    has_fields = len(position) > 1 and (buffer.shape[-1].value or MAX_FIELDS + 1) <= MAX_FIELDS
    axis = len(position) - 1 - has_fields
    if len(load.args) < 2 or guards or buffer.role != "input" or buffer.constant:
        return None
    if buffer.shape[axis].value is not None and len(position) == 1:
        return None  # it may be a table for the registers
    for number, index in enumerate(load.args[1:], 1):
        is_edge = position[axis] == poly(Apply("edge", poly(f"@{number}"), buffer.shape[axis]))
        if is_edge and index.dtype.bits == 32:
            return axis, number, buffer.shape[axis]
    return None


def _moved(load: Node, axis: int, number: int, index: Node, offset: Poly) -> Node:
    position, args = [*load.attr.position], [*load.args]
    position[axis], args[number] = poly(f"@{number}") + offset, index
    return Node("load", load.dtype, tuple(args), Access(load.attr.buffer, tuple(position)))


def with_room_for_pairs(trace: Trace) -> tuple[Trace, tuple[Poly, ...]]:
    """The flat trace for rows of at least two elements, and what must be >= 0 for that.

    src[@1 + min(n - 1, 1)]    =>    src[@1 + 1], if n - 2 >= 0
    """
    reads = (load for load in find(trace.roots, "load") if len(load.args) > 1)
    atoms = (atom for load in reads for atom in load.attr.position[0].applications())
    steps = {atom: None for atom in atoms if atom.op == "min" and atom.args[1] == 1}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        return build.rebuild(
            node, args, lambda index: index.map_atoms(lambda atom: poly(1) if atom in steps else None)
        )

    limits = tuple(atom.args[0] - 1 for atom in steps if atom.args[0].symbols <= trace.sources.keys())
    return (trace.rewritten(rule), limits) if steps and len(limits) == len(steps) else (trace, ())
