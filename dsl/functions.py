"""Elementwise functions that map onto one primitive or a few. They carry numpy's names."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

from . import build
from .dtypes import DType, as_dtype, boolean, f32, plain, s16, s32
from .errors import KernelError
from .graph import Function, Node, walk
from .poly import greatest, least
from .recorder import Recorder, note_rounded_product, recorder
from .value import Operand, Value, as_node, held_as, on_indices, primitive, shift, unify

_Parameters = ParamSpec("_Parameters")


def constant(number: Operand, dtype: Any) -> Value:
    """A number, an index or a parameter as a value of exactly this type."""
    target = as_dtype(dtype).storage
    return Value(as_node(number, target), target)


def where(condition: Value | bool, chosen: Operand, other: Operand) -> Value:
    """`chosen` where the condition holds, else `other`. Both are computed."""
    if isinstance(condition, Value) and condition.dtype != boolean:
        raise KernelError(f"a condition is needed, not a {condition.dtype}", "compare it, as in x != 0")
    nodes, dtype, weak = unify(chosen, other)
    return Value(build.make("select", as_node(condition, boolean), *nodes), dtype, weak=weak)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller value; NaN if either is NaN."""
    return on_indices(least, a, b, otherwise=lambda: primitive("min", a, b))


def maximum(a: Operand, b: Operand) -> Value:
    """The larger value; NaN if either is NaN."""
    return on_indices(greatest, a, b, otherwise=lambda: primitive("max", a, b))


def clip(x: Operand, low: Operand, high: Operand) -> Value:
    """`x` held to [low, high]; NaN stays NaN."""
    return minimum(maximum(x, low), high)


def absolute(x: Value) -> Value:
    """The magnitude. The lowest integer wraps to itself."""
    return abs(x)


def sqrt(x: Operand) -> Value:
    """The square root, correctly rounded."""
    return primitive("sqrt", x, takes="floats")


def reciprocal(x: Operand) -> Value:
    """1 / x, correctly rounded."""
    return primitive("div", 1, x, takes="floats")


def floor(x: Operand) -> Value:
    """Round down."""
    return primitive("floor", x, takes="floats")


def ceil(x: Operand) -> Value:
    """Round up."""
    return primitive("ceil", x, takes="floats")


def trunc(x: Operand) -> Value:
    """Round toward zero."""
    return primitive("trunc", x, takes="floats")


def rint(x: Operand) -> Value:
    """Round to nearest, ties to even."""
    return primitive("rint", x, takes="floats")


def round_away(x: Operand) -> Value:
    """Round to nearest, ties away from zero."""
    return primitive("round_away", x, takes="floats")


def isnan(x: Value) -> Value:
    """Whether `x` is NaN."""
    return x != x


def rounded(product: Value) -> Value:
    """The same product, but rounded before anything is added to it. Otherwise `a * b + c` is fused."""
    note_rounded_product()
    unfused = copy.copy(product)
    unfused.fusable = False
    return unfused


def truncate_divide(a: Operand, b: Operand) -> Value:
    """The integer quotient, rounded toward zero; 0 where `b` is 0."""
    return primitive("div", a, b, takes="integers")


def saturating_add(a: Operand, b: Operand) -> Value:
    """The integer sum, held to the type's range."""
    return primitive("add_sat", a, b, takes="integers")


def saturating_subtract(a: Operand, b: Operand) -> Value:
    """The integer difference, held to the type's range."""
    return primitive("sub_sat", a, b, takes="integers")


def absolute_difference(a: Operand, b: Operand) -> Value:
    """|a - b|, which cannot overflow: for signed integers it has the unsigned type of their width."""
    _, dtype, weak = unify(a, b)
    if weak or dtype.is_float:
        return abs(primitive("sub", a, b))
    return primitive("absolute_difference", a, b).view(plain("uint", dtype.bits))


def halving_add(a: Operand, b: Operand) -> Value:
    """(a + b) >> 1 of integers. The sum cannot overflow."""
    return primitive("halving_add", a, b, takes="integers")


def rounding_halving_add(a: Operand, b: Operand) -> Value:
    """(a + b + 1) >> 1 of integers. The sum cannot overflow."""
    return primitive("rounding_halving_add", a, b, takes="integers")


