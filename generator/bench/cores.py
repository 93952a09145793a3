"""The cores whose cycles are modelled, and the fewest cycles that some work can take on them."""

from __future__ import annotations

import math
from typing import NamedTuple

from acl_gen.dsl import DType, u16

from ..neon.cpus import Cpu

_VECTOR_BYTES = 16
_VECTOR_PIPES = 2
_MEMORY_PIPES = 2


class Core(NamedTuple):
    name: str
    title: str


def core_for(cpu: Cpu) -> Core:
    """The N1 has no i8mm. llvm-mca's models of the little cores misrank code, so they are not used."""
    newer = not {"i8mm", "bf16"}.isdisjoint(cpu.features)
    return Core("neoverse-n2", "Neoverse N2") if newer else Core("neoverse-n1", "Neoverse N1")


class SectionWork(NamedTuple):
    """What one section must do. `factor` is the type that is multiplied."""

    name: str
    operators: str
    dtype: DType
    shape: tuple[int, ...]
    multiply_adds: int
    factor: DType
    moved_bytes: int

    def __str__(self) -> str:
        return f"{self.operators} {self.dtype}{list(self.shape)}"


class Limit(NamedTuple):
    cycles: int
    set_by: str


def limit(work: SectionWork, cpu: Cpu) -> Limit:
    arithmetic = work.multiply_adds / _multiply_adds_per_cycle(work.factor, cpu)
    memory = work.moved_bytes / (_VECTOR_BYTES * _MEMORY_PIPES)
    set_by = "arithmetic" if arithmetic > memory else "memory"
    return Limit(max(1, math.ceil(max(arithmetic, memory))), set_by)


def _multiply_adds_per_cycle(factor: DType, cpu: Cpu) -> float:
    if factor.is_float:
        return (
            _VECTOR_PIPES * _VECTOR_BYTES / (factor.size if "fp16" in cpu.features else max(factor.size, 4))
        )
    if factor == u16 and "bf16" in cpu.features:
        return _VECTOR_PIPES * _VECTOR_BYTES
    if factor.size == 1 and "dotprod" in cpu.features:
        return _VECTOR_PIPES * _VECTOR_BYTES * (2 if "i8mm" in cpu.features else 1)
    # One pipe multiplies integers, 64 bits of each factor in a cycle.
    return 8 / factor.size
