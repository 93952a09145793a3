"""Vectors of terms as fewer, wider lanes with the same total. `reduce_in_vectors` accumulates these."""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import plain, s8, s32, u8, u32
from acl_gen.dsl.graph import Node, find
from acl_gen.dsl.spans import fits, wraps

from ..fit.products import WORD_BYTES
from ..ir.values import converted, is_number, lanewise, regrouped, splat
from ..target import Target

_FEWEST_BYTES = 8  # that are added in pairs
_MOST_ADDENDS = 8  # a longer sum is left whole


def partial_sums(kind: str, value: Node, mask: Node | None, target: Target) -> list[Node]:
    """Vectors whose lanes, all combined, give what those of `value` do where the mask holds."""
    if kind != "add" or not value.dtype.is_integer:
        return [_masked(value, mask, kind)]
    by_lanes: dict[int, Node] = {}
    for addend in map(_count_in_bytes, _addends(value)):
        part = (_dot_products(addend, mask) if target.dot_bytes else None) or _in_pairs(addend, mask)
        known = by_lanes.get(part.lanes)
        by_lanes[part.lanes] = lanewise("add", known, part) if known else part
    return [*by_lanes.values()]


def _addends(value: Node) -> list[Node]:
    """The parts of a sum, if each is widened or a product of such."""
    found, pending = list[Node](), [value]
    while pending:
        node = pending.pop()
        if node.op == "add" and len(found) + len(pending) < _MOST_ADDENDS:
            pending += reversed(node.args)
        elif _narrow_source(_factors(node)[0]):
            found.append(node)
        else:
            return [value]
    return found


def _count_in_bytes(addend: Node) -> Node:
    """A choice between two small numbers, as in a count, is made in the narrow lanes of its condition."""
    if addend.op != "select" or not all(map(is_number, addend.args[1:])) or not fits(addend, u8):
        return addend
    condition, *numbers = addend.args
    compared = [node.args[0].dtype.bits for node in find([condition], "lt", "le", "eq")]
    narrow = plain("uint", min(max(compared, default=8), addend.dtype.bits))
    return converted(
        lanewise("select", condition, *(converted(number, narrow) for number in numbers)), addend.dtype
    )


def _narrow_source(node: Node) -> Node | None:
    """The narrower integer that a value is widened from."""
    source = node.args[0] if node.op == "cast" else None
    return source if source and source.dtype.is_integer and source.dtype.bits < node.dtype.bits else None


def _factors(addend: Node) -> tuple[Node, ...]:
    """Those of a product, which may have been widened afterwards. Any other value is its own factor."""
    source = _narrow_source(addend)
    if source and source.op == "mul" and not wraps(source):
        return source.args
    return addend.args if addend.op == "mul" else (addend,)


def _dot_products(addend: Node, mask: Node | None) -> Node | None:
    if addend.dtype.bits != 32 or addend.lanes < 2 * WORD_BYTES:
        return None
    factors = _factors(addend)
    byte = next((each for each in (u8, s8) if all(fits(factor, each) for factor in factors)), None)
    if byte is None or (len(factors) == 1 and (_narrow_source(addend) or addend).dtype.bits > 8):
        return None
    first, *others = (converted(factor, byte) for factor in factors)
    second = others[0] if others else splat(build.const(1, byte), addend.lanes)
    words = regrouped(_masked(first, mask, "add"), u32), regrouped(second, u32)
    return converted(build.make("udot" if byte == u8 else "sdot", *words, dtype=s32), addend.dtype)


def _in_pairs(addend: Node, mask: Node | None) -> Node:
    """A widened value, with neighbouring lanes added at each doubling of its width."""
    value = _narrow_source(addend) or _product_of_bytes(addend)
    if value is None:
        return _masked(addend, mask, "add")
    value = _masked(value, mask, "add")
    while value.dtype.bits < min(addend.dtype.bits, 32) and value.lanes * value.dtype.size >= _FEWEST_BYTES:
        wide = plain(value.dtype.kind, 2 * value.dtype.bits)
        value = Node("pair_sums", wide, (value,), None, value.lanes // 2)
    return converted(value, addend.dtype)


def _product_of_bytes(addend: Node) -> Node | None:
    """The same product in 16 bits, which hold it."""
    if addend.op != "mul" or addend.dtype.bits <= 16:
        return None
    byte = next((each for each in (u8, s8) if all(fits(factor, each) for factor in addend.args)), None)
    if byte is None:
        return None
    half = plain(byte.kind, 16)
    return lanewise("mul", *(converted(converted(factor, byte), half) for factor in addend.args))


def _masked(value: Node, mask: Node | None, kind: str) -> Node:
    return value if mask is None else lanewise("select", mask, value, build.identity(kind, value.dtype))
