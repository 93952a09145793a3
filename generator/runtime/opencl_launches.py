"""One launch of an OpenCL kernel: for any shape, or built for this call alone."""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from acl_gen.dsl import evaluate
from acl_gen.dsl.call import Call
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.trace import Trace

from ..lower.phases import Phases, elements_of, runs_if, split_phases
from ..opencl import Device, DeviceRoutine, routine
from ..opencl.costs import VECTOR_BYTES
from .configured import Executable
from .opencl_device import Connection, cl
from .opencl_tensor import DeviceTensor, upload
from .tensor import Operand, Tensor
from .window import Box, Dimension, Window, window_of

# Code is generated under this name, and takes a unique one when it is compiled.
STEM = "acl_gen_entry"

# A kernel holds its arguments until it is enqueued.
_enqueuing = threading.Lock()


class Kernels(NamedTuple):
    """One routine for each phase."""

    phases: Phases
    routines: tuple[DeviceRoutine, ...]

    @classmethod
    def of(cls, trace: Trace, device: Device, **options: Any) -> Kernels:
        phases = split_phases(trace, device)
        if "alignment" in options:
            options["alignment"] = {
                **options["alignment"],
                **{each.name: VECTOR_BYTES for each in phases.scratch},
            }
        return cls(phases, tuple(routine(each, STEM, device, **options) for each in phases.traces))


@functools.lru_cache(maxsize=2048)
def any_shape(trace: Trace, device: Device) -> Kernels:
    return Kernels.of(trace, device)


class KernelSupplier(Protocol):
    """What a launch needs of its backend, which keeps the kernels that launches share."""

    connection: Connection
    device: Device

    def specialized(
        self, call: Call, constants: Mapping[str, Array] | None, alignment: Mapping[str, int]
    ) -> Kernels: ...

    def kernel(self, source: DeviceRoutine) -> tuple[Any, int]: ...

    def note(self, event: Any) -> None: ...


