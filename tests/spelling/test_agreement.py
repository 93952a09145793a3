"""The spellings of a family give one result, so that their costs can be compared."""

import pytest

from acl_gen import dsl

from . import counting
from .families import FAMILIES, IMAGE, Family, Operand
from .speller import Speller


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_the_spellings_agree(family):
    spellings = counting.single_changes(family) + counting.at_random(family, seed=0, count=2)
    assert len({str(each.speller) for each in spellings}) > 4
    assert counting.disagreeing(family, spellings) == []


def test_a_spelling_with_another_result_is_found():
    def body(spell, src, dst):
        x = src[dst.axes]
        dst[dst.axes] = spell.way(
            "half", {"x >> 1": lambda: x >> 1, "x // 2": lambda: x // 2, "x % 2": lambda: x % 2}
        )

    plane = Operand("h w", dsl.u8, IMAGE)
    family = Family("half", body, (plane,), plane)
    assert counting.disagreeing(family, counting.single_changes(family)) == ["half: x % 2"]


def test_a_seed_gives_the_same_answers_again():
    answers = [[Speller(seed=seed).pick("digit", *range(10)) for seed in range(20)] for _ in range(2)]
    assert answers[0] == answers[1] and len(set(answers[0])) > 1
