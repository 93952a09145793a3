"""Ways to say the same thing in a kernel's body. A family asks a `Speller`, which picks one of them."""

import functools
import itertools
import operator
import random

from acl_gen import dsl


class Speller:
    """Answers each question as `given` says; else at random if there is a seed; else with the first option.

    A question has one answer in a kernel, however often it is asked.
    """

    def __init__(self, given=(), seed=None):
        self.given, self.seed = dict(given), seed
        self.options, self.answers, self.numbers = {}, {}, {}

    def __str__(self):
        unusual = [
            f"{question}: {answer}"
            for question, answer in self.answers.items()
            if answer != self.options[question][0]
        ]
        return "; ".join(unusual) or "plain"

    def pick(self, question, *options):
        if question not in self.answers:
            usual = (
                options[0] if self.seed is None else random.Random(f"{self.seed} {question}").choice(options)
            )
            self.options[question], self.answers[question] = options, self.given.get(question, usual)
        return self.answers[question]

    def number(self, question, *options):
        """A constant that changes the result, but not the work."""
        self.numbers[question] = self.pick(question, *options)
        return self.numbers[question]

    def way(self, question, ways):
        """`ways` has a function without arguments under each label. Only the chosen one is traced."""
        return ways[self.pick(question, *ways)]()

    def plus(self, a, b):
        return self.way("terms", {"a + b": lambda: a + b, "b + a": lambda: b + a})

    def times(self, a, b):
        return self.way("factors", {"a * b": lambda: a * b, "b * a": lambda: b * a})

    def minus(self, x, number):
        ways = {
            "x - z": lambda: x - number,
            "x + -z": lambda: x + -number,
            "-z + x": lambda: -number + x,
            "-(z - x)": lambda: -(number - x),
        }
        return self.way("sign", ways)

    def doubled(self, x, times=1):
        ways = {
            "x * 2": lambda: self.times(x, 1 << times),
            "x << 1": lambda: x << times,
            "x + x": lambda: x + x if times == 1 else x << times,
        }
        return self.way("doubling", ways)

    def halved(self, x, times):
        return self.way("halving", {"x >> 1": lambda: x >> times, "x // 2": lambda: x // (1 << times)})

    def halved_to_nearest(self, x, times):
        ways = {
            "add a half": lambda: self.halved(self.plus(x, 1 << times - 1), times),
            "rounding_shift": lambda: dsl.rounding_shift(x, times),
        }
        return self.way("rounding", ways)

    def widened(self, x, *types):
        """As any of the types, each of which must hold all that is computed from it."""
        return x.astype(self.pick("type", *types))

    def maximum(self, a, b):
        ways = {
            "maximum": lambda: dsl.maximum(a, b),
            "maximum(b, a)": lambda: dsl.maximum(b, a),
            "where(a > b)": lambda: dsl.where(a > b, a, b),
            "where(a <= b)": lambda: dsl.where(a <= b, b, a),
        }
        return self.way("larger", ways)

    def magnitude(self, x):
        ways = {
            "abs": lambda: abs(x),
            "where(x < 0)": lambda: dsl.where(x < 0, -x, x),
            "maximum(x, -x)": lambda: dsl.maximum(x, -x),
        }
        return self.way("magnitude", ways)

    def saturated(self, x, dtype):
        low, high = dtype.min, dtype.max
        ways = {
            "saturate=True": lambda: x.astype(dtype, saturate=True),
            "clip": lambda: dsl.clip(x, low, high).astype(dtype),
            "minimum first": lambda: dsl.maximum(dsl.minimum(x, high), low).astype(dtype),
            "where": lambda: dsl.where(x < low, low, dsl.where(x > high, high, x)).astype(dtype),
        }
        return self.way("narrowing", ways)

    def total(self, term, *extents):
        """The sum of term(i, j...) over a small window."""
        return self._window(term, extents, dsl.sum, operator.add)

    def largest(self, term, *extents):
        """For floats, `where` would treat NaN in another way, which is other work."""

        def larger(a, b):
            return dsl.maximum(a, b) if a.dtype.is_float else self.maximum(a, b)

        return self._window(term, extents, dsl.max, larger)

    def _window(self, term, extents, reduce, combine):
        def at_once():
            axes = [dsl.axis(extent) for extent in extents]
            return reduce(term(*axes), axes)

        def nested():
            axes = [dsl.axis(extent) for extent in extents]
            return functools.reduce(reduce, axes, term(*axes))

        def looped(order):
            places = order(list(itertools.product(*map(range, extents))))
            return functools.reduce(combine, (term(*place) for place in places))

        def mixed():
            *outer, inner = extents
            axis = dsl.axis(inner)
            places = itertools.product(*map(range, outer))
            return functools.reduce(combine, (reduce(term(*place, axis), axis) for place in places))

        ways = {"loop": lambda: looped(list), "loop backwards": lambda: looped(reversed), "dsl.axis": at_once}
        if len(extents) > 1:
            ways |= {"nested axes": nested, "a loop around an axis": mixed}
        return self.way("window", ways)
