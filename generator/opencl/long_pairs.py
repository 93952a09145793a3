"""Integers of 64 bits on a device without `long`. Each is a uint2, with its low word first as in memory.

There are no vectors of them. Within an expression they are computed lane by lane, and a kernel that holds any
for longer is not vectorised. The operation "word" stands for one word of such a value.
"""

from __future__ import annotations

from acl_gen import dsl
from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, f32, s32, u32
from acl_gen.dsl.errors import ArgumentError
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.spans import fits
from acl_gen.dsl.trace import Trace
from acl_gen.dsl.value import Value

from ..c.code import code
from ..lower.expansions import expand, expanded
from ..lower.ir.values import LANEWISE, lane_of, vector
from .selector import OpenCLSelector

Words = tuple[Value, Value]  # the low one, then the high one
_HELD_WHOLE = ("load", "variable", "scalar", "call")
_WITHIN_AN_EXPRESSION = (LANEWISE | {"const", "index", "scalar"}) - {"call"}
_MOST_IN_VECTORS = 8  # operations, each of which is written out for every lane
_WORD_BITS = 32
_FARTHEST_INDEX = 1 << 30  # no buffer of such a device is longer


def is_long(dtype: DType) -> bool:
    return dtype.is_integer and dtype.bits > _WORD_BITS


def holds_longs(trace: Trace) -> bool:
    """Whether such values lie in memory or in variables, pass through a function, or are too many."""
    if sum(is_long(node.dtype) for node in trace.nodes()) > _MOST_IN_VECTORS:
        return True
    if any(is_long(buffer.dtype) for buffer in trace.buffers.values()):
        return True
    for node in trace.nodes():
        inside = walk([node.attr.body]) if node.op == "call" else [node]
        if node.op not in _WITHIN_AN_EXPRESSION and any(is_long(each.dtype) for each in inside):
            return True
    return False


def select(opencl: OpenCLSelector, node: Node) -> Node | None:
    """None where the usual code serves."""
    if node.op == "word":
        (whole,) = node.args
        if whole.op in _HELD_WHOLE:
            return code(f"{{0}}.s{node.attr}", "uint", opencl.scalar(whole), form="prefix")
        return opencl.scalar(_computed_words(whole)[node.attr].node)
    if node.op == "load" and any(is_long(index.dtype) for index in node.args[1:]):
        return opencl.scalar(
            Node("load", node.dtype, (node.args[0], *map(as_index, node.args[1:])), node.attr, node.lanes)
        )
    if node.op in (*_HELD_WHOLE, "test", "query"):
        return None
    if node.lanes > 1:
        has_long = any(is_long(arg.dtype) for arg in node.args)
        return opencl.scalar(vector([_in_lane(node, at) for at in range(node.lanes)])) if has_long else None
    if is_long(node.dtype):
        words = (opencl.scalar(word.node) for word in _computed_words(node))
        return code("(uint2)({0}, {1})", "uint2", *words, hint="words")
    return opencl.scalar(_narrow_result(node)) if node.args and is_long(node.args[0].dtype) else None


def as_index(index: Node) -> Node:
    """One that is too far out for an int stays outside every tensor."""
    if not is_long(index.dtype):
        return index
    return dsl.clip(Value(index), max(index.dtype.min, -_FARTHEST_INDEX), _FARTHEST_INDEX).astype(s32).node


def _in_lane(node: Node, lane: int) -> Node:
    args = (
        _in_lane(arg, lane) if is_long(arg.dtype) and arg.op in LANEWISE else lane_of(arg, lane)
        for arg in node.args
    )
    return node if node.lanes == 1 else Node(node.op, node.dtype, tuple(args), node.attr)


def _words(node: Node) -> Words:
    if node.op == "const":
        return dsl.constant(node.value & u32.max, u32), dsl.constant(node.value >> _WORD_BITS & u32.max, u32)
    return Value(Node("word", u32, (node,), 0)), Value(Node("word", u32, (node,), 1))


def _chosen(condition: Value, first: Words, second: Words) -> Words:
    return dsl.where(condition, first[0], second[0]), dsl.where(condition, first[1], second[1])


def _negated(low: Value, high: Value) -> Words:
    return -low, ~high + (low == 0).astype(u32)


def _extended(value: Value) -> Words:
    sign = (
        (value.astype(s32) >> _WORD_BITS - 1).view(u32) if value.dtype.kind == "int" else dsl.constant(0, u32)
    )
    return value.astype(u32), sign


