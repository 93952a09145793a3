"""The values that a check gives to run-time parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl import ArgumentError, Between
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.operands import Parameter, leaves
from acl_gen.dsl.poly import Poly

_EVEN_CHANCE, _SHARE_AT_A_CORNER = 0.5, 0.25
Arguments = dict[str, Any]

_TRIES = 8  # for one number, before it keeps the value that it has
_JOINT_TRIES = 500
_MAX_CORNERS = 48
_MAX_LANDMARK = 1000
_NEGATIVE_SHARE = 0.25
_MAGNITUDES = 0.25, 4  # as large as the inputs, and no more, so that exp(x * value) stays finite
_NEGATIVE_FLOAT = -1.5  # exact in every type, and -1 would hide a division


class Number(NamedTuple):
    """One number of a parameter, at `path` in its tuples. The kernel compares it with the `landmarks`."""

    name: str
    path: tuple[int, ...]
    is_whole: bool
    between: Between = Between()
    landmarks: tuple[float, ...] = ()

    def of(self, arguments: Arguments) -> Any:
        return dict(leaves(arguments[self.name]))[self.path]

    def changed(self, arguments: Arguments, value: float) -> Arguments:
        def put(whole: Any, path: tuple[int, ...]) -> Any:
            if not path:
                return int(value) if self.is_whole else float(value)
            return (*whole[: path[0]], put(whole[path[0]], path[1:]), *whole[path[0] + 1 :])

        return arguments | {self.name: put(arguments[self.name], self.path)}

    def corners(self) -> list[float]:
        """Zeros, signs, the ends of its range, and where the kernel's behaviour changes."""
        ends = [end for end in (self.between.low, self.between.high) if math.isfinite(end)]
        if self.is_whole:
            around = [math.floor(mark) + step for mark in (*ends, *self.landmarks) for step in (0, -1, 1)]
            return list(dict.fromkeys([0, -1, 1, *around]))
        return [*dict.fromkeys([0.0, _NEGATIVE_FLOAT, 1.0, *ends, *self.landmarks]), -0.0]

    def draw(self, usual: float, rng: np.random.Generator) -> float:
        """A plausible value: one in its range, near the usual one, or of moderate size and either sign."""
        low, high = self.between.low, self.between.high
        if math.isfinite(high - low) and rng.random() < _EVEN_CHANCE:
            value = rng.uniform(low, high)
        elif usual and math.isfinite(usual) and rng.random() < _EVEN_CHANCE:
            value = usual + int(rng.integers(-2, 3)) if self.is_whole else usual * 2 ** rng.uniform(-1, 1)
        else:
            value = int(rng.integers(1, 6)) if self.is_whole else math.exp(rng.uniform(*np.log(_MAGNITUDES)))
            value = -value if rng.random() < _NEGATIVE_SHARE else value
        return round(value) if self.is_whole else float(f"{value:.3g}")  # short enough to type


class Variations:
    """Changes the `numbers` of the `usual` arguments, as far as their annotations and `allows` let it."""

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        usual: Arguments,
        numbers: Iterable[Number],
        allows: Callable[[Arguments], bool] = lambda arguments: True,
    ) -> None:
        self._parameters, self._allows = parameters, allows
        self.usual, self.numbers = usual, list(numbers)

    def is_valid(self, arguments: Arguments) -> bool:
        try:
            for name in {number.name for number in self.numbers}:
                self._parameters[name].check(arguments[name])
        except ArgumentError:
            return False
        return self._allows(arguments)

    def drawn(self, rng: np.random.Generator) -> Arguments:
        """Other values. None is zero, which could hide a fault at the one size that the case is for."""
        arguments = self.usual
        for number in self.numbers:
            usual = number.of(self.usual)
            for _ in range(_TRIES):
                value = number.draw(usual, rng)
                if value not in (0, usual) and self.is_valid(changed := number.changed(arguments, value)):
                    arguments = changed
                    break
        return arguments

    def corners(self, rng: np.random.Generator) -> list[Arguments]:
        """Each number at each of its corners, with other values beside it where those are valid."""
        found = []
        for number in self.numbers:
            for rank, value in enumerate(number.corners()):
                choices = (number.changed(others, value) for others in (self.drawn(rng), self.usual))
                if arguments := next(filter(self.is_valid, choices), None):
                    found.append((rank, arguments))
        found.sort(key=lambda corner: corner[0])  # so that many numbers all get their zeros and signs
        return [arguments for _, arguments in found[:_MAX_CORNERS]]

    def search(self, rng: np.random.Generator) -> Arguments | None:
        """Valid values for all the numbers at once, where the usual ones are not."""
        for _ in range(_JOINT_TRIES):
            arguments = self.usual
            for number in self.numbers:
                near = rng.choice(number.corners())
                arguments = number.changed(
                    arguments, near if rng.random() < _SHARE_AT_A_CORNER else number.draw(near, rng)
                )
            if self.is_valid(arguments):
                return arguments
        return None


def landmarks_of(symbol: str, roots: Iterable[Node]) -> tuple[float, ...]:
    """The constants that the graph compares one symbol with."""
    found: list[float] = []
    for node in walk(roots, lambda node: symbol in node.free):
        if node.free != {symbol}:
            continue
        if node.op == "test":
            found += _zero_of(node.attr, symbol)
        elif node.op in ("lt", "le", "eq", "min", "max"):
            found += [arg.value for arg in node.args if arg.op == "const"]
    return tuple(mark for mark in dict.fromkeys(found) if abs(mark) <= _MAX_LANDMARK)


def _zero_of(index: Poly, symbol: str) -> list[int]:
    slope = index.slope(symbol)
    return [-index.offset // slope.offset] if slope is not None and slope.value else []
