"""The Jinja environment of all emitted text."""

import functools
import re
from pathlib import Path
from typing import Any

import jinja2

from acl_gen import templates

from .names import comment, identifier

_WIDTH = 120
_BREAK = re.compile(r", | [-+?:=] | && | \|\| ")


def _folded(line: str) -> str:
    """A line of C, broken where it is too long: at the operator or comma that is least deep in brackets."""
    margin = len(line) - len(line.lstrip())
    lines, indent = [], " " * (margin + 4)
    while len(line) > _WIDTH and not line.lstrip().startswith(("/*", "#")):
        breaks = [match.end() for match in _BREAK.finditer(line, len(indent) + 16, _WIDTH)]
        if not breaks:
            break
        at = min(breaks, key=lambda at: (line.count("(", 0, at) - line.count(")", 0, at) - at / 40, -at))
        lines.append(line[:at].rstrip())
        line = indent + line[at:]
    return "\n".join([*lines, line])


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {"comment": comment, "identifier": identifier, "folded": _folded}
    return environment


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)
