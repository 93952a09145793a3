"""What building and running the code shows: whether it agrees with numpy, and what it costs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from ..bench import measuring
from ..bench.errors import WrongResultError
from ..bench.workload import Workload
from ..harness.results import CheckSettings
from ..harness.runner import backend_names, run_check
from ..models.arrays import random_inputs
from ..models.comparison import compare_layers, run_apart
from ..neon.cpus import Cpu
from ..program.layers import Program
from ..project.specs import Choice
from ..runtime import registry
from ..runtime.errors import MissingToolError

Verdict = Literal["passed", "failed", "skipped"]


class CheckOutcome(NamedTuple):
    verdict: Verdict
    summary: str = ""
    explanation: str = ""


class Checks(NamedTuple):
    """`backends` says what ran each, or why nothing did. `outcomes` are by form or layer, then by backend."""

    backends: dict[str, str]
    outcomes: list[dict[str, CheckOutcome]]

    def count(self, verdict: Verdict) -> int:
        return sum(outcome.verdict == verdict for row in self.outcomes for outcome in row.values())


class Cost(NamedTuple):
    """What `acl-gen bench` reports, or the `reason` why there is none."""

    report: measuring.Report | None = None
    reason: str = ""
    wrong: bool = False


class Findings(NamedTuple):
    checks: Checks = Checks({}, [])
    cost: Cost = Cost(reason="nothing was run")

    @property
    def failed(self) -> bool:
        return self.cost.wrong or self.checks.count("failed") > 0


def check_forms(choices: Sequence[Choice], backends: Sequence[str], cpu: Cpu) -> Checks:
    report = run_check(choices, backends, CheckSettings(cpu.name))
    outcomes: dict[Choice, dict[str, CheckOutcome]] = {choice: {} for choice in choices}
    for result in report.results:
        summary = f"{result.cases:,} cases" if result.status == "passed" else ""
        explanation = report.explain(result) if result.status == "failed" else ""
        outcomes[result.task.choice][result.task.backend] = CheckOutcome(result.status, summary, explanation)
    said = report.backends | report.missing
    return Checks({name: said.get(name, "") for name in backend_names(backends)}, [*outcomes.values()])


def check_layers(program: Program, backends: Sequence[str], cpu: Cpu) -> Checks:
    """A backend that is missing raises MissingToolError if it is named, and is skipped if none is."""
    checks, inputs = Checks({}, [{} for _ in program.layers]), random_inputs(program.inputs)
    for name in backends or [name for name in registry.BACKENDS if name != "numpy"]:
        try:
            backend = registry.backend(name, cpu=cpu.name)
        except MissingToolError as error:
            if backends:
                raise
            checks.backends[name] = str(error)
            for row in checks.outcomes:
                row[name] = CheckOutcome("skipped")
            continue
        checks.backends[backend.name] = backend.description
        memory = run_apart(program, backend, inputs)
        for position, layer, distance, differs in compare_layers(program, memory):
            unit = "" if layer.result.dtype.is_float else " steps"
            summary = f"{distance:.2g}{unit}" if distance else "exact"
            checks.outcomes[position][backend.name] = CheckOutcome("failed" if differs else "passed", summary)
    return checks


def findings_of(checks: Checks, workload: Callable[[], Workload]) -> Findings:
    """The checks, and the cost of code that passes them."""
    if checks.count("failed"):
        return Findings(checks, Cost(reason="a check failed"))
    try:
        measuring.require_tools()
        return Findings(checks, Cost(measuring.measure(workload())))
    except (MissingToolError, WrongResultError) as error:
        return Findings(checks, Cost(reason=str(error), wrong=isinstance(error, WrongResultError)))
