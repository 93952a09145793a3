"""The instructions that an Arm program executes between its marks, as qemu sees them."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..c.contract_support import template_text
from ..neon.cpus import DEFAULT_CPU, Cpu
from ..runtime.errors import CrashError, MissingToolError
from ..runtime.toolchain import Toolchain, architecture_of, find_tool
from .errors import WrongResultError

_FIRST_QEMU_OF_PLUGINS_2 = 9
Numbers = NDArray[np.int64]

_NO_DRIVER = 3  # an exit status
_NO_PLUGINS = (
    "this qemu-aarch64 loads no plugins, so it cannot count instructions; use one that was configured with "
    "--enable-plugins (Debian 12's is, Debian 13's is not), or take `bench --executable FILE` to an Arm board"
)


@dataclass(frozen=True)
class Recording:
    """Blocks are straight runs of code. `words` holds them one after the other."""

    words: NDArray[np.uint32]
    starts: Numbers  # by block, in `words`
    lengths: Numbers
    addresses: Numbers
    sections: list[Numbers]  # the blocks that ran, in order

    @cached_property
    def instructions(self) -> list[int]:
        return [int(self.lengths[section].sum()) for section in self.sections]

    def span(self, block: int) -> slice:
        return slice(self.starts[block], self.starts[block] + self.lengths[block])

    def executed(self, section: int, positions: Numbers) -> Numbers:
        """Where in `words` the section's n-th executed instruction is, for each n in `positions`."""
        blocks = self.sections[section]
        ends = np.cumsum(self.lengths[blocks])
        visits = np.searchsorted(ends, positions, side="right")
        return (self.starts + self.lengths)[blocks[visits]] - (ends[visits] - positions)


def run(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> str:
    """The output of a self-checking program."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment)
    if done.returncode == 1 and done.stderr.startswith("wrong result"):
        raise WrongResultError(done.stderr.strip())
    if done.returncode == _NO_DRIVER:
        raise MissingToolError(done.stderr.strip())
    if done.returncode:
        raise CrashError(f"the benchmark ended with status {done.returncode}: {done.stderr[-2000:].strip()}")
    return done.stdout


def plugin() -> Path:
    qemu = find_tool("qemu-aarch64")
    if not re.search(r"^-plugin\b", run([qemu, "-h"]), re.M):
        raise MissingToolError(_NO_PLUGINS)
    major = int(re.findall(r"version (\d+)", run([qemu, "-version"]))[0])
    # qemu 9 stopped loading plugins of version 1; the calls that the recorder makes are the same in both.
    flags = ["-O2", "-shared", f"-DPLUGIN_VERSION={1 if major < _FIRST_QEMU_OF_PLUGINS_2 else 2}"]
    host = Toolchain(DEFAULT_CPU, cross=False, compiler="cc", flags=flags)
    return host.executable({"recorder.c": template_text("bench/recorder.c")})


def record(
    command: Sequence[str | Path], cpu: Cpu, environment: Mapping[str, str] | None = None
) -> Recording:
    """`command` may start with options for qemu."""
    with tempfile.TemporaryDirectory(prefix="acl-gen-") as folder:
        listing, sequence = Path(folder, "listing"), Path(folder, "sequence")
        settings = (f"file={plugin()}", f"listing={listing}", f"sequence={sequence}")
        option = ",".join(setting.replace(",", ",,") for setting in settings)
        run(
            [find_tool(architecture_of(cpu).emulator), "-cpu", cpu.qemu, "-plugin", option, *command],
            environment,
        )
        return _parsed(np.fromfile(listing, np.uint32), np.fromfile(sequence, np.uint32).astype(np.int64))


def _parsed(listing: NDArray[np.uint32], sequence: Numbers) -> Recording:
    headers, at = [], 0
    while at < len(listing):
        headers.append(at)
        at += 2 + int(listing[at + 1])
    places = np.array(headers, np.int64)
    lengths = listing[places + 1].astype(np.int64)
    return Recording(
        np.delete(listing, np.concatenate([places, places + 1])),
        np.cumsum(lengths) - lengths,
        lengths,
        listing[places].astype(np.int64),
        [section[1:] - 1 for section in np.split(sequence, np.flatnonzero(sequence == 0))[1:]],
    )
