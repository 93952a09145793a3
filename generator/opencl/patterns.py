"""Nodes, and small trees of them, that have a cheaper form in OpenCL C than their parts have."""

from __future__ import annotations

import math
from collections.abc import Callable

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import boolean, f16, f32, s8, s32, s64, u8, u16, u32
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import fits, span, wraps

from ..c.code import call
from ..c.scalar import HINTS
from ..lower.ir.values import DOTS, combine, splat, with_lanes
from . import memory
from .selector import OpenCLSelector


def select(opencl: OpenCLSelector, node: Node) -> Node | None:
    return next(filter(None, (pattern(opencl, node) for pattern in _PATTERNS.get(node.op, ()))), None)


def _uniform(node: Node) -> Node:
    return node.args[0] if node.op == "splat" else node


def _by_lanes(opencl: OpenCLSelector, kind: str, hint: str, **args: Node) -> Node:
    """A function that gives the type of its last argument, on each lane."""
    *_, last = args.values()
    name = opencl.inline_function(kind, last.dtype, 1)
    if last.lanes > 1:
        typed = [(opencl.ctype(arg.dtype), word) for word, arg in args.items()]
        name = opencl.inline_function("by_lanes", last.dtype, last.lanes, kind, one=name, arguments=typed)
    return call(name, opencl.part_type(last), *map(opencl.scalar, args.values()), hint=hint)


def _constant_bound(opencl: OpenCLSelector, node: Node) -> Node | None:
    """NaN fails the comparison, and so stays. Of two zeros, the one with the wanted sign is taken."""
    value, bound = node.args
    limit = _uniform(bound).value
    if not node.dtype.is_float or limit is None or math.isnan(limit):
        return None
    ties = limit == 0 and (math.copysign(1, limit) < 0) == (node.op == "min")
    if limit == 0 and not ties:  # LLVM 15 takes a choice between two zeros that compare equal for no choice
        return None
    pair = (bound, value) if node.op == "min" else (value, bound)
    beyond = Node("le" if ties else "lt", boolean, pair, None, node.lanes)
    chosen = opencl.select(Node("select", node.dtype, (beyond, bound, value), None, node.lanes))
    return Node("code", s64, chosen.args, chosen.attr._replace(hint=HINTS[node.op]))


def _dot(opencl: OpenCLSelector, node: Node) -> Node | None:
    dot = next((each for each in (node, *node.args) if each.op in DOTS), None)
    if dot is None:
        return None
    if dot is node:
        start = splat(build.const(0, s32), node.lanes)
    else:
        start = node.args[1] if node.args[0] is dot else node.args[0]
    return _by_lanes(opencl, dot.op, "sum", a=dot.args[0], b=dot.args[1], sum=start)


def _transposed(opencl: OpenCLSelector, node: Node) -> Node | None:
    if node.lanes != 4:
        return None
    rows = [memory.as_words(opencl, arg) or Node("bitcast", u32, (arg,)) for arg in node.args]
    return call(opencl.inline_function("transpose", u8, 4), "uint4", *map(opencl.scalar, rows), hint="joined")


def _saturates(opencl: OpenCLSelector, product: Node) -> bool:
    """Whether both factors of a doubling multiply may be the lowest value."""
    return all(
        span(factor)[0] == s32.min and not (factor.op == "load" and factor.attr.buffer in opencl.above_lowest)
        for factor in map(_uniform, product.args)
    )


def _doubling_high(opencl: OpenCLSelector, node: Node) -> Node | None:
    if node.dtype != s32:
        return None
    kind = "doubling_high_sat" if _saturates(opencl, node) else "doubling_high"
    return _by_lanes(opencl, kind, "scaled", a=node.args[0], b=node.args[1])


def _rounding_shift(opencl: OpenCLSelector, node: Node) -> Node:
    (value, count), dtype = node.args, node.dtype
    is_scaled = value.op == "doubling_high" and dtype == s32 and not _saturates(opencl, value)
    if is_scaled and opencl.device.has_long:
        return _by_lanes(opencl, "scaled", "scaled", a=value.args[0], b=value.args[1], count=count)
    if not (places := _uniform(count).value):
        name = opencl.inline_function("shift_round", dtype, node.lanes)
        return call(name, opencl.part_type(node), *map(opencl.typed, node.args), hint="shifted")
    given, half = Node("scalar", dtype, attr="value"), 1 << (places - 1)
    if span(value)[1] + half <= dtype.max:
        rounded = build.make(
            "shr", build.make("add", given, build.const(half, dtype)), build.const(places, dtype)
        )
    else:
        twice = build.make("shr", given, build.const(places - 1, dtype))
        rounded = build.make("sub", twice, build.make("shr", twice, build.const(1, dtype)))
    return opencl.scalar(with_lanes(rounded, {given: value}))


def _unpacked(opencl: OpenCLSelector, node: Node) -> Node | None:
    (value,) = node.args
    if node.dtype != s32 or not (words := memory.as_words(opencl, value)):
        return None
    name = opencl.inline_function("unpack", value.dtype, node.lanes)
    return call(name, opencl.part_type(node), opencl.scalar(words), hint=value.attr.buffer)


