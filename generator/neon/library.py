"""NEON kernels for any shape as a C library: each routine behind the calling contract."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from acl_gen.dsl.variant import Variant

from ..c.contract import Contract
from ..c.contract_files import AdditionWriter, arrange, operator_support
from ..c.contract_scope import Callee
from ..c.contract_support import support_files
from ..c.direct import DirectCall, has_direct_call
from ..c.render import render
from ..c.routine import Routine, phase_names
from ..lower.phases import split_phases
from .cpus import FEATURE_MACROS, Cpu, find_cpu, march_of
from .library_headers import neon_headers
from .routines import routine, scalar_routine, target_for
from .selection import Neon


class Definitions(NamedTuple):
    """Definitions, with the inline functions and the CPU features that they need."""

    text: str
    helpers: Mapping[str, str] = {}
    features: frozenset[str] = frozenset()

    def clashes_with(self, other: Definitions) -> bool:
        return any(other.helpers.get(name, text) != text for name, text in self.helpers.items())


class LibraryFunction(NamedTuple):
    """One variant. `definitions` need the declarations of `contract.header()` before them."""

    contract: Contract
    routines: tuple[Routine, ...]  # one for each phase
    definitions: Definitions

    @property
    def code(self) -> Definitions:
        """The declarations and the definitions together."""
        return self.definitions._replace(text=f"{self.contract.header()}\n{self.definitions.text}")


def sources(
    groups: Mapping[str, Iterable[Variant]],
    cpu: Cpu | str | None = None,
    operators: Mapping[str, Sequence[AdditionWriter]] = {},
) -> dict[str, str]:
    """The text of each file of a library, by name: NAME.h and NAME.c for each group, and the support code."""
    files, contracts = support_files() | neon_headers(), dict[Variant, Contract]()
    for key, group in zip(groups, arrange(groups), strict=True):
        functions = {variant: function(variant, find_cpu(cpu), name) for variant, name in group.names.items()}
        contracts |= {variant: made.contract for variant, made in functions.items()}
        additions = [write(contracts, "") for write in operators.get(key, ())]
        parts = [*map(_with_direct_call, functions.values())]
        parts += [(each.declarations, Definitions(each.definitions, each.helpers)) for each in additions]
        files[f"{group.stem}.h"] = group.header(declarations for declarations, _ in parts)
        files |= (support := operator_support(additions))
        if codes := [code for _, code in parts if code.text]:
            files[f"{group.stem}.c"] = translation_unit(codes, group.opening, [*support, f"{group.stem}.h"])
    return files


def _with_direct_call(made: LibraryFunction) -> tuple[str, Definitions]:
    """The declarations and the definitions."""
    contract, code = made.contract, made.definitions
    if not has_direct_call(contract):
        return contract.header(), code
    direct = DirectCall(contract, made.routines)
    text, helpers = f"{code.text}\n\n{direct.definition}", {**code.helpers, **contract.dialect.helpers}
    return f"{contract.header().rstrip()}\n{direct.head};", Definitions(text, helpers, code.features)


def function(variant: Variant, cpu: Cpu, name: str) -> LibraryFunction:
    phases = split_phases(variant.trace(), target_for(cpu))
    names = phase_names(f"{name}_loops", len(phases.traces))
    loops = tuple(routine(trace, own, cpu) for trace, own in zip(phases.traces, names, strict=True))
    contract = Contract.of(variant, name, phases, loops, dialect=Neon())
    packers = [scalar_routine(array.trace, f"{name}_fill_{at}") for at, array in enumerate(contract.packed)]
    texts = [f"/* ---- {name} ---- */\n", *(each.text for each in (*loops, *packers))]
    if packers:
        texts.append(contract.filling(packers).function(f"{name}_fill"))
    scope = contract.scope()
    for trace, each in zip(phases.traces, loops, strict=True):
        with scope.running(trace):
            scope.call(each, Callee(trace, each.packed))
    texts += [scope.function(f"{name}_compute"), contract.source()]
    helpers = {key: text for part in (*loops, *packers) for key, text in part.helpers.items()}
    features = frozenset().union(*(each.features for each in loops))
    definitions = Definitions(
        "\n\n".join(text.strip() for text in texts), helpers | contract.dialect.helpers, features
    )
    return LibraryFunction(contract, loops, definitions)


def translation_unit(codes: Sequence[Definitions], opening: str = "", headers: Sequence[str] = ()) -> str:
    helpers = {name: text for code in codes for name, text in code.helpers.items()}
    features = tuple(feature for feature in FEATURE_MACROS if any(feature in code.features for code in codes))
    return render(
        "neon/library.c.j2",
        opening=opening,
        headers=headers,
        features=[(feature, FEATURE_MACROS[feature]) for feature in features],
        march=march_of(features),
        prologue=render("neon/prologue"),
        texts=[*helpers.values(), *(code.text for code in codes)],
    )
