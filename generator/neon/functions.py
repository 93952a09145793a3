"""One kernel for any shape as C: its routines behind the calling contract."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from acl_gen.dsl.variant import Variant

from ..c.contract import Contract
from ..c.contract_scope import Callee
from ..c.direct import DirectCall, has_direct_call
from ..c.routine import Routine, phase_names
from ..lower.phases import split_phases
from .cpus import Cpu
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


def with_direct_call(made: LibraryFunction) -> tuple[str, Definitions]:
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
    dialect = Neon(cpu=cpu)
    if cpu.is_32_bit:  # the rules must not overflow on the calls that they refuse
        dialect.index_type = "int64_t"
    contract = Contract.of(variant, name, phases, loops, dialect=dialect, is_32_bit=cpu.is_32_bit)
    packers = [
        scalar_routine(array.trace, f"{name}_fill_{at}", cpu) for at, array in enumerate(contract.packed)
    ]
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
