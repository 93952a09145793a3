"""What is known about the symbols, and proofs from it. A failed proof means "not known"."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .poly import BORDER_OPS, ZERO, Apply, Poly, apply, atom_symbols, poly

_Bounds = tuple[tuple[Poly, ...], tuple[Poly, ...]]

# Proofs branch at every min and max; past this many steps one is given up.
_PROOF_STEPS = 400


class Facts:
    """Inclusive bounds on symbols, each in terms of earlier ones, and polynomials known to be >= 0."""

    def __init__(
        self,
        bounds: Mapping[str, _Bounds] | None = None,
        known: tuple[Poly, ...] = (),
        regional: frozenset[str] = frozenset(),
    ) -> None:
        """What is said of a `regional` axis holds in a part of it, which may be empty."""
        self._regional = regional
        self._narrowed: dict[frozenset[str], Facts] = {}
        self._bounds = dict(bounds or {})
        self._known = known
        self._order = {name: rank for rank, name in enumerate(self._bounds)}
        self._proved: dict[Poly, bool] = {}
        self._simplified: dict[Apply, Poly] = {}
        self._ranks: dict[str, int] = {}
        self._steps_left = 0

    def bounding(self, name: str, low: Poly | int | None, high: Poly | int | None = None) -> Facts:
        """These facts, and low <= name <= high."""
        lows, highs = self._bounds.get(name, ((), ()))
        lows = lows if low is None else (poly(low), *lows)
        highs = highs if high is None else (poly(high), *highs)
        return Facts(self._bounds | {name: (lows, highs)}, self._known, self._regional)

    def without(self, names: Iterable[str]) -> Facts:
        """These facts, less those about some symbols."""
        dropped = set(names)
        return Facts(
            {name: bounds for name, bounds in self._bounds.items() if name not in dropped},
            tuple(fact for fact in self._known if fact.symbols.isdisjoint(dropped)),
            self._regional - dropped,
        )

    def for_load(self, symbols: frozenset[str]) -> Facts:
        """What a load that depends on `symbols` may rely on: it leaves the loops over all other axes."""
        absent = self._regional - symbols
        if absent and absent not in self._narrowed:
            self._narrowed[absent] = self.without(absent)
        return self._narrowed.get(absent, self)

    def assuming(self, *conditions: Poly) -> Facts:
        """These facts, and that each condition is >= 0."""
        facts = self
        for condition in conditions:
            name = next(iter(condition.symbols), "")
            slope = condition.slope(name) if len(condition.symbols) == 1 else None
            if slope is not None and slope.offset > 0:
                facts = facts.bounding(name, -(condition.offset // slope.offset))
            elif slope is not None:
                facts = facts.bounding(name, None, condition.offset // -slope.offset)
            elif condition.symbols:
                facts = facts.assuming_as_it_is(condition)
        return facts

    def assuming_as_it_is(self, condition: Poly) -> Facts:
        return (
            self
            if condition in self._known
            else Facts(self._bounds, (*self._known, condition), self._regional)
        )

    def holds(self, condition: Poly) -> bool:
        """Whether condition >= 0 is certain."""
        if not condition.symbols:
            return condition.offset >= 0
        if condition not in self._proved:
            self._steps_left = _PROOF_STEPS
            self._proved[condition] = self._prove(condition, self._known)
        return self._proved[condition]

    def decide(self, condition: Poly) -> bool | None:
        return True if self.holds(condition) else False if self.holds(-condition - 1) else None

    def simplify(self, value: Poly) -> Poly:
        """`value` without the min, max, div, mod and border atoms whose outcome is certain."""
        if not any(isinstance(atom, Apply) for atom in value.atoms()):
            return value
        return value.map_atoms(lambda atom: self._simplify(atom) if isinstance(atom, Apply) else None)

    def _simplify(self, atom: Apply) -> Poly:
        if atom not in self._simplified:
            self._simplified[atom] = self._simplest(atom)
        return self._simplified[atom]

    def _simplest(self, atom: Apply) -> Poly:
        left, right = map(self.simplify, atom.args)
        if atom.op in ("min", "max"):
            for lower, higher in ((left, right), (right, left)):
                if self.holds(higher - lower):
                    return lower if atom.op == "min" else higher
        elif self.holds(left) and self.holds(right - 1 - left):
            return ZERO if atom.op == "div" else left
        return apply(atom.op, left, right)

    def rank(self, atom: str) -> int:
        """How late the last of an atom's symbols was bounded."""
        if atom not in self._ranks:
            self._ranks[atom] = max([self._order.get(name, -1) for name in atom_symbols(atom)])
        return self._ranks[atom]

    def _precedence(self, atom: str) -> tuple[int, int, str]:
        """The atom that is eliminated first is the latest, and of equals the most involved."""
        return self.rank(atom), len(atom) if isinstance(atom, Apply) else 0, atom

    def _prove(self, goal: Poly, known: tuple[Poly, ...]) -> bool:
        if (number := goal.value) is not None:
            return number >= 0
        self._steps_left -= 1
        if self._steps_left < 0:
            return False
        for fact in known:
            if goal.varying == fact.varying and goal.offset >= fact.offset:
                return True
        atom = max(goal.atoms(), key=self._precedence)
        factor, rest = goal.split(atom)
        for rising in (True, False):
            if self._prove(factor if rising else -factor, ()):
                if self._eliminate(atom, rising, factor, rest, known):
                    return True
                break
        for fact in known if factor.value else ():
            slope = fact.split(atom)[0].value
            if slope and factor.offset * slope > 0:
                others = tuple(other for other in known if other is not fact)
                if self._prove((goal + 1) * abs(slope) - 1 - fact * abs(factor.offset), others):
                    return True
        return False

    def _eliminate(self, atom: str, rising: bool, factor: Poly, rest: Poly, known: tuple[Poly, ...]) -> bool:
        """Prove factor * atom + rest >= 0 by putting the atom's worst value in its place."""

        def at(bound: Poly) -> bool:
            return self._prove(factor * bound + rest, known)

        if not isinstance(atom, Apply):
            return any(map(at, self._bounds.get(atom, ((), ()))[0 if rising else 1]))
        left, right = atom.args
        if atom.op in ("min", "max"):
            return (all if rising == (atom.op == "min") else any)(map(at, atom.args))
        if atom.op == "mod" or atom.op in BORDER_OPS:
            return at(ZERO if rising else right - 1)
        if rising and at(ZERO) and self._prove(left, known):
            return True
        scaled = left - right + 1 if rising else left
        return self._prove(factor * scaled + right * rest + right - 1, known)
