"""Tunes kernels one after the other within a time budget, and saves each gain as it is found."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..project.tuning import Choices, DeviceTraits, Entry, Target, Tuning, kernel_digest
from .kernels import Kernel
from .search import Outcome, Tunable, search


@dataclass(frozen=True)
class Session:
    path: Path
    target: Target
    machine: str
    tunable: Callable[[Kernel], Tunable]
    device: DeviceTraits | None = None

    def saved(self) -> Tuning:
        return Tuning.read(self.path) if self.path.exists() else Tuning(version=1)

    def tune(
        self, kernels: Sequence[Kernel], seconds: float, tried: Callable[[Kernel, Choices], None]
    ) -> Iterator[tuple[Kernel, Outcome, str]]:
        """The costliest first. Gives each kernel that there was time for, with its outcome and the unit."""
        end, waiting = time.monotonic() + seconds, sorted(kernels, key=lambda kernel: kernel.weight)
        self.saved().write(self.path)  # so that a file that cannot be read or written fails now
        while waiting and (now := time.monotonic()) < end:
            kernel = waiting.pop()
            # A slice that is too thin would measure the default and nothing else.
            share = max(kernel.weight / sum(each.weight for each in (kernel, *waiting)), 1 / 6)
            tunable, earlier = (
                self.tunable(kernel),
                self.saved().find(kernel.trace, self.target, self.machine),
            )
            note = partial(self._note, kernel, tunable.unit, tried)
            outcome = search(tunable, now + share * (end - now), earlier, note)
            self._save(kernel, tunable.unit, outcome)
            yield kernel, outcome, tunable.unit

    def _note(
        self,
        kernel: Kernel,
        unit: str,
        tried: Callable[[Kernel, Choices], None],
        outcome: Outcome,
        last: Choices,
    ) -> None:
        if outcome.choices is last:
            self._save(kernel, unit, outcome)
        tried(kernel, last)

    def _save(self, kernel: Kernel, unit: str, outcome: Outcome) -> None:
        """A kernel whose default is best has no entry."""
        entry = Entry(
            kernel=kernel_digest(kernel.trace),
            target=self.target,
            machine=self.machine,
            choices=outcome.choices,
            device=self.device,
            about=kernel.about,
            evidence=f"{outcome.cost:,.0f} {unit}; the default took {outcome.default_cost:,.0f}",
        )
        self.saved().updated(entry.key, entry if outcome.cost < outcome.default_cost else None).write(
            self.path
        )
