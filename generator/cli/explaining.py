"""What --explain and --dump do. Each routine is generated once more, and watched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acl_gen.dsl.trace import Trace
from acl_gen.dsl.variant import Variant

from ..c.contract_files import arrange
from ..c.routine import phase_names
from ..explain.account import Account, account_of
from ..explain.dump import dump_files
from ..explain.history import History, on_neon, on_opencl
from ..lower.ir.program import stem_of
from ..lower.phases import split_phases
from ..models.errors import printable
from ..neon.cpus import Cpu
from ..neon.routines import target_for
from ..opencl.device import Device
from ..program.layers import Layer
from ..project.dumps import write_dump


def look_into(
    groups: Mapping[str, Sequence[Variant]],
    targets: Sequence[str],
    cpu: Cpu,
    device: Device,
    explain: bool,
    dump: Path | None,
) -> None:
    dumped = {}
    for title, history in _histories(groups, targets, cpu, device):
        if explain:
            print(account_of(history).text(title), end="\n\n")
        if dump:
            dumped[history.routine.name] = dump_files(history)
    if dump:
        write_dump(dump, dumped)
        print(f"{dump}: {sum(map(len, dumped.values()))} steps dumped")


def _histories(
    groups: Mapping[str, Sequence[Variant]], targets: Sequence[str], cpu: Cpu, device: Device
) -> Iterator[tuple[str, History]]:
    """Under the names that the routines have in the library."""
    for on_cpu, on_device in zip(arrange(groups), arrange(groups, "_opencl"), strict=True):
        for variant, name in on_cpu.names.items():
            on_neon_phases = (
                split_phases(variant.trace(), target_for(cpu)).traces if "neon" in targets else ()
            )
            for trace, own in zip(
                on_neon_phases, phase_names(f"{name}_loops", len(on_neon_phases)), strict=True
            ):
                yield _title(variant, trace, on_neon_phases), on_neon(trace, own, cpu)
            launches = split_phases(variant.trace(), device).traces if "opencl" in targets else ()
            for trace, own in zip(
                launches, phase_names(on_device.names[variant], len(launches)), strict=True
            ):
                yield _title(variant, trace, launches), on_opencl(trace, own, device)


def _title(variant: Variant, phase: Trace, phases: Sequence[Trace]) -> str:
    if len(phases) == 1:
        return variant.name
    written = " and ".join(dict.fromkeys(stem_of(store.buffer) for store in phase.stores))
    return f"{variant.name}, phase {phases.index(phase) + 1} of {len(phases)}, which writes {written},"


def measured_accounts(
    report: Mapping[str, Any], layers: Sequence[Layer], variants: Sequence[Variant], cpu: Cpu
) -> Iterator[Account]:
    """For each layer of a report of `bench`. Its code is that of its variant, or with none, its own."""
    for at, (measured, layer) in enumerate(zip(report["layers"], layers, strict=True)):
        if variants:
            history = on_neon(variants[at].trace(), "kernel", cpu)
        else:
            history = on_neon(layer.trace, "layer", cpu, layer.constants(), splittable=True)
        yield account_of(history, measured.get("vector_spills"))


def show_accounts(report: Mapping[str, Any], accounts: Sequence[Account]) -> None:
    for at, (layer, account) in enumerate(zip(report["layers"], accounts, strict=True)):
        print("\n" + account.text(f"Layer {at}, {printable(layer['operators'])},"))
