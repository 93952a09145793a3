"""Instructions that do the work of several nodes. A pattern gives registers, or None where it fails."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from acl_gen.dsl.build import const
from acl_gen.dsl.dtypes import DType, f16, f32, plain, s8, s32, u8, u16, u32, u64
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.spans import fits, wraps

from ..c.code import code
from ..c.scalar import HINTS
from ..lower.ir.values import splat
from .conversions import narrowing, saturate, widening, wrap
from .registers import Registers, count_for, half_intrinsic, intrinsic, reinterpret, resized, unsigned
from .selector import Selector


def _lane(neon: Selector, node: Node) -> tuple[Node, int] | None:
    """The register and the lane that a splat repeats."""
    if node.op == "splat" and node.args[0].op == "lane":
        return neon.lane(node.args[0])
    return None


def fused_multiply_add(neon: Selector, node: Node) -> Registers | None:
    *factors, addend = node.args
    negated = [factor.op == "neg" for factor in factors]
    a, b = sorted(
        (f.args[0] if f.op == "neg" else f for f in factors), key=lambda factor: factor.op == "splat"
    )
    name, extra = "vfmsq" if sum(negated) == 1 else "vfmaq", list[Node | int]()
    if lane := _lane(neon, b):
        name, extra = f"{name}_laneq", [*lane]
    elif b.op == "splat" and b.args[0].op == "load" and name == "vfmaq":
        name, extra = f"{name}_n", [neon.scalar(b.args[0])]
    columns = [neon.parts(each) for each in ((addend, a) if extra else (addend, a, b))]
    return [intrinsic(name, node.dtype, *row, *extra, hint="sum") for row in zip(*columns, strict=True)]


def _halves(*nodes: Node) -> list[Node] | None:
    """The same values in one type of half the width, where each is a widened value or a small constant."""
    found = []
    for node in nodes:
        inner = node.args[0] if node.op == "splat" else node
        source = inner.args[0] if inner.op == "cast" else inner
        if not source.dtype.is_integer or (inner.op != "const" and 2 * source.dtype.bits > node.dtype.bits):
            return None
        found.append(source)
    bits = nodes[0].dtype.bits // 2
    kinds = [source.dtype.kind for source in found if source.op != "const"]
    for half in (plain(kind, bits) for kind in (*kinds, "int") if kinds):
        if all(fits(source, half) for source in found):
            return [splat(_as(source, half), node.lanes) for source, node in zip(found, nodes, strict=True)]
    return None


def _as(node: Node, dtype: DType) -> Node:
    if node.op == "const":
        return const(node.value, dtype)
    return node if node.dtype == dtype else Node("cast", dtype, (node,), None, node.lanes)


def _long(neon: Selector, name: str, node: Node, halves: list[Node], onto: Node | None = None) -> Registers:
    """A widening instruction, with the wide operand `onto` first if there is one."""
    narrow = halves[0].dtype
    wide = resized(narrow, 2 * narrow.bits)
    multiplies = name in ("vmull", "vmlal", "vmlsl")
    halves = sorted(halves, key=lambda half: half.op == "splat") if multiplies else halves
    lane = _lane(neon, halves[-1]) if multiplies and narrow.bits > 8 else None
    sources, results = [neon.parts(half) for half in halves[: 1 if lane else 2]], []
    for at in range(count_for(wide, node.lanes)):
        first = reinterpret(neon.parts(onto)[at], node.dtype, wide) if onto else None
        form = "_laneq" if lane else ""
        result = widening(name, wide, narrow, at, *sources, first=first, form=form, last=lane or ())
        results.append(reinterpret(result, wide, node.dtype))
    return results


def widening_multiply(neon: Selector, node: Node) -> Registers | None:
    halves = node.dtype.is_integer and _halves(*node.args)
    return _long(neon, "vmull", node, halves) if halves else None


def _by_lane(neon: Selector, name: str, result: Node, product: Node, *onto: Node) -> Registers | None:
    """A multiplication that takes one factor from a lane."""
    value, factor = sorted(product.args, key=lambda arg: arg.op == "splat")
    lane = (
        _lane(neon, factor)
        if product.dtype.bits > 8 and (product.dtype.is_float or product.dtype.bits < 64)
        else None
    )
    if lane is None:
        return None
    dtype = computed = product.dtype
    if dtype.kind == "int" and (wraps(product) or wraps(result)):
        computed = unsigned(dtype.bits)  # GCC writes these with C's operators
    results = []
    for row in zip(*map(neon.parts, (*onto, value)), strict=True):
        operands = [reinterpret(register, dtype, computed) for register in (*row, lane[0])]
        register = intrinsic(name, computed, *operands, lane[1], hint="sum" if onto else "product")
        results.append(reinterpret(register, computed, dtype))
    return results


def multiply_by_lane(neon: Selector, node: Node) -> Registers | None:
    return _by_lane(neon, "vmulq_laneq", node, node) if node.dtype.is_float else None


def float_distance(neon: Selector, node: Node) -> Registers | None:
    (difference,) = node.args
    if not node.dtype.is_float or difference.op != "sub":
        return None
    return neon.lanewise("vabdq", node.dtype, *neon.arguments(difference), hint="distance")


def pair_sums(neon: Selector, node: Node, onto: Node | None = None) -> Registers | None:
    if node.op != "pair_sums":
        return None
    (value,), wide = node.args, node.dtype
    if onto is None:
        return [intrinsic("vpaddlq", wide, each, of=value.dtype, hint="pairs") for each in neon.parts(value)]
    sums = [reinterpret(each, onto.dtype, wide) for each in neon.parts(onto)]
    rows = zip(sums, neon.parts(value), strict=True)
    return [
        reinterpret(intrinsic("vpadalq", wide, *row, of=value.dtype, hint="sum"), wide, onto.dtype)
        for row in rows
    ]


def widening_shift(neon: Selector, node: Node) -> Registers | None:
    value, count = node.args[0], constant_of(node.args[1])
    halves = _halves(value) if value.op == "cast" and count and count <= node.dtype.bits // 2 else None
    if not halves or not count:
        return None
    narrow, registers = halves[0].dtype, neon.parts(halves[0])
    wide = resized(narrow, node.dtype.bits)
    shifted = [
        widening("vshll", wide, narrow, at, registers, form="_n", last=(count,))
        for at in range(count_for(wide, node.lanes))
    ]
    return [reinterpret(register, wide, node.dtype) for register in shifted]


def accumulation(neon: Selector, node: Node) -> Registers | None:
    """An integer sum or difference whose last operand one instruction can compute too."""
    adds, dtype = node.op == "add", node.dtype
    if not dtype.is_integer:
        return None
    if halves := _halves(*node.args):
        return _long(neon, "vaddl" if adds else "vsubl", node, halves)
    for total, term in (node.args, node.args[::-1])[: 1 + adds]:
        same_bits = term.args[0] if term.op == "cast" and term.args[0].dtype.bits == dtype.bits else term
        if adds and (summed := dot_product(neon, same_bits, total) or pair_sums(neon, same_bits, total)):
            return summed
        if term.op == "mul" and (halves := _halves(*term.args)):
            return _long(neon, "vmlal" if adds else "vmlsl", node, halves, total)
        if term.op == "mul" and (
            by_lane := _by_lane(neon, "vmlaq_laneq" if adds else "vmlsq_laneq", node, term, total)
        ):
            return by_lane
        if term.op == "mul" and dtype.bits < 64:
            return neon.lanewise("vmlaq" if adds else "vmlsq", dtype, total, *term.args, hint="sum")
        if adds and term.op == "shl" and (product := _as_product(term)) and (halves := _halves(*product)):
            return _long(neon, "vmlal", node, halves, total)
        if term.op == "cast" and (halves := _halves(term)):
            return _long(neon, "vaddw" if adds else "vsubw", node, halves, total)
        if adds and term.op in ("shr", "shr_round") and (count := constant_of(term.args[1])):
            name = "vsraq_n" if term.op == "shr" else "vrsraq_n"
            return neon.lanewise(name, dtype, total, term.args[0], extra=count, hint="sum")
    return None


def _as_product(shift: Node) -> tuple[Node, Node] | None:
    """The factors of a shift by a number. To widen, shift and add is one instruction only as a product."""
    count = constant_of(shift.args[1])
    if count is None or count >= shift.dtype.bits // 2:
        return None
    return shift.args[0], splat(const(1 << count, shift.dtype), shift.lanes)


def constant_of(node: Node) -> int | None:
    return node.args[0].value if node.op == "splat" else None


def dot_product(neon: Selector, node: Node, onto: Node | None = None) -> Registers | None:
    op = node.attr if node.op == "rows" else node.op
    if op not in ("sdot", "udot") or (node.op != "rows" and node.args[0].dtype == u64):
        return None
    byte, total = (s8, s32) if op == "sdot" else (u8, u32)
    if node.op == "rows":
        neon.features.add("i8mm")
        name, weights = "vmmlaq", node.args[2]
        shared: list[Node | int] = [reinterpret(_pair(neon, *node.args[:2]), u64, byte)]
        operands = [[*shared, reinterpret(w, u64, byte)] for w in neon.parts(weights)]
    else:
        neon.features.add("dotprod")
        a, b = sorted(node.args, key=lambda arg: arg.op == "splat")
        lane = _lane(neon, b)
        name = "vdotq_laneq" if lane else "vdotq"
        pairs = zip(neon.parts(a), [lane[0]] * len(neon.parts(a)) if lane else neon.parts(b), strict=True)
        operands = [
            [*(_as_bytes(register, byte) for register in pair), *(lane[1:] if lane else ())] for pair in pairs
        ]
    onto = onto or splat(const(0, s32), node.lanes)
    return [
        reinterpret(
            intrinsic(name, total, reinterpret(start, onto.dtype, total), *args, hint="sum"),
            total,
            onto.dtype,
        )
        for start, args in zip(neon.parts(onto), operands, strict=True)
    ]


def _as_bytes(words: Node, byte: DType) -> Node:
    """Loaded words get their variable after the cast, so that the dot products read plainly."""
    cast = reinterpret(words, u32, byte)
    if words.op == "code" and words.attr.template.startswith("vld1q_u32"):
        return code(cast.attr.template, cast.attr.ctype, words, hint=words.attr.hint)
    return cast


def _pair(neon: Selector, first: Node, second: Node) -> Node:
    if first.op == second.op == "lane" and first.attr == second.attr:
        (a, lane), (b, _) = neon.lane(first), neon.lane(second)
        return intrinsic(f"vzip{lane + 1}q", u64, a, b, hint="rows")
    halves = [half_intrinsic("vcreate", u64, neon.scalar(row)) for row in (first, second)]
    return intrinsic("vcombine", u64, *halves, hint="rows")


# The shifts that narrow, by whether they saturate, whether they round, and whether they drop the sign.
_NARROWING_SHIFTS = {
    (False, False, False): "vshrn_n",
    (False, True, False): "vrshrn_n",
    (True, False, False): "vqshrn_n",
    (True, True, False): "vqrshrn_n",
    (True, False, True): "vqshrun_n",
    (True, True, True): "vqrshrun_n",
}


def rounding_narrow(neon: Selector, node: Node) -> Registers | None:
    """A right shift by a constant, then a conversion to half the width or less."""
    shifted, source, target = node.args[0], node.args[0].dtype, node.dtype
    if shifted.op not in ("shr", "shr_round") or not target.is_integer or source.bits <= target.bits:
        return None
    count, saturates, bits = constant_of(shifted.args[1]), node.op == "cast_sat", source.bits // 2
    if not count or count > bits or (saturates and (source.kind, target.kind) == ("uint", "int")):
        return None
    drops_sign = saturates and source.kind != target.kind
    name = _NARROWING_SHIFTS[saturates, shifted.op == "shr_round", drops_sign]
    narrow = resized(target if saturates else source, bits)
    halved = narrowing(name, narrow, source, neon.parts(shifted.args[0]), count)
    return (saturate if saturates else wrap)(halved, narrow, target, node.lanes)


def _is_half(value: Node) -> bool:
    """Whether an f32 value is exactly an f16."""
    keeps_halves = ("splat", "min", "max", "abs", "neg")
    inner = walk([value], lambda node: node.op in keeps_halves)
    leaves = [
        each for each in (value, *(arg for node in inner for arg in node.args)) if each.op not in keeps_halves
    ]
    return all(map(_is_half_itself, leaves))


def _is_half_itself(node: Node) -> bool:
    if node.op == "const":
        with np.errstate(over="ignore"):
            return bool(node.array.astype(np.float16) == node.array)
    return node.op == "cast" and node.args[0].dtype == f16


def native_half(neon: Selector, node: Node) -> Registers | None:
    """f16 instructions, where they round just as f32 arithmetic and one conversion do."""
    value = node.args[0]
    if node.dtype != f16 or value.dtype != f32 or "fp16" not in neon.cpu.features:
        return None
    commutes = value.op in ("min", "max", "abs", "neg")
    if not commutes and not (
        value.op in ("add", "sub", "mul", "div", "sqrt") and all(map(_is_half, value.args))
    ):
        return None
    neon.features.add("fp16")
    columns = [neon.parts(_rounded_to_half(arg)) for arg in value.args]
    return [
        reinterpret(
            intrinsic(
                f"v{value.op}q",
                f16,
                *(reinterpret(r, u16, f16) for r in row),
                hint=HINTS.get(value.op, "value"),
            ),
            f16,
            u16,
        )
        for row in zip(*columns, strict=True)
    ]


def _rounded_to_half(node: Node) -> Node:
    if node.op == "splat":
        return splat(_rounded_to_half(node.args[0]), node.lanes)
    return node.args[0] if node.op == "cast" and node.args[0].dtype == f16 else _as(node, f16)


PATTERNS: dict[str, tuple[Callable[[Selector, Node], Registers | None], ...]] = {
    "fma": (fused_multiply_add,),
    "mul": (widening_multiply, multiply_by_lane),
    "abs": (float_distance,),
    "pair_sums": (pair_sums,),
    "shl": (widening_shift,),
    "add": (accumulation,),
    "sub": (accumulation,),
    "sdot": (dot_product,),
    "udot": (dot_product,),
    "cast": (rounding_narrow, native_half),
    "cast_sat": (rounding_narrow,),
}
