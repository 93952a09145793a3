"""Layers: bound traces, with the memory that each of their buffers stands for."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from acl_gen.dsl import DType, TensorInfo, build, evaluate, sizes
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node, find
from acl_gen.dsl.loops import Loop, Loops
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.sizes import Dim, Relation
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
    """A run of bytes. Those of kind "arena" live between layers, and those of kind "state" between runs."""

    name: str
    kind: Literal["input", "output", "arena", "constant", "state"]
    nbytes: int
    data: Array | None = None
    is_packable: bool = True  # or else every layer reads the data as it lies

    @property
    def capacity(self) -> int:
        """Its bytes at the largest sizes."""
        return sizes.largest(self.nbytes)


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
    return tuple(map(sizes.sized, buffer.shape))


def strides_of(buffer: Buffer) -> tuple[int, ...]:
    return tuple(map(sizes.sized, buffer.strides))


@dataclass(frozen=True, eq=False)
class Layer:
    """One launch. `origins` are the nodes of the model file that it computes."""

    trace: Trace
    places: Mapping[str, Place]  # by buffer
    origins: tuple[Origin, ...]
    operator: str  # that of the launch which the others were fused into
    loops: Loops = ()
    is_test: bool = False  # it writes one byte, and if that is 0 its innermost loop ends at once
    found_size: Dim | None = None  # it writes one s32, which is the value of this size from then on

    @property
    def reports(self) -> bool:
        """Whether the code that calls the layers reads its result."""
        return self.is_test or self.found_size is not None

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
        return math.prod(sizes.sized(axis.extent) for axis in self.trace.axes)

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
    def updates(self) -> bool:
        """Whether it may write over what it, or another layer, has written."""
        return bool(self.loops) or any(
            self.trace.buffers[each.buffer].role == "inout" for each in self.trace.stores
        )

    @property
    def may_be_extended(self) -> bool:
        """Whether it stores one value at each point of its window, and the points run in any order."""
        trace = self.trace
        plain = len(trace.stores) == 1 and trace.stores[0].condition is build.TRUE
        return plain and self.result.role == "output" and not find(trace.roots, "scan")

    @property
    def is_simple(self) -> bool:
        """Whether, beyond that, no other point helps to compute the value."""
        return self.may_be_extended and not find(self.trace.roots, "stage")

    def alignments(self) -> dict[str, int]:
        """The power of two, up to a vector's bytes, that divides each buffer's address."""
        return {
            name: math.gcd(*poly(at).terms.values(), _VECTOR_BYTES) for name, (_, at) in self.places.items()
        }

    def kernel_key(self, with_weights: bool = True) -> Hashable:
        """Equal for layers that differ only in the memory that they work on, so one lowering serves all."""
        trace = [_frozen(getattr(self.trace, each.name)) for each in fields(Trace) if each.name != "origins"]
        constants = [
            hashlib.sha256(np.ascontiguousarray(data).data).digest() if with_weights else name
            for name, data in self.constants().items()
        ]
        return (*trace, *constants, *self.alignments().values())

    def evaluations(self, node: Node) -> int:
        """How often `node` is needed: at each point of the window, and each step of the sums around it."""
        around = {r.attr.axis for r in self.reductions if r.attr.axis.name in node.free}
        return self.points * math.prod(_most_terms(axis.extent, self.trace) for axis in around)

    @property
    def multiply_adds(self) -> int:
        """The terms of all sums of products of two tensors."""
        count = 0
        for total in (
            each for each in self.reductions if each.attr.kind == "add" and each.args[0].op == "mul"
        ):
            (product,) = total.args
            if all(factor.free & self.places.keys() for factor in product.args):
                # A sum that is the same along an axis is taken once for it.
                repeats = math.prod(sizes.sized(n) for axis, n in self.trace.axes if axis not in total.free)
                count += self.evaluations(product) // repeats if repeats != 0 else 0
        return count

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
        if self.points or len(self.trace.by_window()) > 1:
            evaluate.run(self.trace, self.arrays(memory))


def _most_terms(extent: Poly, trace: Trace) -> int:
    """Of a reduction whose extent may depend on the window's axes."""
    return sizes.sized(extent.substitute({name: whole - 1 for name, whole in trace.axes}))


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
    sizes: tuple[Dim, ...] = ()  # that the caller gives for each run
    counters: Mapping[Dim, int] = field(
        default_factory=dict
    )  # sizes that the state keeps, and their next values
    relations: tuple[Relation, ...] = ()  # among all those
    state_offsets: Mapping[Block, int] = field(default_factory=dict)
    state_is_optional: bool = False  # it holds only the model's own variables, which a run may start afresh

    @property
    def takes_state(self) -> bool:
        """Whether every run must be given one."""
        return bool(self.state_offsets) and not self.state_is_optional

    @property
    def state_bytes(self) -> int:
        return max((offset + block.nbytes for block, offset in self.state_offsets.items()), default=0)

    @property
    def arena_bytes(self) -> int:
        return max((offset + block.capacity for block, offset in self.offsets.items()), default=0)

    def with_traces(self, change: Callable[[Trace], Trace]) -> Program:
        return replace(self, layers=tuple(replace(layer, trace=change(layer.trace)) for layer in self.layers))

    def empty_outputs(self, values: Mapping[str, int] = {}) -> list[Array]:
        """At these values of the sizes."""
        infos = (port.info for port in self.outputs)
        return [
            np.zeros([sizes.at(extent, values) for extent in info.shape], info.dtype.numpy) for info in infos
        ]

    def memory_in(
        self, arena: Array, inputs: Sequence[Array], outputs: Sequence[Array], state: Array | None = None
    ) -> dict[Block, Array]:
        """The array that holds each block during a run."""
        memory = {block: arena[offset : offset + block.capacity] for block, offset in self.offsets.items()}
        state = np.zeros(self.state_bytes, np.uint8) if state is None else state
        memory |= {
            block: state[offset : offset + block.nbytes] for block, offset in self.state_offsets.items()
        }
        ports = zip(self.inputs + self.outputs, [*inputs, *outputs], strict=True)
        return memory | {port.block: array for port, array in ports}

    def _loop_spans(self) -> dict[Loop, range]:
        spans: dict[Loop, range] = {}
        for at, layer in enumerate(self.layers):
            spans |= {loop: range(spans[loop].start if loop in spans else at, at + 1) for loop in layer.loops}
        return spans

    @property
    def inner_dims(self) -> list[Dim]:
        """The symbols that its loops count in, and the sizes that its layers find."""
        counted = (dim for loop in self._loop_spans() for dim in loop.dims)
        return [*dict.fromkeys([*counted, *(layer.found_size for layer in self.layers if layer.found_size)])]

    def lifetimes(self) -> dict[Block, range]:
        """The layers during which each block of the arena holds values."""
        found: dict[Block, range] = {}
        for at, layer in enumerate(self.layers):
            for block, _ in layer.places.values():
                if block.kind == "arena":
                    found[block] = range(found[block].start if block in found else at, at + 1)
        spans = self._loop_spans()
        for block, lifetime in found.items():
            # What crosses the edge of a loop is needed in all its turns.
            ends = [set(self.layers[at].loops) for at in (lifetime[0], lifetime[-1])]
            crossed = [lifetime, *(spans[loop] for loop in ends[0] ^ ends[1])]
            found[block] = range(min(each.start for each in crossed), max(each.stop for each in crossed))
        if self.index_faults:
            found[self.index_faults] = range(found[self.index_faults].start, len(self.layers))
        return found
