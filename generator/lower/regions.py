"""Where along each axis a kernel's guards, border modes and tests are decided."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import BORDER_OPS, Poly, ceil_div, least
from acl_gen.dsl.trace import Trace

from .addresses import polynomials


class Threshold(NamedTuple):
    """`condition` >= 0 holds from `position` on if `rising`, and before it otherwise."""

    position: Poly
    rising: bool
    condition: Poly
    chooses: bool  # it is a test of the author's, where both outcomes are common

    def outcome(self, reached: bool) -> Poly:
        """What is >= 0 at or after the position if `reached`, and before it otherwise."""
        return self.condition if reached == self.rising else -self.condition - 1


def reduction_facts(trace: Trace, facts: Facts) -> Facts:
    for node in trace.nodes():
        if node.op == "reduce":
            facts = facts.bounding(node.attr.axis.name, 0, node.attr.axis.extent - 1)
    return facts


def crossing(condition: Poly, name: str, facts: Facts) -> tuple[Poly, bool] | None:
    """The position along an axis where a condition changes, and whether it turns true there."""
    slope = condition.slope(name)
    if slope is None:
        return None
    rest = condition.split(name)[1]
    if facts.holds(slope - 1):
        return ceil_div(-rest, slope), True
    return (rest // -slope + 1, False) if facts.holds(-slope - 1) else None


def thresholds(trace: Trace, facts: Facts) -> dict[str, list[Threshold]]:
    """By window axis. A condition inside a reduction counts as true where it holds for all its terms."""
    summed = {node.attr.axis.name: node.attr.axis.extent for node in trace.nodes() if node.op == "reduce"}
    tests = [node.attr for node in trace.nodes() if node.op == "test"]
    guards = [guard for node in trace.nodes() if node.op == "load" for guard in node.attr.guards]
    for atom in (atom for value in polynomials(trace.roots) for atom in value.applications()):
        guards += [atom.args[0], atom.args[1] - 1 - atom.args[0]] if atom.op in BORDER_OPS else []
    found: dict[str, dict[tuple[Poly, bool], Threshold]] = defaultdict(dict)
    for original in dict.fromkeys(tests + guards):
        condition: Poly | None = original
        for name in sorted(original.symbols & summed.keys()):
            slope = condition and condition.slope(name)
            worst = slope and facts.simplify(least(slope * (summed[name] - 1), 0))
            condition = condition.split(name)[1] + worst if condition and worst else None
        axes = condition.symbols - trace.sources.keys() if condition else frozenset()
        if not condition or len(axes) != 1 or (name := min(axes)) not in dict(trace.axes):
            continue
        if (change := crossing(condition, name, facts)) and not facts.holds(condition):
            chooses = original in tests and original == condition
            found[name].setdefault(change, Threshold(*change, condition, chooses))
    # Any order gives right code. This one is the true order for the usual sizes.
    typical = {
        name: 1000 if source.kind in ("extent", "valid_end") else 1 for name, source in trace.sources.items()
    }
    return {
        name: sorted(each.values(), key=lambda t: t.position.evaluate(typical))
        for name, each in found.items()
    }


def without_guard(body: Node, guard: Poly) -> Node:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "load":
            guards = tuple(other for other in node.attr.guards if other != guard)
            return build.load(node.attr._replace(guards=guards), node.dtype, *args)
        return build.TRUE if node.op == "test" and node.attr == guard else build.rebuild(node, args)

    return build.rewrite([body], rule)[0]


@lru_cache(maxsize=4096)
def vanishes(reduction: Node, guard: Poly) -> bool:
    """Whether the terms for which `guard` fails can be skipped. Zero times anything counts as zero."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "load" and guard in node.attr.guards:
            return args[0]
        if (node.op == "mul" and any(arg.value == 0 for arg in args)) or (
            node.op == "sub" and args[0] is args[1] and node.dtype.is_integer
        ):
            return build.const(0, node.dtype)
        return build.FALSE if node.op == "test" and node.attr == guard else build.rebuild(node, args)

    return build.rewrite(reduction.args, rule)[0] is build.identity(reduction.attr.kind, reduction.dtype)
