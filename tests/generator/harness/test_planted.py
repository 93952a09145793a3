"""The harness can fail: each planted fault is caught, at its smallest case, and the run goes on."""

import re
from pathlib import Path

import pytest

from acl_gen.generator.harness.cases import Case
from acl_gen.generator.harness.results import CheckSettings
from acl_gen.generator.harness.runner import run_check
from acl_gen.generator.project.specs import select

PLANTED = Path(__file__).with_name("planted.py")
CAUGHT = {
    "over_read": ("plain,w=7", "outside a tensor|past the end of src"),
    "under_read": ("(plain|special),w=2", "outside a tensor|before the start of src"),
    "unwritten": ("plain,w=21", r"dst\[0, 20\] was never written"),
    "wrong_tail": ("plain,w=6", r"dst\[0, 5\] is "),
    "gap_write": ("strided,w=3", "element 1 from the start of dst was written, outside the tensor"),
    "input_write": ("plain,w=4", "only to be read|may only read"),
    "unit_stride": ("broadcast,w=27", "outside a tensor|past the end of src"),
    "early_write": ("in-place,w=3", r"dst\[0, 0\] is 1.0"),
    "race": ("split,.*", "written by two parts of the window"),
}


def results(names, backend, **settings):
    choices = select([f"{PLANTED}:{name}" for name in names]).choices
    report = run_check(choices, [backend], CheckSettings(**settings), jobs=1)
    return {result.task.choice.name: result for result in report.results}


@pytest.fixture(scope="module", params=["neon", "qemu"])
def found(request):
    return results([*CAUGHT, "sound"], request.param)


def test_each_fault_is_caught(found):
    assert found["sound"].status == "passed"
    for name, (case, message) in CAUGHT.items():
        assert found[name].status == "failed", name
        assert re.fullmatch(case, str(found[name].case)), found[name]
        assert re.search(message, found[name].message), found[name]


def test_a_hang_is_a_failure():
    results(["hang"], "neon", case=Case("plain", "w", 1))  # so that it is built
    found = results(["hang"], "neon", case=Case("plain", "w", 3), timeout=5)["hang"]
    assert (found.status, found.message) == ("failed", "no answer in 5 s")


def test_a_sanitizer_catches_a_race_that_changes_no_result():
    case = Case("split", "w", 33)
    assert results(["shared_read"], "neon", case=case)["shared_read"].status == "passed"
    found = results(["shared_read", "sound"], "neon", case=case, flags="-fsanitize=thread")
    assert found["sound"].status == "passed"
    assert "data race" in found["shared_read"].message


def test_oclgrind_catches_what_changes_no_result():
    found = results(["race", "over_read", "sound"], "oclgrind", quick=True)
    assert found["sound"].status == "passed"
    assert (str(found["race"].case), str(found["over_read"].case)) == ("plain,w=9", "plain,w=7")
    assert "data race" in found["race"].message
    assert "Invalid read" in found["over_read"].message
