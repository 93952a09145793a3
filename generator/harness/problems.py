"""The data of a case, and the results that it should give. All backends share them."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acl_gen.dsl import Error, Example, Form, Kernel, Operator, Plan, TensorInfo, operators
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.view import Storage

from ..project.forms import operator_example
from ..project.subjects import Subject, suggestion
from . import values
from .bounds import sums_floats
from .derive import KernelCalls
from .memory import restrided

_UNROLLED_BYTES = 64
_OUTER_STEP = 4


@dataclass(frozen=True, eq=False)
class Problem:
    """One call. Each array includes its tensor's padding."""

    subject: Subject
    example: Example
    plan: Plan
    arrays: Sequence[Array | None]
    special: bool

    @functools.cached_property
    def results(self) -> dict[Storage, str]:
        """The tensors that are written, with their names, in the order that a reference returns them."""
        if isinstance(self.subject, Kernel):
            call, views = self.plan.launches[0]
            return {v.storage: name for name, v in views.items() if call.trace.buffers[name].role != "input"}
        count = len(self.plan.outputs)
        results = {Storage("output", at): f"dst_{at}" if count > 1 else "dst" for at in range(count)}
        for call, views in self.plan.launches:
            for name, view in views.items():
                if view.storage.kind == "input" and call.trace.buffers[name].role != "input":
                    results[view.storage] = self.subject.inputs[view.storage.position].name
        return results

    @property
    def sums_floats(self) -> bool:
        return any(sums_floats(launch.call.trace) for launch in self.plan.launches)

    @property
    def is_empty(self) -> bool:
        return any(not info.size for info in (*self.plan.inputs, *self.plan.outputs) if info)

    def __str__(self) -> str:
        tensors = [f"{info.dtype}{list(info.shape)}" if info else "None" for info in self.plan.inputs]
        arguments = [f"{name}={value!r:.60}" for name, value in self.example.arguments.items()]
        return f"{self.subject.name}({', '.join(tensors + arguments)})"


class Problems:
    """Makes the problems of one form, the same ones for the same seed."""

    def __init__(self, subject: Subject, form: Form, seed: int) -> None:
        self.subject, self._form, self._seed = subject, form, seed
        self._calls = KernelCalls(subject, form) if isinstance(subject, Kernel) else None
        self._made: dict[tuple[str, str, int], Problem | None] = {}
        self.axes = list(self._calls.axes if self._calls else ()) or ["width"]

    def problem(self, scenario: str, axis: str, size: int) -> Problem | None:
        """None where the subject has no call of that size."""
        if axis not in self.axes:
            raise Error(f"{self.subject.name} has no axis {axis!r}; {suggestion(axis, self.axes)}")
        key = (scenario if scenario in ("special", "broadcast") else "plain", axis, size)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    @functools.cached_property
    def sample(self) -> Problem:
        for size in (19, *range(1, 65), 0):
            if problem := self.problem("plain", self.axes[0], size):
                return problem
        assert self._calls
        raise self._calls.unsolved()

    def steps(self, window: Sequence[int]) -> dict[str, int]:
        """The unrolled step of each axis: what the built code says of its `window`, or more."""
        plan = self.sample.plan
        lanes = _UNROLLED_BYTES // min(info.dtype.size for info in (*plan.inputs, *plan.outputs) if info)
        if self._calls is None:
            return {"width": max(lanes, *window[-1:], 1)}
        trace = self._calls.trace
        built = dict(zip((axis.name for axis in trace.axes), window, strict=False))
        innermost = {self.axes[0], *(axis for buffer in trace.buffers.values() for axis in buffer.axes[-1:])}
        return {
            axis: max(
                lanes if axis in innermost else _OUTER_STEP,
                built.get(axis, 1),
                *(steps.get(axis, 1) for steps in trace.steps.values()),
            )
            for axis in self.axes
        }

    def _make(self, kind: str, axis: str, size: int) -> Problem | None:
        rng = np.random.default_rng([self._seed, size, zlib.crc32(f"{kind} {axis}".encode())])
        outputs: list[TensorInfo] = []
        if isinstance(self.subject, Operator):
            example = operator_example(self.subject, self._form, size, self._seed)
        else:
            assert self._calls
            if (size > 0 and not self._calls.axes) or (infos := self._calls.infos(axis, size, rng)) is None:
                return None
            example, outputs = self._kernel_example(self._calls, infos)
        inputs = example.inputs
        if kind == "broadcast":
            inputs = _broadcast(inputs, self.sample.results, size, rng)
        plan = operators.plan(self.subject, inputs, example.arguments, outputs)
        special = kind == "special" and not example.finite
        summed = any(sums_floats(launch.call.trace) for launch in plan.launches)
        arrays: list[Array | None] = []
        for at, info in enumerate(inputs):
            if info is None:
                arrays.append(None)
                continue
            whole = info.with_padding()[0]
            if at in example.data:
                array = np.asarray(example.data[at], info.dtype.numpy)
                array = array if array.shape == whole.shape else np.pad(array, info.padding)
            elif special and not (summed and _meets_border(plan, at)):
                array = values.special(whole.shape, info.dtype, rng, summed)
            else:
                array = values.ordinary(whole.shape, info.dtype, rng)
            if summed and kind == "broadcast" and info.dtype.is_float:
                # Equal terms round one way, which examples' tolerances do not expect. These sum exactly.
                array = np.asarray(np.round(array * 16) / 16)
            repeated = tuple(slice(None if stride else 1) for stride in info.strides)
            arrays.append(np.broadcast_to(array[(*repeated, ...)], whole.shape))
        return Problem(self.subject, example, plan, arrays, special)

    @staticmethod
    def _kernel_example(calls: KernelCalls, infos: Mapping[str, TensorInfo]) -> tuple[Example, list[Any]]:
        inputs: list[TensorInfo | None] = []
        outputs = []
        for name, operand in calls.kernel.operands.items():
            own = [infos[member.name] for member in calls.variant.members if member.operand == name]
            if operand.role == "output":
                outputs += own
            else:
                inputs += own if own or operand.variadic else [None]
        return Example(inputs, calls.arguments), outputs


def _meets_border(plan: Plan, position: int) -> bool:
    """Whether an input may be multiplied by another's zero border. Generated code leaves those terms out of a
    sum, which is exact only if the input is finite."""
    return any(
        node.op == "load"
        and node.attr.guards
        and views[node.attr.buffer].storage != Storage("input", position)
        for call, views in plan.launches
        for node in call.trace.nodes()
    )


def _broadcast(
    inputs: Sequence[Any], written: Container[Storage], turn: int, rng: np.random.Generator
) -> list[Any]:
    """The inputs take turns to repeat along their last axis; any may repeat along the others."""
    read = [
        at for at, info in enumerate(inputs) if info and info.rank and Storage("input", at) not in written
    ]
    changed = list(inputs)
    for at in read:
        kept = rng.random(inputs[at].rank) < 0.7
        kept[-1] = at != read[turn % len(read)]
        changed[at] = restrided(inputs[at], (kept * np.array(inputs[at].strides)).tolist())
    return changed
