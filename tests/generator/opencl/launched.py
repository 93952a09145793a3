"""A backend that runs kernels through the C launchers that `emit` writes, not through PyOpenCL."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from acl_gen import dsl
from acl_gen.generator.c.contract import Contract
from acl_gen.generator.c.contract_files import arrange
from acl_gen.generator.opencl import PORTABLE, library
from acl_gen.generator.runtime.abi import Frame
from acl_gen.generator.runtime.configured import Executable
from acl_gen.generator.runtime.opencl_backend import OpenclBackend
from acl_gen.generator.runtime.opencl_launches import any_shape
from acl_gen.generator.runtime.pack import Slot
from acl_gen.generator.runtime.window import Dimension, Window

from ...compilers import STRICT

_KERNEL_BYTES = 1024  # more than an acl_gen_cl_kernel has


class _Status(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int), ("operand", ctypes.c_char_p), ("reason", ctypes.c_char_p))


class LauncherBackend(OpenclBackend):
    """It has no specialized code."""

    def __init__(self, flags="-O1"):
        super().__init__()
        self.device, self._flags, self._entries = PORTABLE, f"-std=c99 {flags} {STRICT}".split(), {}

    def prepare(self, plans):
        self._build(launch.call.variant for plan in plans for launch in plan.launches)

    def load(self, launches, specialize):
        calls = [launch.call for launch, _ in launches]
        self._build(call.variant for call in calls)
        return [_Launcher(self, *self._entries[call.variant], call) for call in calls]

    def _build(self, variants):
        groups = {"kernels": [variant for variant in variants if variant not in self._entries]}
        if not groups["kernels"]:
            return
        with tempfile.TemporaryDirectory() as folder:
            for name, text in library.sources(groups).items():
                Path(folder, name).write_text(text)
            command = ["cc", *self._flags, "-shared", "-fPIC", *Path(folder).glob("*.c"), "-lOpenCL", "-lm"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert not done.returncode, done.stderr
            built = ctypes.CDLL(f"{folder}/a.out")
        (group,) = arrange(groups, "_opencl")
        self._entries |= {variant: (built, name) for variant, name in group.names.items()}


class _Launcher(Executable):
    def __init__(self, backend, built, name, call):
        self._backend, self._built, self._name, self._call = backend, built, name, call
        phases, routines = any_shape(call.variant.trace(), PORTABLE)
        contract = self._contract = Contract.of(call.variant, name, phases, routines)
        steps = contract.window_steps(call.extents)
        self.window = Window(Dimension(0, *axis) for axis in zip(call.extents, steps, strict=True))
        self._params = contract.params.encode(call.values)

    def _invoke(self, verb, *addresses):
        function = getattr(self._built, f"{self._name}_{verb}")
        function.restype = _Status
        status = function(*map(ctypes.c_void_p, addresses))
        assert not status.code, (verb, status.operand, status.reason)

    def run(self, operands, boxes, threads):
        connection, frame = self._backend.connection, Frame(len(operands) + 2, boxes, self._params)
        scales = {
            n: np.float32(o.info.quantization.scales) for n, o in operands.items() if o.info.quantization
        }
        for name, operand in operands.items():
            buffer, memory = self._call.trace.buffers[name], operand.tensor.buffer.int_ptr
            several = scales[name].ctypes.data if len(scales.get(name, ())) > 1 else 0
            frame.add(
                buffer.slot,
                operand.info,
                memory,
                buffer.role != "input",
                offset=operand.address,
                scales=several,
            )
        kernel = ctypes.create_string_buffer(_KERNEL_BYTES)
        target = ctypes.addressof(kernel), connection.queue.int_ptr
        self._invoke("create", target[0], connection.context.int_ptr, connection.device.int_ptr, 0, 0)
        if self._contract.packed:
            size = ctypes.c_size_t()
            self._invoke("packed_size", frame.pack, frame.params, ctypes.addressof(size))
            packed = self._backend.allocate(dsl.TensorInfo((size.value,), dsl.u8))
            frame.add(Slot.INT_0, packed.info, packed.buffer.int_ptr, True)
            self._invoke("pack", *target, frame.pack, frame.params)
        needed = ctypes.c_size_t()
        self._invoke("workspace_size", frame.pack, frame.params, ctypes.addressof(needed))
        if needed.value:
            workspace = self._backend.allocate(dsl.TensorInfo((needed.value,), dsl.u8))
            frame.add(Slot.INT_1, workspace.info, workspace.buffer.int_ptr, True)
        for window in frame.windows:
            self._invoke("run", *target, frame.pack, window, frame.params)
        self._backend.finish()
        self._built.acl_gen_cl_release(kernel)
