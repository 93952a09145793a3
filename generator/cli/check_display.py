"""What `acl-gen check` shows while it runs, and after."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..harness.results import Report, Result
from ..progress import doing

_SECONDS_BETWEEN_LINES = 10
_MAX_EXPLAINED = 20


@contextlib.contextmanager
def progress(total: int) -> Iterator[Callable[[Result], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    with doing("building", total) as activity:
        said = time.monotonic()

        def advance(result: Result) -> None:
            nonlocal said
            activity.done += 1
            activity.text = f"{result.task.choice} on {result.task.backend}"
            if not sys.stderr.isatty() and time.monotonic() > said + _SECONDS_BETWEEN_LINES:
                said = time.monotonic()
                print(f"{activity.done}/{total} {activity.text}", file=sys.stderr)

        yield advance


def show(report: Report) -> None:
    console = Console(markup=False, highlight=False)
    backends = list(dict.fromkeys(result.task.backend for result in report.results))
    rows: dict[str, list[Result]] = {}
    for result in report.results:
        rows.setdefault(result.task.choice.spec, []).append(result)
    table = Table(
        Column("Kernel", overflow="fold"),
        Column("Forms", justify="right"),
        *backends,
        box=None,
        pad_edge=False,
    )
    for results in rows.values():
        choice = results[0].task.choice
        cells = [_cell([result for result in results if result.task.backend == name]) for name in backends]
        name = choice.name + (" *" if choice.subject.reference_function is None else "")
        table.add_row(name, str(len(results) // len(backends)), *cells)
    console.print(table)
    console.soft_wrap = True
    if any(results[0].task.choice.subject.reference_function is None for results in rows.values()):
        console.print("* has no reference, so it is compared with the numpy backend alone")
    console.print()
    for name in backends:
        if name in report.missing:
            console.print(f"{name}: skipped: {report.missing[name]}", style="yellow")
        elif name in report.backends:
            console.print(f"{name}: {report.backends[name]}")
    notes = {result.task.choice: result.message for result in report.results if result.status == "passed"}
    for choice, note in notes.items():
        if note:
            console.print(f"\n{choice}: {note}", style="yellow")
    for result in report.failures[:_MAX_EXPLAINED]:
        console.print(f"\n{report.explain(result)}")
    if (more := len(report.failures) - _MAX_EXPLAINED) > 0:
        console.print(f"\n{more} more failures; --json FILE lists them all")
    statuses = [result.status for result in report.results]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped"))
    cases = sum(result.cases for result in report.results)
    console.print(f"\n{counts} ({cases:,} cases)", style="bold red" if report.failures else "bold green")


def _cell(results: list[Result]) -> Text:
    statuses = [result.status for result in results]
    if "failed" in statuses:
        return Text(f"{statuses.count('failed')} FAILED", "bold red")
    if "skipped" in statuses:
        return Text("skipped", "yellow")
    return Text(f"ok {sum(result.cases for result in results):,}", "green")
