"""Primitives built from simpler ones, for the targets and types that lack them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from acl_gen import dsl
from acl_gen.dsl.build import cast, const, make
from acl_gen.dsl.dtypes import DType, f16, f32, plain, s8, s32, u8, u16, u32, u64
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import span
from acl_gen.dsl.value import Value

from .ir.values import DOTS, splat, with_lanes

_F16_INFINITY, _F16_NAN, _F32_INFINITY = 0x7C00, 0x7E00, 0x7F800000  # their bits


def expanded(node: Node) -> Node:
    """An operation that the target lacks, from simpler ones on as many lanes."""
    simpler = expand(node)
    assert simpler, f"no code for {node.op} on {node.dtype}: give it an entry in _FUNCTIONS of expansions.py"
    have_lanes_already = {arg: arg for arg in node.args}
    return splat(with_lanes(simpler, have_lanes_already), node.lanes)


def expand(node: Node) -> Node | None:
    """The same value from other operations, for scalar arguments.

    It may use two operations that kernels cannot. "truncate" converts a float that is known to fit an
    integer, and "quotient" is a division that is known to be defined in C.
    """
    op, dtype, args = node.op, node.dtype, node.args
    source = args[0].dtype
    if op in ("min", "max") and dtype.is_integer:
        return make("select", make("lt", *args), *(args if op == "min" else args[::-1]))
    if op == "abs" and dtype.is_integer:
        return make("select", make("lt", args[0], const(0, dtype)), make("neg", args[0]), args[0])
    if op == "absolute_difference":
        return make("sub", make("max", *args), make("min", *args))
    if op in ("halving_add", "rounding_halving_add"):
        half_of_rest = make("shr", make("xor", *args), const(1, dtype))
        if op == "halving_add":
            return make("add", make("and", *args), half_of_rest)
        return make("sub", make("or", *args), half_of_rest)
    if op == "cast_sat":
        low, high = const(max(dtype.min, source.min), source), const(min(dtype.max, source.max), source)
        return cast(make("min", make("max", args[0], low), high), dtype)
    if op == "join":
        part = plain("uint", dtype.bits // len(args))
        parts = [
            make("shl", cast(cast(arg, part), dtype), const(part.bits * at, dtype))
            for at, arg in enumerate(args)
        ]
        return functools.reduce(lambda word, part: make("or", word, part), parts)
    if op in DOTS and source == u64:
        halves = [[cast(make("shr", arg, const(at, u64)), u32) for arg in args] for at in (0, 32)]
        return make("add", *(make(op, *half, dtype=dtype) for half in halves))
    if op == "div" and dtype.is_integer and span(args[1])[0] > 0:
        return Node("quotient", dtype, args)
    if op == "cast" and source == f16:
        return _from_half(Value(make("bitcast", args[0], dtype=u16))).node
    if op == "cast" and dtype == f16:
        return make("bitcast", _to_half(Value(args[0])).node, dtype=f16)
    function = _saturating_cast(dtype) if op == "cast" and source.is_float else _FUNCTIONS.get(op)
    return function(*map(Value, args)).node if function else None


def _raw(op: str, dtype: DType, *args: Value) -> Value:
    return Value(Node(op, dtype, tuple(arg.node for arg in args)))


def _unsigned(x: Value) -> DType:
    return plain("uint", x.dtype.bits)


@dsl.function
def _minimum(a: Value, b: Value) -> Value:
    """NaN if either is NaN, and -0 below +0."""
    tied = (a.view(_unsigned(a)) | b.view(_unsigned(b))).view(a.dtype)
    return dsl.where(a == b, tied, dsl.where((a < b) | (a != a), a, b))


@dsl.function
def _maximum(a: Value, b: Value) -> Value:
    """NaN if either is NaN, and +0 above -0."""
    tied = (a.view(_unsigned(a)) & b.view(_unsigned(b))).view(a.dtype)
    return dsl.where(a == b, tied, dsl.where((a > b) | (a != a), a, b))


@dsl.function
def _saturating_add(a: Value, b: Value) -> Value:
    total = a + b
    if a.dtype.kind == "uint":
        return dsl.where(total < a, a.dtype.max, total)
    return dsl.where(((a ^ total) & (b ^ total)) < 0, (a >> a.dtype.bits - 1) ^ a.dtype.max, total)


@dsl.function
def _saturating_subtract(a: Value, b: Value) -> Value:
    difference = a - b
    if a.dtype.kind == "uint":
        return dsl.where(a < b, 0, difference)
    return dsl.where(((a ^ b) & (a ^ difference)) < 0, (a >> a.dtype.bits - 1) ^ a.dtype.max, difference)


@dsl.function
def _rounding_shift(x: Value, count: Value) -> Value:
    """x / 2**count, ties up."""
    return (x >> count) + dsl.where(count > 0, (x >> (count - 1)) & 1, 0)


@dsl.function
def _doubling_high_multiply(a: Value, b: Value) -> Value:
    bits, wide = a.dtype.bits, plain("int", 2 * a.dtype.bits)
    high = (a.astype(wide) * b.astype(wide) + (1 << bits - 2)) >> bits - 1
    return dsl.minimum(high, a.dtype.max).astype(a.dtype)


@dsl.function
def _leading_zeros(x: Value) -> Value:
    rest = x.view(_unsigned(x))
    count = dsl.constant(x.dtype.bits, rest.dtype)
    for width in (width for width in (16, 8, 4, 2, 1) if width < x.dtype.bits):
        high = rest >> width
        count, rest = dsl.where(high != 0, count - width, count), dsl.where(high != 0, high, rest)
    return (count - rest).view(x.dtype)


@dsl.function
def _popcount(x: Value) -> Value:
    """Adds neighbouring bits, then pairs of them, and so on."""
    counts, width = x.view(_unsigned(x)), 1
    while width < x.dtype.bits:
        lower_halves = counts.dtype.max // ((1 << width) + 1)  # 0x55..., 0x33..., 0x0F...
        counts = (counts & lower_halves) + (counts >> width & lower_halves)
        width *= 2
    return counts.view(x.dtype)


@dsl.function
def _rsqrt_estimate(x: Value) -> Value:
    """The 9 bits that Arm's instruction gives, so that every target refines the same estimate."""
    subnormal = x < 2.0**-126
    middle = (dsl.where(subnormal, x * 2.0**24, x).view(u32) & 0xFFFF0000 | 0x8000).view(f32)
    estimate = ((1 / dsl.sqrt(middle)).view(u32) + 0x4000 & 0xFFFF8000).view(f32)
    is_ordinary = (x > 0) & (x < math.inf)
    return dsl.where(is_ordinary, dsl.where(subnormal, estimate * 2.0**12, estimate), 1 / dsl.sqrt(x))


