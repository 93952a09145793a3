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

from ..neon.cpus import Cpu
from ..neon.library import Definitions, LibraryFunction, function
from ..neon.routines import routine as neon_routine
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
            Dimension(0, *axis) for axis in zip(extents, contract.window_steps(len(extents)), strict=True)
        )
        self._params = contract.params.encode(self._call.values)
        self._scales = {
            name: np.array(view.quantization.scales, np.float32)
            for name, view in self._views.items()
            if view.quantization and len(view.quantization.scales) > 1
        }

    def link(self, entry: EntryPoint) -> None:
        super().link(entry)
        self._packed = None
        if self._function.routine.packed and self._constants is not None and self.window.size:
            known = self._constants.keys() & self._views.keys()
            self._packed = self._pack({name: self._constants[name].ctypes.data for name in known})

    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        addresses = {name: operand.address for name, operand in operands.items()}
        packed = self._packed
        if packed is None and self._function.routine.packed:
            packed = self._pack({n: a for n, a in addresses.items() if self._call.trace.buffers[n].constant})
        read = {name: at for name, at in addresses.items() if name not in self._function.contract.packed_only}
        self._invoke("run", read, packed, boxes, threads)

    def _pack(self, addresses: Mapping[str, int]) -> Array:
        size = np.zeros(1, np.uint64)
        self._invoke("packed_size", {}, size)
        packed = aligned_bytes(int(size[0]))
        self._invoke("pack", addresses, packed)
        return packed

    def _invoke(
        self,
        verb: str,
        addresses: Mapping[str, int],
        extra: Array | None,
        boxes: Sequence[Box] = (),
        threads: int = 1,
    ) -> None:
        """`extra` is the packed data, or the place for its size."""
        frame = Frame(len(self._views) + 1, boxes, self._params)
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
        if extra is not None:
            spans.append(_span_of("the packed data", extra, verb != "run", _PACKED_ALIGNMENT))
            if verb == "packed_size":
                calls = [(frame.pack, frame.params, extra.ctypes.data)]
            else:
                frame.add(Slot.INT_0, TensorInfo(extra.shape, u8), extra.ctypes.data, verb == "pack")
        calls = calls or [(frame.pack, frame.params)]
        library, name = self._entry
        reply = self._machine.call(Request(library, f"{name}_{verb}", calls, spans, frame.pointers, threads))
        if reply.code:
            raise ArgumentError(": ".join(filter(None, (self._call.variant.kernel.name, *reply[1:]))))


class Specialized(_NeonLaunch):
    """Its window has one axis, which counts the routine's parts."""

    def _generate(self, cpu: Cpu) -> None:
        if not all(self._call.extents):
            self.code, self.window = Definitions(""), Window([(0, 0)])
            return
        self._trace = self._call.bound()
        self._routine = routine = neon_routine(
            self._trace, f"{STEM}_part", cpu, constants=self._constants, splittable=True
        )
        self.window = Window([(0, routine.parts)])
        self._pointers = [argument for argument in routine.arguments if argument.kind in ("buffer", "packed")]
        passed = [
            f"pointers[{self._pointers.index(argument)}]"
            if argument in self._pointers
            else f"*{argument.kind}"
            for argument in routine.arguments
        ]
        entry = (
            f"int {STEM}(void *const *pointers, const ptrdiff_t *start, const ptrdiff_t *end)\n{{\n"
            "    (void)pointers, (void)start, (void)end;\n"
            f"    {routine.name}({', '.join(passed)});\n    return 0;\n}}\n"
        )
        self.code = Definitions(f"{routine.text}\n{entry}", routine.helpers, routine.features)
        self._packed = {p.name: _aligned(p.data) for p in routine.packed if p.data is not None}

    def run(self, operands: Mapping[str, Operand], boxes: Sequence[Box], threads: int) -> None:
        buffers = self._trace.buffers
        packed = self._packed | {
            p.name: _aligned(p.compute(self._arrays(operands)))
            for p in self._routine.packed
            if p.data is None
        }
        addresses, spans = [], []
        for argument in self._pointers:
            if argument.kind == "packed":
                spans.append(_span_of(argument.key, packed[argument.key], alignment=_PACKED_ALIGNMENT))
                addresses.append(spans[-1].address)
            else:
                operand = operands[argument.key]
                spans.append(self._span(argument.key, operand.address))
                addresses.append(
                    (operand.with_padding() if buffers[argument.key].with_padding else operand).address
                )
        frame = np.array([*addresses, *(bound for (box,) in boxes for bound in box)], np.uint64)
        places = range(frame.ctypes.data, frame.ctypes.data + frame.nbytes, frame.itemsize)
        calls = [(places[0], places[at], places[at + 1]) for at in range(len(addresses), len(frame), 2)]
        spans.append(_span_of("the arguments", frame))
        self._machine.call(Request(*self._entry, calls, spans, places[: len(addresses)], threads, False))

    def _arrays(self, operands: Mapping[str, Operand]) -> dict[str, Array]:
        arrays = self._call.scales() | {name: operand.array for name, operand in operands.items()}
        return {
            name: np.broadcast_to(arrays[name], [*map(int, buffer.shape)])
            for name, buffer in self._trace.buffers.items()
            if buffer.constant
        }


def _aligned(array: Array) -> Array:
    """The bytes, in whole units of the alignment that routines may rely on."""
    copy = aligned_bytes(array.nbytes + -array.nbytes % _PACKED_ALIGNMENT)
    copy[: array.nbytes] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return copy
