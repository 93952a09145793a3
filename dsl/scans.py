"""Scans: values that depend on the value at the position before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from . import build
from .dtypes import DType, boolean, f32, s32, u8
from .errors import KernelError
from .graph import Axis, Node, Scan, State, find
from .poly import poly
from .recorder import note_origin, recorder
from .value import Operand, Value, as_node, held_as, index_of, unify


def scan(step: Callable[[Any], Any], initial: Any, axis: Value, *, reverse: bool = False) -> Any:
    """The state after the step at this position of the axis. The state is a value or a tuple of values.

    `step` takes the state after the position before, which at first is `initial`, and gives the next one.
    With `reverse`, the first position is the last of the axis.
    """
    scope, is_tuple = recorder(), isinstance(initial, tuple | list)
    initials = [*initial] if is_tuple else [initial]
    name = _scanned_axis(axis)
    if not callable(step) or not initials:
        raise KernelError("a scan takes a function and its first state", "write dsl.scan(step, 0.0, t)")
    states = tuple(scope.unique("state") + "'" for _ in initials)

    def stepped(types: Sequence[tuple[DType, bool]]) -> list[Operand]:
        given = [_state_value(State(state, name), *kind) for state, kind in zip(states, types, strict=True)]
        with scope.in_scan(states):
            result = step(tuple(given) if is_tuple else given[0])
        results = [*result] if isinstance(result, tuple | list) else [result]
        if result is None or isinstance(result, tuple | list) != is_tuple or len(results) != len(initials):
            wanted = f"a tuple of {len(initials)} values" if is_tuple else "one value"
            raise KernelError(f"the step must give the next state, which is {wanted}", "return that")
        return results

    # A state that starts as a plain number takes the type that it meets in the step.
    types = [(boolean, False) if isinstance(each, bool) else unify(each)[1:] for each in initials]
    while any(weak for _, weak in types):
        met = [unify(each)[1:] for each in stepped(types)]
        settled = [new if old[1] and not new[1] else old for old, new in zip(types, met, strict=True)]
        if settled == types:
            pairs = zip(types, met, strict=True)
            settled = [(_strong(old, new[0]) if weak else old, False) for (old, weak), new in pairs]
        types = settled
    dtypes = [dtype for dtype, _ in types]
    firsts, steps = (
        [_stored(value, dtype) for value, dtype in zip(values, dtypes, strict=True)]
        for values in (initials, stepped(types))
    )
    _check(name, firsts, steps, states)
    note_origin("scan")
    own = Axis(scope.unique(name) + "'", scope.extents[name])
    args = (*firsts, *build.substitute_all(steps, {name: poly(own.name)}, scope.names))
    values = [
        _as_value(Node("scan", first.dtype, args, Scan(own, states, at, poly(name), bool(reverse))), dtype)
        for at, (first, dtype) in enumerate(zip(firsts, dtypes, strict=True))
    ]
    return tuple(values) if is_tuple else values[0]


def cumsum(x: Operand, axis: Value, *, reverse: bool = False) -> Value:
    """The sum of `x` up to and with this position of the axis, in order and in the type of `x`."""
    (node,), dtype, weak = unify(x)
    if dtype == boolean:
        raise KernelError("conditions cannot be summed", "count them with condition.astype(dsl.s32)")
    dtype = _strong(dtype, dtype) if weak else dtype
    term = Value(as_node(x, dtype) if weak else node, dtype)
    term.fusable = getattr(x, "fusable", True)
    # -0.0 adds to any first term without a trace.
    zero = Value(build.const(-0.0 if dtype.is_float else 0, held_as(dtype)), dtype)
    total: Value = scan(lambda before: before + term, zero, axis, reverse=reverse)
    return total


def _scanned_axis(axis: Value) -> str:
    scope, name = recorder(), str(index_of(axis))
    if name not in scope.extents:
        raise KernelError("a scan runs along one axis", "pass an entry of tensor.axes, or dsl.axis(extent)")
    if scope.bounded_extent(name) is None or name in scope.limits:
        raise KernelError(
            "a scan needs to know where its axis starts and ends",
            "give the stage a shape, as in @dsl.stage(shape=src.shape), and an axis an extent without axes",
        )
    return name


def _strong(first: DType, met: DType) -> DType:
    """The type of a state that has met only plain numbers, parameters and indices."""
    return f32 if first.is_float or met.is_float else s32


def _state_value(state: State, dtype: DType, weak: bool) -> Value:
    node = Node("state", u8 if dtype == boolean else held_as(dtype), attr=state)
    return Value(node, dtype, weak=True) if weak else _as_value(node, dtype)


def _as_value(node: Node, dtype: DType) -> Value:
    return Value(node) != 0 if dtype == boolean else Value(node, dtype)


def _stored(value: Operand, dtype: DType) -> Node:
    """A condition is kept as a byte."""
    node = as_node(value, dtype)
    return Value(node).astype(u8).node if dtype == boolean else node


def _check(axis: str, firsts: list[Node], steps: list[Node], states: tuple[str, ...]) -> None:
    scope = recorder()
    if any(axis in first.free for first in firsts):
        raise KernelError(
            f"the first state depends on {axis}, the axis of the scan", "read the first element, at index 0"
        )
    free = {name for node in (*firsts, *steps) for name in node.free}
    if free & scope.open_states:
        raise KernelError(
            "a scan uses the state of the scan around it", "make them one scan, with a tuple as its state"
        )
    for reduction in find(steps, "reduce"):
        across = scope.copied_from.get(reduction.attr.axis.name, reduction.attr.axis.name)
        if across in free | {axis} and not reduction.free.isdisjoint(states):
            raise KernelError(
                f"the state is reduced over {across}, but each position of {across} has only its own state",
                "keep all the values in a tuple, or call the kernel once for each step",
            )
