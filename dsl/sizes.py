"""Extents that are known only when a program runs, and then lie in a range.

A `Size` stands where an int would, in a shape or in an operator's arguments, so one plan serves every size:

    length = ranged("length", 1, 128)
    2 * length + 1     another Size
    length <= 512      True, since it holds in the whole range
    length <= 64       raises Undecided
    length == 1        False: two sizes are equal only if they always are
    range(length)      raises an error, so no size turns into a number unnoticed
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import ArgumentError
from .facts import Facts
from .poly import ZERO, Apply, Poly, apply, poly

_MARK = "$"  # starts the symbol of a size, which no name of an author's does


class Dim(NamedTuple):
    """A named size. Its symbol spells out the range, so any polynomial can be bounded on its own."""

    name: str
    low: int
    high: int

    @property
    def symbol(self) -> str:
        return f"{_MARK}{self.name}'{self.low} to {self.high}"

    @classmethod
    def of(cls, symbol: str) -> Dim:
        name, _, ends = symbol.removeprefix(_MARK).rpartition("'")
        low, high = map(int, ends.split(" to "))
        return cls(name, low, high)


class Relation(NamedTuple):
    """That a polynomial of sizes is 0, or at least 0."""

    value: Poly
    is_equality: bool = False

    @property
    def conditions(self) -> tuple[Poly, ...]:
        """Each must be >= 0."""
        return (self.value, -self.value) if self.is_equality else (self.value,)

    @property
    def opposite(self) -> Relation:
        """Of an inequality."""
        return Relation(-self.value - 1)

    def holds_at(self, sizes: Mapping[str, int]) -> bool:
        return all(condition.evaluate(sizes) >= 0 for condition in self.conditions)

    def __str__(self) -> str:
        higher = Poly({atoms: factor for atoms, factor in self.value.terms.items() if factor > 0})
        return f"{spelled(higher)} {'==' if self.is_equality else '>='} {spelled(higher - self.value)}"


class Undecided(ArgumentError):
    """A comparison whose outcome changes within the range of a size."""


@dataclass
class Assumptions:
    """What is taken to hold beside the ranges. `doubts` gathers the comparisons that could go either way."""

    relations: list[Relation] = field(default_factory=list)
    doubts: list[Relation] = field(default_factory=list)
    needed: list[Poly] = field(default_factory=list)  # the sizes that were wanted as numbers


_assumed: ContextVar[Assumptions | None] = ContextVar("assumed", default=None)


@contextlib.contextmanager
def assuming(relations: Iterable[Relation]) -> Iterator[Assumptions]:
    token = _assumed.set(assumptions := Assumptions([*relations]))
    try:
        yield assumptions
    finally:
        _assumed.reset(token)


def is_size_symbol(symbol: str) -> bool:
    return symbol.startswith(_MARK)


def ranged(name: str, low: int, high: int) -> int:
    return low if low == high else Size(poly(Dim(name, low, high).symbol))


def sized(value: Poly) -> int:
    """A polynomial of sizes as a Size, or as an int where it is a number."""
    if value.symbols:
        value = _facts(value).simplify(value)
    return Size(value) if value.symbols else value.offset


def spelled(value: Poly) -> str:
    def spell(atom: str) -> str:
        if isinstance(atom, Apply):
            return f"{atom.op}({', '.join(map(spelled, atom.args))})"
        return Dim.of(atom).name

    return value.format(spell)


def is_variable(*values: Any) -> bool:
    """Whether any of these is a Size, or is a tuple or a list that holds one."""
    return any(
        is_variable(*each) if isinstance(each, tuple | list) else type(each) is Size for each in values
    )


def at(value: int, sizes: Mapping[str, int]) -> int:
    """What it is for these values of the symbols: a number, unless some are left."""
    if not isinstance(value, Size):
        return value
    if value.polynomial.symbols <= sizes.keys():
        return int(value.polynomial.evaluate(sizes))
    return sized(value.polynomial.substitute(sizes))


def largest(value: int) -> int:
    """No size in the ranges gives more. It is exact unless a size both adds and subtracts."""
    return _extremes(value.polynomial)[1] if isinstance(value, Size) else value


def smallest(value: int) -> int:
    return _extremes(value.polynomial)[0] if isinstance(value, Size) else value


def lesser(left: int, right: int) -> int:
    """As min, but for sizes too."""
    return sized(apply("min", poly(left), poly(right)))


def greater(left: int, right: int) -> int:
    return sized(apply("max", poly(left), poly(right)))


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """As numpy's, and like that it raises ValueError."""
    result = []
    for extents in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [extent for extent in extents if extent != 1] or [1]
        if first < 0 or any(extent != first for extent in others):
            raise ValueError(f"the shapes {shapes} do not broadcast")
        result.append(first)
    return tuple(reversed(result))