def _computed_words(node: Node) -> Words:
    op, args = node.op, node.args
    if op == "const":
        return _words(node)
    if op == "lane":
        (whole,) = args
        return _words(_in_lane(whole, node.attr))
    if op == "index":
        return _extended(Value(Node("index", s32, args, node.attr)))
    if op == "select":
        return _chosen(Value(args[0]), _words(args[1]), _words(args[2]))
    if op == "truncate":
        return _from_float(Value(args[0]))
    if op in ("cast", "bitcast", "within") and args[0].dtype.is_integer:
        return _words(args[0]) if is_long(args[0].dtype) else _extended(Value(args[0]))
    if op in ("div", "quotient") and all(fits(each, s32) for each in (node, *args)):
        return _extended(Value(build.make("div", *(_words(arg)[0].view(s32).node for arg in args))))
    if is_long(args[0].dtype) and (words := _arithmetic(node, _words(args[0]), _words(args[-1]))):
        return words
    if op == "quotient" or expand(node) is None:
        raise ArgumentError(
            f"this kernel needs `{op}` on 64-bit integers, which its device lacks; use types of up to 32 bits"
        )
    return _words(expanded(node))


def _arithmetic(node: Node, first: Words, last: Words) -> Words | None:
    (low, high), (other_low, other_high) = first, last
    match node.op:
        case "add":
            return low + other_low, high + other_high + (low + other_low < low).astype(u32)
        case "sub":
            return low - other_low, high - other_high - (low < other_low).astype(u32)
        case "neg":
            return _negated(low, high)
        case "mul":
            carried = Value(Node("mul_hi", u32, (low.node, other_low.node)))
            return low * other_low, carried + low * other_high + high * other_low
        case "and" | "or" | "xor":
            pairs = (low, other_low), (high, other_high)
            low, high = (Value(build.make(node.op, a.node, b.node)) for a, b in pairs)
            return low, high
        case "not":
            return ~low, ~high
        case "shl" | "shr":
            return _shifted(node, low, high, other_low)
    return None


def _shifted(node: Node, low: Value, high: Value, count: Value) -> Words:
    is_far, zero, count = count >= _WORD_BITS, dsl.constant(0, u32), count & _WORD_BITS - 1
    rest = _WORD_BITS - 1 - count  # with one more place, as no shift may be by a whole word
    if node.op == "shl":
        return _chosen(is_far, (zero, low << count), (low << count, high << count | low >> 1 >> rest))
    if node.dtype.kind == "int":
        top, fill = (high.view(s32) >> count.view(s32)).view(u32), _extended(high.view(s32))[1]
    else:
        top, fill = high >> count, zero
    return _chosen(is_far, (top, fill), (low >> count | high << 1 << rest, top))


def _from_float(x: Value) -> Words:
    high = dsl.trunc(abs(x) * 2.0**-_WORD_BITS)
    size = (abs(x) - high * 2.0**_WORD_BITS).astype(u32), high.astype(u32)
    return _chosen(x < 0, _negated(*size), size)


def _to_float(words: Words, is_signed: bool) -> Value:
    """From its first 32 bits, the last of which says whether any follow. So it is rounded only once."""
    is_negative = words[1].view(s32) < 0 if is_signed else Value(build.FALSE)
    low, high = _chosen(is_negative, _negated(*words), words)
    zeros = Value(build.make("clz", high.node))
    first = high << zeros | low >> 1 >> ~zeros | (low << zeros != 0).astype(u32)
    scale = (dsl.constant(2.0**_WORD_BITS, f32).view(u32) - (zeros << 23)).view(f32)
    size = dsl.where(high == 0, low.astype(f32), first.astype(f32) * scale)
    return dsl.where(is_negative, -size, size)


def _narrow_result(node: Node) -> Node:
    """A comparison or a conversion of long values."""
    source, (low, high), (other_low, other_high) = (
        node.args[0].dtype,
        _words(node.args[0]),
        _words(node.args[-1]),
    )
    if node.op == "eq":
        return ((low == other_low) & (high == other_high)).node
    if node.op in ("lt", "le"):
        is_above = high.view(s32) < other_high.view(s32) if source.kind == "int" else high < other_high
        return (is_above | (high == other_high) & Value(build.make(node.op, low.node, other_low.node))).node
    if node.op != "cast":
        return expanded(node)
    if node.dtype.is_integer:
        return build.cast(low.node, node.dtype)
    real = (
        low.view(s32).astype(f32) if fits(node.args[0], s32) else _to_float((low, high), source.kind == "int")
    )
    return build.cast(real.node, node.dtype)
