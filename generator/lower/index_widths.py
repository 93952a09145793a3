"""Whether a kernel's indices fit in 32 bits, which GPUs and Armv7 compute with much faster than with 64."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from acl_gen.dsl.graph import Axis, Node
from acl_gen.dsl.poly import Apply, Poly
from acl_gen.dsl.sizes import Dim, is_size_symbol
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

LIMIT = (1 << 31) - (1 << 16)  # room for a last work group, and for the lanes of a last vector
_USUAL_SIZE = 4  # of a symbol that only a call gives a value


def fits_32_bits(trace: Trace) -> bool:
    """Of a trace for any shape: whether they do in a small call. Its C checks each call."""
    largest = {name: Dim.of(name).high if is_size_symbol(name) else _USUAL_SIZE for name in trace.sources}
    for name, extent in every_axis(trace):
        largest[name] = max(largest.get(name, 0), int(min(_magnitude(extent, largest) - 1, LIMIT)))
    return all(_magnitude(index, largest | computed) < LIMIT for index, computed in every_index(trace))


def every_axis(trace: Trace) -> list[Axis]:
    """Each comes after those that its extent depends on."""
    inner = [node.attr.axis for node in trace.nodes() if node.op in ("reduce", "scan")]
    return [*trace.axes, *(axis for store in trace.stores for axis in store.over or ()), *reversed(inner)]


def every_index(trace: Trace) -> Iterator[tuple[Poly, dict[str, int]]]:
    """Each with the largest size of the computed indices in it."""
    for store in trace.stores:
        yield from ((index, _sizes_of(store.computed)) for index in store.position)
    for node in trace.nodes():
        if node.op == "load":
            yield from ((index, _sizes_of(node.args[1:])) for index in node.attr.position + node.attr.guards)
        elif node.op in ("index", "test"):
            yield node.attr, {}


def _sizes_of(computed: tuple[Node, ...]) -> dict[str, int]:
    return {f"@{at}": max(map(abs, span(index))) for at, index in enumerate(computed, 1)}


def _magnitude(value: Poly, largest: Mapping[str, int]) -> float:
    """A bound on `value` and on each partial sum of it; infinite if a step towards it passes the limit."""

    def of(atom: str) -> float:
        if not isinstance(atom, Apply):
            return largest.get(atom, _USUAL_SIZE)
        left, right = (_magnitude(arg, largest) for arg in atom.args)
        if max(left, 2 * right) >= LIMIT:
            return math.inf
        if atom.op == "div":
            return left // (atom.args[1].value or 1)
        return max(left, right) if atom.op in ("min", "max") else right

    bounds = ([abs(number), *map(of, atoms)] for atoms, number in value.terms.items())
    return sum(math.inf if math.inf in each else math.prod(each) for each in bounds)
