"""The compiler and the emulator for code with SME, which are newer than those that NEON needs."""

from __future__ import annotations

import os
import re
import shutil
from typing import NamedTuple

from acl_gen.dsl import ArgumentError

from .toolchain import AARCH64, Words, find_tool, output_of, words_of

_OLDEST_CLANG, _NEWEST_CLANG = 19, 24
_FIRST_QEMU_WITH_SME2 = (10, 1)
_EMULATORS = ("qemu-aarch64-sme2", AARCH64.emulator)  # the first is for a newer qemu beside the system's
_BITS = "ACL_GEN_SME_BITS"
_LENGTHS = ("128", "256", "512", "1024", "2048")


class SmeTools(NamedTuple):
    """`extension` is what the code is built for: sme2, sme, or nothing where it runs as NEON."""

    compiler: Words | None
    emulator: str
    extension: str
    bits: int

    @property
    def qemu_cpu(self) -> str:
        """As on the real cores, NEON is illegal in streaming mode."""
        return f"max,sme_fa64=off,sme-default-vector-length={self.bits // 8}" if self.extension else "max"

    @property
    def description(self) -> str:
        if not self.extension:
            return f"as NEON alone, since SME needs Clang {_OLDEST_CLANG} (on Debian: apt install clang-19)"
        lacking = (
            "" if self.extension == "sme2" else ", since SME2 needs qemu {}.{}".format(*_FIRST_QEMU_WITH_SME2)
        )
        return f"with {self.extension.upper()} at {self.bits} bits{lacking}"


def sme_tools(compiler: Words | None) -> SmeTools:
    """A `compiler` that is given is used even if it has no SME."""
    if (bits := os.environ.get(_BITS, "512")) not in _LENGTHS:
        raise ArgumentError(f"{_BITS} is {bits!r:.40}; use one of {', '.join(_LENGTHS)}")
    numbered = (f"clang-{version}" for version in range(_OLDEST_CLANG, _NEWEST_CLANG + 1))
    candidates = [compiler] if compiler else [name for name in ("clang", *numbered) if shutil.which(name)]
    able = next((each for each in candidates if _has_sme(words_of(each)[0])), None)
    emulator = find_tool(next(filter(shutil.which, _EMULATORS), AARCH64.emulator))
    extension = "sme2" if _version(emulator) >= _FIRST_QEMU_WITH_SME2 else "sme"
    return SmeTools(able or compiler, emulator, extension if able else "", int(bits))


def _has_sme(compiler: str) -> bool:
    return (
        "clang" in output_of(path := find_tool(compiler), "--version") and _version(path)[0] >= _OLDEST_CLANG
    )


def _version(tool: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"version (\d+)\.(\d+)", output_of(tool, "--version"))[0]))
