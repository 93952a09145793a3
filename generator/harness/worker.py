"""The process that runs a batch of tasks. It names each case before it runs it, so a crash has a culprit."""

from __future__ import annotations

import contextlib
import gc
import os
import resource
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

from acl_gen.dsl import ArgumentError, Error, Operator

from ..neon.cpus import find_cpu
from ..project.specs import Choice
from ..runtime.backend import Backend
from ..runtime.configured import Configured
from ..runtime.errors import BuildError, CrashError, MissingToolError
from ..runtime.registry import backend
from .cases import Case
from .compare import Mismatch
from .oracles import Oracle
from .problems import Problems
from .results import OCLGRIND, CheckSettings, Result, Task
from .trial import run_case

_TOO_LARGE = ("would not fit 32 bits", "for a machine of 32 bits")  # how such refusals end
_STDERR = 2
_MAX_LOG = 1500
_NARROW = 20


class Worker:
    """Sends ("backend", name, description), ("missing", name, reason), ("at", task, case, call),
    ("done", result) and, for bad input, ("refused", error)."""

    def __init__(self, tasks: Sequence[Task], settings: CheckSettings, send: Callable[[Any], None]) -> None:
        self._tasks, self._settings, self._send = tasks, settings, send
        self._oracle = Oracle(settings)
        choices = dict.fromkeys(task.choice for task in tasks)
        flushes = find_cpu(settings.cpu).is_32_bit
        self._problems = {each: Problems(each.subject, each.form, settings.seed, flushes) for each in choices}

    def run(self) -> None:
        backends = {}
        for name in dict.fromkeys(task.backend for task in self._tasks):
            self._send(("at", next(task for task in self._tasks if task.backend == name), None, ""))
            try:
                backends[name] = self._backend(name)
                self._send(("backend", name, backends[name].description))
            except MissingToolError as error:
                self._send(("missing", name, str(error)))
                continue
            plans = [self._problems[task.choice].sample.plan for task in self._tasks if task.backend == name]
            # If one of them cannot be built, each is built alone later, and the fault is laid on that one.
            with contextlib.suppress(Exception):
                backends[name].prepare(plans)
        for at, task in enumerate(self._tasks):
            if task.backend in backends:
                self._send(("done", self._check(task, backends[task.backend])))
            if all(later.choice != task.choice for later in self._tasks[at + 1 :]):
                del self._problems[task.choice]

    def _backend(self, name: str) -> Backend:
        settings = self._settings
        if name in ("neon", "qemu"):
            return backend(name, cpu=settings.cpu, compiler=settings.compiler, flags=settings.flags)
        if name == "opencl":
            plain = backend(name, cpu=settings.cpu, device=settings.device)  # raises without a driver
            from ..runtime.opencl_launcher import LauncherBackend

            with contextlib.suppress(MissingToolError):  # the report says which of the two ran
                return LauncherBackend(cpu=settings.cpu, device=settings.device)
            return plain
        if name == OCLGRIND:
            return backend("opencl", cpu=settings.cpu, device=settings.device)
        return backend(name, cpu=settings.cpu)

    def _check(self, task: Task, runner: Backend) -> Result:
        problems, started, count = self._problems[task.choice], time.monotonic(), 0
        case, call = None, str(problems.sample)
        unanswered: list[str] = []
        too_large = 0
        inputs: tuple[str, ...] = ()
        self._send(("at", task, case, call))
        try:
            for case in self._cases(task.choice, runner):
                if problem := problems.problem(*case):
                    call = str(problem)
                    self._send(("at", task, case, call))
                    expected = self._oracle.expectations(problem)
                    if reason := self._oracle.unanswered.get(problem):
                        unanswered.append(reason)
                    logged = os.fstat(_STDERR).st_size
                    try:
                        count += run_case(runner, problem, expected, case.scenario)
                    except ArgumentError as error:
                        if not str(error).endswith(_TOO_LARGE):
                            raise
                        too_large += 1
                    if task.backend == OCLGRIND and (log := os.pread(_STDERR, _MAX_LOG, logged)):
                        first = log.decode(errors="replace").strip().partition("\n\n")[0]
                        raise Mismatch(f"Oclgrind reports: {first.strip()}")
        except Mismatch as error:
            message, inputs = str(error), problem.inputs_at(error.shape, error.at) if problem else ()
        except (CrashError, BuildError, ArgumentError) as error:
            message = str(error)
        except Error:
            raise
        except Exception:
            message = f"a fault in acl-gen itself:\n{traceback.format_exc(-4)}"
        else:
            if count:
                note = _note(unanswered, too_large)
                return Result(task, "passed", count, time.monotonic() - started, note)
            raise Error(f"the case {case} does not apply to {task.choice}")
        return Result(task, "failed", count, time.monotonic() - started, message, case, call, inputs)

    def _cases(self, choice: Choice, runner: Backend) -> list[Case]:
        if self._settings.case:
            return [self._settings.case]
        quick = self._settings.quick
        cases = cases_for(self._problems[choice], runner, quick)
        if quick and choice != next(task.choice for task in self._tasks if task.choice.name == choice.name):
            cases = [case for case in cases if case.scenario != "specialized"]  # each costs a compilation
        return cases


def cases_for(problems: Problems, runner: Backend, quick: bool) -> list[Case]:
    sample = problems.sample
    window = Configured(runner, sample.subject, sample.plan, {}, specialize=False).window
    cases = problems.cases([axis.step for axis in window], quick)
    if runner.name == "numpy" and isinstance(sample.subject, Operator):
        # numpy has no steps, so one wide row is like another.
        cases = [case for case in cases if case.scenario != "plain" or case.size <= _NARROW]
    return cases


def _note(unanswered: Sequence[str], too_large: int) -> str:
    notes = []
    if unanswered:
        notes.append(
            f"{len(unanswered)} case(s) were compared with the numpy backend alone, as {unanswered[0]}"
        )
    if too_large:
        notes.append(f"{too_large} case(s) were refused as too large for a machine of 32 bits")
    return "; ".join(notes)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(100_000)  # cases make many small objects and few cycles
    with Connection(int(sys.argv[1])) as parent:
        sys.path[:] = parent.recv()
        tasks, settings = parent.recv()
        try:
            Worker(tasks, settings, parent.send).run()
        except Error as error:
            parent.send(("refused", error))


if __name__ == "__main__":
    main()
