"""Links a model for several CPUs: each layer has a kernel for each that gains by one, and one set of weights.

The weights are stored as the best CPU packs them. A lesser one that needs another layout makes it in the
arena, just before the layer. Where that would take too long beside the layer itself, few weights are stored
twice, and with many the best CPU does without its own kernel.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from acl_gen.dsl.dtypes import f16
from acl_gen.dsl.sizes import Dim, is_size_symbol

from ... import neon
from ...c.routine import Routine
from ...lower.packed import Packed
from ...neon.cpus import DEFAULT_CPU, Cpu
from ...neon.regions import suffix_of
from ...program.arena import aligned
from ...program.layers import Block, Layer, Program
from ...program.sizing import layer_at
from ...progress import counted
from .linking import LayerStep, Linked, Linker, MemoryAddress, SharedLowering, kernel_name
from .repacking import Repacking, repacking
from .settings import Settings

_FEWEST_USES_TO_REPACK = 16  # of each weight in a run; laying one out takes about as long as two uses
_MOST_BYTES_TO_STORE_TWICE = 16 * 1024  # of one array


class Repacked(NamedTuple):
    source: MemoryAddress
    target: MemoryAddress
    how: Repacking


class CpuStep(NamedTuple):
    cpu: Cpu
    step: LayerStep[Routine]
    repacked: Sequence[Repacked] = ()


@dataclass(frozen=True)
class Fleet:
    """`choices` has for each layer the steps to try, the best first. `linked` has the last of each."""

    linked: Linked[Routine]
    choices: list[list[CpuStep]]

    @classmethod
    def of_one(cls, linked: Linked[Routine], cpu: Cpu) -> Fleet:
        return cls(linked, [[CpuStep(cpu, step)] for step in linked.steps])


class _CpuKernel(NamedTuple):
    cpu: Cpu
    routine: Routine
    packed: Mapping[str, MemoryAddress]
    repacked: Sequence[Repacked]


def lower_for(cpu: Cpu, layer: Layer, name: str) -> Routine:
    return neon.routine(layer.trace, name, cpu, constants=layer.constants(), splittable=True)


def link_fleet(program: Program, settings: Settings) -> Fleet:
    lowerers = {
        cpu: SharedLowering(partial(lower_for, cpu)) for cpu in (DEFAULT_CPU, *reversed(settings.cpu.better))
    }
    placer, choices = _Placer(program, settings.weights_for_each_cpu), []
    placed: dict[Hashable, list[_CpuKernel]] = {}
    for at, layer in enumerate(counted("generating layers", program.layers)):
        if (key := layer.kernel_key()) not in placed:
            placed[key] = placer.placed(at, _routines(layer, kernel_name(settings.name, layer, at), lowerers))
        choices.append(
            [
                CpuStep(cpu, placer.linker.step(at, routine, packed), repacked)
                for cpu, routine, packed, repacked in placed[key]
            ]
        )
    linked = placer.linker.linked([steps[-1].step for steps in choices])
    room = (
        {Block("repacked weights", "arena", placer.most_repacked): placer.start}
        if placer.most_repacked
        else {}
    )
    return Fleet(replace(linked, program=replace(program, offsets={**program.offsets, **room})), choices)


def _routines(
    layer: Layer, name: str, lowerers: Mapping[Cpu, SharedLowering[Routine]]
) -> list[tuple[Cpu, Routine]]:
    """The best first. A CPU has none if it would use no feature that a lesser one's does not."""
    may_gain = any(
        node.dtype == f16 or (layer.reductions and node.dtype.size == 1) for node in layer.trace.nodes()
    )
    found: list[tuple[Cpu, Routine]] = []
    for cpu, lower in lowerers.items():
        if cpu is DEFAULT_CPU or may_gain:
            routine = lower(layer, "_".join(filter(None, [name, suffix_of(cpu)])))
            served = (other.features for own, other in found if {*own.features} <= {*cpu.features})
            if not any(routine.features <= features for features in served):
                found.append((cpu, routine))
    return found[::-1]


class _Placer:
    """Decides where each packed array of a layer's routines lies."""

    def __init__(self, program: Program, stores_all: bool) -> None:
        self.linker, self._program, self._stores_all = Linker[Routine](program), program, stores_all
        self.start, self.most_repacked = aligned(program.arena_bytes), 0

    def placed(self, at: int, routines: list[tuple[Cpu, Routine]]) -> list[_CpuKernel]:
        best = routines[0][1].packed
        others = [
            array for _, routine in routines[1:] for array in routine.packed if not _is_among(array, best)
        ]
        ways = {
            array: way for array in others if (way := self._way_to(array, best, self._program.layers[at]))
        }
        twice = [_bytes_of(array) for array in others if array not in ways]
        if max(twice, default=0) > _MOST_BYTES_TO_STORE_TWICE and not self._stores_all:
            return self.placed(at, routines[1:])
        return [self._with_arrays(at, cpu, routine, ways) for cpu, routine in routines]

    def _way_to(
        self, wanted: Packed, stored: Sequence[Packed], layer: Layer
    ) -> tuple[Packed, Repacking] | None:
        smallest = {name: Dim.of(name).low for name in layer.trace.sources if is_size_symbol(name)}
        if self._stores_all or layer_at(layer, smallest).multiply_adds < _FEWEST_USES_TO_REPACK * _bytes_of(
            wanted
        ):
            return None
        return next(((array, how) for array in stored if (how := repacking(array, wanted))), None)

    def _with_arrays(
        self, at: int, cpu: Cpu, routine: Routine, ways: Mapping[Packed, tuple[Packed, Repacking]]
    ) -> _CpuKernel:
        packed, repacked, used = {}, [], 0
        for array in routine.packed:
            if array in ways:
                source, how = ways[array]
                packed[array.name] = MemoryAddress("arena", self.start + used)
                repacked.append(Repacked(self.linker.stored(source, at), packed[array.name], how))
                used = aligned(used + _bytes_of(array))
            else:
                packed[array.name] = self.linker.stored(array, at)
        self.most_repacked = max(self.most_repacked, used)
        return _CpuKernel(cpu, replace(routine, packed=()), packed, repacked)


def _bytes_of(array: Packed) -> int:
    return int(array.size) * array.dtype.size


def _is_among(array: Packed, others: Sequence[Packed]) -> bool:
    alike = (other for other in others if _bytes_of(other) == _bytes_of(array))
    return any(
        each.data is not None and array.data is not None and each.data.tobytes() == array.data.tobytes()
        for each in alike
    )
