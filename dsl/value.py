"""Traced values, and the rules by which their types combine."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias, Union

import numpy as np

from . import build
from .dtypes import DType, as_dtype, boolean, f16, f32, s64
from .errors import KernelError
from .graph import Node
from .poly import Poly, poly
from .recorder import count_value, note_frame, note_operation, note_origin, recorder

_HIGHEST_EXPONENT = 64
_INDEX_SHIFTS = 32  # an index that is shifted by less stays an index
MAX_DEPTH = 1500
INDEX_LIMIT = 1 << 48  # of the numbers in an index, and of int parameters
MAX_INDEX_LENGTH = 2000  # in characters, multiplied out

Operand: TypeAlias = Union["Value", int, float]


class Value:
    """One element's worth of a computation, or an index.

    Axes, extents and `int` and `float` parameters are weak: like Python numbers, they take the type of
    what they meet. An f16 value is held in f32, and rounded where it is stored or passed to `astype`.
    """

    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, node: Node, dtype: DType | None = None, *, weak: bool = False) -> None:
        if node.depth > MAX_DEPTH:
            raise KernelError(
                f"this expression is more than {MAX_DEPTH} operations deep",
                "write long sums with dsl.sum over an axis, not with a Python loop",
            )
        count_value()
        self.node = build.cast(node, f32) if node.dtype == f16 else node
        self.dtype = dtype or node.dtype
        self.weak = weak
        self.fusable = True

    def __repr__(self) -> str:
        return f"<traced {self.index if self.index is not None else self.dtype}>"

    @property
    def index(self) -> Poly | None:
        """The polynomial, if this is made of axes, extents and integer parameters alone."""
        if not self.weak or self.dtype != s64:
            return None
        if self.node.op == "const":
            return poly(self.node.value)
        return self.node.attr if self.node.op == "index" else None

    def astype(self, dtype: Any, *, saturate: bool = False) -> Value:
        """Between integers this wraps, unless `saturate`. From a float it truncates and saturates."""
        target = as_dtype(dtype).storage
        node, held = self.node, held_as(target)
        note_origin("cast")
        if self.dtype == boolean:
            node = build.make("select", node, build.const(1, held), build.const(0, held))
        elif self.index is not None and not (saturate and target.is_integer):
            node = build.index(self.index, held)
        elif saturate and self.dtype.is_integer and target.is_integer:
            node = build.make("cast_sat", node, dtype=held)
        return Value(build.cast(build.cast(node, held), target), target)

    def view(self, dtype: Any) -> Value:
        """The same bits as another type of the same width."""
        target = as_dtype(dtype).storage
        if target.bits != self.dtype.bits or self.dtype == boolean:
            raise KernelError(f"{self.dtype} cannot be viewed as {target}", "convert it with .astype()")
        return Value(build.make("bitcast", build.cast(self.node, self.dtype), dtype=target), target)

    def __bool__(self) -> bool:
        if self.node.op == "const":
            return bool(self.node.value)
        raise KernelError(
            "Python cannot branch on a traced value: it is not known until the kernel runs",
            "use dsl.where(condition, a, b), dsl.maximum or dsl.minimum, and & | ~ for and, or, not",
        )

    def __index__(self) -> int:
        if self.node.op == "const" and self.dtype.is_integer:
            return int(self.node.value)
        self._not_a_number()

    def __float__(self) -> float:
        return float(self.node.value) if self.node.op == "const" else self._not_a_number()

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        self._not_a_number()

    def _not_a_number(self) -> NoReturn:
        raise KernelError(
            "a traced value is not a Python number",
            "use the functions of dsl in place of math or numpy, and dsl.sum in place of a loop; "
            "to look it up in an array or a list, write dsl.table(ARRAY)[index]; "
            "to make a parameter or an extent a number, name it in static=",
        )

    def __add__(self, other: Operand) -> Value:
        return _sum(self, other, 1)

    def __radd__(self, other: Operand) -> Value:
        return _sum(other, self, 1)

    def __sub__(self, other: Operand) -> Value:
        return _sum(self, other, -1)

    def __rsub__(self, other: Operand) -> Value:
        return _sum(other, self, -1)

    def __mul__(self, other: Operand) -> Value:
        return on_indices(operator.mul, self, other, otherwise=lambda: primitive("mul", self, other))

    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Value:
        return _quotient(self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return _quotient(other, self)

    def __floordiv__(self, other: Operand) -> Value:
        return _floored(self, other)[0]

    def __rfloordiv__(self, other: Operand) -> Value:
        return _floored(other, self)[0]

    def __mod__(self, other: Operand) -> Value:
        return _floored(self, other)[1]

    def __rmod__(self, other: Operand) -> Value:
        return _floored(other, self)[1]

    def __pow__(self, exponent: int) -> Value:
        if not isinstance(exponent, int) or not 0 < exponent <= _HIGHEST_EXPONENT:
            raise KernelError(
                f"** takes a whole exponent from 1 to {_HIGHEST_EXPONENT}",
                "use dsl.power(x, y) or dsl.sqrt(x)",
            )
        if exponent == 1:
            return self
        square = (self * self) ** (exponent // 2)
        return square * self if exponent % 2 else square

    def __neg__(self) -> Value:
        return on_indices(operator.neg, self, otherwise=lambda: primitive("neg", self))

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return self if self.dtype.kind == "uint" else primitive("abs", self)

    def __invert__(self) -> Value:
        return primitive("not", self, takes="bits")

    def __and__(self, other: Operand) -> Value:
        mask = other if isinstance(other, int) else 0
        if self.index is not None and mask > 0 and (mask + 1).bit_count() == 1:  # it stays an index
            return self % (mask + 1)
        return primitive("and", self, other, takes="bits")

    def __or__(self, other: Operand) -> Value:
        return primitive("or", self, other, takes="bits")

    def __xor__(self, other: Operand) -> Value:
        return primitive("xor", self, other, takes="bits")

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __lshift__(self, count: Operand) -> Value:
        return shift("shl", self, count)

    def __rlshift__(self, other: Operand) -> Value:
        return shift("shl", other, self)

    def __rshift__(self, count: Operand) -> Value:
        if self.index is not None and isinstance(count, int) and 0 <= count < _INDEX_SHIFTS:
            return self // (1 << count)
        return shift("shr", self, count)

    def __rrshift__(self, other: Operand) -> Value:
        return shift("shr", other, self)

    def __lt__(self, other: Operand) -> Value:
        return _compare("lt", self, other)

    def __le__(self, other: Operand) -> Value:
        return _compare("le", self, other)

    def __gt__(self, other: Operand) -> Value:
        return _compare("lt", other, self)

    def __ge__(self, other: Operand) -> Value:
        return _compare("le", other, self)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return _compare("eq", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return ~_compare("eq", self, other)


def held_as(dtype: DType) -> DType:
    """The type in which values of `dtype` are computed."""
    return f32 if dtype == f16 else dtype.storage


def _moderate(index: Poly) -> Poly:
    """Indices are computed in 64 bits, and must not wrap."""
    if index.symbols and max(map(abs, index.terms.values())) >= INDEX_LIMIT:
        raise KernelError(
            "this index has a number of over 48 bits",
            "compute it as a value: convert its parts with .astype(dsl.s64)",
        )
    return index


def from_index(index: Poly) -> Value:
    if len(str(index)) > MAX_INDEX_LENGTH:
        raise KernelError(
            f"multiplied out, this index is over {MAX_INDEX_LENGTH} characters long",
            "compute it as a value: convert its parts with .astype(dsl.s32)",
        )
    return Value(build.index(_moderate(index), s64), weak=True)


def index_of(operand: object) -> Poly | None:
    if isinstance(operand, Value):
        return operand.index
    return poly(int(operand)) if isinstance(operand, int | np.integer) and type(operand) is not bool else None


def on_indices(combine: Callable[..., Poly], *operands: Operand, otherwise: Callable[[], Value]) -> Value:
    indices = [index_of(operand) for operand in operands]
    return otherwise() if any(index is None for index in indices) else from_index(combine(*indices))


def unify(*operands: Operand) -> tuple[list[Node], DType, bool]:
    """The operands as nodes of their common type, that type, and whether it is still weak."""
    note_frame()
    strong = list(dict.fromkeys(x.dtype for x in operands if isinstance(x, Value) and not x.weak))
    if len(strong) > 1:
        fix = "use dsl.where(condition, a, b)" if boolean in strong else "convert one with .astype(dsl.{})"
        raise KernelError(
            f"mixed types: {strong[0]} and {strong[1]}",
            fix.format(max(strong, key=lambda dtype: (dtype.is_float, dtype.bits))),
        )
    dtype = strong[0] if strong else f32 if any(map(_is_float, operands)) else s64
    return [as_node(operand, dtype) for operand in operands], dtype, not strong


def _is_float(operand: object) -> bool:
    return operand.dtype.is_float if isinstance(operand, Value) else isinstance(operand, float | np.floating)


def as_node(operand: Operand, dtype: DType) -> Node:
    """A weak value, a Python number or a value of `dtype`, as a node of the type that computes it."""
    held = held_as(dtype)
    if not isinstance(operand, Value | int | float | np.number | np.bool_):
        kind = type(operand).__name__
        fix = "read an element, as in src[h, w]" if kind == "Tensor" else "pass a traced value or a number"
        raise KernelError(f"a {kind} cannot take part in arithmetic", fix)
    if isinstance(operand, Value) and not operand.weak:
        if operand.dtype != dtype.storage:
            fix = (
                "use dsl.where(condition, a, b)" if operand.dtype == boolean else f"add .astype(dsl.{dtype})"
            )
            raise KernelError(f"mixed types: {dtype.storage} is needed, but this is {operand.dtype}", fix)
        return operand.node
    if dtype == boolean and not isinstance(operand, bool | np.bool_):
        raise KernelError("mixed types: a condition and a number", "use dsl.where(condition, a, b)")
    if _is_float(operand) and not dtype.is_float:
        raise KernelError(f"mixed types: {dtype} and a float", "convert the integer with .astype(dsl.f32)")
    if isinstance(operand, Value):
        return _weak_as(operand, dtype)
    if dtype.is_integer and not dtype.min <= operand <= dtype.max:
        raise KernelError(f"{operand} does not fit in {dtype}", "widen the other operand with .astype()")
    return build.const(float(operand) if dtype.is_float else operand, held)


def _weak_as(value: Value, dtype: DType) -> Node:
    if (index := value.index) is not None:
        if dtype.is_integer and dtype.bits < 32 and index.symbols:
            recorder().require_to_fit(index, dtype)
        return build.index(index, held_as(dtype)) if index.symbols else as_node(index.offset, dtype)
    if value.node.op == "select" and value.dtype == s64:  # so that it is not computed in 64 bits
        condition, *choices = value.node.args
        return build.make("select", condition, *(_weak_as(Value(each, weak=True), dtype) for each in choices))
    return build.cast(value.node, held_as(dtype))


_TAKES: dict[str, tuple[tuple[str, ...], str]] = {
    "numbers": (("int", "uint", "float"), "turn the condition into a number with dsl.where"),
    "floats": (("float",), "convert with .astype(dsl.f32)"),
    "integers": (("int", "uint"), "convert with .astype(dsl.s32)"),
    "bits": (("int", "uint", "bool"), "take a float's bits with .view(dsl.u32); put comparisons in brackets"),
}


def primitive(op: str, *operands: Operand, takes: str = "numbers") -> Value:
    nodes, dtype, weak = unify(*operands)
    if weak and takes == "floats":
        nodes, dtype = [as_node(operand, f32) for operand in operands], f32
    kinds, fix = _TAKES[takes]
    if dtype.kind not in kinds:
        raise KernelError(f"this operation takes {takes}, not {dtype}", fix)
    node = build.make(op, *nodes)
    note_operation(op, nodes)
    return Value(node) if node.dtype == boolean else Value(node, dtype, weak=weak)


def _sum(left: Operand, right: Operand, sign: int) -> Value:
    return on_indices(lambda a, b: a + b * sign, left, right, otherwise=lambda: _fused(left, right, sign))


def _fused(left: Operand, right: Operand, sign: int) -> Value:
    """In f32 a product that is added is fused here, once for every target and compiler."""
    (first, second), dtype, weak = unify(left, right)

    def is_product(operand: Operand, node: Node) -> bool:
        return node.op == "mul" and node.dtype == f32 and isinstance(operand, Value) and operand.fusable

    def signed(node: Node) -> Node:
        return node if sign > 0 else build.make("neg", node)

    if is_product(right, second):
        a, b = second.args
        factors = (a, signed(b)) if b.op == "const" else (signed(a), b)
        return Value(build.make("fma", *factors, first), dtype, weak=weak)
    if is_product(left, first):
        return Value(build.make("fma", *first.args, signed(second)), dtype, weak=weak)
    return primitive("add" if sign > 0 else "sub", left, right)


def _quotient(left: Operand, right: Operand) -> Value:
    _, dtype, weak = unify(left, right)
    if dtype.is_integer and not weak:
        raise KernelError(
            f"/ on {dtype} could mean several things",
            "use // to floor, dsl.truncate_divide to round toward zero, or .astype(dsl.f32) first",
        )
    return primitive("div", left, right, takes="floats")


def _floored(left: Operand, right: Operand) -> tuple[Value, Value]:
    dividend, divisor = index_of(left), index_of(right)
    if dividend is not None and divisor is not None:
        if divisor.symbols & recorder().extents.keys() or (not divisor.symbols and divisor.offset < 1):
            raise KernelError(
                f"an index cannot be divided by {divisor}", "divide by a positive number, extent or parameter"
            )
        recorder().require(build.test(divisor - 1), f"{divisor} must be at least 1")
        return from_index(dividend // divisor), from_index(dividend % divisor)
    quotient = primitive("div", left, right, takes="integers")
    number = right if isinstance(right, int) else 0
    if isinstance(left, Value) and number > 0 and number.bit_count() == 1:
        return left >> number.bit_length() - 1, left & number - 1
    remainder = left - quotient * right
    if quotient.dtype.kind == "uint":
        return quotient, remainder
    rounded_up = ((remainder < 0) & _compare("lt", 0, right)) | ((remainder > 0) & _compare("lt", right, 0))
    one = Value(build.make("select", rounded_up.node, *unify(1, 0, quotient)[0][:2]), weak=quotient.weak)
    return quotient - one, remainder + one * right


def shift(op: str, value: Operand, count: Operand) -> Value:
    """Counts are taken modulo the type's width."""
    (_, count_node), dtype, weak = unify(value, count)
    if dtype.is_integer and count_node.op == "const" and not 0 <= count_node.value < dtype.bits:
        raise KernelError(f"a {dtype} cannot shift by {count_node.value}", f"use 0 to {dtype.bits - 1}")
    masked = primitive("and", Value(count_node, dtype, weak=weak), dtype.bits - 1, takes="integers")
    return primitive(op, value, masked, takes="integers")


def _compare(op: str, left: Operand, right: Operand) -> Value:
    low, high = index_of(left), index_of(right)
    if low is None or high is None:
        return primitive(op, left, right)
    gap = _moderate(high - low)
    if op == "eq":
        return Value(build.make("and", build.test(gap), build.test(-gap)))
    return Value(build.test(gap - (op == "lt")))
