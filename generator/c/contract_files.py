"""How variants are laid out in a library's files, whatever the target."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from acl_gen.dsl.variant import Variant

from .contract import Contract
from .contract_support import BANNER, template_text
from .names import SYSTEM_HEADERS, comment, sanitize
from .render import render


class Addition(NamedTuple):
    """Functions that call those of variants, with the inline functions that they need."""

    declarations: str
    definitions: str
    helpers: Mapping[str, str]


# Writes one, from the contracts of a target's variants and the ending of that target's names.
AdditionWriter = Callable[[Mapping[Variant, Contract], str], Addition]
OPERATOR_HEADER = "acl_gen_operator.h"


def operator_support(additions: Sequence[Addition]) -> dict[str, str]:
    is_needed = any(each.definitions for each in additions)
    return {OPERATOR_HEADER: BANNER + template_text(f"project/{OPERATOR_HEADER}")} if is_needed else {}


class Group(NamedTuple):
    """One pair of files. A variant that an earlier group holds is `borrowed` from that one's header."""

    stem: str
    names: dict[Variant, str]  # each variant's C name
    borrowed: list[str]
    opening: str  # the banner, and the declarations that the variants come from

    def header(self, declarations: Iterable[str], includes: Sequence[str] = ()) -> str:
        return render(
            "project/library.h.j2",
            opening=self.opening,
            guard=f"ACL_GEN_FILE_{self.stem.upper()}_H",
            includes=[*includes, '"acl_gen.h"', *(f'"{stem}.h"' for stem in self.borrowed)],
            variants=declarations,
        )


def arrange(groups: Mapping[str, Iterable[Variant]], suffix: str = "") -> list[Group]:
    """Names for the files and the functions, all different, which end in `suffix`."""
    stems, names = set(SYSTEM_HEADERS), set[str]()
    homes: dict[Variant, str] = {}
    arranged = []
    for wanted, given in groups.items():
        variants, stem = [*dict.fromkeys(given)], unique_name(wanted.lower(), suffix, stems)
        borrowed = [*dict.fromkeys(homes[variant] for variant in variants if variant in homes)]
        own = {
            variant: unique_name(variant.name, suffix, names) for variant in variants if variant not in homes
        }
        homes |= dict.fromkeys(own, stem)
        arranged.append(Group(stem, own, borrowed, _opening(own)))
    return arranged


def unique_name(wanted: str, suffix: str, taken: set[str]) -> str:
    """It need not avoid keywords, since each use adds an ending."""
    base = sanitize(wanted)
    base = f"my_{base}" if base.lower().startswith(("acl_gen", "simde")) else base
    candidates = itertools.chain([base + suffix], (f"{base}_{count}{suffix}" for count in itertools.count(2)))
    taken.add(name := next(name for name in candidates if name not in taken))
    return name


def _opening(variants: Iterable[Variant]) -> str:
    declarations = "\n\n".join(dict.fromkeys(variant.kernel.declaration for variant in variants))
    lines = [f" *   {comment(line)}".rstrip() for line in declarations.splitlines()]
    return "\n".join([BANNER.removesuffix(" */\n"), " *", *lines, " */"]) if lines else BANNER.strip()
