"""Integer arithmetic of 8 and 16 bits in 32, which is all that a GPU's registers hold."""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.build import cast, const, make
from acl_gen.dsl.dtypes import s32
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import fits, span, wraps
from acl_gen.dsl.trace import Trace

_EXACT = ("add", "sub", "mul", "neg", "abs", "shl", "shr", "shr_round")
_SATURATING = {"add_sat": "add", "sub_sat": "sub"}
_SMALL_ADDEND = 1 << 20  # the bounds of a clamp, moved by less than this, still fit in s32


def promoted(trace: Trace) -> Trace:
    """Each such value becomes a cast of the same number in s32, and casts there and back cancel."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if not node.dtype.is_integer or node.dtype.bits >= 32:
            return node
        wide = _in_s32(node)
        return node if wide is None or not fits(wide, node.dtype) else cast(wide, node.dtype)

    return trace.rewritten(rule)


def _in_s32(node: Node) -> Node | None:
    op, dtype = node.op, node.dtype
    if op == "cast_sat" and fits(node.args[0], s32):
        return _clamped(cast(node.args[0], s32), dtype.min, dtype.max)
    if op not in (*_EXACT, *_SATURATING, "min", "max"):
        return None
    args = [cast(arg, s32) for arg in node.args]
    if op in _SATURATING:
        return _clamped(make(_SATURATING[op], *args), dtype.min, dtype.max)
    if op in ("min", "max") and (bound := args[1].value) is not None:
        return _clamped(args[0], dtype.min, bound) if op == "min" else _clamped(args[0], bound, dtype.max)
    return None if op in _EXACT and wraps(node) else make(op, *args)


def _clamped(value: Node, low: int, high: int) -> Node:
    """One clamp in the place of a chain of them, with any constant added afterwards."""
    number = value.args[1].value if len(value.args) == 2 else None
    if number is not None and value.op == "add" and not wraps(value) and abs(number) < _SMALL_ADDEND:
        return make("add", _clamped(value.args[0], low - number, high - number), value.args[1])
    if number is not None and value.op in ("min", "max"):
        limit = min(max(number, low), high)
        low, high = (low, limit) if value.op == "min" else (limit, high)
        return _clamped(value.args[0], low, high)
    if span(value)[0] < low:
        value = make("max", value, const(low, s32))
    return make("min", value, const(high, s32))
