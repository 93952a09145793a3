"""C compilers for this machine and for Arm, and cached builds with them."""

from __future__ import annotations

import functools
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acl_gen.dsl import ArgumentError, Error

from ..c.contract_support import support_files, template_text
from ..neon.cpus import Cpu, march_of
from ..neon.host import IS_ARM_HOST
from ..neon.library_headers import NEON_HEADER, neon_headers
from ..progress import doing
from .cache import Cache, digest
from .errors import BuildError, MissingToolError

Files = Mapping[str, str | bytes]
Words = str | Sequence[str]


class Architecture(NamedTuple):
    """The names of the tools for one kind of Arm code."""

    title: str
    triple: str
    debian: str
    emulator: str
    loader: str

    @property
    def gcc(self) -> str:
        return f"{self.triple}-gcc"


AARCH64 = Architecture("AArch64", "aarch64-linux-gnu", "arm64", "qemu-aarch64", "ld-linux-aarch64.so.1")
ARMV7 = Architecture("Armv7", "arm-linux-gnueabihf", "armhf", "qemu-arm", "ld-linux-armhf.so.3")
_PACKAGES = {
    "cc": "gcc",
    **{each.gcc: f"gcc-{each.triple} libc6-dev-{each.debian}-cross" for each in (AARCH64, ARMV7)},
    **{each.emulator: "qemu-user" for each in (AARCH64, ARMV7)},
}


def architecture_of(cpu: Cpu) -> Architecture:
    return ARMV7 if cpu.is_32_bit else AARCH64


def find_tool(name: str) -> str:
    if (path := shutil.which(name)) is None:
        package = _PACKAGES.get(name, Path(name).name)
        raise MissingToolError(f"{name} was not found; install it (on Debian: apt install {package})")
    return path


def host_flags(cpu: Cpu) -> list[str]:
    """What a compiler for this machine needs to build NEON code: SIMDe's folder, unless it is Arm."""
    if IS_ARM_HOST:
        return [march_of(cpu.features)]
    try:
        import simde_py  # type: ignore[import-untyped,unused-ignore]
    except ImportError:
        raise MissingToolError("SIMDe was not found; install it with: pip install simde-py") from None
    return ["-isystem", simde_py.get_include()]


def words_of(given: Words) -> list[str]:
    try:
        return shlex.split(given) if isinstance(given, str) else [*map(str, given)]
    except ValueError as error:
        raise ArgumentError(f"cannot read the command {given!r}: {error}") from None


def builds_for_arm(compiler: Words) -> bool:
    name, *given = words_of(compiler) or ["cc"]
    return output_of(find_tool(name), *given, "-dumpmachine").startswith(("aarch64", "arm"))


