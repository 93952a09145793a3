"""The declaration of a kernel."""

from __future__ import annotations

import copy
import inspect
import itertools
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, Literal, TypeVar, get_args

from .dtypes import DType, as_dtype, f32
from .errors import KernelError, author_line
from .operands import DST, INT, OperandDeclaration, parameters_of

Leftover = Literal["scalar", "partial", "overlap", "padded"]
TARGETS = ("neon", "opencl")
MAX_STEP_POINTS = 1024
MAX_OUTPUTS = INT - DST  # their slots in a pack end where those of temporaries start

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Kernel:
    """A kernel's operands, parameters, body and schedule. Make one with @dsl.kernel."""

    def __init__(
        self,
        body: Callable[..., None],
        operands: Mapping[str, OperandDeclaration],
        dtypes: Sequence[DType],
        steps: Mapping[str, Any],
        leftover: Any,
        static: Iterable[str],
        name: str | None,
        where: tuple[str, int],
    ) -> None:
        self.body, self.where = body, where
        self._check_kinds(operands, steps, name)
        self.operands = dict(operands)
        self.name = name or body.__name__.strip("_")
        self.__doc__ = body.__doc__
        self.dtypes = tuple(map(as_dtype, _listed(dtypes)))
        self.static = frozenset(_listed(static))
        self.parameters = parameters_of(body, lambda parameter: parameter.name in operands)
        self.reference_function: Callable[..., Any] | None = None
        per_target = steps and all(isinstance(value, Mapping) for value in steps.values())
        self.steps: dict[str, Mapping[str, int]] = (
            dict(steps) if per_target else dict.fromkeys(TARGETS, steps)
        )
        self.leftover: dict[str, str] = (
            dict(leftover)
            if isinstance(leftover, Mapping)
            else dict.fromkeys(TARGETS if leftover else (), leftover)
        )
        self._check_operands()
        self._check_variadic()
        self._check_schedule()

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    def error(self, problem: str, fix: str) -> KernelError:
        return KernelError(problem, fix, self.where)

    @property
    def labels(self) -> set[str]:
        return {label for operand in self.operands.values() for label in operand.labels}

    def _check_kinds(self, operands: object, steps: object, name: object) -> None:
        if not (inspect.isfunction(self.body) or inspect.ismethod(self.body)):
            raise self.error(f"a kernel's body is a function, not {self.body!r:.80}", "decorate a def")
        for keyword, given, kind, example in (
            ("operands", operands, Mapping, '{"src": dsl.Input("h w"), "dst": dsl.Output("h w")}'),
            ("steps", steps, Mapping, '{"w": 16}'),
            ("name", name or "", str, '"blur"'),
        ):
            if not isinstance(given, kind):
                raise self.error(f"{keyword} is {given!r:.80}", f"write it as in {keyword}={example}")

    def _check_variadic(self) -> None:
        variadic = [name for name, operand in self.operands.items() if operand.variadic]
        if len(variadic) > 1:
            raise self.error(
                f"{self.name} has several variadic operands, so a call cannot tell which tensor is whose",
                "keep one, and split its list in the body",
            )
        for name, operand in self.operands.items():
            if not operand.variadic and any("#" in label for label in operand.labels):
                raise self.error(f"{name} is one tensor, but has an axis with #", "add variadic=True")
        # Its tensors and their own axes get numbered names.
        stems = [f"{name}_" for name in variadic] + [label[:-1] for label in self.labels if "#" in label]
        for stem, name in itertools.product(stems, sorted({*self.operands, *self.labels})):
            if name.startswith(stem) and name.removeprefix(stem).isdecimal():
                raise self.error(f"{name} is the name of a part of {variadic[0]}", "rename it")

    def _check_operands(self) -> None:
        accepted = inspect.signature(self.body).parameters
        for name, operand in self.operands.items():
            if not isinstance(operand, OperandDeclaration):
                raise self.error(
                    f"operand {name} is not declared", 'use dsl.Input("h w") or dsl.Output("h w")'
                )
            if name not in accepted:
                raise self.error(f"{self.name} has no argument for operand {name}", f"add {name}: dsl.Tensor")
        for name, parameter in self.parameters.items():
            if getattr(parameter.annotation, "__name__", "") == "Tensor":
                raise self.error(f"{name} is not among the operands", f'add "{name}": dsl.Input(...)')
            if name in ("out", "dtype", "quantization"):
                raise self.error(f"calls use the keyword {name} themselves", "rename the parameter")
        roles = [operand.role for operand in self.operands.values()]
        if set(roles) <= {"input"}:
            raise self.error(f"{self.name} has no output", "declare an operand as dsl.Output(...)")
        if roles.count("output") > MAX_OUTPUTS:
            raise self.error(f"{self.name} has over {MAX_OUTPUTS} outputs", "split it into several kernels")
        if not self.dtypes:
            raise self.error(f"{self.name} has no type", "list one, as in dtypes=[dsl.f32]")
        for name in self.static - self.labels - self.parameters.keys():
            raise self.error(f"static names {name!r}, which is no axis or parameter", "correct the name")

    def _check_schedule(self) -> None:
        for target in (self.steps.keys() | self.leftover.keys()) - set(TARGETS):
            raise self.error(f"unknown target {target!r}", f"use {' or '.join(TARGETS)}")
        for policy in self.leftover.values():
            if policy not in get_args(Leftover):
                raise self.error(
                    f"unknown leftover policy {policy!r}", f"use {', '.join(get_args(Leftover))}"
                )
        outputs = [operand for operand in self.operands.values() if operand.role != "input"]
        axes = ["...", *outputs[0].labels] if outputs[0].batched else [*outputs[0].labels]
        for steps in self.steps.values():
            points = 1
            for axis, step in steps.items():
                if axis not in axes:
                    raise self.error(f"steps names {axis!r}, not an output axis", f"use {', '.join(axes)}")
                if not isinstance(step, int) or step < 1:
                    raise self.error(f"the step of {axis} is {step!r}", "give a whole number from 1")
                points *= step
            if points > MAX_STEP_POINTS:
                raise self.error(f"one step covers {points} elements", f"cover at most {MAX_STEP_POINTS}")

    @property
    def declaration(self) -> str:
        try:
            return textwrap.dedent(inspect.getsource(self.body)).strip()
        except OSError:  # typed at a prompt
            return f"def {self.name}{inspect.signature(self.body)}: ..."

    def reference(self, function: _Function) -> _Function:
        """Decorate the numpy function to check against. It takes the inputs, then the parameters."""
        self.reference_function = function
        return function

    def fixing(self, *names: str) -> Kernel:
        """This kernel with more extents and parameters static."""
        if self.static.issuperset(names):
            return self
        fixed = copy.copy(self)
        fixed.static = self.static | set(names)
        fixed._check_operands()
        return fixed

    def _identity(self) -> tuple[object, ...]:
        return self.body, id(self.operands), self.static

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())


def _listed(given: Any) -> list[Any]:
    """One name or type may stand without brackets."""
    return [*given] if isinstance(given, list | tuple | Set | Iterator) else [given]


def kernel(
    *,
    operands: Mapping[str, OperandDeclaration],
    dtypes: Sequence[DType] = (f32,),
    steps: Mapping[str, int] | Mapping[str, Mapping[str, int]] | None = None,
    leftover: Leftover | Mapping[str, Leftover] | None = None,
    static: Iterable[str] = (),
    name: str | None = None,
) -> Callable[[Callable[..., None]], Kernel]:
    """Declare a kernel. The body says what one element of each output is.

    `steps` gives the elements of each output axis that one step computes ("..." is the last batch axis), and
    `leftover` what to do with the rest of a row; each may be given per target, or left to the generator.
    The extents and parameters named in `static` are Python numbers in the body and constants in the code.
    """
    where = author_line()
    return lambda body: Kernel(body, operands, dtypes, steps or {}, leftover, static, name, where)
