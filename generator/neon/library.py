"""NEON kernels for any shape as the files of a C library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from acl_gen.dsl.variant import Variant

from ..c.contract import Contract
from ..c.contract_files import AdditionWriter, arrange, operator_support
from ..c.contract_support import support_files
from ..c.render import render
from .cpus import Cpu, find_cpu
from .dispatch import for_every_cpu
from .functions import Definitions
from .library_headers import intrinsics_header, neon_headers, prologue


def sources(
    groups: Mapping[str, Iterable[Variant]],
    cpu: Cpu | str | None = None,
    operators: Mapping[str, Sequence[AdditionWriter]] = {},
) -> dict[str, str]:
    """The text of each file of a library, by name: NAME.h and NAME.c for each group, and the support code."""
    cpu = find_cpu(cpu)
    files, contracts = support_files() | neon_headers(cpu), dict[Variant, Contract]()
    for key, group in zip(groups, arrange(groups), strict=True):
        made = {variant: for_every_cpu(variant, cpu, name) for variant, name in group.names.items()}
        contracts |= {variant: each.contract for variant, each in made.items()}
        additions = [write(contracts, "") for write in operators.get(key, ())]
        parts = [(each.declarations, each.definitions) for each in made.values()]
        parts += [(each.declarations, Definitions(each.definitions, each.helpers)) for each in additions]
        files[f"{group.stem}.h"] = group.header(declarations for declarations, _ in parts)
        files |= (support := operator_support(additions))
        if codes := [code for _, code in parts if code.text]:
            files[f"{group.stem}.c"] = translation_unit(
                codes, cpu, group.opening, [*support, f"{group.stem}.h"]
            )
    return files


def translation_unit(
    codes: Sequence[Definitions], cpu: Cpu, opening: str = "", headers: Sequence[str] = ()
) -> str:
    helpers = {name: text for code in codes for name, text in code.helpers.items()}
    return render(
        "neon/library.c.j2",
        opening=opening,
        headers=headers,
        intrinsics=intrinsics_header(cpu),
        prologue=prologue(cpu, [feature for code in codes for feature in code.features]),
        texts=[*helpers.values(), *(code.text for code in codes)],
    )
