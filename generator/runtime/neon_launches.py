"""One launch of NEON code: through the generated library's functions, or as a routine built for it alone."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acl_gen.dsl import ArgumentError, TensorInfo, u8
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.variant import Variant

from ..c.routine import Argument, Routine, phase_names
from ..lower.phases import elements_of, split_phases
from ..neon.cpus import Cpu
from ..neon.functions import Definitions, LibraryFunction, function
from ..neon.routines import routine as neon_routine
from ..neon.routines import target_for
from .abi import Frame
from .configured import Executable
from .machine import Machine, Request, Span
from .pack import Slot
from .tensor import Operand, aligned_bytes, byte_span
from .window import Box, Dimension, Window

# Code is generated under this name, and takes a unique one when it is compiled.
STEM = "acl_gen_entry"

_PACKED_ALIGNMENT = 16


class EntryPoint(NamedTuple):
    library: Path
    name: str


@functools.lru_cache(maxsize=2048)
def library_function(variant: Variant, cpu: Cpu) -> LibraryFunction:
    return function(variant, cpu, STEM)


class _NeonLaunch(Executable):
    code: Definitions

    def __init__(
        self, launch: Launch, constants: Mapping[str, Array] | None, cpu: Cpu, machine: Machine
    ) -> None:
        self._call, self._views = launch
        self._constants, self._machine = constants, machine
        self._generate(cpu)

    @abstractmethod
    def _generate(self, cpu: Cpu) -> None: ...

    def link(self, entry: EntryPoint) -> None:
        """Take the built code."""
        self._entry = entry

    def _span(self, name: str, address: int) -> Span:
        buffer, info = self._call.trace.buffers[name], self._views[name].info
        reaches_padding = buffer.with_padding or self._call.trace.leftover.get("neon") == "padded"
        low, high = byte_span(info, reaches_padding)
        return Span(name, address + low, high - low, buffer.role != "input", info.dtype.size)


def _span_of(name: str, array: Array, writable: bool = False, alignment: int = 8) -> Span:
    return Span(name, array.ctypes.data, array.nbytes, writable, alignment)


class AnyShape(_NeonLaunch):
    def _generate(self, cpu: Cpu) -> None:
        self._function = library_function(self._call.variant, cpu)
        self.code = self._function.code
        contract, extents = self._function.contract, self._call.extents
        self.window = Window(
            Dimension(0, *axis) for axis in zip(extents, contract.window_steps(extents), strict=True)
        )
        self._params = contract.params.encode(self._call.values, self._machine.word)
        self._scales = {
            name: np.array(view.quantization.scales, np.float32)
            for name, view in self._views.items()
            if view.quantization and len(view.quantization.scales) > 1
        }

    def link(self, entry: EntryPoint) -> None:
        super().link(entry)
        self._packed = None
        if self._function.contract.packed and self._constants is not None and self.window.size:
            known = self._constants.keys() & self._views.keys()
            self._packed = self._pack({name: self._constants[name].ctypes.data for name in known})

    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        addresses = {name: operand.address for name, operand in operands.items()}
        packed = self._packed
        if packed is None and self._function.contract.packed:
            packed = self._pack({n: a for n, a in addresses.items() if self._call.trace.buffers[n].constant})
        read = {name: at for name, at in addresses.items() if name not in self._function.contract.packed_only}
        arrays = {} if packed is None else {Slot.INT_0: packed}
        if self._function.contract.phases.scratch:
            arrays[Slot.INT_1] = self._allocated("workspace_size")
        self._invoke("run", read, arrays, boxes, threads)

    def _pack(self, addresses: Mapping[str, int]) -> Array:
        packed = self._allocated("packed_size")
        self._invoke("pack", addresses, {Slot.INT_0: packed})
        return packed

    def _allocated(self, query: str) -> Array:
        size = self._machine.words([0])
        self._invoke(query, {}, {}, size=size)
        return aligned_bytes(int(size[0]))

    def _invoke(
        self,
        verb: str,
        addresses: Mapping[str, int],
        arrays: Mapping[Slot, Array],
        boxes: Sequence[Box] = (),
        threads: int = 1,
        size: Array | None = None,
    ) -> None:
        """`arrays` are the packed data and the workspace. `size` takes the answer of a query."""
        frame = Frame(len(self._views) + len(arrays), boxes, self._params, self._machine.word)
        memory = {name: self._span(name, address) for name, address in addresses.items()}
        spans = [_span_of("the pack", frame.memory), *memory.values()]
        spans += [
            _span_of(f"the scales of {name}", scales, alignment=4) for name, scales in self._scales.items()
        ]
        for name, view in self._views.items():
            buffer = self._call.trace.buffers[name]
            # The pointer is to the memory's start, since an empty tensor's first element may lie outside it.
            data = memory[name].address if name in memory else 0
            scales = self._scales[name].ctypes.data if name in self._scales else 0
            offset = addresses.get(name, 0) - data
            frame.add(buffer.slot, view.info, data, buffer.role != "input", offset=offset, scales=scales)
        calls: list[tuple[int, ...]] = [(frame.pack, window, frame.params) for window in frame.windows]
        for slot, array in arrays.items():
            name, is_written = (
                ("the packed data", verb == "pack") if slot == Slot.INT_0 else ("the workspace", True)
            )
            spans.append(_span_of(name, array, is_written, _PACKED_ALIGNMENT))
            frame.add(slot, TensorInfo(array.shape, u8), array.ctypes.data, is_written)
        if size is not None:
            spans.append(_span_of("the size", size, writable=True))
            calls = [(frame.pack, frame.params, size.ctypes.data)]
        calls = calls or [(frame.pack, frame.params)]
        library, name = self._entry
        reply = self._machine.call(Request(library, f"{name}_{verb}", calls, spans, frame.pointers, threads))
        if reply.code:
            raise ArgumentError(": ".join(filter(None, (self._call.variant.kernel.name, *reply[1:]))))


class Specialized(_NeonLaunch):
    """Its window has one axis, which counts the routine's parts, or with several phases is one step."""

    def _generate(self, cpu: Cpu) -> None:
        self._trace = self._call.bound()
        self._phases = split_phases(self._trace, target_for(cpu))
        traces = self._phases.traces if all(self._call.extents) else ()
        self._routines = [
            neon_routine(trace, name, cpu, constants=self._constants, splittable=True)
            for trace, name in zip(traces, phase_names(f"{STEM}_part", len(traces)), strict=True)
        ]
        self.window = Window([(0, self._routines[0].parts if len(traces) == 1 else min(len(traces), 1))])
        calls = "".join(
            f"    if (*phase == {at}) {_call_of(each)};\n" for at, each in enumerate(self._routines)
        )
        entry = (
            f"int {STEM}(void *const *pointers, const ptrdiff_t *phase, const ptrdiff_t *parts)\n{{\n"
            f"    (void)pointers, (void)phase, (void)parts;\n{calls}    return 0;\n}}\n"
        )
        self.code = Definitions(
            "\n".join([*(each.text for each in self._routines), entry]),
            {name: text for each in self._routines for name, text in each.helpers.items()},
            frozenset().union(*(each.features for each in self._routines)),
        )
        known = (array for each in self._routines for array in each.packed)
        self._packed = {array: _aligned(array.data) for array in known if array.data is not None}

    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        scratch = {
            each.name: aligned_bytes(int(elements_of(each)) * each.dtype.size)
            for each in self._phases.scratch
        }
        for phase, routine in enumerate(self._routines):
            if len(self._routines) > 1:
                whole = Window([(0, routine.parts)])
                boxes = [box for part in whole.split(threads) for box in part.boxes(whole)]
            packed = {
                array.name: self._packed[array]
                if array in self._packed
                else _aligned(array.compute(self._arrays(operands)))
                for array in routine.packed
            }
            self._run_phase(phase, operands, packed | scratch, boxes, threads)

    def _run_phase(
        self,
        phase: int,
        operands: Mapping[str, Operand],
        own: Mapping[str, Array],
        boxes: Sequence[Box],
        threads: int,
    ) -> None:
        """`own` are the arrays that are no operands."""
        addresses, spans = [], []
        for kind, key in ((each.kind, each.key) for each in _pointers(self._routines[phase])):
            if key in own:
                spans.append(_span_of(key, own[key], kind == "buffer", _PACKED_ALIGNMENT))
                addresses.append(spans[-1].address)
            else:
                operand = operands[key]
                spans.append(self._span(key, operand.address))
                addresses.append(
                    (operand.with_padding() if self._trace.buffers[key].with_padding else operand).address
                )
        frame = self._machine.words([*addresses, phase, *(bound for (box,) in boxes for bound in box)])
        places, count = (
            range(frame.ctypes.data, frame.ctypes.data + frame.nbytes, frame.itemsize),
            len(addresses),
        )
        calls = [(places[0], places[count], place) for place in places[count + 1 :: 2]]
        spans.append(_span_of("the arguments", frame))
        self._machine.call(
            Request(*self._entry, calls, spans, dict(zip(places, addresses, strict=False)), threads, False)
        )

    def _arrays(self, operands: Mapping[str, Operand]) -> dict[str, Array]:
        arrays = self._call.scales() | {name: operand.array for name, operand in operands.items()}
        return {
            name: np.broadcast_to(arrays[name], [*map(int, buffer.shape)])
            for name, buffer in self._trace.buffers.items()
            if buffer.constant
        }


def _pointers(routine: Routine) -> list[Argument]:
    return [argument for argument in routine.arguments if argument.kind in ("buffer", "packed")]


def _call_of(routine: Routine) -> str:
    pointers = _pointers(routine)
    passed = (
        f"pointers[{pointers.index(each)}]" if each in pointers else f"parts[{int(each.kind == 'end')}]"
        for each in routine.arguments
    )
    return f"{routine.name}({', '.join(passed)})"


def _aligned(array: Array) -> Array:
    """The bytes, in whole units of the alignment that routines may rely on."""
    copy = aligned_bytes(array.nbytes + -array.nbytes % _PACKED_ALIGNMENT)
    copy[: array.nbytes] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return copy
