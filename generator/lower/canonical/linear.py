"""Collects the terms of integer sums: equal factors once, what changes least apart, and the number last.

    2 * a - (-3) + b * 2 - c + bias    =>    ((a + b) << 1) - c + (bias + 3)

Integers wrap, so they add and multiply as a ring does, and no bit changes. A value that the author has named
or that is used twice stays whole.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import replace
from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.build import make
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Node, find, walk
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

_Terms = dict[Node | None, int]  # the factor of each value; that of None is the number


def collect_terms(trace: Trace) -> Trace:
    roots, names = trace.roots, dict(trace.names)
    nodes = list(walk(roots))
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    inner = {
        arg
        for node in nodes
        if _is_linear(node)
        for arg in node.args
        if _is_linear(arg) and uses[arg] == 1 and arg not in names
    }
    # The factors of a summed product have their form from `factor_sums`.
    products = [node for node in walk(total.args[0] for total in find(roots, "reduce")) if node.op == "mul"]
    settled = {
        arg for product in products if not _is_linear(product) for arg in product.args if arg.op == "sub"
    }
    varying = {name for name, buffer in trace.buffers.items() if not buffer.constant}
    done: dict[Node, Node] = {}
    terms: dict[Node, _Terms] = {}
    for node in nodes:
        done[node] = build.rebuild(node, tuple(done[arg] for arg in node.args))
        if _is_linear(node):
            terms[node] = _combined(node, [terms.pop(a) if a in inner else _atom(done[a]) for a in node.args])
            if node not in inner and node not in settled:
                done[node] = _tighter(_spelled(terms[node], node.dtype, varying), done[node])
        if node in names:
            names.setdefault(done[node], names[node])
    return replace(trace.with_roots([done[root] for root in roots]), names=names)


def _is_linear(node: Node) -> bool:
    by_number = node.op in ("mul", "shl") and node.args[1].op == "const"
    return node.dtype.is_integer and (by_number or node.op in ("add", "sub", "neg"))


def _atom(node: Node) -> _Terms:
    return {None: node.value} if node.op == "const" else {node: 1}


def _combined(node: Node, args: list[_Terms]) -> _Terms:
    if node.op in ("mul", "shl", "neg"):
        number = node.args[-1].value
        factor = -1 if node.op == "neg" else number if node.op == "mul" else 1 << number
        return {value: own * factor for value, own in args[0].items()}
    total, sign = args[0], 1 if node.op == "add" else -1
    for value, factor in args[1].items():
        total[value] = total.get(value, 0) + sign * factor
    return total


def wrapped(number: int, dtype: DType) -> Node:
    return build.const((number - dtype.min) % (1 << dtype.bits) + dtype.min, dtype)


def _signed(number: int, dtype: DType) -> int:
    """The factor nearest to zero that wraps to the same.

    Small types keep what the author could have written.
    """
    half = 1 << dtype.bits - 1
    return number if abs(number) <= dtype.max else (number + half) % (2 * half) - half


def _spelled(terms: _Terms, dtype: DType, varying: Set[str]) -> Node:
    factors = {value: _signed(factor, dtype) for value, factor in terms.items() if value is not None}
    changing = {value: factor for value, factor in factors.items() if factor and value.free & varying}
    steady = {value: factor for value, factor in factors.items() if factor and value not in changing}
    number = _signed(terms.get(None, 0), dtype)
    if not changing or not steady:
        return _sum_of(changing or steady, number, dtype)
    return make("add", _sum_of(changing, 0, dtype), _sum_of(steady, number, dtype))


def _sum_of(factors: dict[Node, int], number: int, dtype: DType) -> Node:
    by_size: dict[int, list[tuple[Node, bool]]] = {}
    for value, factor in factors.items():
        by_size.setdefault(abs(factor), []).append((value, factor > 0))
    parts: list[tuple[Node, bool]] = []
    for size, signed in by_size.items():
        if size.bit_count() == 1:
            total, is_added = _signed_sum(signed)
            shifted = make("shl", total, build.const(size.bit_length() - 1, dtype))
            parts += signed if size == 1 else [(shifted, is_added)]
        else:  # a multiplication adds its product at no further cost
            parts += [(make("mul", value, wrapped(size, dtype)), is_added) for value, is_added in signed]
    if number or not parts:
        parts.append((wrapped(abs(number), dtype), number >= 0))
    total, is_added = _signed_sum(parts)
    return total if is_added else make("neg", total)


def _signed_sum(parts: Iterable[tuple[Node, bool]]) -> tuple[Node, bool]:
    """Their sum, and whether it is to be added. It starts with one that is added, if any is."""
    parts = list(parts)
    first = next((at for at, (_, is_added) in enumerate(parts) if is_added), 0)
    start, sign = parts.pop(first)
    return reduce(
        lambda total, part: make("add" if part[1] == sign else "sub", total, part[0]), parts, start
    ), sign


def _tighter(new: Node, old: Node) -> Node:
    """The new spelling, unless a step of it wraps and so hides the range of the result."""
    (low, high), (old_low, old_high) = span(new), span(old)
    return new if old_low <= low and high <= old_high else old
