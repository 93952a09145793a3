"""Lowers each layer, shares the kernels that come out equal, and gives each argument its address."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from ...c.names import sanitize
from ...c.routine import Lowered
from ...program.layers import Layer, Program
from ...progress import counted
from .weights import Weights

_Routine = TypeVar("_Routine", bound=Lowered)


class MemoryAddress(NamedTuple):
    """`offset` bytes into the arena, the weights, the state, or the input or output at `position`."""

    space: str
    offset: int
    position: int = 0


@dataclass(frozen=True)
class LayerStep(Generic[_Routine]):
    """One layer's call. `function` is the kernel's name, which other layers may share."""

    layer: Layer
    function: str
    routine: _Routine
    addresses: Mapping[str, MemoryAddress]  # by argument name


@dataclass(frozen=True)
class Linked(Generic[_Routine]):
    program: Program
    steps: list[LayerStep[_Routine]]
    kernels: list[_Routine]
    weights: Weights
    index_faults: MemoryAddress | None

    @cached_property
    def fingerprint(self) -> bytes:
        """Of the code, and of where it finds its weights. Their values do not count."""
        places = [(step.function, [*step.addresses.values()]) for step in self.steps]
        return hashlib.sha256(repr(([kernel.text for kernel in self.kernels], places)).encode()).digest()

    @property
    def helpers(self) -> list[str]:
        return [*{name: text for kernel in self.kernels for name, text in kernel.helpers.items()}.values()]


def link(program: Program, prefix: str, lower: Callable[[Layer, str], _Routine]) -> Linked[_Routine]:
    bases = {block: MemoryAddress("arena", offset) for block, offset in program.offsets.items()}
    bases |= {block: MemoryAddress("state", offset) for block, offset in program.state_offsets.items()}
    for space, ports in (("inputs", program.inputs), ("outputs", program.outputs)):
        bases |= {port.block: MemoryAddress(space, 0, at) for at, port in enumerate(ports)}
    kernels: dict[str, _Routine] = {}
    lowered: dict[Hashable, _Routine] = {}
    steps, weights = [], Weights()
    for at, layer in enumerate(counted("generating layers", program.layers)):
        if (key := layer.kernel_key()) not in lowered:
            lowered[key] = lower(layer, f"{prefix}_{sanitize(layer.operator)}_{at}")
        routine = lowered[key]
        kernel = kernels.setdefault(routine.text.replace(routine.name, ""), routine)
        packed = {entry.name: entry.data for entry in routine.packed}
        addresses = {}
        for argument in routine.arguments:
            label = f"layer {at}: {argument.name}"
            if argument.kind == "packed":
                data = packed[argument.key]
                assert data is not None
                addresses[argument.name] = MemoryAddress("weights", weights.add(label, data))
            elif argument.kind == "buffer":
                block, offset = layer.places[argument.key]
                if block.data is not None and block not in bases:
                    bases[block] = MemoryAddress("weights", weights.add(label, block.data))
                addresses[argument.name] = bases[block]._replace(offset=bases[block].offset + offset)
        steps.append(LayerStep(layer, kernel.name, routine, addresses))
    faults = bases[program.index_faults] if program.index_faults else None
    return Linked(program, steps, [*kernels.values()], weights, faults)