def rounding_shift(x: Operand, count: Operand) -> Value:
    """x / 2**count, to nearest with ties up. It cannot overflow."""
    return shift("shr_round", x, count)


def doubling_high_multiply(a: Operand, b: Operand) -> Value:
    """The product of two s16 or s32 fractions: a * b / 2**(bits - 1), ties up, saturated."""
    _only(unify(a, b)[1], s16, s32)
    return primitive("doubling_high", a, b)


def leading_zeros(x: Value) -> Value:
    """The count of zero bits above the highest one, for integers of up to 32 bits."""
    if x.dtype.bits > 32:
        raise KernelError(f"leading_zeros does not take {x.dtype}", "convert with .astype(dsl.u32)")
    return primitive("clz", x, takes="integers")


def popcount(x: Operand) -> Value:
    """The count of an integer's bits that are one, in its own type."""
    return primitive("popcount", x, takes="integers")


def _only(dtype: DType, *allowed: DType) -> None:
    """The error suggests the last of the allowed types."""
    if dtype not in allowed:
        raise KernelError(f"this function does not take {dtype}", f"convert with .astype(dsl.{allowed[-1]})")


def require(condition: Value | bool, message: str) -> None:
    """Refuse calls whose extents and parameters make `condition` false. It also helps to prove indices."""
    node = as_node(condition, boolean)
    if node.free & (recorder().extents.keys() | recorder().buffers.keys()):
        raise KernelError(
            "a requirement is checked before the kernel runs, so it cannot use an axis or an element",
            "state it with extents (tensor.shape) and parameters",
        )
    recorder().require(node, str(message))


def function(body: Callable[_Parameters, Value]) -> Callable[_Parameters, Value]:
    """Decorate a function of values so that it is emitted once, under its own name, and called."""
    signature = inspect.signature(body)
    if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in signature.parameters.values()):
        raise KernelError(
            f"{body.__name__} must take a fixed number of values", "name each, or remove @dsl.function"
        )

    @functools.cache
    def traced(names: tuple[str, ...], dtypes: tuple[DType, ...]) -> tuple[Function, DType]:
        parameters = [Node("scalar", dtype, attr=name) for name, dtype in zip(names, dtypes, strict=True)]
        with Recorder(set()) as scope:
            scope.frames = []
            bound = signature.bind_partial()
            bound.arguments.update(zip(names, map(Value, parameters), strict=True))
            result = body(*bound.args, **bound.kwargs)
            for frame in scope.frames:
                scope.note_names(frame)
        if scope.requirements:
            raise KernelError(f"{body.__name__} has a requirement", "call dsl.require in the kernel's body")
        if not isinstance(result, Value) or any(
            node.op in ("load", "index", "test", "reduce", "table", "stage", "scan")
            or (node.op == "scalar" and node not in parameters)
            for node in walk([result.node])
        ):
            raise KernelError(
                f"{body.__name__} must return one value, computed from its arguments alone",
                "pass it what it needs, or remove @dsl.function",
            )
        summary = (body.__doc__ or "").strip().split("\n")[0]
        name, shipped = body.__name__.strip("_"), body.__module__.startswith("acl_gen.")
        return Function(name, tuple(parameters), result.node, scope.names, summary, shipped), result.dtype

    @functools.wraps(body)
    def calling(*given: Any, **named: Any) -> Value:
        arguments = signature.bind(*given, **named).arguments
        if not (operands := [*arguments.values()]):
            raise KernelError(f"{body.__name__} is given no value", "pass one, or remove @dsl.function")
        strong = [x.dtype for x in operands if isinstance(x, Value) and not x.weak]
        dtypes = [x.dtype if isinstance(x, Value) and not x.weak else (*strong, f32)[0] for x in operands]
        traced_function, dtype = traced(tuple(arguments), tuple(map(held_as, dtypes)))
        node = build.call(traced_function, *map(as_node, operands, dtypes))
        return Value(
            node, dtypes[0] if held_as(dtypes[0]) == dtype else dtype, weak=not strong and dtype == f32
        )

    return calling
