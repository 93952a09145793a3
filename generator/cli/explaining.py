"""What --explain and --dump do. Each routine is generated once more, and watched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acl_gen.dsl.variant import Variant

from ..c.contract_files import arrange
from ..explain.account import Account, account_of
from ..explain.dump import dump_files
from ..explain.history import History, on_neon, on_opencl
from ..models.errors import printable
from ..neon.cpus import Cpu
from ..program.layers import Layer
from ..project.dumps import write_dump


def look_into(
    groups: Mapping[str, Sequence[Variant]],
    targets: Sequence[str],
    cpu: Cpu,
    explain: bool,
    dump: Path | None,
) -> None:
    dumped = {}
    for variant, history in _histories(groups, targets, cpu):
        if explain:
            print(account_of(history).text(variant.name), end="\n\n")
        if dump:
            dumped[history.routine.name] = dump_files(history)
    if dump:
        write_dump(dump, dumped)
        print(f"{dump}: {sum(map(len, dumped.values()))} steps dumped")


def _histories(
    groups: Mapping[str, Sequence[Variant]], targets: Sequence[str], cpu: Cpu
) -> Iterator[tuple[Variant, History]]:
    """Under the names that the routines have in the library."""
    for on_cpu, on_device in zip(arrange(groups), arrange(groups, "_opencl"), strict=True):
        for variant, name in on_cpu.names.items():
            if "neon" in targets:
                yield variant, on_neon(variant.trace(), f"{name}_loops", cpu)
            if "opencl" in targets:
                yield variant, on_opencl(variant.trace(), on_device.names[variant])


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
