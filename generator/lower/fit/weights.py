"""Keeps large constants in a sum as small as they are stored, where packing would widen them.

    sum(x[k] * f32(w[k, n]))    =>    sum(x[k] * f32(stored(w[k, n])))

The packer stores what is marked as `stored`, and leaves what is around it to the loop.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import boolean
from acl_gen.dsl.graph import Node, find, operation_bits, walk
from acl_gen.dsl.trace import Trace

from ..ir.values import narrowest
from ..schedule import costs

STORED = operation_bits("stored")


def stored(value: Node) -> Node:
    return Node("stored", value.dtype, (value,))


def without_marks(value: Node) -> Node:
    return build.rewrite(
        [value], lambda node, args: args[0] if node.op == "stored" else build.rebuild(node, args)
    )[0]


class WeightFinder:
    """Weights are constants that change along the window and along a sum, and are too many to be hoisted."""

    def __init__(self, trace: Trace) -> None:
        self.constant = {name for name, buffer in trace.buffers.items() if buffer.constant}
        self._varying = trace.buffers.keys() - self.constant
        self._window = {name: extent.value or costs.UNKNOWN_COLUMNS for name, extent in trace.axes}
        axes = (node.attr.axis for node in find(trace.roots, "reduce"))
        self._summed = {name: extent.value or costs.UNKNOWN_EXTENT for name, extent in axes}

    def in_term(self, term: Node) -> list[Node]:
        """The largest expressions of constants alone that are weights."""
        users = walk([term], lambda node: not self._varying.isdisjoint(node.free))
        return [*dict.fromkeys(arg for node in users for arg in node.args if self._is_weight(arg))]

    def axes_of(self, node: Node) -> frozenset[str]:
        return node.free & (self._window.keys() | self._summed.keys())

    def _is_weight(self, node: Node) -> bool:
        if node.free & self._varying or node.free.isdisjoint(self.constant) or node.inside & STORED:
            return False
        if node.free.isdisjoint(self._window) or node.free.isdisjoint(self._summed) or node.dtype == boolean:
            return False
        extents = self._window | self._summed
        return math.prod(extents[axis] for axis in self.axes_of(node)) >= costs.FEWEST_WEIGHTS_TO_KEEP_SMALL


def keep_weights_small(trace: Trace) -> Trace:
    finder, marked = WeightFinder(trace), {}
    for total in find(trace.roots, "reduce"):
        for weight in finder.in_term(total.args[0]):
            # A narrow integer is widened by the multiplication itself, and the packer sees to that.
            cores = [*dict.fromkeys(_cores(weight, finder))] if weight.dtype.is_float else []
            if len(cores) == 1 and narrowest(cores[0]).size < weight.dtype.size:
                marked[weight] = _with_mark(weight, cores[0])
    return trace.replaced(marked) if marked else trace


def _cores(weight: Node, finder: WeightFinder) -> Iterator[Node]:
    """The outermost narrow values that have all the axes of a weight, and the wide loads beside them."""
    axes, pending, seen = finder.axes_of(weight), [weight], set()
    while pending:
        node = pending.pop()
        if node in seen or finder.axes_of(node) != axes or node.free.isdisjoint(finder.constant):
            continue
        seen.add(node)
        is_narrow = node.dtype != boolean and narrowest(node).size < weight.dtype.size
        if node.op in ("load", "reduce") or (is_narrow and not _only_widens(node, finder)):
            yield node
        else:
            pending += node.args


def _only_widens(node: Node, finder: WeightFinder) -> bool:
    """Whether it is computed from one narrower value, as a byte less its zero point is."""
    sources = [arg for arg in node.args if finder.axes_of(arg) == finder.axes_of(node)]
    return (
        len(sources) == 1
        and sources[0].dtype != boolean
        and narrowest(sources[0]).size < narrowest(node).size
    )


def _with_mark(weight: Node, core: Node) -> Node:
    kept = build.cast(stored(build.cast(core, narrowest(core))), core.dtype)
    return build.rewrite([weight], lambda node, args: kept if node is core else build.rebuild(node, args))[0]