def sliced(extent: int, part: slice) -> tuple[int, int, int]:
    """The first position, the count and the step of what a Python slice takes of an axis."""
    if not is_variable(extent, part.start, part.stop):
        chosen = range(extent)[part]
        return chosen.start, len(chosen), chosen.step
    step = range(1)[:: part.step].step
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def bound(given: int | None, default: int) -> int:
        return (
            default if given is None else lesser(greater(given + extent if given < 0 else given, low), high)
        )

    first, last = (low, high) if step > 0 else (high, low)
    start, stop = bound(part.start, first), bound(part.stop, last)
    return start, greater(-((start - stop) // step), 0), step


def _extremes(value: Poly) -> tuple[int, int]:
    lowest = highest = 0
    for atoms, factor in value.terms.items():
        products = [factor]
        for atom in atoms:
            products = [product * end for product in products for end in _extremes_of_atom(atom)]
        lowest, highest = lowest + min(products), highest + max(products)
    return lowest, highest


def _extremes_of_atom(atom: str) -> tuple[int, int]:
    if not isinstance(atom, Apply):
        return Dim.of(atom)[1:]
    left, right = map(_extremes, atom.args)
    if atom.op not in ("min", "max", "div"):
        return 0, right[1] - 1
    corners = [int(apply(atom.op, poly(a), poly(b))) for a in left for b in right]
    return min(corners), max(corners)


def _facts(value: Poly) -> Facts:
    assumptions = _assumed.get()
    return _facts_about(value.symbols, tuple(assumptions.relations if assumptions else ()))


@functools.lru_cache(maxsize=256)
def _facts_about(symbols: frozenset[str], relations: tuple[Relation, ...]) -> Facts:
    facts = Facts()
    for symbol in sorted(symbols.union(*(relation.value.symbols for relation in relations))):
        facts = facts.bounding(symbol, *Dim.of(symbol)[1:])
    for condition in (condition for relation in relations for condition in relation.conditions):
        facts = facts.assuming_as_it_is(condition)
    return facts


def decided(relation: Relation) -> bool | None:
    """Whether it holds for all sizes or for none. If neither is certain, that is noted as a doubt."""
    facts = _facts(relation.value)
    low, high = _extremes(relation.value)
    if high < 0 or (relation.is_equality and low > 0):
        return False
    if low >= 0 and not relation.is_equality:
        return True
    outcomes = [facts.decide(condition) for condition in relation.conditions]
    if False in outcomes or None not in outcomes:
        return all(outcomes)
    if assumptions := _assumed.get():
        assumptions.doubts.append(relation)
    return None


def _is_at_least_zero(value: Poly) -> bool:
    if (outcome := decided(relation := Relation(value))) is None:
        raise Undecided(f"it matters whether {relation}, which changes within the range; narrow the range")
    return outcome


def _quotient(dividend: Poly, divisor: Poly) -> Poly | None:
    """By long division, if nothing is left."""

    def leading(value: Poly) -> tuple[tuple[str, ...], int]:
        return max(value.terms.items(), key=lambda term: (len(term[0]), term[0][::-1]))

    quotient, (atoms, factor) = ZERO, leading(divisor)
    while dividend.terms:
        own_atoms, own_factor = leading(dividend)
        if own_factor % factor or Counter(atoms) - Counter(own_atoms):
            return None
        term = Poly({tuple(sorted((Counter(own_atoms) - Counter(atoms)).elements())): own_factor // factor})
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


def _floor_divide(dividend: Poly, divisor: Poly) -> Poly:
    if not divisor.terms:
        raise ZeroDivisionError("a size is divided by zero")
    if (exact := _quotient(dividend, divisor)) is not None:
        return exact
    return dividend // divisor if _is_at_least_zero(divisor) else -dividend // -divisor


def _remainder(dividend: Poly, divisor: Poly) -> Poly:
    return dividend - divisor * _floor_divide(dividend, divisor)


def _arithmetic(function: Callable[[Poly, Poly], Poly]) -> tuple[Any, Any]:
    """A method, and the one for swapped operands."""

    def method(left: Any, right: Any) -> Any:
        if isinstance(left, Poly) or isinstance(right, Poly):
            return NotImplemented
        return sized(function(_as_polynomial(left, right), _as_polynomial(right, left)))

    return method, lambda right, left: method(left, right)


def _as_polynomial(value: Any, beside: Any) -> Poly:
    if not isinstance(value, Size | Integral):
        raise _no_number(beside)
    return poly(value)  # type: ignore[arg-type]


def note_needed(value: Any) -> None:
    """That the Sizes in a value or a tuple would have to be numbers."""
    if isinstance(value, Size) and (assumptions := _assumed.get()):
        assumptions.needed.append(value.polynomial)
    for part in value if isinstance(value, tuple | list) else ():
        note_needed(part)


def _no_number(size: Any) -> ArgumentError:
    note_needed(size)
    return ArgumentError(f"its code depends on the value of {size!r}, so that cannot be a range; fix it")


def _comparison(difference: Callable[[Poly, Poly], Poly]) -> Any:
    def method(left: Size, right: Any) -> bool:
        return _is_at_least_zero(difference(left.polynomial, _as_polynomial(right, left)))

    return method


# To a type checker it is an int, since it stands wherever one may. A real int would lose its symbols.
if TYPE_CHECKING:
    _LikeInt = int
else:
    _LikeInt = object


class Size(_LikeInt):
    """Make one with `ranged` or `sized`."""

    def __init__(self, polynomial: Poly) -> None:
        self.polynomial = polynomial

    if TYPE_CHECKING:

        def __new__(cls, polynomial: Poly) -> Size: ...

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(_floor_divide)
    __mod__, __rmod__ = _arithmetic(_remainder)
    __ge__ = _comparison(lambda left, right: left - right)
    __gt__ = _comparison(lambda left, right: left - right - 1)
    __le__ = _comparison(lambda left, right: right - left)
    __lt__ = _comparison(lambda left, right: right - left - 1)

    def __neg__(self) -> int:
        return sized(-self.polynomial)

    def __abs__(self) -> int:
        return greater(self, -self)

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> tuple[int, int]:
        return other // self, other % self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Size | Integral):
            return NotImplemented
        return bool(decided(Relation(self.polynomial - _as_polynomial(other, self), is_equality=True)))

    def __hash__(self) -> int:
        return hash(self.polynomial)

    def __bool__(self) -> bool:
        return self != 0

    def __repr__(self) -> str:
        return spelled(self.polynomial)

    def __format__(self, specification: str) -> str:
        return repr(self)

    def _refuse(self, *_: Any) -> Any:
        raise _no_number(self)

    __index__ = __int__ = __float__ = __truediv__ = __rtruediv__ = __pow__ = bit_length = _refuse

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """So that numpy's integers mix with sizes, and `Poly.evaluate` takes them."""
        if function.__name__ not in _FOR_NUMPY or options or any(getattr(each, "ndim", 0) for each in inputs):
            raise _no_number(self)
        return _FOR_NUMPY[function.__name__](
            *(each.item() if hasattr(each, "item") else each for each in inputs)
        )


_FOR_NUMPY: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "minimum": lesser,
    "maximum": greater,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
