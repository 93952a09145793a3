"""The numpy evaluator of traced graphs. Sums of floats are taken in f64."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import build
from .dtypes import Array, f64
from .graph import Node, walk
from .poly import Apply, Poly
from .primitives import MEANING, compute
from .trace import Requirement, Trace

# The most elements that one step of a reduction holds in memory.
_CHUNK = 1 << 22
# The same for a reduction around others. It is small, so that a large inner sum keeps its whole length.
_OUTER_CHUNK = 1 << 16
_UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def evaluate(node: Node, values: Mapping[str, Any]) -> Array:
    """The value of `node`, given numbers for its symbols and scalars and arrays for its buffers."""
    return _Evaluator(values, {}).value(node)


def first_unmet(requirements: Sequence[Requirement], values: Mapping[str, Any]) -> Requirement | None:
    scope = _Evaluator(values, {})
    return next((each for each in requirements if not scope.value(each.condition)), None)


def run(trace: Trace, values: Mapping[str, Any], window: Sequence[tuple[int, int]] | None = None) -> None:
    """Write the outputs in `values` over `window`, a (start, end) for each axis; by default over all.

    An output that lacks an axis of the window belongs to the part that starts at 0 along that axis.
    """
    given = {} if window is None else dict(zip(trace.axes, window, strict=True))
    for part in trace.by_window():
        if any(start > 0 or end == 0 for axis, (start, end) in given.items() if axis not in part.axes):
            continue
        box = []
        for axis in part.axes:
            extent = axis.extent.evaluate(values)
            start, end = given.get(axis, (0, extent))
            box.append((start, min(end, extent)))
        _run(part, values, box)


def _run(trace: Trace, values: Mapping[str, Any], window: Sequence[tuple[int, int]]) -> None:
    if any(end <= start for start, end in window):
        return
    scope = _Evaluator(values, {})
    for axis, (start, end) in reversed(list(zip(trace.axes, window, strict=True))):
        scope = scope.across(axis.name, start, end)
    shape = tuple(end - start for start, end in window)
    # Copied before any is written, because an output may be an input too.
    results = [np.broadcast_to(np.array(scope.value(root)), shape) for root in trace.roots]
    for store, result, condition in zip(trace.stores, results[::2], results[1::2], strict=True):
        position = tuple(np.broadcast_to(scope.number(part), shape)[condition] for part in store.position)
        if position:
            values[store.buffer][position] = result[condition]
        elif condition:
            values[store.buffer][()] = result


class _Evaluator:
    """Evaluates nodes as arrays with one dimension for each axis in scope, the latest leftmost."""

    def __init__(
        self, values: Mapping[str, Any], axes: dict[str, int], outer: tuple[_Evaluator, str] | None = None
    ) -> None:
        self._values, self._axes, self._outer = values, axes, outer
        self._rank: int = outer[0]._rank + 1 if outer else 0
        self._done: dict[Node, Array] = {}
        self._atoms: dict[Apply, Any] = {}

    def across(self, name: str, start: int, end: int) -> _Evaluator:
        positions = np.arange(start, end).reshape(-1, *[1] * self._rank)
        return _Evaluator({**self._values, name: positions}, self._axes | {name: end - start}, (self, name))

    def number(self, value: Poly) -> Any:
        return value.evaluate(self._values, self._atoms)

    def value(self, root: Node) -> Array:
        if self._outer and self._outer[1] not in root.free:
            return self._outer[0].value(root)
        # Arguments come first, so that a long chain needs no deep recursion.
        for node in walk([root], self._is_plain):
            if node not in self._done:
                self._done[node] = self._compute(node)
        if root not in self._done:
            self._done[root] = self._compute(root)
        return self._done[root]

    def _is_plain(self, node: Node) -> bool:
        """Whether a node is still to be computed, in this scope and from arguments of this scope."""
        is_own = not self._outer or self._outer[1] in node.free
        return is_own and node not in self._done and node.op not in ("reduce", "table", "known")

    def _compute(self, node: Node) -> Array:
        match node.op:
            case "const":
                return node.array
            case "scalar":
                return np.asarray(self._values[node.attr], node.dtype.numpy)
            case "index":
                return compute("cast", node.dtype, np.asarray(self.number(node.attr), np.int64))
            case "test":
                return np.asarray(self.number(node.attr) >= 0)
            case "known":
                return np.asarray(False)
            case "load":
                return self._load(node)
            case "reduce":
                return self._reduce(node)
            case "table":
                entries = self.across(node.attr.name, 0, int(node.attr.extent)).value(node.args[1])
                return np.resize(entries, int(node.attr.extent))[self.value(node.args[0])]
        args = [self.value(arg) for arg in node.args]
        if node.op == "call":
            given = zip(node.attr.parameters, args, strict=True)
            return evaluate(node.attr.body, {parameter.attr: arg for parameter, arg in given})
        return compute(node.op, node.dtype, *args)

    def _load(self, node: Node) -> Array:
        buffer, index, guards = node.attr
        array: Array = self._values[buffer]
        computed = {f"@{at}": self.value(arg).astype(np.int64) for at, arg in enumerate(node.args) if at}
        values = {**self._values, **computed}
        position = tuple(part.evaluate(values) for part in index)
        if not guards:
            return np.asarray(array[position])
        fill = self.value(node.args[0])
        if not array.size:
            return fill
        inside = math.prod(guard.evaluate(values) >= 0 for guard in guards)
        nearest = tuple(np.clip(at, 0, extent - 1) for at, extent in zip(position, array.shape, strict=True))
        return np.where(inside, array[nearest], fill)

    def _reduce(self, node: Node) -> Array:
        (kind, axis), (body,) = node.attr, node.args
        wide = np.float64 if node.dtype.is_float else node.dtype.numpy
        # With no spare bits, the order shows, and numpy's own depends on the window's shape.
        in_order = node.dtype == f64 and kind in ("add", "mul")
        factors = body.args if kind == "add" and body.op == "mul" and not in_order else (body,)
        size = max(math.prod(self._axes.get(name, 1) for name in factor.free) for factor in factors)
        inner_terms = self._inner_terms(body, axis.name)
        step = max(1, _CHUNK // size if inner_terms == 1 else _OUTER_CHUNK // (size * inner_terms))
        total: Any = build.identity(kind, node.dtype).array.astype(wide)
        extent = self.number(axis.extent)
        with np.errstate(all="ignore"):
            for start in range(0, extent, step):
                scope = self.across(axis.name, start, min(start + step, extent))
                parts = [scope._spread(factor).astype(wide, copy=False) for factor in factors]
                if in_order:
                    terms = np.concatenate([np.broadcast_to(total, (1, *parts[0].shape[1:])), parts[0]])
                    total = _UFUNCS[kind].accumulate(terms)[-1]
                    continue
                if len(parts) == 2:
                    partial = np.einsum("k...,k...->...", *parts)
                else:
                    partial = _UFUNCS[kind].reduce(parts[0], axis=0, dtype=wide)
                if kind in ("min", "max") and node.dtype.is_float:
                    # numpy takes either zero, but -0 lies below +0.
                    negative = (np.any if kind == "min" else np.all)(np.signbit(parts[0]), axis=0)
                    partial = np.where(partial == 0, np.where(negative, -0.0, 0.0), partial)
                total = MEANING[kind](total, partial)
            return np.asarray(total).astype(node.dtype.numpy)

    def _inner_terms(self, body: Node, axis: str) -> int:
        """The terms of the longest nest of reductions that `body` has to compute for each step of `axis`."""
        terms: dict[Node, int] = {}
        for node in walk([body], lambda node: axis in node.free):
            terms[node] = max((terms.get(arg, 1) for arg in node.args), default=1)
            if node.op == "reduce":
                terms[node] *= max(1, self.number(node.attr.axis.extent))
        return terms.get(body, 1)

    def _spread(self, node: Node) -> Array:
        """The value with every dimension present, and the latest axis at its full length."""
        assert self._outer
        value = self.value(node)
        shape = (1,) * (self._rank - value.ndim) + value.shape
        return np.broadcast_to(value.reshape(shape), (self._axes[self._outer[1]], *shape[1:]))
