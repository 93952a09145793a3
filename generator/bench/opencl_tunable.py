"""OpenCL kernels to tune, by the device's own clock."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from acl_gen.dsl.plan import Launch

from ..models.output import Settings
from ..models.output.opencl import lowered
from ..opencl import PORTABLE, DeviceRoutine
from ..opencl.device import PROFILES
from ..opencl.routines import scheduled
from ..opencl.structure import DeviceStructure
from ..program.layers import Block, Layer
from ..project.tuning import Choices, with_choices
from ..runtime.opencl_backend import OpenclBackend
from ..runtime.opencl_device import cl
from ..runtime.opencl_launches import STEM, KernelLaunch, any_shape
from ..runtime.opencl_tensor import DeviceTensor, upload
from ..runtime.tensor import Operand
from .calls import first_element
from .errors import WrongResultError
from .kernels import TunableKernel
from .search import Knob, Meter, Tunable, schedule_knobs

_WIDTHS = (1, 2, 4, 8, 16, 32)
_GROUP_SIZES = (16, 32, 64, 128, 256, 512)
_SECONDS = 0.1
_FEWEST_RUNS, _MOST_RUNS = 3, 200

_Buffers = Mapping[Block, Any]
_Enqueue = Callable[[], None]


class OpenclTunable(Tunable):
    unit = "ns"
    margin = 0.04

    def __init__(self, kernel: TunableKernel, device: str | None) -> None:
        self._kernel, self._backend = kernel, OpenclBackend(device=device)
        if kernel.variant:
            self._backend.device = PROFILES.get(
                self._backend.device.profile, PORTABLE
            )  # as in what `emit` writes
        self._measured: set[tuple[str, int]] = set()

    def knobs(self) -> list[Knob]:
        work, schedule, _ = scheduled(self._kernel.trace, self._backend.device, self._kernel.constants)
        served = DeviceStructure(work.trace).served_axes
        extents = {name: extent.value for name, extent in work.trace.axes if name not in served}
        largest = self._backend.connection.properties.max_group_size
        sizes = sorted({schedule.group_size, *(size for size in _GROUP_SIZES if size <= largest)})
        group = Knob("group_size", False, sizes, schedule.group_size)
        return [*schedule_knobs(schedule, extents, _WIDTHS), group]

    def built(self, choices: Choices) -> Meter | None:
        job, connection = self._kernel.job, self._backend.connection
        arrays = [*job.inputs, *(output.initial for output in job.outputs)]
        memory = dict(
            zip((port.block for port in job.program.inputs + job.program.outputs), arrays, strict=True)
        )
        memory |= {b: b.data for layer in job.program.layers for b in layer.reads if b.data is not None}
        buffers = {block: upload(connection, array) for block, array in memory.items()}
        routine, launches = (self._any_shape if self._kernel.variant else self._specialized)(choices, buffers)
        if (code := (routine.text, routine.local_size)) in self._measured:
            return None
        self._measured.add(code)
        with connection.reporting():
            for enqueue in launches:
                enqueue()
            for port, output in zip(job.program.outputs, job.outputs, strict=True):
                found = np.empty_like(output.expected)
                cl.enqueue_copy(connection.queue, found, buffers[port.block])
                if not output.agrees_with(found):
                    raise WrongResultError(f"wrong result: {connection.name} differs from numpy")
        return partial(self._nanoseconds, [launches[at] for at in self._kernel.positions])

    def _nanoseconds(self, launches: list[_Enqueue]) -> float:
        times, end = list[float](), time.monotonic() + _SECONDS
        while len(times) < _FEWEST_RUNS or (len(times) < _MOST_RUNS and time.monotonic() < end):
            with self._backend.connection.reporting(), self._backend.timing() as seconds:
                for enqueue in launches:
                    enqueue()
            times.append(sum(seconds) * 1e9)
        return min(times)

    def _specialized(self, choices: Choices, buffers: _Buffers) -> tuple[DeviceRoutine, list[_Enqueue]]:
        backend, connection = self._backend, self._backend.connection
        program = self._kernel.job.program.with_traces(lambda trace: choices.applied(trace, "opencl"))
        linked = lowered(program, Settings(device=backend.device))
        (step,), weights = linked.steps, upload(connection, linked.weights.as_array())
        routine = replace(step.routine, text=step.routine.text.replace(step.routine.name, STEM))
        places = {name: (buffers.get(block), offset) for name, (block, offset) in step.layer.places.items()}
        packed = (each for each in routine.arguments if each.kind == "packed")
        places |= {each.key: (weights, step.addresses[each.name].offset) for each in packed}

        def enqueue() -> None:
            built, group = backend.kernel(routine)
            for at, argument in enumerate(routine.arguments[::2]):
                assert argument.dtype
                buffer, offset = places[argument.key]
                built.set_arg(2 * at, buffer)
                built.set_arg(2 * at + 1, np.int64(offset // argument.dtype.size))
            size = -(-routine.items() // group) * group
            backend.note(cl.enqueue_nd_range_kernel(connection.queue, built, (size,), (group,)))

        return routine, [enqueue]

    def _any_shape(self, choices: Choices, buffers: _Buffers) -> tuple[DeviceRoutine, list[_Enqueue]]:
        kernel = self._kernel
        assert kernel.invocation and kernel.variant
        tuned, launches = with_choices(kernel.variant, {"opencl": choices}), []
        for (call, views), layer in zip(kernel.invocation.launches, kernel.invocation.layers, strict=True):
            chosen = replace(call, variant=tuned) if call.variant == kernel.variant else call
            launches.append(self._enqueuing(Launch(chosen, views), layer, buffers))
        return any_shape(tuned.trace(), self._backend.device).routines[0], launches

    def _enqueuing(self, launch: Launch, layer: Layer, buffers: _Buffers) -> _Enqueue:
        operands = {}
        for name, view in launch.views.items():
            block, offset = first_element(launch, layer, name)
            operands[name] = Operand(
                DeviceTensor(self._backend.connection, view.info, buffers[block], offset), view.info
            )
        made = KernelLaunch(self._backend, launch, layer.constants() or None, specialize=False, large=False)
        return partial(made.run, operands, [tuple((0, extent) for extent in launch.call.extents)], 1)
