"""An operator that is checked and built, and runs on any pack that fits its descriptions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Protocol

import numpy as np

from acl_gen.dsl import ArgumentError, Kernel, Operator, Plan, TensorInfo
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.view import Storage

from .overlap import check_overlap
from .pack import Slot, TensorPack, slot_name
from .tensor import BaseTensor, Operand, Tensor
from .window import Box, Window

# A launch with the arrays of its constant operands and scales by buffer name, or None unless all are known.
Loading = tuple[Launch, Mapping[str, Array] | None]


class Executable(ABC):
    """One launch of a plan, as a backend has built it. `window` is its maximal window."""

    window: Window

    @abstractmethod
    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        """Compute the boxes, which are disjoint and not empty, on checked operands given by buffer name."""


class Executor(Protocol):
    """What a configured operator needs of the backend that made it."""

    name: ClassVar[str]
    threads: int

    def load(self, launches: Sequence[Loading], specialize: bool) -> list[Executable]: ...

    def allocate(self, info: TensorInfo) -> BaseTensor: ...

    def resident(
        self, tensors: Mapping[Storage, BaseTensor], written: Set[Storage]
    ) -> AbstractContextManager[Mapping[Storage, BaseTensor]]: ...


class Configured:
    """Made by `Backend.configure`. Many threads may run it at once.

    `inputs` and `outputs` describe its tensors. `window` is the maximal one: that of the kernel if there is
    just one launch, else a single axis, which counts the launches if they are independent and is 1 if not.
    """

    def __init__(
        self,
        backend: Executor,
        subject: Kernel | Operator,
        plan: Plan,
        data: Mapping[int, BaseTensor],
        specialize: bool,
    ) -> None:
        self.backend, self.plan, self.name = backend, plan, subject.name
        self.inputs, self.outputs = tuple(plan.inputs), tuple(plan.outputs)
        self._specialize = specialize
        self._infos = {Storage("input", at): info for at, info in enumerate(plan.inputs) if info}
        self._infos |= {Storage("output", at): info for at, info in enumerate(plan.outputs)}
        self._slots, self._names = _slots_and_names(subject, plan)
        uses = [
            (view.storage, call.trace.buffers[name])
            for call, views in plan.launches
            for name, view in views.items()
        ]
        self.written = frozenset(storage for storage, buffer in uses if buffer.role != "input")
        self._constants: dict[Storage, BaseTensor] = {
            Storage("constant", at): Tensor(array) for at, array in enumerate(plan.constants)
        }
        packed = {storage for storage, buffer in uses if buffer.constant} - self.written
        self._held = {s: data[s.position] for s in packed if s.kind == "input" and s.position in data}
        self._executables = self._load(self._held)
        self._in_order = any(b.role != "output" and s in self.written for s, b in uses)
        self.window = Window([(0, 1 if self._in_order else len(plan.launches))])
        if len(plan.launches) == 1:
            self.window = self._executables[0].window

    def __repr__(self) -> str:
        return f"<{self.name} configured on {self.backend.name}>"

    def _load(self, known: Mapping[Storage, BaseTensor]) -> list[Executable]:
        tensors = self._constants | {storage: _on_host(tensor) for storage, tensor in known.items()}
        launches = [(launch, _constant_data(launch, tensors)) for launch in self.plan.launches]
        return self.backend.load(launches, self._specialize)

    def pack(self, *inputs: Any, out: Any = None) -> TensorPack:
        """A pack of the tensors as `Backend.run` takes them. Missing outputs are allocated."""
        outputs = list(out) if isinstance(out, list | tuple) else ([out] if out is not None else [])
        outputs += [None] * (len(self.outputs) - len(outputs))
        pack = TensorPack()
        for storage, info in self._infos.items():
            if storage.kind == "output":
                tensor = outputs[storage.position]
                pack.add_tensor(
                    self._slots[storage], self.backend.allocate(info) if tensor is None else tensor
                )
            elif storage.position < len(inputs):
                add = pack.add_tensor if storage in self.written else pack.add_const_tensor
                add(self._slots[storage], inputs[storage.position])
        return pack

    def run(
        self,
        pack: TensorPack | Mapping[int, Any],
        window: Window | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        """Compute `window`, by default all. Nothing is written unless the whole call is valid."""
        threads = self.backend.threads if threads is None else threads
        try:
            tensors = self._tensors(pack if isinstance(pack, TensorPack) else TensorPack(pack))
            work = self._work(self.window if window is None else window, threads)
            renewed = any(tensors[s].location != tensor.location for s, tensor in self._held.items())
            tensors |= self._constants
            for at, info in enumerate(self.plan.scratch):
                tensors[Storage("scratch", at)] = self.backend.allocate(info)
            names = {storage: self._names.get(storage, "a temporary") for storage in tensors}
            check_overlap(self.plan, [_operands(launch, tensors) for launch in self.plan.launches], names)
        except ArgumentError as error:
            raise ArgumentError(f"{self.name}: {error}") from None
        executables = self._load({s: tensors[s] for s in self._held}) if renewed else self._executables
        with self.backend.resident(tensors, self.written) as resident:
            for at, boxes in work:
                if boxes:
                    executables[at].run(_operands(self.plan.launches[at], resident), boxes, threads)

    def _work(self, window: Window, threads: int) -> list[tuple[int, list[Box]]]:
        """The launches to run, each with its boxes."""
        if not isinstance(window, Window):
            raise ArgumentError(f"the window must be a generator.Window, got {window!r:.80}")
        if threads < 1:
            raise ArgumentError(f"threads must be 1 or more, got {threads}")
        boxes, fulls = window.boxes(self.window), [executable.window for executable in self._executables]
        chosen = [(0, window)]
        if len(fulls) != 1:
            ranges = [range(len(fulls)) if self._in_order else range(*box[0]) for box in boxes]
            chosen = [(at, fulls[at]) for launches in ranges for at in launches]
        elif threads == 1:
            return [(0, boxes)]
        return [(at, [b for part in w.split(threads) for b in part.boxes(fulls[at])]) for at, w in chosen]

    def _tensors(self, pack: TensorPack) -> dict[Storage, BaseTensor]:
        tensors = {}
        for storage, info in self._infos.items():
            slot = self._slots[storage]
            name = f"{self._names[storage]} (slot {slot_name(slot)})"
            given = pack.get_const_tensor(slot)
            if given is None and (given := self._held.get(storage)) is None:
                raise ArgumentError(f"the pack has no {name}")
            tensor = tensors[storage] = _fitted(name, given, info)
            if storage in self.written and pack.get_tensor(slot) is None:
                raise ArgumentError(f"{name} is const in the pack, but is written; use add_tensor")
            if storage in self.written and not tensor.writable:
                raise ArgumentError(f"{name} is read-only, but is written; pass a writable array")
        return tensors


def _fitted(name: str, given: Any, info: TensorInfo) -> BaseTensor:
    """`given` as a tensor that is laid out as `info` says. A plain array takes its description from that."""
    if not isinstance(given, BaseTensor | np.ndarray):
        raise ArgumentError(f"{name} must be a Tensor or a numpy array, got {type(given).__name__}")
    try:
        tensor = given if isinstance(given, BaseTensor) else Tensor(given, info)
        found = tensor.info
    except ArgumentError as error:
        raise ArgumentError(f"{name}: {error}") from None
    if found is info:
        return tensor
    for field in ("shape", "dtype", "quantization", "padding", "valid", "strides"):
        has, wanted = getattr(found, field), getattr(info, field)
        if field == "strides":
            moving = [extent + sum(sides) > 1 for extent, sides in zip(info.shape, info.padding, strict=True)]
            if not info.size or all(a == b for a, b, moves in zip(has, wanted, moving, strict=True) if moves):
                continue
        if has != wanted:
            raise ArgumentError(
                f"{name} has {field} {has}, but was configured with {wanted}; configure again"
            )
    return tensor


def _slots_and_names(subject: Kernel | Operator, plan: Plan) -> tuple[dict[Storage, int], dict[Storage, str]]:
    if isinstance(subject, Kernel):
        call, views = plan.launches[0]
        slots = {view.storage: call.trace.buffers[name].slot for name, view in views.items()}
        return slots, {view.storage: name for name, view in views.items()}
    slots = {Storage("output", at): Slot.DST + at for at in range(len(plan.outputs))}
    names = {storage: f"dst_{storage.position}" if len(slots) > 1 else "dst" for storage in slots}
    for at in range(len(plan.inputs)):
        storage, place = Storage("input", at), min(at, len(subject.inputs) - 1)
        declared = subject.inputs[place]
        if declared.kind == declared.VAR_POSITIONAL:
            slots[storage], names[storage] = Slot.SRC_VEC + at - place, f"{declared.name}[{at - place}]"
        else:
            slots[storage], names[storage] = Slot.SRC + at, declared.name
    return slots, names


def _operands(launch: Launch, tensors: Mapping[Storage, BaseTensor]) -> dict[str, Operand]:
    return {
        name: Operand(tensors[view.storage], view.info, view.offset)
        for name, view in launch.views.items()
        if view.storage in tensors
    }


def _on_host(tensor: BaseTensor) -> BaseTensor:
    if isinstance(tensor, Tensor):
        return tensor
    copy = Tensor.allocate(tensor.info)
    copy.array[...] = tensor.numpy()
    return copy


def _constant_data(launch: Launch, tensors: Mapping[Storage, BaseTensor]) -> dict[str, Array] | None:
    """The arrays of a launch's constant operands and scales, or None unless all are known."""
    call, operands = launch.call, _operands(launch, tensors)
    data = call.scales()
    for name, buffer in call.trace.buffers.items():
        if buffer.constant and name not in data and name not in operands:
            return None
        if buffer.constant:
            shape = tuple(extent.evaluate(call.values) for extent in buffer.shape)
            data[name] = np.broadcast_to(data[name] if name in data else operands[name].array, shape)
    return data
