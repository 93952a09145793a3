"""Runs a model's OpenCL kernels as its C host file does: one upload, the launches, one download."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...program.faults import refuse_faults
from ...program.layers import Program
from ...runtime.opencl_backend import OpenclBackend
from ...runtime.opencl_device import cl
from ...runtime.opencl_launches import STEM
from ...runtime.opencl_tensor import upload
from ..output import Settings
from ..output.opencl import Memory, lowered


class OpenclRunner:
    def __init__(self, program: Program, backend: OpenclBackend) -> None:
        self._lock = threading.Lock()  # runs share the device's buffer
        linked, connection = lowered(program, Settings(device=backend.device)), backend.connection
        self._program, self._backend, self._memory = program, backend, Memory(linked.program)
        routines = {r.name: replace(r, text=r.text.replace(r.name, STEM)) for r in linked.kernels}
        backend.build([*routines.values()])
        self._launches, self._index_faults = [], linked.index_faults
        with connection.reporting():
            self._tensors = connection.buffer(self._memory.size)
            self._weights = upload(connection, np.frombuffer(linked.weights.tobytes(), np.uint8))
            for step in linked.steps:
                shared, group = backend.kernel(routines[step.function])
                kernel = cl.Kernel(shared.program, shared.function_name)
                for at, (is_weights, offset) in enumerate(self._memory.operands(step)):
                    kernel.set_arg(2 * at, self._weights if is_weights else self._tensors)
                    kernel.set_arg(2 * at + 1, np.int64(offset))
                self._launches.append((kernel, (-(-step.routine.items() // group) * group,), (group,)))

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        connection, spans, offsets = self._backend.connection, self._memory.spans, self._memory.offsets
        staged = np.zeros(spans["outputs"].stop, np.uint8)
        for offset, array in zip(offsets["inputs"], inputs, strict=True):
            staged[offset : offset + array.nbytes] = array.reshape(-1).view(np.uint8)
        given, taken = np.split(staged, [spans["outputs"].start])
        with self._lock, connection.reporting():
            events = []  # held, because dropping the event of a copy waits for it
            if given.size:
                events.append(cl.enqueue_copy(connection.queue, self._tensors, given, is_blocking=False))
            for launch in self._launches:
                events.append(cl.enqueue_nd_range_kernel(connection.queue, *launch))
                self._backend.note(events[-1])
            if taken.size:
                cl.enqueue_copy(connection.queue, taken, self._tensors, src_offset=given.size)
            if self._index_faults:
                faults = np.empty(len(self._program.index_checks), np.int32)
                offset = self._memory.offset_of(self._index_faults)
                cl.enqueue_copy(connection.queue, faults, self._tensors, src_offset=offset)
                refuse_faults(self._program.index_checks, faults)
        ports = zip(self._program.outputs, offsets["outputs"], strict=True)
        return [np.ndarray(port.info.shape, port.info.dtype.numpy, staged, offset) for port, offset in ports]
