"""Quantized arithmetic in wide integers, for the references that must give every bit."""

from typing import Any

import numpy as np

from acl_gen import dsl

from ...dtypes import Array
from ..common.activation import ActivationLike, as_activation
from .reals import elements, nearest


def quantization_of(info: dsl.TensorInfo | None) -> dsl.Quantization:
    assert info
    return info.quantization or dsl.Quantization(1)


def centred(array: Array, info: dsl.TensorInfo | None) -> Array:
    """Floats in f64, and integers as s64 steps from their zero point."""
    if array.dtype.kind == "f":
        return array.astype(np.float64)
    return array.astype(np.int64) - quantization_of(info).zero_point


def real(array: Array, info: dsl.TensorInfo | None) -> Array:
    return centred(array, info) * quantization_of(info).scale


def stored(steps: Array, info: dsl.TensorInfo) -> Array:
    """Whole steps from the zero point, as saturated elements."""
    moved = np.clip(steps + quantization_of(info).zero_point, info.dtype.min, info.dtype.max)
    return np.asarray(moved).astype(info.dtype.numpy)


def quantized(values: Array, info: dsl.TensorInfo) -> Array:
    """Real values as elements of a quantized tensor; for any other they stay as they are."""
    return stored(nearest(values / info.quantization.scale), info) if info.quantization else values


def divide_away(dividend: Any, divisor: Any) -> Array:
    return np.asarray(np.sign(dividend) * ((abs(dividend) + divisor // 2) // divisor))


def fixed_point(factor: Any) -> tuple[Array, Array]:
    """(multiplier, exponent) with factor = multiplier * 2**(exponent - 31)."""
    fraction, exponent = np.frexp(factor)
    multiplier = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
    carry = multiplier >> 31
    exponent = exponent + carry
    return np.where(exponent < -31, 0, multiplier >> carry), np.where(exponent < -31, 0, exponent)


def high_product(a: Any, b: Any) -> Array:
    """The product of two fractions of 31 bits."""
    return np.asarray(np.minimum((np.asarray(a, np.int64) * b + 2**30) >> 31, 2**31 - 1))


def round_twice(x: Array, multiplier: Any, exponent: Any) -> Array:
    raised = np.clip(np.ldexp(x, np.maximum(exponent, 0)), -(2**31), 2**31 - 1)
    return divide_away(high_product(raised, multiplier), 1 << np.maximum(-exponent, 0))


def round_wide(x: Array, multiplier: Any, exponent: Any) -> Array:
    """With a multiplier of 15 bits, and ties up."""
    short = np.minimum((multiplier + 2**15) >> 16, 2**15 - 1)
    return np.asarray((x * short + (np.int64(1) << 14 - exponent)) >> 15 - exponent)


def activated(values: Array, plan: dsl.Plan, activation: ActivationLike) -> Array:
    """A fused activation of real values, or of the elements of a quantized tensor."""
    chosen, (info,) = as_activation(activation), plan.outputs
    if chosen.bounds is None:
        return elements(plan, real(values, info), chosen)
    if info.quantization is None:
        return values if chosen.function == "identity" else np.clip(values, *chosen.bounds)
    steps = np.array(chosen.bounds, np.float32) / np.float32(info.quantization.scale)
    return np.asarray(np.clip(values, *stored(nearest(np.clip(steps, -(2**16), 2**16)), info)))
