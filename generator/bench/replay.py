"""Cycles for a recording, from llvm-mca's model of a core's pipelines."""

from __future__ import annotations

import functools
import math
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from ..runtime.errors import BuildError, MissingToolError
from .cores import Core
from .recording import Numbers, Recording

SAMPLE = 160_000  # instructions that are replayed, over all sections
_WINDOW = 1000
_SMALLEST_SHARE = 1 / 40

# Older versions answer for the Neoverse N1 with their model of the Cortex-A57.
_OLDEST_LLVM = 17
_NAMES = ("llvm-mca-19", "llvm-mca", *(f"llvm-mca-{version}" for version in range(24, _OLDEST_LLVM - 1, -1)))
_FEATURES = "-mattr=+v8.6a,+dotprod,+fullfp16,+i8mm"
# The model gives a call 100 cycles for a callee it cannot see, and has no entry for atomics and hints.
_STAND_INS = (
    (re.compile(r"^bl(r?)\b"), r"b\1"),
    (re.compile(r"^(cas|swp|ld(add|clr|eor|set)|pac|aut|xpac|bti|hint).*"), "nop"),
)


@functools.cache
def llvm_mca() -> tuple[Path, str]:
    """The tool, and its version."""
    for found in filter(None, map(shutil.which, _NAMES)):
        version = re.search(r"version ((\d+)[\d.]*)", _output([found, "--version"]))
        if version and int(version[2]) >= _OLDEST_LLVM:
            return Path(found).resolve(), version[1]
    raise MissingToolError(
        f"llvm-mca {_OLDEST_LLVM} or later was not found, so cycles cannot be modelled; "
        "install it (on Debian: apt install llvm-19)"
    )


def _output(command: list[str], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        raise BuildError(f"{command[0]} failed:\n{done.stderr[:2000]}")
    return done.stdout


def disassemble(recording: Recording) -> list[str]:
    """The text of each of the recording's words."""
    distinct, places = np.unique(recording.words, return_inverse=True)
    encoded = " ".join(map(str, distinct.astype("<u4").tobytes()))
    tool = llvm_mca()[0].with_name("llvm-mc")
    printed = _output([str(tool), "--disassemble", "-triple=aarch64", _FEATURES], encoded)
    lines = [" ".join(line.split()) for line in re.findall(r"^\s+([a-z][^/\n]*)", printed, re.M)]
    if len(lines) != len(distinct):
        raise BuildError(f"{tool} cannot read {len(distinct) - len(lines)} of the executed instructions")
    return [lines[place] for place in places]


def cycles(recording: Recording, listing: list[str], core: Core, sample: int = SAMPLE) -> list[int]:
    """For each section. They share the sample by length; one that fits its share is replayed whole."""
    for pattern, stand_in in _STAND_INS:
        listing = [pattern.sub(stand_in, line) for line in listing]
    counts, regions, scales = recording.instructions, [], []
    for section, count in enumerate(counts):
        windows = math.ceil(sample / _WINDOW * max(count / sum(counts), _SMALLEST_SHARE))
        places = recording.executed(section, _sampled(count, windows))
        regions += ["# LLVM-MCA-BEGIN", *map(listing.__getitem__, places.tolist()), "# LLVM-MCA-END\n"]
        scales.append(count / len(places))
    if not regions:
        return []
    options = f"-mtriple=aarch64 -mcpu={core.name} -iterations=1 -instruction-info=0 -resource-pressure=0"
    report = _output([str(llvm_mca()[0]), *options.split()], "\n".join(regions))
    totals = re.findall(r"^Total Cycles:\s*(\d+)", report, re.M)
    return [round(int(total) * scale) for total, scale in zip(totals, scales, strict=True)]


def _sampled(count: int, windows: int) -> Numbers:
    """One window from each equal stretch, at a random place so that no loop's period is favoured."""
    stretch = count // windows
    if stretch <= _WINDOW:
        return np.arange(count)
    starts = np.arange(windows) * stretch + np.random.default_rng(0).integers(stretch - _WINDOW, size=windows)
    return np.ravel(starts[:, None] + np.arange(_WINDOW))
