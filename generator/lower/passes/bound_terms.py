"""Gives each reduction the range of its terms, less those that lie in a border and add nothing.

    add((src[h + k - 1] if h + k - 1 >= 0 else 0) * taps[k] for k in 0..3)
      =>  add(src[h + k - 1] * taps[k] for k in max(1 - h, 0)..3)

That takes a border that all points and lanes of a step agree on.
"""

from __future__ import annotations

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Names, Node, find, operation_bits
from acl_gen.dsl.poly import ZERO, greatest, least

from ..addresses import loads
from ..ir.program import LoopProgram, values_of, with_values
from ..ir.statements import Body, Nest, Write
from ..ir.values import Terms, rewritten, with_args
from ..regions import crossing, vanishes, without_guard

_REDUCE = operation_bits("reduce")


def bound_terms(program: LoopProgram) -> LoopProgram:
    def bounded_write(write: Write, nest: Nest) -> Body:
        differing = {name for point in write.points for name in point if point[name] != write.points[0][name]}
        if any(stretch.lanes > 1 for stretch in write.stretches) or len(write.stretches) > 1:
            differing.add(str(nest.schedule.vector))

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node.op != "reduce":
                return with_args(node, args)
            terms, (body,) = Terms(node.attr.kind, node.attr.axis.name, ZERO, node.attr.axis.extent), args
            if nest.schedule.skips_border:
                terms, body = _without_border(node, terms, body, differing, nest.facts, program.names)
            return Node("terms", node.dtype, (body,), terms)

        new = rewritten(values_of([write]), lambda node: node.inside & _REDUCE != 0, rule, program.names)
        return with_values((write,), new)

    return program.map_writes(bounded_write)


def _without_border(
    reduction: Node, terms: Terms, body: Node, differing: set[str], facts: Facts, names: Names
) -> tuple[Terms, Node]:
    guards = [guard for load in loads([body]) for guard in load.attr.guards]
    guards += [test.attr for test in find([body], "test")]
    for guard in dict.fromkeys(guards):
        others = guard.symbols - {terms.name}
        is_agreed = terms.name in guard.symbols and others <= reduction.free - differing
        if not is_agreed or not vanishes(reduction, guard):
            continue
        if change := crossing(guard, terms.name, facts):
            position, turns_true = change
            start, end = terms.start, terms.end
            start, end = (greatest(start, position), end) if turns_true else (start, least(end, position))
            terms, body = terms._replace(start=start, end=end), without_guard(body, guard, names)
    return terms, body
