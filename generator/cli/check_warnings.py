"""Code is checked in other processes, whose warnings nobody sees, so `check` finds them in its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

from acl_gen.dsl import Error
from acl_gen.dsl.graph import find

from .. import opencl
from ..harness.results import OCLGRIND
from ..lower.phases import split_phases
from ..neon.cpus import Cpu
from ..neon.routines import planned, target_for
from ..opencl import PORTABLE
from ..project.specs import Choice


def warn_of_schedules(choices: Iterable[Choice], backends: Sequence[str], cpu: Cpu) -> None:
    """With numpy alone, of both targets."""
    on_cpu, on_device = {"neon", "qemu"} & {*backends}, {"opencl", OCLGRIND} & {*backends}
    for choice in choices:
        if not choice.file:  # the catalogue leaves its schedules to the generator
            continue
        with contextlib.suppress(Error):  # the check itself reports what is wrong with a kernel
            for trace in (variant.trace() for variant in choice.variants()):
                has_wishes = trace.wishes or any(node.attr.place for node in find(trace.roots, "stage"))
                if has_wishes and (on_cpu or not on_device):
                    for phase in split_phases(trace, target_for(cpu)).traces:
                        planned(phase, cpu)
                if has_wishes and (on_device or not on_cpu):
                    for phase in split_phases(trace, PORTABLE).traces:
                        opencl.routine(phase, "checked")
