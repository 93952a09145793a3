"""Polynomials and proofs about them, against brute force."""

import itertools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.poly import BORDER_OPS, apply, greatest, least, poly

seeded = settings(max_examples=300, deadline=None, derandomize=True, database=None)

# Every point with 1 <= n <= 5, 1 <= s <= 3, 0 <= i < n and -4 <= p <= 4.
NAMES = ("n", "s", "i", "p")
_POINTS = [p for p in itertools.product(range(1, 6), range(1, 4), range(5), range(-4, 5)) if p[2] < p[0]]
GRID = dict(zip(NAMES, np.array(_POINTS).T, strict=True))
n, s, i, p = map(poly, NAMES)
BOUNDED = Facts().bounding("n", 1, 5).bounding("s", 1, 3).bounding("p", -4, 4).bounding("i", 0, n - 1)

# An expression is a pair: the Poly, and its values on the grid, computed without Poly.
numbers = st.integers(-6, 6).map(lambda k: (poly(k), np.full(len(_POINTS), k)))
symbols = st.sampled_from(NAMES).map(lambda name: (poly(name), GRID[name]))
divisors = st.sampled_from([(poly(k), k) for k in (1, 2, 3, 4, 6)] + [(s, GRID["s"]), (n, GRID["n"])])
BINARY = [(each, each) for each in (operator.add, operator.sub, operator.mul)]
BINARY += [(least, np.minimum), (greatest, np.maximum)]
DIVISIONS = [(operator.floordiv, operator.floordiv), (operator.mod, operator.mod)]


def combined(how, left, right):
    return how[0](left[0], right[0]), how[1](left[1], right[1])


expressions = st.recursive(
    numbers | symbols,
    lambda inner: (
        st.builds(combined, st.sampled_from(BINARY), inner, inner)
        | st.builds(combined, st.sampled_from(DIVISIONS), inner, divisors)
    ),
    max_leaves=6,
)


@seeded
@given(expressions)
def test_simplifying_keeps_the_value(expression):
    formula, values = expression
    assert np.all(formula.evaluate(GRID) == values)
    assert np.all(BOUNDED.simplify(formula).evaluate(GRID) == values)


@seeded
@given(expressions, st.integers(0, len(_POINTS) - 1))
def test_substituting_one_symbol_at_a_time_gives_the_value(expression, at):
    formula, values = expression
    for name in NAMES:
        formula = formula.substitute({name: int(GRID[name][at])})
    assert formula.value == values[at]


@seeded
@given(expressions, expressions, expressions)
def test_equal_polynomials_are_equal(first, second, third):
    a, b, c = first[0], second[0], third[0]
    assert a * (b + c) == c * a + b * a
    assert hash(a - b + b) == hash(a)


@seeded
@given(expressions)
def test_a_slope_is_the_change_for_one_step(expression):
    formula, values = expression
    if (slope := formula.slope("p")) is not None:
        assert np.all(formula.evaluate(GRID | {"p": GRID["p"] + 1}) - values == slope.evaluate(GRID))


@seeded
@given(expressions, st.lists(expressions, max_size=2))
def test_what_is_false_by_one_is_never_proved(goal, assumptions):
    valid = np.all([values >= 0 for _, values in assumptions] + [GRID["n"] > 0], axis=0)
    facts = BOUNDED.assuming(*(formula for formula, _ in assumptions))
    formula, values = goal
    if valid.any():
        assert not facts.holds(formula - int(values[valid].min()) - 1)
        assert not facts.holds(int(values[valid].max()) - 1 - formula)
        assert np.all((facts.simplify(formula).evaluate(GRID) == values) | ~valid)


@pytest.mark.parametrize("goal", [n - 1 - i, n * s - 1 - i * s, n - 1 - i // s, s - 1 - p % s, least(i, s)])
def test_the_usual_bounds_are_proved(goal):
    assert BOUNDED.holds(goal)


def test_a_strided_window_is_proved_to_stay_inside():
    size, taps, output, tap = map(poly, ("size", "taps", "output", "tap"))
    facts = Facts().bounding("s", 1).bounding("size", 0).bounding("taps", 1).assuming(size - taps)
    facts = facts.bounding("output", 0, (size - taps) // s).bounding("tap", 0, taps - 1)
    assert facts.holds(size - 1 - (output * s + tap))
    assert not facts.holds(size - 2 - (output * s + tap))


@pytest.mark.parametrize("mode", BORDER_OPS)
@pytest.mark.parametrize("extent", [1, 2, 5])
def test_border_modes_are_those_of_numpy(mode, extent):
    inside = apply(mode, p, n).evaluate({"p": np.arange(-12, extent + 12), "n": extent})
    assert inside.tolist() == np.pad(np.arange(extent), 12, mode).tolist()
