"""The primitives against exact arithmetic in Python's integers and fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl import build
from acl_gen.dsl.evaluate import evaluate
from acl_gen.dsl.graph import Node
from acl_gen.dsl.primitives import compute
from acl_gen.dsl.spans import span

INTEGERS = [dsl.u8, dsl.s8, dsl.u16, dsl.s16, dsl.u32, dsl.s32, dsl.u64, dsl.s64]


def edges(dtype):
    middle = {0, 1, 2, 3, 7, -1, -2, -7, dtype.max // 2, dtype.max // 2 + 1}
    return sorted(v for v in middle | {dtype.min, dtype.min + 1, dtype.max - 1, dtype.max} if v >= dtype.min)


def wrapped(value, dtype):
    return (value - dtype.min) % 2**dtype.bits + dtype.min


def held(value, dtype):
    return min(max(value, dtype.min), dtype.max)


def computed(op, dtype, rows, result=None):
    columns = [np.array(column, dtype.numpy) for column in zip(*rows, strict=True)]
    return compute(op, result or dtype, *columns).tolist()


BINARY = {
    "add": lambda a, b, t: wrapped(a + b, t),
    "sub": lambda a, b, t: wrapped(a - b, t),
    "mul": lambda a, b, t: wrapped(a * b, t),
    "div": lambda a, b, t: wrapped(math.trunc(Fraction(a, b)), t) if b else 0,
    "add_sat": lambda a, b, t: held(a + b, t),
    "sub_sat": lambda a, b, t: held(a - b, t),
}


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_arithmetic(dtype):
    pairs = list(itertools.product(edges(dtype), repeat=2))
    for op, meaning in BINARY.items():
        assert computed(op, dtype, pairs) == [meaning(a, b, dtype) for a, b in pairs], op


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_a_rounding_shift_takes_ties_up_and_cannot_overflow(dtype):
    pairs = list(itertools.product(edges(dtype), range(dtype.bits)))
    assert computed("shr_round", dtype, pairs) == [(2 * a + 2**count) >> count + 1 for a, count in pairs]


@pytest.mark.parametrize("dtype", [dsl.s16, dsl.s32], ids=str)
def test_doubling_high_multiply(dtype):
    pairs = list(itertools.product(edges(dtype), repeat=2))
    wanted = [held(math.floor(Fraction(a * b, -dtype.min) + Fraction(1, 2)), dtype) for a, b in pairs]
    assert computed("doubling_high", dtype, pairs) == wanted


@pytest.mark.parametrize("dtype", INTEGERS[:6], ids=str)
def test_leading_zeros(dtype):
    wanted = [dtype.bits - (value % 2**dtype.bits).bit_length() for value in edges(dtype)]
    assert computed("clz", dtype, zip(edges(dtype))) == wanted


@pytest.mark.parametrize("target", INTEGERS, ids=str)
def test_conversions(target):
    for source in INTEGERS:
        values = edges(source)
        assert computed("cast", source, zip(values), target) == [wrapped(v, target) for v in values]
        assert computed("cast_sat", source, zip(values), target) == [held(v, target) for v in values]
    floats = [math.nan, math.inf, -math.inf, 3e38, 2.0**target.bits, 2.9, -2.9]
    wanted = [0, target.max, target.min, target.max, target.max, 2, held(-2, target)]
    assert computed("cast", dsl.f32, zip(floats), target) == wanted


def test_a_fused_multiply_add_rounds_once():
    # The exact sum is just above a tie between two f32, and in f64 it would round onto that tie.
    assert computed("fma", dsl.f32, [(1 + 2**-12, 1 + 2**-12, 2**-80)]) == [1 + 2**-11 + 2**-23]


def test_minimum_and_maximum_keep_nan_and_order_the_zeros():
    pairs = [(math.nan, 1), (1, math.nan), (0.0, -0.0), (-0.0, 0.0)]
    assert str(computed("min", dsl.f32, pairs)) == "[nan, nan, -0.0, -0.0]"
    assert str(computed("max", dsl.f32, pairs)) == "[nan, nan, 0.0, 0.0]"


def test_ties():
    values = list(zip([0.5, 1.5, 2.5, -2.5, 0.5 - 2**-25, 2**23 + 1]))
    assert computed("round_away", dsl.f32, values) == [1, 2, 3, -3, 0, 2**23 + 1]
    assert computed("rint", dsl.f32, values) == [0, 2, 2, -2, 0, 2**23 + 1]


def random_expression(rng, dtype, depth):
    """The same expression of the bytes x and y twice: simplified as it is built, and left as it is."""
    if depth == 0:
        if rng.random() < 0.4:
            return (
                build.const(np.array(edges(dtype), dtype.numpy)[rng.integers(len(edges(dtype)))], dtype),
            ) * 2
        leaf = Node("scalar", dsl.u8, attr="x") if rng.random() < 0.5 else Node("scalar", dsl.s8, attr="y")
        return build.cast(leaf, dtype), Node("cast", dtype, (leaf,))
    op = rng.choice(
        [*BINARY, "min", "max", "and", "or", "neg", "abs", "shl", "shr", "shr_round", "cast", "cast_sat"]
    )
    source = INTEGERS[rng.integers(6)] if op.startswith("cast") else dtype
    args = [random_expression(rng, source, depth - 1)]
    if op.startswith("sh"):
        args.append((build.const(rng.integers(dtype.bits), dtype),) * 2)
    elif op not in ("neg", "abs", "cast", "cast_sat"):
        args.append(random_expression(rng, dtype, rng.integers(depth)))
    simplified, plain = zip(*args, strict=True)
    return build.make(str(op), *simplified, dtype=dtype), Node(str(op), dtype, plain)


@pytest.mark.parametrize("dtype", INTEGERS[:6], ids=str)
def test_simplifications_change_no_bit_and_spans_hold_every_value(dtype):
    rng = np.random.default_rng(dtype.bits)
    values = {"x": np.array(edges(dsl.u8), np.uint8)[:, None], "y": np.arange(-128, 128).astype(np.int8)}
    for _ in range(400):
        simplified, plain = random_expression(rng, dtype, rng.integers(1, 5))
        wanted = evaluate(plain, values)
        assert np.all(evaluate(simplified, values) == wanted), plain
        assert span(simplified)[0] <= wanted.min() and wanted.max() <= span(simplified)[1], plain
