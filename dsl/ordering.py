"""Refuses a kernel whose result depends on the order in which its elements are computed.

That is so if one element reads what another writes. Under a condition, as in a checkerboard, it may never
happen. Such conditions are beyond `facts.py`, so many calls and elements are tried at once, and a kernel is
refused for one that shows it. A comparison of data may come out either way.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from . import build, evaluate
from .dtypes import Array, boolean
from .graph import Access, Node, walk
from .kernels import Kernel
from .poly import Poly, poly
from .trace import Store, Trace
from .writing import recurring_axis, scan_advice

_TRIES = 1 << 15
_SMALL = 6  # most conflicts show in tensors below this size
_LARGEST = 1 << 24  # so that products of two numbers fit in 64 bits
_CONNECTIVES = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor, "not": np.logical_not}


def check_order(kernel: Kernel, trace: Trace) -> None:
    for part in trace.by_window():
        if not part.stores[0].is_scatter:
            _check_window(kernel, part)
        others = {store.buffer for store in trace.stores} - {store.buffer for store in part.stores}
        for node in part.nodes():
            if node.op == "load" and node.attr.buffer in others:
                raise kernel.error(
                    f"{part.stores[0].buffer} reads {node.attr.buffer}, which is updated along other axes",
                    "declare an input and an output in the place of the dsl.InOut",
                )


def _check_window(kernel: Kernel, trace: Trace) -> None:
    loads = [node for node in trace.nodes() if node.op == "load"]
    tries = None
    for store in trace.stores:
        for load in loads:
            if not _reaches_other_points(trace, store, load.attr):
                continue
            example = ""
            if store.condition is not build.TRUE:
                tries = tries or _Tries(trace)
                if not (conflict := tries.conflict(store, load)):
                    continue
                example = f": {conflict}"
            fix = "declare an input and an output in the place of the dsl.InOut"
            if axis := recurring_axis(trace.buffers[store.buffer], load):
                fix = f"to read the old values, {fix}; {scan_advice(axis)}"
            raise kernel.error(
                f"{store.buffer} is read at elements that are written in no fixed order{example}", fix
            )


def _reaches_other_points(trace: Trace, store: Store, read: Access) -> bool:
    if read.buffer != store.buffer:
        return False
    axes = zip(store.position, read.position, trace.buffers[store.buffer].shape, strict=True)
    unequal = [(written, at) for written, at, extent in axes if extent != 1 and written != at]
    other_field = any(not written.symbols and not at.symbols for written, at in unequal)
    return not other_field and any(written.symbols for written, _ in unequal)


class _Tries:
    """Random calls, each with one point of its window. Every array has an entry for each try."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._rng = trace, np.random.default_rng(0)
        self._nodes = list(trace.nodes())
        self._landmarks = _landmarks(trace)
        self._is_small = self._coin()
        self._truths: dict[Node, Array] = {}
        self._values: dict[str, Any] = {}
        for name, source in trace.sources.items():
            if source.dtype is None:
                self._values[name] = self._symbol(source.kind)
        reduced = [node.attr.axis for node in self._nodes if node.op == "reduce"]
        reduced += [node.attr.axis for node in self._nodes if node.op == "scan"]
        for stage in (node.attr for node in self._nodes if node.op == "stage"):
            self._values |= {name: self._numbers() for name in stage.parameters}
        for name, extent in (*trace.axes, *reduced):
            self._values[name] = self._below(extent)
        valid = np.ones(_TRIES, bool)
        for _, extent in trace.axes:
            valid &= extent.evaluate(self._values) > 0
        for condition, _ in trace.requirements:
            if self._is_of_indices(condition):
                valid &= self._truth(condition)
        self._needed = self._where_needed(valid)

    def conflict(self, store: Store, load: Node) -> str | None:
        """Describes a try in which the load matters, and reads what the store writes at another point."""
        shape, computed = self._trace.buffers[store.buffer].shape, {}
        for at in range(1, len(load.args)):
            computed[f"@{at}"] = poly(name := f"computed index {len(self._values)}")
            self._values[name] = self._numbers()
        read = [at.substitute(computed) for at in load.attr.position]
        found, elsewhere = self._needed[load].copy(), np.zeros(_TRIES, bool)
        for guard in load.attr.guards:
            found &= guard.substitute(computed).evaluate(self._values) >= 0
        for written, at in zip(store.position, read, strict=True):
            differs = (at - written).evaluate(self._values) != 0
            if written.symbols:
                elsewhere |= differs
            else:
                found &= np.logical_not(differs)
        writer = {
            str(written): at for written, at in zip(store.position, read, strict=True) if written.symbols
        }
        found &= elsewhere & self._truth(build.substitute(store.condition, writer))
        if not found.any():
            return None
        sizes = sum(extent.evaluate(self._values) for extent in shape)
        smallest = int(np.argmin(np.where(found, sizes, np.inf)))

        def shown(position: Any) -> list[int]:
            return [int(np.broadcast_to(at.evaluate(self._values), _TRIES)[smallest]) for at in position]

        return (
            f"with the shape {tuple(shown(shape))}, the element {shown(store.position)} reads {shown(read)}, "
            "which may be updated too"
        )

    def _where_needed(self, valid: Array) -> dict[Node, Array]:
        """The tries in which each node's value can reach a result."""
        needed: dict[Node, Array] = {}

        def need(node: Node, where: Array) -> None:
            needed[node] = needed[node] | where if node in needed else where

        for store in self._trace.stores:
            need(store.condition, valid)
            need(store.value, valid & self._truth(store.condition))
        for node in reversed(self._nodes):
            for arg, matters in zip(node.args, self._where_arguments_matter(node), strict=True):
                need(arg, needed[node] & matters)
        return needed

    def _where_arguments_matter(self, node: Node) -> list[Any]:
        if node.op == "select":
            chosen = self._truth(node.args[0])
            return [True, chosen, ~chosen]
        if node.op in ("and", "or") and node.dtype == boolean:
            undecided = node.op == "and"
            return [self._truth(other) == undecided for other in reversed(node.args)]
        if node.op == "reduce":
            return [node.attr.axis.extent.evaluate(self._values) > 0]
        return [True] * len(node.args)

    def _truth(self, condition: Node) -> Array:
        for node in walk([condition], lambda node: node.dtype == boolean and node not in self._truths):
            if node.op in _CONNECTIVES:
                truth = _CONNECTIVES[node.op](*(self._truths[arg] for arg in node.args))
            elif self._is_of_indices(node):
                truth = np.broadcast_to(evaluate.evaluate(node, self._values), _TRIES)
            else:
                truth = self._coin()
            self._truths[node] = truth
        return self._truths[condition]

    def _is_of_indices(self, node: Node) -> bool:
        has_own_axis = any(inner.op in ("reduce", "table", "stage", "scan") for inner in walk([node]))
        return node.free <= self._values.keys() and not has_own_axis

    def _symbol(self, kind: str) -> Array:
        if kind == "extent":
            # Some are large enough to hold every landmark.
            is_large = self._coin() & ~self._is_small
            return np.where(is_large, 4 * self._landmarks.max() + _SMALL, 1 + self._numbers())
        if kind == "parameter":
            return np.where(self._coin() & self._coin(), -self._numbers(), self._numbers())
        return self._numbers()

    def _below(self, extent: Poly) -> Array:
        """Counted from the start, or now and then from the end."""
        size = np.maximum(extent.evaluate(self._values), 1)
        position = self._numbers() % size
        from_end = self._coin() & self._coin()
        return np.asarray(np.where(from_end, size - 1 - position, position))

    def _numbers(self) -> Array:
        """Small ones, and those next to a landmark or to a multiple of one."""
        multiples = self._rng.choice(self._landmarks, _TRIES) * self._rng.choice([1, 1, 2, 3], _TRIES)
        near = abs(multiples + self._rng.integers(-1, 2, _TRIES))
        return np.where(self._is_small | self._coin(), self._rng.integers(0, _SMALL, _TRIES), near)

    def _coin(self) -> Array:
        return np.asarray(self._rng.integers(0, 2, _TRIES, bool))


def _landmarks(trace: Trace) -> Array:
    """The numbers that the kernel mentions: around them its conditions change."""
    numbers = {_SMALL}
    for node in walk([*trace.roots, *(each.condition for each in trace.requirements)]):
        indices = [*node.attr.position, *node.attr.guards] if node.op == "load" else [node.attr]
        for index in indices:
            if isinstance(index, Poly):
                parts = [index, *(arg for atom in index.applications() for arg in atom.args)]
                numbers.update(abs(factor) for part in parts for factor in part.terms.values())
        if node.op == "const" and abs(node.value) < _LARGEST:
            numbers.add(abs(int(node.value)))
    return np.array(sorted(number for number in numbers if _SMALL <= number < _LARGEST))
