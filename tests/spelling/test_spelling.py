"""Equal work costs the same, however it is spelled. `python -m tests.spelling` runs more than this."""

import pytest

from acl_gen.generator.bench import recording
from acl_gen.generator.runtime.errors import MissingToolError

from . import counting
from .families import FAMILIES
from .speller import Speller

MOST_DRAWS = 20


def plain_and_another(family):
    """A random spelling may happen to be the plain one, and is then drawn again."""
    plain = counting.spelled(family, Speller())
    drawn = (counting.at_random(family, seed, count=1)[0] for seed in range(MOST_DRAWS))
    return [plain, next(each for each in drawn if str(each.speller) != str(plain.speller))]


@pytest.fixture(scope="module")
def counts():
    """The plain spelling of each family and a random one, all in one compilation."""
    try:
        recording.plugin()
    except MissingToolError as error:
        pytest.skip(f"instructions cannot be counted: {error}")
    groups = [(family, plain_and_another(family)) for family in FAMILIES.values()]
    return counting.counted(groups)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_spellings_cost_about_the_same(name, counts):
    assert len(counts[name]) > 1
    assert counting.spread(counts[name]) <= counting.MOST_SPREAD, counting.described(name, counts[name])
