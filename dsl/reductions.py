"""Reductions over axes, and tables over the values of a byte."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from . import build
from .dtypes import boolean, f32, s32, u8
from .errors import KernelError
from .functions import isnan, where
from .graph import Axis, Node
from .intervals import interval
from .poly import Poly, greatest, least, poly
from .recorder import note_origin, recorder
from .value import Operand, Value, as_node, from_index, index_of, unify

Axes = Value | Sequence[Value]


def axis(extent: Operand, name: str = "k") -> Value:
    """A new axis from 0 up to `extent`, to reduce over. The extent may depend on other axes."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise KernelError(f"{name!r} is no name for an axis", 'give a word, such as "tap"')
    scope, size = recorder(), index_of(extent)
    if size is not None and size.symbols.isdisjoint(scope.extents):
        scope.require(build.test(size), f"{size} must not be negative")
        return from_index(poly(scope.axis(name, size)))
    if size is None or (longest := _highest(size)) is None:
        raise KernelError(
            "an axis needs an extent whose largest value is known before the kernel runs",
            "make it of integers, int parameters, extents and axes (in a stage, give that a shape); "
            "or take a longer axis, and choose its terms with dsl.where",
        )
    name = scope.axis(name, scope.facts().simplify(greatest(longest, 0)))
    scope.limits[name] = size
    return from_index(poly(name))


def _highest(size: Poly) -> Poly | None:
    scope = recorder()
    ranges = {
        name: (poly(0), extent - 1) if (extent := scope.bounded_extent(name)) else None
        for name in size.symbols & scope.extents.keys()
    }
    known = {name: bounds for name, bounds in ranges.items() if bounds}
    found = interval(size, known, scope.facts()) if len(known) == len(ranges) else None
    return found and found[1]


def _reduce(kind: str, operand: Operand, axes: Axes) -> Value:
    (node,), dtype, weak = unify(operand)
    if dtype == boolean:
        raise KernelError("conditions cannot be reduced", "count them with condition.astype(dsl.s32)")
    scope = recorder()
    scope.note_names()
    note_origin("reduce")
    if kind == "add" and node.op == "mul" and node.dtype == f32 and not getattr(operand, "fusable", True):
        node = build.make("add", node, build.const(-0.0, f32))
    names = _axis_names(axes)
    # An axis whose end depends on another is the later one, and is reduced first.
    limited = [name for name in scope.limits if name in names]
    for name in reversed([name for name in names if name not in limited] + limited):
        if name in scope.limits:
            node = _up_to_limit(kind, node, name)
        if name in scope.window_axes:
            # The result is used along this very axis, so the reduction runs over a copy of it.
            copy = scope.axis(name, scope.extents[name])
            scope.copied_from[copy] = name
            node, name = build.substitute(node, {name: poly(copy)}, scope.names), copy
        node = build.reduce(kind, Axis(name, scope.extents[name]), node, scope.names)
    return Value(node, dtype, weak=weak)


def _up_to_limit(kind: str, term: Node, axis: str) -> Node:
    """A term that counts for nothing past the axis's end, and reads nothing there that may lie outside."""
    scope = recorder()
    wanted = scope.limits[axis] - 1 - poly(axis)
    beyond = scope.facts().without([axis]).bounding(axis, 0, scope.extents[axis] - 1)

    def is_inside(position: Sequence[Poly], shape: Sequence[Poly | None]) -> bool:
        pairs = ((at, extent) for at, extent in zip(position, shape, strict=True) if axis in at.symbols)
        return all(extent and beyond.holds(at) and beyond.holds(extent - 1 - at) for at, extent in pairs)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op == "load":
            shape = [scope.extents[name] for name in scope.buffers[node.attr.buffer].axes]
            if not is_inside(node.attr.position, shape):
                return build.load(
                    node.attr._replace(guards=(*node.attr.guards, wanted)), node.dtype, *node.args
                )
        if node.op in ("stage", "entry") and not is_inside(node.attr.position, node.attr.shape):
            last = {axis: greatest(least(poly(axis), scope.limits[axis] - 1), 0)}
            return Node(node.op, node.dtype, node.args, node.attr.moved(lambda at: at.substitute(last)))
        return node

    (guarded,) = build.rewrite([term], rule, scope.names)
    return build.make("select", build.test(wanted), guarded, build.identity(kind, term.dtype))


def _axis_names(axes: Axes) -> list[str]:
    scope = recorder()
    names = [str(index_of(each)) for each in (axes if isinstance(axes, Sequence) else [axes])]
    are_axes = all(name in scope.extents and scope.bounded_extent(name) is not None for name in names)
    if len(set(names)) < len(names) or not are_axes:
        raise KernelError(
            "a reduction runs over axes, each named once",
            "pass entries of tensor.axes, or dsl.axis(extent); of two values, take dsl.minimum or maximum",
        )
    return names


def sum(x: Operand, axis: Axes) -> Value:
    """The sum over one axis or several, in the type of `x`; f16 is summed in f32."""
    return _reduce("add", x, axis)


def allow_half_sums() -> None:
    """Let this kernel sum products of two f16 values in f16, on cores where that is twice as fast.

    Each partial sum is then rounded to 11 bits, and overflows above 65504. Other targets still sum in f32.
    """
    recorder().allows_half_sums = True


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
    scope, count, names = recorder(), poly(1), _axis_names(axis)
    for name in names:
        count *= greatest(scope.limits[name], 0) if name in scope.limits else scope.extents[name]
    if not count.symbols.isdisjoint(names):
        return sum(x, axis) / sum(1, axis)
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
