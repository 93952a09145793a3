"""The record of a folder: which command wrote which files, and what they held."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from acl_gen.dsl import Error

from .cmake import cmake_lists, files_of, libraries_in, targets_of
from .stored import Table, read_stored

RECORD = ".acl-gen.json"
VERSION = 1
CMAKE_LISTS = "CMakeLists.txt"


def _inside(name: str) -> str:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"{name} lies outside the folder")
    return name


class Share(Table):
    """One command's part of a folder. A file has two digests while it is being replaced."""

    cmake: str
    files: dict[Annotated[str, AfterValidator(_inside)], list[str]]

    @property
    def name(self) -> str:
        """That of its library."""
        return next(iter(targets_of(self.cmake)), "")


class _Record(Table):
    version: Literal[1]
    owners: dict[str, Share]


def read_record(folder: Path) -> dict[str, Share]:
    """The shares by owner. Those that the record has lost are still in the CMakeLists.txt."""
    path = folder / RECORD
    if not path.exists():
        return _listed_shares(folder)
    try:
        record = read_stored(path, _Record, what="record", parse=json.loads, version=VERSION, max_mib=64)
    except Error as error:
        raise Error(
            f"{error}\nIf it is damaged, delete it: generated files that then differ are kept as NAME.edited"
        ) from None
    names = {share.name for share in record.owners.values()}
    lost = {owner: share for owner, share in _listed_shares(folder).items() if share.name not in names}
    return lost | record.owners


def _listed_shares(folder: Path) -> dict[str, Share]:
    """Their files have no digests, so one that differs from what is generated counts as edited."""
    if not (folder / CMAKE_LISTS).is_file():
        return {}
    text = (folder / CMAKE_LISTS).read_text("utf-8", "replace")
    libraries = libraries_in(text)
    unedited = [digest(text.encode())] if text == cmake_lists(libraries) else []
    shares = {}
    for library in libraries:
        sources = files_of(library)
        # OpenCL programs are there to be read, and CMake has no use for them.
        programs = [f"{Path(name).stem}.cl" for name in sources]
        names = [*sources, *(name for name in programs if (folder / name).exists())]
        share = Share(cmake=library, files={CMAKE_LISTS: unedited} | {name: [] for name in names})
        command = "compile" if f"{share.name}.h" in names else "emit --specialize"
        shares["emit" if "acl_gen.c" in names else f"{command} {share.name}"] = share
    return shares


def record_bytes(owners: Mapping[str, Share]) -> bytes:
    return _Record(version=1, owners=dict(sorted(owners.items()))).model_dump_json(indent=1).encode() + b"\n"


def digest(content: bytes) -> str:
    # Git may check text out with CRLF, which is no edit.
    text = content if b"\0" in content else content.replace(b"\r\n", b"\n")
    return hashlib.sha256(text).hexdigest()[:16]
