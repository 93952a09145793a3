"""The tuning file: steps and leftover policies that `tune` measured, for `emit` and `compile` to use."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, PositiveInt, field_validator

from acl_gen.dsl import Error
from acl_gen.dsl.graph import Function, Node, walk
from acl_gen.dsl.kernels import MAX_STEP_POINTS
from acl_gen.dsl.trace import Trace, Wish
from acl_gen.dsl.variant import Variant

from ..neon.cpus import Cpu
from ..opencl import Device
from ..opencl.device import PORTABLE, PROFILES
from ..opencl.steps import GROUP_SIZE, TUNED
from .files import update_file
from .first_spellings import FIRST_SPELLINGS
from .stored import Table, read_stored

VERSION = 1

Target = Literal["neon", "opencl"]


def _lowered(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


class _Strict(Table):
    model_config = ConfigDict(strict=True)


class Choices(_Strict):
    """They replace the kernel's own for one target. "padded" is absent, since it changes the contract."""

    steps: dict[str, Annotated[int, Field(ge=1)]] = {}
    leftover: Literal["scalar", "partial", "overlap"] | None = None
    group_size: Literal[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024] | None = None  # for OpenCL

    _any_case = field_validator("leftover", mode="before")(_lowered)

    @field_validator("steps")
    @classmethod
    def _not_too_many(cls, steps: dict[str, int]) -> dict[str, int]:
        if math.prod(steps.values()) > MAX_STEP_POINTS:
            raise ValueError(f"one step may compute at most {MAX_STEP_POINTS} elements")
        return steps

    def __str__(self) -> str:
        words = [f"{axis}={step}" for axis, step in self.steps.items()]
        words += [f"groups of {self.group_size}"] if self.group_size else []
        return " ".join([*words, *filter(None, [self.leftover])]) or "the default"

    def applied(self, trace: Trace, target: str) -> Trace:
        own = self.steps | ({GROUP_SIZE: self.group_size} if self.group_size else {})
        steps = {**trace.steps, TUNED if target == "opencl" else target: own} if own else trace.steps
        leftover = {**trace.leftover, target: self.leftover} if self.leftover else trace.leftover
        wishes = tuple(wish for wish in trace.wishes if not self._replaces(wish, target))
        return replace(trace, steps=steps, leftover=leftover, wishes=wishes)

    def _replaces(self, wish: Wish, target: str) -> bool:
        """Other steps may also make the author's policy moot, so they silence all wishes."""
        return wish.target == target and bool(self.steps or (self.leftover and not wish.label))


class DeviceTraits(_Strict):
    """What shaped the rest of the code that was measured, so that `compile` needs no driver to repeat it."""

    is_cpu: bool
    compute_units: PositiveInt
    max_group_size: PositiveInt
    accumulators: Annotated[int, Field(ge=16)]
    local_bytes: PositiveInt | None = None
    profile: Literal["mali", "adreno", "videocore"] | None = None

    @classmethod
    def of(cls, device: Device) -> Self:
        values = {name: getattr(device, name) for name in cls.model_fields}
        return cls(**{name: value for name, value in values.items() if value or name == "is_cpu"})

    def as_device(self) -> Device:
        return replace(PROFILES.get(self.profile or "", PORTABLE), **self.model_dump(exclude_none=True))


class Entry(_Strict):
    """`kernel`, `target` and `machine` are the key. `about` and `evidence` are for people."""

    kernel: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    target: Target
    machine: str  # the CPU, or the device and its driver
    choices: Choices
    device: DeviceTraits | None = None
    about: str = ""
    evidence: str = ""

    _any_case = field_validator("target", mode="before")(_lowered)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kernel, self.target, self.machine


