"""Finds a weighted sum of two bytes in a long computation, and puts a short formula in its place.

A value that depends on two bytes and on constants has only 65,536 cases. They are all computed, weights are
fitted to them, and a formula is taken only if it gives the same byte in every case. So no bit changes:

    saturate(rescale((x << 19) + rescale(y << 20, 0.31), 1.4e-6))
      =>  saturate((93 * x + 58 * y + ((-3114 * x + 20761 * y + bias) >> 16)) >> 7)

The exact sum of two quantized tensors is such a value, once its scales are known.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import Array, DType, s8, s16, s32, u8
from acl_gen.dsl.evaluate import evaluate
from acl_gen.dsl.functions import constant, saturating_add, where
from acl_gen.dsl.graph import Axis, Node, walk
from acl_gen.dsl.poly import poly
from acl_gen.dsl.primitives import CONVERSIONS, MEANING
from acl_gen.dsl.trace import Trace
from acl_gen.dsl.value import Value

_BYTES = np.arange(s8.min, s8.max + 1)
_X, _Y = (Node("scalar", s8, attr=name) for name in "xy")
_EVERY_PAIR = {"x": _BYTES[:, None], "y": _BYTES[None, :]}

_LOW_BITS = 16  # of a weight that has a high byte and a low half-word
_MOST_FRACTION_BITS = 7  # in the high byte, which is signed
_FIRST_SEARCH_BITS = 15  # least squares finds the weights to about this many bits
_BITS_PER_ROUND = 2
_REACH = 4  # how far one round of the search moves a weight, in its own last places
_MOST_RESIDUAL = 0.75  # rounding alone leaves half a step


def with_short_byte_sums(trace: Trace) -> Trace:
    """The same results, from cheaper formulas where there are any."""
    pairs = _costly_pairs(trace.roots)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node in pairs and (short := _short_form(_of_signed_bytes(node, *pairs[node]))):
            x, y = (_signed(done[byte]) for byte in pairs[node])
            done[node] = _from_signed(_replaced(short, {_X: x, _Y: y}), node.dtype)
        else:
            done[node] = build.rebuild(node, args)
        return done[node]

    done: dict[Node, Node] = {}
    return trace.rewritten(rule) if pairs else trace


def _is_byte(node: Node) -> bool:
    return node.dtype.is_integer and node.dtype.bits == 8 and node.op != "const"


def _costly_pairs(roots: list[Node]) -> dict[Node, list[Node]]:
    """The bytes that are computed from just two others with a 32-bit high multiply, each with those two."""
    sources: dict[Node, dict[Node, None]] = {}  # in the order of first use; three stand for more
    costly: set[Node] = set()
    for node in walk(roots):
        if node.op not in MEANING and node.op not in CONVERSIONS:
            sources[node] = {} if node.op == "const" else {node: None}
            continue
        found = [source for arg in node.args for source in ([arg] if _is_byte(arg) else sources[arg])]
        sources[node] = dict.fromkeys(list(dict.fromkeys(found))[:3])
        inherits = any(arg in costly and not _is_byte(arg) for arg in node.args)
        if inherits or (node.op, node.dtype) == ("doubling_high", s32):
            costly.add(node)
    return {
        node: [*sources[node]]
        for node in costly
        if _is_byte(node) and len(sources[node]) == 2 and all(map(_is_byte, sources[node]))
    }


def _signed(byte: Node) -> Node:
    """An unsigned byte moves down by 128, which keeps a sum a sum."""
    return byte if byte.dtype == s8 else (Value(byte) ^ 128).view(s8).node


def _from_signed(byte: Node, dtype: DType) -> Node:
    return byte if dtype == s8 else (Value(byte).view(dtype) ^ 128).node


def _of_signed_bytes(node: Node, x: Node, y: Node) -> Node:
    return _signed(_replaced(node, {x: _from_signed(_X, x.dtype), y: _from_signed(_Y, y.dtype)}))


def _replaced(root: Node, given: dict[Node, Node]) -> Node:
    done = dict(given)
    for node in walk([root], lambda node: node not in given):
        done[node] = build.rebuild(node, tuple(done[arg] for arg in node.args))
    return done[root]


def _cases(node: Node) -> Array:
    return np.broadcast_to(evaluate(node, _EVERY_PAIR), (_BYTES.size, _BYTES.size))


@functools.lru_cache(maxsize=256)
def _short_form(long: Node) -> Node | None:
    """`long` and the result are s8 functions of _X and _Y."""
    wanted = _cases(long)
    proved = (form for form in _candidates(long, wanted) if np.array_equal(_cases(form), wanted))
    return next(proved, None)


class _Plane(NamedTuple):
    """(x_weight * x + y_weight * y + bias) >> bits, saturated."""

    x_weight: int
    y_weight: int
    bias: int
    bits: int


def _candidates(long: Node, wanted: Array) -> Iterator[Node]:
    """The cheapest first."""
    weights = _least_squares(wanted)
    if weights is None:
        return
    for bits in range(_MOST_FRACTION_BITS, 0, -1):
        coarse = _plane(wanted, np.rint(weights * 2**bits), bits)
        # With room for what the low half-words add.
        if max(abs(coarse.x_weight), abs(coarse.y_weight)) < s8.max and abs(coarse.bias) < s16.max - 2**9:
            break
    else:
        return
    yield _in_16_bits(coarse)
    yield from _with_low_halves(_refined(wanted, weights, bits + _LOW_BITS))
    yield from _with_table_of_ties(long, coarse)


def _least_squares(wanted: Array) -> Array | None:
    """The two real weights, or None if the results that do not saturate lie on no plane."""
    inside = (wanted > s8.min) & (wanted < s8.max)
    x, y = (_BYTES[at] for at in np.nonzero(inside))
    terms, results = np.array([x, y, np.ones(x.size)]), wanted[inside]
    solution = np.linalg.lstsq(terms @ terms.T, terms @ results)[0]
    is_plane = x.size and np.abs(solution @ terms - results).max() < _MOST_RESIDUAL
    return solution[:2] if is_plane else None


def _bias_bounds(wanted: Array, weights: Array, bits: int) -> tuple[Array, Array]:
    """For each pair, the least bias that gives its result, and the least that is too high."""
    products = weights[0] * _EVERY_PAIR["x"] + weights[1] * _EVERY_PAIR["y"]
    least = wanted * 2.0**bits - products  # exact, since all are integers below 2**53
    return np.where(wanted > s8.min, least, -np.inf), np.where(wanted < s8.max, least + 2**bits, np.inf)


def _plane(wanted: Array, weights: Array, bits: int) -> _Plane:
    """With the least bias for which no result is too low."""
    return _Plane(int(weights[0]), int(weights[1]), int(_bias_bounds(wanted, weights, bits)[0].max()), bits)


def _refined(wanted: Array, real_weights: Array, last_bits: int) -> _Plane:
    """The weights of `last_bits` fraction bits that leave most room for a bias, a few bits at a time."""
    moves = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1).T
    most_change = 2 * _REACH * -s8.min

    def highest_after_moves(values: Array, sign: int) -> Array:
        # Only the pairs near the top can get there.
        near = np.nonzero(values >= values.max() - 2 * most_change)
        changes = moves @ _BYTES[np.array(near)].astype(float)
        return np.asarray((values[near] - sign * changes).max(axis=1))

    for bits in reversed(range(last_bits, _FIRST_SEARCH_BITS - 1, -_BITS_PER_ROUND)):
        weights = np.rint(real_weights * 2**bits)
        least, too_high = _bias_bounds(wanted, weights, bits)
        overlap = highest_after_moves(least, 1) + highest_after_moves(-too_high, -1)
        weights += moves[overlap.argmin()]
        real_weights = weights / 2**bits
    return _plane(wanted, weights, last_bits)


def _products(x_weight: int, y_weight: int, dtype: DType) -> Value:
    x, y = (Value(byte).astype(dtype) for byte in (_X, _Y))
    return x * x_weight + y * y_weight


def _in_16_bits(plane: _Plane, correction: Value | int = 0) -> Node:
    total = saturating_add(_products(plane.x_weight, plane.y_weight, s16) + correction, plane.bias)
    return (total >> plane.bits).astype(s8, saturate=True).node


def _with_low_halves(plane: _Plane) -> Iterator[Node]:
    """Weights of 24 bits, each as a byte and a half-word, which multiply at twice the rate of a word."""
    half = 1 << _LOW_BITS - 1
    (x_high, x_low), (y_high, y_low) = (divmod(weight + half, 2 * half) for weight in plane[:2])
    if s32.min <= plane.bias <= s32.max:
        low = (_products(x_low - half, y_low - half, s32) + plane.bias) >> _LOW_BITS
        total = saturating_add(_products(x_high, y_high, s16), low.astype(s16))
        yield (total >> plane.bits - _LOW_BITS).astype(s8, saturate=True).node


def _with_table_of_ties(long: Node, plane: _Plane) -> Iterator[Node]:
    """With weights such as 5/8 many sums are ties, and the long form's rounding errors decide them.

    `plane` rounds every tie up. Those that go down often lie on one side of a threshold for one byte, which
    a table of the other byte holds.
    """
    goes_down = Value(long) != Value(_in_16_bits(plane))
    for (compared, key), flip in itertools.product(((_X, _Y), (_Y, _X)), (0, -1)):
        rank = Value(compared) ^ flip  # flipping all bits reverses the order
        highest = Value(_table(where(goes_down, rank, s8.min).node, key, compared))
        yield _in_16_bits(plane, where(rank <= highest, constant(-1, s8), 0).astype(s16))


def _table(value: Node, key: Node, over: Node) -> Node:
    """The highest `value` over all of one byte, looked up by the other."""
    entry, other = (Axis(name, poly(_BYTES.size)) for name in ("byte_entry", "byte_other"))
    indices = {
        byte: build.cast(build.index(poly(axis.name), s32), s8)
        for byte, axis in ((key, entry), (over, other))
    }
    highest = build.reduce("max", other, _replaced(value, indices))
    return Node("table", s8, (Value(key).view(u8).node, highest), entry)
