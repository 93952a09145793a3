"""What a check is asked, and what it finds."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..project.specs import Choice
from .cases import Case

# "oclgrind" is the opencl backend on Oclgrind's simulated device, with race detection.
OCLGRIND = "oclgrind"


@dataclass(frozen=True)
class CheckSettings:
    """`atol` and `rtol` widen the comparison with a reference, as in `numpy.isclose`.

    `compiler` and `flags` are for the backends that build C.
    """

    cpu: str | None = None
    seed: int = 0
    atol: float = 0
    rtol: float = 0
    case: Case | None = None
    timeout: float = 600
    quick: bool = False
    compiler: str | None = None
    flags: str = ""
    device: str | None = None


class Task(NamedTuple):
    choice: Choice
    backend: str


@dataclass(frozen=True)
class Result:
    """One form on one backend. For a failure, `case` is the smallest that fails, and `call` describes it."""

    task: Task
    status: Literal["passed", "failed", "skipped"]
    cases: int = 0
    seconds: float = 0
    message: str = ""
    case: Case | None = None
    call: str = ""
    inputs: tuple[str, ...] = ()  # the values of the call's inputs, as far as they fit on a line each


@dataclass
class Report:
    """`backends` says what ran each, and `missing` why the others could not run."""

    settings: CheckSettings
    results: list[Result] = field(default_factory=list)
    backends: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status == "failed"]

    def replay(self, result: Result) -> str:
        """The command that runs the result's case again."""
        choice, backend = result.task
        words = ["acl-gen", "check", choice.spec, "--type", choice.form.dtype.name]
        words += [word for setting in choice.settings for word in ("--set", setting)]
        words += ["--backend", backend]
        for name in ("cpu", "device", "seed", "atol", "rtol"):
            words += [f"--{name}", str(value)] if (value := getattr(self.settings, name)) else []
        for flag, text in (("--cc", self.settings.compiler), ("--cflags", self.settings.flags)):
            words += [f"{flag}={text}"] if text else []
        return shlex.join(words + (["--case", str(result.case)] if result.case is not None else []))

    def explain(self, result: Result) -> str:
        lines = [f"case:   {result.case}"] if result.case is not None else []
        lines += [f"call:   {result.call}"] if result.call else []
        lines += [f"input:  {line}" for line in result.inputs]
        lines += [*result.message.splitlines(), f"replay: {self.replay(result)}"]
        return "\n  ".join([f"{result.task.choice} fails on {result.task.backend}", *lines])