def _packed(opencl: OpenCLSelector, node: Node) -> Node | None:
    """s32 cut down to whole words of narrow integers. A clamp to 256 values before it is a saturation."""
    (value,), dtype, lanes, ctype = node.args, node.dtype, node.lanes, opencl.part_type(node)
    if value.dtype != s32 or not dtype.is_integer or not dtype.size < 4 <= dtype.size * lanes:
        return None
    inner, numbers = value, dict[str, int]()
    for op in ("add", "min", "max"):
        if inner.op == op and (number := _uniform(inner.args[1]).value) is not None:
            inner, numbers[op] = inner.args[0], number
    added, low = numbers.get("add", 0), numbers.get("max")
    if dtype.bits != 8 or (low, numbers.get("min")) != (dtype.min - added, dtype.max - added):
        return call(
            opencl.inline_function("pack", dtype, lanes), ctype, opencl.scalar(value), hint="narrowed"
        )
    flips = abs(added) == 128 and low in (0, -128)
    if added and not flips:  # one side of the clamp keeps the sum from wrapping
        side = "min" if added > 0 else "max"
        limit = Node(side, s32, (inner, splat(build.const(numbers[side], s32), lanes)), None, lanes)
        inner = Node("add", s32, (limit, value.args[1]), None, lanes)
    saturated = (u8 if low == 0 else s8) if flips else dtype
    prefix = "pack_sat_flipped" if flips else "pack_sat"
    name = opencl.inline_function("pack_sat", saturated, lanes, prefix, flips=flips)
    words = call(name, opencl.vector_type(u32, lanes // 4), opencl.scalar(inner), hint="narrowed")
    return call(f"as_{ctype}", ctype, words, hint="narrowed")


def _in_32_bits(opencl: OpenCLSelector, node: Node) -> Node | None:
    """NVIDIA's compiler does not wrap a negation of 16 bits, and can lose a divided byte's sign."""
    dtype, lanes = node.dtype, node.lanes
    if not dtype.is_integer or dtype.bits >= 32:
        return None
    numbers = [_uniform(arg).value for arg in node.args]
    negates = node.op in ("neg", "sub") or (node.op == "mul" and numbers[-1] in (-1, u16.max))
    divides = (node.op, dtype.kind) == ("quotient", "int") or (node.op, dtype) == ("shr", s8)
    if not (dtype.bits == 16 and negates and wraps(node)) and not divides:
        return None

    def hidden(value: Node) -> Node:
        return Node("opaque", s32, (value,), None, lanes)

    args = [combine(Node("cast", s32, (arg,)), (arg,)) for arg in node.args]
    args = [arg if number is not None else hidden(arg) for arg, number in zip(args, numbers, strict=True)]
    return opencl.scalar(
        Node("cast", dtype, (hidden(Node(node.op, s32, tuple(args), None, lanes)),), None, lanes)
    )


def _wide_product(opencl: OpenCLSelector, node: Node) -> Node | None:
    """NVIDIA's compiler gets the upper half wrong where a loop subtracts such a product of unsigned words."""
    if not node.dtype.is_integer or node.dtype.bits != 64:
        return None
    factors = [_uniform(arg) for arg in node.args]
    if any(factor.op in ("const", "opaque") or not fits(factor, u32) for factor in factors):
        return None
    hidden = Node("opaque", node.dtype, node.args[:1], None, node.lanes)
    return opencl.scalar(Node("mul", node.dtype, (hidden, node.args[1]), None, node.lanes))


def _in_halves(opencl: OpenCLSelector, node: Node) -> Node | None:
    """Only sums that may be rounded to f16 at each step compute in that type."""
    if node.dtype != f16:
        return None
    formula = {"add": "a + b", "mul": "a * b", "fma": "fma(a, b, c)"}[node.op]
    name = opencl.inline_function(
        "in_halves", f16, node.lanes, node.op, formula=formula, factors="abc"[: len(node.args)],
        widen=opencl.inline_function("widen", f16, node.lanes),
        narrow=opencl.inline_function("narrow", f32, node.lanes, "to_f16"),
    )  # fmt: skip
    return call(name, opencl.part_type(node), *map(opencl.scalar, node.args), hint=HINTS[node.op])


def _opaque(opencl: OpenCLSelector, node: Node) -> Node:
    return _by_lanes(opencl, "opaque", "wide", value=node.args[0])


_PATTERNS: dict[str, tuple[Callable[[OpenCLSelector, Node], Node | None], ...]] = {
    "min": (_constant_bound,),
    "max": (_constant_bound,),
    "add": (_dot, _in_halves),
    "fma": (_in_halves,),
    "sdot": (_dot,),
    "udot": (_dot,),
    "join": (_transposed,),
    "doubling_high": (_doubling_high,),
    "shr_round": (_rounding_shift,),
    "cast": (_unpacked, _packed),
    "opaque": (_opaque,),
    "mul": (_in_32_bits, _wide_product, _in_halves),
    **dict.fromkeys(("neg", "sub", "quotient", "shr"), (_in_32_bits,)),
}
