"""Where along each axis a kernel's guards, border modes and tests are decided."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Names, Node, find
from acl_gen.dsl.poly import BORDER_OPS, Apply, Poly, ceil_div, least
from acl_gen.dsl.trace import Source

from .addresses import loads, polynomials
from .ir.values import CARRIED
from .target import Target
from .words import join_loads, whole_words

MAX_SEGMENTS = 6  # from this many cuts along one axis on, its tests stay in the loop
_TYPICAL_EXTENT = 1000


class Threshold(NamedTuple):
    """`condition` >= 0 holds from `position` on if `rising`, and before it otherwise."""

    position: Poly
    rising: bool
    condition: Poly
    chooses: bool  # it is a test of the author's, where both outcomes are common

    def outcome(self, reached: bool) -> Poly:
        """What is >= 0 at or after the position if `reached`, and before it otherwise."""
        return self.condition if reached == self.rising else -self.condition - 1


def without_border_modes(index: Poly) -> Poly:
    """As it is where no border mode bends it."""

    def straight(atom: str) -> Poly | None:
        return (
            without_border_modes(atom.args[0]) if isinstance(atom, Apply) and atom.op in BORDER_OPS else None
        )

    return index.map_atoms(straight)


def reduction_facts(roots: Sequence[Node], facts: Facts) -> Facts:
    for node in find(roots, "reduce"):
        facts = facts.bounding(node.attr.axis.name, 0, node.attr.axis.extent - 1)
    return facts


def crossing(condition: Poly, name: str, facts: Facts) -> tuple[Poly, bool] | None:
    """The position along an axis where a condition changes, and whether it turns true there."""
    condition = _without_quotient(condition, name)
    slope = condition.slope(name)
    if slope is None:
        return None
    rest = condition.split(name)[1]
    if facts.holds(slope - 1):
        return ceil_div(-rest, slope), True
    return (rest // -slope + 1, False) if facts.holds(-slope - 1) else None


def _without_quotient(condition: Poly, name: str) -> Poly:
    """The same condition on the dividend: `n - w // 2 >= 0` is `2 * n + 1 - w >= 0`."""
    for atom in condition.atoms():
        if not isinstance(atom, Apply) or atom.op != "div" or name not in atom.args[0].symbols:
            continue
        (dividend, divisor), (sign, rest) = atom.args, condition.split(atom)
        if divisor.value is None or name in rest.symbols:
            continue
        if sign == 1:
            return dividend + rest * divisor
        if sign == -1:
            return (rest + 1) * divisor - 1 - dividend
    return condition


def thresholds(
    roots: Sequence[Node], axes: Collection[str], sources: Mapping[str, Source], facts: Facts
) -> dict[str, list[Threshold]]:
    """By window axis. A condition inside a reduction counts as true where it holds for all its terms."""
    summed = {node.attr.axis.name: node.attr.axis.extent for node in find(roots, "reduce")}
    tests = [node.attr for node in find(roots, "test")]
    guards = [guard for load in loads(roots) for guard in load.attr.guards]
    for atom in (atom for value in polynomials(roots) for atom in value.applications()):
        if atom.op in BORDER_OPS:
            guards += [atom.args[0], atom.args[1] - 1 - atom.args[0]]
    # Where a border lies inside another's index, the interior is clear of both.
    guards = [without_border_modes(guard) for guard in guards]
    facts = reduction_facts(roots, facts)
    found: dict[str, dict[tuple[Poly, bool], Threshold]] = defaultdict(dict)
    for original in dict.fromkeys(tests + guards):
        condition = _for_all_terms(original, summed, facts)
        used = (
            {name for name in condition.symbols if name in axes or name.startswith("@")}
            if condition
            else set()
        )
        if not condition or len(used) != 1 or (name := min(used)) not in axes:
            continue
        if (change := crossing(condition, name, facts)) and not facts.holds(condition):
            chooses = original in tests and original == condition
            found[name].setdefault(change, Threshold(*change, condition, chooses))
    # Any order gives right code. This one is the true order for the usual sizes.
    small = {name: 1 for name, source in sources.items() if source.kind not in ("extent", "valid_end")}
    typical = defaultdict(lambda: _TYPICAL_EXTENT, small)
    return {
        name: sorted(each.values(), key=lambda threshold: threshold.position.evaluate(typical))
        for name, each in found.items()
    }


def _for_all_terms(condition: Poly, summed: Mapping[str, Poly], facts: Facts) -> Poly | None:
    """The condition at the worst position of each reduced axis."""
    for name in sorted(condition.symbols & summed.keys()):
        if (slope := condition.slope(name)) is None:
            return None
        condition = condition.split(name)[1] + facts.simplify(least(slope * (summed[name] - 1), 0))
    return condition


def in_region(
    roots: Sequence[Node], facts: Facts, vector: str | None, target: Target, names: Names
) -> list[Node]:
    """The expressions where the facts hold: without the tests that those decide, and with words read
    whole."""
    if steps := find(roots, *CARRIED):
        return _with_first_states(roots, steps, facts, names)
    if not find(roots, "join"):
        return build.resolve_all(roots, facts, names)
    join = partial(join_loads, vector=vector, ragged=target.packs_lanes)
    resolved = build.resolve_all(build.rewrite(roots, join, names), facts, names)
    return build.rewrite(build.rewrite(resolved, whole_words, names), join, names)


def _with_first_states(roots: Sequence[Node], steps: list[Node], facts: Facts, names: Names) -> list[Node]:
    """A first state is computed before the loops over its axis, even before a segment that is empty."""
    before = facts.without([steps[0].attr.axis])
    firsts = {
        step.attr.states: build.resolve_all(step.args[: len(step.attr.states)], before, names)
        for step in steps
    }

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        own = firsts[node.attr.states] if node.op in CARRIED else []
        return build.rebuild(node, (*own, *args[len(own) :]))

    return build.rewrite(build.resolve_all(roots, facts, names), rule, names)


def with_guards(value: Node, axis: str, guards: Sequence[Poly]) -> Node:
    """With nothing read along the axis unless the guards hold. The value is then of no use."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op != "load" or axis not in node.free:
            return build.rebuild(node, args)
        return build.load(node.attr._replace(guards=(*node.attr.guards, *guards)), node.dtype, *args)

    return build.rewrite([value], rule)[0] if guards else value


def without_guard(body: Node, guard: Poly, names: Names) -> Node:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "load":
            guards = tuple(other for other in node.attr.guards if other != guard)
            return build.load(node.attr._replace(guards=guards), node.dtype, *args)
        return build.TRUE if node.op == "test" and node.attr == guard else build.rebuild(node, args)

    return build.rewrite([body], rule, names)[0]


@lru_cache(maxsize=4096)
def vanishes(reduction: Node, guard: Poly) -> bool:
    """Whether the terms for which `guard` fails can be skipped. Zero times anything counts as zero."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "load" and guard in node.attr.guards:
            return args[0]
        has_zero_factor = node.op == "mul" and any(arg.value == 0 for arg in args)
        cancels = node.op == "sub" and args[0] is args[1] and node.dtype.is_integer
        if has_zero_factor or cancels:
            return build.const(0, node.dtype)
        return build.FALSE if node.op == "test" and node.attr == guard else build.rebuild(node, args)

    return build.rewrite(reduction.args, rule)[0] is build.identity(reduction.attr.kind, reduction.dtype)
