"""An operator's plans for tensors of any extents. Its body runs on sizes, once for each branch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from acl_gen.dsl import Operator, Plan, TensorInfo, operators, sizes
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.sizes import Dim, Relation

MAX_EXTENT = (1 << 31) - 1
_MOST_ATTEMPTS = 60


class PlannedBranch(NamedTuple):
    """The plan for the calls whose symbols have the values `known`, and meet the `relations`."""

    plan: Plan
    known: Mapping[str, Poly]
    relations: tuple[Relation, ...]


def axis_symbol(position: int, axis: int) -> str:
    return Dim(f"inputs[{position}].shape[{axis}]", 1, MAX_EXTENT).symbol


def steady_axes(examples: Sequence[Sequence[TensorInfo | None]]) -> list[str]:
    """The symbols of the axes that have the same extent in the inputs of all the examples."""
    extents = [
        {
            (axis_symbol(at, axis), n)
            for at, info in enumerate(inputs)
            if info
            for axis, n in enumerate(info.shape)
        }
        for inputs in examples
    ]
    return sorted(symbol for symbol, _ in set.intersection(*extents))


def parameter_symbol(name: str) -> str:
    return Dim(name, -MAX_EXTENT, MAX_EXTENT).symbol


@dataclass(frozen=True)
class _Guess:
    known: Mapping[str, Poly]
    relations: tuple[Relation, ...] = ()

    def knowing(self, values: Mapping[str, Poly]) -> _Guess:
        known = {symbol: value.substitute(values) for symbol, value in self.known.items()}
        relations = (each._replace(value=each.value.substitute(values)) for each in self.relations)
        return _Guess({**known, **values}, tuple(relations))

    def assuming(self, relation: Relation) -> _Guess:
        for symbol in sorted(relation.value.symbols, reverse=True) if relation.is_equality else ():
            if (slope := relation.value.slope(symbol)) is not None and slope in (1, -1):
                return self.knowing({symbol: poly(symbol) - relation.value * slope})
        return replace(self, relations=(*self.relations, relation))


class Explorer:
    """The example gives the ranks and the types, and the extents that the code turns out to depend on."""

    def __init__(
        self,
        operator: Operator,
        inputs: Sequence[TensorInfo | None],
        arguments: Mapping[str, Any],
        open_integers: Sequence[str],
    ) -> None:
        self._operator, self._inputs, self._arguments, self._open = operator, inputs, arguments, open_integers
        self._example = {parameter_symbol(name): arguments[name] for name in open_integers}
        for position, info in enumerate(inputs):
            self._example |= {
                axis_symbol(position, axis): n for axis, n in enumerate(info.shape if info else ())
            }
        self._attempts = 0

    def branches(self, fixed: Sequence[str] = ()) -> list[PlannedBranch]:
        """The `fixed` symbols keep the values that they have in the example."""
        self._attempts = 0
        # Scales that run along an axis are as many as the example's.
        scaled = [
            axis_symbol(position, info.quantization.axis % info.rank)
            for position, info in enumerate(self._inputs)
            if info and info.quantization and len(info.quantization.scales) > 1
        ]
        found = self._explored(_Guess({symbol: poly(self._example[symbol]) for symbol in (*scaled, *fixed)}))
        return [*{(frozenset(each.known.items()), each.relations): each for each in found}.values()]

    def _explored(self, guess: _Guess) -> Iterator[PlannedBranch]:
        self._attempts += 1
        is_impossible = any(not each.value.symbols and not each.holds_at({}) for each in guess.relations)
        if self._attempts > _MOST_ATTEMPTS or is_impossible:
            return
        relations = tuple(each for each in guess.relations if each.value.symbols)
        with sizes.assuming(relations) as assumptions:
            try:
                plan = self._planned(guess)
            except Exception:  # the body is its author's Python, and works for numbers
                plan = None
        if plan:
            yield PlannedBranch(plan, guess.known, relations)
        elif assumptions.needed:
            yield from self._explored(self._as_in_example(guess, assumptions.needed[-1]))
        elif assumptions.doubts and not (last := assumptions.doubts[-1]).is_equality:
            for side in sorted((last, last.opposite), key=lambda side: not side.holds_at(self._example)):
                yield from self._explored(guess.assuming(side))
        else:
            # The last two extents that it found unequal, or else what the example has in their place.
            equalities = [each for each in assumptions.doubts if each.is_equality]
            pairs = [each for each in equalities[-1:] if len(each.value.symbols) > 1]
            likely = [each for each in equalities if each.holds_at(self._example)]
            for relation in dict.fromkeys([*pairs, *likely[-1:]]):
                yield from self._explored(guess.assuming(relation))

    def _as_in_example(self, guess: _Guess, needed: Poly) -> _Guess:
        """A quotient, such as the channels in a group, keeps its value while its operands change."""
        for atom in needed.applications():
            dividend, divisor = atom.args
            exact = Relation(dividend - divisor * int(poly(atom).evaluate(self._example)), is_equality=True)
            if atom.op == "div" and exact.holds_at(self._example) and exact not in guess.relations:
                return guess.assuming(exact)
        return guess.knowing({symbol: poly(self._example[symbol]) for symbol in needed.symbols})

    def _planned(self, guess: _Guess) -> Plan:
        def size(symbol: str) -> int:
            return sizes.sized(guess.known.get(symbol, poly(symbol)))

        inputs = [
            TensorInfo(
                [size(axis_symbol(position, axis)) for axis in range(info.rank)],
                info.dtype,
                info.quantization,
            )
            if info
            else None
            for position, info in enumerate(self._inputs)
        ]
        arguments = {**self._arguments, **{name: size(parameter_symbol(name)) for name in self._open}}
        return operators.plan(self._operator, inputs, arguments)
