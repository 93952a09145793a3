"""Integer polynomials over named symbols: indices, extents, strides and addresses."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, cast

import numpy as np

Monomial = tuple[str, ...]

BORDER_OPS = ("edge", "reflect", "symmetric", "wrap")


class Apply(str):
    """An atom that is not a polynomial: div and mod (both floored, by a positive divisor), min, max,
    or a border mode applied to (index, extent). It is a string so that atoms hash and sort alike."""

    op: str
    args: tuple[Poly, Poly]

    def __new__(cls, op: str, left: Poly, right: Poly) -> Apply:
        atom = super().__new__(cls, f"{op}({left}, {right})")
        atom.op, atom.args = op, (left, right)
        return atom

    def __getnewargs__(self) -> tuple[str, Poly, Poly]:  # type: ignore[override]
        return self.op, *self.args


class Poly:
    """An immutable sum of terms in canonical form, so that equal polynomials compare equal."""

    __slots__ = ("_hash", "_splits", "_symbols", "_text", "_varying", "terms")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        ordered = sorted(terms.items()) if len(terms) > 1 else terms.items()
        self.terms = {monomial: factor for monomial, factor in ordered if factor}
        # Polynomials are asked the same again and again, so they keep their answers.
        self._hash: int | None = None
        self._symbols: frozenset[str] | None = None
        self._text: str | None = None
        self._varying: tuple[tuple[Monomial, int], ...] | None = None
        self._splits: dict[str, tuple[Poly, Poly]] | None = None

    @property
    def symbols(self) -> frozenset[str]:
        if self._symbols is None:
            symbols: set[str] = set()
            for atoms in self.terms:
                for atom in atoms:
                    if type(atom) is Apply:
                        symbols |= atom_symbols(atom)
                    else:
                        symbols.add(atom)
            self._symbols = frozenset(symbols)
        return self._symbols

    @property
    def varying(self) -> tuple[tuple[Monomial, int], ...]:
        """The terms but the number. They are equal for polynomials that differ by a number."""
        if self._varying is None:
            self._varying = tuple([term for term in self.terms.items() if term[0]])
        return self._varying

    def __reduce__(self) -> tuple[type, tuple[dict[Monomial, int]]]:
        return Poly, (self.terms,)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(tuple(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return self.value == other
        return isinstance(other, Poly) and self.terms == other.terms

    def __repr__(self) -> str:
        if self._text is None:
            self._text = self.format(str)
        return self._text

    def format(self, spell: Callable[[str], str], rank: Callable[[str], int] = lambda atom: 0) -> str:
        """Infix text. Added terms come first and constants last; otherwise they go by rank."""

        def place(term: tuple[Monomial, int]) -> tuple[bool, bool, int]:
            return term[1] < 0, not term[0], max(map(rank, term[0]), default=0)

        text = ""
        for monomial, factor in sorted(self.terms.items(), key=place):
            atoms = [spell(atom) for atom in sorted(monomial, key=rank, reverse=True)]
            sign = (" - " if text else "-") if factor < 0 else (" + " if text else "")
            number = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            text += sign + " * ".join(number + atoms)
        return text or "0"

    @property
    def value(self) -> int | None:
        """The number, if there are no symbols."""
        count = len(self.terms)
        return 0 if count == 0 else self.terms.get(()) if count == 1 else None

    @property
    def offset(self) -> int:
        return self.terms.get((), 0)

    def __int__(self) -> int:
        assert not self.symbols, f"{self} is not bound"
        return self.offset

    def atoms(self) -> Iterator[str]:
        return (atom for monomial in self.terms for atom in monomial)

    def applications(self) -> Iterator[Apply]:
        """Every Apply atom, nested ones included."""
        for atom in self.atoms():
            if isinstance(atom, Apply):
                yield atom
                for arg in atom.args:
                    yield from arg.applications()

    def __add__(self, other: Poly | int) -> Poly:
        if not (added := poly(other).terms):
            return self
        terms = dict(self.terms)
        for monomial, factor in added.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Poly(terms)

    def __mul__(self, other: Poly | int) -> Poly:
        if (number := poly(other).value) is not None:
            return self if number == 1 else Poly({atoms: n * number for atoms, n in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for right, right_factor in poly(other).terms.items():
            for left, left_factor in self.terms.items():
                monomial = tuple(sorted(left + right))
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        return Poly(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: Poly | int) -> Poly:
        if not (taken := poly(other).terms):
            return self
        terms = dict(self.terms)
        for monomial, factor in taken.items():
            terms[monomial] = terms.get(monomial, 0) - factor
        return Poly(terms)

    def __rsub__(self, other: int) -> Poly:
        return -self + other

    def __floordiv__(self, other: Poly | int) -> Poly:
        return apply("div", self, poly(other))

    def __mod__(self, other: Poly | int) -> Poly:
        return apply("mod", self, poly(other))

    def split(self, atom: str) -> tuple[Poly, Poly]:
        """(c, rest) such that self is c * atom + rest."""
        if self._splits is None:
            self._splits = {}
        if atom not in self._splits:
            self._splits[atom] = self._split(atom)
        return self._splits[atom]

    def _split(self, atom: str) -> tuple[Poly, Poly]:
        factor, rest = {}, {}
        for monomial, number in self.terms.items():
            if atom in monomial:
                at = monomial.index(atom)
                factor[monomial[:at] + monomial[at + 1 :]] = number
            else:
                rest[monomial] = number
        return Poly(factor), Poly(rest)

    def slope(self, name: str) -> Poly | None:
        """The change for one step of the symbol `name`, or None where that is not steady."""
        if name not in self.symbols:
            return ZERO
        factor, rest = self.split(name)
        return None if name in factor.symbols or name in rest.symbols else factor

    def map_atoms(self, replace: Callable[[str], Poly | None]) -> Poly:
        terms: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            expanded: list[tuple[Monomial, int]] = [((), factor)]
            for atom in monomial:
                new = replace(atom)
                parts = (((atom,), 1),) if new is None else new.terms.items()
                expanded = [(atoms + more, n * m) for atoms, n in expanded for more, m in parts]
            for atoms, number in expanded:
                key = tuple(sorted(atoms)) if len(atoms) > 1 else atoms
                terms[key] = terms.get(key, 0) + number
        return Poly(terms)

    def substitute(self, values: Mapping[str, Poly | int]) -> Poly:
        if self.symbols.isdisjoint(values):
            return self

        def replace(atom: str) -> Poly | None:
            if isinstance(atom, Apply):
                pairs = tuple([(name, values[name]) for name in atom_symbols(atom) if name in values])
                return _substituted(atom, pairs) if pairs else None
            return poly(values[atom]) if atom in values else None

        return self.map_atoms(replace)

    def evaluate(self, values: Mapping[str, Any], done: dict[Apply, Any] | None = None) -> Any:
        """The value for symbols given as integers or as int64 arrays.

        Atoms repeat, so `done` keeps theirs. Calls with the same `values` may share it.
        """
        done = {} if done is None else done
        total = 0
        for monomial, term in self.terms.items():
            for atom in monomial:
                term = term * _atom_value(atom, values, done)
            total = total + term
        return total


def _atom_value(atom: str, values: Mapping[str, Any], done: dict[Apply, Any]) -> Any:
    if not isinstance(atom, Apply):
        return values[atom]
    if atom not in done:
        left, right = atom.args
        done[atom] = _evaluate(atom.op, left.evaluate(values, done), right.evaluate(values, done))
    return done[atom]


@lru_cache(maxsize=1 << 14)
def _substituted(atom: Apply, pairs: tuple[tuple[str, Poly | int], ...]) -> Poly:
    """Atoms repeat within a polynomial and among the layers of a model, so results are kept."""
    values = dict(pairs)
    return apply(atom.op, *(arg.substitute(values) for arg in atom.args))


@lru_cache(maxsize=1 << 14, typed=True)
def atom_symbols(atom: str) -> frozenset[str]:
    return atom.args[0].symbols | atom.args[1].symbols if isinstance(atom, Apply) else frozenset((atom,))


def poly(value: Poly | int | str) -> Poly:
    """A number, a Size, or the symbol of that name."""
    if isinstance(value, Poly):
        return value
    return cast(Poly, value.polynomial) if hasattr(value, "polynomial") else _leaf(value)


@lru_cache(maxsize=1 << 12, typed=True)
def _leaf(value: int | str) -> Poly:
    return Poly({(value,): 1} if isinstance(value, str) else {(): int(value)})


ZERO, ONE = poly(0), poly(1)


def least(left: Poly | int, right: Poly | int) -> Poly:
    return apply("min", poly(left), poly(right))


def greatest(left: Poly | int, right: Poly | int) -> Poly:
    return apply("max", poly(left), poly(right))


def ceil_div(dividend: Poly, divisor: Poly | int) -> Poly:
    return (dividend + divisor - 1) // divisor


@lru_cache(maxsize=1 << 14)
def apply(op: str, left: Poly, right: Poly) -> Poly:
    """op(left, right), simplified as far as is possible with no knowledge of the symbols."""
    if not left.symbols and not right.symbols:
        return poly(_evaluate(op, left.offset, right.offset))
    if op in ("min", "max"):
        if (gap := (left - right).value) is not None:
            return left if (gap < 0) == (op == "min") else right
        left, right = sorted((left, right), key=lambda side: (not side.symbols, str(side)))
    elif op in ("div", "mod"):
        quotient, left = _divide(left, right)
        if not left.terms or (not left.symbols and not right.symbols):
            return quotient if op == "div" else left
        if op == "div":
            return quotient + poly(Apply(op, *_cancel(left, right)))
    elif right == 1:
        return ZERO
    return poly(Apply(op, left, right))


def _divide(dividend: Poly, divisor: Poly) -> tuple[Poly, Poly]:
    """(q, r) with dividend = q * divisor + r, where q takes the terms that divide exactly."""
    quotient = ZERO
    if divisor.value is not None and divisor.offset > 0:
        number = divisor.offset
        quotient = Poly({m: n // number for m, n in dividend.terms.items() if n % number == 0 or not m})
    elif len(divisor.terms) == 1 and divisor == poly(atom := next(divisor.atoms(), "")):
        quotient = dividend.split(atom)[0]
    return quotient, dividend - quotient * divisor


def _cancel(dividend: Poly, divisor: Poly) -> tuple[Poly, Poly]:
    if divisor.symbols or divisor.offset <= 0:
        return dividend, divisor
    common = math.gcd(divisor.offset, *(n for monomial, n in dividend.terms.items() if monomial))
    return Poly({m: n // common for m, n in dividend.terms.items()}), poly(divisor.offset // common)


def _evaluate(op: str, left: Any, right: Any) -> Any:
    exact = isinstance(left, int) and isinstance(right, int)
    low, high = (min, max) if exact else (np.minimum, np.maximum)
    match op:
        case "min":
            return low(left, right)
        case "max":
            return high(left, right)
        case "div":
            return left // high(right, 1)
        case "mod" | "wrap":
            return left % high(right, 1)
        case "edge":
            return high(low(left, right - 1), 0)
    repeated = op == "symmetric"
    period = high(2 * right - 2 + 2 * repeated, 1)
    return low(left % period, period - repeated - left % period)
