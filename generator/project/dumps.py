"""Writes the folders of `emit --dump`. Only files of an earlier dump are ever replaced or removed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from acl_gen.dsl import Error

from .files import Kind, check_replaceable, is_of_kind, write_file

_STEP_FILE = r"\d+_\w+\.(txt|c|cl)"


def write_dump(folder: Path, routines: Mapping[str, Mapping[str, str]]) -> None:
    """`routines` has the text of each file, by routine and name. If any is in the way, none is written."""
    for routine, files in routines.items():
        for parent in (folder / routine, folder, *folder.parents):
            if parent.exists() and not parent.is_dir():
                raise Error(f"cannot dump to {folder / routine}: {parent} is no folder; choose another name")
        for name in files:
            check_replaceable(folder / routine / name, Kind.DUMP)
    for routine, files in routines.items():
        for name, text in files.items():
            write_file(folder / routine / name, text, Kind.DUMP)
        # Steps that an earlier dump numbered otherwise would stand among the new ones.
        for path in sorted((folder / routine).iterdir()):
            if path.name not in files and re.fullmatch(_STEP_FILE, path.name) and is_of_kind(path, Kind.DUMP):
                path.unlink()
