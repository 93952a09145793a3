"""Reductions over axes, and tables over the values of a byte."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from . import build
from .dtypes import boolean, f32, s32, u8
from .errors import KernelError
from .functions import isnan, where
from .graph import Axis, Node
from .poly import poly
from .recorder import note_origin, recorder
from .value import Operand, Value, as_node, from_index, index_of, unify

Axes = Value | Sequence[Value]


def axis(extent: Operand, name: str = "k") -> Value:
    """A new axis from 0 up to `extent`, to reduce over."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise KernelError(f"{name!r} is no name for an axis", 'give a word, such as "tap"')
    size = index_of(extent)
    if size is None or size.symbols & recorder().extents.keys():
        raise KernelError(
            "an axis needs an extent that is the same for every element",
            "give an integer, an int parameter or an entry of tensor.shape",
        )
    recorder().require(build.test(size), f"{size} must not be negative")
    return from_index(poly(recorder().axis(name, size)))


def _reduce(kind: str, operand: Operand, axes: Axes) -> Value:
    (node,), dtype, weak = unify(operand)
    if dtype == boolean:
        raise KernelError("conditions cannot be reduced", "count them with condition.astype(dsl.s32)")
    scope = recorder()
    scope.note_names()
    note_origin("reduce")
    if kind == "add" and node.op == "mul" and node.dtype == f32 and not getattr(operand, "fusable", True):
        node = build.make("add", node, build.const(-0.0, f32))
    for name in reversed(_axis_names(axes)):
        if name in scope.window_axes:
            # The result is used along this very axis, so the reduction runs over a copy of it.
            copy = scope.axis(name, scope.extents[name])
            node, name = build.substitute(node, {name: poly(copy)}, scope.names), copy
        node = build.reduce(kind, Axis(name, scope.extents[name]), node, scope.names)
    return Value(node, dtype, weak=weak)


def _axis_names(axes: Axes) -> list[str]:
    names = [str(index_of(each)) for each in (axes if isinstance(axes, Sequence) else [axes])]
    if len(set(names)) < len(names) or any(name not in recorder().extents for name in names):
        raise KernelError(
            "a reduction runs over axes, each named once",
            "pass entries of tensor.axes, or dsl.axis(extent); of two values, take dsl.minimum or maximum",
        )
    return names


def sum(x: Operand, axis: Axes) -> Value:
    """The sum over one axis or several, in the type of `x`; f16 is summed in f32."""
    return _reduce("add", x, axis)


def prod(x: Operand, axis: Axes) -> Value:
    """The product over one axis or several."""
    return _reduce("mul", x, axis)


def min(x: Operand, axis: Axes) -> Value:
    """The smallest value; NaN if any is. Over nothing it is infinity, or the type's highest value."""
    return _reduce("min", x, axis)


def max(x: Operand, axis: Axes) -> Value:
    """The largest value; NaN if any is. Over nothing it is -infinity, or the type's lowest value."""
    return _reduce("max", x, axis)


def mean(x: Value, axis: Axes) -> Value:
    """The mean of floats."""
    if isinstance(x, Value) and not x.weak and not x.dtype.is_float:
        raise KernelError(f"the mean takes floats, not {x.dtype}", "convert with .astype(dsl.f32)")
    count = poly(1)
    for name in _axis_names(axis):
        count *= recorder().extents[name]
    return sum(x, axis) / from_index(count)


def argmin(x: Value, axis: Axes) -> Value:
    """The s32 position of the first smallest value, or of the first NaN. Several axes count in C order."""
    return _position(x, min(x, axis), axis)


def argmax(x: Value, axis: Axes) -> Value:
    """The s32 position of the first largest value, or of the first NaN. Several axes count in C order."""
    return _position(x, max(x, axis), axis)


def _position(x: Value, wanted: Value, axes: Axes) -> Value:
    position, count = poly(0), poly(1)
    for name in _axis_names(axes):
        extent = recorder().extents[name]
        position, count = position * extent + poly(name), count * extent
    recorder().require(build.test(count - 1), "an empty axis has no smallest or largest element")
    recorder().require(build.test(s32.max - count), "positions must fit in s32")
    found = (x == wanted) | isnan(x) if x.dtype.is_float else x == wanted
    return min(where(found, from_index(position).astype(s32), s32.max), axes)


def tabulate(entry: Callable[[Value], Value], x: Value) -> Value:
    """entry(x) for an 8-bit `x`, looked up in a table of 256 values that is computed ahead."""
    if x.dtype.bits != 8 or not x.dtype.is_integer:
        raise KernelError(f"a table is indexed by u8 or s8, not {x.dtype}", "call the function directly")
    scope = recorder()
    name = scope.axis("entry", poly(256))
    (body,), dtype, _ = unify(entry(from_index(poly(name)).astype(x.dtype)))
    if dtype == boolean or body.free & (scope.extents.keys() - {name} | scope.buffers.keys()):
        raise KernelError(
            "a table holds numbers that depend on its index and on parameters alone",
            "move the other loads and axes out of the function",
        )
    key = as_node(x.view(u8), u8)
    note_origin("table")
    return Value(Node("table", body.dtype, (key, body), Axis(name, poly(256))), dtype)
