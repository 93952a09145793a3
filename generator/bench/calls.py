"""One call of a kernel or an operator as a job, and as calls of the library's functions for any shape."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from acl_gen.dsl import Error, Example, Plan, TensorInfo, operators
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.variant import Variant
from acl_gen.dsl.view import Storage

from ..c.contract_support import support_files
from ..c.render import render
from ..harness import values
from ..models.program.layers import Block, Layer, Place
from ..neon import library
from ..neon.cpus import Cpu
from ..project.subjects import Subject
from .jobs import Job, layers_job
from .workload import Workload, array_names

_MAX_BYTES = 1 << 28  # each array is built into the executable


@dataclass(frozen=True, eq=False)
class Invocation:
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
    def job(self) -> Job:
        """Operands that the kernels pack are constants, as a model's weights are."""
        plan, rng = self.plan, np.random.default_rng(0)
        places = {Storage("constant", at): _constant(data) for at, data in enumerate(plan.constants)}
        uses = [
            (view.storage, call.trace.buffers[name])
            for call, views in self.launches
            for name, view in views.items()
        ]
        packed = {storage for storage, buffer in uses if buffer.constant}
        packed -= {storage for storage, buffer in uses if buffer.role != "input"}
        infos: dict[str, Any] = {"input": plan.inputs, "output": plan.outputs, "scratch": plan.scratch}
        given: dict[Block, Array] = {}
        for storage in dict.fromkeys(storage for storage, _ in uses if storage not in places):
            info = infos[storage.kind][storage.position]
            whole, offset = info.with_padding()
            if whole.nbytes > _MAX_BYTES:
                raise Error(
                    f"{info.dtype}{list(info.shape)} is too large; the limit is {_MAX_BYTES >> 20} MiB"
                )
            data = values.ordinary(whole.shape, info.dtype, rng)
            if storage.kind == "input" and storage.position in self.example.data:
                data = np.array(self.example.data[storage.position], info.dtype.numpy, order="C")
                data = data if data.shape == whole.shape else np.pad(data, info.padding)
            block = _constant(data).block if storage in packed else Block(storage.kind, "arena", data.nbytes)
            places[storage] = Place(block, -offset * info.dtype.size)
            given |= {} if storage in packed else {block: data}
        return layers_job([_layer(launch, places) for launch in self.launches], given)

    def any_shape(self, cpu: Cpu, tuned: Callable[[Variant], Variant] = lambda plain: plain) -> Workload:
        """The C that `acl-gen emit` writes. Packing is done beforehand; checking the call is measured."""
        variants = dict.fromkeys(launch.call.variant for launch in self.launches)
        functions = {
            variant: library.function(tuned(variant), cpu, f"kernel_{at}")
            for at, variant in enumerate(variants)
        }
        arrays, constants, calls = array_names(self.job), dict[Block, str](), []
        for launch, layer in zip(self.launches, self.job.program.layers, strict=True):
            call, views = launch
            function, tensors = functions[call.variant], list[dict[str, Any]]()
            for name, view in views.items():
                buffer, (block, offset) = call.trace.buffers[name], first_element(launch, layer, name)
                array = arrays.get(block) or constants.setdefault(block, f"constant_{len(constants)}")
                tensors.append({"buffer": buffer, "info": view.info, "array": array, "offset": offset})
            calls.append(
                {
                    "name": function.contract.name,
                    "tensors": tensors,
                    "params": [*function.contract.params.encode(call.values)],
                    "packs": bool(function.routine.packed),
                    "packs_once": not any(
                        t["buffer"].constant and t["array"] in arrays.values() for t in tensors
                    ),
                }
            )
        context: dict[str, Any] = {"arrays": arrays.values(), "constants": constants.values(), "calls": calls}
        headers = [function.contract.header() for function in functions.values()]
        sources: dict[str, str | bytes] = {
            **support_files(),
            **{
                f"{name}.bin": block.data.tobytes()
                for block, name in constants.items()
                if block.data is not None
            },
            **{
                f"{made.contract.name}.c": library.translation_unit([made.code])
                for made in functions.values()
            },
            "bench_calls.c": render("bench/calls.c.j2", headers=headers, **context),
        }
        return Workload(f"{self}, for any shape", cpu, self.job, sources)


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
