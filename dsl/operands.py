"""Declarations of a kernel's operands and parameters."""

from __future__ import annotations

import functools
import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from .declared import Declared, explain
from .dtypes import DType, as_dtype
from .errors import ArgumentError, KernelError
from .sizes import is_variable, largest, smallest
from .trace import MAX_RANK
from .value import INDEX_LIMIT, Value

SRC, DST, INT, SRC_VEC = 0, 30, 50, 256
_FLOAT_LIMIT = 1 << 1023  # a larger Python integer may not convert


@dataclass(frozen=True)
class Between:
    """A range with both ends included, as in `gain: Annotated[float, dsl.Between(0, 2)]`.

    Calls with a value outside it are refused, and `check` draws values inside it. An end may be left out.
    """

    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        are_numbers = all(isinstance(end, numbers.Real) for end in (self.low, self.high))
        if not (are_numbers and self.low <= self.high and self.low < math.inf and self.high > -math.inf):
            raise KernelError(
                f"({self.low!r:.40}, {self.high!r:.40}) is no range",
                "give two numbers, the lower one first; math.inf leaves an end open",
            )

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"at least {self.low}"
        return f"at most {self.high}" if self.low == -math.inf else f"from {self.low} to {self.high}"


def _as_between(given: Any) -> Between | None:
    if isinstance(given, Between | None):
        return given
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise KernelError(f"between is {given!r:.80}", "give the two ends, as in between=(0, 1)")
    return Between(*given)


class OperandDeclaration(Declared):
    role: ClassVar[Literal["input", "output", "inout"]]
    labels: tuple[str, ...]
    batched: bool
    dtypes: tuple[DType, ...]
    constant: bool = False
    optional: bool = False
    variadic: bool = False
    scales_along: str | None = None
    with_padding: bool = False
    between: Between | None = None

    def __init__(self, axes: str, dtype: Any, **options: Any) -> None:
        labels = axes.replace(",", " ").split() if isinstance(axes, str) else ["?"]
        batched = labels[:1] == ["..."]
        labels = labels[batched:]
        named = [label for label in labels if not label.isdecimal()]
        if not all(label.removesuffix("#").isidentifier() for label in named) or len(labels) > MAX_RANK:
            raise KernelError(
                f"{axes!r} does not describe axes",
                f'give up to {MAX_RANK} names or numbers, as in "h w 3"; "..." may come first',
            )
        if options.get("scales_along") not in (None, *named):
            raise KernelError(f"scales_along is not one of {axes!r}", "name the axis that has the scales")
        options["between"] = _as_between(options.get("between"))
        given = dtype if isinstance(dtype, list | tuple) else ([dtype] if dtype is not None else [])
        super().__init__(labels=labels, batched=batched, dtypes=[*map(as_dtype, given)], **options)


class Input(OperandDeclaration):
    """A tensor that the kernel reads.

    `axes` are names or numbers; a leading "..." stands for any others. An axis that an output has too may
    broadcast. `dtype` is a type or a list of the types allowed; by default it is the kernel's own.
    A `constant` operand is packed ahead of time, with all that depends on constants alone. A missing
    `optional` one reaches the body as None, and a `variadic` one as a list; there "n#" names an axis
    that each tensor has for itself. `scales_along` allows one scale for each entry of that axis.
    `between` is the range of elements, as stored, that the kernel is meant for; `check` stays inside it.
    """

    role = "input"

    def __init__(
        self,
        axes: str,
        dtype: DType | Sequence[DType] | None = None,
        *,
        constant: bool = False,
        optional: bool = False,
        variadic: bool = False,
        scales_along: str | None = None,
        between: tuple[float, float] | Between | None = None,
    ) -> None:
        super().__init__(
            axes,
            dtype,
            constant=constant,
            optional=optional,
            variadic=variadic,
            scales_along=scales_along,
            between=between,
        )


class Output(OperandDeclaration):
    """A tensor of which the kernel writes every element."""

    role = "output"

    def __init__(self, axes: str, dtype: DType | Sequence[DType] | None = None) -> None:
        super().__init__(axes, dtype)


class InOut(OperandDeclaration):
    """A tensor that the kernel reads and updates. With `with_padding`, its axes span its padding too."""

    role = "inout"

    def __init__(
        self,
        axes: str,
        dtype: DType | Sequence[DType] | None = None,
        *,
        with_padding: bool = False,
        between: tuple[float, float] | Between | None = None,
    ) -> None:
        super().__init__(axes, dtype, with_padding=with_padding, between=between)


class Scalar(Value):
    """Annotates a run-time parameter of the kernel's type. `Annotated[Scalar, dsl.f64]` names another."""


