"""The backend with which `check` runs OpenCL kernels: through the C launchers that `emit` writes."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from acl_gen.dsl import ArgumentError, Plan, TensorInfo, u8
from acl_gen.dsl.call import Call
from acl_gen.dsl.variant import Variant

from ..c.contract import Contract
from ..c.contract_files import arrange
from ..c.contract_support import support_files
from ..opencl import PORTABLE, library
from ..opencl.device import PROFILES
from .abi import Frame
from .configured import Executable, Loading
from .errors import BuildError, MissingToolError
from .machine import Request, ThisProcess
from .opencl_backend import OpenclBackend
from .opencl_launches import any_shape
from .pack import Slot
from .tensor import Operand, aligned_bytes
from .toolchain import Toolchain
from .window import Box, Dimension, Window

_KERNEL_BYTES = 1024  # more than an acl_gen_cl_kernel has
_LINKING = ["-Wl,--no-as-needed", "-lOpenCL"]


class _BuiltLauncher(NamedTuple):
    """`kernel` is an acl_gen_cl_kernel, all zeros until its first use."""

    library: Path
    name: str
    kernel: Any


class LauncherBackend(OpenclBackend):
    """It needs a C compiler, and OpenCL's headers and library. Specialized code has no launcher."""

    def __init__(self, *, flags: Sequence[str] = ("-O0",), **options: Any) -> None:
        super().__init__(**options)
        self.device = PROFILES.get(self.device.profile, PORTABLE)  # as in what `emit` writes
        self._entries = dict[Variant, _BuiltLauncher]()
        self._toolchain = Toolchain(self.cpu, False, None, [*flags, *_LINKING])
        try:
            self._toolchain.library({"probe.c": "#include <CL/cl.h>\n"})
        except BuildError:
            raise MissingToolError(
                "the C launchers need OpenCL's headers; install ocl-icd-opencl-dev"
            ) from None

    @property
    def description(self) -> str:
        return f"{super().description}, through the C launchers"

    def prepare(self, plans: Iterable[Plan]) -> None:
        self._build_launchers(launch.call.variant for plan in plans for launch in plan.launches)

    def load(self, launches: Sequence[Loading], specialize: bool) -> list[Executable]:
        if specialize:
            return super().load(launches, specialize)
        calls = [launch.call for launch, _ in launches]
        self._build_launchers(call.variant for call in calls)
        return [_LauncherCall(self, self._entries[call.variant], call) for call in calls]

    def _build_launchers(self, variants: Iterable[Variant]) -> None:
        groups = {"kernels": [variant for variant in variants if variant not in self._entries]}
        if groups["kernels"]:
            files = {
                name: text
                for name, text in library.sources(groups, device=self.device).items()
                if name not in support_files()
            }
            built, (group,) = self._toolchain.library(files), arrange(groups, "_opencl")
            self._entries |= {
                key: _BuiltLauncher(built, name, aligned_bytes(_KERNEL_BYTES))
                for key, name in group.names.items()
            }


class _LauncherCall(Executable):
    def __init__(self, backend: LauncherBackend, entry: _BuiltLauncher, call: Call) -> None:
        self._backend, self._entry, self._call = backend, entry, call
        phases, routines = any_shape(call.variant.trace(), backend.device)
        contract = self._contract = Contract.of(call.variant, entry.name, phases, routines)
        steps = contract.window_steps(call.extents)
        self.window = Window(Dimension(0, *axis) for axis in zip(call.extents, steps, strict=True))
        self._params = contract.params.encode(call.values)

    def _invoke(self, verb: str, *addresses: int) -> None:
        symbol = f"{self._entry.name}_{verb}"
        if (reply := ThisProcess().call(Request(self._entry.library, symbol, [addresses], ()))).code:
            raise ArgumentError(": ".join(filter(None, (symbol, reply.operand, reply.reason))))

    def _lent(self, frame: Frame, slot: Slot, query: str) -> Any:
        """Memory of the size that a query gives, in a slot of the pack."""
        size = ctypes.c_size_t()
        self._invoke(query, frame.pack, frame.params, ctypes.addressof(size))
        memory = self._backend.allocate(TensorInfo((size.value,), u8))
        frame.add(slot, memory.info, memory.buffer.int_ptr, True)
        return memory

    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        connection, frame = self._backend.connection, Frame(len(operands) + 2, boxes, self._params)
        kept = []  # until the device has finished
        for name, operand in operands.items():
            buffer, quantization = self._call.trace.buffers[name], operand.info.quantization
            kept.append(scales := np.array(quantization.scales if quantization else (), np.float32))
            memory, several = (
                cast(Any, operand.tensor.location[0]),
                scales.ctypes.data if scales.size > 1 else 0,
            )
            is_written = buffer.role != "input"
            frame.add(
                buffer.slot, operand.info, memory.int_ptr, is_written, offset=operand.address, scales=several
            )
        target = self._entry.kernel.ctypes.data, connection.queue.int_ptr
        if not self._entry.kernel.any():
            self._invoke("create", target[0], connection.context.int_ptr, connection.device.int_ptr, 0, 0)
        if self._contract.packed:
            kept.append(self._lent(frame, Slot.INT_0, "packed_size"))
            self._invoke("pack", *target, frame.pack, frame.params)
        if self._contract.phases.scratch:
            kept.append(self._lent(frame, Slot.INT_1, "workspace_size"))
        for window in frame.windows:
            self._invoke("run", *target, frame.pack, window, frame.params)
        self._backend.finish()
