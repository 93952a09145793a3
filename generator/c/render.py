"""The Jinja environment of all emitted text."""

import functools
import re
from pathlib import Path
from typing import Any

import jinja2

from acl_gen import templates

from .names import comment, identifier
from .wrapping import folded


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
    environment.filters |= {"comment": comment, "identifier": identifier, "folded": folded}
    environment.tests["mentions"] = lambda text, name: bool(re.search(rf"\b{name}\b", text))
    return environment


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)
