"""NEON kernels to tune: by the clock on AArch64, and by modelled cycles elsewhere."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..neon.cpus import Cpu
from ..neon.routines import planned
from ..project.tuning import Choices, with_choices
from ..runtime.cache import digest
from . import measuring
from .kernels import TunableKernel
from .search import Knob, Meter, Tunable, schedule_knobs
from .workload import Workload, specialized

_REGISTER_BYTES = 16
_LANES_WORTH_HALVING = 8
_VECTORS = (1, 2, 3, 4, 5, 6, 8, 12, 16)  # in one step
_SAMPLE = 30_000
_SECONDS = 0.2
# The model has no instruction cache, so it would reward any unrolling.
_HOT_BYTES = 4096


class NeonTunable(Tunable):
    margin = 0.02

    def __init__(self, kernel: TunableKernel, cpu: Cpu, compiler: str | None) -> None:
        self._kernel, self._cpu, self._compiler = kernel, cpu, compiler
        self.unit = "modelled cycles" if measuring.is_modelled() else "ns"
        self._measured: set[str] = set()
        self._most_hot_bytes = 0.0  # set by the default, which is built first

    def knobs(self) -> list[Knob]:
        kernel = self._kernel
        main = planned(kernel.trace, self._cpu, kernel.constants).plain
        unit = min(main.schedule.lanes, _REGISTER_BYTES // kernel.trace.stores[0].value.dtype.size)
        widths = [unit * count for count in _VECTORS]
        if unit >= _LANES_WORTH_HALVING:
            widths.append(unit // 2)
        return schedule_knobs(main.schedule, {name: extent.value for name, extent in main.trace.axes}, widths)

    def built(self, choices: Choices) -> Meter | None:
        workload = self._workload(choices)
        if (code := digest(workload.sources)) in self._measured:
            return None
        self._measured.add(code)
        if not measuring.is_modelled():
            return lambda: sum(self._own(measuring.timed(workload, self._compiler, _SECONDS), "nanoseconds"))
        report = measuring.modelled(workload, self._compiler, _SAMPLE)
        hot_bytes = max(self._own(report, "hot_bytes"))
        self._most_hot_bytes = self._most_hot_bytes or max(hot_bytes, _HOT_BYTES)
        if hot_bytes > self._most_hot_bytes:
            return None
        return partial(sum, self._own(report, "modelled_cycles"))

    def _own(self, report: measuring.Report, figure: str) -> list[float]:
        return [report["layers"][at][figure] for at in self._kernel.positions]

    def _workload(self, choices: Choices) -> Workload:
        kernel = self._kernel
        if kernel.invocation:
            return kernel.invocation.any_shape(
                self._cpu, lambda v: with_choices(v, {"neon": choices}) if v == kernel.variant else v
            )
        program = kernel.job.program.with_traces(lambda trace: choices.applied(trace, "neon"))
        return specialized(kernel.about, self._cpu, replace(kernel.job, program=program))