@dataclass(frozen=True)
class Parameter:
    """`index`, `float` and `scalar` parameters, and tuples of them, are given at run time.
    Each value of a `static` one makes its own code."""

    name: str
    kind: Literal["index", "float", "scalar", "static"]
    annotation: Any
    default: Any
    dtype: DType | None = None

    @functools.cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(tuple[self.annotation], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[name-defined]

    @functools.cached_property
    def _has_range(self) -> bool:
        return any(isinstance(part, Between) for part in _annotation_leaves(self.annotation))

    def between(self, path: tuple[int, ...] = ()) -> Between:
        """The declared range of the number at that place in its tuples."""
        return _between(self.annotation, path) or Between()

    def check(self, value: Any) -> Any:
        """`value` as the annotated type, with lists as tuples."""
        if value is None and self.default is None:
            return None
        value = _as_tuples(value)
        if is_variable(value):
            for extreme in (smallest, largest):
                self.check(_with_numbers(value, extreme))
            return value
        try:
            if self.kind == "scalar" and not isinstance(value, int | float):
                raise ArgumentError(f"{self.name} must be a number, got {value!r:.80}")
            if self.kind != "scalar" and self.annotation is not Any:
                (value,) = self._adapter.validate_python((value,))
        except ValidationError as error:
            raise ArgumentError(f"{self.name}{explain(error).removeprefix('0')}") from None
        limit = INDEX_LIMIT if self.kind == "index" else _FLOAT_LIMIT
        if self.kind != "static" and any(isinstance(n, int) and abs(n) >= limit for _, n in leaves(value)):
            raise ArgumentError(f"{self.name} is too large: {value!s:.80}")
        for path, number in leaves(value) if self._has_range else ():
            between = self.between(path)
            if between == Between() or number is None:
                continue
            if not (isinstance(number, int | float) and between.low <= number <= between.high):
                raise ArgumentError(f"{self.name} must be {between}, got {value!s:.80}")
        return value


def _with_numbers(value: Any, number: Callable[[int], int]) -> Any:
    """With a number in the place of each Size."""
    return tuple(_with_numbers(part, number) for part in value) if type(value) is tuple else number(value)


def _as_tuples(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_as_tuples, value)) if type(value) in (list, tuple) else value


def leaves(value: Any, path: tuple[int, ...] = ()) -> list[tuple[tuple[int, ...], Any]]:
    """Each number in nested tuples, with its place."""
    if type(value) is not tuple:
        return [(path, value)]
    return [leaf for at, part in enumerate(value) for leaf in leaves(part, (*path, at))]


def parameters_of(
    function: Callable[..., Any], skip: Callable[[inspect.Parameter], bool]
) -> dict[str, Parameter]:
    found = {}
    for name, declared in inspect.signature(function).parameters.items():
        if skip(declared):
            continue
        if declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
            raise KernelError(f"{function.__name__} takes {declared}", "name each parameter")
        annotation = _evaluated(declared, function)
        if annotation is declared.empty:
            annotation = type(declared.default) if type(declared.default) in (int, float) else Any
        parts = _annotation_leaves(annotation) - {types.NoneType, ...}
        parts = {part for part in parts if not isinstance(part, Between)}
        dtype = next((part for part in parts if isinstance(part, DType)), None)
        kind: Any = "static"
        if Scalar in parts:
            kind = "scalar"
        elif parts and parts <= {int, float}:
            kind = "float" if float in parts else "index"
        found[name] = Parameter(name, kind, annotation, _as_tuples(declared.default), dtype)
    return found


def _evaluated(declared: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """The annotation, even if it is postponed. Those of tensors are never needed, and may be unknown."""
    if not isinstance(declared.annotation, str):
        return declared.annotation
    try:
        return eval(declared.annotation, inspect.unwrap(function).__globals__)
    except Exception as error:
        raise KernelError(
            f"the annotation of {declared.name} cannot be read: {error}",
            "import what it names at the top of the file",
        ) from None


def _annotation_leaves(annotation: Any) -> set[Any]:
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _annotation_leaves(args[0]) | {extra for extra in args if isinstance(extra, DType | Between)}
    if origin in (tuple, typing.Union, types.UnionType):
        return set().union(*map(_annotation_leaves, args))
    return {annotation}


def _between(annotation: Any, path: tuple[int, ...]) -> Between | None:
    """The innermost range on the way to a number."""
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        found = [_between(args[0], path), *(extra for extra in args if isinstance(extra, Between))]
    elif origin in (typing.Union, types.UnionType):
        found = [_between(each, path) for each in args]
    elif origin is tuple and path:
        at = 0 if ... in args else path[0]
        found = [_between(each, path[1:]) for each in args[at : at + 1]]
    else:
        found = []
    return next(filter(None, found), None)


def check_arguments(owner: str, parameters: dict[str, Parameter], given: dict[str, Any]) -> dict[str, Any]:
    """Every parameter's checked value, with defaults filled in."""
    for name in given.keys() - parameters.keys():
        raise ArgumentError(f"{owner} has no parameter {name!r}; it takes {', '.join(parameters) or 'none'}")
    checked = {}
    for name, parameter in parameters.items():
        if name not in given and parameter.default is inspect.Parameter.empty:
            raise ArgumentError(f"{owner} needs a value for {name}")
        try:
            checked[name] = parameter.check(given.get(name, parameter.default))
        except ArgumentError as error:
            raise ArgumentError(f"{owner}: {error}") from None
    return checked
