"""The manifest: a TOML file that lists what to generate."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from acl_gen.dsl import DType, Error
from acl_gen.dsl.dtypes import as_dtype
from acl_gen.dsl.kernels import TARGETS

from ..neon.cpus import Cpu, find_cpu
from .subjects import suggestion

VERSION = 1
_MAX_BYTES = 1 << 20


def as_target(name: str) -> str:
    if (target := name.strip().lower()) not in TARGETS:
        raise Error(f"unknown target {name!r}; {suggestion(name, TARGETS)}")
    return target


def _named(find: Any) -> PlainValidator:
    def validate(name: Any) -> Any:
        if not isinstance(name, str):
            raise ValueError(f"expected a name in quotes, got {name!r:.40}")
        try:
            return find(name)
        except Error as error:
            raise ValueError(str(error)) from None

    return PlainValidator(validate)


_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError(f"expected a table, got {table!r:.40}")
        lowered = {key.lower(): value for key, value in table.items()}
        if len(lowered) < len(table):
            raise ValueError("a key is given twice, in different letter case")
        for key in lowered:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {suggestion(key, cls.model_fields)}")
        return lowered


class _Entry(_Table):
    types: Annotated[list[Annotated[DType, _named(as_dtype)]], _one_or_more, Field(min_length=1)] = []
    options: Annotated[list[dict[str, Any]], _one_or_more, Field(min_length=1)] = [{}]


class OperatorEntry(_Entry):
    name: str


class KernelEntry(_Entry):
    file: Annotated[str, Field(pattern=r"^[^\x00]+$")]
    name: str | None = None


class Manifest(_Table):
    version: Literal[1]
    name: str | None = None
    targets: Annotated[list[Annotated[str, _named(as_target)]], _one_or_more, Field(min_length=1)] = []
    cpu: Annotated[Cpu, _named(find_cpu)] | None = None
    operators: Annotated[list[OperatorEntry], _one_or_more] = []
    kernels: Annotated[list[KernelEntry], _one_or_more] = []


def read_manifest(path: Path) -> Manifest:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise Error(f"{path} is too large for a manifest; the limit is {_MAX_BYTES >> 20} MiB")
        manifest = Manifest.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except ValidationError as error:
        raise Error(f"{path}: {_explain(error)}") from None
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is not valid TOML: {error}") from None
    if not manifest.operators and not manifest.kernels:
        raise Error(f"{path} lists nothing; add an [[operators]] or a [[kernels]] table")
    return manifest


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["loc"] == ("version",):
        found = "has no version" if first["type"] == "missing" else f"has version {first['input']!r:.20}"
        return f"the manifest {found}; this acl-gen reads those that start with version = {VERSION}"
    place = "".join(f" #{part + 1}" if isinstance(part, int) else f", {part}" for part in first["loc"])[2:]
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}{': ' * bool(place)}{message[0].lower()}{message[1:]}"
