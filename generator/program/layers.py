"""Layers: bound traces, with the memory that each of their buffers stands for."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from acl_gen.dsl import DType, TensorInfo, build, evaluate
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node, find
from acl_gen.dsl.trace import Buffer, Trace

from .faults import IndexCheck

_VECTOR_BYTES = 16


class Origin(NamedTuple):
    """A node of the model file."""

    kind: str
    name: str


@dataclass(frozen=True)
class Signature:
    """The names that a TFLite signature gives to inputs and outputs, each with the position of its tensor."""

    inputs: Mapping[str, int] = field(default_factory=dict)
    outputs: Mapping[str, int] = field(default_factory=dict)


@dataclass(eq=False)
class Block:
    """A run of bytes. Those of kind "arena" live between layers."""

    name: str
    kind: Literal["input", "output", "arena", "constant"]
    nbytes: int
    data: Array | None = None


class Place(NamedTuple):
    """Where a buffer's first element is."""

    block: Block
    offset: int = 0  # in bytes


def strided(memory: Array, offset: int, shape: Sequence[int], strides: Sequence[int], dtype: DType) -> Array:
    """A view of `memory`. The offset counts bytes, and strides count elements."""
    if not math.prod(shape):
        return np.empty(shape, dtype.numpy)
    return np.ndarray(shape, dtype.numpy, memory, offset, [stride * dtype.size for stride in strides])


def shape_of(buffer: Buffer) -> tuple[int, ...]:
    return tuple(map(int, buffer.shape))


def strides_of(buffer: Buffer) -> tuple[int, ...]:
    return tuple(map(int, buffer.strides))


@dataclass(frozen=True, eq=False)
class Layer:
    """One launch. `origins` are the nodes of the model file that it computes."""

    trace: Trace
    places: Mapping[str, Place]  # by buffer
    origins: tuple[Origin, ...]
    operator: str  # that of the launch which the others were fused into

    @property
    def name(self) -> str:
        return self.origins[-1].name if self.origins else self.writes[0].name

    @property
    def kinds(self) -> str:
        return " + ".join(origin.kind for origin in self.origins) or self.operator

    @cached_property
    def loads(self) -> list[Node]:
        return [node for node in self.trace.nodes() if node.op == "load"]

    @cached_property
    def reductions(self) -> list[Node]:
        return [node for node in self.trace.nodes() if node.op == "reduce"]

    @cached_property
    def points(self) -> int:
        return math.prod(int(axis.extent) for axis in self.trace.axes)

    @cached_property
    def reads(self) -> list[Block]:
        return self._blocks(load.attr.buffer for load in self.loads)

    @cached_property
    def writes(self) -> list[Block]:
        return self._blocks(store.buffer for store in self.trace.stores)

    def _blocks(self, buffers: Iterable[str]) -> list[Block]:
        return list(dict.fromkeys(self.places[name].block for name in buffers))

    @property
    def result(self) -> Buffer:
        return self.trace.buffers[self.trace.stores[0].buffer]

    @property
    def is_simple(self) -> bool:
        """Whether it stores one value at each point of its window, which no other point helps to compute."""
        trace = self.trace
        plain = len(trace.stores) == 1 and trace.stores[0].condition is build.TRUE
        return plain and self.result.role == "output" and not find(trace.roots, "stage", "scan")

    def alignments(self) -> dict[str, int]:
        """The power of two, up to a vector's bytes, that divides each buffer's address."""
        return {name: math.gcd(place.offset, _VECTOR_BYTES) for name, place in self.places.items()}

    def kernel_key(self) -> Hashable:
        """Equal for layers that differ only in the memory that they work on, so one lowering serves all."""
        trace = [_frozen(getattr(self.trace, each.name)) for each in fields(Trace) if each.name != "origins"]
        constants = [hashlib.sha256(data.tobytes()).digest() for data in self.constants().values()]
        return (*trace, *constants, *self.alignments().values())

    def evaluations(self, node: Node) -> int:
        """How often `node` is needed: at each point of the window, and each step of the sums around it."""
        around = {r.attr.axis for r in self.reductions if r.attr.axis.name in node.free}
        return self.points * math.prod(int(axis.extent) for axis in around)

    @property
    def multiply_adds(self) -> int:
        """The terms of all sums of products of two tensors."""
        products = [r.args[0] for r in self.reductions if r.attr.kind == "add" and r.args[0].op == "mul"]
        return sum(
            self.evaluations(product)
            for product in products
            if all(factor.free & self.places.keys() for factor in product.args)
        )

    def view(self, name: str, memory: Array) -> Array:
        """The buffer `name`, in the memory of its block."""
        buffer = self.trace.buffers[name]
        return strided(memory, self.places[name].offset, shape_of(buffer), strides_of(buffer), buffer.dtype)

    def constants(self) -> dict[str, Array]:
        """The data of the buffers that the lowering may pack."""
        return {
            name: self.view(name, data)
            for name, place in self.places.items()
            if self.trace.buffers[name].constant and (data := place.block.data) is not None
        }

    def arrays(self, memory: Mapping[Block, Array]) -> dict[str, Array]:
        return {
            name: self.view(name, memory[block] if block.data is None else block.data)
            for name, (block, _) in self.places.items()
        }

    def evaluate(self, memory: Mapping[Block, Array]) -> None:
        """Run in numpy."""
        evaluate.run(self.trace, self.arrays(memory))


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return tuple((key, _frozen(entry)) for key, entry in value.items())
    return value


class Port(NamedTuple):
    """An input or an output of a model."""

    name: str
    info: TensorInfo
    block: Block


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    layers: tuple[Layer, ...]
    offsets: Mapping[Block, int] = field(default_factory=dict)  # in the arena
    index_checks: tuple[IndexCheck, ...] = ()
    index_faults: Block | None = None  # what each check leaves; it is read after the last layer
    signature: Signature = field(default_factory=Signature)

    @property
    def arena_bytes(self) -> int:
        return max((offset + block.nbytes for block, offset in self.offsets.items()), default=0)

    def with_traces(self, change: Callable[[Trace], Trace]) -> Program:
        return replace(self, layers=tuple(replace(layer, trace=change(layer.trace)) for layer in self.layers))

    def empty_outputs(self) -> list[Array]:
        return [np.zeros(port.info.shape, port.info.dtype.numpy) for port in self.outputs]

    def memory_in(
        self, arena: Array, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> dict[Block, Array]:
        """The array that holds each block during a run."""
        memory = {block: arena[offset : offset + block.nbytes] for block, offset in self.offsets.items()}
        ports = zip(self.inputs + self.outputs, [*inputs, *outputs], strict=True)
        return memory | {port.block: array for port, array in ports}

    def lifetimes(self) -> dict[Block, range]:
        """The layers during which each block of the arena holds values."""
        found: dict[Block, range] = {}
        for at, layer in enumerate(self.layers):
            for block, _ in layer.places.values():
                if block.kind == "arena":
                    found[block] = range(found[block].start if block in found else at, at + 1)
        if self.index_faults:
            found[self.index_faults] = range(found[self.index_faults].start, len(self.layers))
        return found
