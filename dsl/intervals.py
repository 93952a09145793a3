"""The range that an index covers while its symbols cover theirs."""

from __future__ import annotations

from collections.abc import Mapping

from .facts import Facts
from .poly import ZERO, Apply, Poly, apply, atom_symbols, greatest, least, poly

Interval = tuple[Poly, Poly]  # the lowest and the highest value


def interval(index: Poly, ranges: Mapping[str, Interval], facts: Facts) -> Interval | None:
    """Bounds that hold wherever no range is empty. None if a term multiplies two things that vary."""
    low = high = ZERO
    for atoms, number in index.terms.items():
        varying = [atom for atom in atoms if not atom_symbols(atom).isdisjoint(ranges)]
        factor = Poly({tuple(atom for atom in atoms if atom not in varying): number})
        if not varying:
            low, high = low + factor, high + factor
            continue
        if len(varying) > 1 or (bounds := _of_atom(varying[0], ranges, facts)) is None:
            return None
        first, last = (factor * bound for bound in bounds)
        if facts.holds(factor):
            low, high = low + first, high + last
        elif facts.holds(-factor):
            low, high = low + last, high + first
        else:
            low, high = low + least(first, last), high + greatest(first, last)
    return low, high


def _of_atom(atom: str, ranges: Mapping[str, Interval], facts: Facts) -> Interval | None:
    if not isinstance(atom, Apply):
        return ranges[atom]
    left, right = (interval(arg, ranges, facts) for arg in atom.args)
    if right is None:
        return None
    if left is not None and atom.op in ("min", "max", "div", "edge"):  # which rise with their first argument
        return apply(atom.op, left[0], right[0]), apply(atom.op, left[1], right[1])
    return None if atom.op in ("min", "max", "div") else (poly(0), right[1] - 1)
