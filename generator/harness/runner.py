"""Shares a check out among worker processes, and carries on when one dies."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait

from acl_gen.dsl import Error

from ..project.specs import Choice
from ..project.subjects import suggestion
from ..runtime.errors import MissingToolError
from ..runtime.registry import BACKENDS
from .cases import Case
from .results import OCLGRIND, CheckSettings, Report, Result, Task

# Forms in one process, and so in one compilation.
_BATCH = 32
# Its optimizer writes instructions that its simulator lacks or gets wrong.
_OCLGRIND_OPTIONS = "--data-races --uniform-writes --max-errors 100000 --build-options -cl-opt-disable"
_SIGNALS = {
    signal.SIGSEGV: "it reads or writes outside a tensor",
    signal.SIGBUS: "it reads or writes outside a tensor",
    signal.SIGILL: "this CPU lacks one of its instructions",
}


def backend_names(names: Sequence[str]) -> list[str]:
    """By default all but Oclgrind, which is slow."""
    known, chosen = (*BACKENDS, OCLGRIND), [name.strip().lower() for name in names]
    for name in chosen:
        if name not in known:
            raise Error(f"unknown backend {name!r}; {suggestion(name, known)}")
    return list(dict.fromkeys(chosen or BACKENDS))


def run_check(
    choices: Sequence[Choice],
    backends: Sequence[str],
    settings: CheckSettings,
    jobs: int | None = None,
    on_result: Callable[[Result], None] = lambda result: None,
) -> Report:
    """A backend that is missing raises MissingToolError if it is named, and is skipped if none is."""
    names, jobs = backend_names(backends), jobs or _cores()
    if OCLGRIND in names and not shutil.which(OCLGRIND):
        raise MissingToolError(
            "oclgrind is not installed; Debian 12 and Ubuntu have it as the package oclgrind"
        )
    report, queue = Report(settings), deque(_batches(choices, names, jobs))
    running: list[_WorkerProcess] = []

    def finish(result: Result) -> None:
        report.results.append(result)
        on_result(result)

    try:
        while queue or running:
            while queue and len(running) < jobs:
                running.append(_WorkerProcess(queue.popleft(), settings))
            ready = wait([process.connection for process in running], timeout=1)
            for process in list(running):
                if process.connection in ready and process.receive(report, finish):
                    continue
                if process.connection in ready or time.monotonic() > process.heard + settings.timeout:
                    running.remove(process)
                    if crash := process.end(timed_out=process.connection not in ready):
                        finish(crash)
                    queue.extendleft([process.tasks] if process.tasks else [])
            for name, reason in report.missing.items() if backends else ():
                raise MissingToolError(f"the {name} backend cannot run: {reason}")
    finally:
        for process in running:
            process.stop()
    order = {choice: at for at, choice in enumerate(choices)}
    report.results.sort(key=lambda result: (order[result.task.choice], names.index(result.task.backend)))
    return report


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _batches(choices: Sequence[Choice], names: Sequence[str], jobs: int) -> list[list[Task]]:
    """A batch runs its forms on all backends, which then share the work of the references."""
    count = math.ceil(len(choices) / _BATCH / jobs) * jobs
    size = math.ceil(len(choices) / count)
    groups = [[name for name in names if (name == OCLGRIND) == wrapped] for wrapped in (True, False)]
    return [
        [Task(choice, name) for choice in choices[at : at + size] for name in group]
        for group in filter(None, groups)
        for at in range(0, len(choices), size)
    ]


class _WorkerProcess:
    """A worker, with the tasks that it has not finished."""

    def __init__(self, tasks: list[Task], settings: CheckSettings) -> None:
        self.tasks, self.heard, self._timeout = list(tasks), time.monotonic(), settings.timeout
        self._at: tuple[Task, Case | None, str] = tasks[0], None, ""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.connection, theirs = multiprocessing.Pipe()
        wrapper = [OCLGRIND, *_OCLGRIND_OPTIONS.split()] if tasks[0].backend == OCLGRIND else []
        with theirs:
            self._process = subprocess.Popen(
                [*wrapper, sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self.connection.send(sys.path)
        self.connection.send((tasks, settings))

    def receive(self, report: Report, finish: Callable[[Result], None]) -> bool:
        """Take one message. Returns whether there was one, and not the worker's end."""
        try:
            message = self.connection.recv()
        except (EOFError, ConnectionError):
            return False
        self.heard = time.monotonic()
        match message:
            case "at", task, case, call:
                self._at = task, case, call
            case "backend", name, description:
                report.backends[name] = description
            case "missing", name, reason:
                report.missing[name] = reason
                for task in [task for task in self.tasks if task.backend == name]:
                    self.tasks.remove(task)
                    finish(Result(task, "skipped", message=reason))
            case "done", result:
                self.tasks.remove(result.task)
                finish(result)
            case "refused", error:
                raise error
        return True

    def end(self, timed_out: bool) -> Result | None:
        """The failure of the task that was running, if the worker did not get through them all."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if timed_out else 5)
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").splitlines()[-12:]
        self.stop()
        if not self.tasks:
            return None
        task, case, call = self._at if self._at[0] in self.tasks else (self.tasks[0], None, "")
        self.tasks.remove(task)
        status = self._process.returncode
        if timed_out:
            cause = f"no answer in {self._timeout:g} s"
        elif status < 0:
            hint = _SIGNALS.get(signal.Signals(-status)) if case else "it was being built"
            cause = f"crashed with {signal.Signals(-status).name}" + (f": {hint}" if hint else "")
        else:
            cause = f"the process ended with status {status}"
        return Result(task, "failed", message="\n".join([cause, *log]), case=case, call=call)

    def stop(self) -> None:
        """End the worker, with the compilers and emulators that it started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self.connection.close()
        self._log.close()
