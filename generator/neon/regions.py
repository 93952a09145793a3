"""In a file that is compiled for the plainest CPU: code for a better one, and the test that chooses it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from ..c.render import render
from .cpus import Cpu


def suffix_of(cpu: Cpu) -> str:
    return "_".join(cpu.features)


def test_for(cpu: Cpu, features: str) -> str:
    """`features` is the C for what acl_gen_cpu_features gave."""
    return f"acl_gen_has({features}, {' | '.join(f'ACL_GEN_HAS_{each.upper()}' for each in cpu.features)})"


def region(
    cpu: Cpu, texts: Iterable[str], helpers: Mapping[str, str], plain: Mapping[str, str], suffix: str
) -> str:
    """The `plain` helpers stand before it. It holds its other `helpers`, whose names get the suffix."""
    own = {name: text for name, text in helpers.items() if plain.get(name) != text}
    text = "\n\n".join(each.strip() for each in (*own.values(), *texts))
    if own:
        text = re.sub(rf"\b({'|'.join(own)})\b", rf"\1_{suffix}", text)
    return render("neon/region.c.j2", features=cpu.features, text=text).strip()
