"""Lowers each layer, shares the kernels that come out equal, and gives each argument its address."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from acl_gen.dsl.graph import find

from ...c.names import sanitize
from ...c.routine import Lowered
from ...lower.canonical.known import constant_arrays
from ...lower.packed import Packed
from ...lower.symmetries import with_symmetries
from ...program.layers import Layer, Place, Program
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

    @property
    def result(self) -> MemoryAddress:
        name = self.layer.result.name
        arguments = (each for each in self.routine.arguments if each.kind == "buffer" and each.key == name)
        return self.addresses[next(arguments).name]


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


class SharedLowering(Generic[_Routine]):
    """The blocks of a deep model differ only in their weights. They share one lowering, and each is packed.

    A lowering looks at the weights only for their symmetry, to decide a "known" node, and to drop an array of
    equal values.
    """

    def __init__(self, lower: Callable[[Layer, str], _Routine]) -> None:
        self._lower = lower
        self._for_any_weights: dict[Hashable, _Routine | None] = {}

    def __call__(self, layer: Layer, name: str) -> _Routine:
        layer = replace(layer, trace=with_symmetries(layer.trace, layer.constants()))
        key, trace = layer.kernel_key(with_weights=False), layer.trace
        if key not in self._for_any_weights or trace.is_windowed or find(trace.roots, "known"):
            self._for_any_weights[key] = None
            return self._lower(layer, name)
        blank = {
            own: Place(replace(block, data=None), offset) for own, (block, offset) in layer.places.items()
        }
        shared = self._for_any_weights[key] = self._for_any_weights[key] or self._lower(
            replace(layer, places=blank), name
        )
        arrays = constant_arrays(trace, layer.constants()) or {}
        packed = tuple(replace(array, data=array.compute(arrays)) for array in shared.packed)
        if any(array.is_one_value for array in packed):
            return self._lower(layer, name)
        return replace(shared, packed=packed)  # type: ignore[type-var]


class Linker(Generic[_Routine]):
    """Collects the kernels and the weights of a program's steps."""

    def __init__(self, program: Program) -> None:
        self._program, self.weights = program, Weights()
        self._kernels: dict[str, _Routine] = {}
        bases = {block: MemoryAddress("arena", offset) for block, offset in program.offsets.items()}
        bases |= {block: MemoryAddress("state", offset) for block, offset in program.state_offsets.items()}
        for space, ports in (("inputs", program.inputs), ("outputs", program.outputs)):
            bases |= {port.block: MemoryAddress(space, 0, at) for at, port in enumerate(ports)}
        self._bases = bases

    def stored(self, array: Packed, layer: int) -> MemoryAddress:
        assert array.data is not None
        return MemoryAddress(
            "weights", self.weights.add(f"layer {layer}: {sanitize(array.name)}", array.data)
        )

    def step(self, at: int, routine: _Routine, packed: Mapping[str, MemoryAddress]) -> LayerStep[_Routine]:
        """The routine has no packed arrays any more, which would be a second copy of the weights."""
        layer, bases, addresses = self._program.layers[at], self._bases, {}
        kernel = self._kernels.setdefault(routine.text.replace(routine.name, ""), routine)
        for argument in routine.arguments:
            if argument.kind == "packed":
                addresses[argument.name] = packed[argument.key]
            elif argument.kind == "buffer":
                block, offset = layer.places[argument.key]
                if block.data is not None and block not in bases:
                    start = self.weights.add(f"layer {at}: {argument.name}", block.data)
                    bases[block] = MemoryAddress("weights", start)
                addresses[argument.name] = bases[block]._replace(offset=bases[block].offset + offset)
        return LayerStep(layer, kernel.name, routine, addresses)

    def linked(self, steps: list[LayerStep[_Routine]]) -> Linked[_Routine]:
        faults = self._bases[self._program.index_faults] if self._program.index_faults else None
        return Linked(self._program, steps, [*self._kernels.values()], self.weights, faults)


def kernel_name(prefix: str, layer: Layer, at: int) -> str:
    return f"{prefix}_{sanitize(layer.operator)}_{at}"


def link(program: Program, prefix: str, lower: Callable[[Layer, str], _Routine]) -> Linked[_Routine]:
    lowered: dict[Hashable, tuple[_Routine, dict[str, MemoryAddress]]] = {}
    steps, linker, lowerer = [], Linker[_Routine](program), SharedLowering(lower)
    for at, layer in enumerate(counted("generating layers", program.layers)):
        if (key := layer.kernel_key()) not in lowered:
            routine = lowerer(layer, kernel_name(prefix, layer, at))
            packed = {array.name: linker.stored(array, at) for array in routine.packed}
            lowered[key] = replace(routine, packed=()), packed  # type: ignore[type-var]
        steps.append(linker.step(at, *lowered[key]))
    return linker.linked(steps)
