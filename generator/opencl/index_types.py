"""Whether a kernel's indices fit in 32 bits, which GPUs compute with much faster than with 64."""

from __future__ import annotations

import math
from collections.abc import Mapping

from acl_gen.dsl.poly import Apply, Poly
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

_LIMIT = (1 << 31) - (1 << 16)  # room for a last work group, and for the lanes of a last vector


def index_type(trace: Trace) -> str:
    if trace.sources:
        return "long"
    axes = [*trace.axes, *(node.attr.axis for node in trace.nodes() if node.op == "reduce")]
    sizes: dict[str, int] = {}
    for name, extent in axes:
        sizes[name] = max(sizes.get(name, 0), int(extent))
    found = []
    for store in trace.stores:
        computed = {f"@{at}": max(map(abs, span(arg))) for at, arg in enumerate(store.computed, 1)}
        found.append(_magnitude(store.position[0], sizes | computed))
    for node in trace.nodes():
        if node.op == "load":
            computed = {f"@{at}": max(map(abs, span(arg))) for at, arg in enumerate(node.args) if at}
            found += [_magnitude(part, sizes | computed) for part in node.attr.position + node.attr.guards]
        elif node.op in ("index", "test"):
            found.append(_magnitude(node.attr, sizes))
    return "int" if max(found) < _LIMIT else "long"


def _magnitude(value: Poly, sizes: Mapping[str, int]) -> float:
    """A bound on `value` and on each partial sum of it; infinite if a step towards it passes the limit."""

    def of(atom: str) -> float:
        if not isinstance(atom, Apply):
            is_computed = atom.startswith("@")  # its size is its largest value, and an axis's is its extent
            return sizes[atom] if is_computed else sizes[atom] - 1
        left, right = (_magnitude(arg, sizes) for arg in atom.args)
        if max(left, 2 * right) >= _LIMIT:
            return math.inf
        if atom.op == "div":
            return left // (atom.args[1].value or 1)
        return max(left, right) if atom.op in ("min", "max") else right

    return sum(abs(n) * math.prod(map(of, atoms)) for atoms, n in value.terms.items())
