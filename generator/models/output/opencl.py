"""A model as OpenCL kernels, with the C that builds and enqueues them."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from ... import opencl
from ...c.render import render
from ...opencl.routines import DEVICE
from ...program.arena import aligned
from ...program.layers import Layer, Program
from ...program.phases import with_phases
from ...project.cmake import Library
from .description import header_values, summary
from .linking import LayerStep, Linked, MemoryAddress, link
from .settings import Settings
from .weights import literal


class Memory:
    """One buffer on the device holds the inputs, then the outputs, then the arena."""

    def __init__(self, program: Program) -> None:
        self.offsets: dict[str, list[int]] = {"inputs": [], "outputs": [], "arena": [], "weights": [0]}
        self.spans: dict[str, range] = {}
        self.size = 0
        sizes = ([port.info.nbytes for port in ports] for ports in (program.inputs, program.outputs))
        for space, own in zip(("inputs", "outputs", "arena"), (*sizes, [program.arena_bytes]), strict=True):
            start = self.size
            for nbytes in own:
                self.offsets[space].append(self.size)
                self.size += aligned(nbytes)
            self.spans[space] = range(start, self.size)

    def operands(self, step: LayerStep[opencl.DeviceRoutine]) -> list[tuple[bool, int]]:
        """For each pair of a kernel's arguments: whether it is in the weights, and its offset in elements."""
        found = []
        for argument in step.routine.arguments[::2]:
            address = step.addresses[argument.name]
            assert argument.dtype
            found.append((address.space == "weights", self.offset_of(address) // argument.dtype.size))
        return found

    def offset_of(self, address: MemoryAddress) -> int:
        """In bytes, from the start of its buffer."""
        return self.offsets[address.space][address.position] + address.offset


class _LayerLaunch(NamedTuple):
    summary: str
    step: LayerStep[opencl.DeviceRoutine]
    operands: list[tuple[bool, int]]


def lowered(program: Program, settings: Settings) -> Linked[opencl.DeviceRoutine]:
    def lower(layer: Layer, name: str) -> opencl.DeviceRoutine:
        return opencl.routine(
            layer.trace, name, settings.device, constants=layer.constants(), alignment=layer.alignments()
        )

    return link(with_phases(program, DEVICE), settings.name, lower)


def library(linked: Linked[opencl.DeviceRoutine], settings: Settings) -> Library:
    name, memory = settings.name, Memory(linked.program)
    values = header_values(linked.program, settings)
    launches = [
        _LayerLaunch(summary(at, s.layer), s, memory.operands(s)) for at, s in enumerate(linked.steps)
    ]
    source = opencl.program(linked.kernels, f"/* {values['banner']} */")
    values |= {"memory": memory, "launches": launches, "weights": linked.weights, "program": linked.program}
    values["index_faults"] = linked.index_faults and memory.offset_of(linked.index_faults)
    values["mark"] = f"source_{hashlib.sha256(source.encode()).hexdigest()[:32]}"
    files = {
        f"{name}.h": render("models/opencl.h.j2", **values),
        f"{name}.c": render("models/opencl.c.j2", **values, source=literal(source)),
        f"{name}.cl": source,
        f"{name}_weights.c": render("models/weights.c.j2", **values),
    }
    return Library(name, files, opencl=[f"{name}.c", f"{name}_weights.c"])
