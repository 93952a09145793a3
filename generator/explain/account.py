"""All that --explain says about one routine, and that as text."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

from ..lower.schedule.wishes import TARGET_TITLES
from .choices import choices_of
from .history import History
from .slow_spots import SlowSpot, selected, slow_spots

_WIDTH = 110
_HEADING_WIDTH = 14


class Account(NamedTuple):
    target: str  # as people write it
    choices: dict[str, list[str]]  # sentences, by heading
    slow_spots: list[SlowSpot]

    def text(self, title: str) -> str:
        lines = [f"{title} on {self.target}"]
        for heading, sentences in self.choices.items():
            for at, sentence in enumerate(sentences):
                lines += _wrapped("" if at else heading, sentence)
        for problem, quoted, fix in self.slow_spots:
            lines += _wrapped("Slow", problem)
            lines += [f"{'':{_HEADING_WIDTH}}{place}: {text}" for place, text in quoted]
            lines += _wrapped("", f"fix: {fix}") if fix else []
        if not self.slow_spots:
            lines += _wrapped("Slow", "Nothing was found.")
        return "\n".join(lines)

    def as_json(self) -> dict[str, object]:
        spots = [
            spot._asdict() | {"lines": [line._asdict() for line in spot.lines]} for spot in self.slow_spots
        ]
        return {"choices": self.choices, "slow": spots}


def account_of(history: History, spills: int | None = None) -> Account:
    """`spills` are those of vector registers in a run of the code. Without them there is an estimate."""
    choices, selection = choices_of(history), selected(history)
    if selection and selection.pressure.total:
        pressure, registers = selection.pressure, history.program.target.registers
        choices["Registers"] = [
            f"The busiest inner loop needs an estimated {pressure.total} of the {registers} registers: "
            f"{pressure.accumulators} for accumulators, {pressure.constants} for constants and "
            f"{pressure.temporaries} for other values."
        ]
        if spills == 0:
            choices["Registers"].append("The run had no vector spills.")
    if history.schedule.warnings:
        choices["Warnings"] = [f"{warning}." for warning in history.schedule.warnings]
    return Account(TARGET_TITLES[history.target], choices, slow_spots(history, selection, spills))


def _wrapped(heading: str, sentence: str) -> list[str]:
    first = f"  {heading}".ljust(_HEADING_WIDTH)
    rest = " " * (_HEADING_WIDTH + 2)
    return textwrap.wrap(
        sentence, _WIDTH, initial_indent=first, subsequent_indent=rest, break_long_words=False
    )
