"""Computed indices in the form that vectors handle best: brought inside by arithmetic, and marked where their
table is small.

    table[edge(@1, 16)] of x    =>    table[@1] of within(min(max(x, 0), 15), (0, 15))

It runs before any rewrite can blur the range of an index, on which the proof that it is inside rests.
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.build import const, make
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import Apply, Poly, least, poly
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

from ..target import Target


def mark_tables(trace: Trace, target: Target) -> Trace:
    scattered = {store.buffer for store in trace.stores if store.is_scatter}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op != "load" or len(node.args) < 2 or node.attr.buffer in scattered:
            return node
        return _brought_inside(node, trace.buffers[node.attr.buffer].shape, target)

    return trace.rewritten(rule) if target.table_bytes else trace


def within(index: Node, low: int, high: int, entry: DType, target: Target) -> Node:
    """The index, marked with its range if that many entries may fit in registers."""
    is_small = (high - low + 1) * entry.size <= target.table_bytes
    return Node("within", index.dtype, (index,), (low, high)) if is_small and index.op != "const" else index


def _clamped(index: Node, extent: Poly) -> Node:
    last = build.index(least(extent - 1, index.dtype.max), index.dtype)
    return make("min", make("max", index, const(0, index.dtype)), last)


def _brought_inside(load: Node, shape: tuple[Poly, ...], target: Target) -> Node:
    buffer, position, guards = load.attr
    fill, *indices = load.args
    position, inside, entries = [*position], build.TRUE, None
    for axis, extent in enumerate(shape):
        for at, index in enumerate(indices):
            symbol = poly(f"@{at + 1}")
            own = [guard for guard in guards if guard in (symbol, extent - 1 - symbol)]
            if index.dtype.bits == 64:
                continue
            if position[axis] == poly(Apply("edge", symbol, extent)):
                position[axis], indices[at] = symbol, _clamped(index, extent)
            elif position[axis] == symbol and own and extent.value:
                indices[at] = _clamped(index, extent)
                inside = make("and", inside, make("eq", index, indices[at]))
                guards = tuple(guard for guard in guards if guard not in own)
            if position[axis] == symbol:
                entries = extent.value
    if len(indices) == 1 and not guards and not any("@1" in _inside_atoms(at) for at in position):
        low, high = span(indices[0])
        # A clamp to an extent that is not known leaves the range unproved.
        if indices[0] is load.args[1] or entries is not None:
            indices[0] = within(indices[0], low, high, load.dtype, target)
    return make(
        "select",
        inside,
        build.load(Access(buffer, tuple(position), guards), load.dtype, fill, *indices),
        fill,
    )


def _inside_atoms(value: Poly) -> set[str]:
    return {symbol for atom in value.applications() for arg in atom.args for symbol in arg.symbols}
