"""For a machine of 32 bits: the C that tells whether the indices and sizes of a call fit.

It bounds each in floating point, which cannot overflow here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from acl_gen.dsl.poly import Apply, Poly
from acl_gen.dsl.trace import Trace

from ..lower.index_widths import LIMIT, every_axis, every_index, fits_32_bits
from ..lower.stages.placement import inline_stages

_Bound = dict[tuple[str, ...], float]  # a sum of products of symbols' sizes, each with its factor
_LARGEST_SYMBOL = 1 << 30  # the support code refuses larger extents and parameters


def fitting_conditions(trace: Trace, sizes: Iterable[Poly], spell: Callable[[str], str]) -> list[str]:
    """`sizes` are further values that the call computes. Indices of 64 bits need no condition."""
    trace = inline_stages(trace)
    axes: dict[str, _Bound] = {}
    for name, extent in every_axis(trace):
        axes[name] = _sum([axes.get(name, {}), _bound(extent, axes, trace)])
    extents = (extent for buffer in trace.buffers.values() for extent in buffer.shape)
    bounds = [_bound(each, axes, trace) for each in (*sizes, *extents)]
    for index, computed in every_index(trace) if fits_32_bits(trace) else ():
        bounds.append(_bound(index, axes | {name: {(): size} for name, size in computed.items()}, trace))
    risky = [bound for bound in bounds if _most(bound) >= LIMIT]
    texts = (_text(bound, spell) for bound in risky if not any(_is_below(bound, other) for other in risky))
    return [f"{text} < {LIMIT}" for text in dict.fromkeys(texts)]


def _bound(value: Poly, known: Mapping[str, _Bound], trace: Trace) -> _Bound:
    """On the value, and on all that is computed on the way to it."""

    def of(atom: str) -> _Bound:
        if not isinstance(atom, Apply):
            return known.get(atom) or ({(atom,): 1} if atom in trace.sources else {})
        return _sum(_bound(arg, known, trace) for arg in atom.args)

    terms = []
    for atoms, number in value.terms.items():
        term: _Bound = {(): abs(number)}
        for atom in atoms:
            factor = of(atom)
            if isinstance(atom, Apply) and atom.op == "div" and (divisor := atom.args[1].value):
                terms.append(factor)
                factor = {symbols: size / divisor for symbols, size in factor.items()}
            term = _sum({tuple(sorted(a + b)): m * n} for a, m in term.items() for b, n in factor.items())
        terms.append(term)
    return _sum(terms)


def _sum(bounds: Iterable[_Bound]) -> _Bound:
    total: _Bound = {}
    for bound in bounds:
        for symbols, factor in bound.items():
            total[symbols] = total.get(symbols, 0) + factor
    return total


def _most(bound: _Bound) -> float:
    return float(sum(factor * _LARGEST_SYMBOL ** len(symbols) for symbols, factor in bound.items()))


def _is_below(bound: _Bound, other: _Bound) -> bool:
    return bound != other and all(factor <= other.get(symbols, 0) for symbols, factor in bound.items())


def _text(bound: _Bound, spell: Callable[[str], str]) -> str:
    terms = []
    for symbols, factor in sorted(bound.items(), reverse=True):
        number = [f"{factor:.10g}"] if factor != 1 or not symbols else []
        terms.append(" * ".join([*number, *(f"acl_gen_magnitude({spell(symbol)})" for symbol in symbols)]))
    return " + ".join(terms)
