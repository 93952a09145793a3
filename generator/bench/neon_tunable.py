"""NEON kernels to tune: by the clock on AArch64, and by modelled cycles elsewhere."""

from __future__ import annotations

from dataclasses import replace

from ..lower.work import prepare
from ..neon.cpus import Cpu
from ..neon.routines import machine_for
from ..project.tuning import Choices, with_choices
from ..runtime.cache import digest
from . import measuring
from .kernels import Kernel
from .search import Knob, Tunable, schedule_knobs
from .workload import Workload, specialized

_SAMPLE = 30_000
_SECONDS = 0.2
# The model has no instruction cache, so it would reward any unrolling.
_HOT_BYTES = 4096


class NeonTunable(Tunable):
    margin = 0.02

    def __init__(self, kernel: Kernel, cpu: Cpu, compiler: str | None) -> None:
        self._kernel, self._cpu, self._compiler = kernel, cpu, compiler
        self.unit = "modelled cycles" if measuring.is_modelled() else "ns"
        self._measured: set[str] = set()
        self._default_hot_bytes = 0

    def knobs(self) -> list[Knob]:
        kernel = self._kernel
        constants = None if kernel.variant else kernel.job.program.layers[0].constants()
        work = prepare(kernel.trace, machine_for(self._cpu), constants)
        unit = min(work.schedule.lanes, 16 // kernel.trace.stores[0].value.dtype.size)
        widths = [unit * count for count in (1, 2, 3, 4, 5, 6, 8, 12, 16)] + [unit // 2] * (unit >= 8)
        return schedule_knobs(work.schedule, {name: extent.value for name, extent in work.trace.axes}, widths)

    def cost(self, choices: Choices) -> float | None:
        workload = self._workload(choices)
        if (code := digest(workload.sources)) in self._measured:
            return None
        self._measured.add(code)
        if not measuring.is_modelled():
            layers = measuring.timed(workload, self._compiler, _SECONDS)["layers"]
            return float(sum(layers[at]["nanoseconds"] for at in self._kernel.positions))
        layers = measuring.modelled(workload, self._compiler, _SAMPLE)["layers"]
        hot_bytes = max(layers[at]["hot_bytes"] for at in self._kernel.positions)
        self._default_hot_bytes = self._default_hot_bytes or hot_bytes
        if hot_bytes > max(self._default_hot_bytes, _HOT_BYTES):
            return None
        return float(sum(layers[at]["modelled_cycles"] for at in self._kernel.positions))

    def _workload(self, choices: Choices) -> Workload:
        kernel = self._kernel
        if kernel.invocation:
            return kernel.invocation.any_shape(
                self._cpu, lambda v: with_choices(v, {"neon": choices}) if v == kernel.variant else v
            )
        program = kernel.job.program.with_traces(lambda trace: choices.applied(trace, "neon"))
        return specialized(kernel.about, self._cpu, replace(kernel.job, program=program))
