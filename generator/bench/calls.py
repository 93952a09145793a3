"""One call of a kernel or an operator as a job, and as calls of the library's functions for any shape."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl import Error, Example, Plan, TensorInfo, operators, s32, s64
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.variant import Variant
from acl_gen.dsl.view import Storage

from ..c.contract_support import support_files
from ..c.render import render
from ..harness import values
from ..neon import library
from ..neon.cpus import Cpu
from ..neon.functions import LibraryFunction, function
from ..program.layers import Block, Layer, Place
from ..project.subjects import Subject
from .jobs import Job, layers_job
from .workload import Workload, array_names

_MAX_BYTES = 1 << 28  # each array is built into the executable


class _CallMemory(NamedTuple):
    places: dict[Storage, Place]
    data: dict[Block, Array]  # at the start, of the blocks that are no constants


@dataclass(frozen=True, eq=False)
class Invocation:
    """`outputs` describe the results, where the inputs do not."""

    subject: Subject
    example: Example
    outputs: Sequence[TensorInfo] = ()

    def __str__(self) -> str:
        tensors = [f"{info.dtype}{list(info.shape)}" if info else "None" for info in self.example.inputs]
        arguments = [
            f"{name}={value!r}" for name, value in self.example.arguments.items() if name != "quantization"
        ]
        return f"{self.subject.name}({', '.join(tensors + arguments)})"

    @cached_property
    def plan(self) -> Plan:
        inputs = [info and _in_c_order(info) for info in self.example.inputs]
        return operators.plan(self.subject, inputs, self.example.arguments, [*map(_in_c_order, self.outputs)])

    @cached_property
    def launches(self) -> list[Launch]:
        if not (found := [launch for launch in self.plan.launches if all(launch.call.extents)]):
            raise Error(f"{self} computes nothing; give it tensors that are not empty")
        return found

    @cached_property
    def layers(self) -> list[Layer]:
        """One for each launch."""
        return [_layer(launch, self._memory.places) for launch in self.launches]

    @cached_property
    def job(self) -> Job:
        return layers_job(self.layers, self._memory.data)

    @cached_property
    def _memory(self) -> _CallMemory:
        """Operands that the kernels pack are constants, as a model's weights are."""
        plan, rng = self.plan, np.random.default_rng(0)
        memory = _CallMemory(
            {Storage("constant", at): _constant(data) for at, data in enumerate(plan.constants)}, {}
        )
        uses = [
            (view.storage, call.trace.buffers[name])
            for call, views in self.launches
            for name, view in views.items()
        ]
        packed = {storage for storage, buffer in uses if buffer.constant}
        packed -= {storage for storage, buffer in uses if buffer.role != "input"}
        infos: dict[str, Any] = {"input": plan.inputs, "output": plan.outputs, "scratch": plan.scratch}
        for storage in dict.fromkeys(storage for storage, _ in uses if storage not in memory.places):
            info = infos[storage.kind][storage.position]
            data = self._data(storage, info, rng)
            if storage in packed:
                block = _constant(data).block
            else:
                block = Block(storage.kind, "arena", data.nbytes)
                memory.data[block] = data
            memory.places[storage] = Place(block, -info.with_padding()[1] * info.dtype.size)
        return memory

    def _data(self, storage: Storage, info: TensorInfo, rng: np.random.Generator) -> Array:
        """A tensor with its padding: the example's own values, or else random ones."""
        whole, _ = info.with_padding()
        if whole.nbytes > _MAX_BYTES:
            raise Error(f"{info.dtype}{list(info.shape)} is too large; the limit is {_MAX_BYTES >> 20} MiB")
        if storage.kind != "input" or storage.position not in self.example.data:
            return values.ordinary(whole.shape, info.dtype, rng)
        data = np.array(self.example.data[storage.position], info.dtype.numpy, order="C")
        return data if data.shape == whole.shape else np.pad(data, info.padding)

    def any_shape(self, cpu: Cpu, tuned: Callable[[Variant], Variant] = lambda plain: plain) -> Workload:
        """The C that `acl-gen emit` writes. Packing is done beforehand; checking the call is measured."""
        variants = dict.fromkeys(launch.call.variant for launch in self.launches)
        functions = {
            variant: function(tuned(variant), cpu, f"kernel_{at}") for at, variant in enumerate(variants)
        }
        arrays = array_names(self.job)
        blocks = dict.fromkeys(block for layer in self.layers for block, _ in layer.places.values())
        constants = {block: f"constant_{at}" for at, block in enumerate(blocks) if block not in arrays}
        calls = [
            _described(launch, layer, functions[launch.call.variant], arrays | constants, cpu)
            for launch, layer in zip(self.launches, self.layers, strict=True)
        ]
        sources: dict[str, str | bytes] = dict(support_files())
        for block, name in constants.items():
            assert block.data is not None
            sources[f"{name}.bin"] = block.data.tobytes()
        sources["kernels.c"] = library.translation_unit([each.code for each in functions.values()], cpu)
        sources["bench_calls.c"] = render(
            "bench/calls.c.j2",
            headers=[each.contract.header() for each in functions.values()],
            arrays=arrays.values(),
            constants=constants.values(),
            calls=calls,
        )
        return Workload(f"{self}, for any shape", cpu, self.job, sources)


def _described(
    launch: Launch, layer: Layer, made: LibraryFunction, arrays: Mapping[Block, str], cpu: Cpu
) -> dict[str, Any]:
    """One call, for calls.c.j2."""
    tensors, packs_once = [], True
    for name, view in launch.views.items():
        buffer, (block, offset) = launch.call.trace.buffers[name], first_element(launch, layer, name)
        tensors.append({"buffer": buffer, "info": view.info, "array": arrays[block], "offset": offset})
        if buffer.constant and block.data is None:  # an earlier launch computes it
            packs_once = False
    return {
        "name": made.contract.name,
        "tensors": tensors,
        "params": [*made.contract.params.encode(launch.call.values, s32 if cpu.is_32_bit else s64)],
        "packs": bool(made.contract.packed),
        "packs_once": packs_once,
    }


def _in_c_order(info: TensorInfo) -> TensorInfo:
    return TensorInfo(info.shape, info.dtype, info.quantization, padding=info.padding, valid=info.valid)


def _constant(data: Array) -> Place:
    return Place(Block("constant", "constant", data.nbytes, data))


def _padding_bytes(launch: Launch, name: str) -> int:
    """How far before an operand's first element its buffer starts."""
    info = launch.views[name].info
    return -info.with_padding()[1] * info.dtype.size * launch.call.trace.buffers[name].with_padding


def first_element(launch: Launch, layer: Layer, name: str) -> Place:
    block, offset = layer.places[name]
    return Place(block, offset + _padding_bytes(launch, name))


def _layer(launch: Launch, storage: Mapping[Storage, Place]) -> Layer:
    call, views = launch
    places = {name: _constant(data) for name, data in call.scales().items()}
    for name, view in views.items():
        block, start = storage[view.storage]
        places[name] = Place(block, start + view.offset * view.dtype.size - _padding_bytes(launch, name))
    return Layer(call.bound(), places, (), call.variant.name)
