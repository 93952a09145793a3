"""The backends that run emitted NEON C: on this machine, and as Arm code under qemu."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, get_args

from acl_gen.dsl import ArgumentError, Plan, s32, s64
from acl_gen.dsl.call import Call

from ..neon.cpus import march_of
from ..neon.functions import Definitions
from ..neon.host import host_features
from ..neon.library import translation_unit
from .backend import Backend
from .configured import Executable, Loading
from .errors import MissingToolError
from .machine import Machine, ThisProcess
from .neon_launches import STEM, AnyShape, EntryPoint, Specialized, library_function
from .runner import Guard, Runner
from .sme_tools import sme_tools
from .toolchain import Toolchain, Words, find_tool, words_of

# A compiler's time and memory grow faster than its input, so a batch is cut into files of about this size.
_BYTES_PER_FILE = 300_000


class NeonBackend(Backend):
    """Native on AArch64, and through SIMDe elsewhere.

    `compiler` (by default $CC, or cc) and `flags` are commands or lists of words. With `guard`, or a
    sanitizer among the flags, code runs in another process, where the "start", "end" or "both" ends of each
    tensor touch a guard page, and a crash raises CrashError.
    """

    name = "neon"

    def __init__(
        self, *, compiler: Words | None = None, flags: Words = (), guard: Guard | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        if guard not in (None, *get_args(Guard)):
            raise ArgumentError(f"guard is {guard!r}; use one of {', '.join(get_args(Guard))}")
        self.toolchain = self._toolchain(compiler, flags)
        self.machine = self._machine(guard)
        self._entries: dict[str, EntryPoint] = {}

    def _toolchain(self, compiler: Words | None, flags: Words) -> Toolchain:
        return Toolchain(self.cpu, False, compiler, flags)

    def _machine(self, guard: Guard | None) -> Machine:
        present = host_features()
        for feature in self.cpu.features:
            if present is not None and feature not in present:
                raise MissingToolError(f"this CPU lacks {feature}; run {self.cpu.name} code on qemu")
        if guard or self.toolchain.sanitizes:
            return Runner(lambda: [str(self.toolchain.runner())], guard or "end")
        return ThisProcess()

    @property
    def description(self) -> str:
        how = "through SIMDe" if self.toolchain.uses_simde else "native"
        return f"{self.cpu.name}, {how}, {self.toolchain.description}"

    def padding_multiples(self, call: Call) -> Mapping[str, int]:
        is_padded = call.trace.leftover.get("neon") == "padded"
        return library_function(call.variant, self.cpu).contract.padding if is_padded else {}

    def prepare(self, plans: Iterable[Plan]) -> None:
        variants = dict.fromkeys(launch.call.variant for plan in plans for launch in plan.launches)
        self._build([library_function(variant, self.cpu).code for variant in variants])

    def load(self, launches: Sequence[Loading], specialize: bool) -> list[Executable]:
        kind = Specialized if specialize else AnyShape
        made = [kind(launch, constants, self.cpu, self.machine) for launch, constants in launches]
        for launch, entry in zip(made, self._build([launch.code for launch in made]), strict=True):
            launch.link(entry)
        return [*made]

    @cached_property
    def _preamble(self) -> str:
        """What each file starts with. Its pragmas change what the compiler makes of the code."""
        return translation_unit([], self.cpu)

    def _build(self, codes: Sequence[Definitions]) -> list[EntryPoint]:
        """Each piece of code is cached on its own, whatever it was compiled with."""
        keys = [self.toolchain.key(self._preamble, code.text, code.helpers) for code in codes]
        batches: list[dict[str, Definitions]] = []
        size = _BYTES_PER_FILE
        for key, code in dict(zip(keys, codes, strict=True)).items():
            if key in self._entries:
                continue
            if found := self.toolchain.cache.find(key):
                self._entries[key] = EntryPoint(found, f"k{key}")
                continue
            # Two authors may give one name to different functions.
            if size >= _BYTES_PER_FILE or any(code.clashes_with(other) for other in batches[-1].values()):
                batches.append({})
                size = 0
            batches[-1][key] = code._replace(text=code.text.replace(STEM, f"k{key}"))
            size += len(code.text)
        if batches:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(self._compile, batches))
        return [self._entries[key] for key in keys]

    def _compile(self, batch: Mapping[str, Definitions]) -> None:
        library = self.toolchain.library({"kernels.c": translation_unit([*batch.values()], self.cpu)}, batch)
        self._entries.update({key: EntryPoint(library, f"k{key}") for key in batch})


class QemuBackend(NeonBackend):
    """Real Arm code, on an emulated core with the features of `cpu` and as few others as qemu offers.

    `compiler` is the cross GCC by default, and may be clang. `guard` is "both" by default.
    """

    name = "qemu"

    def _toolchain(self, compiler: Words | None, flags: Words) -> Toolchain:
        self._sme = sme_tools(compiler) if self.cpu.has_sme2 else None
        if self._sme and self._sme.extension:
            compiler, flags = (
                self._sme.compiler,
                [march_of([*self.cpu.features, self._sme.extension]), *words_of(flags)],
            )
        return Toolchain(self.cpu, True, compiler, flags)

    def _machine(self, guard: Guard | None) -> Machine:
        tools, sme = self.toolchain, self._sme
        emulator = sme.emulator if sme else find_tool(tools.architecture.emulator)
        command = [emulator, "-cpu", sme.qemu_cpu if sme else self.cpu.qemu, "-L", str(tools.system_root())]
        return Runner(
            lambda: [*command, str(tools.runner())], guard or "both", s32 if self.cpu.is_32_bit else s64
        )

    @property
    def description(self) -> str:
        how = f" {self._sme.description}" if self._sme else ""
        return f"{self.cpu.name}{how}, under qemu -cpu {self.cpu.qemu}, {self.toolchain.description}"
