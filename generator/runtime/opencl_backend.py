"""The backend that runs emitted OpenCL C through PyOpenCL."""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from acl_gen.dsl import Plan, TensorInfo
from acl_gen.dsl.call import Call
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.view import Storage

from ..opencl import DeviceRoutine, program
from ..progress import counted
from . import opencl_tensor
from .backend import Backend
from .configured import Executable, Loading
from .errors import BuildError
from .opencl_device import cl, find_device
from .opencl_launches import STEM, KernelLaunch, Kernels, any_shape
from .opencl_tensor import DeviceTensor
from .tensor import BaseTensor, Tensor

# From this many elements on, a call is worth code of its own.
_LARGE = 1 << 20
# A driver may load a whole program for each kernel that it starts, so programs stay small.
_BYTES_PER_PROGRAM = 60_000


class OpenclBackend(Backend):
    """`device` is "gpu", "cpu", "accelerator", a profile or a part of a device's name; by default a GPU.

    A call on tensors from `to_device` or `allocate` returns once its work is queued, and leaves its outputs
    on the device. Calls of a million elements or more get specialized code unasked.
    """

    name = "opencl"

    def __init__(self, *, device: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.connection = find_device(device)
        self.device = self.connection.properties
        self._by_key: dict[str, Any] = {}
        self._kernels: weakref.WeakKeyDictionary[DeviceRoutine, tuple[Any, int]] = weakref.WeakKeyDictionary()
        self._bound: dict[object, Kernels] = {}
        self._events: list[Any] | None = None

    @property
    def description(self) -> str:
        return self.connection.identity

    def padding_multiples(self, call: Call) -> Mapping[str, int]:
        is_padded = call.trace.leftover.get("opencl") == "padded"
        routines = any_shape(call.variant.trace(), self.device).routines if is_padded else ()
        return {name: multiple for each in routines for name, multiple in each.padding.items()}

    def allocate(self, info: TensorInfo) -> DeviceTensor:
        return opencl_tensor.allocate(self.connection, info)

    def to_device(self, tensor: Tensor | Array) -> DeviceTensor:
        """A copy in the device's memory, with the same description."""
        return opencl_tensor.to_device(
            self.connection, tensor if isinstance(tensor, Tensor) else Tensor(tensor)
        )

    def resident(
        self, tensors: Mapping[Storage, BaseTensor], written: Set[Storage]
    ) -> contextlib.AbstractContextManager[Mapping[Storage, BaseTensor]]:
        return opencl_tensor.resident(self.connection, tensors, written)

    def finish(self) -> None:
        """Wait for the work that was queued."""
        with self.connection.reporting():
            self.connection.queue.finish()

    @contextlib.contextmanager
    def timing(self) -> Iterator[list[float]]:
        """Gives a list that, after the block, holds the seconds of each kernel by the device's own clock."""
        seconds: list[float] = []
        events = self._events = []
        try:
            yield seconds
        finally:
            self._events = None
        self.finish()
        seconds += [(event.profile.end - event.profile.start) * 1e-9 for event in events]

    def note(self, event: Any) -> None:
        if self._events is not None:
            self._events.append(event)

    def prepare(self, plans: Iterable[Plan]) -> None:
        variants = dict.fromkeys(launch.call.variant for plan in plans for launch in plan.launches)
        self.build(
            [each for variant in variants for each in any_shape(variant.trace(), self.device).routines]
        )

    def load(self, launches: Sequence[Loading], specialize: bool) -> list[Executable]:
        made, needed = [], []
        for launch, constants in launches:
            large = max(math.prod(view.shape) for view in launch.views.values()) >= _LARGE
            made.append(KernelLaunch(self, launch, constants, specialize, large))
            needed += made[-1].foreseen({n: v.offset * v.dtype.size for n, v in launch.views.items()})
        self.build(needed)
        return [*made]

    def specialized(
        self, call: Call, constants: Mapping[str, Array] | None, alignment: Mapping[str, int]
    ) -> Kernels:
        """Lowering takes longer than most calls, so the latest routines without constants are kept."""
        values = tuple(value if isinstance(value, int) else value.tobytes() for value in call.values.values())
        key = call.trace, values, tuple(alignment.items())
        made = None if constants else self._bound.pop(key, None)
        made = made or Kernels.of(call.bound(), self.device, constants=constants, alignment=alignment)
        if not constants:
            self._bound = dict([*self._bound.items(), (key, made)][-256:])
        return made

    def kernel(self, source: DeviceRoutine) -> tuple[Any, int]:
        """The built kernel, and the size of its work groups."""
        if source not in self._kernels:
            self.build([source])
        return self._kernels[source]

    def build(self, routines: Sequence[DeviceRoutine]) -> None:
        """Each kernel is cached on its own, whatever it was compiled with."""
        connection = self.connection
        keys = {r: connection.key(r.text, dict(r.helpers)) for r in routines if r not in self._kernels}
        batches: list[dict[str, DeviceRoutine]] = []
        size = _BYTES_PER_PROGRAM
        for key, source in {key: source for source, key in keys.items()}.items():
            if key not in self._by_key and (found := connection.cached(key)):
                self._by_key[key] = cl.Kernel(found, f"k{key}")
            if key in self._by_key:
                continue
            if size >= _BYTES_PER_PROGRAM:
                batches.append({})
                size = 0
            batches[-1][key] = replace(source, text=source.text.replace(STEM, f"k{key}"))
            size += len(source.text)
        for batch in counted("compiling OpenCL", batches):
            built = connection.build(program(batch.values()), batch)
            self._by_key |= {key: cl.Kernel(built, f"k{key}") for key in batch}
        for source, key in keys.items():
            kernel = self._by_key[key]
            limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, connection.device)
            if source.team:  # some drivers report less than the size that a kernel was built for
                limit = connection.device.max_work_group_size
            if source.team and limit < source.local_size:
                raise BuildError(f"{connection.name} cannot run this kernel in groups of {source.local_size}")
            self._kernels[source] = kernel, min(source.local_size, limit)
