"""The hot code of a section: how large it is, and how often it goes to the stack."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from .recording import Recording

_HOT_RUNS = 4  # what runs less often is a prologue
_HOT_SHARE = 0.9
_STACK_ACCESS = re.compile(r"(?:ld|st)\w+ (?:\{ )?([a-z])\w.*\[(?:sp|x29, #-)")


class BasicBlock(NamedTuple):
    address: int
    runs: int
    lines: list[str]

    @property
    def executed(self) -> int:
        return self.runs * len(self.lines)

    def spills(self, registers: str) -> int:
        """The executed loads and stores on the stack of registers whose names start with these letters."""
        return self.runs * sum(
            found[1] in registers for found in map(_STACK_ACCESS.match, self.lines) if found
        )


class HotCode(NamedTuple):
    """`blocks` are the fewest that make up most of the executed instructions, in the order of the code."""

    blocks: list[BasicBlock]
    vector_spills: int
    scalar_spills: int

    @property
    def bytes(self) -> int:
        """qemu's blocks overlap where one is entered in its middle."""
        return 4 * len({block.address + 4 * at for block in self.blocks for at in range(len(block.lines))})


def hot_code(recording: Recording, listing: list[str], section: int) -> HotCode:
    numbers, counts = np.unique(recording.sections[section], return_counts=True)
    blocks = [
        BasicBlock(int(recording.addresses[number]), int(runs), listing[recording.span(number)])
        for number, runs in zip(numbers, counts, strict=True)
    ]
    blocks.sort(key=lambda block: -block.executed)
    covered = np.cumsum([block.executed for block in blocks])
    hottest = blocks[: np.searchsorted(covered, _HOT_SHARE * covered[-1]) + 1]
    repeated = [block for block in blocks if block.runs >= _HOT_RUNS]
    vector, scalar = (sum(block.spills(letters) for block in repeated) for letters in ("vqdshb", "xw"))
    return HotCode(sorted(hottest), vector, scalar)
