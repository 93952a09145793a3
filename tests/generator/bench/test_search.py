"""The search, over costs that are made up."""

import itertools
import math

from acl_gen.generator.bench.errors import WrongResultError
from acl_gen.generator.bench.search import Tunable, schedule_knobs, search
from acl_gen.generator.lower.schedule.choices import Schedule
from acl_gen.generator.project.tuning import Choices


class Landscape(Tunable):
    unit, margin = "ns", 0.02

    def __init__(self, cost):
        self.cost, self.tried = cost, []

    def knobs(self):
        return schedule_knobs(Schedule("c", 4, 2, {"w": 2}), {"n": 1, "w": 5, "c": None}, (4, 8, 16, 32))

    def built(self, choices):
        self.tried.append(choices)
        point = ({"c": 8, "w": 2} | choices.steps).values()
        return lambda: self.cost(*point, choices.leftover)


def searched(tunable, deadline=math.inf, first=None):
    return search(tunable, deadline, first, lambda outcome, choices: None)


def bowl(c, w, leftover):
    return 10 + abs(math.log2(c) - 5) + abs(w - 5) + (leftover != "overlap")


def test_it_walks_to_the_best_and_tries_nothing_twice():
    outcome = searched(tunable := Landscape(bowl))
    assert outcome.choices == Choices(steps={"c": 32, "w": 5}, leftover="overlap")
    assert (outcome.default_cost, outcome.cost, outcome.is_complete) == (16, 10, True)
    assert len({*map(str, tunable.tried)}) == len(tunable.tried)
    assert max(choices.steps.get("w", 0) for choices in tunable.tried) == 5


def test_two_steps_can_change_together():
    outcome = searched(Landscape(lambda c, w, _: 5 if (c, w) == (4, 3) else 10))
    assert outcome.choices == Choices(steps={"c": 4, "w": 3})


def test_small_gains_and_a_slow_first_run_change_nothing():
    assert searched(Landscape(lambda c, w, _: 100 - (c == 16))).choices == Choices()
    times = itertools.chain([30], itertools.repeat(10))
    outcome = searched(Landscape(lambda *_: next(times)))
    assert (outcome.choices, outcome.default_cost, outcome.cost) == (Choices(), 10, 10)


def test_a_wrong_candidate_is_reported_and_never_chosen():
    def cost(c, w, leftover):
        if c == 16:
            raise WrongResultError("wrong result")
        return 10

    outcome = searched(Landscape(cost))
    assert outcome.choices == Choices() and "c=16 w=2: wrong result" in outcome.rejected


def test_without_time_an_earlier_result_is_kept():
    earlier = Choices(steps={"c": 32, "w": 4})
    outcome = searched(Landscape(bowl), deadline=0, first=earlier)
    assert (outcome.choices, outcome.measured, outcome.is_complete) == (earlier, 2, False)
