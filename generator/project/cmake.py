"""Libraries, and the CMakeLists.txt that builds those of one folder."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..c.contract_support import support_files
from ..c.render import render
from ..neon.library_headers import SME_HEADER

_SME_INCLUDE = f'#include "{SME_HEADER}"'


@dataclass(frozen=True)
class Library:
    """The files of one static library, by path within its folder. `name` is its CMake target.

    The OpenCL launchers, named in `opencl`, need a driver to link, so beside NEON sources they
    make a second target, NAME_opencl. `is_named_after_source` says that the name was not chosen
    but made from a file's, as that of another file may be too.
    """

    name: str
    files: Mapping[str, str | bytes]
    march: str = "-march=armv8-a"
    opencl: Sequence[str] = ()
    is_named_after_source: bool = False
    uses_threads: bool = False

    def cmake(self) -> str:
        files = sorted(name for name in self.files if name.endswith((".c", ".S", ".h")))
        neon = [name for name in files if name not in self.opencl]
        opencl = [name for name in files if self.opencl and name in (*self.opencl, *support_files())]
        if self.opencl and all(name.endswith(".h") for name in neon):
            neon, opencl = [], files
        return render(
            "project/library.cmake.j2",
            name=self.name,
            neon=neon,
            opencl=opencl,
            assembly=any(name.endswith(".S") for name in files),
            march=self.march,
            uses_sme=any(isinstance(text, str) and _SME_INCLUDE in text for text in self.files.values()),
            uses_threads=self.uses_threads,
        )


def cmake_lists(libraries: Iterable[str]) -> str:
    return render("project/CMakeLists.txt.j2", libraries=[text.strip() for text in libraries])


def libraries_in(lists: str) -> list[str]:
    """The inverse of `cmake_lists`."""
    paragraphs = (paragraph.strip() + "\n" for paragraph in lists.split("\n\n"))
    return [text for text in paragraphs if targets_of(text) and "_acl_gen_library(" in text]


def targets_of(library: str) -> list[str]:
    """The targets that a library's text in the CMakeLists.txt adds. The first is its name."""
    return re.findall(r"^ *add_library\(([\w-]+)", library, re.MULTILINE)


def files_of(library: str) -> list[str]:
    """The files that a library's text needs."""
    return sorted(set(re.findall(r"(?<= )\w[\w/]*\.[chS]\b", library)))
