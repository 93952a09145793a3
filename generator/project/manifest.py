"""The manifest: a TOML file that lists what to generate."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from acl_gen.dsl import DType, Error
from acl_gen.dsl.dtypes import as_dtype
from acl_gen.dsl.kernels import TARGETS

from ..neon.cpus import Cpu, find_cpus
from .stored import Table, read_stored
from .subjects import suggestion

VERSION = 1
# CMake keeps these for itself, and m is the maths library.
_RESERVED = """
ALL_BUILD INSTALL ZERO_CHECK all clean edit_cache help install m package preinstall rebuild_cache test
"""
RESERVED_TARGETS = tuple(_RESERVED.split())


def as_target(name: str) -> str:
    if (target := name.strip().lower()) not in TARGETS:
        raise Error(f"unknown target {name!r}; {suggestion(name, TARGETS)}")
    return target


def as_library_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,99}", name, re.ASCII):
        raise Error(f"{name!r:.60} cannot name a library; use up to 100 letters, digits, _ and -")
    if name in RESERVED_TARGETS:
        raise Error(f"{name!r} cannot name a library, since it means something else to CMake; choose another")
    return name


def _named(find: Callable[[str], object]) -> PlainValidator:
    def validate(name: Any) -> Any:
        if not isinstance(name, str):
            raise ValueError(f"expected a name in quotes, got {name!r:.40}")
        try:
            return find(name)
        except Error as error:
            raise ValueError(str(error)) from None

    return PlainValidator(validate)


_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class _ManifestEntry(Table):
    types: Annotated[list[Annotated[DType, _named(as_dtype)]], _one_or_more, Field(min_length=1)] = []
    options: Annotated[list[dict[str, Any]], _one_or_more, Field(min_length=1)] = [{}]


class OperatorEntry(_ManifestEntry):
    name: str


class KernelEntry(_ManifestEntry):
    file: Annotated[str, Field(pattern=r"^[^\x00]+$")]
    name: str | None = None


class Manifest(Table):
    version: Literal[1]
    name: Annotated[str, _named(as_library_name)] | None = None
    targets: Annotated[list[Annotated[str, _named(as_target)]], _one_or_more, Field(min_length=1)] = []
    cpu: Annotated[Cpu, _named(find_cpus)] | None = None
    operators: Annotated[list[OperatorEntry], _one_or_more] = []
    kernels: Annotated[list[KernelEntry], _one_or_more] = []


def read_manifest(path: Path) -> Manifest:
    manifest = read_stored(
        path, Manifest, what="TOML manifest", parse=tomllib.loads, version=VERSION, max_mib=1
    )
    if not manifest.operators and not manifest.kernels:
        raise Error(f"{path} lists nothing; add an [[operators]] or a [[kernels]] table")
    return manifest