class Tuning(_Strict):
    version: Literal[1]
    entries: list[Entry] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_stored(path, cls, what="tuning file", parse=json.loads, version=VERSION, max_mib=64)

    @classmethod
    def saved(cls, path: Path) -> Self:
        """A file that is missing or empty has no entries yet."""
        return cls.read(path) if path.exists() and path.stat().st_size else cls(version=1)

    @classmethod
    def change(cls, path: Path, changed: Callable[[Tuning], Tuning]) -> None:
        """Runs that save to one file at once keep each other's entries."""
        update_file(
            path, lambda: changed(cls.saved(path)).model_dump_json(indent=2, exclude_none=True) + "\n"
        )

    def updated(self, key: tuple[str, str, str], entry: Entry | None) -> Tuning:
        kept = [each for each in self.entries if each.key != key] + ([entry] if entry else [])
        return Tuning(version=self.version, entries=sorted(kept, key=lambda each: each.key))

    def devices(self, part_of_name: str) -> list[str]:
        names = {entry.machine for entry in self.entries if entry.target == "opencl"}
        return sorted(name for name in names if part_of_name.lower() in name.lower())

    def find(self, trace: Trace, target: str, machine: str) -> Choices | None:
        own = {e.kernel: e.choices for e in self.entries if (e.target, e.machine) == (target, machine)}
        return own.get(kernel_digest(trace)) if own else None


@dataclass
class Tuner:
    """Applies a file's entries for one machine of each target, and counts those that it found."""

    tuning: Tuning
    machines: Mapping[str, str]  # by target
    found: int = 0
    asked: int = 0

    @classmethod
    def of(cls, path: Path | None, targets: Sequence[str], cpu: Cpu, device: str | None = None) -> Self:
        """`device` is a part of a name, which a file with entries for several devices needs."""
        tuning = Tuning.read(path) if path else Tuning(version=1)
        machines = {"neon": cpu.tuning_name} if "neon" in targets else {}
        devices = tuning.devices(device or "")
        if "opencl" in targets and devices:
            if devices[1:]:
                raise Error(
                    f"{path} has entries for {' and for '.join(map(repr, devices))}; choose with --device"
                )
            machines["opencl"] = devices[0]
        return cls(tuning, machines)

    @property
    def device(self) -> Device | None:
        own = (entry.device for entry in self.tuning.entries if entry.machine == self.machines.get("opencl"))
        return next((traits.as_device() for traits in own if traits), None)

    def _choices(self, trace: Trace) -> dict[str, Choices]:
        entries = {target: self.tuning.find(trace, target, name) for target, name in self.machines.items()}
        known = {target: choices for target, choices in entries.items() if choices}
        self.found, self.asked = self.found + bool(known), self.asked + 1
        return known

    def trace(self, trace: Trace) -> Trace:
        return _applied(trace, self._choices(trace))

    def variant(self, variant: Variant) -> Variant:
        return with_choices(variant, self._choices(variant.trace()))


def _applied(trace: Trace, choices: Mapping[str, Choices]) -> Trace:
    for target, own in choices.items():
        trace = own.applied(trace, target)
    return trace


@dataclass(frozen=True)
class _TunedVariant(Variant):
    plain: Variant
    choices: Mapping[str, Choices] = field(hash=False)

    @cached_property
    def _for_any_rank(self) -> Trace:
        """Back ends keep what they made of a trace by its identity."""
        return _applied(self.plain.trace(), self.choices)

    def trace(self, batch_rank: int | None = None) -> Trace:
        return self._for_any_rank if batch_rank is None else self.plain.trace(batch_rank)


def with_choices(variant: Variant, choices: Mapping[str, Choices]) -> Variant:
    """`choices` are by target."""
    own = {each.name: getattr(variant, each.name) for each in fields(Variant) if each.init}
    return _TunedVariant(**own, plain=variant, choices=choices) if choices else variant


def kernel_digest(trace: Trace) -> str:
    """Of all that a trace computes, and over which shapes; not of its schedule or its variable names."""
    parts = (
        [(b.name, b.dtype, b.role, b.shape, b.strides, b.constant) for b in trace.buffers.values()],
        trace.axes,
        [(store.buffer, store.position, *(store.over or ())) for store in trace.stores],
        _spelled([*trace.roots, *(requirement.condition for requirement in trace.requirements)]),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def spelled_function(function: Function) -> list[object]:
    if function.shipped and function.name in FIRST_SPELLINGS:
        return FIRST_SPELLINGS[function.name]
    return _spelled([*function.parameters, function.body])


def _spelled(roots: list[Node]) -> list[object]:
    numbers: dict[Node, int] = {}
    spelled: list[object] = []
    for node in walk(roots):
        numbers[node], attr = len(numbers), node.attr
        attr = spelled_function(attr) if isinstance(attr, Function) else attr
        spelled.append((node.op, node.dtype, attr, [numbers[arg] for arg in node.args]))
    return [*spelled, [numbers[root] for root in roots]]