class Toolchain:
    """A compiler with its flags. The caller's `flags` come last, so they win."""

    def __init__(self, cpu: Cpu, cross: bool, compiler: Words | None = None, flags: Words = ()) -> None:
        arm = self.architecture = architecture_of(cpu)
        cross = self._is_cross = cross and (cpu.is_32_bit or not IS_ARM_HOST)
        name, *given = words_of(compiler or ()) or (
            [arm.gcc] if cross else words_of(os.environ.get("CC", "")) or ["cc"]
        )
        self.command = [find_tool(arm.gcc if cross and name == "gcc" else name), *given]
        self.version = output_of(*self.command, "--version").partition("\n")[0]
        self._is_clang = "clang" in self.version
        self.uses_simde = not cross and not IS_ARM_HOST
        if cross:
            family = "arm" if cpu.is_32_bit else "aarch64"
            if self._is_clang and not self.machine.startswith(family):
                self.command.append(f"--target={arm.triple}")
            if not self.machine.startswith(family):
                raise ArgumentError(f"{name} does not compile for {arm.title}; use {arm.gcc} or clang")
        # Speed under SIMDe means nothing, so there the compiler's own time counts for more.
        self.command += ["-std=c99", "-O1" if self.uses_simde else "-O2", "-fPIC", "-Werror=implicit"]
        self.flags = words_of(flags)
        self.command += [*(cpu.flags if cross else host_flags(cpu)), *self.flags]
        if self.flags:
            self._check_flags()
        self.cache = Cache()
        self._headers = support_files() | neon_headers(cpu)
        self._identity = digest(self.version, platform.machine(), self.command, self._headers)

    def _check_flags(self) -> None:
        try:
            output_of(*self.command, "-w", "-fsyntax-only", "-x", "c", os.devnull)
        except BuildError as error:
            cause = str(error).partition("\n")[2].strip()
            raise ArgumentError(f"the compiler refuses the flags {shlex.join(self.flags)}: {cause}") from None

    @property
    def description(self) -> str:
        return " ".join([self.version, *self.flags])

    @property
    def machine(self) -> str:
        """What it builds for, such as aarch64-linux-gnu."""
        return output_of(*self.command, "-dumpmachine").strip()

    @property
    def sanitizes(self) -> bool:
        return any(flag.startswith("-fsanitize=") for flag in self.command)

    def system_root(self) -> Path:
        """The folder whose lib/ holds the dynamic loader of the Arm code that this compiler builds."""
        arm = self.architecture
        loader = Path(output_of(*self.command, f"-print-file-name={arm.loader}").strip())
        if not loader.is_absolute():
            raise MissingToolError(
                f"the {arm.title} C library was not found (on Debian: libc6-dev-{arm.debian}-cross)"
            )
        return loader.resolve().parent.parent if self._is_cross else Path("/")

    def key(self, *contents: object) -> str:
        return digest(self._identity, *contents)

    def library(self, files: Files, keys: Iterable[str] = ()) -> Path:
        """A shared library of the .c and .S files, which may use the common headers and support code.

        The cache finds it under each of `keys` too.
        """

        def arguments(folder: Path) -> list[str]:
            if self.uses_simde and not self._is_clang:  # GCC takes a precompiled header that it finds
                header = self._built("header", {}, lambda _: ["-c", "-x", "c-header", NEON_HEADER])
                (folder / f"{NEON_HEADER}.gch").symlink_to(header)
            support = [] if "acl_gen.c" in files else [str(self._support())]
            return ["-shared", *_sources(files), *support, "-lm"]

        return self._built("library", files, arguments, keys)

    def executable(self, files: Files) -> Path:
        """A program of the .c and .S files."""
        return self._built("executable", files, lambda _: [*_sources(files), "-pthread", "-ldl", "-lm"])

    def runner(self) -> Path:
        return self.executable({"runner.c": template_text("project/runner.c")})

    def _support(self) -> Path:
        whole = "".join(f'#include "{name}"\n' for name in _sources(self._headers))
        return self._built("object", {"support.c": whole}, lambda _: ["-c", "support.c"])

    def _built(
        self, kind: str, files: Files, arguments: Callable[[Path], list[str]], keys: Iterable[str] = ()
    ) -> Path:
        key = self.key(kind, sorted(files.items()))
        found = self.cache.find(key)
        # A cache that went through an archive may have lost its execute bits.
        if found and (kind != "executable" or os.access(found, os.X_OK)):
            return found
        with doing("compiling C"), self.cache.workspace() as folder:
            for name, text in {**self._headers, **files}.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
            command = [*self.command, "-I.", *arguments(folder), "-o", ".built"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise BuildError(f"{shlex.join(command)} failed:\n{done.stderr[:4000]}")
            if kind == "executable" and not os.access(folder / ".built", os.X_OK):
                raise Error(f"no program may run from {self.cache.folder}; set ACL_GEN_CACHE to another disk")
            return self.cache.keep(folder / ".built", [*keys, key])


def _sources(files: Files) -> list[str]:
    return [f"./{name}" for name in files if name.endswith((".c", ".S"))]


@functools.cache
def output_of(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise MissingToolError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise BuildError(f"{shlex.join(command)} failed:\n{done.stderr[:4000]}")
    return done.stdout
