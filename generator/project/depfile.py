"""The rule, in Make's syntax, that says which files a folder was generated from."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .record import RECORD

_BETWEEN_NAMES = " \\\n  "


def depfile(target: Path, inputs: Iterable[Path]) -> str:
    """The rule that `target` depends on `inputs`. AclGenConfig.cmake reads it too."""
    return _text(_escaped(target), [*map(_escaped, dict.fromkeys(inputs))])


def is_depfile(text: str) -> bool:
    """Whether it holds just what `depfile` writes for a record, and so no line of a user's."""
    head, *inputs = text.partition("\n\n")[0].split(_BETWEEN_NAMES)
    target = head.removesuffix(":")
    are_paths = all(name.startswith("/") and "\n" not in name for name in (target, *inputs))
    return are_paths and target.endswith(f"/{RECORD}") and text == _text(target, inputs)


def _text(target: str, inputs: Sequence[str]) -> str:
    """An empty rule for each input lets the build go on after that file is deleted."""
    rule = _BETWEEN_NAMES.join([f"{target}:", *inputs])
    return f"{rule}\n\n" + "".join(f"{name}:\n" for name in inputs)


def _escaped(path: Path) -> str:
    return re.sub(r"([ #])", r"\\\1", str(path.absolute())).replace("$", "$$")
