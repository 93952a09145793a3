"""Gives a sum an axis for its blocks, where a factor is the same throughout each block.

    sum(x[k] * scale[k // 32] for k in 0..64)
      =>  sum(sum(x[32 * b + k] * scale[b] for k in 0..32) for b in 0..2)

`factor_sums` then moves that factor out of the inner sum.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Axis, Node, find
from acl_gen.dsl.poly import poly
from acl_gen.dsl.trace import Trace

from ..addresses import made_up

_SHORTEST_BLOCK = 16


def split_blocks(trace: Trace) -> Trace:
    names = dict(trace.names)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op != "reduce" or node.attr.kind != "add" or (size := _block_size(node)) is None:
            return node
        name, extent = node.attr.axis
        blocks = made_up(f"{name}_of_{size}", extent // size)
        term = build.substitute(node.args[0], {name: poly(blocks.name) * size + poly(name)}, names)
        term = build.resolve(term, Facts().bounding(name, 0, size - 1), names)
        return build.reduce("add", blocks, build.reduce("add", Axis(name, poly(size)), term), names)

    return replace(trace.with_roots(build.rewrite(trace.roots, rule, names)), names=names)


def _block_size(total: Node) -> int | None:
    name, extent = total.attr.axis
    indices = (index for load in find(total.args, "load") for index in load.attr.position)
    quotients = (atom for index in indices for atom in index.applications() if atom.op == "div")
    sizes = [atom.args[1].value or 0 for atom in quotients if atom.args[0] == poly(name)]
    return max(
        (size for size in sizes if size >= _SHORTEST_BLOCK and extent % size == 0 and extent != size),
        default=None,
    )
