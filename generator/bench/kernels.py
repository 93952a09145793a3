"""The distinct kernels of a model or of a call, each with data to try schedules on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.trace import Trace
from acl_gen.dsl.variant import Variant

from ..lower.phases import split_phases
from ..models.errors import printable
from ..neon.cpus import find_cpu
from ..neon.routines import target_for
from ..opencl import PORTABLE
from ..program.layers import Layer, Program
from ..project.tuning import kernel_digest
from .calls import Invocation
from .jobs import Job, layers_job, work_of


@dataclass(frozen=True, eq=False)
class TunableKernel:
    """Equal layers of a model, or with an `invocation`, its launches of one variant for any shape."""

    about: str
    layers: Sequence[Layer]
    invocation: Invocation | None = None
    variant: Variant | None = None

    @property
    def trace(self) -> Trace:
        return self.variant.trace() if self.variant else self.layers[0].trace

    @property
    def has_phases(self) -> bool:
        """On either target, since one tuning file serves both."""
        targets = target_for(find_cpu(None)), PORTABLE
        return any(split_phases(self.trace, target).traces != (self.trace,) for target in targets)

    @property
    def constants(self) -> dict[str, Array] | None:
        return None if self.variant else self.layers[0].constants()

    @cached_property
    def job(self) -> Job:
        return self.invocation.job if self.invocation else layers_job(self.layers[:1])

    @property
    def positions(self) -> list[int]:
        """Of its layers in the job."""
        return [at for at, layer in enumerate(self.job.program.layers) if layer in self.layers]

    @cached_property
    def weight(self) -> int:
        """A guess at its cost, which orders the search and shares out the time."""
        return sum(work.multiply_adds + 4 * work.moved_bytes for work in map(work_of, self.layers)) + 1


def kernels_of_model(program: Program) -> list[TunableKernel]:
    places: dict[str, list[int]] = {}
    for at, layer in enumerate(program.layers):
        places.setdefault(kernel_digest(layer.trace), []).append(at)
    kernels = []
    for positions in places.values():
        layers = [program.layers[at] for at in positions]
        kernels.append(TunableKernel(f"layer {positions[0]}: {printable(str(work_of(layers[0])))}", layers))
    return kernels


def kernels_of_call(invocation: Invocation) -> list[TunableKernel]:
    layers: dict[Variant, list[Layer]] = {}
    for launch, layer in zip(invocation.launches, invocation.layers, strict=True):
        layers.setdefault(launch.call.variant, []).append(layer)
    return [TunableKernel(str(work_of(own[0])), own, invocation, variant) for variant, own in layers.items()]
