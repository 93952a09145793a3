"""The last step of the commands that generate a folder."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import typer

from acl_gen.dsl import Error

from ..project.cmake import Library
from ..project.depfile import depfile
from ..project.files import Kind, check_replaceable, write_file
from ..project.folder import Changes, folder_difference, write_folder
from ..project.record import CMAKE_LISTS, RECORD
from ..project.subjects import loaded_files
from .status import ExitStatus


def deliver(
    library: Library, folder: Path, owner: str, check: bool, rules: Path | None, inputs: Iterable[Path]
) -> None:
    """Write the folder and the depfile `rules`; with `check`, only compare."""
    if check:
        if difference := folder_difference(folder, library, owner):
            print(difference, end="")
            print(f"{folder} is stale; run the command again without --check", file=sys.stderr)
            raise typer.Exit(ExitStatus.MISMATCH)
        print(f"{folder} is up to date")
        return
    if rules:
        _check_depfile(rules, folder, library)
    changes = write_folder(folder, library, owner)
    if rules:
        write_file(rules, depfile(folder / RECORD, [*inputs, *loaded_files()]), Kind.DEPFILE)
    show_changes(folder, changes)
    print(f"{folder}: {len(changes.written)} files written, {len(changes.unchanged)} unchanged")


def _check_depfile(rules: Path, folder: Path, library: Library) -> None:
    real_folder = Path(os.path.realpath(folder))
    generated = [real_folder / name for name in (*library.files, CMAKE_LISTS, RECORD)]
    if Path(os.path.realpath(rules)) in (*generated, real_folder, *real_folder.parents):
        raise Error(f"--depfile {rules} is a part of the output; choose another name")
    check_replaceable(rules, Kind.DEPFILE)


def show_changes(folder: Path, changes: Changes) -> None:
    for warning in changes.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    for name, copy in changes.edited.items():
        print(f"warning: {folder / name} had been edited; the edit is in {copy}", file=sys.stderr)
    for name in changes.removed:
        print(f"removed {folder / name}")
