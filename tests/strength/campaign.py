"""Runs `check` on the mutants of a form, and finds out whether those that pass change any result."""

import collections
import copy
import dataclasses
import functools
import random
from typing import NamedTuple

import numpy as np

from acl_gen import generator
from acl_gen.generator.harness.compare import Expected, Mismatch
from acl_gen.generator.harness.oracles import Oracle
from acl_gen.generator.harness.problems import Problems
from acl_gen.generator.harness.results import CheckSettings
from acl_gen.generator.harness.trial import run_case
from acl_gen.generator.harness.worker import cases_for

from .mutants import mutants

# A mutant that passes is compared with the original on calls that `check` has not made: those of these seeds,
# each with its own inputs and with wild ones.
OTHER_SEEDS = (1, 2)
DENSE = ("plain", "special", "values")  # numpy computes alike in all layouts
NUMPY = generator.backend("numpy")


class Verdict(NamedTuple):
    """`outcome` is "caught", "equivalent" or "missed"."""

    choice: object
    mutant: object
    outcome: str
    evidence: str = ""


def verdicts(choice, most=None):
    """For up to `most` mutants of the form's first kernel. Any sample is the same each time."""
    problems, oracle = Problems(choice.subject, choice.form, 0), Oracle(CheckSettings())
    original = problems.sample.plan.launches[0].call.trace
    chosen = mutants(original)
    if most and len(chosen) > most:
        chosen = random.Random(str(choice)).sample(chosen, most)
    cases = [case for case in cases_for(problems, NUMPY, quick=False) if case.scenario in DENSE]
    assert not failing_case(problems, cases, original, original, oracle), f"{choice} fails as it is"
    search = Search(choice, cases, original, oracle)
    for mutant in chosen:
        if case := failing_case(problems, cases, original, mutant.trace, oracle):
            yield Verdict(choice, mutant, "caught", str(case))
        elif difference := search.changed_result(mutant.trace):
            yield Verdict(choice, mutant, "missed", difference)
        else:
            yield Verdict(choice, mutant, "equivalent")


def mutated(problem, original, trace):
    """The problem as it would be had the author written the mutant; None if it does not run that kernel."""
    if problem is None or all(launch.call.trace is not original for launch in problem.plan.launches):
        return None
    plan = copy.copy(problem.plan)
    plan.launches = [
        launch._replace(call=dataclasses.replace(launch.call, trace=trace))
        if launch.call.trace is original
        else launch
        for launch in plan.launches
    ]
    return dataclasses.replace(problem, plan=plan)


def failing_case(problems, cases, original, trace, oracle):
    """The mutant is on both sides of every comparison but that with the reference, as a real mistake is."""
    for case in cases:
        if problem := mutated(problems.problem(*case), original, trace):
            try:
                run_case(NUMPY, problem, oracle.expectations(problem), case.scenario)
            except Mismatch:
                return case
    return None


class Search:
    """Looks for an element that a mutant changes, by however little. The sign of a zero does not count."""

    def __init__(self, choice, cases, original, oracle):
        self.choice, self.cases, self.original, self.oracle = choice, cases, original, oracle

    @functools.cached_property
    def calls(self):
        """Each problem with the original's results."""
        found, rng = [], np.random.default_rng(0)
        for seed in (0, *OTHER_SEEDS):
            problems = Problems(self.choice.subject, self.choice.form, seed)
            for problem in filter(None, (problems.problem(*case) for case in self.cases)):
                arrays = [None if array is None else wild(array, rng) for array in problem.arrays]
                found += [problem, dataclasses.replace(problem, arrays=arrays)] if seed else [problem]
        return [(problem, self.oracle.evaluated(problem)) for problem in found]

    def changed_result(self, trace):
        for problem, results in self.calls:
            if changed := mutated(problem, self.original, trace):
                for before, after in zip(results, self.oracle.evaluated(changed), strict=True):
                    try:
                        Expected("the original", before, 0).check("dst", after)
                    except Mismatch as difference:
                        return f"{problem}: {difference}"
        return None


def wild(like, rng):
    """Values that owe nothing to the harness: any bits, or numbers of one random magnitude."""
    bits = rng.integers(0, 256, like.nbytes, np.uint8).view(like.dtype).reshape(like.shape)
    if rng.random() < 0.3:
        return bits
    if like.dtype.kind != "f":
        return bits >> int(rng.integers(8 * like.itemsize))
    with np.errstate(over="ignore"):
        return np.asarray(rng.standard_normal(like.shape) * 10 ** rng.uniform(-6, 6), like.dtype)


def share_caught(found):
    counts = collections.Counter(verdict.outcome for verdict in found)
    return counts["caught"] / max(counts["caught"] + counts["missed"], 1)
