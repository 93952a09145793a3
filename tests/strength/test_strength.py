"""A sample of what `python -m tests.strength` runs."""

from pathlib import Path

import pytest

from acl_gen.generator.project.specs import select

from . import campaign
from .campaign import verdicts

EXAMPLES = Path(__file__).parents[2] / "examples"
SPECS = [*(str(EXAMPLES / f"{name}.py") for name in ("bias_swish", "rgb_to_grey", "rms_norm")), "prelu"]


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: Path(spec).stem)
def test_check_catches_every_mutant_that_changes_a_result(spec):
    found = list(verdicts(select([spec]).choices[0], most=12))
    assert [verdict.mutant.change for verdict in found if verdict.outcome == "missed"] == []
    assert sum(verdict.outcome == "caught" for verdict in found) >= 10


def test_without_a_reference_the_campaign_finds_them_missed(monkeypatch):
    choice = select([SPECS[1]]).choices[0]
    monkeypatch.setattr(choice.subject, "reference_function", None)
    monkeypatch.setattr(campaign, "OTHER_SEEDS", ())
    assert {verdict.outcome for verdict in verdicts(choice, most=1)} == {"missed"}
