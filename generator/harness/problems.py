"""The data of a case, and the results that it should give. All backends share them."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acl_gen.dsl import (
    ArgumentError,
    Error,
    Example,
    Form,
    Kernel,
    Plan,
    TensorInfo,
    operators,
)
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.view import Storage

from ..project.subjects import Subject, suggestion
from . import values
from .bounds import sums_floats
from .cases import FIRST_VALUES_SIZE, Case, sweep
from .derive import KernelCalls
from .examples import OperatorCalls
from .inputs import input_arrays
from .memory import restrided
from .parameters import Arguments

_SHARE_OF_STRIDES_KEPT = 0.7  # the others become 0
_UNROLLED_BYTES = 64
_OUTER_STEP = 4
_USUAL_EVERY = 3  # one size in so many keeps the parameters' defaults; no vector's width is a multiple
_MAX_SHOWN = 24  # elements of an input


@dataclass(frozen=True, eq=False)
class Problem:
    """One call. Each array includes its tensor's padding. An `unusual` one has values that its author may
    not have thought of: other parameters than the defaults, or inputs of a flavour."""

    subject: Subject
    example: Example
    plan: Plan
    arrays: Sequence[Array | None]
    special: bool
    unusual: bool = False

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
        arguments = [f"{name}={value!r:.400}" for name, value in self.example.arguments.items()]
        return f"{self.subject.name}({', '.join(tensors + arguments)})"

    def inputs_at(self, shape: tuple[int, ...], at: tuple[int, ...]) -> tuple[str, ...]:
        """A line for each input that is small, or has an element in that place of a result of that shape."""
        lines = []
        for position, (info, array) in enumerate(zip(self.plan.inputs, self.arrays, strict=True)):
            if info is None or array is None:
                continue
            name, place = self._input_name(position), at[len(at) - array.ndim :]
            if array.size <= _MAX_SHOWN:
                text = np.array2string(array, max_line_width=1000, separator=", ", formatter={"all": str})
                lines.append(f"{name} = {' '.join(text.split())}")
            elif array.shape == shape[len(shape) - array.ndim :]:
                lines.append(f"{name}{list(place)} = {array[place]!s}")
            if quantization := info.quantization:
                scales = ", ".join(str(np.float32(scale)) for scale in quantization.scales[:_MAX_SHOWN])
                lines.append(f"{name} has scale {scales} and zero point {quantization.zero_point}")
        return tuple(lines)

    def _input_name(self, position: int) -> str:
        if isinstance(self.subject, Kernel):
            views = self.plan.launches[0].views
            return next(name for name, view in views.items() if view.storage == Storage("input", position))
        place = min(position, len(self.subject.inputs) - 1)
        declared = self.subject.inputs[place]
        return (
            f"{declared.name}_{position - place}"
            if declared.kind == declared.VAR_POSITIONAL
            else declared.name
        )


class Problems:
    """Makes the problems of one form, the same ones for the same seed.

    For a machine that `flushes` subnormal numbers to zero, no input is near them.
    """

    def __init__(self, subject: Subject, form: Form, seed: int, flushes: bool = False) -> None:
        self.subject, self._seed, self._flushes = subject, seed, flushes
        self._calls = (
            KernelCalls(subject, form) if isinstance(subject, Kernel) else OperatorCalls(subject, form, seed)
        )
        self._made: dict[tuple[str, str, int], Problem | None] = {}
        self.axes = list(self._calls.axes if isinstance(self._calls, KernelCalls) else ()) or ["width"]

    def problem(self, scenario: str, axis: str, size: int) -> Problem | None:
        """None where the subject has no call of that size."""
        if axis not in self.axes:
            raise Error(f"{self.subject.name} has no axis {axis!r}; {suggestion(axis, self.axes)}")
        key = (scenario if scenario in ("special", "values", "broadcast") else "plain", axis, size)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    @functools.cached_property
    def sample(self) -> Problem:
        for size in (19, *range(1, 65), 0):
            if problem := self.usual(size):
                return problem
        assert isinstance(self._calls, KernelCalls)
        raise self._calls.unsolved()

    @functools.cached_property
    def _values_cases(self) -> list[tuple[str, Arguments]]:
        """The flavour of the inputs, and the arguments, of each case of the scenario "values"."""
        variations, example = self._calls.variations, self.sample.example
        cases = [("ties", arguments) for arguments in variations.corners(np.random.default_rng(self._seed))]
        flavours = values.FLAVOURS if len(example.data) < len(example.inputs) else values.FLAVOURS[:1]
        return [*((flavour, variations.usual) for flavour in flavours), *cases]

    def cases(self, window: Sequence[int], quick: bool) -> list[Case]:
        """`window` has the steps of the built code."""
        return sweep(self._steps(window), len(self.sample.plan.inputs), quick, len(self._values_cases))

    def _steps(self, window: Sequence[int]) -> dict[str, int]:
        """The unrolled step of each axis: what the built code says of its `window`, or more."""
        plan = self.sample.plan
        lanes = _UNROLLED_BYTES // min(info.dtype.size for info in (*plan.inputs, *plan.outputs) if info)
        if isinstance(self._calls, OperatorCalls):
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

    def usual(self, size: int) -> Problem | None:
        """A plain problem of that size along the innermost axis, with the author's own parameters."""
        return self._make("plain", self.axes[0], size, may_vary=False)

    def _make(self, kind: str, axis: str, size: int, may_vary: bool = True) -> Problem | None:
        rng = np.random.default_rng([self._seed, size, zlib.crc32(f"{kind} {axis}".encode())])
        variations = self._calls.variations
        # Beside an operator's special values, a share of the largest result is no useful tolerance.
        may_vary = may_vary and (kind != "special" or isinstance(self.subject, Kernel))
        flavour, choices = "", [variations.usual]
        if kind == "values":
            flavour, arguments = self._values_cases[(size - FIRST_VALUES_SIZE) % len(self._values_cases)]
            choices = [arguments]
        elif may_vary and size and size % _USUAL_EVERY != 1:
            choices.insert(0, variations.drawn(rng))
        for arguments in choices:
            if found := self._call(arguments, kind, axis, size, rng):
                example, plan = found
                special = kind == "special" and not example.finite
                filling = "plain" if kind == "special" and example.finite else flavour or kind
                arrays = input_arrays(self.subject, example, plan, filling, rng)
                if self._flushes:
                    arrays = [array if array is None else values.without_tiny(array) for array in arrays]
                is_unusual = bool(flavour) or arguments is not variations.usual
                return Problem(self.subject, example, plan, arrays, special, is_unusual)
        return None

    def _call(
        self, arguments: Arguments, kind: str, axis: str, size: int, rng: np.random.Generator
    ) -> tuple[Example, Plan] | None:
        calls = self._calls
        outputs: list[TensorInfo] = []
        if isinstance(calls, OperatorCalls):
            example = calls.example(size)
        else:
            infos = calls.infos(arguments, axis, size, rng) if calls.axes or not size else None
            if infos is None and kind == "values":  # any size will do
                infos = calls.infos(arguments, None, size, rng)
            if infos is None:
                return None
            example, outputs = self._kernel_example(calls, infos, arguments)
        is_usual = arguments is calls.variations.usual
        if kind == "broadcast":
            example = replace(example, inputs=_broadcast(example.inputs, self.sample.results, size, rng))
        if isinstance(calls, OperatorCalls) and not is_usual:
            return calls.varied(example, arguments)
        try:
            return example, operators.plan(self.subject, example.inputs, example.arguments, outputs)
        except ArgumentError:
            if is_usual:
                raise
            return None  # a requirement on parameters and scales together

    @staticmethod
    def _kernel_example(
        calls: KernelCalls, infos: Mapping[str, TensorInfo], arguments: Arguments
    ) -> tuple[Example, list[Any]]:
        inputs: list[TensorInfo | None] = []
        outputs = []
        for name, operand in calls.kernel.operands.items():
            own = [infos[member.name] for member in calls.variant.members if member.operand == name]
            if operand.role == "output":
                outputs += own
            else:
                inputs += own if own or operand.variadic else [None]
        return Example(inputs, arguments), outputs


def _broadcast(
    inputs: Sequence[Any], written: Container[Storage], turn: int, rng: np.random.Generator
) -> list[Any]:
    """The inputs take turns to repeat along their last axis; any may repeat along the others."""
    read = [
        at for at, info in enumerate(inputs) if info and info.rank and Storage("input", at) not in written
    ]
    changed = list(inputs)
    for at in read:
        kept = rng.random(inputs[at].rank) < _SHARE_OF_STRIDES_KEPT
        kept[-1] = at != read[turn % len(read)]
        changed[at] = restrided(inputs[at], (kept * np.array(inputs[at].strides)).tolist())
    return changed
