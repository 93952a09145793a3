"""Combines once what several minima, maxima or sums of integers have in common, as the points of a tile do.

    dst[h] = max(src[h + k] for k in 0..3)                 both = max(src[h + 1], src[h + 2])
    dst[h + 1] = max(src[h + 1 + k] for k in 0..3)   =>    dst[h] = max(src[h], both)
                                                           dst[h + 1] = max(both, src[h + 3])

These give the same bits in any grouping. A short reduction of them is written out first.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import partial, reduce

from acl_gen.dsl.graph import Names, Node, find, operation_bits, walk
from acl_gen.dsl.poly import poly

from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest
from ..ir.values import DOTS, moved, rewritten, splat, with_args
from ..schedule import costs

_TERMS = operation_bits("terms")


def share_terms(program: LoopProgram) -> LoopProgram:
    def shared_block(body: Body, nest: Nest) -> Body:
        if not nest.schedule.shares_terms:
            return body

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            return _written_out(with_args(node, args), program.names)

        short = rewritten(values_of(body), lambda node: node.inside & _TERMS != 0, rule, program.names)
        body = with_values(body, short)
        return with_values(body, _regrouped(values_of(body), program.names))

    return program.map_blocks(shared_block)


def _is_exact(kind: str, node: Node) -> bool:
    return kind in ("min", "max") or (kind == "add" and node.dtype.is_integer)


def _joined(kind: str, left: Node, right: Node) -> Node:
    return Node(kind, left.dtype, (left, right), None, left.lanes)


def _written_out(node: Node, names: Names) -> Node:
    if node.op != "terms" or not _is_exact(node.attr.kind, node) or find(node.args, "terms", "mul", *DOTS):
        return node
    (kind, name, start, end), (term,) = node.attr, node.args
    if start.symbols or end.symbols or not 0 < int(end - start) <= costs.MOST_TERMS_TO_SHARE:
        return node
    terms = (moved([term], {name: poly(at)}, names).get(term, term) for at in range(int(start), int(end)))
    return reduce(partial(_joined, kind), (splat(each, node.lanes) for each in terms))


def _regrouped(roots: list[Node], names: Names) -> dict[Node, Node]:
    """The pair of operands that most chains have becomes one operand, for as long as two chains have one."""
    nodes = [*walk(roots, lambda node: node.op != "terms")]
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    links = {arg for node in nodes for arg in node.args if arg.op == node.op and uses[arg] == 1}

    def operands(node: Node) -> Iterator[Node]:
        for arg in node.args:
            yield from operands(arg) if arg in links and arg.op == node.op else (arg,)

    chains = {node: [*operands(node)] for node in nodes if _is_exact(node.op, node) and node not in links}
    chains = {node: own for node, own in chains.items() if 2 <= len(own) <= costs.MOST_OPERANDS_TO_SHARE}
    place, changed = {node: at for at, node in enumerate(nodes)}, set[Node]()

    def pairs(node: Node) -> Iterator[tuple[str, Node, Node]]:
        ordered = sorted({*chains[node]} & place.keys(), key=place.__getitem__)
        return ((node.op, left, right) for left, right in itertools.combinations(ordered, 2))

    while common := Counter(pair for node in chains for pair in pairs(node)).most_common(1):
        (kind, left, right), count = common[0]
        if count < 2:
            break
        both = _joined(kind, left, right)
        place.setdefault(both, len(place))
        for node, own in chains.items():
            if node.op == kind and left in own and right in own:
                own.remove(right)
                own[own.index(left)] = both
                changed.add(node)
    return _rebuilt(nodes, {node: reduce(partial(_joined, node.op), chains[node]) for node in changed}, names)


def _rebuilt(nodes: list[Node], regrouped: dict[Node, Node], names: Names) -> dict[Node, Node]:
    """What becomes of each node, where a chain's operands may hold other chains."""
    done: dict[Node, Node] = {}
    for node in nodes if regrouped else ():
        new = regrouped.get(node, node)
        for inner in walk([new], lambda inner: inner not in done and inner.op != "terms"):
            done[inner] = with_args(inner, tuple(done.get(arg, arg) for arg in inner.args))
        done[node] = done[new]
        if node in names:
            names.setdefault(done[node], names[node])
    return done
