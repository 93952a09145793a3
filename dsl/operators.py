"""Operators: Python functions that check a call, infer its outputs and choose kernels for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .call import call
from .dtypes import Array, DType, as_dtype
from .errors import ArgumentError
from .info import Quantization, TensorInfo
from .kernels import Kernel
from .operands import check_arguments, parameters_of
from .plan import Plan

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Tolerance:
    """An element passes within `ulps` of the output's type plus `absolute` plus `of_largest` times the
    largest expected magnitude. For integers an ulp is one step.

    With `only_at_ties`, a quantized element gets that allowance only where its real value is almost halfway
    between two steps. That suits a kernel that computes in floats and rounds once.
    """

    ulps: float = 0
    absolute: float = 0
    of_largest: float = 0
    only_at_ties: bool = field(default=False, repr=False)  # the repr stays as it was released


@dataclass(frozen=True)
class Example:
    """One call of an operator, for `check` to run and for `emit` to learn its kernels from.

    An input that is only described is filled with random values, and with infinities, NaN and the type's
    extremes too unless `finite`. `data` holds the values of the others, by position.
    """

    inputs: Sequence[TensorInfo | None]
    arguments: Mapping[str, Any] = field(default_factory=dict)  # may hold dtype and quantization too
    data: Mapping[int, Array] = field(default_factory=dict)
    finite: bool = False
    tolerance: Tolerance = Tolerance()


@dataclass(frozen=True)
class Form:
    """A type, and the arguments that select one kind of code."""

    dtype: DType
    options: Mapping[str, Any] = field(default_factory=dict)


class Operator:
    """Make one with @dsl.operator."""

    def __init__(self, body: Callable[..., None], forms: Sequence[Form], acl: str, name: str | None) -> None:
        self.body, self.forms, self.acl = body, tuple(forms), acl
        self.name = name or body.__name__.strip("_")
        self.__doc__ = body.__doc__
        self.parameters = parameters_of(body, lambda parameter: parameter.kind != parameter.KEYWORD_ONLY)
        declared = list(inspect.signature(body).parameters.values())[1:]
        self.inputs = [parameter for parameter in declared if parameter.name not in self.parameters]
        self.reference_function: Callable[..., Any] | None = None
        self.example_function: Callable[..., Example] | None = None

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    @property
    def dtypes(self) -> tuple[DType, ...]:
        return tuple(dict.fromkeys(form.dtype for form in self.forms))

    def reference(self, function: _Function) -> _Function:
        """Decorate the numpy function to check against: (plan, *input arrays, **arguments) -> output(s).

        It gets every argument, defaults included, and finds quantization in plan.inputs and plan.outputs.
        Floats may come back in any precision; they are rounded to the output's type.
        """
        self.reference_function = function
        return function

    def example(self, function: _Function) -> _Function:
        """Decorate the maker of examples: (dtype, width, rng, **options) -> Example.

        `width`, from 0 up, is the extent of the output's last axis, as far as the operator allows. Examples
        of one form should use the same few kernels whatever the width and the random choices.
        """
        self.example_function = function
        return function

    def make_example(self, form: Form, width: int, seed: int = 0) -> Example:
        if self.example_function is None:
            raise ArgumentError(f"{self.name} has no example; add one with @{self.name}.example")
        return self.example_function(form.dtype, width, np.random.default_rng([seed, width]), **form.options)


def operator(
    *, forms: Sequence[Form] = (), acl: str = "", name: str | None = None
) -> Callable[[Callable[..., None]], Operator]:
    """Declare an operator: a function (plan, *input views, *, **arguments) that fills in the plan.

    `forms` are what `check` runs and `emit` writes by default, and `acl` is its name in Compute Library.
    """
    return lambda body: Operator(body, forms, acl, name)


def plan(
    subject: Kernel | Operator,
    inputs: Sequence[TensorInfo | None],
    arguments: Mapping[str, Any] | None = None,
    outputs: Sequence[TensorInfo | None] = (),
    *,
    keeps_loops: bool = False,
) -> Plan:
    """Check a call and infer its outputs. Beside the subject's own, `arguments` may hold the output's
    `dtype` and `quantization`. An InOut operand is among the inputs, and gives no output."""
    given = dict(arguments or {})
    dtype, quantization = given.pop("dtype", None), given.pop("quantization", None)
    if not isinstance(quantization, Quantization | None):
        raise ArgumentError(f"{subject.name}: quantization must be a dsl.Quantization(scale, zero_point)")
    made = Plan(inputs, outputs, None if dtype is None else as_dtype(dtype), quantization)
    made.keeps_loops = keeps_loops
    if isinstance(subject, Kernel):
        _plan_kernel(made, subject, given)
    else:
        _plan_operator(made, subject, given)
    if len(outputs) > len(made.outputs):
        raise ArgumentError(f"{subject.name} has {len(made.outputs)} output(s), but got {len(outputs)}")
    return made


def _plan_operator(made: Plan, subject: Operator, given: dict[str, Any]) -> None:
    arguments = check_arguments(subject.name, subject.parameters, given)
    views = made.input_views()
    if not any(declared.kind == declared.VAR_POSITIONAL for declared in subject.inputs):
        names = ", ".join(declared.name for declared in subject.inputs) or "no tensor"
        if len(views) > len(subject.inputs):
            raise ArgumentError(f"{subject.name} takes {names}, but got {len(views)} tensors")
    for at, declared in enumerate(subject.inputs):
        if declared.default is declared.empty and (at >= len(views) or views[at] is None):
            raise ArgumentError(f"{subject.name}: the operand {declared.name} is missing")
    try:
        subject.body(made, *views, **arguments)
    except ArgumentError as error:
        raise ArgumentError(f"{subject.name}: {str(error).removeprefix(subject.name + ': ')}") from None


def _plan_kernel(made: Plan, kernel: Kernel, given: dict[str, Any]) -> None:
    views = made.input_views()
    read = [name for name, operand in kernel.operands.items() if operand.role != "output"]
    written = [name for name in kernel.operands if name not in read]
    tensors: dict[str, Any] = {}
    for at, name in enumerate(read):
        count = len(views) - len(read) + at + 1 if kernel.operands[name].variadic else 1
        taken, views = views[:count], views[count:]
        tensors[name] = taken if kernel.operands[name].variadic else next(iter(taken), None)
    if views:
        raise ArgumentError(f"{kernel.name} takes {', '.join(read)}, but got {len(made.inputs)} tensors")
    infos = {
        name: [v.info for v in t] if isinstance(t, list) else t and t.info for name, t in tensors.items()
    }
    infos |= {name: made.given_output(at) for at, name in enumerate(written)}
    checked = call(kernel, infos, given, made.dtype, made.quantization)
    for name in written:
        info = checked.infos[name]
        tensors[name] = made.output(info.shape, info.dtype, info.quantization)
    made.add(checked, tensors)
