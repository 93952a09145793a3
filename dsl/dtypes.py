"""Element types."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .errors import ArgumentError

Array = NDArray[Any]


@dataclass(frozen=True, repr=False)
class DType:
    """An element type. A quantized type is an integer type whose tensors carry a scale."""

    name: str
    kind: Literal["bool", "int", "uint", "float"]
    bits: int
    scheme: Literal["asymmetric", "symmetric"] | None = None

    def __repr__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype("bool" if self.kind == "bool" else f"{self.kind}{self.bits}")

    @cached_property
    def storage(self) -> DType:
        """The plain type that holds one element."""
        return plain(self.kind, self.bits)

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_quantized(self) -> bool:
        return self.scheme is not None

    @cached_property
    def min(self) -> int:
        """The lowest value of an integer type."""
        return -(1 << self.bits - 1) if self.kind == "int" else 0

    @cached_property
    def max(self) -> int:
        """The highest value of an integer type."""
        return 1 if self.kind == "bool" else self.min + (1 << self.bits) - 1


boolean = DType("bool", "bool", 8)
u8, s8 = DType("u8", "uint", 8), DType("s8", "int", 8)
u16, s16 = DType("u16", "uint", 16), DType("s16", "int", 16)
u32, s32 = DType("u32", "uint", 32), DType("s32", "int", 32)
u64, s64 = DType("u64", "uint", 64), DType("s64", "int", 64)
f16, f32, f64 = DType("f16", "float", 16), DType("f32", "float", 32), DType("f64", "float", 64)
qasymm8 = DType("qasymm8", "uint", 8, "asymmetric")
qasymm8_signed = DType("qasymm8_signed", "int", 8, "asymmetric")
qsymm8 = DType("qsymm8", "int", 8, "symmetric")
qsymm16 = DType("qsymm16", "int", 16, "symmetric")

PLAIN = (u8, s8, u16, s16, u32, s32, u64, s64, f16, f32, f64)
QUANTIZED = (qasymm8, qasymm8_signed, qsymm8, qsymm16)
ALL = PLAIN + QUANTIZED
SHORT_NAMES = {qasymm8: "qu8", qasymm8_signed: "qs8", qsymm8: "qc8", qsymm16: "qs16"}  # in C functions

_BY_LAYOUT = {(dtype.kind, dtype.bits): dtype for dtype in (boolean, *PLAIN)}
_BY_NAME = (
    {dtype.name: dtype for dtype in ALL}
    | {dtype.numpy.name: dtype for dtype in PLAIN}
    | {f"i{dtype.bits}": dtype for dtype in (s8, s16, s32, s64)}
    | {name: dtype for dtype, name in SHORT_NAMES.items()}
    | {"qsymm8_per_channel": qsymm8, "bool": u8}
)


_VIEWED = {"u4": u8, "s4": u8, "bf16": u16}  # with the type that holds each


def plain(kind: str, bits: int) -> DType:
    return _BY_LAYOUT[kind, bits]  # type: ignore[index]


def as_dtype(spec: Any) -> DType:
    """The type that `spec` names: a DType, a name in any letter case, or a numpy type."""
    if isinstance(spec, DType):
        return spec
    try:
        name = spec.strip().lower() if isinstance(spec, str) else np.dtype(spec).name
    except TypeError:
        name = repr(spec)
    if name in _VIEWED:
        raise ArgumentError(
            f"no tensor has the type {name}; hold it in {_VIEWED[name]}, "
            f"and read that with tensor.view(dsl.{name})"
        )
    if name not in _BY_NAME:
        close = difflib.get_close_matches(name, _BY_NAME, n=1)
        hint = f"did you mean {close[0]}?" if close else f"use one of {', '.join(map(str, ALL))}"
        raise ArgumentError(f"unknown element type {name!r}; {hint}")
    return _BY_NAME[name]
