"""Tunes kernels one after the other within a time budget, and saves each gain as it is found."""

from __future__ import annotations

import contextlib
import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..project.tuning import Choices, DeviceTraits, Entry, Target, Tuning, kernel_digest
from .kernels import TunableKernel
from .search import Outcome, Tunable, search

# A thinner slice of the time that is left would measure the default and nothing else.
_SMALLEST_SHARE = 1 / 6
_GRACE_SECONDS = 10  # for the measurement that is running when the budget ends
_LONGEST_ALARM = 2**31 - 1

Progress = Callable[[TunableKernel, Choices], None]  # called after each candidate


@dataclass(frozen=True)
class TuningRun:
    """Fills the tuning file at `path` for one machine."""

    path: Path
    target: Target
    machine: str
    tunable: Callable[[TunableKernel], Tunable]
    device: DeviceTraits | None = None

    def tune(
        self, kernels: Sequence[TunableKernel], seconds: float, progress: Progress
    ) -> Iterator[tuple[TunableKernel, Outcome]]:
        """The costliest first. Gives each kernel that there was time to measure."""
        end, waiting = time.monotonic() + seconds, sorted(kernels, key=lambda kernel: kernel.weight)
        Tuning.change(self.path, lambda saved: saved)  # a file that cannot be read or written fails now
        while waiting and (now := time.monotonic()) < end:
            share = max(waiting[-1].weight / sum(each.weight for each in waiting), _SMALLEST_SHARE)
            kernel = waiting.pop()
            if outcome := self._search(kernel, now + share * (end - now), end + _GRACE_SECONDS, progress):
                yield kernel, outcome

    def _search(
        self, kernel: TunableKernel, deadline: float, limit: float, progress: Progress
    ) -> Outcome | None:
        """It starts no candidate after `deadline`, and gives up the one in hand at `limit`."""
        outcome = None

        def tried(so_far: Outcome, candidate: Choices) -> None:
            nonlocal outcome
            outcome = so_far
            if so_far.choices is candidate:
                self._save(kernel, so_far)
            progress(kernel, candidate)

        earlier = Tuning.saved(self.path).find(kernel.trace, self.target, self.machine)
        with _stopping_at(limit):
            outcome = search(self.tunable(kernel), deadline, earlier, tried)
        if outcome:
            self._save(kernel, outcome)
        return outcome

    def _save(self, kernel: TunableKernel, outcome: Outcome) -> None:
        """A kernel whose default is best has no entry."""
        entry = Entry(
            kernel=kernel_digest(kernel.trace),
            target=self.target,
            machine=self.machine,
            choices=outcome.choices,
            device=self.device,
            about=kernel.about,
            evidence=f"{outcome.cost:,.0f} {outcome.unit}; the default took {outcome.default_cost:,.0f}",
        )
        Tuning.change(self.path, lambda saved: saved.updated(entry.key, entry if outcome.gain > 1 else None))


class _OutOfTime(BaseException):
    """Like an interrupt, it passes every handler of errors."""


@contextlib.contextmanager
def _stopping_at(limit: float) -> Iterator[None]:
    """Leaves the block at that time. A program that the block waits for is killed."""

    def ring(number: int, frame: object) -> None:
        raise _OutOfTime

    earlier = signal.signal(signal.SIGALRM, ring)
    try:
        with contextlib.suppress(_OutOfTime):
            signal.alarm(min(max(1, math.ceil(limit - time.monotonic())), _LONGEST_ALARM))
            yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)
