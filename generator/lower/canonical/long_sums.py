"""Turns the terms of a Python loop into a reduction, which then costs what one over a `dsl.axis` does.

    a[m, 0] * w[0, n] + ... + a[m, 7] * w[7, n]    =>    sum(a[m, k] * w[k, n] for k in 0..8)

Terms are alike if only the positions of their loads differ, by even steps in up to three nested loops. Floats
are added in the author's order still: their reduction has the kind IN_ORDER.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.poly import ZERO, Poly, poly
from acl_gen.dsl.trace import Trace

from ..addresses import made_up
from ..ir.values import IN_ORDER, Accumulation
from .alike import Template, shape_of
from .short_reductions import SHORT_REDUCTION, is_word_of_products

_MAX_LOOPS = 3
_AXIS_NAMES = {False: "term", True: "addend"}  # by whether the order is fixed


def roll_long_sums(trace: Trace) -> Trace:
    """Sums of integers, and minima and maxima, whose order changes nothing.

    src[0, w] + ... + src[5, w]    =>    add(src[k, w] for k in 0..6)
    """
    roller = _Roller(trace)

    def rolled(top: Node) -> Node | None:
        if top.op not in ("min", "max") and not (top.op == "add" and top.dtype.is_integer):
            return None
        groups: dict[Hashable, list[Node]] = {}
        operands = [*roller.operands(top)]
        for operand in (_over_axis_of(operands, each) for each in operands):
            groups.setdefault(shape_of(operand) or operand, []).append(operand)
        reductions = [roller.reduction(top.op, terms) for terms in groups.values()]
        if not any(reductions):
            return None
        parts = [
            [total] if total else terms for total, terms in zip(reductions, groups.values(), strict=True)
        ]
        return reduce(lambda a, b: build.make(top.op, a, b), itertools.chain(*parts))

    return roller.replacing(rolled)


def _over_axis_of(operands: list[Node], operand: Node) -> Node:
    """A reduction with the axis of the first that has its range, since each turn of a loop makes a new
    one."""
    if operand.op != "reduce":
        return operand
    kind, (name, extent) = operand.attr
    first = next(
        each.attr.axis for each in operands if each.op == "reduce" and each.attr.axis.extent == extent
    )
    if first.name in operand.free:
        return operand
    return build.reduce(kind, first, build.substitute(operand.args[0], {name: poly(first.name)}))


def roll_float_sums(trace: Trace) -> Trace:
    """Sums of floats, which keep their order.

    start + src[0, w] + ... + src[5, w]    =>    add_in_order_onto(start, src[k, w] for k in 0..6)
    """
    roller = _Roller(trace)

    def rolled(top: Node) -> Node | None:
        if not top.dtype.is_float or top.op not in ("add", "fma"):
            return None
        start, terms = roller.run_in_order(top)
        total = roller.reduction(IN_ORDER, terms)
        return total and Node("accumulate", top.dtype, (start, total), Accumulation(IN_ORDER))

    return roller.replacing(rolled)


class _Roller:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._nodes = trace, list(trace.nodes())
        self._uses = Counter([*trace.roots, *(arg for node in self._nodes for arg in node.args)])
        self._varying = {name for name, buffer in trace.buffers.items() if not buffer.constant}
        self._inner: set[Node] = set()  # the partial results of chains that have been looked at
        self._names = dict(trace.names)
        self._numbers = itertools.count()

    def replacing(self, rolled: Callable[[Node], Node | None]) -> Trace:
        """Chains are found from their tops, the latest first."""
        new: dict[Node, Node] = {}
        for node in reversed(self._nodes):
            if node not in self._inner and node.depth > SHORT_REDUCTION // 2 and (total := rolled(node)):
                new[node] = total
        if not new:
            return self._trace

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node not in new:
                return build.rebuild(node, args)
            below = {each: done[each] for each in walk(node.args) if done[each] is not each}
            return build.rewrite(
                [new[node]], lambda each, parts: below.get(each) or build.rebuild(each, parts)
            )[0]

        done: dict[Node, Node] = {}
        return replace(self._trace, names=self._names).rewritten(
            lambda node, args: done.setdefault(node, rule(node, args))
        )

    def operands(self, top: Node) -> Iterator[Node]:
        pending = [top]
        while pending:
            node = pending.pop()
            if node is top or (node.op == top.op and self._uses[node] == 1):
                self._inner.add(node)
                pending += reversed(node.args)
            else:
                yield node

    def run_in_order(self, top: Node) -> tuple[Node, list[Node]]:
        """The last terms of a sum of floats that are alike, first to last, and what they are added to."""
        terms, node, shape = list[Node](), top, None
        while node.op == top.op and (node is top or self._uses[node] == 1):
            if node.op == "fma":
                before, term = node.args[2], Node("mul", node.dtype, node.args[:2])
            else:
                before, term = node.args[::-1] if node.args[1].op in ("add", "const") else node.args
            is_alike = shape_of(term) is not None and shape in (None, shape_of(term))
            # A product that is added apart must stay rounded, and a reduction would fuse it.
            if not is_alike or (node.op == "add" and term.op == "mul"):
                break
            self._inner.add(node)
            terms.append(term)
            node, shape = before, shape_of(term)
        if shape is not None and shape_of(node) == shape:
            terms.append(node)
            node = build.const(-0.0, top.dtype)  # which adds to any first term without a trace
        return node, terms[::-1]

    def reduction(self, kind: str, terms: Sequence[Node]) -> Node | None:
        if len(terms) < 2 or shape_of(terms[0]) is None:
            return None
        has_axis = terms[0].op == "reduce" and terms[0].attr.kind == kind
        is_long = has_axis or len(terms) > SHORT_REDUCTION or is_word_of_products(terms[0], len(terms))
        if not is_long or terms[0].free.isdisjoint(self._varying):
            return None
        template = Template.of(terms, self._trace.buffers)
        loops = template and _loops(template.places)
        if not template or not loops:
            return None
        axes = [
            made_up(f"{_AXIS_NAMES[kind == IN_ORDER]}{next(self._numbers)}", poly(count))
            for count, _ in loops
        ]
        place = list(template.places[0])
        for axis, (_, steps) in zip(axes, loops, strict=True):
            place = [index + step * poly(axis.name) for index, step in zip(place, steps, strict=True)]
        return reduce(
            lambda body, axis: build.reduce(kind, axis, body), axes, template.at(place, self._names)
        )


def _loops(places: Sequence[Sequence[Poly]]) -> list[tuple[int, list[Poly]]] | None:
    """The count and the steps of the nested loops that give these places, the innermost first."""
    loops: list[tuple[int, list[Poly]]] = []
    while len(places) > 1 and len(loops) < _MAX_LOOPS:
        steps = [[b - a for a, b in zip(*pair, strict=True)] for pair in itertools.pairwise(places)]
        count = 1 + next((at for at, step in enumerate(steps) if step != steps[0]), len(steps))
        is_regular = all(step == steps[0] for at, step in enumerate(steps, 1) if at % count)
        if len(places) % count or not is_regular or all(step == ZERO for step in steps[0]):
            return None
        loops.append((count, steps[0]))
        places = places[::count]
    return loops if len(places) == 1 else None
