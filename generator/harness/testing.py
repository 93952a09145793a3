"""The check as an assertion, for users' own test suites."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acl_gen.dsl import Error, Kernel, Operator
from acl_gen.dsl.dtypes import as_dtype

from ..project.specs import select
from ..project.subjects import Subject, catalogue
from .results import CheckSettings
from .runner import run_check


def check(
    *subjects: Subject | str | os.PathLike[str],
    backends: Sequence[str] = (),
    types: Sequence[Any] = (),
    options: Mapping[str, Any] | None = None,
    cpu: str | None = None,
    compiler: str | None = None,
    flags: str = "",
    atol: float = 0,
    rtol: float = 0,
    seed: int = 0,
    quick: bool = False,
    jobs: int | None = None,
) -> None:
    """Do what `acl-gen check` does for kernels, operators or SPECs, and raise AssertionError on a failure.

    Kernels run in other processes, so a crash fails one test. They are found again by their file and name,
    so declare them at a module's top level. A backend that is named must be there; if none is named, a
    missing one gives a warning.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    selection = select([*map(_spec, subjects)], [*map(as_dtype, types)], options)
    cpu = cpu or (selection.cpu.name if selection.cpu else None)
    settings = CheckSettings(cpu, seed, atol, rtol, quick=quick, compiler=compiler, flags=flags)
    report = run_check(
        selection.choices, [backends] if isinstance(backends, str) else backends, settings, jobs
    )
    for name, reason in report.missing.items():
        warnings.warn(f"the {name} backend was skipped: {reason}", stacklevel=2)
    if report.failures:
        raise AssertionError("\n\n".join(map(report.explain, report.failures)))


def _spec(subject: Subject | str | os.PathLike[str]) -> str:
    if not isinstance(subject, Kernel | Operator):
        return os.fspath(subject)
    for name in (name for name, each in catalogue().items() if each is subject):
        return name
    namespace = subject.body.__globals__
    names = [name for name, value in namespace.items() if value is subject]
    if not names or not Path(namespace.get("__file__", "")).is_file():
        raise Error(
            f"{subject.name} cannot be found by another process; declare it at the top level of a file"
        )
    return f"{namespace['__file__']}:{names[0]}"