class KernelLaunch(Executable):
    """With `specialize`, the window is one step. With `large`, a whole window runs specialized code too."""

    def __init__(
        self,
        backend: KernelSupplier,
        launch: Launch,
        constants: Mapping[str, Array] | None,
        specialize: bool,
        large: bool,
    ) -> None:
        self._backend, self._call, self._constants = backend, launch.call, constants
        self._specialize, self._large = specialize, large
        self._bound: dict[tuple[int, ...], Kernels] = {}
        self._packed: dict[object, dict[str, Any]] = {}
        self._workspace = threading.local()
        call = launch.call
        self._whole = tuple((0, extent) for extent in call.extents)
        self._batch_rank = max(buffer.batch_rank for buffer in call.trace.buffers.values())
        self._trace = call.variant.trace() if self._is_like_library() else call.trace
        self.window = window_of(call, split_phases(call.trace, backend.device).cut)
        if call.trace.leftover.get("opencl") == "padded" and call.extents and self.window[-1].step == 1:
            steps = (
                step
                for each in any_shape(self._trace, backend.device).routines
                for step in each.steps.values()
            )
            self.window = Window(
                [*self.window.dimensions[:-1], Dimension(0, call.extents[-1], math.lcm(*steps))]
            )
        if specialize:
            self.window = Window([(0, int(all(call.extents)))])

    def _is_like_library(self) -> bool:
        """Whether the kernel for any rank serves, which it does unless constants differ along "..."."""
        return not any(buffer.constant and buffer.batch_rank for buffer in self._call.trace.buffers.values())

    def foreseen(self, views: Mapping[str, int]) -> list[DeviceRoutine]:
        """The code that a run needs if its tensors start aligned. `views` are the operands' byte offsets."""
        if not self.window.size:
            return []
        bound = self._specialize or self._large
        return [
            *(self._specialized(views) if bound else any_shape(self._trace, self._backend.device)).routines
        ]

    def _specialized(self, offsets: Mapping[str, int]) -> Kernels:
        buffers = self._call.trace.buffers
        alignment = {
            name: math.gcd(offset, 16) for name, offset in offsets.items() if not buffers[name].constant
        }
        key = tuple(alignment.values())
        if key not in self._bound:
            self._bound[key] = self._backend.specialized(self._call, self._constants, alignment)
        return self._bound[key]

    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        buffers = self._call.trace.buffers
        operands = {n: o.with_padding() if buffers[n].with_padding else o for n, o in operands.items()}
        if self._specialize or (self._large and sum(map(_size, boxes)) == _size(self._whole)):
            bound = self._specialized({name: operand.address for name, operand in operands.items()})
            self._run_phases(bound, operands, {}, {}, {})
            return
        kernels = any_shape(self._trace, self._backend.device)
        for box in boxes:
            for values, moved, window in self._slices(box):
                ranges = dict(zip((axis.name for axis in self._trace.axes), window, strict=True))
                self._run_phases(kernels, operands, values, moved, ranges)

    def _run_phases(
        self,
        kernels: Kernels,
        operands: Mapping[str, Operand],
        values: Mapping[str, Any],
        moved: Mapping[str, int],
        ranges: Mapping[str, tuple[int, int]],
    ) -> None:
        phases = kernels.phases
        scratch = {
            each.name: self._scratch(each.name, elements_of(each).evaluate(values) * each.dtype.size)
            for each in phases.scratch
        }
        for trace, kernel in zip(phases.traces, kernels.routines, strict=True):
            if any(condition.evaluate(values) < 0 for condition in runs_if(trace)):
                continue
            own = dict(values)
            for axis, symbols in kernel.window.items():
                span = ranges[axis] if axis in phases.cut else (0, dict(trace.axes)[axis].evaluate(values))
                own |= zip(symbols, span, strict=True)
            self._enqueue(kernel, operands, own, moved, scratch)

    def _scratch(self, name: str, size: int) -> Any:
        """Each thread keeps its buffers for its next run, as a driver takes long to make one."""
        kept = vars(self._workspace)
        if name not in kept or kept[name].size < size:
            with self._backend.connection.reporting():
                kept[name] = self._backend.connection.buffer(int(size))
        return kept[name]

    def _slices(self, box: Box) -> Iterator[tuple[dict[str, Any], dict[str, int], Box]]:
        """Calls of the kernel, which has a fixed count of axes for "...": symbols, offsets and window."""
        call, own, rank = self._call, self._trace, self._batch_rank
        kept = max(buffer.batch_rank for buffer in own.buffers.values())
        if own is call.trace:
            yield dict(call.values), {}, box
            return
        known = {(s.kind, s.owner, s.path): call.values[name] for name, s in call.trace.sources.items()}
        values = {name: known.get((s.kind, s.owner, s.path), 0) for name, s in own.sources.items()}
        strides = {
            name: [stride.evaluate(call.values) for stride in buffer.strides[:rank]]
            for name, buffer in call.trace.buffers.items()
            if buffer.batch_rank
        }
        # Each is a length and the operands' strides. Axes that every operand walks as one are joined.
        groups: list[tuple[int, dict[str, int]]] = []
        for axis in reversed(range(rank)):
            length, steps = box[axis][1] - box[axis][0], {name: each[axis] for name, each in strides.items()}
            padded = self.window[-1].step > 1 and len(groups) < 2
            if groups and not padded and all(steps[n] == groups[-1][0] * s for n, s in groups[-1][1].items()):
                groups[-1] = groups[-1][0] * length, groups[-1][1]
            elif length > 1 or padded:
                groups.append((length, steps))
        groups += [(1, dict.fromkeys(strides, 0))] * (kept - len(groups))
        for at, (length, steps) in enumerate(reversed(groups[:kept])):
            values[str(own.axes[at].extent)] = length
            values |= {str(own.buffers[name].strides[at]): step for name, step in steps.items()}
        window = (*((0, length) for length, _ in reversed(groups[:kept])), *box[rank:])
        for position in itertools.product(*(range(length) for length, _ in groups[kept:])):
            moved = {
                name: sum(start * stride for (start, _), stride in zip(box, each, strict=False))
                + sum(at * steps[name] for at, (_, steps) in zip(position, groups[kept:], strict=True))
                for name, each in strides.items()
            }
            yield dict(values), moved, window

    def _packed_buffers(
        self, kernel: DeviceRoutine, operands: Mapping[str, Operand], values: Mapping[str, Any]
    ) -> dict[str, Any]:
        if kernel in self._packed or not kernel.packed:
            return self._packed.get(kernel, {})
        arrays = self._constants
        if arrays is None:
            arrays = self._call.scales()
            for name, buffer in self._call.trace.buffers.items():
                if buffer.constant:
                    shape = [extent.evaluate(self._call.values) for extent in buffer.shape]
                    arrays[name] = np.broadcast_to(
                        arrays[name] if name in arrays else _read(operands[name]), shape
                    )
        made = {
            array.name: upload(
                self._backend.connection,
                array.compute({**values, **arrays}) if array.data is None else array.data,
            )
            for array in kernel.packed
        }
        return made if self._constants is None else self._packed.setdefault(kernel, made)

    def _enqueue(
        self,
        kernel: DeviceRoutine,
        operands: Mapping[str, Operand],
        values: Mapping[str, Any],
        moved: Mapping[str, int],
        scratch: Mapping[str, Any],
    ) -> None:
        own, given = {**self._packed_buffers(kernel, operands, values), **scratch}, []
        number = self._backend.device.number_type.numpy.type
        for argument in kernel.arguments:
            kind, key = argument.kind, argument.key
            if kind in ("buffer", "packed"):
                given.append(own[key] if key in own else operands[key].tensor.location[0])
            elif kind == "offset":
                first = 0 if key in own else operands[key].address // operands[key].info.dtype.size
                given.append(number(first + moved.get(key, 0)))
            elif argument.node:
                given.append(evaluate.evaluate(argument.node, values)[()])
            else:
                given.append(number(values[key if kind == "symbol" else kernel.window[key][kind == "end"]]))
        built, local_size = self._backend.kernel(kernel)
        items, connection = kernel.items(values), self._backend.connection
        with _enqueuing, connection.reporting():
            for at, value in enumerate(given):
                built.set_arg(at, value)
            size = -(-items // local_size) * local_size
            event = cl.enqueue_nd_range_kernel(connection.queue, built, (size,), (local_size,))
        self._backend.note(event)


def _size(box: Box) -> int:
    return math.prod(end - start for start, end in box)


def _read(operand: Operand) -> Array:
    tensor = operand.tensor
    assert isinstance(tensor, DeviceTensor | Tensor)
    return operand._replace(tensor=tensor.to_host() if isinstance(tensor, DeviceTensor) else tensor).array
