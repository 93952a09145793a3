"""Runs a model's OpenCL kernels as its C host file does: one upload, the launches, one download."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.poly import Poly

from ...lower.phases import runs_if
from ...opencl.routines import DeviceRoutine
from ...program.arena import aligned
from ...program.faults import refuse_faults
from ...program.layers import Program
from ...program.sizing import NO_SIZES, SizeValues, info_at, program_at
from ...program.turns import turns
from ...runtime.opencl_backend import OpenclBackend
from ...runtime.opencl_device import cl
from ...runtime.opencl_launches import STEM
from ...runtime.opencl_tensor import upload
from ..output import Settings
from ..output.opencl import Memory, lowered


class _LayerKernel(NamedTuple):
    kernel: Any
    group: int
    routine: DeviceRoutine
    changing: dict[int, Poly]  # the arguments that sizes give, by position
    conditions: list[Poly]  # it is skipped unless each is >= 0

    def enqueue(self, queue: Any, values: SizeValues, number: type) -> Any:
        for at, value in self.changing.items():
            self.kernel.set_arg(at, number(value.evaluate(values)))
        items = aligned(self.routine.items(values), self.group)
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (items,), (self.group,))


class OpenclRunner:
    def __init__(self, program: Program, backend: OpenclBackend) -> None:
        self._lock = threading.Lock()  # runs share the device's buffer
        linked, connection = lowered(program, Settings(device=backend.device)), backend.connection
        self._program, self._backend, self._memory = program, backend, Memory(linked.program)
        self._number = backend.device.number_type.numpy.type
        routines = {r.name: replace(r, text=r.text.replace(r.name, STEM)) for r in linked.kernels}
        backend.build([*routines.values()])
        self._launches, self._steps, self._index_faults = [], linked.steps, linked.index_faults
        with connection.reporting():
            self._tensors, self._state = (
                connection.buffer(self._memory.size),
                connection.buffer(program.state_bytes),
            )
            weights = upload(connection, linked.weights.as_array())
            self._buffers = {"tensors": self._tensors, "weights": weights, "state": self._state}
            for step in linked.steps:
                shared, group = backend.kernel(routines[step.function])
                kernel, changing = cl.Kernel(shared.program, shared.function_name), {}
                for at, given in enumerate(self._memory.arguments(step)):
                    if isinstance(given, str) or not given.symbols:
                        kernel.set_arg(
                            at, self._buffers[given] if isinstance(given, str) else self._number(given.offset)
                        )
                    else:
                        changing[at] = given
                self._launches.append(
                    _LayerKernel(kernel, group, step.routine, changing, runs_if(step.layer.trace))
                )

    def _report_of(self, at: int) -> int:
        step = self._steps[at]
        number, offset = np.empty(1, step.layer.result.dtype.numpy), self._memory.offset_of(step.result)
        cl.enqueue_copy(self._backend.connection.queue, number, self._tensors, src_offset=offset)
        return int(number[0])

    def __call__(
        self, inputs: Sequence[Array], values: SizeValues = NO_SIZES, state: Array | None = None
    ) -> list[Array]:
        connection, spans, offsets = self._backend.connection, self._memory.spans, self._memory.offsets
        state = np.zeros(self._program.state_bytes, np.uint8) if state is None else state
        staged = np.zeros(spans["outputs"].stop, np.uint8)
        for offset, array in zip(offsets["inputs"], inputs, strict=True):
            staged[offset : offset + array.nbytes] = array.reshape(-1).view(np.uint8)
        given, taken = np.split(staged, [spans["outputs"].start])
        with self._lock, connection.reporting():
            events = []  # held, because dropping the event of a copy waits for it
            if given.size:
                events.append(cl.enqueue_copy(connection.queue, self._tensors, given, is_blocking=False))
            if state.size:
                cl.enqueue_copy(connection.queue, self._state, state)
            for at, here in turns([step.layer for step in self._steps], values, self._report_of):
                launch = self._launches[at]
                if all(condition.evaluate(here) >= 0 for condition in launch.conditions):
                    events.append(launch.enqueue(connection.queue, here, self._number))
                    self._backend.note(events[-1])
            if state.size:
                cl.enqueue_copy(connection.queue, state, self._state)
            if taken.size:
                cl.enqueue_copy(connection.queue, taken, self._tensors, src_offset=given.size)
            if self._index_faults:
                faults = np.empty(len(self._program.index_checks), np.int32)
                offset = self._memory.offset_of(self._index_faults)
                cl.enqueue_copy(connection.queue, faults, self._tensors, src_offset=offset)
                refuse_faults(program_at(self._program, values).index_checks, faults)
        infos = (info_at(port.info, values) for port in self._program.outputs)
        placed = zip(infos, offsets["outputs"], strict=True)
        return [np.ndarray(info.shape, info.dtype.numpy, staged, offset) for info, offset in placed]
