"""Conversions between element types, as steps that double or halve the width."""

from __future__ import annotations

from acl_gen.dsl.dtypes import DType, f16, f32, f64, plain, u16
from acl_gen.dsl.graph import Node

from .registers import (
    Registers,
    count_for,
    from_half,
    half_intrinsic,
    intrinsic,
    low,
    reinterpret,
    resized,
    unsigned,
)

ROUNDING_CONVERSIONS = {
    "rint": "vcvtnq",
    "round_away": "vcvtaq",
    "floor": "vcvtmq",
    "ceil": "vcvtpq",
    "trunc": "vcvtq",
}


def widening(
    name: str,
    wide: DType,
    narrow: DType,
    at: int,
    *sources: Registers,
    first: Node | None = None,
    form: str = "",
    last: tuple[Node | int, ...] = (),
) -> Node:
    """Register `at` of an instruction that takes the low or the high halves of its narrow sources.

    `last` are the operands that a `form` such as "_n" or "_laneq" adds.
    """
    halves = [registers[at // 2] if at % 2 else low(registers[at // 2], narrow) for registers in sources]
    leading = [first] if first else []
    return intrinsic(name + "_high" * (at % 2) + form, wide, *leading, *halves, *last, of=narrow, hint="wide")


def narrowing(name: str, narrow: DType, wide: DType, registers: Registers, *extra: int) -> Registers:
    narrowed = []
    stem, immediate = name.removesuffix("_n"), "_n" * name.endswith("_n")
    for first, *second in (registers[at : at + 2] for at in range(0, len(registers), 2)):
        half = half_intrinsic(name, narrow, first, *extra, of=wide)
        if second:
            narrowed.append(
                intrinsic(f"{stem}_high{immediate}", narrow, half, *second, *extra, of=wide, hint="narrow")
            )
        else:
            narrowed.append(from_half(half, narrow))
    return narrowed


def wrap(registers: Registers, source: DType, target: DType, lanes: int) -> Registers:
    """Between integer types, keeping the low bits."""
    while source.bits < target.bits:
        wide = resized(source, 2 * source.bits)
        registers = [widening("vmovl", wide, source, at, registers) for at in range(count_for(wide, lanes))]
        source = wide
    while source.bits > target.bits:
        narrow = resized(target, source.bits // 2)
        halves = [reinterpret(register, source, narrow) for register in registers]
        pairs = [(halves[at : at + 2] * 2)[:2] for at in range(0, len(halves), 2)]
        registers, source = [intrinsic("vuzp1q", narrow, *pair, hint="narrow") for pair in pairs], narrow
    return [reinterpret(register, source, target) for register in registers]


def saturate(registers: Registers, source: DType, target: DType, lanes: int) -> Registers | None:
    """Between integer types, held to the target's range. None where NEON has no instruction for it."""
    while source.bits > target.bits:
        drops_sign = source.kind == "int" and target.kind == "uint" and source.bits == 2 * target.bits
        narrow = plain("uint" if drops_sign else source.kind, source.bits // 2)
        registers = narrowing("vqmovun" if drops_sign else "vqmovn", narrow, source, registers)
        source = narrow
    if source.kind != target.kind and (source.kind == "int" or source.bits == target.bits):
        if source.bits == 64:
            return None
        name, bound = ("vmaxq", 0) if source.kind == "int" else ("vminq", target.max)
        registers = [
            intrinsic(name, source, register, intrinsic("vdupq_n", source, bound)) for register in registers
        ]
    return wrap(registers, source, target, lanes)


def between_floats(registers: Registers, source: DType, target: DType, lanes: int) -> Registers:
    """One step: to or from f32."""
    if source.bits < target.bits:
        registers = (
            [reinterpret(register, u16, f16) for register in registers] if source == f16 else registers
        )
        return [
            intrinsic(f"vcvt_high_{target}", target, registers[at // 2], of=source, hint="wide")
            if at % 2
            else intrinsic(f"vcvt_{target}", target, low(registers[at // 2], source), of=source, hint="wide")
            for at in range(count_for(target, lanes))
        ]
    narrowed = []
    for at in range(0, len(registers), 2):
        first, second = (registers[at : at + 2] * 2)[:2]
        half = half_intrinsic(f"vcvt_{target}", target, first, of=source)
        whole = intrinsic(f"vcvt_high_{target}", target, half, second, of=source, hint="narrow")
        narrowed.append(reinterpret(whole, f16, u16) if target == f16 else whole)
    return narrowed


def to_integers(
    registers: Registers, source: DType, target: DType, lanes: int, rounding: str
) -> Registers | None:
    if source == f32 and target.bits == 64:
        registers, source = between_floats(registers, f32, f64, lanes), f64
    whole = resized(target, source.bits)
    name = f"{ROUNDING_CONVERSIONS[rounding]}_{whole}"
    return saturate(
        [intrinsic(name, whole, r, of=source, hint="whole") for r in registers], whole, target, lanes
    )


def to_floats(registers: Registers, source: DType, target: DType, lanes: int) -> Registers | None:
    if source.bits > target.bits:
        return None
    wide = resized(source, target.bits)
    return [
        intrinsic(f"vcvtq_{target}", target, r, of=wide, hint="real")
        for r in wrap(registers, source, wide, lanes)
    ]


def resize_mask(registers: Registers, bits: int, wanted: int, lanes: int) -> Registers:
    signed = [reinterpret(register, unsigned(bits), plain("int", bits)) for register in registers]
    return wrap(signed, plain("int", bits), unsigned(wanted), lanes)
