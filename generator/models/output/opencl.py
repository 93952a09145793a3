"""A model as OpenCL kernels, with the C that builds and enqueues them."""

from __future__ import annotations

import hashlib
import math
from typing import NamedTuple

from acl_gen.dsl.errors import ArgumentError
from acl_gen.dsl.poly import ONE, Poly, poly

from ... import opencl
from ...c.contract_support import BANNER, template_text
from ...c.render import render
from ...opencl.library import HOST_HEADER
from ...program.arena import aligned
from ...program.layers import Layer, Program
from ...program.phases import with_phases
from ...project.cmake import Library
from .description import header_values, summary
from .linking import LayerStep, Linked, MemoryAddress, link
from .settings import Settings
from .sizes import SizeText
from .weights import literal

_MOST_BYTES_WITHOUT_LONG = 1 << 30


class Memory:
    """One buffer on the device holds the inputs, then the outputs, then the arena."""

    def __init__(self, program: Program) -> None:
        self.offsets: dict[str, list[int]] = {
            "inputs": [],
            "outputs": [],
            "arena": [],
            "weights": [0],
            "state": [0],
        }
        self.spans: dict[str, range] = {}
        self.size = 0
        sizes = ([port.block.capacity for port in ports] for ports in (program.inputs, program.outputs))
        for space, own in zip(("inputs", "outputs", "arena"), (*sizes, [program.arena_bytes]), strict=True):
            start = self.size
            for nbytes in own:
                self.offsets[space].append(self.size)
                self.size += aligned(nbytes)
            self.spans[space] = range(start, self.size)

    def arguments(self, step: LayerStep[opencl.DeviceRoutine]) -> list[str | Poly]:
        """For each of a kernel's: the buffer "tensors", "weights" or "state", or else a number."""
        found: list[str | Poly] = []
        for argument in step.routine.arguments:
            if argument.kind == "symbol":
                found.append(poly(argument.key))
            elif argument.kind != "offset":
                address = step.addresses[argument.name]
                assert argument.dtype
                found.append(address.space if address.space in ("weights", "state") else "tensors")
                found.append(poly(self.offset_of(address) // argument.dtype.size))
        return found

    def offset_of(self, address: MemoryAddress) -> int:
        """In bytes, from the start of its buffer."""
        return self.offsets[address.space][address.position] + address.offset


class _LayerLaunch(NamedTuple):
    """`arguments` are each a kind and a number. `changing` are those that each run sets, by position."""

    summary: str
    step: LayerStep[opencl.DeviceRoutine]
    arguments: list[tuple[str, int]]
    changing: dict[int, str]
    work_items: str

    @classmethod
    def of(
        cls, at: int, step: LayerStep[opencl.DeviceRoutine], memory: Memory, sizes: SizeText
    ) -> _LayerLaunch:
        arguments, changing = [], dict[int, str]()
        for position, given in enumerate(memory.arguments(step)):
            if isinstance(given, str):
                arguments.append((given, 0))
                changing |= {position: given} if given == "state" else {}
            else:
                arguments.append(("number", given.value or 0))
                changing |= {position: sizes.value(given)} if given.symbols else {}
        items, condition = sizes.value(math.prod(step.routine.counts, start=ONE)), sizes.has_work(step.layer)
        return cls(
            summary(at, step.layer),
            step,
            arguments,
            changing,
            f"{condition} ? {items} : 0" if condition else items,
        )


def lowered(program: Program, settings: Settings) -> Linked[opencl.DeviceRoutine]:
    def lower(layer: Layer, name: str) -> opencl.DeviceRoutine:
        return opencl.routine(
            layer.trace, name, settings.device, constants=layer.constants(), alignment=layer.alignments()
        )

    linked = link(with_phases(program, settings.device), settings.name, lower)
    largest = max(Memory(linked.program).size, linked.weights.size, program.state_bytes)
    if not settings.device.has_long and largest > _MOST_BYTES_WITHOUT_LONG:
        raise ArgumentError(
            f"this model needs a buffer of {largest} bytes, and code for a device without 64-bit integers "
            "reaches only 1 GiB; choose smaller sizes"
        )
    return linked


def library(linked: Linked[opencl.DeviceRoutine], settings: Settings) -> Library:
    name, memory = settings.name, Memory(linked.program)
    values = header_values(linked, settings)
    sizes, program = values["sizes"], linked.program
    launches = [_LayerLaunch.of(at, step, memory, sizes) for at, step in enumerate(linked.steps)]
    source = opencl.program(linked.kernels, f"/* {values['banner']} */")
    declared = {"sizes": f"const {name}_sizes *sizes", "state": f"const {name}_state *state"}
    extras = {"sizes": declared["sizes"]} if program.sizes else {}
    extras |= {"state": f"{name}_state *state"} if program.takes_state else {}
    values |= {
        "memory": memory,
        "launches": launches,
        "program": program,
        "index_faults": linked.index_faults and memory.offset_of(linked.index_faults),
        "mark": f"source_{hashlib.sha256(source.encode()).hexdigest()[:32]}",
        "extras": [*extras],
        "more_parameters": "".join(f", {each}" for each in extras.values()),
        "more_arguments": "".join(f", {each}" for each in extras),
        "size_parameters": [declared[argument] for argument in values["size_arguments"]],
        "port_bytes": {
            port.block: sizes.value(port.info.nbytes) for port in program.inputs + program.outputs
        },
        "number_type": "cl_long" if settings.device.has_long else "cl_int",
        "null_pointer": "CL_INVALID_VALUE",
    }
    files: dict[str, str | bytes] = {
        f"{name}.h": render("models/opencl.h.j2", **values),
        f"{name}.c": render("models/opencl.c.j2", **values, source=literal(source)),
        f"{name}.cl": source,
        HOST_HEADER: BANNER + template_text(f"opencl/{HOST_HEADER}"),
    }
    files |= linked.weights.files(settings, linked.fingerprint, values)
    return Library(name, files, opencl=[file for file in files if file.endswith(".c")])
