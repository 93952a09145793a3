"""Each rewrite and pass has a before and after: in its docstring, and as real text in golden/.

NAME.txt is the case of the function NAME, and NAME.ANYTHING.txt a further one.
The flag --refresh-golden rewrites them.
"""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

from acl_gen.generator.lower import canonical, fit, passes
from acl_gen.generator.lower.fit.packing import Packer
from acl_gen.generator.lower.serial.running import run_sums
from acl_gen.generator.lower.serial.scans import carry_scans
from acl_gen.generator.lower.stages.placement import inline_stages
from acl_gen.generator.lower.stages.sharing import share_sliding_terms
from acl_gen.generator.opencl import routines

from .golden_cases import GoldenCase
from .texts_of_steps import assert_fresh

FILES = sorted(Path(__file__).with_name("golden").glob("*.txt"))


def is_step(function):
    """Whether a function takes a trace or a program, and gives another."""
    signature = inspect.signature(function)
    given = [parameter.annotation for parameter in signature.parameters.values()][:1]
    result = re.sub(r"^tuple\[(\w+),.*", r"\1", str(signature.return_annotation))
    return result in ("Trace", "LoopProgram") and given == [result]


def find_steps():
    """By name. They are sought in the folders too, so that one which no list names is not overlooked."""
    listed = (*canonical.REWRITES, *passes.LOOP_PASSES, *routines.DEVICE_PASSES)
    listed += share_sliding_terms, inline_stages, carry_scans, run_sums
    steps = {"pack": Packer} | {step.__name__: step for step in listed}
    for package in (canonical, fit, passes):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            for name, function in inspect.getmembers(importlib.import_module(found.name), inspect.isfunction):
                if function.__module__ == found.name and not name.startswith("_") and is_step(function):
                    steps[name] = function
    return steps


STEPS = find_steps()


def step_of(path):
    return path.name.partition(".")[0]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_case_is_right_and_its_text_as_it_was(path, request):
    case = GoldenCase(step_of(path), path.read_text())
    case.assert_right()
    assert_fresh(path, case.text(), request)


def test_each_step_has_a_case():
    assert {*map(step_of, FILES)} == {*STEPS}


@pytest.mark.parametrize("name", STEPS)
def test_each_step_shows_a_before_and_after(name):
    """In its own docstring, or in that of a file that holds no other step."""
    step = STEPS[name]
    is_alone = [other.__module__ for other in STEPS.values()].count(step.__module__) == 1
    docstrings = [step.__doc__, inspect.getmodule(step).__doc__] if is_alone else [step.__doc__]
    assert any("=>" in text for text in docstrings if text), f"give {name} a docstring with before => after"


def test_a_case_that_its_step_leaves_alone_is_refused():
    text = Path(__file__).with_name("golden").joinpath("permute.txt").read_text()
    with pytest.raises(AssertionError, match="look_up does not change this kernel"):
        GoldenCase("look_up", text).text()
