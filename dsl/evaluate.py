"""The numpy evaluator of traced graphs. Sums of floats are taken in f64."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import build
from .dtypes import Array, boolean, f64
from .graph import Node, walk
from .poly import Apply, Poly
from .primitives import MEANING, compute
from .scatters import accumulation
from .trace import Requirement, Store, Trace

# The most elements that one step of a reduction holds in memory.
_CHUNK = 1 << 22
# The same for a reduction around others. It is small, so that a large inner sum keeps its whole length.
_OUTER_CHUNK = 1 << 16
# A box around the positions of a stage may hold this many times their number.
_SPARSE = 16
# Among the values while such a box is computed. Its corners may read outside a tensor, and are never used.
_IN_A_REGION = "%in a region"
_UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def evaluate(node: Node, values: Mapping[str, Any]) -> Array:
    """The value of `node`, given numbers for its symbols and scalars and arrays for its buffers."""
    return _Evaluator(values, {}).value(node)


def first_unmet(requirements: Sequence[Requirement], values: Mapping[str, Any]) -> Requirement | None:
    scope = _Evaluator(values, {})
    return next((each for each in requirements if not scope.value(each.condition)), None)


def run(trace: Trace, values: Mapping[str, Any], window: Sequence[tuple[int, int]] | None = None) -> None:
    """Write the outputs in `values` over `window`, a (start, end) for each axis; by default over all."""
    given = {} if window is None else dict(zip((axis.name for axis in trace.axes), window, strict=True))
    if any(end <= start for start, end in given.values()):
        return
    cut = trace.own_axes() & given.keys()
    for part in trace.by_window():
        box = [given[name] if name in cut else (0, extent.evaluate(values)) for name, extent in part.axes]
        if all(start < end for start, end in box):
            _run(part, values, box)


def _run(trace: Trace, values: Mapping[str, Any], window: Sequence[tuple[int, int]]) -> None:
    scope = _Evaluator(values, {})
    for axis, (start, end) in reversed(list(zip(trace.axes, window, strict=True))):
        scope = scope.across(axis.name, start, end)
    shape = tuple(end - start for start, end in window)
    if trace.stores[0].is_scatter:
        for store in trace.stores:
            _scatter(store, scope, shape)
        return
    # Copied before any is written, because an output may be an input too.
    results = [np.broadcast_to(np.array(scope.value(root)), shape) for root in trace.roots]
    for store, result, condition in zip(trace.stores, results[::2], results[1::2], strict=True):
        position = tuple(np.broadcast_to(scope.number(part), shape)[condition] for part in store.position)
        if position:
            values[store.buffer][position] = result[condition]
        elif condition:
            values[store.buffer][()] = result


def _scatter(store: Store, scope: _Evaluator, shape: tuple[int, ...]) -> None:
    array, wanted = scope.given[store.buffer], np.broadcast_to(scope.value(store.condition), shape)

    def in_order(values: Any) -> Array:
        return np.asarray(np.broadcast_to(values, shape)[wanted])

    computed = {f"@{at}": scope.value(arg).astype(np.int64) for at, arg in enumerate(store.computed, 1)}
    position = tuple(in_order(part.evaluate({**scope.given, **computed})) for part in store.position)
    kind, term = accumulation(store) or ("", store.value)
    if store.buffer not in store.value.free:
        array[position] = in_order(scope.value(term))
    elif kind == "add" and term.dtype.is_float:
        totals = array.astype(np.float64)
        factors = term.args if term.op == "mul" else (term,)
        with np.errstate(all="ignore"):
            np.add.at(
                totals, position, math.prod(in_order(scope.value(f)).astype(np.float64) for f in factors)
            )
            array[position] = totals[position]
    elif kind in _UFUNCS and term.dtype.is_integer:
        _UFUNCS[kind].at(array, position, in_order(scope.value(term)))
    else:
        places = {name: in_order(scope.given[name]) for name, _ in store.over or ()}
        for turn in _turns(np.ravel_multi_index(position, array.shape)):
            some = scope.at_points({name: at[turn] for name, at in places.items()})
            array[tuple(at[turn] for at in position)] = some.value(store.value)


def _turns(targets: Array) -> list[Array]:
    """The updates that are the first of their target, then those that are its second, and so on."""
    order = np.argsort(targets, kind="stable")
    turn = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    return np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])


class _Region(NamedTuple):
    """The values of a stage, for a (start, end) of each parameter."""

    box: dict[str, tuple[int, int]]
    values: Array


class _Evaluator:
    """Evaluates nodes as arrays with one dimension for each axis in scope, the latest leftmost."""

    def __init__(
        self, values: Mapping[str, Any], axes: dict[str, int], outer: tuple[_Evaluator, str] | None = None
    ) -> None:
        self._values, self._axes, self._outer = values, axes, outer
        self._rank: int = outer[0]._rank + 1 if outer else 0
        self._done: dict[Node, Array] = {}
        self._atoms: dict[Apply, Any] = {}
        self._regions: dict[Node, _Region] = outer[0]._regions if outer else {}
        self._histories: dict[tuple[Node, ...], list[Array]] = {}

    def across(self, name: str, start: int, end: int) -> _Evaluator:
        positions = np.arange(start, end).reshape(-1, *[1] * self._rank)
        return _Evaluator({**self._values, name: positions}, self._axes | {name: end - start}, (self, name))

    @property
    def given(self) -> Mapping[str, Any]:
        return self._values

    def at_points(self, places: Mapping[str, Array]) -> _Evaluator:
        """With these arrays, which broadcast together, as the positions of some axes."""
        sizes = {name: at.size for name, at in places.items()}
        scope = _Evaluator({**self._values, **places}, self._axes | sizes)
        scope._rank = max((at.ndim for at in places.values()), default=0)
        return scope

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
        return (
            is_own and node not in self._done and node.op not in ("reduce", "table", "known", "stage", "scan")
        )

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
                return self._read(self._values[node.attr.buffer], node)
            case "entry":
                return self._read(node.attr.array(node.dtype), node)
            case "reduce":
                return self._reduce(node)
            case "stage":
                return self._stage(node)
            case "scan":
                return self._scan(node)
            case "within" | "stored":  # the generator's marks, which change no value
                return self.value(node.args[0])
            case "state":
                return np.asarray(self._values[node.attr.name])
            case "table":
                entries = self.across(node.attr.name, 0, int(node.attr.extent)).value(node.args[1])
                return np.resize(entries, int(node.attr.extent))[self.value(node.args[0])]
        args = [self.value(arg) for arg in node.args]
        if node.op == "call":
            given = zip(node.attr.parameters, args, strict=True)
            return evaluate(node.attr.body, {parameter.attr: arg for parameter, arg in given})
        return compute(node.op, node.dtype, *args)

    def _read(self, array: Array, node: Node) -> Array:
        index, guards = node.attr.position, node.attr.guards
        computed = {f"@{at}": self.value(arg).astype(np.int64) for at, arg in enumerate(node.args) if at}
        values = {**self._values, **computed}
        position = tuple(part.evaluate(values) for part in index)
        if not guards and _IN_A_REGION not in values:
            return np.asarray(array[position])
        fill = self.value(node.args[0]) if guards else np.zeros((), array.dtype)
        if not array.size:
            return fill
        inside = math.prod(guard.evaluate(values) >= 0 for guard in guards)
        nearest = tuple(np.clip(at, 0, extent - 1) for at, extent in zip(position, array.shape, strict=True))
        return np.where(inside, array[nearest], fill)

    def _stage(self, node: Node) -> Array:
        """It is computed once for a box around the positions, which later calls of it share."""
        body, stage = node.args[0], node.attr
        computed = {f"@{at}": self.value(arg).astype(np.int64) for at, arg in enumerate(node.args) if at}
        position = [np.asarray(part.evaluate({**self._values, **computed})) for part in stage.position]
        used = {name: at for name, at in zip(stage.parameters, position, strict=True) if name in body.free}
        if any(at.size == 0 for at in position):
            return np.zeros(np.broadcast_shapes(*(at.shape for at in position)), node.dtype.numpy)
        box = {name: (int(at.min()), int(at.max()) + 1) for name, at in used.items()}
        if region := self._regions.get(body):
            box = {n: (min(a, region.box[n][0]), max(b, region.box[n][1])) for n, (a, b) in box.items()}
        points = math.prod(np.broadcast_shapes(*(at.shape for at in used.values())))
        if math.prod(end - start for start, end in box.values()) > _SPARSE * points + _OUTER_CHUNK:
            alone = self.at_points(used)
            alone._rank = self._rank
            return alone.value(body)
        if region is None or region.box != box:
            scope = _Evaluator({**self._values, _IN_A_REGION: True}, {})
            scope._regions = self._regions
            for name, (start, end) in reversed(box.items()):
                scope = scope.across(name, start, end)
            value = scope.value(body)
            value = np.broadcast_to(value, [end - start for start, end in box.values()])
            region = self._regions[body] = _Region(box, value)
        return np.asarray(region.values[tuple(at - box[name][0] for name, at in used.items())])

    def _scan(self, node: Node) -> Array:
        scan = node.attr
        if self.number(scan.axis.extent) == 0:
            return self.value(node.args[scan.component])
        home = self
        while home._outer and all(home._outer[1] not in arg.free for arg in node.args):
            home = home._outer[0]
        key = (*node.args, build.const(scan.reverse, boolean))
        if key not in home._histories:
            home._histories[key] = home._history(node)
        history, position = home._histories[key][scan.component], np.asarray(self.number(scan.position))
        rank = max(position.ndim, history.ndim - 1)
        history = history.reshape(len(history), *[1] * (rank + 1 - history.ndim), *history.shape[1:])
        position = np.clip(position, 0, len(history) - 1).reshape(
            *[1] * (rank + 1 - position.ndim), *position.shape
        )
        return np.asarray(np.take_along_axis(history, position, axis=0)[0])

    def _history(self, node: Node) -> list[Array]:
        """Each state of a scan after every step, with the scanned axis first."""
        (name, extent), states = node.attr.axis, node.attr.states
        count, steps = self.number(extent), node.args[len(states) :]
        # What no state changes is computed for all positions at once.
        changing = list(walk(steps, lambda each: not each.free.isdisjoint(states)))
        given = {*steps, *(arg for each in changing for arg in each.args)} - {*changing}
        everywhere, known = self.across(name, 0, count), self._values.keys() | {name}
        terms = {each: everywhere._spread(each) for each in given if name in each.free and each.free <= known}
        now = [self.value(first) for first in node.args[: len(states)]]
        history = []
        for at in reversed(range(count)) if node.attr.reverse else range(count):
            scope = self.across(name, at, at + 1)
            scope._values = {**scope._values, **dict(zip(states, now, strict=True))}
            scope._done |= {each: term[at : at + 1] for each, term in terms.items()}
            history.append(now := [scope._spread(step) for step in steps])
        ordered = history[::-1] if node.attr.reverse else history
        return [np.concatenate(np.broadcast_arrays(*each)) for each in zip(*ordered, strict=True)]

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