@dsl.function
def _divide(a: Value, b: Value) -> Value:
    """Toward zero. A zero divisor gives 0, and the lowest value over -1 wraps."""
    if a.dtype.kind == "uint":
        return dsl.where(b == 0, 0, _raw("quotient", a.dtype, a, dsl.maximum(b, 1)))
    unsafe = (b == 0) | (b == -1)
    return dsl.where(unsafe, a * b, _raw("quotient", a.dtype, a, dsl.where(unsafe, 1, b)))


def _dot(byte: DType, a: Value, b: Value) -> Value:
    products = [
        (a >> at).astype(byte).astype(s32) * (b >> at).astype(byte).astype(s32) for at in (0, 8, 16, 24)
    ]
    return sum(products[1:], products[0])


@dsl.function
def _signed_dot(a: Value, b: Value) -> Value:
    return _dot(s8, a, b)


@dsl.function
def _unsigned_dot(a: Value, b: Value) -> Value:
    return _dot(u8, a, b)


@dsl.function
def _bf16_dot(a: Value, b: Value) -> Value:
    return (a << 16).view(f32) * (b << 16).view(f32) + (a & 0xFFFF0000).view(f32) * (b & 0xFFFF0000).view(f32)


def _f16_dot(a: Value, b: Value) -> Value:
    def real(word: Value, at: int) -> Value:
        return Value(cast(make("bitcast", (word >> at).astype(u16).node, dtype=f16), f32))

    return real(a, 0) * real(b, 0) + real(a, 16) * real(b, 16)


@functools.cache
def _saturating_cast(dtype: DType) -> Callable[[Value], Value]:
    def convert(x: Value) -> Value:
        """Truncates and saturates. NaN gives 0."""
        inside = (x >= float(dtype.min)) & (x < float(dtype.max + 1))
        whole = _raw("truncate", dtype, dsl.where(inside, x, 0))
        return dsl.where(
            x >= float(dtype.max + 1), dtype.max, dsl.where(x < float(dtype.min), dtype.min, whole)
        )

    convert.__name__ = f"to_{dtype}_from"
    return dsl.function(convert)


@dsl.function
def _from_half(half: Value) -> Value:
    """The f32 that the bits of an f16 stand for."""
    shifted = (half & 0x7FFF).astype(u32) << 13
    finite = (shifted.view(f32) * 2.0**112).view(u32)
    magnitude = dsl.where((half & _F16_INFINITY) == _F16_INFINITY, shifted | _F32_INFINITY, finite)
    return (magnitude | (half & 0x8000).astype(u32) << 16).view(f32)


@dsl.function
def _to_half(x: Value) -> Value:
    """The bits of the nearest f16, ties to even."""
    bits = x.view(u32) & 0x7FFFFFFF
    # Adding 0.5 leaves a small value in the last bits, in steps of the smallest f16.
    subnormal = (bits.view(f32) + 0.5).view(u32) - 0x3F000000
    normal = (bits - (112 << 23) + 0xFFF + (bits >> 13 & 1)) >> 13
    finite = dsl.minimum(dsl.where(bits < 113 << 23, subnormal, normal), _F16_INFINITY)
    return (dsl.where(bits > _F32_INFINITY, _F16_NAN, finite) | x.view(u32) >> 16 & 0x8000).astype(u16)


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "min": _minimum,
    "max": _maximum,
    "add_sat": _saturating_add,
    "sub_sat": _saturating_subtract,
    "shr_round": _rounding_shift,
    "doubling_high": _doubling_high_multiply,
    "clz": _leading_zeros,
    "popcount": _popcount,
    "rsqrt_estimate": _rsqrt_estimate,
    "div": _divide,
    "sdot": _signed_dot,
    "udot": _unsigned_dot,
    "bfdot": _bf16_dot,
    "hdot": _f16_dot,
}
