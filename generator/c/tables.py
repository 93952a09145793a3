"""A table of numbers as a C array."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable

import numpy as np

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node
from acl_gen.dsl.trace import Buffer

_LINE_LENGTH = 108


def table_definition(table: Buffer, declared: str, literal: Callable[[Node], Node]) -> str:
    """`declared` is the type with its qualifiers, and `literal` gives the piece of C for a finite number."""

    def spelled(number: np.generic) -> str:
        if math.isfinite(number.item()):
            return str(literal(build.const(number, table.dtype)).attr.template)
        return f"{np.sign(np.nan_to_num(number.item()))}f/0.0f"  # a freestanding build lacks <math.h>

    entries = np.frombuffer(table.data or b"", table.dtype.numpy)
    lines = textwrap.wrap(", ".join(map(spelled, entries)), _LINE_LENGTH, break_on_hyphens=False)
    return f"{declared} {table.name}[{entries.size}] = {{\n  " + "\n  ".join(lines) + "\n};"
